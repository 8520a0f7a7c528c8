"""How workers share missions. Each holds one lease, however many missions there are.

A mission belongs to the leaseholder whose name hashes highest with its id, so a worker that comes
or goes moves only its own share. Leases only save work: checkpoints keep an overlap harmless.
"""

import hashlib
import os
import socket
from pathlib import Path

from tracefield.log.keys import WORKERS
from tracefield.transport.scripts import Script
from tracefield.transport.server import Server
from tracefield.transport.steps import Steps

LEASE_SECONDS = 3.0
RENEWAL_SECONDS = 0.5
_LEASES = Script(Path(__file__).with_name("leases.lua"), flags="allow-oom")
# The same, for a login that may only read.
_LOOK = Script(Path(__file__).with_name("leases.lua"), flags="no-writes")


def live_workers(server: Server, renewing: str = "") -> Steps[tuple[str, ...]]:
    """The workers whose leases hold, once the lease of `renewing`, if given, is renewed."""
    script = _LEASES if renewing else _LOOK
    names = yield from server.run(script, [WORKERS], renewing, round(LEASE_SECONDS * 1000))
    return tuple(sorted(name.decode() for name in names))


class Lease:
    def __init__(self, server: Server) -> None:
        self._server = server
        self.name = f"{socket.gethostname()}:{os.getpid()}:{os.urandom(3).hex()}"
        self.workers: tuple[str, ...] = ()

    def renew(self) -> Steps[None]:
        self.workers = yield from live_workers(self._server, self.name)

    def release(self) -> Steps[None]:
        yield from self._server.call(b"ZREM", WORKERS, self.name)

    def covers(self, mission_id: str) -> bool:
        def draw(worker: str) -> bytes:
            return hashlib.sha256(f"{worker} {mission_id}".encode()).digest()

        workers = self.workers
        return workers == (self.name,) or max(workers, key=draw, default=None) == self.name
