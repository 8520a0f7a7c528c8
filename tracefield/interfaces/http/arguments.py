"""From a request to an operation's arguments.

Values are passed on as they came, right or wrong, so that the operation's own checks refuse them
in the same words as in Python.
"""

import dataclasses
import json
import typing
from collections import abc
from collections.abc import Iterable, Iterator
from types import UnionType
from typing import Any
from urllib.parse import parse_qsl

from tracefield.core import checks
from tracefield.core.errors import InvalidInput
from tracefield.core.nearest import suggestion
from tracefield.interfaces.http.endpoints import REQUIRED, Endpoint
from tracefield.interfaces.http.incoming import Incoming
from tracefield.interfaces.http.problems import Refused

KEY_ARGUMENT = "idempotency_key"
LISTS = (list, abc.Iterable, abc.Sequence)


def alternatives(annotation: Any) -> tuple[Any, ...]:
    is_union = typing.get_origin(annotation) in (typing.Union, UnionType)
    return typing.get_args(annotation) if is_union else (annotation,)


class ArgumentReader:
    def __init__(self, endpoint: Endpoint) -> None:
        self._has_json_body = endpoint.has_json_body
        self._declared = declared = endpoint.signature.arguments
        self._required = [name for name, one in declared.items() if one.default is REQUIRED]
        self._records = {
            name: record for name, one in declared.items() for record in records_in(one.annotation)
        }

    async def read(self, request: Incoming) -> dict[str, Any]:
        query = request.scope["query_string"]
        given = self._from_query(query) if query else {}
        if self._has_json_body:
            if given:
                raise InvalidInput(f"give {checks.shown(next(iter(given)))} in the JSON body")
            given = _parse_object(await request.body())
        if KEY_ARGUMENT in self._declared and "idempotency-key" in request.headers:
            key = _decode(request.headers["idempotency-key"].encode("latin-1"), "Idempotency-Key")
            if given.setdefault(KEY_ARGUMENT, key) != key:
                raise InvalidInput("Idempotency-Key and idempotency_key differ; give one of them")
        _check_names("argument", given, self._declared, self._required)
        for name, record in self._records.items():
            if name in given:
                given[name] = _built(name, given[name], record)
        return given

    def _from_query(self, query: bytes) -> dict[str, Any]:
        given: dict[str, Any] = {}
        # With this handler, bytes that are not UTF-8 become surrogates, which the checks refuse.
        for name, text in parse_qsl(_decode(query, "the URL"), True, errors="surrogateescape"):
            kinds = alternatives(self._declared[name].annotation) if name in self._declared else ()
            if any(typing.get_origin(kind) in LISTS for kind in kinds):
                given.setdefault(name, []).append(text)
            elif name in given:
                raise InvalidInput(f"{checks.shown(name)} is given twice; give it once")
            else:
                given[name] = scalar(text) if {int, float, bool} & set(kinds) else text
        return given


def _decode(data: bytes, what: str) -> str:
    try:
        return data.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise Refused(400, f"{what} is not UTF-8, from byte {error.start:,} on") from None


def _parse_object(body: bytes) -> dict[str, Any]:
    try:
        # Unlike msgspec's, this parser lets NaN and lone surrogates through, to be named later.
        parsed = json.loads(_decode(body, "the body") or "{}")
    except RecursionError:
        raise Refused(400, "the body is nested too deeply; send an object of arguments") from None
    except ValueError as error:
        raise Refused(400, f"the body is not JSON ({error}); send an object of arguments") from None
    if not isinstance(parsed, dict):
        raise InvalidInput(f"the body must be an object of arguments, not {checks.shown(parsed)}")
    return parsed


def scalar(text: str) -> Any:
    """The number or flag that `text` spells, or else the text."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return text
    return value if isinstance(value, int | float) else text


def records_in(annotation: Any) -> Iterator[Any]:
    """The dataclasses that an argument, or each of its items, may be."""
    if dataclasses.is_dataclass(annotation):
        yield annotation
    for part in typing.get_args(annotation):
        yield from records_in(part)


def _built(argument: str, value: Any, record: Any) -> Any:
    fields = dataclasses.fields(record)
    names = [one.name for one in fields]
    required = [one.name for one in fields if one.default is one.default_factory]

    def build(item: Any) -> Any:
        if not isinstance(item, dict):
            return item
        _check_names(f"member of {argument}", item, names, required)
        return record(**item)

    return list(map(build, value)) if isinstance(value, list) else build(value)


def _check_names(
    what: str, given: dict[str, Any], known: abc.Collection[str], required: Iterable[str]
) -> None:
    for name in given:
        if name not in known:
            listed = f"there are {', '.join(known)}" if known else "there are none"
            hint = suggestion(ascii(name)[1:-1], list(known), listed)
            raise InvalidInput(f"no {what} {checks.shown(name)}; {hint}")
    for name in required:
        if name not in given:
            raise InvalidInput(f"the {what} {name!r} is missing")
