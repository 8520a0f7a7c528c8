"""Unit vectors, with an 8-bit copy that gives all their cosines with a question three times sooner.

The copy is only for narrowing a search. It comes with a proven bound on its error, so whatever
could be a hit is scored again from the float32 vectors.
"""

import functools
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from tracefield.core.arrays import Vectors, with_room
from tracefield.core.forks import fork_guard

# With fewer rows, quantising the question costs more than the copy saves.
FEWEST_ROWS = 512
# Bounds the error of a float32 product of unit vectors.
FLOAT_ERROR = 1e-4


@functools.cache
def _numkong() -> ModuleType:
    with fork_guard:
        import numkong

    return numkong


def _quantised(vectors: Vectors) -> tuple[NDArray[np.int8], Vectors, float]:
    """Integers, each row's step, and the length of the longest rounding error."""
    steps = np.maximum.reduce(np.abs(vectors), axis=1, keepdims=True, initial=1e-30)
    steps /= 127
    whole = np.rint(vectors / steps)
    lost = vectors - whole * steps
    longest = max(np.vecdot(lost, lost).tolist(), default=0.0) ** 0.5
    return whole.astype(np.int8), steps.ravel(), longest


class VectorStore:
    def __init__(self, dim: int) -> None:
        self._size = 0
        self._vectors = np.zeros((0, dim), np.float32)
        self._whole = np.zeros((0, dim), np.int8)
        self._steps = np.zeros(0, np.float32)
        self._rounding = 0.0

    @property
    def matrix(self) -> Vectors:
        return self._vectors[: self._size]

    def make_room(self, rows: int) -> None:
        """For this many more. Room takes no memory until it is filled."""
        if (size := self._size + rows) > len(self._steps):
            size += size // 8
            self._vectors = with_room(self._vectors, size)
            self._whole, self._steps = with_room(self._whole, size), with_room(self._steps, size)

    def add(self, vectors: Vectors) -> None:
        self.make_room(len(vectors))
        rows = slice(self._size, self._size + len(vectors))
        self._size = rows.stop
        self._vectors[rows] = vectors
        self._whole[rows], self._steps[rows], rounding = _quantised(vectors)
        self._rounding = max(self._rounding, rounding)

    def clear(self, start: int, end: int) -> None:
        self._vectors[start:end] = self._whole[start:end] = 0

    def cosines(self, question: Vectors) -> tuple[Vectors, float]:
        """Each row's cosine with a unit vector, and the most by which any is wrong."""
        size = self._size
        if size < FEWEST_ROWS:
            return np.vecdot(self.matrix, question), FLOAT_ERROR
        whole, step, rounding = _quantised(question[np.newaxis])
        cosines = np.empty(size, np.float32)
        _numkong().cdist(whole, self._whole[:size], metric="dot", out=cosines[np.newaxis])
        cosines *= self._steps[:size]
        cosines *= step
        # By Cauchy-Schwarz, each side's rounding moves a product by at most its own length.
        return cosines, self._rounding + rounding * (1 + self._rounding) + FLOAT_ERROR
