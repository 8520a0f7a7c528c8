"""The field's projection: a hash for each live pattern, their order by weight, and the measure."""

import json
import math
from collections.abc import Iterable

import msgspec

from tracefield.core import events
from tracefield.core.events import Record, pattern_id, pattern_number
from tracefield.core.field import FieldState
from tracefield.core.state import State
from tracefield.projections.models import PatternModel
from tracefield.projections.store import Batch, StateWriter
from tracefield.projections.touched import touched_patterns
from tracefield.transport.steps import Argument

# A member of the order is a padded row and then the id, so that ties go to the earlier pattern.
ORDER_PREFIX_LENGTH = 11


class FieldWriter(StateWriter):
    name = "field"

    def write(self, state: State, records: list[Record], batch: Batch) -> None:
        field = state.field
        self._write_patterns(field, touched_patterns(field, records), batch)
        values: dict[str, Argument] = msgspec.to_builtins(field.measure(state.time))
        values["time"] = state.time
        if isinstance(records[0].event, events.Started):
            values["settings"] = msgspec.json.encode(state.settings)
        batch.set(self.prefix + "state", values)

    def _write_patterns(self, field: FieldState, rows: Iterable[int], batch: Batch) -> None:
        ranked: list[Argument] = []
        gone: list[Argument] = []
        for row in rows:
            id = pattern_id(pattern_number(field.patterns[row].content_hash))
            key, member = PatternModel.key_in(self.stream.keys, id), f"{row:010d}:{id}"
            if field.source[row]:
                model = _model(field, row, id)
                batch.set(key, model.stored())
                if model.origin is None:  # It may have had one before it was retracted.
                    batch.add("HDEL", key, "origin")
                ranked += _lightness(field, model), member
            else:
                batch.drop(key)
                gone.append(member)
        batch.add_many("ZADD", self.prefix + "order", ranked)
        batch.add_many("ZREM", self.prefix + "order", gone)


def _model(field: FieldState, row: int, id: str) -> PatternModel:
    pattern = field.patterns[row]
    payload_seq, payload_digest = pattern.payloads[-1]
    return PatternModel(
        pk=id,
        row=row,
        content_hash=pattern.content_hash.hex(),
        seq=pattern.seq,
        created_at=pattern.created_at,
        contributors=json.dumps(pattern.contributors),
        tags=json.dumps(pattern.tags),
        origin=pattern.origin,
        payload_seq=payload_seq,
        payload_digest=payload_digest.hex(),
        strength=field.strength.item(row),
        access_count=int(field.access_count.item(row)),
        accessed_at=field.accessed_at.item(row),
    )


def _lightness(field: FieldState, pattern: PatternModel) -> float:
    """−ln(weight), taken back to time 0. All weights fade alike, so no tick changes this order."""
    config = field.config
    weight = pattern.strength * min(
        1 + config.access_bonus * pattern.access_count, config.access_cap
    )
    faded = config.decay_per_hour * field.hours_per_unit * pattern.accessed_at
    return -math.log(weight) - faded if weight else math.inf
