"""The field's passages in a Redis vector set.

An element is named "seq:passage" after its payload, so the append script can erase it. Adding
one blocks Redis for about as long as an append does, so a batch adds few, and this projection's
checkpoint stops short of the first pattern that is not in the set whole.
"""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tracefield.core.arrays import Vectors, to_bytes
from tracefield.core.errors import DamagedLog
from tracefield.core.events import Record
from tracefield.core.field import FieldState
from tracefield.core.payloads import PatternPayload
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
_PASSAGES_PER_BATCH = 32
# A hash from each payload in the set to its pattern's id, which is blank until it is there whole.
_PATTERNS = "vectors:patterns"
_NEAREST = Script(SCRIPTS / "nearest.lua", flags="no-writes")


@dataclass(frozen=True, slots=True)
class Neighbours:
    asked: int
    payload_seqs: list[int]
    lowest_cosine: float
    is_everything: bool
    # The set has every live pattern that was added up to this event. 0 if there is no set.
    seq: int


def has_vector_sets(server: Server) -> Steps[bool]:
    (described,) = yield from server.call(b"COMMAND", b"INFO", b"VADD")
    return described is not None


def nearest(stream: Stream, vector: Vectors, count: int) -> Steps[Neighbours]:
    """The payloads of about the `count` nearest passages."""
    keys = stream.keys.checkpoints, stream.keys.vectors
    seq, size, found = yield from stream.server.run(_NEAREST, keys, to_bytes(vector), count)
    seqs = dict.fromkeys(int(element.partition(b":")[0]) for element in found[::2])
    # Redis scores from 0 to 1.
    lowest_cosine = 2 * min(map(float, found[1::2]), default=1.0) - 1
    return Neighbours(count, list(seqs), lowest_cosine, count >= size, seq)


def pattern_ids(stream: Stream, neighbours: Neighbours) -> Steps[list[str]]:
    key = stream.keys.prefix + _PATTERNS
    found = yield from stream.server.call(b"HMGET", key, *neighbours.payload_seqs)
    return list(dict.fromkeys(id.decode() for id in found if id))


class VectorWriter(Writer):
    name = "vectors"

    def __init__(self, stream: Stream, is_supported: bool) -> None:
        super().__init__(stream)
        self._is_supported = is_supported
        self._patterns = stream.keys.prefix + _PATTERNS
        self._sources: dict[int, int] = {}  # By row, the payload that is in the set or queued.
        self._queue: list[tuple[int, int]] = []  # A heap of each queued pattern's seq and row.
        self._strays: list[int] = []
        # The payload that is partly added, its vectors, and how many are done.
        self._partial: tuple[int, Vectors, int] | None = None

    def resume(self, state: State) -> Steps[None]:
        reply = yield from self.stream.server.call(b"HGETALL", self._patterns)
        held = dict(zip(map(int, reply[::2]), reply[1::2], strict=True))
        for row, pattern in enumerate(state.field.patterns):
            if source := int(state.field.source[row]):
                self._sources[row] = source
                if not held.pop(source, None):
                    heapq.heappush(self._queue, (pattern.seq, row))
        self._strays = list(held)
        self.is_behind = True

    def project(self, state: State, records: list[Record], batch: Batch) -> Steps[int]:
        if state.completed or not self._is_supported:
            if state.completed:
                batch.drop(self._patterns)
            self.is_behind, self._partial = False, None
            return state.seq
        self._follow(state.field, touched_patterns(state.field, records), batch)
        yield from self._add(state, batch)
        self.is_behind = bool(self._queue)
        # Never 0, which would have the next batch clear a goal that is partly added.
        return max(1, self._queue[0][0] - 1) if self._queue else state.seq

    def _follow(self, field: FieldState, rows: Iterable[int], batch: Batch) -> None:
        gone, self._strays = self._strays, []
        for row in rows:
            source, held = int(field.source[row]), self._sources.get(row, 0)
            if source != held:
                self._sources[row] = source
                if held:
                    gone.append(held)
                if source:
                    heapq.heappush(self._queue, (field.patterns[row].seq, row))
        for seq in gone:
            batch.add("FORGET", self.stream.keys.vectors, seq)
        batch.add_many("HDEL", self._patterns, gone)
        if self._partial and self._partial[0] in gone:
            self._partial = None

    def _add(self, state: State, batch: Batch) -> Steps[None]:
        room = _PASSAGES_PER_BATCH
        while self._queue and room:
            taken = [heapq.heappop(self._queue) for _ in range(min(room, len(self._queue)))]
            live = [entry for entry in taken if self._sources[entry[1]]]
            if self._partial:  # A long text is fetched once, and nothing else until it is done.
                live, waiting = live[:1], live[1:]
            else:
                waiting = []
            found = yield from self._vectors_of(state, [row for _, row in live])
            for entry, (seq, vectors, done) in zip(live, found, strict=True):
                stop = min(len(vectors), done + room)
                for passage in range(done, stop):
                    vector, element = to_bytes(vectors[passage]), f"{seq}:{passage}"
                    batch.add("VADD", self.stream.keys.vectors, "FP32", vector, element)
                if room:
                    self._partial = (seq, vectors, stop) if stop < len(vectors) else None
                    id = state.field.patterns[entry[1]].content_hash[:8].hex()
                    batch.set(self._patterns, {str(seq): "" if self._partial else id})
                if not room or stop < len(vectors):
                    waiting.append(entry)
                room -= stop - done
            for entry in waiting:
                heapq.heappush(self._queue, entry)

    def _vectors_of(self, state: State, rows: list[int]) -> Steps[list[tuple[int, Vectors, int]]]:
        """For each row: its payload's seq, its vectors (none if erased), and how many are done."""
        refs = [state.field.patterns[row].payloads[-1] for row in rows]
        if self._partial and [seq for seq, _ in refs] == [self._partial[0]]:
            return [self._partial]
        found, dim = [], state.settings.dim
        for (seq, _), payload in zip(
            refs, (yield from fetch_payloads(self.stream, refs)), strict=True
        ):
            data = payload.vectors if isinstance(payload, PatternPayload) else b""
            if len(data) % (4 * dim):
                raise DamagedLog(f"the payload of event {seq} has passages of the wrong size")
            found.append((seq, np.frombuffer(data, "<f4").reshape(-1, dim), 0))
        return found
