"""Text to the terms that BM25 counts.

A term is stored as an 8-byte hash in its event's payload. Readers need no stemmer, and a new
version of the stemmer or of Unicode never changes how an old query ranks.
"""

import functools
import hashlib
import re
import unicodedata
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from tracefield.core.forks import fork_guard

T = TypeVar("T")

TERM_BYTES = 8
_ASCII_WORD = re.compile("[a-z0-9]+")
_UNSPACED_SCRIPTS = ("Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan")
_caches: weakref.WeakSet[Any] = weakref.WeakSet()


def terms_of(text: str) -> bytes:
    """The terms of `text`, with repeats, joined."""
    folded = text.casefold()
    words = _ASCII_WORD.findall(folded) if folded.isascii() else _words(folded)
    return b"".join(map(_term, words))


def remembered(of_word: Callable[[str], T]) -> Callable[[str], T]:
    """A function of a word, with a cache that `forget_words` empties."""
    _caches.add(cached := functools.lru_cache(maxsize=2**16)(of_word))
    return cached


def forget_words() -> None:
    """Empty the caches that may hold words of erased text."""
    for cached in list(_caches):
        cached.cache_clear()


def _words(folded: str) -> Iterator[str]:
    for unspaced, word in _runs().findall(unicodedata.normalize("NFC", folded)):
        if word:
            yield word
        else:
            yield from (unspaced[start : start + 2] for start in range(max(1, len(unspaced) - 1)))


@functools.cache
def _runs() -> Any:
    with fork_guard:
        import regex

    word = r"[\p{L}\p{M}\p{N}]"
    # The last two are marks that lengthen a kana; Unicode gives them to no single script.
    unspaced = "[" + "".join(rf"\p{{{script}}}" for script in _UNSPACED_SCRIPTS) + "ーｰ]"
    return regex.compile(f"([{word}&&{unspaced}]+)|([{word}--{unspaced}]+)", regex.V1)


@functools.cache
def _stemmer() -> Any:
    with fork_guard:
        import Stemmer

    return Stemmer.Stemmer("english", maxCacheSize=0)


@remembered
def _term(word: str) -> bytes:
    return hashlib.blake2b(_stemmer().stemWord(word).encode(), digest_size=TERM_BYTES).digest()
