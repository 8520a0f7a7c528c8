"""The field's numbers: which patterns exist, how strong they are, and when they were last used.

Their text and vectors are payloads and live in `passages`, so erasing them changes no past state.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tracefield.core.arrays import Floats, Mask, Rows, from_bytes, to_bytes, with_room
from tracefield.core.config import FieldConfig
from tracefield.core.events import Injected, Packed, pattern_number
from tracefield.core.labels import Labels, shared
from tracefield.core.outcome import Outcome
from tracefield.core.payloads import PayloadRef

GOAL_ROW = 0
# A weight never underflows to 0, so `include_archived` finds a pattern however old it is.
_LOWEST_EXPONENT = -500.0
_COLUMNS = ("strength", "injected_strength", "access_count", "accessed_at", "source")


class PatternState(Packed):
    content_hash: bytes
    seq: int  # The event that added it, or last brought it back.
    created_at: float
    contributors: Sequence[str]
    tags: Sequence[str]
    origin: str | None
    # Every stored copy of its content, the one in use last. Empty once erased.
    payloads: tuple[PayloadRef, ...]

    def __post_init__(self) -> None:
        # While a snapshot is decoded: copies that were dropped later would leave holes in memory.
        self.contributors, self.tags = shared(tuple(self.contributors)), shared(tuple(self.tags))


class FieldImage(Packed):
    patterns: list[PatternState]
    columns: list[bytes]


@dataclass(frozen=True, slots=True)
class Measure:
    stability: float
    organization: float
    mean_strength: float
    pattern_count: int
    active: int
    archived: int


@dataclass(slots=True)
class Standing:
    """What ranking needs of each pattern at one mission time. It may have spare rows."""

    time: float
    weights: Floats
    # The square root of the weight of a live pattern that is not archived, else 0.
    roots: Floats
    held_back: Mask


class FieldState:
    def __init__(self, config: FieldConfig, tick_seconds: float) -> None:
        self.config = config
        self.hours_per_unit = tick_seconds / 3600
        self.patterns: list[PatternState] = []
        self.rows: dict[int, int] = {}
        # One row a pattern, with spare rows at the end.
        self.strength = np.zeros(0)
        self.injected_strength = np.zeros(0)
        self.access_count = np.zeros(0)
        self.accessed_at = np.zeros(0)
        self.source = np.zeros(0)  # The seq of its payload while it is live, else 0.
        self.born = np.zeros(0)  # Each pattern's `seq` again, for comparing many at once.
        # Rises whenever `source` changes, so an index knows cheaply that it is current.
        self.revision = 0
        self._standing: Standing | None = None
        self._tagged, self._contributed = Labels(), Labels()

    def is_live(self, number: int) -> bool:
        row = self.rows.get(number)
        return row is not None and bool(self.source[row])

    def inject(
        self, event: Injected, seq: int, payload_digest: bytes | None, time: float
    ) -> Outcome:
        number = pattern_number(event.content_hash)
        row = self.rows.get(number)
        stored = () if row is None else self.patterns[row].payloads
        if row is not None and self.patterns[row].content_hash != event.content_hash:
            return Outcome.REFUSED
        if payload_digest is None and not stored:
            return Outcome.REFUSED  # Erased since its writer looked; the writer sends it whole.
        agent_id = event.agent_id or ""
        config = self.config
        strength = event.strength * config.agent_permeability.get(agent_id, config.permeability)
        copies = () if payload_digest is None else ((seq, payload_digest),)
        if row is not None and self.source[row]:
            outcome = Outcome.DEDUPLICATED
            self.patterns[row].payloads = copies + stored
            self.access_count[row] += 1
            self.strength[row] = max(self.strength[row], strength)
            self.injected_strength[row] = max(self.injected_strength[row], strength)
        else:
            outcome = Outcome.APPLIED
            fresh = PatternState(
                event.content_hash, seq, time, (), (), event.origin, stored + copies
            )
            row = self._place(number, fresh)
            self.access_count[row] = 0
            self.strength[row] = self.injected_strength[row] = strength
        self.accessed_at[row] = time
        self._reweigh(row, time)
        self._label(row, agent_id, event.tags)
        for superseded in event.supersedes:
            if superseded != number:
                self.retract(superseded)
        return outcome

    def reinforce(self, numbers: list[int], time: float) -> None:
        rows = [row for row in map(self.rows.get, numbers) if row is not None and self.source[row]]
        growth = 1 + self.config.co_access_bonus * (len(rows) - 1)
        for row in rows:
            self.access_count[row] += 1
            self.accessed_at[row] = time
            if len(rows) > 1:
                ceiling = self.config.co_access_cap * self.injected_strength[row]
                self.strength[row] = min(self.strength[row] * growth, ceiling)
            self._reweigh(row, time)

    def retract(self, number: int) -> None:
        if self.is_live(number):
            self.source[self.rows[number]] = 0
            self._standing = None
            self.revision += 1

    def erase(self, number: int) -> list[int]:
        """Retract a pattern and forget its payloads. Returns the events that carried them."""
        if number not in self.rows:
            return []
        self.retract(number)
        pattern = self.patterns[self.rows[number]]
        erased, pattern.payloads = pattern.payloads, ()
        return [seq for seq, _ in erased]

    def weights(self, time: float, config: FieldConfig | None = None) -> Floats:
        """Each pattern's weight, live or not. This is a read: its last bit is never folded."""
        config = config or self.config
        count = len(self.patterns)
        exponent = self.accessed_at[:count] - time
        exponent *= config.decay_per_hour * self.hours_per_unit
        weights: Floats = np.exp(np.maximum(exponent, _LOWEST_EXPONENT, out=exponent), out=exponent)
        access = self.access_count[:count] * config.access_bonus
        access += 1
        weights *= np.minimum(access, config.access_cap, out=access)
        weights *= self.strength[:count]
        return weights

    def standing(self, time: float, config: FieldConfig | None = None) -> Standing:
        """Kept current between ticks, so that a query need not weigh every pattern again."""
        if config is None and self._standing is not None and self._standing.time == time:
            return self._standing
        weights, live = self.weights(time, config), self.live()
        held_back = self.archived(weights, config) & live
        standing = Standing(time, weights, np.sqrt(weights) * (live ^ held_back), held_back)
        if config is None:
            self._standing = standing
        return standing

    def live(self) -> Mask:
        return self.source[: len(self.patterns)] > 0

    def rows_with(self, payload_seqs: Rows) -> Rows:
        """For each payload, the row of the live pattern that uses it, or -1."""
        count = len(self.patterns)
        # Rows are in order of birth, and have their birth's payload, unless they were brought back.
        rows = self.born[: count - 1].searchsorted(payload_seqs)
        if len(missed := (self.source[rows] != payload_seqs).nonzero()[0]):
            elsewhere = np.isin(self.source[:count], payload_seqs[missed]).nonzero()[0]
            row_of = dict(zip(self.source[elsewhere].tolist(), elsewhere.tolist(), strict=True))
            rows[missed] = [row_of.get(seq, -1) for seq in payload_seqs[missed].tolist()]
        return rows

    def archived(self, weights: Floats, config: FieldConfig | None = None) -> Mask:
        faded = weights < (config or self.config).archival_threshold
        faded[GOAL_ROW : GOAL_ROW + 1] = False
        return faded

    def matching(self, tags: list[str], from_agents: list[str]) -> Mask:
        """The live patterns that have all of `tags` and, if given, any of `from_agents`."""
        mask = self.live()
        for tag in tags:
            mask &= self._tagged.mask([tag], len(mask))
        if from_agents:
            mask &= self._contributed.mask(from_agents, len(mask))
        return mask

    def measure(self, time: float) -> Measure:
        weights, live = self.weights(time), self.live()
        capped = np.minimum(weights[live], 1.0)
        mean = float(capped.mean()) if len(capped) else 0.0
        # Scaling first keeps the squares of long-faded weights from underflowing.
        organization = max(0.0, 1 - float((capped / mean).std())) if mean else 0.0
        archived = int(np.count_nonzero(self.archived(weights) & live))
        return Measure(
            stability=0.6 * mean + 0.4 * organization,
            organization=organization,
            mean_strength=mean,
            pattern_count=len(capped),
            active=len(capped) - archived,
            archived=archived,
        )

    def image(self) -> FieldImage:
        count = len(self.patterns)
        return FieldImage(
            self.patterns, [to_bytes(getattr(self, column)[:count]) for column in _COLUMNS]
        )

    def restore(self, image: FieldImage) -> None:
        self.patterns = image.patterns
        for column, data in zip(_COLUMNS, image.columns, strict=True):
            setattr(self, column, from_bytes(data, np.float64))
        self.born = np.array([pattern.seq for pattern in self.patterns], np.float64)
        for row, pattern in enumerate(self.patterns):
            self.rows[pattern_number(pattern.content_hash)] = row
            pattern.contributors = self._contributed.attach(row, (), pattern.contributors)
            pattern.tags = self._tagged.attach(row, (), pattern.tags)
        self.revision += 1

    def _reweigh(self, row: int, time: float) -> None:
        """For a live pattern that was accessed just now, and so has not decayed."""
        standing, config = self._standing, self.config
        if standing is None or standing.time != time:
            return
        if row == len(standing.weights):
            standing.weights = with_room(standing.weights, row + 1)
            standing.roots = with_room(standing.roots, row + 1)
            standing.held_back = with_room(standing.held_back, row + 1)
        access = min(self.access_count.item(row) * config.access_bonus + 1, config.access_cap)
        standing.weights[row] = weight = access * self.strength.item(row)
        standing.held_back[row] = faded = weight < config.archival_threshold and row != GOAL_ROW
        standing.roots[row] = 0.0 if faded else math.sqrt(weight)

    def _place(self, number: int, pattern: PatternState) -> int:
        """Make `pattern` live, in a new row or in the one that it had before it was retracted."""
        row = self.rows.setdefault(number, len(self.patterns))
        if row == len(self.patterns):
            self.patterns.append(pattern)
            if row == len(self.source):
                for column in (*_COLUMNS, "born"):
                    setattr(self, column, with_room(getattr(self, column), row + 1))
        else:
            self._contributed.detach(row, self.patterns[row].contributors)
            self._tagged.detach(row, self.patterns[row].tags)
            self.patterns[row] = pattern
        self.source[row], self.born[row] = pattern.payloads[-1][0], pattern.seq
        self.revision += 1
        return row

    def _label(self, row: int, agent_id: str, tags: list[str]) -> None:
        pattern = self.patterns[row]
        pattern.contributors = self._contributed.attach(row, pattern.contributors, [agent_id])
        pattern.tags = self._tagged.attach(row, pattern.tags, tags)
