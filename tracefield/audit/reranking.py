"""Ranking a recorded query again, against the state that it saw."""

import math
from dataclasses import dataclass

import numpy as np

from tracefield.core.arrays import from_bytes
from tracefield.core.events import Queried, pattern_id
from tracefield.core.passages import PassageIndex
from tracefield.core.payloads import QueryPayload, Score
from tracefield.core.ranking import Question, Ranker, to_reinforce
from tracefield.core.state import State

# Far above the last bits in which CPUs differ, and far below any difference that matters.
_NEAR = 1e-6
# The values of a hit that no other pattern's text bears on.
_OWN_VALUES = ("cosine", "weight", "strength", "access_count")
_VALUES = (*_OWN_VALUES, "lexical", "similarity", "score")


@dataclass(frozen=True, slots=True)
class Verdict:
    fault: str | None
    # False if text that the query was ranked against is gone, so only a part could be checked.
    is_whole: bool


def question_of(event: Queried, payload: QueryPayload) -> Question:
    return Question(
        from_bytes(payload.vector, np.float32),
        payload.terms,
        event.lexical_weight,
        event.top_k,
        event.tags,
        event.from_agents,
        event.include_archived,
    )


def lacks_text(state: State, index: PassageIndex) -> bool:
    """Whether some pattern that was live in `state` has been erased since."""
    return len(index.contents) < int(np.count_nonzero(state.field.live()))


def judge(state: State, index: PassageIndex, event: Queried, payload: QueryPayload) -> Verdict:
    ranker = Ranker(state.field, index, question_of(event, payload), state.time)
    recorded, rows = payload.scores, state.field.rows
    # Every passage counts toward the idf, so with a lexical part one erasure touches all scores.
    is_whole = not lacks_text(state, index) or not (
        event.lexical_weight
        or event.left_out
        or any(rows.get(number) not in index.contents for number in event.hits)
    )
    if event.reinforced and event.reinforced != to_reinforce(recorded, state.settings.field):
        return Verdict("it reinforced other hits than its scores call for", is_whole)
    # The indexed backend's candidates are approximate, so only its scores can be held to account.
    ranked = ranker.rank().scores if is_whole and event.backend == "exact" else None
    fault = None
    if ranked is None or ranked[: len(recorded)] != recorded:
        faults = (_misscored(ranker, hit, _VALUES if is_whole else _OWN_VALUES) for hit in recorded)
        fault = next(filter(None, faults), None)
    if fault is None and ranked is not None:
        fault = _misranked(ranked, recorded, event.left_out)
    return Verdict(fault, is_whole)


def _misscored(ranker: Ranker, hit: Score, values: tuple[str, ...]) -> str | None:
    index, row = ranker.index, ranker.field.rows.get(hit.pattern)
    shown = f"it shows the pattern {pattern_id(hit.pattern)}"
    if row is None or not ranker.eligible[row]:
        return f"{shown}, which it could not have found"
    if row not in index.contents:
        return None
    if not 0 <= hit.passage < len(index.contents[row].spans):
        return f"{shown} with a passage that it does not have"
    passages = np.array([index.first[row] + hit.passage])
    scores = ranker.score(passages, index.vectors[passages])
    if not scores:
        return f"{shown}, which does not match it"
    for name in values:
        was, due = getattr(hit, name), getattr(scores[0], name)
        if not _is_near(was, due):
            return f"{shown} with the {name} {was:.6g}, where ranking again gives {due:.6g}"
    return None


def _misranked(ranked: list[Score], recorded: list[Score], left_out: int) -> str | None:
    count = len({hit.pattern for hit in recorded}) + left_out
    if count != len(ranked) or len(recorded) + left_out != count:
        return f"it has {count} hits, where ranking again gives {len(ranked)}"
    for place, (was, due) in enumerate(zip(recorded, ranked, strict=False), 1):
        if not math.isclose(was.score, due.score, rel_tol=_NEAR):
            return (
                f"its hit {place} is {pattern_id(was.pattern)}, where ranking again gives "
                f"{pattern_id(due.pattern)}"
            )
    return None


def _is_near(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=_NEAR, abs_tol=1e-12)
