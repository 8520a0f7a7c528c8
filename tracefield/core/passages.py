"""The text, vectors and terms of a field's live patterns, arranged for ranking.

This follows a `FieldState` and is no part of it: only a reader that ranks has to build one.
"""

from array import array
from collections.abc import Iterator, Mapping

import msgspec
import numpy as np

from tracefield.core.arrays import Rows, Vectors, with_room
from tracefield.core.errors import DamagedLog
from tracefield.core.events import encode
from tracefield.core.field import FieldState
from tracefield.core.lexical import LexicalIndex
from tracefield.core.payloads import Content, PatternPayload
from tracefield.core.terms import terms_of
from tracefield.core.vectors import VectorStore

_decode = msgspec.msgpack.Decoder(Content).decode


class Contents(Mapping[int, Content]):
    """By pattern row, and kept encoded in one buffer: as objects they take twice the memory."""

    def __init__(self) -> None:
        self._encoded = bytearray()
        self._starts, self._sizes = array("q"), array("i")
        self._count = 0

    def __getitem__(self, row: int) -> Content:
        if row not in self:
            raise KeyError(row)
        start = self._starts[row]
        return _decode(self._encoded[start : start + self._sizes[row]])

    def __contains__(self, row: object) -> bool:
        return isinstance(row, int) and row < len(self._sizes) and bool(self._sizes[row])

    def __iter__(self) -> Iterator[int]:
        return (row for row, size in enumerate(self._sizes) if size)

    def __len__(self) -> int:
        return self._count

    def add(self, row: int, content: Content) -> None:
        room = [0] * (row + 1 - len(self._sizes))
        self._starts.extend(room)
        self._sizes.extend(room)
        encoded = encode(Content(content.key, content.text, content.spans))
        self._starts[row], self._sizes[row] = len(self._encoded), len(encoded)
        self._encoded += encoded
        self._count += 1

    def remove(self, row: int) -> None:
        start, size = self._starts[row], self._sizes[row]
        self._encoded[start : start + size] = bytes(size)
        self._sizes[row], self._count = 0, self._count - 1


class PassageIndex:
    def __init__(self, dim: int, *, keep_vectors: bool = True) -> None:
        self.lexical = LexicalIndex()
        self.size = 0
        self.contents = Contents()
        # By the row of a pattern that is in `contents`: the position of its first passage.
        self.first = np.zeros(0, np.intp)
        self.store = VectorStore(dim)
        self._dim = dim
        self._keep_vectors = keep_vectors
        self._owners = np.zeros(0, np.intp)
        self._starts = array("q")  # Each position at which a pattern's passages begin.
        self._sources = np.zeros(0)
        self._followed: tuple[FieldState, int] | None = None

    @property
    def vectors(self) -> Vectors:
        return self.store.matrix

    @property
    def owners(self) -> Rows:
        """Each passage's pattern row. A removed passage stays, with no vector and no terms."""
        return self._owners[: self.size]

    def cuts(self, runs: int) -> Rows:
        """Where this many runs of passages begin, or one for each pattern. None parts a pattern."""
        return np.frombuffer(self._starts[:: len(self._starts) // runs or 1], np.int64)

    def follow(self, field: FieldState, most: int | None = None) -> list[int]:
        """Drop what `field` no longer has, and return the first rows that it has and this lacks."""
        if self._followed == (field, field.revision):
            return []
        count = len(field.patterns)
        self._sources, self.first = with_room(self._sources, count), with_room(self.first, count)
        changed = np.flatnonzero(self._sources[:count] != field.source[:count])
        for row in changed[self._sources[changed] > 0].tolist():
            self._remove(row)
        lacking = changed[field.source[changed] > 0]
        if not len(lacking):
            self._followed = field, field.revision
        elif self._keep_vectors:
            self.store.make_room(len(lacking))
        first_rows: list[int] = lacking[:most].tolist()
        return first_rows

    def add(self, patterns: list[tuple[int, int, PatternPayload | None]]) -> None:
        """Take (row, payload's seq, payload) for lacking rows. An erased payload is None."""
        start, owners, vectors, terms = self.size, list[int](), [], []
        for _, seq, payload in patterns:
            if payload is not None and not self._fits(payload):
                raise DamagedLog(f"the payload of event {seq} has passages of the wrong size")
        for row, seq, payload in patterns:
            self._sources[row] = seq
            if payload is not None:
                self.first[row] = first = start + len(owners)
                self._starts.append(first)
                self.contents.add(row, payload)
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
        return 0 < count == len(payload.terms) and len(payload.vectors) == count * self._dim * 4

    def _remove(self, row: int) -> None:
        self._sources[row] = 0
        if (content := self.contents.get(row)) is not None:
            self.contents.remove(row)
            first, end = self.first.item(row), self.first.item(row) + len(content.spans)
            # Keeping the terms for this would take more memory than the text does.
            self.lexical.remove(first, end, b"".join(map(terms_of, content.passages())))
            self.store.clear(first, end)
