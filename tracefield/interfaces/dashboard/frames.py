"""One moment of a mission, as the dashboard shows it, from a replay or from a projection."""

import asyncio
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from tracefield.client.handles import LogHandle
from tracefield.client.patterns import StoredPattern, stored_pattern
from tracefield.client.projection import Projection
from tracefield.core import limits
from tracefield.core.field import Measure
from tracefield.core.payloads import PatternPayload, PayloadRef
from tracefield.core.state import State
from tracefield.interfaces.dashboard.drawing import (
    Drawing,
    draw,
    drawn_count,
    projected_part,
    replayed_part,
)
from tracefield.projections.levels import hottest_pages
from tracefield.transport.modes import Async
from tracefield.transport.steps import Steps

_PATTERNS = 50
_EXCERPT_CHARACTERS = 2000
# A pattern whose payload has been erased keeps this empty text.
_UNREAD = PatternPayload(None, "", [], b"", [])


@dataclass(slots=True)
class Frame:
    """`lag` is how many events the projection is behind; null for the past, and for a file."""

    seq: int
    time: float
    source: Literal["projection", "replay"]
    measure: Measure
    medium: Drawing
    patterns: list[StoredPattern]
    lag: int | None = None


async def projected_frame(view: Projection[Async], damping: float) -> Frame:
    summary, holders = await view.summary(), {}
    if summary.leases:
        claims = await view.claims(min(summary.leases, limits.TOP_K))
        holders = {one.resource: one.agent_id for one in claims if one.status == "held"}
    count = drawn_count(summary.nodes)
    pages = await view._mode.run(hottest_pages(view._stream, count, True, False, with_edges=True))
    drawing = await asyncio.to_thread(
        lambda: draw(projected_part(pages, count, holders), holders, damping)
    )
    patterns = await view.patterns(_PATTERNS)
    for pattern in patterns:
        pattern.text = excerpt(pattern.text)
    measure = await view.measure()
    return Frame(summary.seq, summary.time, "projection", measure, drawing, patterns, summary.lag)


def replayed_frame(handle: LogHandle, focus: str | None) -> Steps[Frame]:
    """Fetches the texts of the patterns shown and no others, so it needs no index of passages."""

    def look(state: State) -> tuple[Frame, list[PayloadRef]]:
        now, leases = handle.now(state), state.claims.leases
        holders = {name: lease.agent_id for name, lease in leases.items() if lease.expires_at > now}
        field, weights = state.field, state.field.weights(state.time)
        live = np.flatnonzero(field.live())
        rows = live[np.argsort(-weights[live], kind="stable")[:_PATTERNS]].tolist()
        part = replayed_part(state, holders, focus)
        frame = Frame(
            state.seq,
            state.time,
            "replay",
            field.measure(state.time),
            draw(part, holders, state.settings.medium.resolution_damping),
            [stored_pattern(field, row, _UNREAD, weights.item(row)) for row in rows],
        )
        return frame, [field.patterns[row].payloads[-1] for row in rows]

    frame, refs = yield from handle.view(look, slow=True)
    for pattern, payload in zip(frame.patterns, (yield from handle.payloads(refs)), strict=True):
        if isinstance(payload, PatternPayload):
            pattern.key, pattern.text = payload.key, excerpt(payload.text)
    return frame


def excerpt(text: Any) -> Any:
    """A text may have megabytes, and a view shows dozens many times a second."""
    is_long = isinstance(text, str) and len(text) > _EXCERPT_CHARACTERS
    return text[:_EXCERPT_CHARACTERS] + "…" if is_long else text
