"""Putting a whole log into Redis, or taking one out, in a single step.

An import is written to keys of its own under the mission's hash tag, and then renamed. Those keys
expire, so an importer that is killed leaves nothing behind.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from tracefield.core.errors import Conflict, ServerError
from tracefield.core.events import Record
from tracefield.log import catalogue
from tracefield.log.stream import SCRIPTS, Stream
from tracefield.transport.scripts import Script
from tracefield.transport.steps import Argument, Steps

_STAGE = Script(SCRIPTS / "stage.lua")
_COMMIT = Script(SCRIPTS / "commit_staged.lua")
_DELETE_IF_CURRENT = Script(SCRIPTS / "if_current.lua", SCRIPTS / "delete.lua", flags="allow-oom")
_EXPIRY_SECONDS = 600
_KEY_BYTES = 16


class Stage:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        prefix = f"{stream.keys.prefix}import:{stream.incarnation}:"
        self._keys = [prefix + name for name in ("log", "payloads", "calls")]
        self._sizes = [0, 0, 0]

    def add(
        self, records: Sequence[Record], raws: Sequence[bytes], payloads: Mapping[int, bytes]
    ) -> Steps[None]:
        entries: list[bytes] = []
        for record, raw in zip(records, raws, strict=True):
            entries += raw, payloads.get(record.seq, b""), record.call[:_KEY_BYTES]
        arguments: list[Argument] = [_EXPIRY_SECONDS, *self._sizes, *entries]
        self._sizes = yield from self._stream.server.run(_STAGE, self._keys, *arguments)
        if not self._sizes:
            raise self._lost()

    def commit(self, meta: Mapping[str, str | float | None]) -> Steps[None]:
        stream, keys = self._stream, self._stream.keys
        server, mission_id = stream.server, stream.mission_id
        fields: list[Argument] = []
        for name, value in meta.items():
            fields += () if value is None else (name, value)
        names = *self._keys, keys.log, keys.payloads, keys.calls, keys.snapshots, keys.meta
        yield from catalogue.register(server, mission_id)
        status = yield from server.run(_COMMIT, names, stream.incarnation, *self._sizes, *fields)
        if status != b"ok":
            raise _taken(stream) if status == b"taken" else self._lost()
        with suppress(ServerError):  # Only in case of a racing delete, and the import has landed.
            yield from catalogue.register(server, mission_id)

    def discard(self) -> Steps[None]:
        with suppress(ServerError):  # They expire in any case.
            yield from self._stream.server.call(b"UNLINK", *self._keys)

    def _lost(self) -> ServerError:
        return ServerError(
            f"Redis dropped a part of the import of {self._stream.mission_id!r}, as when it "
            "restarts or evicts keys. Nothing was imported; try again"
        )


def refuse_if_taken(stream: Stream) -> Steps[None]:
    if (yield from stream.server.call(b"EXISTS", stream.keys.meta)):
        raise _taken(stream)


def delete_if_current(stream: Stream, seq: int) -> Steps[bool]:
    """Delete the mission, unless it has an event after `seq`."""
    owned = stream.keys.to_delete
    yield from catalogue.relist(stream)
    if (yield from stream.server.run(_DELETE_IF_CURRENT, owned, stream.incarnation, seq)):
        return False
    yield from catalogue.delete(stream)
    return True


def _taken(stream: Stream) -> Conflict:
    return Conflict(
        f"mission {stream.mission_id!r} exists already; import under another id, or delete it first"
    )
