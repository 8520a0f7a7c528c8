"""Asking and correcting the field."""

import dataclasses

import click

from tracefield.core.errors import MissionClosed
from tracefield.interfaces.cli import output
from tracefield.interfaces.cli.app import (
    agent_option,
    command,
    key_option,
    mission_argument,
    open_mission,
    text_or_input,
)


@command()
@mission_argument
@click.argument("text", required=False)
@agent_option
@click.option("--top-k", "-k", default=10, show_default=True, help="The most hits to show.")
@click.option("--tag", "tags", multiple=True, help="Only patterns with every such tag.")
@click.option("--from-agent", "from_agents", multiple=True, help="Only what one of these wrote.")
@click.option("--include-archived", is_flag=True, help="Find faded patterns too.")
@click.option("--reinforce/--no-reinforce", default=True, help="Strengthen the best hits.")
@key_option
def query(
    mission_id: str,
    text: str | None,
    agent_id: str,
    top_k: int,
    tags: tuple[str, ...],
    from_agents: tuple[str, ...],
    include_archived: bool,
    reinforce: bool,
    idempotency_key: str | None,
) -> None:
    """Ask the field. Without TEXT, read the question from standard input."""
    question = text_or_input(text)
    try:
        hits = open_mission(mission_id).field.query(
            question,
            agent_id,
            top_k,
            tags,
            from_agents,
            include_archived,
            reinforce,
            idempotency_key,
        )
    except MissionClosed:
        raise MissionClosed(
            f"mission {mission_id!r} is complete, and a query would be written to its log; ask "
            f"with `tracefield replay {mission_id} --query TEXT`"
        ) from None
    output.report_table(
        {"seq": hits.seq, "archived": hits.archived, "hits": list(hits)},
        ("score", "pattern", "agent", "passage"),
        ((hit.score, hit.id, hit.agent_id, output.excerpt(hit.passage, 600)) for hit in hits),
        "No hits.",
    )
    if hits.archived and not output.wants_json():
        output.say(f"Archived matches held back: {hits.archived}. --include-archived shows them.")


@command()
@mission_argument
def measure(mission_id: str) -> None:
    """Show the field's stability and size."""
    found = open_mission(mission_id).field.measure()
    values = dataclasses.asdict(found)
    output.report_table(found, list(values), [list(values.values())], "")


@command()
@mission_argument
@click.argument("pattern_id", metavar="PATTERN")
@agent_option
@key_option
def retract(mission_id: str, pattern_id: str, agent_id: str, idempotency_key: str | None) -> None:
    """Take a pattern out of every later query."""
    seq = open_mission(mission_id).field.retract(pattern_id, agent_id, idempotency_key)
    output.report({"id": pattern_id, "seq": seq}, f"Retracted {pattern_id} in event {seq}.")
