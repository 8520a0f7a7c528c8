"""The fields of a meta hash that follow from its log, for checking one and for rebuilding one."""

from tracefield.core.state import State
from tracefield.log.catalogue import constant_fields
from tracefield.log.stream import Stream
from tracefield.transport.steps import Steps


def facts(state: State, created_at: int) -> dict[str, str | float | None]:
    """None stands for a field that must be absent."""
    constants = constant_fields(state.settings)
    return {
        **dict(zip(constants[::2], constants[1::2], strict=True)),
        "seq": str(state.seq),
        "at": str(state.at),
        "created_at": str(created_at),
        "time": state.time,
        "closed": "1" if state.completed else None,
    }


def is_same(stored: str | None, fact: str | float | None) -> bool:
    """Lua and Python write the same float in different ways."""
    try:
        return fact == (float(stored) if stored and isinstance(fact, float) else stored)
    except ValueError:
        return False


def read(stream: Stream) -> Steps[tuple[int, dict[str, str]]]:
    """The number of the stream's last entry, and then the whole meta hash."""
    server, keys = stream.server, stream.keys
    entries = yield from server.call(b"XREVRANGE", keys.log, "+", "-", "COUNT", 1)
    parts = [
        part.decode(errors="replace") for part in (yield from server.call(b"HGETALL", keys.meta))
    ]
    yield from stream.read(0, 0)  # Raises if these were not this mission's.
    last = int(entries[0][0].partition(b"-")[0]) if entries else 0
    return last, dict(zip(parts[::2], parts[1::2], strict=True))
