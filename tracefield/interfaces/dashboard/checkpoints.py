"""A log whose snapshots are kept in this process, close together, so that scrubbing is quick."""

from collections.abc import Sequence

from tracefield.log.source import Page, Source
from tracefield.transport.steps import Steps, ready

_MOST = 64
_MOST_BYTES = 128 * 2**20


class Checkpoints:
    """A `Source` that uses the log's own snapshots too, but never writes or drops one."""

    def __init__(self, source: Source) -> None:
        self.mission_id = source.mission_id
        self._source = source
        self._kept: dict[int, bytes] = {}
        self._unsound: set[int] = set()
        # Doubles whenever half are let go, and tells their maker how far apart to space them.
        self.sparseness = 1

    @property
    def size(self) -> int:
        return sum(map(len, self._kept.values()))

    def keep(self, seq: int, data: bytes) -> None:
        self._kept[seq] = data
        while len(self._kept) > _MOST or self.size > _MOST_BYTES:
            self._kept = dict(sorted(self._kept.items())[1::2])
            self.sparseness *= 2

    def read(
        self, after: int, limit: int, *, after_at: int | None = None, with_patterns: bool = False
    ) -> Steps[Page]:
        return self._source.read(after, limit, after_at=after_at, with_patterns=with_patterns)

    def payloads(self, seqs: Sequence[int]) -> Steps[list[bytes | None]]:
        return self._source.payloads(seqs)

    def snapshot_seqs(self) -> Steps[list[int]]:
        stored = yield from self._source.snapshot_seqs()
        return sorted({*stored, *self._kept} - self._unsound)

    def snapshot(self, seq: int) -> Steps[bytes | None]:
        return ready(self._kept[seq]) if seq in self._kept else self._source.snapshot(seq)

    def keep_snapshot(self, seq: int, data: bytes) -> Steps[None]:
        self.keep(seq, data)
        return ready(None)

    def drop_snapshot(self, seq: int) -> Steps[None]:
        self._unsound.add(seq)
        return ready(None)
