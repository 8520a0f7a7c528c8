"""The log's events as users see them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec

from tracefield.core import checks, events
from tracefield.core.errors import InvalidInput
from tracefield.core.events import Record, decode_record, pattern_id
from tracefield.core.payloads import Payload
from tracefield.log.source import PAGE_EVENTS, Source, fetch_payloads, missing_event
from tracefield.transport.steps import Steps, work

_PATTERN_LISTS = ("supersedes", "hits", "reinforced")
_TEXTS = ("key", "text", "proposition", "pattern_signature", "evidence")
_LATEST_SECONDS = 253_402_300_799  # The end of the year 9999.


@dataclass(frozen=True, slots=True)
class Event:
    """`at` is in seconds since the Unix epoch, by Redis's clock. `data` is ready for JSON."""

    seq: int
    at: float
    kind: str
    agent_id: str | None
    data: dict[str, Any]


def describe(record: Record, payload: Payload | None) -> Event:
    event = record.event
    data = msgspec.structs.asdict(event)
    del data["agent_id"]
    if isinstance(event, events.Injected):
        data["pattern"] = events.pattern_number(event.content_hash)
    if isinstance(event, events.GraphAdded):
        # A graph may have millions of each; the medium's snapshot lists them.
        data = {"nodes": len(event.nodes), "edges": len(event.edges) // 8}
    for name, value in data.items():
        if name in _PATTERN_LISTS:
            data[name] = [pattern_id(number) for number in value]
        elif name == "pattern" and value is not None:
            data[name] = pattern_id(value)
        elif isinstance(value, bytes):
            data[name] = value.hex()
        elif name in ("settings", "trace_type"):
            data[name] = msgspec.to_builtins(value)
    data.update((name, getattr(payload, name)) for name in _TEXTS if hasattr(payload, name))
    if record.payload_digest and payload is None:
        data["erased"] = True
    return Event(record.seq, record.at / 1e6, event.kind, event.agent_id, data)


def describe_all(source: Source, records: list[Record]) -> Steps[list[Event]]:
    refs = [(record.seq, record.payload_digest) for record in records if record.payload_digest]
    payloads = yield from fetch_payloads(source, refs)
    by_seq = {seq: payload for (seq, _), payload in zip(refs, payloads, strict=True)}
    return (
        yield from work(
            lambda: [describe(record, by_seq.get(record.seq)) for record in records],
            quick=len(records) < 64,
        )
    )


def read_records(source: Source, after: int, limit: int) -> Steps[tuple[list[Record], int]]:
    """One page of records, and the log's last seq."""
    page = yield from source.read(after, min(limit, PAGE_EVENTS))
    if limit and after < page.last_seq and not page.records:
        raise missing_event(source, after + 1)
    records = yield from work(
        lambda: [decode_record(raw, seq) for seq, raw in enumerate(page.records, after + 1)],
        quick=sum(map(len, page.records)) < 2**16,
    )
    return records, page.last_seq


def list_events(
    source: Source, after: int, limit: int | None, upto: int | None
) -> Steps[list[Event]]:
    upto = upto or (yield from source.read(0, 0)).last_seq
    last = upto if limit is None else min(upto, after + limit)
    found: list[Event] = []
    while after < last:
        records, _ = yield from read_records(source, after, last - after)
        found += yield from describe_all(source, records)
        after += len(records)
    return found


def microseconds(argument: str, moment: float | datetime | str) -> int:
    """A datetime, ISO 8601 text or Unix seconds as a record's `at`. No zone means local time."""
    if isinstance(moment, str | datetime):
        try:
            moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
            moment = moment.timestamp()
        except (ValueError, OverflowError):
            raise InvalidInput(
                f"{argument} must be a time such as 2027-01-02T10:30:00Z, "
                f"not {checks.shown(moment)}"
            ) from None
    return round(checks.number(argument, moment, 0, _LATEST_SECONDS) * 1e6)
