"""Which missions have just changed. Hints can be lost, so the worker also sweeps."""

import time
from typing import Any

from redis import RedisError

from tracefield.log.keys import APPENDED_CHANNEL
from tracefield.transport.links import Link

_MOST_AT_ONCE = 10_000
# A subscriber only reads, so it must ask to learn that its server has vanished without a word.
_PING_SECONDS = 5.0


class Hints:
    def __init__(self) -> None:
        self._connection: Any = None
        self._heard_at = self._pinged_at = 0.0

    @property
    def is_listening(self) -> bool:
        return self._connection is not None

    def listen(self, link: Link) -> None:
        """Subscribe, if the server is there and the login may."""
        self._connection = link.connection()
        try:
            self._connection.send_command(b"SUBSCRIBE", APPENDED_CHANNEL)
            self._connection.read_response()
            self._heard_at = self._pinged_at = time.monotonic()
        except (RedisError, OSError):
            self.close()

    def take(self, wait_seconds: float) -> set[str]:
        """The missions named since the last call, waiting this long for a first one."""
        named: set[bytes] = set()
        if self._connection is None:
            time.sleep(wait_seconds)
            return set()
        try:
            for _ in range(_MOST_AT_ONCE):
                if not self._connection.can_read(wait_seconds):
                    break
                kind, *_, body = self._connection.read_response()
                wait_seconds, self._heard_at = 0, time.monotonic()
                if kind == b"message":
                    named.add(body)
            self._keep_alive()
        except (RedisError, OSError):
            self.close()
        return {name.decode(errors="replace") for name in named}

    def close(self) -> None:
        if self._connection is not None:
            self._connection.disconnect()
        self._connection = None

    def _keep_alive(self) -> None:
        now = time.monotonic()
        if now - self._pinged_at > _PING_SECONDS:
            if self._heard_at < self._pinged_at:
                raise TimeoutError
            self._connection.send_command(b"PING")
            self._pinged_at = now
