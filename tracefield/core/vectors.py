"""Unit vectors, with an 8-bit copy that gives all their cosines with a question four times sooner.

The copy is only for narrowing a search. It comes with a proven bound on its error, so whatever
could be a hit is scored again from the float32 vectors.
"""

from typing import Any

import numpy as np

from tracefield.core.arrays import Vectors, with_room

# A packed block cannot be changed, so the rows past the last whole one are multiplied as they are.
BLOCK = 512
# With fewer, quantising the question costs more than the copy saves.
FEWEST_BLOCKS = 4
# Bounds the error of a float32 product of unit vectors.
FLOAT_ERROR = 1e-4


def _quantised(vectors: Vectors) -> tuple[Any, Vectors, float]:
    """Integers, each row's step, and the length of the longest rounding error."""
    steps = np.abs(vectors).max(axis=1, keepdims=True, initial=1e-30) / np.float32(127)
    whole = np.rint(vectors / steps)
    lost = vectors - whole * steps
    return whole.astype(np.int8), steps.ravel(), float(np.vecdot(lost, lost).max()) ** 0.5


class VectorStore:
    def __init__(self, dim: int) -> None:
        self._size = 0
        self._vectors = np.zeros((0, dim), np.float32)
        self._blocks: list[Any] = []  # None for a block that has yet to be packed.
        self._steps = np.zeros(0, np.float32)
        self._rounding = 0.0

    @property
    def matrix(self) -> Vectors:
        return self._vectors[: self._size]

    def add(self, vectors: Vectors) -> None:
        start, self._size = self._size, self._size + len(vectors)
        self._vectors = with_room(self._vectors, self._size)
        self._vectors[start : self._size] = vectors
        self._blocks += [None] * (self._size // BLOCK - len(self._blocks))

    def clear(self, start: int, end: int) -> None:
        """Zero these rows, in the copy too."""
        self._vectors[start:end] = 0
        for block in range(start // BLOCK, min((end - 1) // BLOCK + 1, len(self._blocks))):
            self._blocks[block] = None

    def cosines(self, question: Vectors) -> tuple[Vectors, float]:
        """Each row's cosine with a unit vector, and the most by which any is wrong."""
        packed = len(self._blocks) * BLOCK if len(self._blocks) >= FEWEST_BLOCKS else 0
        rest = np.vecdot(self._vectors[packed : self._size], question)
        if not packed:
            return rest, FLOAT_ERROR
        import numkong

        whole, step, rounding = _quantised(question[np.newaxis])
        products = b"".join(
            [
                numkong.dots_packed(whole, self._pack(number) if block is None else block)
                for number, block in enumerate(self._blocks)
            ]
        )
        cosines = np.empty(self._size, np.float32)
        scaled = cosines[:packed]
        scaled[:] = np.frombuffer(products, np.int32)
        scaled *= self._steps[:packed]
        scaled *= step
        cosines[packed:] = rest
        # By Cauchy-Schwarz, each side's rounding moves a product by at most its own length.
        return cosines, self._rounding + rounding * (1 + self._rounding) + FLOAT_ERROR

    def _pack(self, number: int) -> Any:
        import numkong

        rows = slice(number * BLOCK, (number + 1) * BLOCK)
        self._steps = with_room(self._steps, rows.stop)
        whole, self._steps[rows], rounding = _quantised(self._vectors[rows])
        self._rounding = max(self._rounding, rounding)
        self._blocks[number] = numkong.dots_pack(whole, dtype="int8")
        return self._blocks[number]
