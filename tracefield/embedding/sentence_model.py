"""Any sentence-transformers model, by its name on the hub or its folder."""

import os
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from tracefield.core.errors import EmbeddingError
from tracefield.core.forks import fork_guard
from tracefield.embedding.concurrency import Lazy, ProcessLock
from tracefield.embedding.minilm import DEFAULT_MODEL
from tracefield.embedding.passages import PASSAGE_TOKENS, cut_passages
from tracefield.embedding.protocol import Span, Vectors
from tracefield.embedding.scripts import latin_share

# Room in a model's window for the tokens that it adds around a passage.
_RESERVED_TOKENS = 8
# A vocabulary with more plain ASCII entries than this can at best spell out other scripts.
_LATIN_ONLY_ASCII_SHARE = 0.9


class SentenceModel:
    def __init__(self, name: str) -> None:
        self.name = name
        self._model = Lazy(lambda: _load(name))
        self._dim = Lazy(lambda: int(self.embed(["size"]).shape[1]))
        self._latin_only = Lazy(self._has_latin_vocabulary)
        # Each call reconfigures the model's tokenizer, so calls take turns.
        self._turn = ProcessLock()

    @property
    def dim(self) -> int:
        return self._dim()

    def embed(self, texts: Sequence[str]) -> Vectors:
        model = self._model()
        with self._turn, fork_guard:
            vectors: Vectors = model.encode(list(texts), show_progress_bar=False)
        return vectors

    def passages(self, text: str) -> list[Span]:
        model = self._model()
        if not callable(model.tokenizer):  # Static and word-level models have no window.
            return cut_passages(text)
        budget = min(PASSAGE_TOKENS, model.max_seq_length - _RESERVED_TOKENS)
        return cut_passages(text, self._count_tokens, budget)

    def readable_share(self, text: str) -> float:
        share = latin_share(text)
        return share if share < 1 and self._latin_only() else 1.0

    def _count_tokens(self, text: str) -> int:
        tokenizer = self._model().tokenizer
        with self._turn, fork_guard:
            return len(tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])

    def _has_latin_vocabulary(self) -> bool:
        tokenizer = self._model().tokenizer
        with self._turn:
            vocabulary = list(tokenizer.get_vocab())
        return sum(map(str.isascii, vocabulary)) > _LATIN_ONLY_ASCII_SHARE * len(vocabulary)


def _load(name: str) -> Any:
    try:
        model_class = import_module("sentence_transformers").SentenceTransformer
    except ImportError as error:
        raise EmbeddingError(
            f"the model {name!r} needs sentence-transformers ({error}); run "
            '`pip install ".[sentence-transformers]"` in a clone of tracefield, '
            f"or use the default model, {DEFAULT_MODEL!r}"
        ) from error

    if hasattr(os, "register_at_fork"):
        # A child would wait for ever on the OpenMP threads that only its parent has.
        torch = import_module("torch")
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))

    try:
        try:
            # Left to itself, the library asks the hub about every file that it already has.
            return model_class(name, trust_remote_code=False, local_files_only=True)
        except Exception:
            return model_class(name, trust_remote_code=False)
    except Exception as error:
        raise EmbeddingError(
            f"cannot load the model {name!r} ({type(error).__name__}: {error}); check the name "
            "and the connection, or give the path of a folder that holds the model. For a model "
            "that runs code of its own, load it yourself and pass an embedder object"
        ) from error
