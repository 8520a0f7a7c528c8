"""Folds one mission, and writes what each page of events changes in its projections.

Any number of projectors may run on a mission: a batch lands only if the checkpoints are the ones
that it was made for. A projector that finds one ahead folds up to it and goes on from there.
"""

import dataclasses

from tracefield.core.events import Record, decode_record
from tracefield.core.state import State
from tracefield.log.catalogue import relist
from tracefield.log.replica import Replica
from tracefield.log.source import missing_event
from tracefield.log.stream import Stream
from tracefield.projections.activity import ActivityWriter
from tracefield.projections.claims import ClaimsWriter
from tracefield.projections.field import FieldWriter
from tracefield.projections.medium import MediumWriter
from tracefield.projections.store import NAMES, Batch, Writer, commit, read_progress, restart
from tracefield.projections.vectors import VectorWriter, has_vector_sets
from tracefield.transport.steps import Steps

# A batch holds Redis for about a millisecond for each hundred events.
BATCH_EVENTS = 512
_PLAIN_WRITERS = {w.name: w for w in (FieldWriter, MediumWriter, ClaimsWriter, ActivityWriter)}


class Projector:
    """`vector_sets` says whether the server has them; by default it is asked."""

    def __init__(self, stream: Stream, vector_sets: bool | None = None) -> None:
        self.stream = stream
        self.last_seq = 0
        self._vector_sets = vector_sets
        self._checkpoints = dict.fromkeys(NAMES, 0)
        self._replica: Replica | None = None
        # A projection has a writer once the fold has reached its checkpoint.
        self._writers: dict[str, Writer] = {}

    @property
    def seq(self) -> int:
        """The last event that every projection is known to have."""
        return min(self._checkpoints.values())

    def step(self) -> Steps[bool]:
        """Write at most one batch. Returns whether there is more to do."""
        try:
            return (yield from self._step())
        except BaseException:
            # The writers may be ahead of Redis now.
            self._forget()
            raise

    def catch_up(self) -> Steps[int]:
        """Project every event that was appended before this call. Returns the checkpoint."""
        yield from self.check()
        goal = self.last_seq
        while self.seq < goal:
            yield from self.step()
        return self.seq

    def rebuild(self) -> Steps[int]:
        """Make every projection again from the log's first event."""
        yield from restart(self.stream)
        return (yield from self.catch_up())

    def check(self) -> Steps[bool]:
        """Read the checkpoints, which others may have moved. Returns whether there is work."""
        progress = yield from read_progress(self.stream)
        if progress.incomplete:
            yield from relist(self.stream)
            yield from restart(self.stream, *progress.incomplete)
        for name, seq in progress.checkpoints.items():
            if seq != self._checkpoints[name]:
                self._writers.pop(name, None)
                if self._replica and seq < self._replica.cursor[0]:
                    self._forget()
        self._checkpoints, self.last_seq = progress.checkpoints, progress.last_seq
        return progress.lag > 0

    def _forget(self) -> None:
        self._replica, self._writers = None, {}

    def _step(self) -> Steps[bool]:
        if self._replica is None:
            # A mission that is projected already is not folded until it changes.
            if not (yield from self.check()):
                return False
            self._replica = yield from self._replica_at(self.seq)
        replica = self._replica
        for name, seq in self._checkpoints.items():
            if name not in self._writers and seq == replica.cursor[0]:
                self._writers[name] = yield from self._writer(name, replica.state)
        records = yield from self._fold_page(replica)

        batch, moves = Batch(), []
        for name, writer in self._writers.items():
            if records or writer.is_behind:
                reached = yield from writer.project(replica.state, records, batch)
                moves.append((name, self._checkpoints[name], reached))
        if moves and not (yield from commit(self.stream, replica.cursor[:2], moves, batch)):
            self._writers.clear()
            yield from self.check()
            if self.seq < replica.cursor[0]:
                self._forget()
            return True
        self._checkpoints.update((name, reached) for name, _, reached in moves)
        if replica.state.completed and self.seq == self.last_seq:
            self._forget()
        return self.seq < self.last_seq

    def _replica_at(self, seq: int) -> Steps[Replica]:
        replica = Replica(self.stream, seq or None)
        if seq:
            yield from replica.advance()
            replica.upto = None
        return replica

    def _writer(self, name: str, state: State) -> Steps[Writer]:
        if self._vector_sets is None:
            self._vector_sets = yield from has_vector_sets(self.stream.server)
        writer = (
            VectorWriter(self.stream, self._vector_sets)
            if name == VectorWriter.name
            else _PLAIN_WRITERS[name](self.stream)
        )
        if state.seq:
            yield from writer.resume(state)
        return writer

    def _fold_page(self, replica: Replica) -> Steps[list[Record]]:
        """Fold the next events, stopping at any checkpoint that lies ahead."""
        after, after_at, _ = replica.cursor
        ahead = [seq - after for seq in self._checkpoints.values() if seq > after]
        page = yield from self.stream.read(after, min([BATCH_EVENTS, *ahead]), after_at=after_at)
        self.last_seq = page.last_seq
        if not page.records and after < page.last_seq:
            raise missing_event(self.stream, after + 1)
        yield from replica.absorb(dataclasses.replace(page, last_seq=after + len(page.records)))
        return [decode_record(raw, seq) for seq, raw in enumerate(page.records, after + 1)]
