"""Starting, stopping and inspecting a home's server, from any number of processes at once."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tracefield.core.errors import ServerError
from tracefield.embedded import settings
from tracefield.embedded.binary import redis_server
from tracefield.embedded.connection import ping
from tracefield.embedded.folder import ServerFolder, server_folder
from tracefield.embedded.locks import GRACE_SECONDS, POLL_SECONDS

# Time spent loading data does not count: a large log takes as long as it takes.
SILENCE_SECONDS = 60
LAUNCH_ATTEMPTS = 3


@dataclass(frozen=True)
class Status:
    home: Path
    url: str
    folder: Path
    """Holds the data, and `redis.log`, `worker.log` and `supervisor.log`."""
    running: bool
    """Whether Redis is alive; it may still be loading."""
    worker_running: bool
    supervisor_pid: int | None


def ensure_running(home: Path | None = None) -> str:
    """The URL of the home's server, which is fetched and started if need be."""
    with server_folder(home) as folder:
        launches = 0
        deadline = time.monotonic() + SILENCE_SECONDS
        while time.monotonic() < deadline:
            folder.prepare()
            with suppress(FileNotFoundError):
                os.utime(folder.supervisor_lock.path)  # Puts off the idle exit.
            reply = ping(folder.address) if folder.serving_lock.is_held() else b""
            if reply.startswith(b"-LOADING"):
                deadline = time.monotonic() + SILENCE_SECONDS
            elif reply:
                return folder.url
            elif not folder.supervisor_lock.is_held():
                launches += _launch_if_absent(folder, launches)
                deadline = time.monotonic() + SILENCE_SECONDS
            time.sleep(POLL_SECONDS)
        raise ServerError(
            f"the embedded Redis has not answered for {SILENCE_SECONDS} s; see "
            f"{str(folder.redis_log.path)!r}, then run 'tracefield stop' and try again"
        )


def stop(home: Path | None = None) -> bool:
    """Ends the home's server and waits until it is gone. False if it was not running."""
    with server_folder(home) as folder:
        if not folder.path.exists():
            return False
        with folder.control_lock.holding():
            # The supervisor ends the other two itself, each with its grace, unless it was killed.
            ended = [
                folder.supervisor_lock.end_holder(3 * GRACE_SECONDS),
                folder.worker_lock.end_holder(),
                folder.redis_lock.end_holder(),
            ]
        return any(ended)


def status(home: Path | None = None) -> Status:
    """Starts nothing, writes nothing and does not count as a client."""
    with server_folder(home) as folder:
        return Status(
            home=folder.path.parent,
            url=folder.url,
            folder=folder.path,
            running=folder.redis_lock.is_held(),
            worker_running=folder.worker_lock.is_held(),
            supervisor_pid=folder.supervisor_lock.holder(),
        )


def _launch_if_absent(folder: ServerFolder, earlier_launches: int) -> bool:
    # The supervisor reads these too, but could only complain to its log.
    settings.idle_seconds()
    settings.worker_command()
    binary = redis_server()
    with folder.control_lock.holding():
        if folder.supervisor_lock.is_held():
            return False
        if earlier_launches and folder.failure.exists():
            raise _start_failure(folder, folder.failure.read_text(encoding="utf-8"))
        if earlier_launches == LAUNCH_ATTEMPTS:
            raise _start_failure(folder, folder.supervisor_log.last_lines())
        folder.failure.unlink(missing_ok=True)
        folder.supervisor_log.trim()
        environment = settings.child_environment()
        environment.update(TRACEFIELD_HOME=str(folder.path.parent), TRACEFIELD_URL=folder.url)
        with folder.supervisor_log.open() as output:
            # Returns once the supervisor has detached, holding its lock.
            subprocess.run(
                [sys.executable, "-m", "tracefield.embedded.supervisor", binary],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=folder.path,
                env=environment,
                start_new_session=True,
            )
    return True


def _start_failure(folder: ServerFolder, reason: str) -> ServerError:
    return ServerError(
        f"the embedded Redis in {str(folder.path)!r} did not start:\n{reason}\n"
        "Put that right and try again, or set TRACEFIELD_URL to another server."
    )
