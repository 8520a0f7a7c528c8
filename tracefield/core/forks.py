"""What a fork must wait for. A child inherits every lock, but no thread that would release one.

An import holds its module's lock, so a library that is loaded on first use is imported inside
`fork_guard`. The waiting needs a clock, and is in `tracefield.embedding.concurrency`.
"""

import threading


class _ForkGuard:
    """Any number of threads may be inside, each more than once. A fork holds the entrance."""

    def __init__(self) -> None:
        self.entrance = threading.RLock()
        self._depths: dict[int, int] = {}

    def __enter__(self) -> None:
        thread = threading.get_ident()
        if thread in self._depths:
            # Stopping it at the entrance would stop the thread that the fork is waiting for.
            self._depths[thread] += 1
        else:
            with self.entrance:
                self._depths[thread] = 1

    def __exit__(self, *exception: object) -> None:
        thread = threading.get_ident()
        self._depths[thread] -= 1
        if not self._depths[thread]:
            del self._depths[thread]

    def has_others(self) -> bool:
        return bool(set(self._depths) - {threading.get_ident()})

    def forget_others(self) -> None:
        """For a child, which has only the thread that forked."""
        self.entrance, thread = threading.RLock(), threading.get_ident()
        self._depths = {thread: self._depths[thread]} if thread in self._depths else {}


fork_guard = _ForkGuard()
