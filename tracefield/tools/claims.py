"""Tools for owning work. The model names a resource; its token is looked up for it."""

from typing import Annotated

from tracefield.client.claims import Claims, ClaimStatus
from tracefield.core.errors import ClaimLost
from tracefield.tools.declaring import Binding, tool
from tracefield.tools.wording import duration, label, quoted
from tracefield.transport.steps import Steps

Held = Annotated[str, "What you claimed, exactly as claim_acquire named it."]


@tool(writes=True)
def claim_acquire(
    bound: Binding,
    resource: Annotated[
        str | None,
        "A node, or any name for a piece of work. Leave it out to be given the free node that "
        "most needs work.",
    ] = None,
) -> Steps[str]:
    """Claim a piece of work before you start on it, so that no other agent does it too. The
    claim expires unless you renew it. End it with claim_finish or claim_release."""
    claims, key = bound.mission.claims, bound.idempotency_key
    if resource is None:
        claim = yield from Claims.acquire_next.steps(
            claims, bound.agent_id, None, bound.ttl_seconds, key
        )
        if claim is None:
            if not (yield from bound.mission._handle.view(lambda state: len(state.graph.nodes))):
                return "This mission has no graph. Name the piece of work yourself, as resource."
            return "No node is free: each one is finished, or claimed by an agent."
        resource = claim.resource
    else:
        claim = yield from Claims.acquire.steps(
            claims, resource, bound.agent_id, bound.ttl_seconds, key
        )
    if claim is None or bound.is_retry:
        return _standing(bound, resource, (yield from Claims.get.steps(claims, resource)))
    return (
        f"You hold {quoted(resource)} for {duration(bound.ttl_seconds)}. Call claim_renew if you "
        "need longer, and claim_finish when it is done."
    )


@tool(writes=True)
def claim_renew(bound: Binding, resource: Held) -> Steps[str]:
    """Extend your claim on a piece of work that you are still doing."""
    if isinstance(token := (yield from _token(bound, resource)), str):
        return token
    yield from Claims.renew.steps(
        bound.mission.claims,
        resource,
        token,
        bound.ttl_seconds,
        bound.agent_id,
        bound.idempotency_key,
    )
    return f"You hold {label(resource)} for another {duration(bound.ttl_seconds)}."


@tool(writes=True)
def claim_release(bound: Binding, resource: Held) -> Steps[str]:
    """Give up a piece of work that you claimed but will not finish, so that another agent can."""
    if isinstance(token := (yield from _token(bound, resource)), str):
        return token
    yield from Claims.release.steps(
        bound.mission.claims, resource, token, bound.agent_id, bound.idempotency_key
    )
    return f"Released {label(resource)}."


@tool(writes=True)
def claim_finish(
    bound: Binding,
    resource: Held,
    evidence: Annotated[str | None, "What you did or found, and how it can be checked."] = None,
) -> Steps[str]:
    """Record a piece of work that you claimed as done, for good: nobody is given it again. Other
    agents cannot search the evidence, so save what they should know with field_inject."""
    if isinstance(token := (yield from _token(bound, resource)), str):
        return token
    yield from Claims.finish.steps(
        bound.mission.claims, resource, token, evidence, bound.agent_id, bound.idempotency_key
    )
    return f"Finished {label(resource)}."


def _token(bound: Binding, resource: str) -> Steps[int | str]:
    """The agent's token. A retry has nothing left to write, and gets how things stand instead."""
    status = yield from Claims.get.steps(bound.mission.claims, resource)
    if bound.is_retry:
        return _standing(bound, resource, status)
    if status is None or status.agent_id != bound.agent_id or status.status == "finished":
        raise ClaimLost(_standing(bound, resource, status))
    return status.token


def _standing(bound: Binding, resource: str, status: ClaimStatus | None) -> str:
    if status is None or status.status == "expired":
        return f"Nobody holds {quoted(resource)}. To work on it, call claim_acquire."
    who = "you" if status.agent_id == bound.agent_id else label(status.agent_id)
    if status.status == "finished":
        return f"{label(resource)} has been finished by {who}. Take other work."
    if status.agent_id == bound.agent_id:
        return f"You hold {quoted(resource)} already. Call claim_finish when it is done."
    return f"{label(resource)} is claimed by {who}, not by you. Take other work."
