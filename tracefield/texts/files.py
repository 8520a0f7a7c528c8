"""Opens users' files, and turns each way in which that fails into an error that names the fix."""

import io
import json
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from tracefield.core import limits
from tracefield.core.errors import InvalidInput, LimitExceeded

# Alone, since the flag would garble any file beside it that is in another encoding.
_NAME_THE_ENCODING = (
    "if it is text, save it as UTF-8, or give it alone with --encoding, such as cp1252 or utf-16"
)


def as_path(value: object, argument: str) -> Path:
    if not isinstance(value, str | os.PathLike) or value == "" or "\0" in str(value):
        raise InvalidInput(f"{argument} must be a path, not {value!r:.80}")
    try:
        os.fsencode(value)
    except UnicodeEncodeError:
        raise InvalidInput(f"{argument} has a lone surrogate: {value!r:.80}") from None
    return Path(value)


def quoted(path: Path) -> str:
    """The path with any terminal escapes in it spelt out."""
    return repr(str(path))


@contextmanager
def open_bytes(path: Path, most_bytes: int | None = None) -> Iterator[BinaryIO]:
    most_bytes = most_bytes or limits.FILE_BYTES
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):  # a pipe or a device may never end
            raise InvalidInput(f"{quoted(path)} is not a regular file; save its content to one")
        if status.st_size > most_bytes:
            raise LimitExceeded(
                f"{quoted(path)} is too large, at {status.st_size:,} bytes; split it"
            )
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InvalidInput(f"cannot read {quoted(path)}: {error.strerror}") from None


@contextmanager
def open_text(path: Path, encoding: str | None, most_bytes: int | None = None) -> Iterator[TextIO]:
    """The text after any byte-order mark, with every line ending read as a line feed."""
    encoding = encoding or "utf-8"
    with open_bytes(path, most_bytes) as binary:
        try:
            file = io.TextIOWrapper(binary, encoding)
        except (LookupError, TypeError, ValueError):
            raise InvalidInput(
                f"no encoding {encoding!r}; --encoding takes one such as cp1252"
            ) from None
        try:
            start = file.read(4096)
            if "\0" in start:
                raise InvalidInput(f"{quoted(path)} holds NUL bytes; {_NAME_THE_ENCODING}")
            file.seek(0)
            if start.startswith("\ufeff"):
                file.read(1)
            yield file
        except UnicodeError as error:
            cause = getattr(error, "reason", error)
            raise InvalidInput(
                f"{quoted(path)} is not valid {encoding} ({cause}); {_NAME_THE_ENCODING}"
            ) from None


def too_deep(place: str) -> LimitExceeded:
    return LimitExceeded(f"{place} is nested more than {limits.NESTING_DEPTH} deep; flatten it")


def parse_json(text: str, place: str, parse_float: type[float | str] = float) -> Any:
    try:
        document = json.loads(text, parse_float=parse_float, object_pairs_hook=_without_lost_keys)
    except RecursionError:
        raise too_deep(place) from None
    except ValueError as error:
        raise InvalidInput(f"{place} is cut short or not valid JSON: {error}") from None
    level = [[document]]
    for _ in range(limits.NESTING_DEPTH + 1):
        children = (each.values() if isinstance(each, dict) else each for each in level)
        level = [value for values in children for value in values if type(value) in (dict, list)]
        if not level:
            return document
    raise too_deep(place)


def _without_lost_keys(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    """Parsers keep the last value of a repeated key, which would silently drop the others."""
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        for key, value in pairs:
            if mapping[key] != value:
                raise ValueError(f"the key {key!r:.80} is given twice; keep one")
    return mapping
