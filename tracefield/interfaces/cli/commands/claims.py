"""Claiming work."""

from typing import TYPE_CHECKING

import click

from tracefield.interfaces.cli import output
from tracefield.interfaces.cli.app import command, key_option, mission_argument, open_mission

if TYPE_CHECKING:
    from tracefield import ClaimStatus, Sync
    from tracefield.client.claims import Claims


@command()
@mission_argument
@click.argument("resource", required=False)
@click.option("--agent", "--agent-id", "agent_id", help="Who is acting.  [default: cli]")
@click.option("--ttl", type=float, help="Seconds until the lease expires.  [default: 60]")
@click.option("--near", help="Without RESOURCE: prefer the free nodes closest to this one.")
@click.option("--renew", type=int, metavar="TOKEN", help="Extend the lease with this token.")
@click.option("--release", type=int, metavar="TOKEN", help="Give the resource up, unfinished.")
@click.option("--finish", type=int, metavar="TOKEN", help="Record the resource as done.")
@click.option("--evidence", help="With --finish: what shows that it is done.")
@click.option("--list", "listing", is_flag=True, help="Show the claims, and change nothing.")
@key_option
def claim(
    mission_id: str,
    resource: str | None,
    agent_id: str | None,
    ttl: float | None,
    near: str | None,
    renew: int | None,
    release: int | None,
    finish: int | None,
    evidence: str | None,
    listing: bool,
    idempotency_key: str | None,
) -> None:
    """Claim RESOURCE, or else the node that most needs work. Exits with 1 if none is won."""
    tokens = [token for token in (renew, release, finish) if token is not None]
    if len(tokens) + listing > 1 or (tokens and resource is None):
        raise click.UsageError("give --list, or a RESOURCE and one of --renew, --release, --finish")
    if (evidence is not None and finish is None) or (near is not None and resource is not None):
        raise click.UsageError("--evidence goes with --finish, and --near with no RESOURCE")
    claims = open_mission(mission_id).claims
    if listing:
        _list(claims, resource)
    elif resource is None or not tokens:
        lease_ttl = 60 if ttl is None else ttl
        _acquire(claims, resource, agent_id or "cli", near, lease_ttl, idempotency_key)
    elif renew is not None:
        end = claims.renew(resource, renew, ttl, agent_id, idempotency_key)
        output.report({"expires_at": end}, f"Renewed {resource} until {output.clock_time(end)}.")
    elif release is not None:
        seq = claims.release(resource, release, agent_id, idempotency_key)
        output.report({"seq": seq}, f"Released {resource} in event {seq}.")
    else:
        seq = claims.finish(resource, tokens[0], evidence, agent_id, idempotency_key)
        output.report({"seq": seq}, f"Finished {resource} in event {seq}.")


def _acquire(
    claims: "Claims[Sync]",
    resource: str | None,
    agent_id: str,
    near: str | None,
    ttl: float,
    idempotency_key: str | None,
) -> None:
    if resource is None:
        won = claims.acquire_next(agent_id, near, ttl, idempotency_key)
    else:
        won = claims.acquire(resource, agent_id, ttl, idempotency_key)
    if won is None:
        if output.wants_json():
            output.print_json(None)
        owner = None if resource is None else claims.get(resource)
        raise click.ClickException(_why_not(resource, owner))
    output.report(
        {name: getattr(won, name) for name in ("resource", "agent_id", "token", "expires_at")},
        f"Claimed {won.resource} with token {won.token} until {output.clock_time(won.expires_at)}.",
    )


def _why_not(resource: str | None, owner: "ClaimStatus | None") -> str:
    if resource is None:
        return "no node is free; add some with `tracefield graph`, or name a RESOURCE"
    if owner is None or owner.status == "expired":
        return f"{resource!r} was held a moment ago; try again"
    return f"{resource!r} is {owner.status} by {owner.agent_id!r}"


def _list(claims: "Claims[Sync]", resource: str | None) -> None:
    found = [status for status in claims.all() if resource in (None, status.resource)]
    rows = (
        (c.resource, c.status, c.agent_id, c.token, output.excerpt(c.evidence or "")) for c in found
    )
    columns = "resource", "status", "agent", "token", "evidence"
    output.report_table(found, columns, rows, "No claims.")
