"""The bytes of an export file. `docs/storage.md` describes them.

Each frame's checksum covers the one before, so no frame can be changed, moved or left out.
"""

import hashlib
import struct
from typing import Annotated

import msgspec

from tracefield.core import limits
from tracefield.core.events import Packed, encode

SIGNATURE = b"tracefield export "
MAGIC = SIGNATURE + b"1\n"
FIRST_CHECKSUM = hashlib.sha256(MAGIC).digest()
CHECKSUM_BYTES = 32
LENGTH = struct.Struct(">I")
# A frame of events ends once it holds this many, or this much.
FRAME_EVENTS = 1024
FRAME_BYTES = 2**20
MOST_FRAME_BYTES = limits.RECORD_BYTES + 2 * FRAME_BYTES


class Header(Packed, tag="header"):
    mission_id: str


class Events(Packed, tag="events"):
    """Consecutive records, and for each its payload or None."""

    records: Annotated[list[bytes], msgspec.Meta(min_length=1, max_length=FRAME_EVENTS)]
    payloads: Annotated[list[bytes | None], msgspec.Meta(max_length=FRAME_EVENTS)]


class Trailer(Packed, tag="trailer"):
    seq: int
    head: bytes
    digest: str


Frame = Header | Events | Trailer
decode_frame = msgspec.msgpack.Decoder(Frame).decode


def checksum(previous: bytes, body: bytes) -> bytes:
    hasher = hashlib.sha256(previous + LENGTH.pack(len(body)))
    hasher.update(body)
    return hasher.digest()


class FrameWriter:
    def __init__(self) -> None:
        self._checksum = FIRST_CHECKSUM

    def frame(self, frame: Frame) -> bytes:
        body = encode(frame)
        self._checksum = checksum(self._checksum, body)
        return b"".join([LENGTH.pack(len(body)), body, self._checksum])

    def events(self, records: list[bytes], payloads: list[bytes | None]) -> bytes:
        """As many frames as these take."""
        frames, start, size = [], 0, 0
        for end, (record, payload) in enumerate(zip(records, payloads, strict=True), 1):
            size += len(record) + len(payload or b"")
            if size >= FRAME_BYTES or end - start == FRAME_EVENTS or end == len(records):
                frames.append(self.frame(Events(records[start:end], payloads[start:end])))
                start, size = end, 0
        return b"".join(frames)
