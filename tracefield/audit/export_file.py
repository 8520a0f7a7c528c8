"""An export file, read as a log. Opening checks all of it, and keeps only where each frame is."""

import bisect
import os
import threading
import weakref
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

from tracefield.audit import bounds, frames
from tracefield.core import checks, events
from tracefield.core.errors import DamagedLog, InvalidInput
from tracefield.core.state import check_format
from tracefield.files import ExportPath, open_to_read
from tracefield.log.source import Page
from tracefield.transport.steps import Steps, ready, work

_MOST_SNAPSHOTS = 64
_SNAPSHOT_BUDGET_BYTES = 128 * 2**20


class _Place(NamedTuple):
    """Where a frame starts, with the last event and the checksum that come before it."""

    after: int
    offset: int
    checksum: bytes


class ExportFile:
    """Its snapshots are its own, and live in memory: a file's word on a state is never taken."""

    def __init__(self, path: ExportPath | BinaryIO) -> None:
        self._file, self.name, self._is_own = open_to_read(path)
        if self._is_own:
            weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._size = self._file.seek(0, os.SEEK_END)
        self._places: list[_Place] = []
        self._cached: tuple[_Place, frames.Events] | None = None
        self.snapshots: dict[int, bytes] = {}
        self.at = 0
        self._head = events.EMPTY_HEAD
        self._scan()

    def read(
        self, after: int, limit: int, *, after_at: int | None = None, with_patterns: bool = False
    ) -> Steps[Page]:
        def page() -> Page:
            found = Page(after, [], self.trailer.seq, self.at)
            if limit and after < self.trailer.seq:
                before, frame = self._frame_with(after + 1)
                span = slice(after - before, after - before + limit)
                found.records = frame.records[span]
                if with_patterns:
                    payloads = enumerate(frame.payloads[span], after + 1)
                    found.patterns = {seq: raw for seq, raw in payloads if raw is not None}
            return found

        return work(page, quick=not limit)

    def payloads(self, seqs: Sequence[int]) -> Steps[list[bytes | None]]:
        def fetch() -> list[bytes | None]:
            found = {}
            for seq in sorted(seqs):
                before, frame = self._frame_with(seq)
                found[seq] = frame.payloads[seq - before - 1]
            return [found[seq] for seq in seqs]

        return work(fetch)

    def snapshot_seqs(self) -> Steps[list[int]]:
        return ready(sorted(self.snapshots))

    def snapshot(self, seq: int) -> Steps[bytes | None]:
        return ready(self.snapshots.get(seq))

    def keep_snapshot(self, seq: int, data: bytes) -> Steps[None]:
        kept = self.snapshots | {seq: data}
        while len(kept) > _MOST_SNAPSHOTS or sum(map(len, kept.values())) > _SNAPSHOT_BUDGET_BYTES:
            seqs = [0, *sorted(kept)]
            gaps = [(c - a, b) for a, b, c in zip(seqs, seqs[1:], seqs[2:], strict=False)]
            del kept[min(gaps)[1] if gaps else seq]
        self.snapshots = kept
        return ready(None)

    def drop_snapshot(self, seq: int) -> Steps[None]:
        self.snapshots.pop(seq, None)
        return ready(None)

    def _scan(self) -> None:
        self._check_magic()
        header, place = self._frame_at(_Place(0, len(frames.MAGIC), frames.FIRST_CHECKSUM))
        if not isinstance(header, frames.Header):
            raise self._damage("it has no header")
        self.mission_id = checks.mission_id(header.mission_id)
        frame, following = self._frame_at(place)
        while isinstance(frame, frames.Events):
            self._check_events(frame, place.after)
            self._places.append(place)
            place = following
            frame, following = self._frame_at(place)
        if not isinstance(frame, frames.Trailer) or not place.after:
            raise self._damage("its frames are out of order")
        if (frame.seq, frame.head) != (place.after, self._head):
            raise self._damage("its events do not lead to the head in its trailer")
        if following.offset != self._size:
            raise self._damage(f"{self._size - following.offset:,} bytes follow its end")
        self.trailer = frame

    def _check_magic(self) -> None:
        start = self._bytes(0, min(self._size, len(frames.MAGIC)))
        if frames.MAGIC.startswith(start) and start:
            return
        if start.startswith(frames.SIGNATURE):
            raise DamagedLog(f"{self.name} is in a later export format; upgrade tracefield")
        raise InvalidInput(f"{self.name} is not an export; make one with `tracefield export`")

    def _check_events(self, frame: frames.Events, after: int) -> None:
        if len(frame.records) != len(frame.payloads):
            raise self._damage(f"the frame after event {after} has the wrong number of payloads")
        for seq, (raw, payload) in enumerate(
            zip(frame.records, frame.payloads, strict=True), after + 1
        ):
            record = events.decode_record(raw, seq)
            if seq == 1 and isinstance(record.event, events.Started):
                self.settings = record.event.settings
                check_format(self.settings.format)
            if not bounds.is_possible(record, raw) or not (
                payload is None or bounds.is_possible_payload(record, payload, self.settings.dim)
            ):
                raise self._damage(f"event {seq} holds values that no writer could have given")
            self.at, self._head = max(self.at, record.at), events.next_head(self._head, raw)

    def _frame_with(self, seq: int) -> tuple[int, frames.Events]:
        """The frame that holds event `seq`, and the last event before that frame."""
        place = self._places[bisect.bisect_left(self._places, (seq,)) - 1]
        cached = self._cached
        if cached is None or cached[0] is not place:
            frame, _ = self._frame_at(place)
            if not isinstance(frame, frames.Events):
                raise self._damage("it has been changed since it was opened")
            cached = self._cached = place, frame
        return place.after, cached[1]

    def _frame_at(self, place: _Place) -> tuple[frames.Frame, _Place]:
        """A frame, and the place of the next."""
        start = place.offset + frames.LENGTH.size
        (length,) = frames.LENGTH.unpack(self._bytes(place.offset, frames.LENGTH.size))
        where = f"the frame at byte {place.offset:,}, after event {place.after},"
        if length > frames.MOST_FRAME_BYTES:
            raise self._damage(f"{where} claims {length:,} bytes")
        checksum = self._bytes(start + length, frames.CHECKSUM_BYTES)
        body = self._bytes(start, length)
        if frames.checksum(place.checksum, body) != checksum:
            raise self._damage(f"{where} fails its checksum")
        try:
            frame: frames.Frame = frames.decode_frame(body)
        except events.UNDECODABLE as error:
            raise self._damage(f"{where} cannot be decoded ({error})") from None
        count = len(frame.records) if isinstance(frame, frames.Events) else 0
        return frame, _Place(place.after + count, start + length + len(checksum), checksum)

    def _bytes(self, offset: int, count: int) -> bytes:
        data = b""
        if offset + count <= self._size:
            try:
                data = self._read_at(offset, count)
            except (OSError, ValueError) as error:
                raise InvalidInput(f"cannot read {self.name}: {error}") from None
        if len(data) < count:
            raise self._damage(f"it is cut short, at {self._size:,} bytes")
        return data

    def _read_at(self, offset: int, count: int) -> bytes:
        if self._is_own and hasattr(os, "pread"):  # Forked processes share a file's position.
            return os.pread(self._file.fileno(), count, offset)
        with self._lock:
            self._file.seek(offset)
            return self._file.read(count)

    def _damage(self, cause: str) -> DamagedLog:
        return DamagedLog(f"{self.name} is damaged: {cause}; copy or export it again")
