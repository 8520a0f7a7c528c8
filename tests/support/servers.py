"""Real Redis servers that a test owns."""

import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import redis

from tracefield import embedded


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class RedisServer:
    """On a unix socket, or with `tcp` on loopback. Options are redis.conf's, with _ for -."""

    def __init__(self, *, tcp=False, binary=None, **options):
        self.folder = Path(tempfile.mkdtemp(prefix="tf-"))
        self.port = free_port() if tcp else 0
        self.socket = self.folder / "redis.sock"
        self.url = f"redis://127.0.0.1:{self.port}" if tcp else f"unix://{self.socket}"
        self._password = options.get("requirepass")
        self._command = [str(binary or embedded.redis_server())]
        settings = {
            "bind": "127.0.0.1",
            "port": self.port,
            "unixsocket": self.socket,
            "dir": self.folder,
            "logfile": "redis.log",
            "save": "",
            "appendonly": "yes",
            "appendfsync": "no",
        }
        for name, value in (settings | options).items():
            self._command += ["--" + name.replace("_", "-"), str(value)]
        self.process = None

    def redis(self, **options):
        return redis.Redis.from_url(f"unix://{self.socket}", password=self._password, **options)

    def start(self):
        self.process = subprocess.Popen(self._command, stdin=subprocess.DEVNULL)
        deadline = time.monotonic() + 60
        with self.redis() as connection:
            while True:
                try:
                    connection.ping()
                    return self
                except redis.ConnectionError:
                    if self.process.poll() is not None or time.monotonic() > deadline:
                        raise RuntimeError((self.folder / "redis.log").read_text()) from None
                    time.sleep(0.01)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)
