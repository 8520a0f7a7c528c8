"""The local Redis that all of a user's processes share when they give no URL.

    any process ── ensure_running ──► supervisor ─┬─► tether ─► redis-server
                                                  └─► tether ─► worker

Who is alive is read from file locks, which the kernel drops however their holder dies.
"""

from tracefield.embedded.binary import redis_server
from tracefield.embedded.control import Status, ensure_running, status, stop
from tracefield.embedded.folder import home
from tracefield.embedded.scrubbing import scrub
from tracefield.embedded.settings import WORKER_CLIENT_NAME

__all__ = [
    "WORKER_CLIENT_NAME",
    "Status",
    "ensure_running",
    "home",
    "redis_server",
    "scrub",
    "status",
    "stop",
]
