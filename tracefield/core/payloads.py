"""The erasable part of an event: its free text and vectors. The fold never reads these."""

import hashlib
import unicodedata

import msgspec
import numpy as np

from tracefield.core.arrays import Vectors
from tracefield.core.errors import DamagedLog
from tracefield.core.events import UNDECODABLE, Packed

# An event's seq, and the digest that its payload must have.
PayloadRef = tuple[int, bytes]


class Content(Packed):
    """What a pattern shows of itself. Each span is that of a passage."""

    key: str | None
    text: str
    spans: list[tuple[int, int]]

    def passage(self, position: int) -> str:
        start, end = self.spans[position]
        return content_of(self.key, self.text)[start:end]

    def passages(self) -> list[str]:
        content = content_of(self.key, self.text)
        return [content[start:end] for start, end in self.spans]


class PatternPayload(Content, tag="pattern"):
    # For each passage: its float32 unit vector, and its terms.
    vectors: bytes
    terms: list[bytes]

    def matrix(self) -> Vectors:
        return np.frombuffer(self.vectors, "<f4").reshape(len(self.spans), -1)


class Score(Packed):
    """One hit's values as ranked, before its query's own reinforcement."""

    pattern: int
    passage: int
    score: float
    similarity: float
    cosine: float
    lexical: float
    weight: float
    strength: float
    access_count: int


class QueryPayload(Packed, tag="query"):
    text: str
    vector: bytes
    terms: bytes
    scores: list[Score]


class TracePayload(Packed, tag="trace"):
    proposition: str | None
    pattern_signature: str | None


class EvidencePayload(Packed, tag="evidence"):
    evidence: str


Payload = PatternPayload | QueryPayload | TracePayload | EvidencePayload
_decode = msgspec.msgpack.Decoder(Payload).decode


def content_of(key: str | None, text: str) -> str:
    """What a pattern is embedded and deduplicated by. `text` is in NFC already."""
    return text if key is None else f"{unicodedata.normalize('NFC', key)}: {text}"


def digest_of(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def decode_payload(raw: bytes, ref: PayloadRef) -> Payload:
    seq, digest = ref
    if digest_of(raw) != digest:
        raise DamagedLog(f"the payload of event {seq} is not the one written; run verify")
    try:
        payload: Payload = _decode(raw)
    except UNDECODABLE as error:
        raise DamagedLog(f"the payload of event {seq} cannot be decoded ({error})") from None
    return payload
