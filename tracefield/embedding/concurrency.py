"""Keeps models usable from many threads, and in the child of a fork.

A child inherits every lock as it stood, but not the threads that would release them. So native
code runs inside `fork_guard`, which a fork waits for, and no thread outlives the call it serves.
"""

# These two take a lock for each fork, and imports need those locks. The last handler registered
# runs first, so loading them now lets `_before_fork` wait while their locks are still free.
import concurrent.futures.thread  # noqa: F401
import logging  # noqa: F401
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from tracefield.core.forks import fork_guard

T = TypeVar("T")

# A fork must not wait out a download, or for a lock that another fork handler has taken.
_FORK_WAIT_SECONDS = 5.0


def _before_fork() -> None:
    fork_guard.entrance.acquire()
    deadline = time.monotonic() + _FORK_WAIT_SECONDS
    while fork_guard.has_others() and time.monotonic() < deadline:
        time.sleep(0.001)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: fork_guard.entrance.release(),
        after_in_child=fork_guard.forget_others,
    )


class ProcessLock:
    """A lock that a forked child always finds free."""

    def __init__(self) -> None:
        self._by_pid: dict[int, threading.Lock] = {}

    def __enter__(self) -> None:
        self._by_pid.setdefault(os.getpid(), threading.Lock()).acquire()

    def __exit__(self, *exception: object) -> None:
        self._by_pid[os.getpid()].release()


class Lazy(Generic[T]):
    """Loads a value on the first call, once however many threads ask. A failure is not kept."""

    def __init__(self, load: Callable[[], T]) -> None:
        self._load = load
        self._lock = ProcessLock()
        self._value: T | None = None

    @property
    def is_loaded(self) -> bool:
        return self._value is not None

    def __call__(self) -> T:
        if self._value is None:
            with self._lock, fork_guard:
                if self._value is None:
                    self._value = self._load()
        return self._value


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_on_threads(work: Callable[[T], None], items: Iterable[T], threads: int) -> None:
    """Calls `work` on each item, on this thread and `threads - 1` others, until one fails.

    An executor would not do: it refuses work from agents' threads once the main thread has ended.
    """
    pending = deque(items)
    failures: list[BaseException] = []

    def drain() -> None:
        while not failures:
            try:
                item = pending.popleft()
            except IndexError:
                return
            try:
                work(item)
            except BaseException as failure:
                failures.append(failure)

    others = [threading.Thread(target=drain) for _ in range(threads - 1)]
    try:
        for thread in others:
            thread.start()
        drain()
    finally:
        pending.clear()
    for thread in others:
        thread.join()
    if failures:
        raise failures[0]
