"""One pass over a log that folds nothing: the chain, and each payload's digest."""

import enum
from array import array

import numpy as np

from tracefield.audit import bounds
from tracefield.audit.blocks import Block
from tracefield.audit.chain import Chain
from tracefield.audit.findings import Problems
from tracefield.core import events
from tracefield.core.arrays import Mask
from tracefield.core.errors import DamagedLog
from tracefield.core.events import Record
from tracefield.core.payloads import digest_of
from tracefield.core.state import State
from tracefield.log.source import Source
from tracefield.transport.steps import Steps


class Stored(enum.IntEnum):
    """What became of an event's payload."""

    NEVER = 0
    SOUND = 1
    ABSENT = 2
    CHANGED = 3


class Survey:
    def __init__(self) -> None:
        self.chain = Chain()
        self.problems = Problems()
        self.stored = bytearray(1)  # By seq.
        # For each query, its seq and the seq that it was ranked at.
        self.queries = array("q")
        self.started: Record | None = None
        self.at = 0
        self.deadline = 0.0
        self._dim = 0

    def add(self, block: Block) -> None:
        """Blocks come in order. After a gap the chain stops, and the other checks go on."""
        chain, problems = self.chain, self.problems
        self.stored += bytes(block.last + 1 - len(self.stored))
        for raw, record in zip(block.raws, block.records, strict=True):
            seq, event = record.seq, record.event
            if not bounds.is_possible(record, raw):
                problems.add("changed", seq, seq, "it holds values that no writer could have given")
                continue
            if seq == chain.seq + 1:
                chain.link(raw)
                if record.at <= self.at:
                    problems.add("changed", seq - 1, seq, "their times are out of order")
                self.at = record.at
            chain.check(record.seen_seq, seq, record.seen_head)
            if type(event) is events.Deposited:
                self.deadline = max(self.deadline, event.deadline or 0.0)
            elif type(event) is events.Queried:
                self.queries.extend((seq, event.ranked_at))
            elif type(event) is events.Started:
                self.started, self._dim = record, event.settings.dim
            if record.payload_digest is not None:
                self.stored[seq] = self._check_payload(record, block.payloads.get(seq))

    def unexplained(self, state: State) -> list[int]:
        """The events whose payload is gone, though `state` has seen no erasure of it."""
        return self._seqs(Stored.ABSENT, ~self._erased(state))

    def lingering(self, state: State) -> list[int]:
        """The events whose payload is stored, though `state` has seen it erased."""
        return self._seqs(Stored.SOUND, self._erased(state))

    def report_payloads(self, unexplained: list[int], lingering: list[int]) -> None:
        for seq in unexplained:
            self.problems.add("payload", seq, seq, "the payload is gone, and no event erased it")
        for seq in lingering:
            message = "the payload was erased, but is stored again; erase it once more"
            self.problems.add("payload", seq, seq, message)

    def insist(self, source: Source, refusal: str) -> Steps[None]:
        """Raise the first problem, if there is one."""
        yield from self.chain.locate(source, self.problems)
        if self.problems:
            raise DamagedLog(f"{refusal}, as it is damaged at {self.problems[0]}; run verify")

    def _check_payload(self, record: Record, raw: bytes | None) -> Stored:
        if raw is None:
            return Stored.ABSENT
        if digest_of(raw) != record.payload_digest:
            message = "the payload is not the one written"
        elif self.started and not bounds.is_possible_payload(record, raw, self._dim):
            message = "the payload does not fit its event"
        else:
            return Stored.SOUND
        self.problems.add("payload", record.seq, record.seq, message)
        return Stored.CHANGED

    def _erased(self, state: State) -> Mask:
        erased = np.full(len(self.stored), state.purged)
        erased[[seq for seq in state.erased if 0 < seq < len(erased)]] = True
        return erased

    def _seqs(self, status: Stored, among: Mask) -> list[int]:
        seqs: list[int] = np.flatnonzero((np.array(self.stored) == status) & among).tolist()
        return seqs
