"""Whether a writer could have made this event and payload.

The fold trusts its writers' checks. A file may come from anywhere, so they are made again here.
"""

from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from tracefield.core import events, limits
from tracefield.core.events import Record
from tracefield.core.payloads import (
    EvidencePayload,
    PatternPayload,
    Payload,
    QueryPayload,
    TracePayload,
)
from tracefield.core.terms import TERM_BYTES

# Redis's Lua counts in doubles, and finds a record's time and kind at fixed places.
_LATEST_AT = 2**53
_RECORD_START = b"\x97\xcf"
_decode_payload = msgspec.msgpack.Decoder(Payload).decode


def is_possible(record: Record, raw: bytes) -> bool:
    event = record.event
    check = _CHECKS.get(type(event))
    return (
        raw.startswith(_RECORD_START)
        and raw[10] == _RECORD_START[1]
        and 0 < record.at < _LATEST_AT
        and 0 <= record.seen_seq < record.seq
        and (record.seq == 1) == (type(event) is events.Started)
        and (check is None or check(event, record.seq))
    )


def is_possible_payload(record: Record, raw: bytes, dim: int) -> bool:
    try:
        payload = _decode_payload(raw)
    except events.UNDECODABLE:
        return False
    event = record.event
    if isinstance(payload, PatternPayload):
        return (
            isinstance(event, events.Injected)
            and len(payload.terms) == len(payload.spans) > 0
            and not any(len(terms) % TERM_BYTES for terms in payload.terms)
            and _are_vectors(payload.vectors, len(payload.spans) * dim)
        )
    if isinstance(payload, QueryPayload):
        return (
            isinstance(event, events.Queried)
            and [score.pattern for score in payload.scores] == event.hits
            and not len(payload.terms) % TERM_BYTES
            and _are_vectors(payload.vector, dim)
        )
    return (type(event), type(payload)) in _TEXT_ONLY


def _are_vectors(data: bytes, numbers: int) -> bool:
    return len(data) == 4 * numbers and bool(np.abs(np.frombuffer(data, "<f4")).max() <= 1.001)


def _inject(event: events.Injected, seq: int) -> bool:
    return len(event.content_hash) == 32 and 0 < event.strength <= 1


def _start(event: events.Started, seq: int) -> bool:
    settings = event.settings
    return (
        _inject(event, seq)
        and 0 < settings.dim <= limits.DIMENSIONS
        and limits.TICK_SECONDS_MIN <= settings.tick_seconds <= limits.TICK_SECONDS_MAX
    )


def _query(event: events.Queried, seq: int) -> bool:
    return (
        0 < event.ranked_at < seq
        and 0 <= event.lexical_weight <= 1
        and 0 < event.top_k <= limits.TOP_K
        and 0 <= event.left_out <= event.top_k - len(event.hits)
        and min(event.hits, default=0) >= 0
    )


def _add_graph(event: events.GraphAdded, seq: int) -> bool:
    if len(event.edges) % 8:
        return False
    return not event.edges or int(np.frombuffer(event.edges, "<u4").max()) < len(event.nodes)


def _deposit(event: events.Deposited, seq: int) -> bool:
    return (
        0 <= event.intensity <= limits.INTENSITY
        and 0 <= (event.deadline or 0) <= 1e18
        and 0 <= event.urgency_alpha <= limits.FACTOR
        and 0 <= event.urgency_beta <= limits.FACTOR
        and 0 <= (event.confidence_stake or 0) <= limits.FACTOR
    )


def _lease(event: events.Acquired | events.Renewed, seq: int) -> bool:
    return 0 <= (event.ttl_seconds or 0) <= limits.TTL_SECONDS


_TEXT_ONLY = {(events.Deposited, TracePayload), (events.Finished, EvidencePayload)}
_CHECKS: dict[type, Callable[[Any, int], bool]] = {
    events.Started: _start,
    events.Injected: _inject,
    events.Queried: _query,
    events.Erased: lambda event, seq: 0 < (event.target or 1) < seq,
    events.GraphAdded: _add_graph,
    events.Deposited: _deposit,
    events.Ticked: lambda event, seq: 0 <= event.units <= limits.TICK_UNITS,
    events.Acquired: _lease,
    events.Renewed: _lease,
}
