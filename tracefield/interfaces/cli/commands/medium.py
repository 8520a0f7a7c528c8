"""Leaving and reading traces."""

from typing import Any

import click

from tracefield.interfaces.cli import output
from tracefield.interfaces.cli.app import (
    agent_option,
    command,
    key_option,
    mission_argument,
    open_mission,
)

node_argument = click.argument("node_id", metavar="NODE")


@command()
@mission_argument
@node_argument
@agent_option
@click.option("--intensity", default=1.0, show_default=True, help="How strong a trace.")
@click.option(
    "--type",
    "--trace-type",
    "trace_type",
    help="pheromone (the default), belief, preference, antibody or resolution.",
)
@click.option("--deadline", type=float, help="The mission time by which the node needs attention.")
@click.option("--urgency-alpha", default=1.0, show_default=True, help="How far urgency rises.")
@click.option("--urgency-beta", default=2.0, show_default=True, help="How late it rises.")
@click.option("--confidence-stake", type=float, help="For a belief: how sure the agent is.")
@click.option("--proposition", help="For a belief: what is believed.")
@click.option("--signature", "pattern_signature", help="For an antibody: what to avoid.")
@key_option
def deposit(mission_id: str, **arguments: Any) -> None:
    """Leave a trace on a node."""
    trace = open_mission(mission_id).medium.deposit(**arguments)
    output.report(
        trace,
        f"Deposited {trace.trace_type} of intensity {trace.intensity:g} on {trace.node_id} "
        f"in event {trace.seq}.",
    )


@command()
@mission_argument
@node_argument
@click.option("--radius", default=1, show_default=True, help="How many edges away to look.")
def sense(mission_id: str, node_id: str, radius: int) -> None:
    """Show the damped levels around a node."""
    levels = open_mission(mission_id).medium.sense(node_id, radius)
    rows = sorted(((level, node) for node, level in levels.items()), key=lambda row: -row[0])
    output.report_table(levels, ("level", "node"), rows, "")


@command()
@mission_argument
@click.option("-n", "--top", "count", default=5, show_default=True, help="How many to show.")
@click.option("--damped", is_flag=True, help="Lower each level by its node's resolution.")
@click.option("--unfinished", is_flag=True, help="Leave out the nodes that are finished.")
def hotspots(mission_id: str, count: int, damped: bool, unfinished: bool) -> None:
    """Show the nodes with the highest levels."""
    found = open_mission(mission_id).medium.hotspots(count, damped, unfinished)
    output.report_table(
        [{"node": node, "level": level} for node, level in found],
        ("level", "node"),
        ((level, node) for node, level in found),
        "No node has a level above 0.",
    )


@command()
@mission_argument
@click.option("--dt", default=1.0, show_default=True, help="How many units of mission time.")
@key_option
def tick(mission_id: str, dt: float, idempotency_key: str | None) -> None:
    """Let mission time pass."""
    report = open_mission(mission_id).medium.tick(dt, idempotency_key)
    output.report_table(report, list(report), [list(report.values())], "")
