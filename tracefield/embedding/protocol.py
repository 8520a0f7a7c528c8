"""What tracefield asks of a model."""

from collections.abc import Sequence
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Span: TypeAlias = tuple[int, int]
Vectors: TypeAlias = NDArray[np.float32]


class Embedder(Protocol):
    """Any object that turns texts into vectors. Several threads may call it at once.

    It may also have either of these methods:

    - `passages(text) -> [(start, end), ...]`: the character spans to embed one by one.
      Together they must hold every word of the text.
    - `readable_share(text) -> float`: how much of a query the model can read, from 0 to 1.
      The rest is matched by its words alone.
    """

    @property
    def name(self) -> str:
        """Recorded by a mission, which then refuses any other embedder."""

    @property
    def dim(self) -> int:
        """The size of each vector."""

    def embed(self, texts: Sequence[str], /) -> ArrayLike:
        """One row of `dim` numbers for each text. The rows need not have unit length."""
