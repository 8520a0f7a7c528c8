"""Numbers node ids in the order in which they first appear, quickly however many there are.

In a dict that has outgrown the processor's cache, each lookup waits for memory about four times
in a row. Arrays are read a batch at a time, so those waits overlap. A table by hash therefore
guesses each id's number, the id itself confirms the guess, and only the rest go to the dict.
"""

from collections import defaultdict
from itertools import count, islice

import numpy as np
from numpy.typing import NDArray

from tracefield.core.arrays import with_room

# A dict of fewer ids is quicker alone.
GUESS_FROM = 2**15
# With this many places for each id, few ids share one.
_PLACES_PER_ID = 8


def _hashes(ids: list[str]) -> NDArray[np.int64]:
    return np.fromiter(map(hash, ids), np.int64, len(ids))


class Numbering:
    def __init__(self) -> None:
        self.numbers: defaultdict[str, int] = defaultdict(count().__next__)
        # The first `_listed` ids and their hashes, by number.
        self._listed = 0
        self._ids: NDArray[np.object_] = np.zeros(0, object)
        self._hashes = np.zeros(0, np.int64)
        self._guesses = np.zeros(0, np.int32)

    def since(self, number: int) -> list[str]:
        """The ids from that number on."""
        return list(islice(reversed(self.numbers), len(self.numbers) - number))[::-1]

    def number_all(self, ids: list[str]) -> NDArray[np.int32]:
        if len(self.numbers) < GUESS_FROM:
            return self._look_up(ids)
        self._list_new_ids()
        numbers = self._guesses.take(_hashes(ids) & (len(self._guesses) - 1))
        given = np.fromiter(ids, object, len(ids))
        wrong = (self._ids.take(numbers) != given).nonzero()[0]
        numbers[wrong] = self._look_up(given.take(wrong).tolist())
        return numbers

    def _look_up(self, ids: list[str]) -> NDArray[np.int32]:
        return np.fromiter(map(self.numbers.__getitem__, ids), np.int32, len(ids))

    def _list_new_ids(self) -> None:
        start, end, new = self._listed, len(self.numbers), self.since(self._listed)
        self._ids, self._hashes = with_room(self._ids, end), with_room(self._hashes, end)
        self._ids[start:end], self._hashes[start:end], self._listed = new, _hashes(new), end
        if len(self._guesses) < _PLACES_PER_ID * end:
            self._guesses, start = np.zeros(1 << (_PLACES_PER_ID * end).bit_length(), np.int32), 0
        self._guesses[self._hashes[start:end] & (len(self._guesses) - 1)] = np.arange(start, end)
