"""File locks that stand for live processes.

A holder's children inherit its lock, so "held" means that some of its process group is alive, and
while that is so the group's id cannot pass to a stranger. A pid file promises neither.
"""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tracefield.core.errors import ServerError

if sys.platform != "win32":
    import fcntl

POLL_SECONDS = 0.01
# How long a process has between SIGTERM and SIGKILL.
GRACE_SECONDS = 5


@dataclass(frozen=True)
class Lock:
    path: Path

    def acquire(self) -> int:
        """Waits for the lock, which is held until every copy of the descriptor is closed."""
        descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            os.ftruncate(descriptor, 0)
        except BaseException:
            os.close(descriptor)
            raise
        return descriptor

    @contextmanager
    def holding(self) -> Iterator[int]:
        descriptor = self.acquire()
        try:
            yield descriptor
        finally:
            _release(descriptor)

    def is_held(self) -> bool:
        try:
            descriptor = os.open(self.path, os.O_RDONLY)
        except FileNotFoundError:
            return False
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        finally:
            _release(descriptor)
        return False

    def holder(self) -> int | None:
        """The process group that holds the lock, if it has signed and is in this container."""
        with suppress(FileNotFoundError):
            if self.is_held():
                group, _, namespace = self.path.read_text().partition(" ")
                if group and namespace == _pid_namespace():
                    return int(group)
        return None

    def end_holder(self, grace_seconds: float = GRACE_SECONDS) -> bool:
        """Ends the holder's process group and waits until it is gone. False if there was none."""
        if not self.is_held():
            return False
        for signal_number in (signal.SIGTERM, signal.SIGKILL):
            deadline = time.monotonic() + grace_seconds
            group = None
            while time.monotonic() < deadline:
                if not self.is_held():
                    return True
                if group is None and (group := self.holder()):
                    with suppress(ProcessLookupError, PermissionError):
                        os.killpg(group, signal_number)
                time.sleep(POLL_SECONDS)
        raise ServerError(
            f"cannot end the process that holds {str(self.path.absolute())!r}; if it runs in "
            "another container or on another machine, run 'tracefield stop' there"
        )


def sign(descriptor: int, group: int) -> None:
    """Records which process group holds an acquired lock."""
    os.write(descriptor, f"{group} {_pid_namespace()}".encode())


def _release(descriptor: int) -> None:
    # Closing alone would leave the lock with any process that another thread forked meanwhile.
    fcntl.flock(descriptor, fcntl.LOCK_UN)
    os.close(descriptor)


def _pid_namespace() -> str:
    """Containers can share a home, and one's process ids mean other processes in the next."""
    link = Path("/proc/self/ns/pid")
    return os.readlink(link) if link.is_symlink() else ""
