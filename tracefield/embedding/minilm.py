"""The default embedder: all-MiniLM-L6-v2 in 8 bits, on ONNX Runtime.

Each text gets a run of its own. The model picks its 8-bit scales from everything in a run, so in
a batch a text's vector would change with its neighbours. A run takes one thread, which leaves no
pool to spin or to be lost in a fork; a large job does several runs side by side.
"""

import json
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tracefield.core.forks import fork_guard
from tracefield.core.terms import remembered
from tracefield.embedding.concurrency import Lazy, run_on_threads, usable_cores
from tracefield.embedding.model_files import TOKENIZER, WEIGHTS, read_model_file
from tracefield.embedding.passages import cut_passages
from tracefield.embedding.protocol import Span, Vectors
from tracefield.embedding.scripts import latin_share

DEFAULT_MODEL = "all-MiniLM-L6-v2"

# About 20 ms of work. For less, a core is better left to other agents.
_CHARACTERS_PER_THREAD = 2_000
_THREADS_MAX = 8
# A longer one seldom comes again, and is not worth remembering.
_LONGEST_WORD = 32


class MiniLM:
    name = DEFAULT_MODEL
    dim = 384

    def __init__(self) -> None:
        self._tokenizer = Lazy(_load_tokenizer)
        self._session = Lazy(_load_session)
        self._count_word = remembered(self._count)

    def embed(self, texts: Sequence[str]) -> Vectors:
        if len(texts) == 1:
            return self._embed_one(texts[0])[np.newaxis]
        vectors: dict[str, Vectors] = {}

        def store(text: str) -> None:
            vectors[text] = self._embed_one(text)

        distinct = dict.fromkeys(texts)
        worthwhile = sum(map(len, distinct)) // _CHARACTERS_PER_THREAD
        self._session()  # Here, so that a failed download is tried once and not by each thread.
        run_on_threads(store, distinct, min(worthwhile, usable_cores(), _THREADS_MAX))
        return np.array([vectors[text] for text in texts])

    def is_brief(self, text: str) -> bool:
        """Whether embedding `text` now takes a few milliseconds at most."""
        # Another script may have a token for each character.
        return self._session.is_loaded and len(text) <= (256 if text.isascii() else 64)

    def passages(self, text: str) -> list[Span]:
        return cut_passages(text, self.count_tokens)

    def readable_share(self, text: str) -> float:
        return latin_share(text)

    def count_tokens(self, text: str) -> int:
        """No token spans a space, so each word is counted once, though cutting rereads it."""
        words = text.replace("\n", " ").split(" ")
        count, count_word = self._count, self._count_word
        return sum(count(word) if len(word) > _LONGEST_WORD else count_word(word) for word in words)

    def _count(self, text: str) -> int:
        """Without the two that mark the start and the end."""
        return len(self._token_ids(text)) - 2

    def _token_ids(self, text: str) -> list[int]:
        encode = self._tokenizer()
        with fork_guard:
            ids: list[int] = encode(text).ids
        return ids

    def _embed_one(self, text: str) -> Vectors:
        ids = np.array([self._token_ids(text)], dtype=np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        session = self._session()
        with fork_guard:
            (token_vectors,) = session.run(["last_hidden_state"], inputs)
        # The model pools by the mean, which points the same way as the sum.
        pooled: Vectors = token_vectors[0].sum(axis=0)
        return pooled


def _load_tokenizer() -> Callable[[str], Any]:
    from tokenizers import Tokenizer

    # As published, the file pads and truncates every text to 128 tokens.
    definition = json.loads(read_model_file(TOKENIZER)) | {"padding": None, "truncation": None}
    tokenizer: Any = Tokenizer.from_str(json.dumps(definition))
    if hasattr(tokenizer, "compile"):  # From tokenizers 1.0, only a compiled one encodes.
        tokenizer = tokenizer.compile()
    encode: Callable[[str], Any] = tokenizer.encode
    return encode


def _load_session() -> Any:
    # Otherwise the import starts threads that report usage over the network.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime  # type: ignore[import-untyped]

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(
        read_model_file(WEIGHTS), options, providers=["CPUExecutionProvider"]
    )
