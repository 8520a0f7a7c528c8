"""Text for a model: what it costs, how others' words are set apart, and how a list is cut."""

import json
from collections.abc import Callable

import regex

from tracefield.embedding.passages import estimate_tokens

_BYTES_PER_TOKEN = 3
_LABEL_CHARACTERS = 60
# Most lists are shorter and fit whole, so that one rendering settles them.
_FIRST_GUESS = 16
# What JSON leaves bare but could end a line, drive a terminal, or hide words from a person:
# controls, separators, marks of direction, and Unicode's invisible copy of ASCII.
_UNSEEN = regex.compile(r"[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}\U000e0000-\U000e007f]")
_AGES = (("d", 86_400), ("h", 3_600), ("min", 60))


def count_tokens(text: str) -> int:
    """An estimate, high for English, since the model's own tokenizer is unknown."""
    return max(estimate_tokens(text), -(-len(text.encode(errors="replace")) // _BYTES_PER_TOKEN))


def quoted(text: str) -> str:
    """A JSON string on one line, so that no stored text can pass for part of the result."""
    return _UNSEEN.sub(
        lambda found: json.dumps(found[0])[1:-1], json.dumps(text, ensure_ascii=False)
    )


def label(name: str) -> str:
    """A name that the model only reads, and never has to send back."""
    return quoted(name if len(name) <= _LABEL_CHARACTERS else name[:_LABEL_CHARACTERS] + "…")


def duration(seconds: float) -> str:
    for unit, length in _AGES:
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s"


def most_that_fit(total: int, render: Callable[[int], str], max_tokens: int) -> int:
    """How many of `total` items `render` can show in the budget. The work follows the budget."""

    def fits(count: int) -> bool:
        return count_tokens(render(count)) <= max_tokens

    low, high = 0, _FIRST_GUESS
    while high < total and fits(high):
        low, high = high, 2 * high
    # All may fit where one fewer does not, since nothing then has to be said about the rest.
    if total <= 4 * high and fits(total):
        return total
    high = min(high, total)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if fits(middle) else (low, middle)
    return low
