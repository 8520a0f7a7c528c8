"""Explaining a query, a pattern or a node."""

import dataclasses
import re
from typing import TYPE_CHECKING, Any

import click

import tracefield
from tracefield.interfaces.cli import output
from tracefield.interfaces.cli.app import command
from tracefield.interfaces.cli.records import (
    open_record,
    print_section,
    record_argument,
    seq_in,
    summary,
)
from tracefield.texts.names import counted

if TYPE_CHECKING:
    from tracefield import Event, NodeExplanation, PatternExplanation, QueryExplanation

_PARTS = ("score", "cosine", "lexical", "strength", "decay", "access")
_EVENT_COLUMNS = ("seq", "at", "kind", "agent", "what")


@command()
@record_argument
@click.argument("subject", required=False, metavar="[SEQ|PATTERN|NODE]")
@click.option("--seq", type=int, help="An event.")
@click.option("--pattern", help="A pattern's id.")
@click.option("--node", "node_id", help="A node, whatever its id looks like.")
@click.option("--near-misses", default=5, show_default=True, help="How many to look for.")
@click.option(
    "--top", "-n", default=50, show_default=True, type=click.IntRange(1), help="Rows in a list."
)
def explain(record: str, subject: str | None, near_misses: int, top: int, **named: Any) -> None:
    """Explain a query's ranking, a pattern's history or a node's level."""
    if sum(value is not None for value in [subject, *named.values()]) != 1:
        raise click.UsageError("name one event, pattern or node")
    if subject is not None:
        if (seq := seq_in(subject)) is not None:
            named = {"seq": seq}
        else:
            named = {"pattern" if re.fullmatch("[0-9a-f]{16}", subject) else "node_id": subject}
    found = open_record(record).explain(**named, near_misses=near_misses)
    if output.wants_json():
        output.print_json(found)
    elif isinstance(found, tracefield.QueryExplanation):
        _show_query(found, top)
    elif isinstance(found, tracefield.PatternExplanation):
        _show_pattern(found, top)
    else:
        _show_node(found, top)


@command()
@record_argument
@click.argument("seq", type=int)
@click.option("--classic", is_flag=True, help="Start from the published resonance constants.")
@click.option(
    "--set", "settings", multiple=True, metavar="NAME=NUMBER", help="A FieldConfig constant."
)
def rerank(record: str, seq: int, classic: bool, settings: tuple[str, ...]) -> None:
    """Show what a recorded query would have found under other constants."""
    mission = open_record(record)
    config = tracefield.FieldConfig.classic() if classic else mission.field.config
    known = [name for name, value in vars(config).items() if isinstance(value, float)]
    for setting in settings:
        name, _, value = setting.partition("=")
        if name not in known:
            raise click.UsageError(f"--set takes one of {', '.join(known)}, not {name!r}")
        number: Any = click.FLOAT(value)
        config = dataclasses.replace(config, **{name: number})
    hits = mission.rerank(seq, config)
    shown = {id: place for place, id in enumerate(mission.events(seq - 1, 1)[0].data["hits"], 1)}
    output.report_table(
        {"recorded": list(shown), "archived": hits.archived, "hits": list(hits)},
        ("score", "was", "pattern", "passage"),
        ((h.score, shown.get(h.id, "-"), h.id, output.excerpt(h.passage)) for h in hits),
        "No hits.",
    )


def _show_query(found: "QueryExplanation", top: int) -> None:
    def row(hit: "tracefield.ScoreParts", remark: str) -> tuple[object, ...]:
        passage = "(erased)" if hit.passage is None else output.excerpt(hit.passage, 100)
        return *(getattr(hit, part) for part in _PARTS), hit.id, f"{remark}{passage}"

    share = found.lexical_weight
    output.say(f"Event {found.seq}: {found.agent_id} asked: {output.excerpt(found.text)}")
    output.say(
        f"Ranked after event {found.ranked_at}, by ({1 - share:.3g} cosine + {share:.3g} lexical)^2"
        " * strength * decay * access."
        + ("" if found.hits or found.left_out else " It found nothing.")
    )
    if found.left_out:
        output.say(f"{counted(found.left_out, 'hit')} did not fit the caller's budget.")
    if found.excerpt is not None:
        output.say(f"The start of the best was shown: {found.excerpt}")
    columns = *_PARTS, "pattern", "passage"
    hits = [row(hit, "[reinforced] " if hit.reinforced else "") for hit in found.hits]
    print_section("Hits", columns, hits, top)
    misses = [row(miss, f"[{miss.reason}: {miss.why}] ") for miss in found.near_misses]
    print_section("Near misses", columns, misses, top)
    if found.partial:
        output.say(
            "\nText that it was ranked against has been erased, so the near misses may differ."
        )


def _show_pattern(found: "PatternExplanation", top: int) -> None:
    output.say(f"Pattern {found.id} is {found.status}, with the weight {found.weight:.4g}.")
    if found.text is not None:
        output.say(output.excerpt(found.text, 600))
    print_section("Written", _EVENT_COLUMNS, [_event_row(event) for event in found.writes], top)
    print_section("Removed", _EVENT_COLUMNS, [_event_row(event) for event in found.removals], top)
    showings = [
        (s.seq, output.clock_time(s.at), s.agent_id, s.rank, output.excerpt(s.query or "(erased)"))
        for s in found.showings
    ]
    print_section("Shown", ("seq", "at", "to", "rank", "query"), showings, top)
    print_section("Read", _EVENT_COLUMNS, [_event_row(event) for event in found.reads], top)


def _show_node(found: "NodeExplanation", top: int) -> None:
    output.say(
        f"Node {found.node_id} has the level {found.level:.4g}, damped to {found.damped:.4g} by "
        f"the resolution {found.resolution:.4g}."
    )
    deposits = [
        (
            d.seq,
            d.agent_id,
            d.trace_type + " (urgent)" * d.urgent,
            d.intensity,
            d.remaining,
            output.excerpt(d.text or ""),
        )
        for d in sorted(found.deposits, key=lambda deposit: -deposit.remaining)
    ]
    print_section(
        "Deposits", ("seq", "agent", "type", "intensity", "remaining", "text"), deposits, top
    )
    print_section("Claims", _EVENT_COLUMNS, [_event_row(event) for event in found.claims], top)
    around = [(level, node_id) for node_id, level in found.neighbours.items() if level]
    print_section("Hottest neighbours", ("level", "node"), around, top)


def _event_row(event: "Event") -> tuple[object, ...]:
    return event.seq, output.clock_time(event.at), event.kind, event.agent_id, summary(event)
