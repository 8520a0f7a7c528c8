"""A log with its payloads, a bounded piece at a time."""

from dataclasses import dataclass
from functools import partial

from tracefield.core.errors import DamagedLog
from tracefield.core.events import Injected, Record, decode_record
from tracefield.log.source import PAGE_EVENTS, Source, missing_event
from tracefield.transport.steps import Steps, work

_BLOCK_BYTES = 8 * 2**20
_PAYLOADS_PER_READ = 128


@dataclass(slots=True)
class Block:
    """Consecutive events: as stored, decoded, and those of their payloads that are stored."""

    raws: list[bytes]
    records: list[Record]
    payloads: dict[int, bytes]

    @property
    def last(self) -> int:
        return self.records[-1].seq


def read_block(source: Source, after: int, upto: int) -> Steps[Block]:
    """At least one event. It stops short of a damaged one, and raises if that is the first."""
    page = yield from source.read(after, min(PAGE_EVENTS, upto - after), with_patterns=True)
    if not page.records:
        raise missing_event(source, after + 1)
    records = yield from work(partial(_sound_prefix, page.records[: upto - after], after))
    wanted = [r.seq for r in records if r.payload_digest and not isinstance(r.event, Injected)]
    payloads, size, last = page.patterns, 0, records[-1].seq
    for start in range(0, len(wanted), _PAYLOADS_PER_READ):
        if size > _BLOCK_BYTES:
            last = wanted[start] - 1
            break
        seqs = wanted[start : start + _PAYLOADS_PER_READ]
        for seq, raw in zip(seqs, (yield from source.payloads(seqs)), strict=True):
            if raw is not None:
                payloads[seq], size = raw, size + len(raw)
    kept = {seq: raw for seq, raw in payloads.items() if after < seq <= last}
    return Block(page.records[: last - after], records[: last - after], kept)


def _sound_prefix(raws: list[bytes], after: int) -> list[Record]:
    records: list[Record] = []
    try:
        for seq, raw in enumerate(raws, after + 1):
            records.append(decode_record(raw, seq))
    except DamagedLog:
        if not records:
            raise
    return records
