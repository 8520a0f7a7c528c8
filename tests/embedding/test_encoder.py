import sys
from types import SimpleNamespace

import numpy as np
import pytest

from tracefield.core.errors import EmbeddingError, InvalidInput
from tracefield.embedding import DEFAULT_MODEL, encoder_for


def count_letters(texts):
    return [[text.count("a"), text.count("z")] for text in texts]


def embedder(**parts):
    return SimpleNamespace(**{"name": "letters", "dim": 2, "embed": count_letters} | parts)


def test_named_models_are_shared_and_objects_are_not_mistaken_for_them():
    default = encoder_for(None)
    assert default is encoder_for(DEFAULT_MODEL)
    assert (default.name, default.dim, default.by_name) == (DEFAULT_MODEL, 384, True)
    assert encoder_for("some/model") is encoder_for("some/model")
    assert not encoder_for(embedder(name=DEFAULT_MODEL)).by_name


def test_a_relative_folder_is_named_by_its_full_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert encoder_for("./model").name == str(tmp_path / "model")


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(EmbeddingError, match=r'pip install "\.\[sentence-transformers\]"'):
        encoder_for("some/model").vectors(["text"])


@pytest.mark.parametrize(
    ("candidate", "message"),
    [
        (object(), "has no name or dim or embed"),
        (SimpleNamespace, "pass an instance"),
        ("", "name must be"),
        (embedder(name=7), "name must be"),
        (embedder(name="a\nb"), "name must be"),
        (embedder(dim=0), "not 0"),
        (embedder(dim=2.0), "not 2.0"),
        (embedder(dim=True), "not True"),
        (embedder(dim=10**6), "not 1000000"),
        (embedder(embed=None), "embed must be a method"),
        (embedder(passages=[(0, 1)]), "passages must be a method"),
    ],
)
def test_what_is_not_an_embedder_is_refused(candidate, message):
    with pytest.raises(InvalidInput, match=message):
        encoder_for(candidate)


def test_lists_become_unit_rows_in_order():
    counts = np.arange(2500)
    vectors = encoder_for(embedder(dim=np.int64(2))).vectors(["a" * n + "z" for n in counts])
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-6)
    np.testing.assert_allclose(vectors[:, 0] / vectors[:, 1], counts, rtol=1e-6)


def test_no_texts_need_no_embedding():
    assert encoder_for(embedder(embed=lambda texts: 1 / 0)).vectors([]).shape == (0, 2)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int8])
def test_the_users_array_is_left_alone(dtype):
    kept = np.array([[90, 120]], dtype=dtype)
    vectors = encoder_for(embedder(embed=lambda texts: kept)).vectors(["text"])
    np.testing.assert_allclose(vectors, [[0.6, 0.8]], rtol=1e-6)
    assert kept.tolist() == [[90, 120]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1, 1]], r"shape \(1, 2\)"),
        ([[1, 1, 1], [1, 1, 1]], r"shape \(2, 3\)"),
        ([1, 1], r"shape \(2,\)"),
        ([[1, 1], [1]], "failed to embed"),
        ([[1, 1], [0, 0]], "zero vector for 'second'"),
        ([[1, 1], [np.nan, 1]], "not finite for 'second'"),
        ([[np.inf, 1], [1, 1]], "not finite for 'first'"),
        ([[1j, 1], [1, 1]], "real numbers"),
        ([["1", "1"], ["1", "1"]], "real numbers"),
        (None, "real numbers"),
    ],
)
def test_vectors_that_cannot_be_stored_are_refused(rows, message):
    with pytest.raises(EmbeddingError, match=message):
        encoder_for(embedder(embed=lambda texts: rows)).vectors(["first", "second"])


@pytest.mark.parametrize(
    ("part", "method"),
    [("embed", "query_vector"), ("passages", "passages"), ("readable_share", "readable_share")],
)
def test_a_users_exception_becomes_an_embedding_error(part, method):
    encoder = encoder_for(embedder(**{part: lambda text: 1 / 0}))
    with pytest.raises(EmbeddingError, match=r"'letters'.*ZeroDivisionError") as caught:
        getattr(encoder, method)("text")
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_a_users_spans_are_kept_as_plain_ordered_pairs():
    spans = encoder_for(embedder(passages=lambda text: np.array([[5, 8], [0, 3]]))).passages(
        "one. two."
    )
    assert spans == [(0, 3), (5, 8)]
    assert type(spans[0][0]) is int


@pytest.mark.parametrize(
    ("spans", "message"),
    [
        ([], "no passage"),
        ([(0, 99)], r"\(0, 99\)"),
        ([(-1, 7)], r"\(-1, 7\)"),
        ([(0, 7), (3, 3)], r"\(3, 3\)"),
        ([(0, 3)], "leave out 'two'"),
        ([(4, 7)], "leave out 'one'"),
        ([(0.0, 7.0)], "failed to cut"),
        (["one", "two"], "failed to cut"),
    ],
)
def test_faulty_spans_are_refused(spans, message):
    with pytest.raises(EmbeddingError, match=message):
        encoder_for(embedder(passages=lambda text: spans)).passages("one two")


def test_a_short_query_reaches_embed_as_given():
    seen = []

    def embed(texts):
        seen.append(texts)
        return count_letters(texts)

    halves = embedder(embed=embed, passages=lambda text: [(0, 4), (4, len(text))])
    assert encoder_for(halves).query_vector("  Baz.\nBaz? ").shape == (2,)
    assert seen == [["  Baz.\nBaz? "]]


def test_the_end_of_a_long_query_counts():
    narrow = embedder(embed=lambda texts: count_letters([text[:600] for text in texts]))
    vector = encoder_for(narrow).query_vector("a " * 500 + "z " * 500)
    assert vector.dtype == np.float32
    np.testing.assert_allclose(vector, [0.707, 0.707], atol=0.1)


def test_the_readable_share_is_one_unless_reported():
    assert encoder_for(embedder()).readable_share("中文") == 1
    assert encoder_for(embedder(readable_share=lambda text: 0.25)).readable_share("中文") == 0.25


@pytest.mark.parametrize("share", [-0.1, 1.5, float("nan"), None])
def test_an_impossible_readable_share_is_refused(share):
    with pytest.raises(EmbeddingError, match="readable share"):
        encoder_for(embedder(readable_share=lambda text: share)).readable_share("text")
