"""The `indexed` backend: a handle that holds no vectors, and scores only likely patterns.

Candidates come from Redis's vector set, from the handle's own terms and weights, and from what
no worker has projected yet. Those that could still be hits are fetched, and scored from their
payloads just as `exact` scores them.
"""

import functools
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from tracefield.client.handles import LiveHandle
from tracefield.core.arrays import Floats, Mask, Rows, Vectors
from tracefield.core.attention import hottest
from tracefield.core.passages import PassageIndex
from tracefield.core.payloads import PatternPayload, PayloadRef
from tracefield.core.ranking import Question, Ranker, Ranking, reached_by
from tracefield.core.state import State
from tracefield.projections.vectors import COSINE_ERROR, WIDENING, Neighbours, nearest
from tracefield.transport.steps import Steps

T = TypeVar("T")

# With fewer, faded neighbours crowd out a fresh pattern that is a little farther and scores best.
_FEWEST_NEIGHBOURS = 50


def rank(
    handle: LiveHandle,
    question: Question,
    ranker_for: Callable[[State, PassageIndex], Ranker],
    answer: Callable[[State, PassageIndex, Ranking], T],
) -> Steps[T]:
    """Rank, and call `answer` on the very state that was ranked."""
    over_fetch = yield from handle.replica.view(lambda state: state.settings.field.over_fetch)
    wanted = max(question.top_k * over_fetch, _FEWEST_NEIGHBOURS)
    neighbours = yield from nearest(handle.stream, question.vector, wanted)
    fetched: dict[int, Vectors | None] = {}
    lacking: list[PayloadRef] = []

    @functools.lru_cache(maxsize=1)
    def choose(state: State, index: PassageIndex, *_changing: int) -> tuple[Ranker, Mask | None]:
        ranker = ranker_for(state, index)
        return ranker, _candidates(ranker, neighbours, wanted)

    def attempt(state: State, index: PassageIndex) -> T | None:
        (ranker, chosen), field = choose(state, index, state.seq, neighbours.asked), state.field
        if chosen is None:
            return None
        refs = {row: field.patterns[row].payloads[-1] for row in np.flatnonzero(chosen).tolist()}
        lacking.extend(ref for ref in refs.values() if ref[0] not in fetched)
        if lacking:
            return None
        by_row = {
            row: vectors
            for row, (seq, _) in refs.items()
            if row in index.contents and (vectors := fetched[seq]) is not None
        }
        return answer(state, index, _ranking(ranker, by_row))

    # Another thread may fold between attempts, and then the candidates are chosen afresh.
    while (answered := (yield from handle.replica.view_passages(attempt, slow=True))) is None:
        if not lacking:
            neighbours = yield from nearest(
                handle.stream, question.vector, WIDENING * neighbours.asked
            )
        for (seq, _), payload in zip(lacking, (yield from handle.payloads(lacking)), strict=True):
            fetched[seq] = payload.matrix() if isinstance(payload, PatternPayload) else None
        lacking.clear()
    return answered


def _candidates(ranker: Ranker, neighbours: Neighbours, wanted: int) -> Mask | None:
    """The patterns to score, or None if filters leave too few of these neighbours."""
    field, eligible = ranker.field, ranker.eligible
    rows = field.rows_with(neighbours.payload_seqs)
    near = np.zeros(len(eligible), np.bool_)
    near[rows[rows >= 0]] = True
    held_back = near & ranker.held_back
    if np.count_nonzero(eligible) <= neighbours.asked:
        return eligible | held_back
    if not neighbours.is_everything and 2 * np.count_nonzero(near & eligible) < wanted:
        return None
    unprojected = field.born[: len(near)] > neighbours.seq
    chosen: Mask = held_back | (unprojected & (eligible | ranker.held_back))
    passages, reach = _in_reach(ranker, neighbours, rows)
    owners = ranker.index.owners[passages]
    chosen[owners[near[owners]]] = True
    is_left = ~chosen[owners]
    chosen[hottest(ranker.best_of(passages[is_left], reach[is_left]), wanted)] = True
    return chosen


def _in_reach(ranker: Ranker, neighbours: Neighbours, rows: Rows) -> tuple[Rows, Floats]:
    """The passages that could be hits, and the root of the highest score that each can have."""
    index = ranker.index
    is_held = np.array([row >= 0 and row in index.contents for row in rows.tolist()], np.bool_)
    rows, cosines = rows[is_held], neighbours.cosines[is_held]
    passages = index.first[rows] + neighbours.places[is_held]
    # No other passage is nearer than the farthest neighbour.
    farthest = neighbours.cosines.min(initial=1.0, keepdims=True)
    reach = ranker.similarity(farthest + COSINE_ERROR, ranker.lexical)
    reach[passages] = ranker.similarity(cosines + COSINE_ERROR, ranker.lexical[passages])
    reach *= ranker.roots.take(index.owners)
    surely = (
        ranker.similarity(cosines - COSINE_ERROR, ranker.lexical[passages]) * ranker.roots[rows]
    )
    needed = reached_by(ranker.question.top_k, ranker.best_of(passages, surely)[np.unique(rows)])
    passages = (reach > needed).nonzero()[0]
    return passages, reach[passages]


def _ranking(ranker: Ranker, by_row: dict[int, Vectors]) -> Ranking:
    if not by_row:
        return Ranking([], 0)
    index = ranker.index
    rows = sorted(by_row, key=index.first.__getitem__)
    passages = np.array([index.first[row] + n for row in rows for n in range(len(by_row[row]))])
    vectors, owners = np.concatenate([by_row[row] for row in rows]), index.owners[passages]
    eligible = ranker.eligible[owners]
    scores = ranker.score(passages[eligible], vectors[eligible])
    similarity = ranker.similarity(vectors @ ranker.question.vector, ranker.lexical[passages])
    return Ranking(scores, ranker.count_held_back(ranker.best_of(passages, similarity), scores))
