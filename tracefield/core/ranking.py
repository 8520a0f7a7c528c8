"""Resonance: which patterns a question finds, in what order, and which of them it reinforces.

Ranking has two stages. A fast product over every passage, whose last bits depend on the CPU and
on a row's position, narrows the field to a shortlist. The shortlist is then scored in float64,
so equal passages tie exactly and a replay finds the same scores.
"""

from dataclasses import dataclass

import numpy as np

from tracefield.core.arrays import Floats, Rows, Vectors
from tracefield.core.config import FieldConfig
from tracefield.core.events import pattern_number
from tracefield.core.field import FieldState
from tracefield.core.passages import PassageIndex
from tracefield.core.payloads import Score

# Bounds the error of a float32 product of unit vectors.
_ROUGH_ERROR = 1e-4
# Orthogonal vectors, once rounded to float32, leave a cosine of up to about this.
_COSINE_NOISE = 1e-7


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
        self.weights = field.weights(time, config)
        self.eligible = field.matching(question.tags, question.from_agents)
        self.held_back = field.archived(self.weights, config)
        self.held_back &= self.eligible
        if question.include_archived:
            self.held_back[:] = False
        self.eligible ^= self.held_back

    def rank(self) -> Ranking:
        """Rank every passage, with the vectors that the index holds."""
        vectors = self.index.vectors
        rough = self.similarity(np.vecdot(vectors, self.question.vector), self.lexical)
        best = np.zeros(len(self.weights))
        np.maximum.at(best, self.index.owners, rough)
        passages = self._shortlist(rough, best)
        scores = self.score(passages, vectors[passages])
        return Ranking(scores, self.count_held_back(best, scores))

    def similarity(self, cosines: Floats | Vectors, lexical: Floats) -> Floats:
        share = self.question.lexical_weight
        similarity: Floats = np.maximum(cosines, 0.0, dtype=np.float64)
        similarity *= 1 - share
        similarity += share * lexical
        return similarity

    def score(self, passages: Rows, vectors: Vectors) -> list[Score]:
        """The top k among eligible patterns' `passages`, given in rising order with vectors."""
        field = self.field
        cosines = np.multiply(vectors, self.question.vector, dtype=np.float64).sum(axis=1)
        cosines[np.abs(cosines) < _COSINE_NOISE] = 0.0
        np.minimum(cosines, 1.0, out=cosines)
        lexical = self.lexical[passages]
        similarity = self.similarity(cosines, lexical)
        rows = self.index.owners[passages]
        weights = self.weights[rows]
        values = np.array(
            [similarity * similarity * weights, similarity, cosines, lexical, weights]
        )
        best: dict[int, tuple[list[float], int]] = {}
        for row, passage, value in zip(
            rows.tolist(), passages.tolist(), values.T.tolist(), strict=True
        ):
            if value[0] > (best[row][0][0] if row in best else 0.0):
                best[row] = value, passage
        order = sorted(best, key=lambda row: (-best[row][0][0], field.patterns[row].seq))
        scores = []
        for row in order[: self.question.top_k]:
            (score, alike, cosine, shared, weight), passage = best[row]
            scores.append(
                Score(
                    pattern_number(field.patterns[row].content_hash),
                    passage - self.index.first[row],
                    score,
                    alike,
                    cosine,
                    shared,
                    weight,
                    field.strength.item(row),
                    int(field.access_count.item(row)),
                )
            )
        return scores

    def count_held_back(self, best: Floats, scores: list[Score]) -> int:
        """`best` is each pattern's similarity."""
        if not self.held_back.any():
            return 0
        needed = _COSINE_NOISE
        if len(scores) == self.question.top_k:
            needed = max(needed, min(score.similarity for score in scores) - _ROUGH_ERROR)
        return int(np.count_nonzero(best[self.held_back] >= needed))

    def _shortlist(self, rough: Floats, best: Floats) -> Rows:
        """The passages that could be a hit's best, whatever the error in `rough`."""
        # The square root of a score is linear in similarity, so its error is easy to bound.
        scale = np.sqrt(self.weights)
        scale *= self.eligible
        reach = best * scale
        beyond = len(reach) - self.question.top_k
        needed = 0.0
        if beyond > 0:
            kth = float(np.partition(reach, beyond)[beyond])
            needed = max(0.0, kth - 2 * _ROUGH_ERROR * float(scale.max()))
        owners = self.index.owners
        passages = (reach > needed).take(owners).nonzero()[0]
        near_best: Rows = passages[rough[passages] >= best[owners[passages]] - 2 * _ROUGH_ERROR]
        return near_best
