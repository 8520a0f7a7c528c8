"""Which patterns have a tag, or a contributor, for filtering a query."""

from array import array
from collections import defaultdict
from functools import partial

import numpy as np

from tracefield.core.arrays import Mask

# Up to this many labels on one pattern, searching their list is as quick as a set, and smaller.
_FEW = 32


class Labels:
    def __init__(self) -> None:
        self._rows: defaultdict[str, array[int]] = defaultdict(partial(array, "i"))
        self._many: dict[int, set[str]] = {}

    def attach(self, row: int, held: list[str], labels: list[str]) -> None:
        """Add to `held`, the row's own labels in order, those that it lacks."""
        for label in labels:
            if len(held) > _FEW and row not in self._many:
                self._many[row] = set(held)
            if label not in self._many.get(row, held):
                held.append(label)
                self._rows[label].append(row)
                if row in self._many:
                    self._many[row].add(label)

    def detach(self, row: int, held: list[str]) -> None:
        self._many.pop(row, None)
        for label in held:
            self._rows[label].remove(row)

    def mask(self, labels: list[str], size: int) -> Mask:
        """The rows that have any of these labels."""
        mask = np.zeros(size, np.bool_)
        for rows in filter(None, map(self._rows.get, labels)):
            mask[np.array(rows)] = True
        return mask
