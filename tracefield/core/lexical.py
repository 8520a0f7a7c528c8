"""BM25 over the passages of live patterns, kept current as they come and go."""

import math
import struct
from bisect import bisect_left
from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np

from tracefield.core.arrays import Floats, Rows, with_room
from tracefield.core.terms import TERM_BYTES

_K1 = 1.2
_B = 0.75
_POSTING = struct.Struct("=ii")  # A passage, and how often it has the term.
# Below this many passages, a Python loop beats the fixed cost of sorting with numpy.
_BULK = 16


def _numbers(terms: bytes) -> list[int]:
    return memoryview(terms).cast("Q").tolist()


def _positions_and_frequencies(postings: list[bytearray | bytes]) -> tuple[Rows, Floats]:
    posted = np.frombuffer(b"".join(postings), np.int32)
    return posted[::2].astype(np.intp), posted[1::2].astype(np.float64)


class LexicalIndex:
    def __init__(self) -> None:
        self._postings: defaultdict[int, bytearray] = defaultdict(bytearray)
        self._lengths = np.zeros(0)
        self._size = 0  # Passages ever added; a removed one keeps its position.
        self._live = 0
        self._total_length = 0
        self._saturation: Floats | None = None

    def add(self, passages: list[bytes]) -> None:
        """Give the next positions to passages with these terms."""
        first, self._size = self._size, self._size + len(passages)
        lengths = [len(terms) // TERM_BYTES for terms in passages]
        self._lengths = with_room(self._lengths, self._size)
        self._lengths[first : self._size] = lengths
        self._count(len(passages), sum(lengths))
        if len(passages) >= _BULK:
            self._post_in_bulk(first, passages, lengths)
            return
        for position, terms in enumerate(passages, first):
            for term, frequency in Counter(_numbers(terms)).items():
                self._postings[term] += _POSTING.pack(position, frequency)

    def remove(self, first: int, end: int, likely_terms: bytes) -> None:
        """Take out these passages. If they had other terms too, every term is searched."""
        length = int(self._lengths[first:end].sum())
        self._count(first - end, -length)
        likely = self._postings.keys() & _numbers(likely_terms)
        if sum(self._unpost(term, first, end) for term in likely) < length:
            for term in list(self._postings):
                self._unpost(term, first, end)

    def scores(self, terms: bytes) -> Floats:
        """Each passage's BM25 for the query, as a share of the query's total idf, at most 1."""
        postings = [self._postings.get(term, b"") for term in dict.fromkeys(_numbers(terms))]
        counts = [len(posted) // _POSTING.size for posted in postings]
        totals = np.zeros(self._size)
        if not any(counts):
            return totals
        idfs = [math.log(1 + (self._live - count + 0.5) / (count + 0.5)) for count in counts]
        scale = (_K1 + 1) / sum(idfs)
        positions, shares = _positions_and_frequencies(postings)
        shares /= self._saturations().take(positions) + shares
        shares *= np.array([idf * scale for idf in idfs]).repeat(counts)
        np.add.at(totals, positions, shares)
        return np.minimum(totals, 1.0, out=totals)

    def _unpost(self, term: int, first: int, end: int) -> int:
        """Returns how often these passages had the term."""
        postings = self._postings[term]
        # A bytearray cannot shrink while it is viewed.
        with memoryview(postings).cast("i") as posted, posted[::2] as positions:
            start, stop = bisect_left(positions, first), bisect_left(positions, end)
            frequency = sum(posted[2 * start + 1 : 2 * stop : 2])
        del postings[start * _POSTING.size : stop * _POSTING.size]
        if not postings:
            del self._postings[term]
        return frequency

    def _count(self, passages: int, length: int) -> None:
        self._live += passages
        self._total_length += length
        self._saturation = None

    def _saturations(self) -> Floats:
        if self._saturation is None:
            per_term = _K1 * _B * self._live / self._total_length
            self._saturation = self._lengths[: self._size] * per_term + _K1 * (1 - _B)
        return self._saturation

    def _post_in_bulk(self, first: int, passages: list[bytes], lengths: list[int]) -> None:
        terms, ranks = np.unique(np.frombuffer(b"".join(passages), np.uint64), return_inverse=True)
        positions = np.arange(first, self._size).repeat(lengths)
        pairs, frequencies = np.unique(ranks << 32 | positions, return_counts=True)
        posted = np.column_stack([pairs & 0xFFFFFFFF, frequencies]).astype(np.int32).tobytes()
        bounds = (pairs >> 32).searchsorted(np.arange(len(terms) + 1)) * _POSTING.size
        for term, (start, end) in zip(terms.tolist(), pairwise(bounds.tolist()), strict=True):
            self._postings[term] += posted[start:end]
