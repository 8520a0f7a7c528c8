"""The one way to an embedder. Its output goes into the log for good, so all of it is checked."""

import operator
import os
import re
import reprlib
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from tracefield.core import limits
from tracefield.core.errors import EmbeddingError, InvalidInput
from tracefield.embedding.minilm import DEFAULT_MODEL, MiniLM
from tracefield.embedding.passages import cut_passages
from tracefield.embedding.protocol import Embedder, Span, Vectors
from tracefield.embedding.sentence_model import SentenceModel

T = TypeVar("T")

# Bounds the working memory of a large job, the embedder's included.
_TEXTS_PER_EMBED = 1024
_WORD = re.compile(r"\w+")


class Encoder:
    """An embedder with its optional parts filled in and its results checked.

    `by_name` says whether another process can load the same model from `name` alone.
    """

    def __init__(self, embedder: Embedder, by_name: bool = False) -> None:
        self.name = embedder.name
        self.by_name = by_name
        self._embedder = embedder
        self._own_passages: Any = getattr(embedder, "passages", None)
        self._own_share: Any = getattr(embedder, "readable_share", None)

    @property
    def dim(self) -> int:
        """Loads a sentence-transformers model; any other embedder knows it at once."""
        return self._ask("give its size", lambda: int(self._embedder.dim))

    def passages(self, content: str) -> list[Span]:
        """Character spans, in order, that together hold all of the content."""
        if self._own_passages is None:
            return cut_passages(content)
        spans = self._ask("cut passages", lambda: _as_spans(self._own_passages(content)))
        if not self.by_name:
            self._check_spans(spans, content)
        return spans

    def vectors(self, texts: Sequence[str]) -> Vectors:
        """A row of unit length for each text. Each should be a passage, which a model can hold."""
        if len(texts) == 1:
            return self._unit_rows(self._embed(texts), texts)
        vectors = np.empty((len(texts), self.dim), dtype=np.float32)
        for start in range(0, len(texts), _TEXTS_PER_EMBED):
            batch = texts[start : start + _TEXTS_PER_EMBED]
            vectors[start : start + len(batch)] = self._unit_rows(self._embed(batch), batch)
        return vectors

    def query_vector(self, text: str) -> Vectors:
        """The text's vector or, if it is longer than a passage, the mean of its passages'."""
        # A user's cutter may split even a short query, into sentences for example.
        is_short = not self.by_name and len(cut_passages(text)) == 1
        if is_short or len(spans := self.passages(text)) == 1:
            return self.vectors([text]).ravel()
        rows = self.vectors([text[start:end] for start, end in spans])
        total = rows.sum(axis=0, dtype=np.float64)[np.newaxis]
        return self._unit_rows(total, [text]).ravel()

    def is_brief(self, text: str) -> bool:
        """Whether embedding `text` is known to take a few milliseconds at most."""
        return isinstance(self._embedder, MiniLM) and self._embedder.is_brief(text)

    def readable_share(self, text: str) -> float:
        """How much of a query the model can read, from 0 to 1."""
        if self._own_share is None:
            return 1.0
        share = self._ask("give a readable share", lambda: float(self._own_share(text)))
        if not 0 <= share <= 1:
            raise self._refusal(f"a readable share of {share}; it must be from 0 to 1")
        return share

    def _ask(self, action: str, call: Callable[[], T]) -> T:
        try:
            return call()
        except EmbeddingError:
            raise
        except Exception as error:
            raise EmbeddingError(
                f"the embedder {self.name!r} failed to {action}: {type(error).__name__}: {error}"
            ) from error

    def _refusal(self, what: str) -> EmbeddingError:
        return EmbeddingError(f"the embedder {self.name!r} gave {what}")

    def _embed(self, texts: Sequence[str]) -> np.ndarray:
        rows = self._ask("embed", lambda: np.asarray(self._embedder.embed(list(texts))))
        if rows.dtype.kind not in "fiub":
            raise self._refusal(f"values of type {rows.dtype}; embed must return real numbers")
        if rows.shape != (expected := (len(texts), self.dim)):
            raise self._refusal(
                f"an array of shape {rows.shape}; embed must return {expected}, "
                "one row of `dim` numbers for each text"
            )
        return rows.astype(np.float64)

    def _unit_rows(self, rows: np.ndarray, texts: Sequence[str]) -> Vectors:
        squares = np.vecdot(rows, rows)
        for text, square in zip(texts, squares.tolist(), strict=True):
            if not 0 < square < np.inf:
                fault = "a zero vector" if square == 0 else "a vector that is not finite"
                raise self._refusal(
                    f"{fault} for {reprlib.repr(text)}; a vector must be finite and not zero"
                )
        rows /= np.sqrt(squares)[:, np.newaxis]
        return rows.astype(np.float32)

    def _check_spans(self, spans: list[Span], content: str) -> None:
        if not spans:
            raise self._refusal(f"no passage for {reprlib.repr(content)}; it must give one or more")
        for start, end in spans:
            if not 0 <= start < end <= len(content):
                raise self._refusal(
                    f"the passage {(start, end)}; it must have 0 <= start < end <= {len(content)}"
                )
        covered = 0
        for start, end in [*spans, (len(content), len(content))]:
            if lost := _WORD.search(content, covered, start):
                raise self._refusal(
                    f"passages that leave out {reprlib.repr(lost[0])} at character {lost.start()}; "
                    "they must hold every word, or no query could find it"
                )
            covered = max(covered, end)


_ENCODERS_BY_NAME = {DEFAULT_MODEL: Encoder(MiniLM(), by_name=True)}


def encoder_for(embedder: str | Embedder | None) -> Encoder:
    """Returns at once. A named model loads on first use, and the whole process shares it."""
    if embedder is None:
        embedder = DEFAULT_MODEL
    if not isinstance(embedder, str):
        _check_embedder(embedder)
        return Encoder(embedder)
    _check_name(embedder)
    # A relative folder would name something else in a process that runs elsewhere.
    name = os.path.abspath(embedder) if embedder.startswith(".") else embedder
    return _ENCODERS_BY_NAME.setdefault(name, Encoder(SentenceModel(name), by_name=True))


def _as_spans(pairs: Any) -> list[Span]:
    return sorted({(operator.index(start), operator.index(end)) for start, end in pairs})


def _check_name(name: object) -> None:
    is_text = isinstance(name, str) and name.strip() and name.isprintable()
    if not is_text or len(str(name)) > limits.NAME_CHARACTERS:
        raise InvalidInput(
            f"an embedder's name must be printable text of 1 to {limits.NAME_CHARACTERS} "
            f"characters, not {reprlib.repr(name)}"
        )


def _check_embedder(embedder: Any) -> None:
    if isinstance(embedder, type):
        raise InvalidInput(f"the embedder is the class {embedder.__name__}; pass an instance of it")
    if missing := [part for part in ("name", "dim", "embed") if not hasattr(embedder, part)]:
        raise InvalidInput(
            f"the embedder, of type {type(embedder).__name__}, has no {' or '.join(missing)}; "
            "pass a model's name, or an object with `name`, `dim` and `embed(texts)`"
        )
    _check_name(embedder.name)
    dim = embedder.dim
    if (
        isinstance(dim, bool)
        or not isinstance(dim, Integral)
        or not 0 < int(dim) <= limits.DIMENSIONS
    ):
        raise InvalidInput(
            f"an embedder's dim must be an integer from 1 to {limits.DIMENSIONS}, not {dim!r}"
        )
    for method in ("embed", "passages", "readable_share"):
        value = getattr(embedder, method, None)
        if not callable(value) and (value is not None or method == "embed"):
            raise InvalidInput(
                f"an embedder's {method} must be a method, not {reprlib.repr(value)}"
            )
