"""The process that keeps Redis and the worker running: `supervisor REDIS_SERVER`.

It is started in the server's folder and uses relative paths only, as does Redis. So when a home is
deleted and made again, the old server cannot touch the new one's socket, locks or data.
"""

import logging
import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import redis

from tracefield.core.errors import ServerError
from tracefield.embedded import aof, settings, tether
from tracefield.embedded.connection import connect
from tracefield.embedded.folder import SOCKET_NAME, ServerFolder
from tracefield.embedded.locks import GRACE_SECONDS, POLL_SECONDS, Lock, sign
from tracefield.embedded.logs import Log

CLIENT_NAME = "tracefield-supervisor"
TETHER = [sys.executable, "-I", "-S", tether.__file__]
WATCH_SECONDS = 0.2
REDIS_START_ATTEMPTS = 3
FIRST_BACKOFF_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 60.0
REDIS_OPTIONS = {
    "port": "0",
    "unixsocket": SOCKET_NAME,
    "unixsocketperm": "600",
    "appendonly": "yes",
    "appendfsync": "always",
    "aof-load-truncated": "no",  # See `aof`.
    "save": "",
    "maxmemory-policy": "noeviction",
}

logger = logging.getLogger(__name__)


class Child:
    """A command of which at most one copy runs in the folder."""

    def __init__(self, command: list[str], lock: Lock, log: Log) -> None:
        self.command = command
        self.lock = lock
        self.log = log
        self.tether: subprocess.Popen[bytes] | None = None

    def is_running(self) -> bool:
        return self.tether is not None and self.tether.poll() is None

    def start(self) -> None:
        self.end()
        self.lock.end_holder()
        lock = self.lock.acquire()
        with self.log.open() as output:
            self.tether = subprocess.Popen(
                [*TETHER, str(lock), str(GRACE_SECONDS), *self.command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                pass_fds=[lock],
                process_group=0,
            )
        sign(lock, self.tether.pid)
        os.close(lock)
        logger.info("started %s", shlex.join(self.command))

    def end(self) -> None:
        if self.tether:
            self.tether.communicate()
            self.tether = None
            self.lock.end_holder()


class Supervisor:
    def __init__(self, folder: ServerFolder, binary: str) -> None:
        self.folder = folder
        self.absolute_lock_path = folder.supervisor_lock.path.absolute()
        self.lock_identity = self.absolute_lock_path.stat()
        options = [word for name, value in REDIS_OPTIONS.items() for word in (f"--{name}", value)]
        self.redis = Child([binary, *options], folder.redis_lock, folder.redis_log)
        self.worker = Child(settings.worker_command(), folder.worker_lock, folder.worker_log)
        self.connection = connect(folder.socket, timeout_seconds=1, name=CLIENT_NAME)
        self.idle_seconds = settings.idle_seconds()
        self.asked_to_stop = False
        self.last_used = time.monotonic()
        self.last_asked_ns = 0
        self.unanswered_starts = 0
        self.redis_log_start = 0
        self.worker_started = 0.0
        self.worker_due: float | None = 0.0
        self.backoff_seconds = FIRST_BACKOFF_SECONDS

    def run(self) -> None:
        signal.signal(signal.SIGTERM, self.ask_to_stop)
        try:
            self.start_redis()
            with self.folder.serving_lock.holding():
                while not (reason := self.reason_to_leave()):
                    self.keep_redis_running()
                    if self.worker.command and not self.unanswered_starts:
                        self.keep_worker_running()
                    for log in self.folder.logs:
                        log.trim()
                    time.sleep(POLL_SECONDS if self.unanswered_starts else WATCH_SECONDS)
            logger.info("leaving: %s", reason)
        finally:
            self.worker.end()
            self.redis.end()

    def ask_to_stop(self, *_: object) -> None:
        self.asked_to_stop = True

    def reason_to_leave(self) -> str | None:
        if self.asked_to_stop:
            return "asked to stop"
        in_use = self.has_clients()
        try:
            lock = self.absolute_lock_path.stat()
        except OSError:
            return "the home was deleted"
        if not os.path.samestat(lock, self.lock_identity):
            return "the home was replaced"
        # A short-lived client can come and go between two looks, but it touches the lock.
        if in_use or lock.st_mtime_ns != self.last_asked_ns:
            self.last_used, self.last_asked_ns = time.monotonic(), lock.st_mtime_ns
        if time.monotonic() - self.last_used > self.idle_seconds:
            return f"no clients for {self.idle_seconds:g} s"
        return None

    def has_clients(self) -> bool:
        try:
            self.connection.ping()
            clients = self.connection.client_list()
        except (redis.BusyLoadingError, redis.TimeoutError, redis.ResponseError):
            return True  # Busy on someone's behalf.
        except redis.ConnectionError:
            return False
        if self.redis.is_running():
            self.unanswered_starts = 0
        own_names = (CLIENT_NAME, settings.WORKER_CLIENT_NAME)
        return any(client["name"] not in own_names for client in clients)

    def keep_redis_running(self) -> None:
        # Redis can come up, serve and be killed between two looks.
        if self.unanswered_starts and "ready to accept connections" in self.redis_output().lower():
            self.unanswered_starts = 0
        if self.redis.is_running() and (self.unanswered_starts or self.folder.socket.exists()):
            return
        if self.unanswered_starts == REDIS_START_ATTEMPTS:
            raise ServerError(self.redis_output())
        if self.unanswered_starts:
            self.mend_aof()
        self.start_redis()

    def redis_output(self) -> str:
        return self.folder.redis_log.last_lines(self.redis_log_start)

    def mend_aof(self) -> None:
        self.redis.end()
        # If the files cannot be read, Redis's own reason is the one to report.
        with suppress(OSError, ValueError, IndexError):
            if dropped := aof.drop_unfinished_write(aof.parts(self.folder.path)[-1]):
                logger.warning("dropped %d bytes of a write that was cut short", dropped)

    def start_redis(self) -> None:
        self.unanswered_starts += 1
        self.redis_log_start = self.folder.redis_log.size()
        self.redis.start()

    def keep_worker_running(self) -> None:
        now = time.monotonic()
        if self.worker.is_running():
            if now - self.worker_started > MAX_BACKOFF_SECONDS:
                self.backoff_seconds = FIRST_BACKOFF_SECONDS
        elif self.worker_due is None:
            logger.warning("the worker died; it starts again in %g s", self.backoff_seconds)
            self.worker_due = now + self.backoff_seconds
            self.backoff_seconds = min(2 * self.backoff_seconds, MAX_BACKOFF_SECONDS)
        elif now >= self.worker_due:
            self.worker_started, self.worker_due = now, None
            self.worker.start()


def detach(lock: Lock) -> None:
    """Continues in a child that holds the lock, so that the starter has no process to reap."""
    descriptor = lock.acquire()
    if child := os.fork():
        os.setpgid(child, child)
        sign(descriptor, child)
        os._exit(0)


def main(binary: str) -> None:
    # The starter's choices are inherited, and would pass on to Redis and the worker.
    os.umask(0o077)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    for signal_number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_DFL)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")

    folder = ServerFolder(Path())
    if folder.supervisor_lock.is_held():
        return
    detach(folder.supervisor_lock)
    try:
        Supervisor(folder, binary).run()
    except Exception as error:
        logger.exception("giving up")
        with suppress(OSError):
            folder.failure.write_text(str(error), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
