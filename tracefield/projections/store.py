"""Projections in Redis: a batch is written whole, and several keys are read at one instant."""

import abc
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from tracefield.core.errors import DamagedLog
from tracefield.core.events import Record, encode
from tracefield.core.state import State
from tracefield.log.stream import SCRIPTS as LOG_SCRIPTS
from tracefield.log.stream import Request, Stream
from tracefield.transport.scripts import Script
from tracefield.transport.steps import Argument, Steps, ready

SCRIPTS = Path(__file__).with_name("scripts")
NAMES = ("field", "vectors", "medium", "claims", "activity")
_COMMIT = Script(
    *(LOG_SCRIPTS / name for name in ("page.lua", "vectors.lua", "derived.lua")),
    SCRIPTS / "commit.lua",
    finds_keys=True,
)
_RESTART = Script(SCRIPTS / "restart.lua")
_VIEW = Script(
    LOG_SCRIPTS / "derived.lua", SCRIPTS / "view.lua", flags="no-writes", finds_keys=True
)
# Lua can pass a command only a few thousand words. Even, so that no pair is cut.
WORDS_PER_COMMAND = 1000


class Batch:
    """Commands that are to be written together with their checkpoints."""

    def __init__(self) -> None:
        self.keys: dict[str, None] = {}
        self.words: list[Argument] = []
        # For a batch that goes on with a long text: the last passage that it takes to be there.
        self.follows_element = ""

    def add(self, command: str, key: str, *arguments: Argument) -> None:
        self.keys[key] = None
        self.words += len(arguments) + 2, command, key, *arguments

    def add_many(self, command: str, key: str, arguments: Sequence[Argument]) -> None:
        for start in range(0, len(arguments), WORDS_PER_COMMAND):
            self.add(command, key, *arguments[start : start + WORDS_PER_COMMAND])

    def set(self, key: str, fields: Mapping[str, Argument]) -> None:
        self.add_many("HSET", key, list(chain.from_iterable(fields.items())))

    def drop(self, key: str) -> None:
        self.add("DROP", key)


class Writer(abc.ABC):
    """Keeps one projection level with a fold. All of its keys start with `prefix`."""

    name: str
    # Whether it has more to write even if no event follows.
    is_behind = False

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.prefix = f"{stream.keys.prefix}{self.name}:"

    def resume(self, state: State) -> Steps[None]:
        """Take it that Redis holds the projection of `state`. Not called for an empty one."""
        return ready(None)

    @abc.abstractmethod
    def project(self, state: State, records: list[Record], batch: Batch) -> Steps[int]:
        """Add what `records`, which led to `state`, have changed. Returns the new checkpoint."""


class StateWriter(Writer):
    """A writer that needs nothing from Redis, and so is never behind its fold."""

    def project(self, state: State, records: list[Record], batch: Batch) -> Steps[int]:
        self.write(state, records, batch)
        return ready(state.seq)

    @abc.abstractmethod
    def write(self, state: State, records: list[Record], batch: Batch) -> None: ...


@dataclass(frozen=True, slots=True)
class Progress:
    last_seq: int  # Of the log.
    checkpoints: dict[str, int]
    # The projections that have lost a key. Their checkpoints count as 0.
    incomplete: frozenset[str]

    @property
    def seq(self) -> int:
        return min(self.checkpoints.values())

    @property
    def lag(self) -> int:
        return self.last_seq - self.seq


def commit(
    stream: Stream, last: tuple[int, int], moves: list[tuple[str, int, int]], batch: Batch
) -> Steps[bool]:
    """Write unless a checkpoint has moved. `last` is the seq and `at` of the last event folded."""
    keys = stream.keys
    fixed = keys.meta, keys.log, keys.payloads, keys.checkpoints, keys.derived
    request = Request(incarnation=stream.incarnation, after=last[0], after_at=last[1])
    (status,) = yield from stream.server.run(
        _COMMIT,
        [*fixed, *batch.keys],
        encode(request),
        encode(moves),
        batch.follows_element,
        *batch.words,
    )
    if status not in (b"ok", b"overtaken"):
        raise stream.refusal(status)
    return bool(status == b"ok")


def restart(stream: Stream, *names: str) -> Steps[None]:
    """Take the checkpoints of these projections, or of all, back to 0."""
    keys = stream.keys.meta, stream.keys.checkpoints
    yield from stream.server.run(_RESTART, keys, stream.incarnation, *names)


def read(stream: Stream, *reads: Sequence[object]) -> Steps[list[Any]]:
    """Redis's clock in microseconds, then the reply to each read. See `view.lua`."""
    replies: list[Any] | bytes | None = yield from stream.server.run(
        _VIEW, [stream.keys.meta], stream.incarnation, encode(reads)
    )
    if replies is None:
        raise stream.refusal(b"gone")
    if isinstance(replies, bytes):
        raise DamagedLog(
            f"the projections of mission {stream.mission_id!r} lack the key {replies.decode()}, "
            f"which has been deleted; run `tracefield worker --rebuild {stream.mission_id}` to "
            "make them again from the log"
        )
    return replies


def read_progress(stream: Stream) -> Steps[Progress]:
    keys = stream.keys
    _, last_seq, checkpoints, lost = yield from read(
        stream, ("HGET", keys.meta, "seq"), ("HMGET", keys.checkpoints, *NAMES), ("LOST",)
    )
    incomplete = frozenset(name.decode() for name in lost)
    seqs = {
        name: 0 if name in incomplete else int(seq or 0)
        for name, seq in zip(NAMES, checkpoints, strict=True)
    }
    return Progress(int(last_seq), seqs, incomplete)


def fields_of(reply: list[bytes]) -> dict[str, str]:
    """A reply to HGETALL."""
    words = [word.decode() for word in reply]
    return dict(zip(words[::2], words[1::2], strict=True))
