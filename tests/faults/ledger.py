"""What agents were told, kept apart from the log so that the two can be compared."""

from collections import Counter
from itertools import pairwise

from tracefield.core.outcome import Outcome
from tracefield.core.state import State
from tracefield.log.replica import Replica


def mark_of(event):
    """Each write carries a number of its own, in whatever argument can hold one."""
    data = event.data
    if event.kind == "inject":
        return int(data["tags"][0])
    if event.kind == "query":
        return data["top_k"]
    if event.kind == "deposit":
        return round(data["intensity"] * 1000)
    if event.kind == "tick" and not data["scheduled"]:
        return round(data["units"] * 1000)
    return None


class Ledger:
    def __init__(self):
        self.writes = {}  # By mark, the seq that was acknowledged, if the call gives one.
        self.leases = {}  # By token, the resource and the end that its holder was last told.
        self.finishes = []  # Of each that was acknowledged, the resource and the event.

    def check(self, mission):
        """No acknowledged write is lost, none is repeated, and no resource has two holders."""
        events = mission.events()
        assert [event.seq for event in events] == list(range(1, len(events) + 1))
        assert all(a.at < b.at for a, b in pairwise(events)), "the log's clock ran backwards"
        fold = Replica(mission._handle.source, len(events), use_snapshots=False)
        digest = mission._mode.run(fold.view(State.digest))
        assert mission.replay(len(events)).digest() == digest, "a snapshot differs from the fold"

        # An inject that was refused, as its stored copy had just been erased, is sent again whole.
        applied = [e for e in events if fold.state.outcome(e.seq) is not Outcome.REFUSED]
        marked = [(mark, event.seq) for event in applied if (mark := mark_of(event)) is not None]
        repeated = [
            mark for mark, count in Counter(mark for mark, _ in marked).items() if count > 1
        ]
        assert not repeated, f"writes {repeated} were repeated"
        landed = dict(marked)
        for mark, seq in self.writes.items():
            assert mark in landed, f"write {mark} was lost"
            assert seq in (None, landed[mark]), f"write {mark} is not where it was acknowledged"
        self._check_claims(events)
        return digest

    def _check_claims(self, events):
        released = {e.data["token"]: e.seq for e in reversed(events) if e.kind == "release"}
        holders = {}
        for token, (resource, ends) in sorted(self.leases.items()):
            assert events[token - 1].data["resource"] == resource
            earlier, earlier_ends = holders.get(resource, (None, 0))
            is_free = earlier_ends <= events[token - 1].at or released.get(earlier, token) < token
            assert is_free, f"{resource} was held by {earlier} and {token} at once"
            holders[resource] = token, ends
        assert len(dict(self.finishes)) == len(set(self.finishes)), "a resource was finished twice"
        for resource, seq in self.finishes:
            assert holders[resource][0] < seq, f"{resource} was granted after it was finished"
