"""Names in users' files: which are valid, how keys are matched, and how messages show them."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any

from tracefield.core import limits
from tracefield.core.checks import UNPRINTABLE, shown

NAME_RULE = f"printable text of 1 to {limits.NAME_CHARACTERS:,} characters"


def are_names(names: list[str]) -> bool:
    return (
        max(map(len, names), default=0) <= limits.NAME_CHARACTERS
        and all(map(str.strip, names))
        and not UNPRINTABLE.search("".join(names))
    )


@lru_cache(maxsize=1024)
def plain(key: object) -> str:
    """One spelling for `dependsOn`, `depends_on` and `Depends On`."""
    return re.sub(r"[\W_]", "", str(key).casefold())


def find_key(record: Mapping[Any, Any], names: Iterable[str]) -> Any:
    """The record's own spelling of the first of `names` that has a value, or None."""
    keys = {plain(key): key for key, value in reversed(list(record.items())) if value is not None}
    return next((keys[name] for name in names if name in keys), None)


def some(values: Iterable[object], most: int = 8) -> str:
    first = [shown(value) for value in islice(values, most + 1)]
    return ", ".join(first[:most]) + (" and more" if len(first) > most else "")


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
