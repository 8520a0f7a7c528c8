import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tracefield.core.errors import EmbeddingError
from tracefield.embedding import encoder_for

sentence_transformers = pytest.importorskip("sentence_transformers")

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
encoder, default = encoder_for(MODEL), encoder_for(None)
TEXTS = [
    "Users are unable to log in.",
    "Bake the bread for an hour.",
    "def area(width, height):\n    return width * height",
    "The café's naïve résumé parser fails on accents.",
    "The worker restarted after its disk filled up overnight. " * 9,
]


@pytest.fixture(scope="module")
def library_model():
    return sentence_transformers.SentenceTransformer(MODEL)


def test_the_default_embedder_agrees_with_the_original_model():
    assert (encoder.name, encoder.dim, encoder.by_name) == (MODEL, default.dim, True)
    cosines = (encoder.vectors(TEXTS) * default.vectors(TEXTS)).sum(axis=1)
    assert cosines.min() > 0.975


def test_both_cut_the_same_passages():
    text = " ".join(TEXTS * 5)
    assert encoder.passages(text) == default.passages(text)


def test_an_english_model_reports_what_it_cannot_read():
    assert encoder.readable_share("ab 中文") == 0.5


def test_passages_fit_a_narrow_window(library_model, tmp_path):
    library_model.max_seq_length = 32
    library_model.save(str(tmp_path), create_model_card=False)
    text = " ".join(TEXTS)
    passages = [text[start:end] for start, end in encoder_for(str(tmp_path)).passages(text)]
    assert 20 < max(map(len, library_model.tokenizer(passages)["input_ids"])) <= 32


def test_a_models_own_code_is_never_run(library_model, tmp_path):
    library_model.save(str(tmp_path), create_model_card=False)
    marker = tmp_path / "ran"
    (tmp_path / "custom.py").write_text(f"open({str(marker)!r}, 'w').close()\nclass Pool: ...")
    modules = json.loads((tmp_path / "modules.json").read_text())
    modules[1]["type"] = "custom.Pool"
    (tmp_path / "modules.json").write_text(json.dumps(modules))
    with pytest.raises(EmbeddingError, match="cannot load the model"):
        encoder_for(str(tmp_path)).vectors(["text"])
    assert not marker.exists()


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(EmbeddingError, match=r"cannot load the model .*absent"):
        encoder_for(str(tmp_path / "absent")).vectors(["text"])


def test_threads_get_the_same_vectors():
    queries = [text * 4 for text in TEXTS] * 3
    with ThreadPoolExecutor(8) as pool:
        vectors = list(pool.map(encoder.query_vector, queries))
    np.testing.assert_allclose(vectors, list(map(encoder.query_vector, queries)), atol=1e-5)


def test_a_forked_child_can_embed(fork_while_embedding):
    result = fork_while_embedding(MODEL)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
