"""Finding the events that concern an agent, a node, a pattern or a span of time."""

from dataclasses import dataclass
from functools import cached_property, partial

from tracefield.core import events
from tracefield.core.events import Record, decode_record, pattern_number
from tracefield.log.source import PAGE_EVENTS, Source, missing_event
from tracefield.transport.steps import Steps, work

KINDS = tuple(str(kind.__struct_config__.tag) for kind in events.AnyEvent.__args__)


@dataclass(frozen=True)
class Filter:
    """An event must meet every condition that is given."""

    agent_ids: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    node_id: str | None = None
    pattern: int | None = None

    def select(self, raws: list[bytes], after: int) -> list[Record]:
        numbered = list(enumerate(raws, after + 1))
        for needles in self._needles:
            numbered = [pair for pair in numbered if any(map(pair[1].__contains__, needles))]
        return [r for seq, raw in numbered if self._accepts((r := decode_record(raw, seq)).event)]

    @cached_property
    def _needles(self) -> list[list[bytes]]:
        """Bytes that a matching record must hold, which spares decoding most others."""
        names = self.agent_ids, self.kinds, () if self.node_id is None else (self.node_id,)
        needles = [[name.encode() for name in group] for group in names if group]
        if self.pattern is not None:
            needles.append([self.pattern.to_bytes(8).lstrip(b"\0")])
        return needles

    def _accepts(self, event: events.Event) -> bool:
        return (
            (not self.agent_ids or event.agent_id in self.agent_ids)
            and (not self.kinds or event.kind in self.kinds)
            and (self.node_id is None or self.node_id in _nodes(event))
            and (self.pattern is None or self.pattern in _patterns(event))
        )


def search(
    source: Source,
    wanted: Filter,
    after: int,
    upto: int,
    limit: int | None = None,
    newest_first: bool = False,
) -> Steps[list[Record]]:
    """Up to `limit` matching events, from those after `after` and up to `upto`."""
    found: list[Record] = []
    span = min(PAGE_EVENTS, limit or PAGE_EVENTS)
    while after < upto and (limit is None or len(found) < limit):
        if newest_first:
            start = max(after, upto - span)
            found += reversed((yield from _matches(source, wanted, start, upto)))
            upto = start
        else:
            end = min(upto, after + span)
            found += yield from _matches(source, wanted, after, end)
            after = end
        span = min(PAGE_EVENTS, 4 * span)
    return found[:limit]


def _matches(source: Source, wanted: Filter, after: int, upto: int) -> Steps[list[Record]]:
    found: list[Record] = []
    while after < upto:
        raws = (yield from source.read(after, upto - after)).records
        if not raws:
            raise missing_event(source, after + 1)
        is_quick = sum(map(len, raws)) < 2**16
        found += yield from work(partial(wanted.select, raws, after), quick=is_quick)
        after += len(raws)
        decode_record(raws[-1], after)  # A gap among the events passed over shows here.
    return found


def _nodes(event: events.Event) -> list[str]:
    if isinstance(event, events.Deposited):
        return [event.node_id]
    if isinstance(event, events.Acquired | events.HolderEvent):
        return [event.resource]
    if isinstance(event, events.GraphRemoved):
        return [*event.nodes, *(end for edge in event.edges for end in edge)]
    return event.nodes if isinstance(event, events.GraphAdded) else []


def _patterns(event: events.Event) -> list[int | None]:
    if isinstance(event, events.Injected):
        return [pattern_number(event.content_hash), *event.supersedes]
    if isinstance(event, events.Queried):
        return [*event.hits]
    if isinstance(event, events.Read | events.Retracted | events.Erased):
        return [event.pattern]
    return []
