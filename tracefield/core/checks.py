"""Argument checks, shared by every interface. Each returns the value as it is to be stored."""

import functools
import math
import numbers
import re
import reprlib
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Set
from itertools import islice
from typing import Any

from tracefield.core import limits
from tracefield.core.errors import InvalidInput, LimitExceeded
from tracefield.core.forks import fork_guard

UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_MISSION_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._:-]*")


class _Short(reprlib.Repr):
    def repr_int(self, x: int, level: int) -> str:
        # Python refuses to print an integer of thousands of digits.
        return repr(x) if x.bit_length() <= 128 else f"an integer of {x.bit_length()} bits"


_SHORT = _Short()
_SHORT.maxstring = _SHORT.maxother = 80


def shown(value: object) -> str:
    """`value` for an error message: quoted, escaped and short."""
    return _SHORT.repr(value)


def number(argument: str, value: Any, low: float, high: float, *, above: bool = False) -> float:
    """A finite number from `low` to `high`; with `above`, `low` itself is refused."""
    if type(value) is not float and not _is(value, numbers.Real):
        raise InvalidInput(f"{argument} must be a number, not {shown(value)}")
    try:
        # Compared with a narrow float of numpy's, `high` would be rounded, even to infinity.
        plain = float(value)
    except OverflowError:
        plain = math.nan
    if not low <= plain <= high or (above and plain == low):
        bounds = f"above {low:g} and at most {high:g}" if above else f"from {low:g} to {high:g}"
        raise InvalidInput(f"{argument} must be {bounds}, not {shown(value)}")
    return plain + 0.0  # Adding zero turns -0.0 into 0.0.


def integer(argument: str, value: Any, low: int, high: int = 2**53) -> int:
    if type(value) is not int and not _is(value, numbers.Integral):
        raise InvalidInput(f"{argument} must be a whole number, not {shown(value)}")
    if not low <= value <= high:
        raise InvalidInput(f"{argument} must be from {low:,} to {high:,}, not {shown(value)}")
    return int(value)


def flag(argument: str, value: object) -> bool:
    if not isinstance(value, bool) and _numpy_kind(value) != "b":
        raise InvalidInput(f"{argument} must be True or False, not {shown(value)}")
    return bool(value)


def name(argument: str, value: object) -> str:
    """An agent id, node id, resource, key or tag: one line of printable text, kept as typed."""
    string = _string(argument, value)
    if len(string) > limits.NAME_CHARACTERS:
        raise LimitExceeded(
            f"{argument} has {len(string):,} characters, and the limit is "
            f"{limits.NAME_CHARACTERS:,}: {shown(string)}"
        )
    if not string.isprintable() and (found := UNPRINTABLE.search(string)):
        raise InvalidInput(f"{argument} must be printable, but {shown(string)} has {found[0]!r}")
    return string


def names(argument: str, values: object) -> list[str]:
    """Distinct names, in the order given. A lone string counts as one name."""
    if isinstance(values, tuple) and not values:
        return []
    listed = [values] if isinstance(values, str) else items(argument, values, limits.NAMES_PER_CALL)
    distinct = dict.fromkeys(name(f"each of {argument}", value) for value in listed)
    return sorted(distinct) if isinstance(values, set | frozenset) else list(distinct)


def items(argument: str, values: object, most: int) -> list[Any]:
    """The items of a collection or an iterator, which is not read past the limit."""
    # networkx's views of nodes and edges are mappings, but also sets.
    is_mapping = isinstance(values, Mapping) and not isinstance(values, Set)
    is_single = isinstance(values, str | bytes) or _numpy_kind(values)
    if is_mapping or is_single or not isinstance(values, Iterable):
        raise InvalidInput(f"{argument} must be a list, not {shown(values)}")
    if hasattr(values, "columns") and len(getattr(values, "shape", ())) == 2:
        raise InvalidInput(
            f"{argument} must be a list, not a {type(values).__name__}, which iterates over its "
            "columns; give one column, or the rows as a list"
        )
    listed = list(islice(values, most + 1))
    if len(listed) > most:
        raise LimitExceeded(f"{argument} has more than {most:,} items; split it over several calls")
    # A set's order differs between processes, and a repeated call must be the same call.
    return sorted(listed, key=repr) if isinstance(values, set | frozenset) else listed


def drawn(argument: str, values: Any, most: int = 2**53) -> Any:
    """`values`, read now if it is an iterator: one such as a cursor may belong to this thread."""
    is_iterator = isinstance(values, Iterable) and not isinstance(values, Collection)
    return items(argument, values, most) if is_iterator else values


def text(argument: str, value: object) -> str:
    """Free text, in Unicode NFC."""
    string = _string(argument, value)
    try:
        size = len(string[: limits.TEXT_BYTES + 1].encode())
    except UnicodeEncodeError as error:
        raise InvalidInput(
            f"{argument} has the lone surrogate {string[error.start]!r} at character "
            f"{error.start:,}; decode it with the encoding that it was written in"
        ) from None
    if size > limits.TEXT_BYTES:
        raise LimitExceeded(
            f"{argument} has {len(string):,} characters, past the limit of "
            f"{limits.TEXT_BYTES // 2**20} MiB; split it into several texts"
        )
    if not string.isascii() and (pile := _too_many_marks().search(string)):
        raise LimitExceeded(
            f"{argument} has more than {limits.MARKS_IN_A_ROW} combining marks in a row, from "
            f"character {pile.start():,}; remove them"
        )
    return unicodedata.normalize("NFC", string)


@functools.cache
def _too_many_marks() -> Any:
    with fork_guard:
        import regex

    return regex.compile(rf"(?<!\p{{M}})\p{{M}}{{{limits.MARKS_IN_A_ROW + 1}}}")


def mission_id(value: object) -> str:
    string = _string("the mission id", value)
    if len(string) > limits.MISSION_ID_CHARACTERS or not _MISSION_ID.fullmatch(string):
        raise InvalidInput(
            f"a mission id is up to {limits.MISSION_ID_CHARACTERS} ASCII letters, digits and "
            f"'._:-', and starts with a letter or digit; {shown(string)} is not"
        )
    return string


def _is(value: object, kind: type) -> bool:
    if type(value) is int:
        return True
    # numpy counts a timedelta as an integer, whatever its unit.
    return isinstance(value, kind) and not isinstance(value, bool) and _numpy_kind(value) != "m"


def _numpy_kind(value: Any) -> str | None:
    """The letter for the type of a numpy scalar, found without importing numpy."""
    is_scalar = getattr(value, "shape", None) == ()
    return getattr(getattr(value, "dtype", None), "kind", None) if is_scalar else None


def _string(argument: str, value: object) -> str:
    if not isinstance(value, str):
        raise InvalidInput(f"{argument} must be a string, not {shown(value)}")
    if not value or value.isspace():
        raise InvalidInput(f"{argument} must not be blank, but it is {shown(value)}")
    # Subclasses, such as numpy's strings and enums, do not encode as msgpack strings.
    return value if type(value) is str else str.__str__(value)
