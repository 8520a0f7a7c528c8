"""Which patterns a run of events may have changed, so that a batch never scans the field."""

from collections.abc import Iterable

from tracefield.core import events
from tracefield.core.field import FieldState


def touched_patterns(field: FieldState, records: list[events.Record]) -> Iterable[int]:
    """Their rows, rising."""
    numbers: set[int | None] = set()
    for record in records:
        event = record.event
        if isinstance(event, events.Injected):
            numbers.update(event.supersedes, [events.pattern_number(event.content_hash)])
        elif isinstance(event, events.Queried):
            numbers.update(event.reinforced)
        elif isinstance(event, events.Retracted | events.Erased):
            numbers.add(event.pattern)
        elif isinstance(event, events.Completed) and event.purge:
            return range(len(field.patterns))
    return sorted(field.rows[number] for number in numbers if number in field.rows)
