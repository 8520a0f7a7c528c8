"""Names in users' files: which are valid, how keys are matched, and how messages show them."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any

from tracefield.core import limits

NAME_RULE = f"printable text of 1 to {limits.NAME_CHARACTERS:,} characters"

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def are_names(names: list[str]) -> bool:
    return (
        max(map(len, names), default=0) <= limits.NAME_CHARACTERS
        and all(map(str.strip, names))
        and not _UNPRINTABLE.search("".join(names))
    )


@lru_cache(maxsize=1024)
def plain(key: object) -> str:
    """One spelling for `dependsOn`, `depends_on` and `Depends On`."""
    return re.sub(r"[\W_]", "", str(key).casefold())


def find_key(record: Mapping[Any, Any], names: Iterable[str]) -> Any:
    """The record's own spelling of the first of `names` that has a value, or None."""
    keys = {plain(key): key for key, value in reversed(list(record.items())) if value is not None}
    return next((keys[name] for name in names if name in keys), None)


def shown(value: object) -> str:
    """A value, short enough for a message and with any terminal escapes spelt out."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:60]}…{text[-15:]}"


def some(values: Iterable[object], most: int = 8) -> str:
    first = [shown(value) for value in islice(values, most + 1)]
    return ", ".join(first[:most]) + (" and more" if len(first) > most else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
