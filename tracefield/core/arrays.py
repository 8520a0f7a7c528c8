"""Array types, and growth in amortised constant time."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Vectors = NDArray[np.float32]
Rows = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

Item = TypeVar("Item", bound=np.generic)


def with_room(array: NDArray[Item], length: int) -> NDArray[Item]:
    """`array`, or a longer copy filled up with zeros, with at least `length` rows."""
    if length <= len(array):
        return array
    longer = np.zeros((max(length, len(array) * 3 // 2, 16), *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


def from_bytes(data: bytes, item: type[Item]) -> NDArray[Item]:
    """A writable array from little-endian bytes."""
    return np.frombuffer(data, np.dtype(item).newbyteorder("<")).astype(item)


def to_bytes(array: NDArray[Any]) -> bytes:
    return array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
