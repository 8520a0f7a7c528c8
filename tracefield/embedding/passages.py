"""Cuts text into overlapping passages at natural boundaries.

The cutter needs only a count of tokens, not their offsets, so it serves any tokenizer or none.
Each step looks at a bounded window, which keeps the time linear whatever the text holds.
"""

import re
from collections.abc import Callable

from tracefield.embedding.protocol import Span

# The most. A passage ends at a boundary before that, so it has about 128.
PASSAGE_TOKENS = 144
# A tokenizer reads a blob of any length as one unknown token, so characters are bounded too.
_CHARACTERS_PER_TOKEN_MAX = 8

# A passage ends in this last part of what would fit.
_END_SHARE = 0.25
# The next one repeats between these shares of it.
_OVERLAP_SHARE_MIN = 0.05
_OVERLAP_SHARE_MAX = 0.15

# Best first. A cut falls where a match ends.
_BOUNDARIES = [
    re.compile(pattern)
    for pattern in (
        r"\n\s*\n",
        r"""[.!?…؟।]["'”’)\]]*\s+|[。！？][”’」』）]*|\n""",
        r"[,;:،]\s+|[，；：、]",
        r"\s+",
        r"[^\w\u0300-\u036f]",
    )
]
_SPACE = re.compile(r"\s*")
_LIKELY_TOKEN = re.compile(r"[A-Z]?[a-z]{1,7}|[A-Z]{1,3}|[0-9]{1,3}|[\u00c0-\u06ff]{1,3}|\S")


def estimate_tokens(text: str) -> int:
    """About what a subword tokenizer would count."""
    return len(_LIKELY_TOKEN.findall(text))


def cut_passages(
    text: str, count_tokens: Callable[[str], int] = estimate_tokens, budget: int = PASSAGE_TOKENS
) -> list[Span]:
    """Spans of at most `budget` tokens that cover the text. Blank runs join a neighbour."""
    if len(text) <= budget and text.isascii():
        return [(0, len(text))]

    spans: list[Span] = []
    start = covered = 0
    while covered < len(text):
        first = _skip_space(text, start)
        cut = _furthest_fit(text, first, count_tokens, budget)
        if cut < len(text):
            cut = _best_boundary(text, cut - int((cut - first) * _END_SHARE), cut)
        end = _skip_space(text, cut)
        if end > covered:
            spans.append((start, end))
            covered = end
        length = cut - first
        start = _best_boundary(
            text, cut - int(length * _OVERLAP_SHARE_MAX), cut - int(length * _OVERLAP_SHARE_MIN)
        )
    return spans


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    assert space is not None
    return space.end()


def _furthest_fit(text: str, start: int, count_tokens: Callable[[str], int], budget: int) -> int:
    length = min(budget * _CHARACTERS_PER_TOKEN_MAX, len(text) - start)
    while length > 1 and (tokens := count_tokens(text[start : start + length])) > budget:
        length = max(1, length * budget // tokens)
    return start + length


def _best_boundary(text: str, low: int, high: int) -> int:
    """The last boundary of the best kind between the two positions, or else `high`."""
    for boundary in _BOUNDARIES:
        if matches := list(boundary.finditer(text, low, high)):
            return matches[-1].end()
    return high
