"""The embedded server's own conversations with its Redis."""

import socket
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import redis


def ping(address: Path) -> bytes:
    """The start of Redis's reply, or nothing. A bare socket is far quicker than a new client."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(1)
        try:
            connection.connect(str(address))
            connection.sendall(b"PING\r\n")
            return connection.recv(256)
        except OSError:
            return b""


def connect(address: Path, timeout_seconds: float, name: str) -> "redis.Redis[bytes]":
    """A client that reports each failure at once."""
    import redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry

    return redis.Redis(
        unix_socket_path=str(address),
        socket_timeout=timeout_seconds,
        client_name=name,
        retry=Retry(NoBackoff(), retries=0),
    )
