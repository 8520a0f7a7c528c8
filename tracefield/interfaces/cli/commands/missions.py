"""Starting, listing and ending missions, and stopping the embedded server."""

import re
import sys

import click

from tracefield.interfaces.cli import output
from tracefield.interfaces.cli.app import (
    cli,
    command,
    connect,
    json_option,
    key_option,
    mission_argument,
    open_mission,
    text_or_input,
)

# One plain word is a goal; one with a digit or a joiner, such as review-7, is more likely an id.
_ID_SHAPED = re.compile(r"[A-Za-z0-9]+[\d_-][\w-]*")


@command()
@click.argument("words", nargs=-1, metavar="[MISSION] GOAL")
@click.option("--id", "mission_id", help="The mission's id. Default: a random one.")
@click.option("--goal", help="The goal, if it is not an argument.")
@click.option("--embedder", help="A sentence-transformers model. Default: all-MiniLM-L6-v2.")
@click.option("--classic", is_flag=True, help="Rank with the published resonance constants.")
@click.option("--auto-tick/--no-auto-tick", default=True, help="Let time pass by the clock.")
@click.option("--tick-seconds", default=10.0, show_default=True, help="One unit of mission time.")
@key_option
def start(
    words: tuple[str, ...],
    mission_id: str | None,
    goal: str | None,
    embedder: str | None,
    classic: bool,
    auto_tick: bool,
    tick_seconds: float,
    idempotency_key: str | None,
) -> None:
    """Start a mission, and print its id. A GOAL of - is read from standard input."""
    from tracefield import FieldConfig

    rest = list(words)
    if goal is None and mission_id is None and len(rest) == 1 and _ID_SHAPED.fullmatch(rest[0]):
        raise click.UsageError(
            f"{rest[0]!r} could be an id or a goal; give both, with - for standard input, or say "
            "which with --id or --goal"
        )
    goal = rest.pop() if goal is None and rest else goal
    mission_id = rest.pop() if mission_id is None and rest else mission_id
    if rest:
        raise click.UsageError("too many arguments; put the goal in quotes")
    mission = connect(embedder).start(
        text_or_input(goal),
        mission_id,
        field=FieldConfig.classic() if classic else None,
        auto_tick=auto_tick,
        tick_seconds=tick_seconds,
        idempotency_key=idempotency_key,
    )
    output.report({"id": mission.id}, mission.id)


@command()
def missions() -> None:
    """List the missions."""
    found = connect().missions()
    rows = (
        (m.id, m.status, m.seq, output.clock_time(m.updated_at), output.excerpt(m.goal or "", 100))
        for m in found
    )
    columns = "mission", "status", "events", "last event", "goal"
    output.report_table(found, columns, rows, "No missions yet. Try `tracefield demo`.")


@command()
@mission_argument
@click.option("--purge", is_flag=True, help="Also erase all of its text and vectors.")
@key_option
def complete(mission_id: str, purge: bool, idempotency_key: str | None) -> None:
    """Close a mission to writes, and print the head of its log."""
    completion = open_mission(mission_id).complete(purge, idempotency_key)
    output.report(
        completion,
        f"Completed {mission_id} at event {completion.seq}. To show later that its log is "
        f"unchanged, keep this head elsewhere:\n{completion.head}",
    )


@command()
@mission_argument
@click.option("--yes", "-y", is_flag=True, help="Do not ask first on a terminal.")
def delete(mission_id: str, yes: bool) -> None:
    """Delete a mission and its log, for good."""
    if not yes and sys.stdin and sys.stdin.isatty():
        click.confirm(f"Delete {mission_id!r} and its whole log?", abort=True, err=True)
    connect().delete(mission_id)
    output.report({"deleted": mission_id}, f"Deleted {mission_id}.")


@cli.command()
@json_option
def stop() -> None:
    """Stop the embedded server. Its data stays, and the next command starts it again."""
    from tracefield import embedded

    stopped = embedded.stop()
    sentence = "Stopped the embedded server." if stopped else "The embedded server was not running."
    output.report({"stopped": stopped}, sentence)
