"""Reading a mission's events."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from tracefield.interfaces.cli import output
from tracefield.interfaces.cli.app import command, open_mission
from tracefield.interfaces.cli.records import moment, open_record, record_argument, summary

if TYPE_CHECKING:
    from tracefield import Event
    from tracefield.client.past import Recorded

_PAGE_EVENTS = 2000


@command()
@record_argument
@click.option("--agent", "--agent-id", "agent_id", multiple=True, help="Only these agents' events.")
@click.option("--kind", multiple=True, help="Only these kinds, such as inject or query.")
@click.option("--node", "node_id", help="Only deposits, claims and graph changes on this node.")
@click.option("--pattern", help="Only events that wrote, showed or removed this pattern.")
@click.option("--since", type=moment, help="Only from this time on: ISO 8601 or Unix seconds.")
@click.option("--until", type=moment, help="Only up to this time.")
@click.option("--after", default=0, help="Only events after this one.")
@click.option("--limit", type=click.IntRange(0), help="Only the first so many.")
@click.option("--tail", "-n", type=click.IntRange(0), help="Only the last so many.")
@click.option("--follow", "-f", is_flag=True, help="Go on printing events as they come.")
def log(
    record: str, after: int, limit: int | None, tail: int | None, follow: bool, **filters: Any
) -> None:
    """List the events of a mission or an export file. With --json, as JSON Lines."""
    if follow and (limit is not None or filters["until"] is not None):
        raise click.UsageError("--follow has no end, so it takes neither --limit nor --until")
    live = open_mission(record) if follow else None
    mission = live or open_record(record)
    last = mission.seq
    if tail is not None:
        newest = mission.events(after, tail, before=last + 1, newest_first=True, **filters)
        after = newest[-1].seq - 1 if newest else last
    printed = 0
    for event in _events(mission, after, last, limit, filters):
        _print(event, is_first=not printed)
        printed += 1
    if live is not None:
        for seen in live.watch(after=max(after, last)):
            is_filtered = any(value not in (None, ()) for value in filters.values())
            for event in (
                _events(live, seen.seq - 1, seen.seq, 1, filters) if is_filtered else [seen]
            ):
                _print(event, is_first=not printed)
                printed += 1
    elif not printed and not output.wants_json():
        output.say("No such events.")


def _events(
    mission: "Recorded[Any]", after: int, last: int, limit: int | None, filters: dict[str, Any]
) -> Iterator["Event"]:
    """A page at a time, so that a long log starts printing at once and is never held whole."""
    left = last if limit is None else limit
    while True:
        wanted = min(left, _PAGE_EVENTS)
        page = mission.events(after, wanted, before=last + 1, **filters)
        yield from page
        if len(page) < _PAGE_EVENTS:
            return
        after, left = page[-1].seq, left - len(page)


def _print(event: "Event", is_first: bool) -> None:
    if output.wants_json():
        output.print_json(event)
        return
    if is_first:
        output.say(_row("seq", "at", "kind", "agent", "what"))
    at = output.clock_time(event.at)
    output.say(_row(event.seq, at, event.kind, event.agent_id or "", summary(event)))


def _row(*cells: object) -> str:
    """Fixed widths, since the later rows are not known yet."""
    return "{:>7}  {:19}  {:15}  {:12}  {}".format(*cells).rstrip()
