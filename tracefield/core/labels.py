"""Which patterns have a tag, or a contributor, for filtering a query."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from tracefield.core.arrays import Mask

# Up to this many labels on one pattern, making their set anew is cheap enough not to keep one.
_FEW = 32


@lru_cache(maxsize=1024)
def shared(labels: tuple[str, ...]) -> tuple[str, ...]:
    """Most patterns have the same few labels as others, and one tuple serves them all."""
    return labels


class Labels:
    def __init__(self) -> None:
        self._rows: defaultdict[str, array[int]] = defaultdict(partial(array, "i"))
        self._many: dict[int, tuple[list[str], set[str]]] = {}

    def attach(self, row: int, held: Sequence[str], labels: Sequence[str]) -> Sequence[str]:
        """`held`, the row's own labels in order, and then those of `labels` that it lacks."""
        if not labels:
            return held
        listed, known = self._many.get(row) or (list(held), set(held))
        for label in labels:
            if label not in known:
                listed.append(label)
                known.add(label)
                self._rows[label].append(row)
        if len(listed) > _FEW:
            self._many[row] = listed, known
            return listed
        return shared(tuple(listed))

    def detach(self, row: int, held: Sequence[str]) -> None:
        self._many.pop(row, None)
        for label in held:
            self._rows[label].remove(row)

    def mask(self, labels: list[str], size: int) -> Mask:
        """The rows that have any of these labels."""
        mask = np.zeros(size, np.bool_)
        for rows in filter(None, map(self._rows.get, labels)):
            mask[np.array(rows)] = True
        return mask
