"""The "did you mean" of an error about an unknown name."""

from collections.abc import Sequence

from tracefield.core.checks import shown
from tracefield.core.forks import fork_guard


def suggestion(name: str, known: Sequence[str], otherwise: str) -> str:
    with fork_guard:
        from rapidfuzz import fuzz, process

    match = process.extractOne(name, known, scorer=fuzz.ratio, processor=str.lower, score_cutoff=30)
    return f"did you mean {shown(match[0])}?" if match else otherwise
