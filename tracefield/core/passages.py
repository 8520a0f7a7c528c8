"""The text, vectors and terms of a field's live patterns, arranged for ranking.

This follows a `FieldState` and is no part of it: only a reader that ranks has to build one.
"""

from collections.abc import Iterator, Mapping

import msgspec
import numpy as np

from tracefield.core.arrays import Rows, Vectors, with_room
from tracefield.core.errors import DamagedLog
from tracefield.core.events import encode
from tracefield.core.field import FieldState
from tracefield.core.lexical import LexicalIndex
from tracefield.core.payloads import PatternPayload
from tracefield.core.vectors import VectorStore

_decode = msgspec.msgpack.Decoder(PatternPayload).decode


class Contents(Mapping[int, PatternPayload]):
    """Payloads less their vectors, kept encoded: as objects they take twice the memory."""

    def __init__(self) -> None:
        self.encoded: dict[int, bytes] = {}

    def __getitem__(self, row: int) -> PatternPayload:
        return _decode(self.encoded[row])

    def __contains__(self, row: object) -> bool:
        return row in self.encoded

    def __iter__(self) -> Iterator[int]:
        return iter(self.encoded)

    def __len__(self) -> int:
        return len(self.encoded)


class PassageIndex:
    def __init__(self, dim: int, *, keep_vectors: bool = True) -> None:
        self.lexical = LexicalIndex()
        self.size = 0
        # By pattern row: the position of its first passage, and its payload less the vectors.
        self.first: dict[int, int] = {}
        self.contents = Contents()
        self._dim = dim
        self._keep_vectors = keep_vectors
        self.store = VectorStore(dim)
        self._owners = np.zeros(0, np.intp)
        self._sources = np.zeros(0)
        self._followed: tuple[FieldState, int] | None = None

    @property
    def vectors(self) -> Vectors:
        return self.store.matrix

    @property
    def owners(self) -> Rows:
        """Each passage's pattern row. A removed passage stays, with no vector and no terms."""
        return self._owners[: self.size]

    def follow(self, field: FieldState) -> list[int]:
        """Drop what `field` no longer has, and return the rows that it has and this lacks."""
        if self._followed == (field, field.revision):
            return []
        count = len(field.patterns)
        self._sources = with_room(self._sources, count)
        changed = np.flatnonzero(self._sources[:count] != field.source[:count])
        for row in changed[self._sources[changed] > 0].tolist():
            self._remove(row)
        lacking: list[int] = changed[field.source[changed] > 0].tolist()
        if not lacking:
            self._followed = field, field.revision
        return lacking

    def add(self, patterns: list[tuple[int, int, PatternPayload | None]]) -> None:
        """Take (row, payload's seq, payload) for lacking rows. An erased payload is None."""
        start, owners, vectors, terms = self.size, list[int](), [], []
        for _, seq, payload in patterns:
            if payload is not None and not self._fits(payload):
                raise DamagedLog(f"the payload of event {seq} has passages of the wrong size")
        for row, seq, payload in patterns:
            self._sources[row] = seq
            if payload is not None:
                self.first[row] = start + len(owners)
                slim = encode(msgspec.structs.replace(payload, vectors=b""))
                # A copy, since the encoder's own bytes have room to spare.
                self.contents.encoded[row] = memoryview(slim).tobytes()
                owners += [row] * len(payload.spans)
                vectors.append(payload.vectors)
                terms += payload.terms
        self.size += len(owners)
        self._owners = with_room(self._owners, self.size)
        self._owners[start : self.size] = owners
        self.lexical.add(terms)
        if self._keep_vectors:
            self.store.add(np.frombuffer(b"".join(vectors), "<f4").reshape(-1, self._dim))

    def _fits(self, payload: PatternPayload) -> bool:
        count = len(payload.spans)
        return len(payload.terms) == count and len(payload.vectors) == count * self._dim * 4

    def _remove(self, row: int) -> None:
        self._sources[row] = 0
        if (content := self.contents.get(row)) is not None:
            del self.contents.encoded[row]
            first = self.first.pop(row)
            self.lexical.remove(first, content.terms)
            self.store.clear(first, first + len(content.spans))
