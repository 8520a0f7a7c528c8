"""The field's passages in a Redis vector set.

An element is named "seq:passage" after its payload, so the append script can erase it. Adding
one blocks Redis for about as long as an append does, so a batch adds few, and this projection's
checkpoint stops short of the first pattern that is not in the set whole.
"""

from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from tracefield.core.arrays import Floats, Vectors, to_bytes
from tracefield.core.errors import DamagedLog
from tracefield.core.events import Record, pattern_id, pattern_number
from tracefield.core.field import FieldState
from tracefield.core.payloads import PatternPayload, PayloadRef
from tracefield.core.state import State
from tracefield.log.source import fetch_payloads
from tracefield.log.stream import Stream
from tracefield.projections.store import SCRIPTS, Batch, Writer
from tracefield.projections.touched import touched_patterns
from tracefield.transport.scripts import Script
from tracefield.transport.server import Server
from tracefield.transport.steps import Steps

# How many times as many neighbours to ask for, when filters leave too few.
WIDENING = 4
# Redis keeps the vectors in 8 bits. That moves a real model's cosines by up to 0.004.
COSINE_ERROR = 0.02
_PASSAGES_PER_BATCH = 32
# A hash from each payload in the set to its pattern's id, which is blank until it is there whole.
_PATTERNS = "vectors:patterns"
_NEAREST = Script(SCRIPTS / "nearest.lua", flags="no-writes")


@dataclass(frozen=True, slots=True)
class Neighbours:
    asked: int
    # For each passage: its payload, its place in that, and its cosine, within `COSINE_ERROR`.
    payload_seqs: NDArray[np.int64]
    places: NDArray[np.int64]
    cosines: Floats
    is_everything: bool
    # The set has every live pattern that was added up to this event. 0 if there is no set.
    seq: int


def has_vector_sets(server: Server) -> Steps[bool]:
    (described,) = yield from server.call(b"COMMAND", b"INFO", b"VADD")
    return described is not None


def nearest(stream: Stream, vector: Vectors, count: int) -> Steps[Neighbours]:
    """About the `count` nearest passages."""
    keys = stream.keys.checkpoints, stream.keys.vectors
    seq, size, found = yield from stream.server.run(_NEAREST, keys, to_bytes(vector), count)
    named = np.fromstring(b":".join(found[::2]), np.int64, sep=":")
    # Redis scores from 0 to 1.
    cosines = 2 * np.fromiter(map(float, found[1::2]), np.float64) - 1
    return Neighbours(count, named[::2], named[1::2], cosines, count >= size, seq)


def pattern_ids(stream: Stream, neighbours: Neighbours) -> Steps[list[str]]:
    key = stream.keys.prefix + _PATTERNS
    found = yield from stream.server.call(b"HMGET", key, *neighbours.payload_seqs.tolist())
    return list(dict.fromkeys(id.decode() for id in found if id))


@dataclass(slots=True)
class _Queued:
    seq: int  # The event that made the pattern live.
    ref: PayloadRef
    id: str
    vectors: Vectors | None = None  # Until they are fetched.
    added: int = 0


class VectorWriter(Writer):
    name = "vectors"

    def __init__(self, stream: Stream, is_supported: bool) -> None:
        super().__init__(stream)
        self._is_supported = is_supported
        self._set, self._patterns = stream.keys.vectors, stream.keys.prefix + _PATTERNS
        self._sources: dict[int, int] = {}  # By row, the payload that is in the set or queued.
        self._queue: OrderedDict[int, _Queued] = OrderedDict()  # By row, oldest first.
        self._strays: list[int] = []

    def resume(self, state: State) -> Steps[None]:
        reply = yield from self.stream.server.call(b"HGETALL", self._patterns)
        held = dict(zip(map(int, reply[::2]), reply[1::2], strict=True))
        field = state.field
        self._sources = {row: int(field.source[row]) for row in field.live().nonzero()[0].tolist()}
        self._enqueue(field, [row for row, seq in self._sources.items() if not held.pop(seq, None)])
        self._strays, self.is_behind = list(held), True

    def project(self, state: State, records: list[Record], batch: Batch) -> Steps[int]:
        if state.completed:
            batch.drop(self._patterns)
        if state.completed or not self._is_supported:
            self._queue.clear()
        else:
            self._follow(state.field, touched_patterns(state.field, records), batch)
            yield from self._add(state.settings.dim, batch)
        self.is_behind = bool(self._queue)
        return next(iter(self._queue.values())).seq - 1 if self._queue else state.seq

    def _follow(self, field: FieldState, rows: Iterable[int], batch: Batch) -> None:
        changed = [row for row in rows if field.source[row] != self._sources.get(row, 0)]
        gone = self._strays + [self._sources.pop(row) for row in changed if row in self._sources]
        self._strays = []
        for seq in gone:
            batch.add("FORGET", self._set, seq)
        batch.add_many("HDEL", self._patterns, gone)
        for row in changed:
            self._queue.pop(row, None)
        self._enqueue(field, [row for row in changed if field.source[row]])

    def _enqueue(self, field: FieldState, rows: list[int]) -> None:
        for row in sorted(rows, key=lambda row: field.patterns[row].seq):
            pattern = field.patterns[row]
            id = pattern_id(pattern_number(pattern.content_hash))
            self._queue[row] = _Queued(pattern.seq, pattern.payloads[-1], id)
            self._sources[row] = pattern.payloads[-1][0]

    def _add(self, dim: int, batch: Batch) -> Steps[None]:
        room = _PASSAGES_PER_BATCH
        while self._queue and room > 0:
            queued = next(iter(self._queue.values()))
            if queued.vectors is None:
                yield from self._fetch(list(islice(self._queue.values(), room)), dim)
                continue
            payload_seq, count, start = queued.ref[0], len(queued.vectors), queued.added
            # The goal goes in whole, since a checkpoint of 0 means that there is nothing.
            queued.added = count if queued.seq == 1 else min(count, start + room)
            room -= max(1, queued.added - start)
            if start:
                batch.follows_element = f"{payload_seq}:{start - 1}"
            for passage in range(start, queued.added):
                vector = to_bytes(queued.vectors[passage])
                batch.add("VADD", self._set, "FP32", vector, f"{payload_seq}:{passage}")
            is_whole = queued.added == count
            batch.set(self._patterns, {str(payload_seq): queued.id if is_whole else ""})
            if is_whole:
                self._queue.popitem(last=False)

    def _fetch(self, wanted: list[_Queued], dim: int) -> Steps[None]:
        payloads = yield from fetch_payloads(self.stream, [queued.ref for queued in wanted])
        for queued, payload in zip(wanted, payloads, strict=True):
            # An erased payload has no vectors, and its erasure is still to be folded.
            data = payload.vectors if isinstance(payload, PatternPayload) else b""
            if len(data) % (4 * dim):
                raise DamagedLog(
                    f"the payload of event {queued.ref[0]} has passages of the wrong size"
                )
            queued.vectors = np.frombuffer(data, "<f4").reshape(-1, dim)
