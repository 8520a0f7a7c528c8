"""One mission's log in Redis: a stream of records, with their payloads in a hash beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from tracefield.core.errors import (
    Conflict,
    DamagedLog,
    MissionClosed,
    NotFound,
    ServerError,
)
from tracefield.core.events import encode
from tracefield.embedded.kept_outputs import KeptOutputs
from tracefield.log.keys import Keys
from tracefield.log.source import Page
from tracefield.transport.scripts import Script
from tracefield.transport.server import Server
from tracefield.transport.steps import Steps, work

SCRIPTS = Path(__file__).with_name("scripts")
_READ = Script(SCRIPTS / "page.lua", SCRIPTS / "read.lua", flags="no-writes")
_APPEND_FILES = SCRIPTS / "page.lua", SCRIPTS / "vectors.lua", SCRIPTS / "append.lua"
_APPEND = Script(*_APPEND_FILES)
# Erasing and completing are how room is made, so a full server must not refuse them.
_APPEND_IF_FULL = Script(*_APPEND_FILES, flags="allow-oom")
_KEEP_SNAPSHOT = Script(SCRIPTS / "keep_snapshot.lua")

SNAPSHOT_BUDGET_BYTES = 256 * 2**20
MOST_SNAPSHOTS = 64
IS_COMPLETE = "is complete and takes no writes or queries; read and ask its replay instead"
_APPEND_PAGE_EVENTS = 512


def for_lua(data: bytes) -> msgspec.Raw:
    """Up to 255 bytes as a msgpack string: Redis's Lua cannot read msgpack's binary type."""
    return msgspec.Raw(bytes([0xD9, len(data)]) + data)


class Request(msgspec.Struct, omit_defaults=True, kw_only=True, gc=False):
    """What the scripts are told, besides the events themselves."""

    incarnation: str | None = None
    after: int = -1
    after_at: int | None = None
    limit: int = -1
    with_patterns: bool = False
    # The digest of the idempotency key.
    call: msgspec.Raw | None = None
    # Append only if this is still the last event.
    only_if_current: int | None = None
    # Fields for a new mission's meta hash.
    create: list[str] | None = None
    # What the events mean for the ticks to come.
    changes_nothing: bool = False
    units: float | None = None
    deadline: float | None = None
    close: bool = False
    even_if_closed: bool = False
    # Payloads to delete: these, and later copies of this content, or all.
    erase: list[int] | None = None
    erase_content: msgspec.Raw | None = None
    erase_listed_to: int | None = None
    purge: bool = False


@dataclass(slots=True)
class Appended:
    page: Page
    # Of the call's first event. 0 if nothing was asked, or `only_if_current` did not hold.
    seq: int
    at: int
    # That event's record, if the call had been made before.
    original: bytes | None


class Stream:
    """`incarnation` tells this mission from one that is given its id after it is deleted."""

    def __init__(self, server: Server, mission_id: str, incarnation: str) -> None:
        self.server = server
        self.mission_id = mission_id
        self.incarnation = incarnation
        self.keys = keys = Keys(mission_id)
        self._script_keys = [k.encode() for k in (keys.meta, keys.log, keys.payloads, keys.calls)]

    def read(
        self, after: int, limit: int, *, after_at: int | None = None, with_patterns: bool = False
    ) -> Steps[Page]:
        request = Request(
            incarnation=self.incarnation,
            after=after,
            after_at=after_at,
            limit=limit,
            with_patterns=with_patterns,
        )
        reply = yield from self.server.run(_READ, self._script_keys[:3], encode(request))
        return self._page(after, reply)

    def append(self, request: Request, entries: Sequence[bytes] = ()) -> Steps[Appended]:
        """`entries` alternates a record less its seq and at, and its payload or b"".

        With none, this only appends the ticks that are due.
        """
        request.incarnation = self.incarnation
        if request.limit < 0:
            request.limit = _APPEND_PAGE_EVENTS
        script = _APPEND_IF_FULL if request.even_if_closed else _APPEND
        keys = self._script_keys
        if request.close or request.erase or request.erase_content:
            keys = [*keys, self.keys.vectors.encode()]
        reply = yield from self.server.run(script, keys, encode(request), *entries)
        page = self._page(request.after, reply)
        if reply[0] == b"repeat":
            return Appended(page, reply[5], 0, reply[6])
        return Appended(page, reply[5], reply[6] or 0, None)

    def tick(self) -> Steps[float | None]:
        """Append the ticks that are due. Returns the seconds to the next, if one is to come."""
        appended = yield from self.append(Request(after=0, limit=0))
        return (appended.at - appended.page.now) / 1e6 if appended.at else None

    def wait(self, after: int, seconds: float) -> Steps[None]:
        """Return once there is an event past `after`, or `seconds` have gone by."""
        options = b"COUNT", 1, b"BLOCK", max(1, round(seconds * 1000))
        streams = b"STREAMS", self.keys.log, f"{after}-0"
        yield from self.server.call(b"XREAD", *options, *streams, block_seconds=seconds)

    def ends_with(self, seq: int, at: int) -> Steps[bool]:
        """Whether that is still the last event. Unlike a read, this runs no script."""
        reply = yield from self.server.call(b"HMGET", self.keys.meta, b"seq", b"at")
        return bool(reply == [b"%d" % seq, b"%d" % at])

    def scrub(self, pattern_id: str | None = None) -> Steps[None]:
        """Take deleted text off this machine's disk: one pattern's, or else the whole mission's."""
        yield from self.server.scrub()
        yield from work(lambda: KeptOutputs(self.incarnation).discard(pattern_id))

    def has_call(self, key_digest: bytes) -> Steps[bool]:
        return bool((yield from self.server.call(b"HEXISTS", self.keys.calls, key_digest)))

    def payloads(self, seqs: Sequence[int]) -> Steps[list[bytes | None]]:
        return self.server.call(b"HMGET", self.keys.payloads, *seqs)

    def snapshot_seqs(self) -> Steps[list[int]]:
        names = yield from self.server.call(b"HKEYS", self.keys.snapshots)
        return sorted(int(name) for name in names if name.isdigit())

    def snapshot(self, seq: int) -> Steps[bytes | None]:
        return self.server.call(b"HGET", self.keys.snapshots, seq)

    def keep_snapshot(self, seq: int, data: bytes) -> Steps[None]:
        if len(data) <= SNAPSHOT_BUDGET_BYTES:
            keys = self.keys.meta, self.keys.snapshots
            arguments = self.incarnation, seq, data, SNAPSHOT_BUDGET_BYTES, MOST_SNAPSHOTS
            yield from _if_possible(self.server.run(_KEEP_SNAPSHOT, keys, *arguments))

    def drop_snapshot(self, seq: int) -> Steps[None]:
        return _if_possible(self.server.call(b"HDEL", self.keys.snapshots, seq))

    def _page(self, after: int, reply: list[Any]) -> Page:
        if len(reply) == 1:
            raise self.refusal(reply[0])
        patterns = reply[4]
        by_seq = dict(zip(map(int, patterns[::2]), patterns[1::2], strict=True)) if patterns else {}
        return Page(after, reply[3], reply[1], reply[2], by_seq)

    def refusal(self, status: bytes) -> Exception:
        mission = f"mission {self.mission_id!r}"
        if status == b"closed":
            return MissionClosed(f"{mission} {IS_COMPLETE}")
        if status == b"taken":
            return Conflict(f"{mission} exists already; open it, or choose another id")
        if status == b"damaged":
            return DamagedLog(
                f"the hash {self.keys.meta} no longer says where {mission} ends; restore Redis "
                "from a backup, or delete the mission and import an export of it"
            )
        if status == b"diverged":
            return DamagedLog(
                f"{mission} no longer holds events that this handle has read, as after Redis is "
                "restored or fails over; open it again to go on from what is left"
            )
        return NotFound(f"{mission} has been deleted since this handle was opened")


def _if_possible(steps: Steps[Any]) -> Steps[None]:
    """Snapshots are disposable, so a full server or a read-only login is no reason to fail."""
    try:
        yield from steps
    except ServerError:
        return
