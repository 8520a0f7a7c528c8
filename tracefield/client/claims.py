"""`mission.claims`: who owns a piece of work, and whether it is done."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from tracefield.client.calls import ANONYMOUS, Call
from tracefield.client.handles import LogHandle, Receipt, before_writing
from tracefield.client.topology import find_node
from tracefield.core import checks, events, limits
from tracefield.core.attention import choose_node
from tracefield.core.claims import ClaimsState, expiry
from tracefield.core.errors import ClaimLost, NotFound
from tracefield.core.outcome import Outcome
from tracefield.core.payloads import EvidencePayload, PayloadRef
from tracefield.core.state import State
from tracefield.transport.modes import Bound, Mode, operation
from tracefield.transport.steps import Steps


@dataclass(slots=True)
class ClaimStatus:
    """`expires_at` is in seconds since the Unix epoch, by Redis's clock."""

    resource: str
    agent_id: str
    token: int
    status: Literal["held", "expired", "finished"]
    expires_at: float | None = None
    evidence: str | None = None


class Claim(Bound[Mode]):
    """A lease that was won. `token` only rises, so a store can use it to fence off old holders."""

    def __init__(self, claims: "Claims[Mode]", event: events.Acquired, token: int, at: int) -> None:
        self._claims: Claims[Mode] = claims
        self._mode: Mode = claims._mode
        self.resource = event.resource
        self.agent_id = event.agent_id
        self.token = token
        self.expires_at = expiry(at, event.ttl_seconds) / 1e6

    def __repr__(self) -> str:
        return f"Claim(resource={self.resource!r}, agent_id={self.agent_id!r}, token={self.token})"

    @operation
    def renew(self, ttl: float | None = None, idempotency_key: str | None = None) -> Steps[float]:
        """Extend the lease by `ttl` seconds from now, or by as long as last time."""
        self.expires_at = yield from Claims.renew.steps(
            self._claims, self.resource, self.token, ttl, self.agent_id, idempotency_key
        )
        return self.expires_at

    @operation
    def release(self, idempotency_key: str | None = None) -> Steps[int]:
        """Give the resource up, unfinished."""
        return Claims.release.steps(
            self._claims, self.resource, self.token, self.agent_id, idempotency_key
        )

    @operation
    def finish(self, evidence: str | None = None, idempotency_key: str | None = None) -> Steps[int]:
        """Record the work as done, for good."""
        return Claims.finish.steps(
            self._claims, self.resource, self.token, evidence, self.agent_id, idempotency_key
        )


class Claims(Bound[Mode]):
    def __init__(self, handle: LogHandle, mode: Mode) -> None:
        self._handle = handle
        self._mode: Mode = mode

    @operation
    def acquire(
        self,
        resource: str,
        agent_id: str = ANONYMOUS,
        ttl: float = 60,
        idempotency_key: str | None = None,
    ) -> Steps[Claim[Any] | None]:
        """Lease a resource for `ttl` seconds. None if it is held, by anyone, or finished."""
        event = events.Acquired(
            checks.name("agent_id", agent_id), checks.name("resource", resource), _check_ttl(ttl)
        )
        return self._contend(Call(event.agent_id, idempotency_key, event), event, 0)

    @operation
    def acquire_next(
        self,
        agent_id: str = ANONYMOUS,
        near: str | None = None,
        ttl: float = 60,
        idempotency_key: str | None = None,
    ) -> Steps[Claim[Any] | None]:
        """Lease the free, unfinished node that most needs work. None if no node is free.

        With `near`, the choice is among the free nodes closest to that one.
        """
        agent_id, ttl, handle = checks.name("agent_id", agent_id), _check_ttl(ttl), self._handle
        near = None if near is None else checks.name("near", near)
        call = Call(agent_id, idempotency_key, "acquire_next", near, ttl)

        def choose(state: State) -> str | None:
            row = None if near is None else find_node(state.graph, near, handle.name)
            return choose_node(state, agent_id, handle.now(state), row)

        def is_repeat(attempt: int) -> Steps[bool]:
            return call.is_keyed and (yield from handle.has_made(call, attempt))

        yield from handle.wake()
        # Each lost race means that another agent won one, so this ends.
        for attempt in itertools.count():
            try:
                node_id = yield from handle.view(choose)
                if node_id is None and not (yield from is_repeat(attempt)):
                    break
            except NotFound:
                # `near` may have been removed since this call was first made.
                if not (yield from is_repeat(attempt)):
                    raise
                node_id = None
            event = events.Acquired(agent_id, node_id or "", ttl)
            if claim := (yield from self._contend(call, event, attempt)):
                return claim
        return None

    @operation
    def renew(
        self,
        resource: str,
        token: int,
        ttl: float | None = None,
        agent_id: str | None = None,
        idempotency_key: str | None = None,
    ) -> Steps[float]:
        """Extend a lease by `ttl` seconds from now, or by as long as last time. Returns its end."""
        ttl = None if ttl is None else _check_ttl(ttl)
        event = events.Renewed(*(yield from self._holder(resource, token, agent_id)), ttl)
        receipt = yield from self._as_holder(event, None, idempotency_key)

        def renewed_for(state: State) -> float:
            """0 if the lease has ended, or has been renewed again."""
            lease = state.claims.leases.get(resource)
            if lease and lease.expires_at == expiry(receipt.at, lease.ttl_seconds):
                return lease.ttl_seconds
            return 0.0

        ttl = ttl or (yield from self._handle.view(renewed_for))
        ttl = ttl or (yield from self._handle.as_of(receipt.seq).view(renewed_for))
        return expiry(receipt.at, ttl) / 1e6

    @operation
    def release(
        self,
        resource: str,
        token: int,
        agent_id: str | None = None,
        idempotency_key: str | None = None,
    ) -> Steps[int]:
        """Give a resource up, unfinished. Returns the event."""
        event = events.Released(*(yield from self._holder(resource, token, agent_id)))
        return (yield from self._as_holder(event, None, idempotency_key)).seq

    @operation
    def finish(
        self,
        resource: str,
        token: int,
        evidence: str | None = None,
        agent_id: str | None = None,
        idempotency_key: str | None = None,
    ) -> Steps[int]:
        """Record a resource as done, for good; a node is resolved too. Returns the event."""
        payload = None if evidence is None else EvidencePayload(checks.text("evidence", evidence))
        event = events.Finished(*(yield from self._holder(resource, token, agent_id)))
        return (yield from self._as_holder(event, payload, idempotency_key)).seq

    @operation
    def get(self, resource: str) -> Steps[ClaimStatus | None]:
        """Who holds or finished a resource. None if nobody does or did."""
        found = yield from self._statuses([checks.name("resource", resource)])
        return found[0] if found else None

    @operation
    def all(self) -> Steps[list[ClaimStatus]]:
        """Every lease, then every finished resource."""
        return self._statuses(None)

    def _contend(
        self, call: Call, event: events.Acquired, attempt: int
    ) -> Steps[Claim[Any] | None]:
        receipt = yield from self._handle.write(call, [(event, None)], part=attempt)
        if (yield from self._handle.view(lambda state: state.outcome(receipt.seq))):
            return None
        if receipt.original and isinstance(receipt.original.event, events.Acquired):
            event = receipt.original.event
        return Claim(self, event, receipt.seq, receipt.at)

    def _holder(
        self, resource: str, token: int, agent_id: str | None
    ) -> Steps[tuple[str | None, str, int]]:
        """The first fields of a holder's event. Without an agent, it is the one that acquired."""
        resource, token = checks.name("resource", resource), checks.integer("token", token, 1)
        if agent_id is not None:
            return checks.name("agent_id", agent_id), resource, token
        for raw in (yield from before_writing(self._handle.source.read(token - 1, 1))).records:
            acquired = events.decode_record(raw, token).event
            if isinstance(acquired, events.Acquired) and acquired.resource == resource:
                return acquired.agent_id, resource, token
        raise ClaimLost(
            f"{token} is not the token of a claim on {checks.shown(resource)} in "
            f"{self._handle.name}; use the token that acquire gave"
        )

    def _as_holder(
        self,
        event: events.Renewed | events.Released | events.Finished,
        payload: EvidencePayload | None,
        idempotency_key: str | None,
    ) -> Steps[Receipt]:
        call = Call(event.agent_id, idempotency_key, event, payload)
        receipt = yield from self._handle.write(call, [(event, payload)])

        def check(state: State) -> None:
            if state.outcome(receipt.seq) is Outcome.REFUSED:
                raise _lost(state, event)

        yield from self._handle.view(check)
        return receipt

    def _statuses(self, resources: Iterable[str] | None) -> Steps[list[ClaimStatus]]:
        def listed(state: State) -> tuple[list[ClaimStatus], dict[PayloadRef, ClaimStatus]]:
            claims: ClaimsState = state.claims
            statuses, with_evidence = [], {}
            for resource in resources or [*claims.leases, *claims.finished]:
                if lease := claims.leases.get(resource):
                    expired = claims.is_free(resource, self._handle.now(state))
                    status = ClaimStatus(
                        resource, lease.agent_id, lease.token, "expired" if expired else "held"
                    )
                    status.expires_at = lease.expires_at / 1e6
                    statuses.append(status)
                elif finish := claims.finished.get(resource):
                    statuses.append(
                        ClaimStatus(resource, finish.agent_id, finish.token, "finished")
                    )
                    if finish.payload_digest:
                        with_evidence[finish.seq, finish.payload_digest] = statuses[-1]
            return statuses, with_evidence

        statuses, with_evidence = yield from self._handle.read(listed, slow=resources is None)
        payloads = yield from self._handle.payloads(list(with_evidence))
        for status, payload in zip(with_evidence.values(), payloads, strict=True):
            if isinstance(payload, EvidencePayload):
                status.evidence = payload.evidence
        return statuses


def _check_ttl(ttl: float) -> float:
    return checks.number("ttl", ttl, 0, limits.TTL_SECONDS, above=True)


def _lost(state: State, event: events.HolderEvent) -> ClaimLost:
    if finish := state.claims.finished.get(event.resource):
        reason = f"{checks.shown(finish.agent_id)} has finished it; take other work"
    elif lease := state.claims.leases.get(event.resource):
        reason = f"{checks.shown(lease.agent_id)} holds it now; take other work"
    else:
        reason = "nobody holds it; acquire it again"
    return ClaimLost(
        f"{checks.shown(event.agent_id)} cannot {event.kind} {checks.shown(event.resource)} "
        f"with token {event.token}: {reason}"
    )
