"""What makes a write safe to repeat: its idempotency key, and a fingerprint of its arguments."""

import hashlib
import os

from tracefield.core import checks
from tracefield.core.errors import Conflict
from tracefield.core.events import encode

ANONYMOUS = "anonymous"
KEY_BYTES = 16


class Call:
    """One call by one agent. `arguments` are the operation's name and what its caller chose."""

    __slots__ = ("_fingerprint", "agent_id", "is_keyed", "key")

    def __init__(self, agent_id: str | None, key: str | None, *arguments: object) -> None:
        self.agent_id = agent_id
        self.is_keyed = key is not None
        self.key = os.urandom(16).hex() if key is None else checks.name("idempotency_key", key)
        # The key is never stored, so as a salt it keeps erased arguments from being guessed.
        self._fingerprint = hashlib.sha256(encode((self.key, arguments))).digest()[:8]

    def stamp(self, part: int = 0) -> bytes:
        """What a record holds of the call. A call that appends in parts has a stamp for each."""
        key_digest = hashlib.sha256(encode((self.agent_id, self.key, part))).digest()
        return key_digest[:KEY_BYTES] + self._fingerprint

    def reused(self, seq: int) -> Conflict:
        return Conflict(
            f"the idempotency key {checks.shown(self.key)} was used for event {seq} with other "
            "arguments; give each distinct write its own key"
        )
