"""Why a query's hits ranked where they did, and why the nearest others did not."""

import dataclasses
from dataclasses import dataclass
from typing import Literal

from tracefield.audit.reranking import lacks_text, question_of
from tracefield.core.config import FieldConfig
from tracefield.core.errors import DamagedLog
from tracefield.core.events import Queried, Read, Record, pattern_id
from tracefield.core.passages import PassageIndex
from tracefield.core.payloads import QueryPayload, Score
from tracefield.core.ranking import Ranker
from tracefield.core.state import State

Reason = Literal["outranked", "left_out", "archived", "filtered", "not_a_candidate"]
# Under these a weight is the pattern's strength, so what has faded is found by its likeness.
_UNFADING = FieldConfig(decay_per_hour=0, access_bonus=0)
_UNSURE: tuple[Reason, str] = (
    "outranked",
    "it scored too low or did not fit the budget; with text erased, the log cannot say which",
)


@dataclass(slots=True)
class ScoreParts:
    """score = similarity² · weight, and weight = strength · decay · access.

    `agent_id` wrote the pattern. `passage` is None once erased.
    """

    id: str
    agent_id: str
    passage: str | None
    score: float
    similarity: float
    cosine: float
    lexical: float
    weight: float
    strength: float
    decay: float
    access: float
    access_count: int
    reinforced: bool


@dataclass(slots=True)
class NearMiss(ScoreParts):
    reason: Reason
    why: str


@dataclass(slots=True)
class QueryExplanation:
    """`ranked_at` is the last event that the query saw, and `time` was mission time then."""

    seq: int
    at: float
    agent_id: str | None
    text: str
    ranked_at: int
    time: float
    backend: str
    lexical_weight: float
    top_k: int
    tags: list[str]
    from_agents: list[str]
    include_archived: bool
    hits: list[ScoreParts]
    near_misses: list[NearMiss]
    # True if text that it was ranked against has been erased, which shifts the near misses.
    partial: bool
    # Hits that did not fit a budget. If not even the best did, `excerpt` is what was shown of it.
    left_out: int
    excerpt: str | None


class QueryExplainer:
    """`state` and `index` are as the query saw them."""

    def __init__(self, state: State, index: PassageIndex, event: Queried, payload: QueryPayload):
        self._state, self._index, self._event, self._payload = state, index, event, payload
        self._weights = state.field.weights(state.time)
        self._archived = state.field.archived(self._weights)

    def explain(self, record: Record, most_misses: int, cut: Read | None) -> QueryExplanation:
        event = self._event
        hits = [self._parts(score) for score in self._payload.scores]
        return QueryExplanation(
            record.seq,
            record.at / 1e6,
            event.agent_id,
            self._payload.text,
            event.ranked_at,
            self._state.time,
            event.backend,
            event.lexical_weight,
            event.top_k,
            event.tags,
            event.from_agents,
            event.include_archived,
            hits,
            self._near_misses(hits, most_misses) if most_misses else [],
            lacks_text(self._state, self._index),
            event.left_out,
            None if cut is None else self._excerpt(cut),
        )

    def _excerpt(self, cut: Read) -> str | None:
        row = self._state.field.rows.get(cut.pattern)
        content = None if row is None else self._index.contents.get(row)
        return content.text[cut.start : cut.end] if content else None

    def _near_misses(self, hits: list[ScoreParts], most: int) -> list[NearMiss]:
        """The next in rank, and then those as alike as a hit that weight or a filter kept out."""
        state, event = self._state, self._event
        question = question_of(event, self._payload)
        question.top_k += most
        ranked = Ranker(state.field, self._index, question, state.time).rank().scores
        next_in_rank = [score for score in ranked if score.pattern not in event.hits][:most]
        question.tags, question.from_agents, question.include_archived = [], [], True
        alike = Ranker(state.field, self._index, question, state.time, _UNFADING).rank().scores
        taken = {*event.hits, *(score.pattern for score in next_in_rank)}
        needed = min(hit.similarity for hit in hits) if len(hits) == event.top_k else 0.0
        kept_out = [s for s in alike if s.pattern not in taken and s.similarity >= needed][:most]
        misses, is_sure = [], not (event.left_out and lacks_text(state, self._index))
        for place, score in enumerate(next_in_rank + kept_out):
            parts = self._parts(score)
            is_left_out = place < min(event.left_out, len(next_in_rank))
            lost = _lost(parts, hits, event, is_left_out) if is_sure else _UNSURE
            verdict = self._barred(score) or lost
            misses.append(NearMiss(*dataclasses.astuple(parts), *verdict))  # type: ignore[call-arg]
        return misses

    def _parts(self, score: Score) -> ScoreParts:
        field, config = self._state.field, self._state.settings.field
        row = field.rows.get(score.pattern)
        if row is None:
            raise DamagedLog(f"a query shows the unknown {pattern_id(score.pattern)}; run verify")
        content, weight = self._index.contents.get(row), self._weights.item(row)
        is_readable = content is not None and 0 <= score.passage < len(content.spans)
        strength, count = field.strength.item(row), int(field.access_count.item(row))
        access = min(1 + config.access_bonus * count, config.access_cap)
        return ScoreParts(
            pattern_id(score.pattern),
            field.patterns[row].contributors[0],
            content.passage(score.passage) if content and is_readable else None,
            score.similarity * score.similarity * weight,
            score.similarity,
            score.cosine,
            score.lexical,
            weight,
            strength,
            weight / (strength * access) if strength else 1.0,
            access,
            count,
            score.pattern in self._event.reinforced,
        )

    def _barred(self, score: Score) -> tuple[Reason, str] | None:
        event, field = self._event, self._state.field
        row = field.rows[score.pattern]
        pattern = field.patterns[row]
        if lacking := [tag for tag in event.tags if tag not in pattern.tags]:
            return "filtered", f"it lacks the tag {lacking[0]!r}"
        if event.from_agents and not set(event.from_agents) & set(pattern.contributors):
            return "filtered", "none of from_agents wrote it"
        if self._archived[row] and not event.include_archived:
            threshold = self._state.settings.field.archival_threshold
            return "archived", f"its weight, {self._weights[row]:.3g}, was below {threshold:g}"
        return None


def _lost(
    miss: ScoreParts, hits: list[ScoreParts], event: Queried, is_left_out: bool
) -> tuple[Reason, str]:
    if is_left_out:
        return "left_out", "it did not fit the caller's budget"
    if event.left_out and not hits:
        return "outranked", "it scored below the hits that did not fit the budget"
    if len(hits) + event.left_out < event.top_k or miss.score > hits[-1].score:
        if event.backend != "exact":
            return "not_a_candidate", "the index did not offer it"
        return "outranked", "it scored lower before other text was erased"
    last = hits[-1]
    if miss.score == last.score:
        return "outranked", "it tied with the last hit, which is the earlier pattern"
    shortfalls = {
        factor: (getattr(miss, factor) / (getattr(last, factor) or 1)) ** power
        for factor, power in (("similarity", 2), ("strength", 1), ("decay", 1), ("access", 1))
    }
    factor = min(shortfalls, key=shortfalls.__getitem__)
    return "outranked", (
        f"it scored below the last hit, most of all by its {factor}: "
        f"{getattr(miss, factor):.3g} against {getattr(last, factor):.3g}"
    )
