"""Finding, listing and deleting missions.

A mission exists exactly when its meta hash does. The catalogue is on another cluster slot and
cannot change in the same step, so it is kept a superset, which listing filters.
"""

import contextlib
from dataclasses import dataclass
from typing import TypeVar

from tracefield.core import checks
from tracefield.core.errors import NotFound, ServerError
from tracefield.core.events import Settings
from tracefield.core.nearest import suggestion
from tracefield.log.keys import APPENDED_CHANNEL, CATALOGUE, Keys
from tracefield.log.stream import SCRIPTS, Stream
from tracefield.transport.scripts import Script
from tracefield.transport.server import Server
from tracefield.transport.steps import Steps

N = TypeVar("N", int, float)

_DELETE = Script(SCRIPTS / "delete.lua", flags="allow-oom", finds_keys=True)
_RELIST = Script(
    SCRIPTS / "derived.lua", SCRIPTS / "relist.lua", flags="allow-oom", finds_keys=True
)
_FIELDS = (
    *("incarnation", "format", "embedder", "dim", "embedder_by_name"),
    *("seq", "time", "created_at", "at", "closed"),
)


@dataclass(frozen=True, slots=True)
class Meta:
    """What can be known of a mission without folding it. All but `incarnation` is in its log."""

    incarnation: str
    format: int
    embedder: str
    dim: int
    embedder_by_name: bool
    seq: int
    time: float
    created_at: int
    at: int
    closed: bool


def constant_fields(settings: Settings) -> list[str]:
    """The fields of a meta hash that its mission's settings fix, as names and values."""
    tick_length = round(settings.tick_seconds * 1e6) if settings.auto_tick else 0
    fields = {
        "format": settings.format,
        "embedder": settings.embedder,
        "dim": settings.dim,
        "embedder_by_name": int(settings.embedder_by_name),
        "tick_length": tick_length,
    }
    return [str(part) for pair in fields.items() for part in pair]


def read_meta(server: Server, mission_id: str) -> Steps[Meta | None]:
    values = yield from server.call(b"HMGET", Keys(mission_id).meta, *_FIELDS)
    incarnation, version, embedder, dim, by_name, seq, time, created_at, at, closed = values
    if incarnation is None:
        return None
    return Meta(
        incarnation.decode(),
        _number(int, version),
        (embedder or b"").decode(errors="replace"),
        _number(int, dim),
        by_name == b"1",
        _number(int, seq),
        _number(float, time),
        _number(int, created_at),
        _number(int, at),
        closed is not None,
    )


def _number(kind: type[N], stored: bytes | None) -> N:
    """0 for a damaged field, so that its mission can still be listed, verified and deleted."""
    try:
        return kind(stored or 0)
    except ValueError:
        return kind()


def find(server: Server, mission_id: str) -> Steps[tuple[Stream, Meta]]:
    meta = yield from read_meta(server, checks.mission_id(mission_id))
    if meta is None:
        others = [other for other in (yield from mission_ids(server)) if other != mission_id]
        hint = suggestion(mission_id, others, "`tracefield missions` lists those that exist")
        raise NotFound(f"no mission {mission_id!r} on {server.address}; {hint}")
    return Stream(server, mission_id, meta.incarnation), meta


def mission_ids(server: Server) -> Steps[list[str]]:
    """Every mission's id, and perhaps a few whose start or delete was cut short."""
    return sorted(member.decode() for member in (yield from server.call(b"SMEMBERS", CATALOGUE)))


def register(server: Server, mission_id: str) -> Steps[None]:
    """Call before creating a mission, in case of a crash, and after, in case of a racing delete."""
    yield from server.call(b"SADD", CATALOGUE, mission_id)
    yield from announce(server, mission_id)


def announce(server: Server, mission_id: str) -> Steps[None]:
    """Ask the workers to look at a mission. Only a hint, so a login may be refused it."""
    with contextlib.suppress(ServerError):
        yield from server.call(b"PUBLISH", APPENDED_CHANNEL, mission_id)


def find_to_delete(server: Server, mission_id: str) -> Steps[Stream]:
    """As `find`, or else a log that has lost its meta hash, and would keep its texts and its id."""
    try:
        return (yield from find(server, mission_id))[0]
    except NotFound:
        if not (yield from server.call(b"EXISTS", Keys(mission_id).log)):
            raise
    return Stream(server, mission_id, "")


def relist(stream: Stream) -> Steps[None]:
    """If the set that names the projections' keys has been deleted, find them by a scan."""
    cursor = b"0"
    while cursor:
        cursor = yield from stream.server.run(
            _RELIST, [stream.keys.meta], stream.incarnation, cursor
        )


def delete(stream: Stream) -> Steps[None]:
    server = stream.server
    yield from relist(stream)
    yield from server.run(_DELETE, stream.keys.to_delete, stream.incarnation)
    yield from server.call(b"SREM", CATALOGUE, stream.mission_id)
    if (yield from read_meta(server, stream.mission_id)):
        yield from register(server, stream.mission_id)
    else:
        yield from announce(server, stream.mission_id)
