"""The hash chain, held against the heads that writers saw.

A head that matches vouches for every event up to it. So a change lies after the last head that
matches, and no later than the first that does not, unless that head is itself what was changed.
"""

from typing import NamedTuple

from tracefield.audit.findings import Problems
from tracefield.core.events import EMPTY_HEAD, next_head
from tracefield.log.source import PAGE_EVENTS, Source
from tracefield.transport.steps import Steps

# A writer may have seen any earlier event, so this much of every head is kept.
_KEPT_BYTES = 16
_MOST_DISPUTES = 256


class Anchor(NamedTuple):
    """The head at event `seq`, according to event `carrier`, or if that is 0, to this process."""

    seq: int
    carrier: int
    head: bytes


class Chain:
    def __init__(self) -> None:
        self.seq = 0
        self.head = EMPTY_HEAD
        self.anchored_to = 0
        self.disputes: list[Anchor] = []
        self._heads = bytearray(_KEPT_BYTES)

    def link(self, raw: bytes) -> None:
        self.seq += 1
        self.head = next_head(self.head, raw)
        self._heads += self.head[:_KEPT_BYTES]

    def check(self, seq: int, carrier: int, head: bytes) -> None:
        if not 0 < seq <= self.seq:
            return
        if self._has(seq, head):
            # This process may have got its own head from the log as it is now.
            self.anchored_to = max(self.anchored_to, seq if carrier else 0)
            return
        self.disputes.append(Anchor(seq, carrier, head))
        # Every head after a change differs, and only the earliest tell where it is.
        if len(self.disputes) > 2 * _MOST_DISPUTES:
            self.disputes = sorted(self.disputes)[:_MOST_DISPUTES]

    def find(self, head: bytes) -> int | None:
        """The event at which the chain has this head."""
        seq = self._heads.find(head[:_KEPT_BYTES], _KEPT_BYTES) // _KEPT_BYTES
        return seq if seq > 0 and self._has(seq, head) else None

    def locate(self, source: Source, problems: Problems) -> Steps[None]:
        """Add the first change as a problem, in as few events as the heads allow."""
        disputes = sorted(self.disputes)
        if not disputes:
            return
        first, start = disputes[0], self.anchored_to + 1
        if first.seq < start and first.carrier:
            message = f"it carries a head that event {first.seq} never had, so it was changed"
            problems.add("changed", first.carrier, first.carrier, message)
            return
        is_sound = not first.carrier or (yield from _confirms(source, first, disputes[1:2]))
        last = first.seq if is_sound else first.carrier
        witness = f"the writer of event {first.carrier}" if first.carrier else "this handle"
        message = f"changed: the chain's head at event {first.seq} is not the one {witness} saw"
        problems.add("changed", min(start, last), last, message)

    def _has(self, seq: int, head: bytes) -> bool:
        return self._heads[seq * _KEPT_BYTES : (seq + 1) * _KEPT_BYTES] == head[:_KEPT_BYTES]


def _confirms(source: Source, anchor: Anchor, following: list[Anchor]) -> Steps[bool]:
    """Whether the chain leads from one disputed head to the next, which shows both are genuine."""
    if not following:
        return False
    seq, head, (later,) = anchor.seq, anchor.head, following
    while seq < later.seq:
        page = yield from source.read(seq, min(PAGE_EVENTS, later.seq - seq))
        if not page.records:
            return False
        for raw in page.records:
            seq, head = seq + 1, next_head(head, raw)
    return head == later.head
