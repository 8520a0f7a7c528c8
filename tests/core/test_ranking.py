"""The 8-bit stage only narrows: the hits are those of scoring every passage in full."""

import subprocess
import sys

import numpy as np
import pytest

from tracefield import FieldConfig
from tracefield.core.events import Injected, pattern_number
from tracefield.core.field import FieldState
from tracefield.core.lexical import LexicalIndex
from tracefield.core.passages import PassageIndex
from tracefield.core.payloads import PatternPayload, digest_of
from tracefield.core.ranking import Question, Ranker
from tracefield.core.terms import terms_of
from tracefield.core.vectors import FEWEST_ROWS, VectorStore


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


@pytest.mark.parametrize("dim", [1, 3, 64, 385, 4096])
def test_the_rough_cosines_stay_within_their_bound(dim):
    draw = np.random.default_rng(dim)
    # Equal magnitudes make the largest integer products, and one outlier the coarsest steps.
    kinds = [draw.normal(size=(FEWEST_ROWS, dim)), draw.choice([-1.0, 1.0], (FEWEST_ROWS, dim))]
    vectors = unit(np.concatenate([*kinds, draw.standard_cauchy((2 * FEWEST_ROWS + 9, dim))]))
    store = VectorStore(dim)
    for part in np.split(vectors, [100, 100, len(vectors) - 9]):
        store.add(part)
        cosines, error = store.cosines(vectors[0])
        assert np.abs(cosines - store.matrix @ vectors[0]).max() <= error
    for question in vectors[:: FEWEST_ROWS // 2]:
        cosines, error = store.cosines(question)
        assert np.abs(cosines - vectors @ question).max() <= error < 0.3
    store.clear(FEWEST_ROWS - 2, FEWEST_ROWS + 2)
    assert not store.cosines(vectors[0])[0][FEWEST_ROWS - 2 : FEWEST_ROWS + 2].any()


@pytest.mark.parametrize("kept", ["serial", "haswell"])
def test_the_bound_holds_with_an_older_cpus_kernels(kept):
    code = f"""
import numkong
for name, present in numkong.get_capabilities().items():
    if present and name not in ("serial", {kept!r}):
        numkong.disable_capability(name)
from tests.core.test_ranking import test_the_rough_cosines_stay_within_their_bound as check
check(385)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("seed", range(8))
def test_ranking_equals_scoring_everything_as_the_field_changes(seed):
    draw = np.random.default_rng(seed)
    config = FieldConfig(decay_per_hour=0.3)
    field, index, time, payloads = FieldState(config, 3600), PassageIndex(48), 0.0, {}
    centre = draw.normal(size=48) * draw.choice([0, 3])  # A tight cluster makes many near-ties.
    for _ in range(25):
        for _ in range(draw.choice([3, 240])):
            seq, count = len(payloads) + 1, draw.choice([1, 1, 4])
            vectors = unit(centre + draw.normal(size=(count, 48))).tobytes()
            terms = [draw.integers(0, 40, 5).tobytes() for _ in range(count)]
            payloads[seq] = PatternPayload(None, "", [(0, 0)] * count, vectors, terms)
            strength, tag = draw.choice([1, 0.5, 0.01]), str(draw.integers(3))
            event = Injected("a", digest_of(bytes(seq)), strength, [tag], [], None)
            field.inject(event, seq, b"digest", time)
        if draw.random() < 0.3:
            field.retract(pattern_number(digest_of(bytes(int(draw.integers(1, len(payloads)))))))
        time += draw.choice([0, 0, 0, 2])
        index.add([(row, row + 1, payloads[row + 1]) for row in index.follow(field)])
        question = Question(
            unit(centre + draw.normal(size=48)),
            draw.integers(0, 60, 3).tobytes(),
            draw.choice([0, 0.4, 1]),
            int(draw.choice([1, 10, 5000])),
            ["1"] * draw.integers(2),
            [],
            draw.random() < 0.3,
        )
        ranking = Ranker(field, index, question, time).rank()

        # With a config of its own, a ranker weighs every pattern afresh.
        plain = Ranker(field, index, question, time, config)
        passages = np.flatnonzero(plain.eligible[index.owners])
        assert ranking.scores == plain.score(passages, index.vectors[passages])
        cosines = index.vectors.astype(float) @ question.vector.astype(float)
        best = np.zeros(len(field.patterns))
        np.maximum.at(best, index.owners, plain.similarity(cosines, plain.lexical))
        assert ranking.archived == plain.count_held_back(best, ranking.scores)
        field.reinforce([score.pattern for score in ranking.scores[:3]], time)


@pytest.mark.parametrize("likely", ["all", "some", "none"])
def test_removed_passages_leave_the_terms_as_if_never_added(likely):
    kept = [terms_of(text) for text in ("the cache is stale", "the the lock", "a stale lock")]
    gone = [terms_of("the stale stale token"), terms_of("token cache")]
    changed, fresh = LexicalIndex(), LexicalIndex()
    changed.add([kept[0], *gone, *kept[1:]])
    fresh.add(kept)
    changed.remove(1, 3, {"all": b"".join(gone), "some": gone[1] + kept[1], "none": b""}[likely])
    question = terms_of("the stale token cache")
    first, *others = fresh.scores(question).tolist()
    assert changed.scores(question).tolist() == [first, 0, 0, *others]


def test_a_payload_leads_to_its_row_after_retractions_and_revivals():
    field, hashes = FieldState(FieldConfig(), 10), [digest_of(bytes(n)) for n in range(6)]
    for seq, content in enumerate([0, 1, 2, 3, 4, 5], 1):
        field.inject(Injected("a", hashes[content], 1, [], [], None), seq, b"digest", 0)
    for content in (1, 2, 4):
        field.retract(pattern_number(hashes[content]))
    field.inject(Injected("a", hashes[1], 1, [], [], None), 10, None, 0)
    field.inject(Injected("a", hashes[2], 1, [], [], None), 11, b"another copy", 0)
    rows = field.rows_with(np.array([1, 2, 3, 4, 5, 6, 11, 99]))
    assert rows.tolist() == [0, 1, -1, 3, -1, 5, 2, -1]
