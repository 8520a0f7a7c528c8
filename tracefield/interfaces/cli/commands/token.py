"""Tokens for the HTTP API, other than the one that `serve` prints."""

from typing import TYPE_CHECKING

import click

from tracefield.interfaces.cli import output
from tracefield.interfaces.cli.app import cli, command, connect

if TYPE_CHECKING:
    from tracefield.interfaces.http.tokens import Tokens
    from tracefield.transport.modes import Sync


@cli.group()
def token() -> None:
    """Create, list and revoke tokens for the HTTP API."""


@command(group=token)
@click.argument("mission_id", metavar="[MISSION]", required=False)
@click.option("--agent", "--agent-id", "agent_id", help="Write to MISSION, as this agent only.")
@click.option("--read-only", is_flag=True, help="Only read: MISSION, or without one, all.")
def create(mission_id: str | None, agent_id: str | None, read_only: bool) -> None:
    """Print a new token. Only its hash is kept, so it cannot be shown again."""
    if read_only == (agent_id is not None):
        raise click.UsageError("give either --agent NAME or --read-only")
    secret, grant = _tokens().create(mission_id, agent_id)
    output.report({"token": secret, "id": grant.id}, secret)


@command("list", group=token)
def list_tokens() -> None:
    """List the tokens, by id."""
    grants = _tokens().all()
    rows = (
        (one.id, one.role, output.clock_time(one.created_at), one.mission_id or "all", one.agent_id)
        for one in grants
    )
    columns = "id", "role", "created", "mission", "agent"
    output.report_table(grants, columns, rows, "No tokens yet. Try `tracefield token create -h`.")


@command(group=token)
@click.argument("id")
def revoke(id: str) -> None:
    """End a token, on every server. ID is from `token list`, or the token itself."""
    _tokens().revoke(id)
    output.report({"revoked": True}, "Revoked.")


def _tokens() -> "Tokens[Sync]":
    from tracefield.interfaces.http.tokens import Tokens

    return Tokens(connect())
