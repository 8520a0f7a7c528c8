"""Who is calling, and what they may do.

The only credential is a bearer token. There is no cookie, so a browser never adds one to another
site's request, and no CORS header, so it never shows that site a reply.
"""

import enum
import hmac
import time
from collections.abc import Mapping
from typing import Any

from tracefield.core import checks
from tracefield.interfaces.http.problems import Refused
from tracefield.interfaces.http.tokens import OWNER, TRUSTED_SECONDS, Grant, Tokens, hash_of
from tracefield.transport.modes import Async


class Access(enum.Enum):
    """The least that an endpoint asks of a token."""

    READ = "any token"
    ACT = "the server's token, or an agent's"
    OWN = "the server's token"


_ROLES = {Access.READ: ("owner", "agent", "reader"), Access.ACT: ("owner", "agent")}
_MOST_TRUSTED = 10_000


class Gate:
    def __init__(self, owner_token: str, tokens: Tokens[Async] | None) -> None:
        self._owner_digest = hash_of(owner_token)
        self._tokens = tokens
        # By digest: a grant, and until when it holds without Redis being asked again.
        self._trusted: dict[str, tuple[Grant, float]] = {}

    async def identify(self, headers: Mapping[str, str]) -> Grant:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise _unauthorized("this request has no token")
        digest = hash_of(token.strip())
        grant: Grant | None = OWNER
        if not hmac.compare_digest(digest, self._owner_digest):
            grant = await self._find(digest)
        if grant is None:
            raise _unauthorized("this token is unknown, or has been revoked")
        _refuse_other_sites(headers)
        return grant

    async def _find(self, digest: str) -> Grant | None:
        # From before Redis is asked, so that the trust ends before any later `revoke` returns.
        now = time.monotonic()
        if (trusted := self._trusted.get(digest)) and now < trusted[1]:
            return trusted[0]
        grant = await self._tokens.find(digest) if self._tokens else None
        if grant is not None:
            if len(self._trusted) >= _MOST_TRUSTED:
                self._trusted.clear()
            self._trusted[digest] = grant, now + TRUSTED_SECONDS
        return grant


def authorize(grant: Grant, access: Access, mission_id: str | None) -> None:
    if grant.role not in _ROLES.get(access, ("owner",)):
        held = "only reads" if grant.role == "reader" else "is an agent's"
        raise Refused(403, f"this token {held}, and this needs {access.value}")
    if mission_id is not None and grant.mission_id not in (None, mission_id):
        raise Refused(
            403, f"this token is for mission {grant.mission_id!r}, not {checks.shown(mission_id)}"
        )


def attribute(grant: Grant, arguments: dict[str, Any]) -> None:
    """Make a write its token's agent's, so that the log's attribution can be trusted."""
    entries = arguments.get("texts")
    named = [arguments.get("agent_id")]
    if isinstance(entries, list):
        named += [getattr(entry, "agent_id", None) for entry in entries]
    for agent_id in named:
        if agent_id not in (None, grant.agent_id):
            raise Refused(
                403,
                f"this token writes as {checks.shown(grant.agent_id)}, not as "
                f"{checks.shown(agent_id)}; leave agent_id out",
            )
    arguments["agent_id"] = grant.agent_id


def _refuse_other_sites(headers: Mapping[str, str]) -> None:
    origin = headers.get("origin")
    # Behind a proxy that rewrites Host, only the browser knows that the page is this server's.
    if origin is None or headers.get("sec-fetch-site") == "same-origin":
        return
    if origin.partition("://")[2] != headers.get("host"):
        raise Refused(403, f"a page from {checks.shown(origin)} may not call this server")


def _unauthorized(cause: str) -> Refused:
    return Refused(
        401,
        f"{cause}; send `Authorization: Bearer TOKEN`, with the token that `tracefield serve` or "
        "`tracefield token create` printed",
        {"WWW-Authenticate": "Bearer"},
    )
