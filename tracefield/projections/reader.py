"""Reading a mission's projections. No read folds, or costs more as the log grows."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from tracefield.core.arrays import to_bytes
from tracefield.core.events import Settings
from tracefield.core.field import GOAL_ROW, FieldImage, FieldState, Measure, PatternState
from tracefield.log.stream import Stream
from tracefield.projections import store
from tracefield.projections.field import ORDER_PREFIX_LENGTH
from tracefield.projections.models import (
    SUMMARY_PK,
    AgentModel,
    ClaimModel,
    Model,
    PatternModel,
    SummaryModel,
)
from tracefield.projections.store import fields_of
from tracefield.transport.steps import Steps, work

_QUICK_ROWS = 50
_NO_GOAL = PatternState(b"", 0, 0.0, (), (), None, ())


@dataclass(frozen=True, slots=True)
class Totals:
    summary: SummaryModel | None
    agents: int
    nodes: int
    edges: int


@dataclass(frozen=True, slots=True)
class FieldPart:
    """Some live patterns as a field of their own, so that the core can weigh and rank them."""

    field: FieldState
    time: float
    rows: list[int]  # In `field`, in the order asked for.


class Reader:
    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self._prefix = stream.keys.prefix

    def totals(self) -> Steps[Totals]:
        _, summary, agents, (nodes, edges) = yield from store.read(
            self.stream,
            ("HGETALL", SummaryModel.key_in(self.stream.keys, SUMMARY_PK)),
            ("ZCARD", self._prefix + "activity:order"),
            ("HMGET", self._prefix + "medium:state", "nodes", "edges"),
        )
        found = SummaryModel(**fields_of(summary)) if summary else None
        return Totals(found, agents, int(nodes or 0), int(edges or 0))

    def agents(self, first: int, last: int) -> Steps[list[AgentModel]]:
        _, rows = yield from store.read(self.stream, self._rows(AgentModel, first, last))
        return (yield from _parsed(AgentModel, rows))

    def claims(self, first: int, last: int) -> Steps[tuple[list[ClaimModel], float]]:
        """The claims, and Redis's clock in Unix seconds."""
        now, rows = yield from store.read(self.stream, self._rows(ClaimModel, first, last))
        return (yield from _parsed(ClaimModel, rows)), now / 1e6

    def measure(self) -> Steps[Measure]:
        _, reply = yield from store.read(self.stream, ("HGETALL", self._prefix + "field:state"))
        if not reply:
            return Measure(0.0, 0.0, 0.0, 0, 0, 0)
        return msgspec.convert(fields_of(reply), Measure, strict=False)

    def settings(self) -> Steps[Settings | None]:
        _, (settings, _) = yield from store.read(self.stream, self._field_state())
        return settings and msgspec.json.decode(settings, type=Settings)

    def heaviest(self, first: int, last: int) -> Steps[FieldPart | None]:
        """None, as for `patterns`, if the field has not been projected."""
        read = self._rows(PatternModel, first, last, ORDER_PREFIX_LENGTH)
        _, state, rows = yield from store.read(self.stream, self._field_state(), read)
        return (yield from _field_part(state, rows))

    def patterns(self, ids: Sequence[str]) -> Steps[FieldPart | None]:
        reads = [("HGETALL", PatternModel.key_in(self.stream.keys, id)) for id in ids]
        _, state, *rows = yield from store.read(self.stream, self._field_state(), *reads)
        return (yield from _field_part(state, rows))

    def _field_state(self) -> tuple[str, ...]:
        return "HMGET", self._prefix + "field:state", "settings", "time"

    def _rows(
        self, model: type[Model], first: int, last: int, skip: int = 0
    ) -> tuple[str | int, ...]:
        order = f"{self._prefix}{model.path.partition(':')[0]}:order"
        return "ROWS", order, str(first), str(last), model.key_in(self.stream.keys), skip


def _parsed(model: type[Model], rows: list[list[bytes]]) -> Steps[list[Model]]:
    return work(
        lambda: [model(**fields_of(row)) for row in rows if row], quick=len(rows) < _QUICK_ROWS
    )


def _field_part(state: list[Any], rows: list[list[bytes]]) -> Steps[FieldPart | None]:
    stored_settings, time = state
    if stored_settings is None:
        return None
    settings = msgspec.json.decode(stored_settings, type=Settings)
    models = yield from _parsed(PatternModel, rows)

    def assemble() -> FieldPart:
        # The first row is never archived, so it is kept for the goal even if that is not here.
        patterns, values, placed = [_NO_GOAL], [(0.0, 0.0, 0, 0.0, 0)], []
        for model in models:
            row = GOAL_ROW if model.row == GOAL_ROW else len(patterns)
            strength = model.strength
            patterns[row : row + 1] = [_pattern_state(model)]
            values[row : row + 1] = [
                (strength, strength, model.access_count, model.accessed_at, model.payload_seq)
            ]
            placed.append(row)
        field = FieldState(settings.field, settings.tick_seconds)
        field.restore(FieldImage(patterns, [to_bytes(column) for column in np.array(values).T]))
        return FieldPart(field, float(time), placed)

    return (yield from work(assemble, quick=len(rows) < _QUICK_ROWS))


def _pattern_state(model: PatternModel) -> PatternState:
    return PatternState(
        bytes.fromhex(model.content_hash),
        model.seq,
        model.created_at,
        json.loads(model.contributors),
        json.loads(model.tags),
        model.origin,
        ((model.payload_seq, bytes.fromhex(model.payload_digest)),),
    )
