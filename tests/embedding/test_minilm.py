import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tracefield.core.errors import EmbeddingError
from tracefield.core.terms import forget_words
from tracefield.embedding import DEFAULT_MODEL, encoder_for
from tracefield.embedding.concurrency import Lazy
from tracefield.embedding.minilm import MiniLM

encoder = encoder_for(None)
NOTES = [f"Worker {n} restarted after its disk filled up. " * (1 + n % 9) for n in range(40)]


def test_a_paraphrase_is_nearer_than_another_subject():
    query = encoder.query_vector("Why can nobody sign in?")
    near, far = encoder.vectors(["Users are unable to log in.", "Bake the bread for an hour."])
    assert query @ near > 0.5
    assert query @ far < 0.15


def test_a_vector_does_not_depend_on_its_batch():
    texts = NOTES + NOTES[:3]
    alone = [encoder.query_vector(text) for text in texts]
    np.testing.assert_array_equal(encoder.vectors(texts), alone)


def test_the_tokenizer_neither_pads_nor_truncates():
    start = "the " * 140
    cats, taxes = encoder.vectors([start + "cats purr " * 30, start + "income tax " * 30])
    assert cats @ taxes < 0.9
    assert encoder.passages("é") == [(0, 1)]


def test_the_last_sentence_of_a_long_message_is_found():
    text = "".join(NOTES) * 7 + "The vault's password is kept in the blue folder."
    passages = [text[start:end] for start, end in encoder.passages(text)]
    cosines = encoder.vectors(passages) @ encoder.query_vector("Where is the vault password?")
    assert "blue folder" in passages[cosines.argmax()]


def test_a_query_is_read_past_the_models_window():
    start, fact = "".join(NOTES[:15]), "Cats purr when they are content. "
    (cats,) = encoder.vectors([fact])
    assert encoder.query_vector(start + fact * 40) @ cats > encoder.query_vector(start) @ cats + 0.1


@pytest.mark.parametrize("text", ["", " ", "\x00", "\u200b", "🙂", "[SEP]", "a" * 5000, "뷁" * 500])
def test_odd_text_has_a_unit_vector(text):
    assert np.linalg.norm(encoder.query_vector(text)) == pytest.approx(1)


def test_a_failure_on_any_thread_fails_the_job():
    with pytest.raises(EmbeddingError, match="failed to embed"):
        encoder.vectors([*NOTES, "\ud800", *NOTES])


@pytest.mark.parametrize(
    ("text", "share"),
    [
        ("plain", 1),
        ("Việt café", 1),
        ("12 → 13", 1),
        ("中文", 0),
        ("ab 中文!", 0.5),
        ("да abc", 0.6),
    ],
)
def test_the_readable_share_is_that_of_latin_letters(text, share):
    assert encoder.readable_share(text) == share


def test_threads_get_the_same_vectors():
    with ThreadPoolExecutor(8) as pool:
        vectors = list(pool.map(encoder.query_vector, NOTES))
    np.testing.assert_array_equal(vectors, encoder.vectors(NOTES))


def test_racing_threads_load_once():
    def load():
        threading.Event().wait(0.05)
        return object()

    lazy = Lazy(load)
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: lazy(), range(8)))) == 1


def test_a_forked_child_can_embed(fork_while_embedding):
    result = fork_while_embedding(DEFAULT_MODEL)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr


def test_libraries_load_only_when_needed_and_in_silence(run_python):
    encoder.query_vector("fills the cache")
    result = run_python(
        """
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
from tracefield.embedding import encoder_for
heavy = {"onnxruntime", "tokenizers", "huggingface_hub", "torch"}
encoder_for("some/model"), encoder_for(None).dim, encoder_for(None).passages("Short.")
assert not heavy & set(sys.modules)
encoder_for(None).query_vector("text")
assert heavy & set(sys.modules) == {"onnxruntime", "tokenizers"}
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize("seed", range(5))
def test_counting_word_by_word_agrees_with_the_tokenizer_and_keeps_no_erased_word(seed):
    model, draw = MiniLM(), random.Random(seed)
    pieces = [*" \n\t\r\x1c\x85\u00a0\u0301\u200b.#", "  ", "un", "able", "[SEP]", "北京", "x" * 60]
    for _ in range(200):
        text = "".join(draw.choices(pieces, k=12))
        assert model.count_tokens(text) == len(model._token_ids(text)) - 2, repr(text)
    assert model._count_word.cache_info().currsize
    forget_words()
    assert not model._count_word.cache_info().currsize
