"""Resonance: which patterns a question finds, in what order, and which of them it reinforces.

Ranking has two stages. A rough product over every passage, with a known bound on its error,
narrows the field to those that could be hits. These are then scored in float64, so equal passages
tie exactly and a replay finds the same scores.
"""

from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from tracefield.core.arrays import Floats, Mask, Rows, Vectors
from tracefield.core.config import FieldConfig
from tracefield.core.events import pattern_number
from tracefield.core.field import FieldState
from tracefield.core.passages import PassageIndex
from tracefield.core.payloads import Score

# Room for float64's own rounding, when a bound is compared with a score.
_ROUNDING = 1e-12
# Orthogonal vectors, once rounded to float32, leave a cosine of up to about this.
_COSINE_NOISE = 1e-7
_SCORE = itemgetter(2)
# With this many, two hits seldom share a run.
_RUNS_PER_HIT = 12
# Scoring this many is quicker than narrowing them further.
_FEW_PASSAGES = 128


@dataclass(slots=True)
class Question:
    vector: Vectors
    terms: bytes
    lexical_weight: float
    top_k: int
    tags: list[str]
    from_agents: list[str]
    include_archived: bool


@dataclass(slots=True)
class Ranking:
    scores: list[Score]
    # Archived patterns that match at least as well as the weakest hit, or at all if hits are few.
    archived: int


def lexical_weight_for(config: FieldConfig, readable_share: float) -> float:
    """Lean on terms as far as the embedder cannot read the question's script."""
    if config.lexical_weight == 0 or readable_share == 1:
        return config.lexical_weight
    return 1 - readable_share * (1 - config.lexical_weight)


def to_reinforce(scores: list[Score], config: FieldConfig) -> list[int]:
    highest = max((score.similarity for score in scores), default=0.0)
    needed = max(config.reinforce_floor, config.reinforce_ratio * highest)
    return [score.pattern for score in scores if score.similarity >= needed]


class Ranker:
    """One question against one state of the field."""

    def __init__(
        self,
        field: FieldState,
        index: PassageIndex,
        question: Question,
        time: float,
        config: FieldConfig | None = None,
    ) -> None:
        self.field, self.index, self.question = field, index, question
        self.lexical = (
            index.lexical.scores(question.terms)
            if question.lexical_weight
            else np.zeros(index.size)
        )
        standing, count = field.standing(time, config), len(field.patterns)
        self.weights = standing.weights[:count]
        self.held_back = standing.held_back[:count]
        # The square root of a score is linear in similarity, so its error is easy to bound.
        self.roots = standing.roots[:count]
        if question.include_archived:
            self.roots = np.sqrt(self.weights) * field.live()
            self.held_back = np.zeros(count, np.bool_)
        if question.tags or question.from_agents:
            matching = field.matching(question.tags, question.from_agents)
            self.roots = self.roots * matching
            self.held_back = self.held_back & matching

    @property
    def eligible(self) -> Mask:
        """The patterns that may be hits."""
        return self.roots > 0

    def rank(self) -> Ranking:
        """Rank every passage, with the vectors that the index holds."""
        index = self.index
        cosines, error = index.store.cosines(self.question.vector)
        error *= 1 - self.question.lexical_weight
        rough = self.similarity(cosines, self.lexical)
        passages = self._contenders(rough, error)
        scores = self.score(passages, index.vectors.take(passages, axis=0))
        if not np.count_nonzero(self.held_back):
            return Ranking(scores, 0)
        best = self.best_of(slice(None), rough)
        in_doubt = self.held_back & (np.abs(best - self._least_match(scores)) <= error)
        passages = self._near_best(in_doubt.take(index.owners).nonzero()[0], rough, error)
        exact = self.similarity(self._cosines(index.vectors[passages]), self.lexical[passages])
        best[in_doubt] = self.best_of(passages, exact)[in_doubt]
        return Ranking(scores, self.count_held_back(best, scores))

    def best_of(self, passages: Rows | slice, values: Floats) -> Floats:
        """For each pattern, the highest of its values among these passages, or 0."""
        best = np.zeros(len(self.weights))
        np.maximum.at(best, self.index.owners[passages], values)
        return best

    def similarity(self, cosines: Floats | Vectors, lexical: Floats) -> Floats:
        share = self.question.lexical_weight
        similarity, alike = share * lexical, np.maximum(cosines, 0.0)
        alike *= 1 - share
        similarity += alike
        return similarity

    def score(self, passages: Rows, vectors: Vectors) -> list[Score]:
        """The top k among eligible patterns' `passages`, given in rising order with vectors."""
        field, top_k = self.field, self.question.top_k
        cosines, lexical = self._cosines(vectors), self.lexical.take(passages)
        similarity = self.similarity(cosines, lexical)
        rows = self.index.owners.take(passages)
        weights = self.weights.take(rows)
        values = similarity * similarity * weights
        columns = rows, passages, values, similarity, cosines, lexical, weights
        candidates = sorted(
            zip(*[c.tolist() for c in columns], strict=True), key=_SCORE, reverse=True
        )
        found: dict[int, tuple[float, int, Score]] = {}
        lowest = 0.0
        for row, passage, value, alike, cosine, shared, weight in candidates:
            # Past the top k, only a tie can still win a place.
            if value <= 0 or (value < lowest and len(found) >= top_k):
                break
            if row not in found:
                pattern, lowest = field.patterns[row], value
                score = Score(
                    pattern_number(pattern.content_hash),
                    passage - self.index.first.item(row),
                    value,
                    alike,
                    cosine,
                    shared,
                    weight,
                    field.strength.item(row),
                    int(field.access_count.item(row)),
                )
                found[row] = -value, pattern.seq, score
        return [score for _, _, score in sorted(found.values())[:top_k]]

    def count_held_back(self, best: Floats, scores: list[Score]) -> int:
        """`best` is each pattern's similarity."""
        return int(np.count_nonzero(best[self.held_back] >= self._least_match(scores)))

    def _least_match(self, scores: list[Score]) -> float:
        if len(scores) < self.question.top_k:
            return _COSINE_NOISE / 10
        return min(score.similarity for score in scores)

    def _cosines(self, vectors: Vectors) -> Floats:
        # Not BLAS, whose order of addition varies with the CPU.
        products = vectors.astype(np.float64)
        products *= self.question.vector.astype(np.float64)
        cosines: Floats = np.add.reduce(products, axis=1)
        cosines[np.abs(cosines) < _COSINE_NOISE] = 0.0
        return np.minimum(cosines, 1.0, out=cosines)

    def _contenders(self, rough: Floats, error: float) -> Rows:
        """The passages that could be hits, if each of `rough` is within `error`."""
        roots, top_k = self.roots.take(self.index.owners), self.question.top_k
        reach = rough * roots
        # No pattern is in two runs, so their peaks give a bar for the top k, sooner than a sort.
        peaks = np.maximum.reduceat(reach, self.index.cuts(_RUNS_PER_HIT * top_k))
        needed = reached_by(top_k, peaks) - 2 * error * np.maximum.reduce(roots, initial=0.0)
        passages: Rows = (reach >= needed if needed > 0 else roots > 0).nonzero()[0]
        if len(passages) <= _FEW_PASSAGES:
            return passages
        # The hits are few or weak, lie close together, or weigh far less than the heaviest.
        reach, margins = reach[passages], error * roots[passages]
        needed = reached_by(top_k, self.best_of(passages, reach - margins))
        return self._near_best(passages[reach + margins > needed], rough, error)

    def _near_best(self, passages: Rows, rough: Floats, error: float) -> Rows:
        """Those of these passages that could be their pattern's best."""
        own = rough[passages]
        best = self.best_of(passages, own)[self.index.owners[passages]]
        near: Rows = passages[own >= best - 2 * error]
        return near


def reached_by(count: int, values: Floats) -> float:
    """Just under the lowest of the `count` highest, or 0 if all are wanted. Reorders `values`."""
    if len(values) <= count:
        return 0.0
    values.partition(-count)
    return values.item(-count) * (1 - _ROUNDING)
