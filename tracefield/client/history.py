"""The log's events as users see them."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec

from tracefield.audit.searching import KINDS, Filter, search
from tracefield.client.handles import LogHandle
from tracefield.core import checks, events
from tracefield.core.errors import DamagedLog, InvalidInput, NotFound
from tracefield.core.events import Record, decode_record, pattern_id
from tracefield.core.outcome import Outcome
from tracefield.core.payloads import Payload
from tracefield.log.source import PAGE_EVENTS, Source, fetch_payloads, missing_event
from tracefield.transport.steps import Steps, work

Moment = float | datetime | str

CLAIM_KINDS = ("acquire", "renew", "release", "finish")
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
    """A page at a time, so that only the texts pile up and not their vectors."""
    found: list[Event] = []
    for start in range(0, len(records), PAGE_EVENTS):
        found += yield from _describe_page(source, records[start : start + PAGE_EVENTS])
    return found


def _describe_page(source: Source, records: list[Record]) -> Steps[list[Event]]:
    refs = [(record.seq, record.payload_digest) for record in records if record.payload_digest]
    payloads = yield from fetch_payloads(source, refs)
    by_seq = {seq: payload for (seq, _), payload in zip(refs, payloads, strict=True)}
    return (
        yield from work(
            lambda: [describe(record, by_seq.get(record.seq)) for record in records],
            quick=len(records) < 64,
        )
    )


def with_outcomes(handle: LogHandle, listed: list[Event]) -> Steps[list[Event]]:
    """Say of each claim event whether it was `refused`, which only the fold knows."""
    if claims := [event for event in listed if event.kind in CLAIM_KINDS]:
        # A log that cannot be folded must still be listed, to find out why.
        with contextlib.suppress(DamagedLog):
            outcomes = yield from handle.read(lambda state: [state.outcome(e.seq) for e in claims])
            for event, outcome in zip(claims, outcomes, strict=True):
                event.data["refused"] = outcome is Outcome.REFUSED
    return listed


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


def last_seq(handle: LogHandle) -> Steps[int]:
    return handle.replica.upto or (yield from handle.source.read(0, 0)).last_seq


def existing_seq(handle: LogHandle, argument: str, seq: int) -> Steps[int]:
    seq, last = checks.integer(argument, seq, 1), (yield from last_seq(handle))
    if seq <= last:
        return seq
    if handle.replica.upto and last < (yield from handle.source.read(0, 0)).last_seq:
        raise NotFound(f"no event {seq} in this replay of {handle.name}, which ends at {last}")
    raise NotFound(f"no event {seq} in {handle.name}; its last event is {last}")


def record_at(handle: LogHandle, seq: int) -> Steps[Record]:
    seq = yield from existing_seq(handle, "seq", seq)
    return (yield from read_records(handle.source, seq - 1, 1))[0][0]


def list_events(
    source: Source,
    after: int,
    limit: int | None,
    upto: int | None,
    wanted: Filter | None = None,
    newest_first: bool = False,
) -> Steps[list[Event]]:
    upto = (yield from source.read(0, 0)).last_seq if upto is None else upto
    records = yield from search(source, wanted or Filter(), after, upto, limit, newest_first)
    return (yield from describe_all(source, records))


def checked_filter(
    agent_ids: str | Iterable[str] | None,
    kinds: str | Iterable[str] | None,
    node_id: str | None,
    pattern: str | None,
) -> Filter:
    kinds = checks.names("kind", () if kinds is None else kinds)
    for kind in kinds:
        if kind not in KINDS:
            raise InvalidInput(f"kind must be one of {', '.join(KINDS)}, not {checks.shown(kind)}")
    if pattern is not None and not re.fullmatch("[0-9a-f]{16}", checks.name("pattern", pattern)):
        raise InvalidInput(f"a pattern's id is 16 hex digits, not {checks.shown(pattern)}")
    return Filter(
        tuple(checks.names("agent_id", () if agent_ids is None else agent_ids)),
        tuple(kinds),
        None if node_id is None else checks.name("node_id", node_id),
        None if pattern is None else int(pattern, 16),
    )


def microseconds(argument: str, moment: Moment) -> int:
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
