import base64
import random
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracefield.embedding.minilm import MiniLM
from tracefield.embedding.passages import PASSAGE_TOKENS, cut_passages, estimate_tokens

PROSE = " ".join(f"Worker {n} restarted after its disk filled up overnight." for n in range(200))
CHINESE = "服务器在夜间重新启动，因为磁盘已经写满了。" * 200
TEXTS = {
    "prose": PROSE,
    "chinese": CHINESE,
    "korean": "서버가 밤새 다시 시작되었습니다 " * 300,
    "code": "def area(w, h):\n    return {'m2': w[0] * h.max()}\n\n" * 200,
    "base64": base64.b64encode(random.Random(0).randbytes(9000)).decode(),
    "one word": "a" * 20_000,
    "dots": "." * 5000,
    "emoji": "🙂" * 5000,
}


@pytest.fixture(scope="module", params=["model", "estimate"])
def count_tokens(request):
    return MiniLM().count_tokens if request.param == "model" else estimate_tokens


@pytest.mark.parametrize("kind", TEXTS)
def test_passages_fit_overlap_and_cover_the_text(kind, count_tokens):
    text = TEXTS[kind]
    spans = cut_passages(text, count_tokens)
    assert len(spans) > 1
    assert (spans[0][0], spans[-1][1]) == (0, len(text))
    assert all(a[0] < b[0] < a[1] < b[1] for a, b in pairwise(spans))
    assert max(count_tokens(text[start:end]) for start, end in spans) <= PASSAGE_TOKENS
    assert sum(end - start for start, end in spans) < 1.7 * len(text)


@pytest.mark.parametrize(("text", "stop"), [(PROSE, "."), (CHINESE, "。")], ids=["en", "zh"])
def test_passages_are_well_filled_and_end_with_a_sentence(text, stop, count_tokens):
    passages = [text[start:end] for start, end in cut_passages(text, count_tokens)]
    assert all(passage.rstrip().endswith(stop) for passage in passages)
    assert min(map(count_tokens, passages[:-1])) > 0.7 * PASSAGE_TOKENS


def test_a_paragraph_break_beats_a_later_full_stop():
    paragraph = "The disk is full. " * 25 + "\n\n"
    assert cut_passages(paragraph * 3)[0] == (0, len(paragraph))


def test_short_text_is_one_passage_without_counting():
    assert cut_passages("The disk is full.", count_tokens=None) == [(0, 17)]


def test_a_long_blank_run_makes_no_blank_passage():
    text = " " * 9000 + PROSE[:900] + "\n" * 9000 + PROSE[:900] + " " * 9000
    assert all(text[start:end].strip() for start, end in cut_passages(text))


@pytest.mark.parametrize("kind", TEXTS)
def test_each_character_is_counted_a_bounded_number_of_times(kind):
    counted = []

    def count_tokens(window):
        counted.append(len(window))
        return estimate_tokens(window)

    text = TEXTS[kind] * 5
    cut_passages(text, count_tokens)
    assert sum(counted) < 20 * len(text)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    st.lists(
        st.tuples(st.text(" \n.,a中é-\u200b", min_size=1, max_size=6), st.integers(1, 400)),
        min_size=1,
        max_size=8,
    )
)
def test_no_character_of_any_text_is_left_out(runs):
    text = "".join(piece * times for piece, times in runs)
    spans = cut_passages(text)
    assert (spans[0][0], spans[-1][1]) == (0, len(text))
    assert all(a[0] < b[0] <= a[1] < b[1] for a, b in pairwise(spans))
    assert all(estimate_tokens(text[start:end]) <= PASSAGE_TOKENS for start, end in spans)
