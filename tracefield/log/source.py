"""What a replica reads from: a log in Redis, or an exported file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from tracefield.core import snapshot
from tracefield.core.errors import DamagedLog
from tracefield.core.events import decode_record
from tracefield.core.payloads import Payload, PayloadRef, decode_payload
from tracefield.core.state import State
from tracefield.transport.steps import Steps, work

PAGE_EVENTS = 4096
PAYLOADS_PER_READ = 1024
# Where a record's `at` and its event's kind are, so that neither needs it decoded.
_AT, _KIND = slice(11, 19), 20


@dataclass(slots=True)
class Page:
    after: int
    records: list[bytes]
    last_seq: int  # Of the whole log, when the page was read.
    now: int  # The log's clock, in microseconds.
    # For a reader that ranks: the payloads of the patterns that these records inject, by seq.
    patterns: dict[int, bytes] = field(default_factory=dict)


class Source(Protocol):
    mission_id: str

    def read(
        self, after: int, limit: int, *, after_at: int | None = None, with_patterns: bool = False
    ) -> Steps[Page]:
        """Up to `limit` records. `after_at` is the `at` that the reader saw on event `after`."""

    def payloads(self, seqs: Sequence[int]) -> Steps[list[bytes | None]]: ...

    def snapshot_seqs(self) -> Steps[list[int]]: ...

    def snapshot(self, seq: int) -> Steps[bytes | None]: ...

    def keep_snapshot(self, seq: int, data: bytes) -> Steps[None]: ...

    def drop_snapshot(self, seq: int) -> Steps[None]: ...


def fetch_payloads(source: Source, refs: Sequence[PayloadRef]) -> Steps[list[Payload | None]]:
    """The payloads, checked against their digests. An erased one is None."""
    found: list[Payload | None] = []
    for start in range(0, len(refs), PAYLOADS_PER_READ):
        batch = refs[start : start + PAYLOADS_PER_READ]
        found += yield from _decoded((yield from source.payloads([seq for seq, _ in batch])), batch)
    return found


def _decoded(raws: list[bytes | None], refs: Sequence[PayloadRef]) -> Steps[list[Payload | None]]:
    return work(
        lambda: [
            None if raw is None else decode_payload(raw, ref)
            for raw, ref in zip(raws, refs, strict=True)
        ],
        quick=sum(map(len, filter(None, raws))) < 2**18,
    )


def read_snapshot(source: Source, seq: int) -> Steps[State | None]:
    """The state after event `seq`, unless its snapshot is gone, damaged, or of another log."""
    data = yield from source.snapshot(seq)
    state = None if data is None else (yield from work(lambda: snapshot.load(data)))
    if state is None or state.seq != seq:
        return None
    records = (yield from source.read(seq - 1, 1)).records
    return state if records and int.from_bytes(records[0][_AT]) == state.at else None


def may_erase(raw: bytes) -> bool:
    """Whether a record is of a kind that deletes payloads."""
    return raw.startswith((b"\xa5erase", b"\xa8complete"), _KIND)


def seq_at(source: Source, at: int) -> Steps[int]:
    """The last event at or before the time `at`, in microseconds; 0 if there is none."""
    low, high = 0, (yield from source.read(0, 0)).last_seq
    while low < high:
        middle = (low + high + 1) // 2
        page = yield from source.read(middle - 1, 1)
        if not page.records:
            raise missing_event(source, middle)
        if decode_record(page.records[0], middle).at <= at:
            low = middle
        else:
            high = middle - 1
    return low


def missing_event(source: Source, seq: int) -> DamagedLog:
    return DamagedLog(f"event {seq} is missing from mission {source.mission_id!r}; run verify")
