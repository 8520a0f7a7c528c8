"""Tokens other than the server's own. Redis holds their hashes, so all servers on it share them.

A token has 256 random bits, so a plain SHA-256 is as hard to reverse as a slow hash would be.
"""

import hashlib
import secrets
import time
from typing import Literal

import msgspec

from tracefield.client.client import BaseClient
from tracefield.core import checks
from tracefield.core.errors import InvalidInput, NotFound
from tracefield.log import catalogue
from tracefield.transport.modes import Bound, Mode, operation
from tracefield.transport.steps import Pause, Steps

KEY = "tracefield:tokens"
# A server remembers a token for this long, which saves a busy caller a round trip on each request.
TRUSTED_SECONDS = 0.5
_ID_CHARACTERS = 12


class Grant(msgspec.Struct, frozen=True):
    """What a token allows. `id` is the start of its hash, and no secret."""

    id: str
    role: Literal["owner", "reader", "agent"]
    mission_id: str | None = None
    agent_id: str | None = None
    # A mission that is later given the same id is another one, and the token does not open it.
    incarnation: str | None = None
    created_at: float = 0.0


OWNER = Grant("owner", "owner")
_decode = msgspec.json.Decoder(Grant).decode


def draw_token() -> str:
    # The prefix lets secret scanners find it, and keeps it from starting with a dash.
    return "tf_" + secrets.token_hex(32)


def hash_of(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


class Tokens(Bound[Mode]):
    def __init__(self, client: BaseClient[Mode]) -> None:
        self._server = client._server
        self._mode: Mode = client._mode

    @operation
    def create(
        self, mission_id: str | None = None, agent_id: str | None = None
    ) -> Steps[tuple[str, Grant]]:
        """A token that writes as `agent_id`, or without one only reads. It is never shown again."""
        incarnation = None
        if agent_id is not None:
            agent_id = checks.name("agent_id", agent_id)
            if mission_id is None:
                raise InvalidInput(f"a token for agent {checks.shown(agent_id)} needs a mission")
        if mission_id is not None:
            incarnation = (yield from catalogue.find(self._server, mission_id))[1].incarnation
        token = draw_token()
        digest = hash_of(token)
        role: Literal["reader", "agent"] = "reader" if agent_id is None else "agent"
        grant = Grant(digest[:_ID_CHARACTERS], role, mission_id, agent_id, incarnation, time.time())
        yield from self._server.call(b"HSET", KEY, digest, msgspec.json.encode(grant))
        return token, grant

    @operation
    def find(self, digest: str) -> Steps[Grant | None]:
        stored = yield from self._server.call(b"HGET", KEY, digest)
        return None if stored is None else _decode(stored)

    @operation
    def all(self) -> Steps[list[Grant]]:
        """Oldest first."""
        stored = yield from self._server.call(b"HVALS", KEY)
        return sorted(map(_decode, stored), key=lambda grant: grant.created_at)

    @operation
    def revoke(self, id: str) -> Steps[None]:
        """End a token, given its id or the token itself. Returns once no server accepts it."""
        for stored in (yield from self._server.call(b"HKEYS", KEY)):
            digest = stored.decode()
            if id == digest[:_ID_CHARACTERS] or (id.isascii() and hash_of(id) == digest):
                yield from self._server.call(b"HDEL", KEY, digest)
                yield Pause(TRUSTED_SECONDS)
                return
        # Cut short, since it may be another server's token.
        raise NotFound(f"no token {id[:_ID_CHARACTERS]!r}; `tracefield token list` gives their ids")
