"""Where a mission lives in Redis. `docs/storage.md` describes each key."""

CATALOGUE = "tracefield:missions"
WORKERS = "tracefield:workers"
# Each append publishes its mission's id here, so that workers need not poll.
APPENDED_CHANNEL = "tracefield:appended"


class Keys:
    def __init__(self, mission_id: str) -> None:
        # The braces are a hash tag: a cluster keeps a mission's keys on one node.
        self.prefix = f"tracefield:{{{mission_id}}}:"
        self.meta = self.prefix + "meta"
        self.log = self.prefix + "log"
        self.payloads = self.prefix + "payloads"
        self.calls = self.prefix + "calls"
        self.snapshots = self.prefix + "snapshots"
        # A set that names every further key, so that a delete can take them all at once.
        self.derived = self.prefix + "derived"
        self.to_delete = (
            self.meta,
            self.derived,
            self.log,
            self.payloads,
            self.calls,
            self.snapshots,
        )
        self.checkpoints = self.prefix + "checkpoints"
        # The one projection that holds payloads' content, so an append that erases must reach it.
        self.vectors = self.prefix + "vectors:set"
