"""Showing a mission as it was, and what changed between two moments."""

from typing import TYPE_CHECKING

import click

from tracefield.interfaces.cli import output
from tracefield.interfaces.cli.app import command
from tracefield.interfaces.cli.records import moment, open_record, print_section, record_argument

if TYPE_CHECKING:
    from tracefield import Changes, ClaimStatus, Past, Sync


@command()
@record_argument
@click.option("--seq", type=int, help="Just after this event. Default: the last.")
@click.option("--at", type=moment, help="At this time: ISO 8601 or Unix seconds.")
@click.option("--since", type=int, help="Show what changed after this event, instead.")
@click.option("--query", "question", help="Ask the past a new question. This needs the model.")
@click.option(
    "--top", "-n", default=10, show_default=True, type=click.IntRange(1), help="Rows in a list."
)
def replay(
    record: str,
    seq: int | None,
    at: float | str | None,
    since: int | None,
    question: str | None,
    top: int,
) -> None:
    """Show the state of a mission or an export file at any event. This writes nothing."""
    if since is not None and question is not None:
        raise click.UsageError("give --since or --query, not both")
    past = open_record(record).replay(seq, at)
    if since is not None:
        _show_changes(past.changes(since), top)
    elif question is not None:
        hits = past.field.query(question, top_k=top)
        rows = ((hit.score, hit.id, hit.agent_id, output.excerpt(hit.passage)) for hit in hits)
        found = {"seq": past.seq, "archived": hits.archived, "hits": list(hits)}
        output.report_table(found, ("score", "pattern", "agent", "passage"), rows, "No hits.")
    else:
        _show_state(past, top)


def _show_state(past: "Past[Sync]", top: int) -> None:
    measure, patterns, claims = past.field.measure(), past.field.patterns(top), past.claims.all()
    hotspots, time = past.medium.hotspots(top, damped=True), past.medium.time
    if output.wants_json():
        place = {"id": past.id, "seq": past.seq, "at": past.at, "time": time}
        state = {"measure": measure, "patterns": patterns, "hotspots": hotspots, "claims": claims}
        output.print_json(place | {"digest": past.digest(), "head": past.head()} | state)
        return
    output.say(f"{past.id} after event {past.seq}, at {output.clock_time(past.at)}, time {time:g}")
    output.say(f"digest {past.digest()}\nhead   {past.head()}")
    print_section(
        f"Heaviest patterns, of {measure.pattern_count} with stability {measure.stability:.3f}",
        ("weight", "pattern", "agent", "text"),
        [(p.weight, p.id, p.agent_id, output.excerpt(p.text)) for p in patterns],
        top,
    )
    print_section("Hotspots", ("level", "node"), [(level, node) for node, level in hotspots], top)
    print_section(
        "Claims", ("status", "resource"), [(_standing(c), c.resource) for c in claims], top
    )


def _show_changes(changes: "Changes", top: int) -> None:
    output.report(
        changes,
        f"From event {changes.since} to {changes.seq}: time +{changes.time_passed:g}, "
        f"nodes +{len(changes.nodes_added)} -{len(changes.nodes_removed)}, "
        f"edges +{len(changes.edges_added)} -{len(changes.edges_removed)}",
    )
    if output.wants_json():
        return
    patterns = [
        (p.change, p.id, p.agent_id, output.excerpt(p.text or "")) for p in changes.patterns
    ]
    print_section("Patterns", ("change", "pattern", "agent", "text"), patterns, top)
    levels = [(level.before, level.after, level.node_id) for level in changes.levels]
    print_section("Levels", ("before", "after", "node"), levels, top)
    claims = [(_standing(c.before), _standing(c.after), c.resource) for c in changes.claims]
    print_section("Claims", ("before", "after", "resource"), claims, top)


def _standing(claim: "ClaimStatus | None") -> str:
    return "free" if claim is None else f"{claim.status} ({claim.agent_id})"
