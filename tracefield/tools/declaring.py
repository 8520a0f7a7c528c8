"""A tool is a generator function. Its name, docstring and annotations are all that a model sees."""

import contextlib
import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin

from tracefield.core import checks
from tracefield.core.errors import InvalidInput
from tracefield.transport.steps import Steps

if TYPE_CHECKING:
    from tracefield.client.mission import Mission

_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}


@dataclass(frozen=True, slots=True)
class Binding:
    """What the host decides about a call, and no argument of the model's can change."""

    mission: "Mission[Any]"
    agent_id: str
    max_tokens: int
    ttl_seconds: float
    idempotency_key: str | None = None
    is_retry: bool = False


class Tool:
    """`steps` takes a `Binding`, then parameters written as `Annotated[type, "description"]`."""

    def __init__(self, steps: Callable[..., Steps[str]], *, writes: bool) -> None:
        self.steps = steps
        self.writes = writes
        self.name = steps.__name__
        self.description = " ".join((steps.__doc__ or "").split())
        self.parameters = dict(list(inspect.signature(steps).parameters.items())[1:])
        self._required = [name for name, p in self.parameters.items() if p.default is p.empty]

    def schema(self) -> dict[str, Any]:
        """The JSON Schema of the arguments. A new copy each time, since frameworks edit theirs."""
        return {
            "type": "object",
            "properties": {name: _property(p) for name, p in self.parameters.items()},
            "required": list(self._required),
            "additionalProperties": False,
        }

    def accept(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Every parameter's value. The values are checked by the operation that takes them."""
        takes = f"it takes {', '.join(self.parameters) or 'no arguments'}"
        for name in arguments:
            if name not in self.parameters:
                raise InvalidInput(f"{self.name} has no argument {checks.shown(name)}; {takes}")
        accepted = {}
        for name, parameter in self.parameters.items():
            if name in self._required and name not in arguments:
                raise InvalidInput(f"{self.name} needs the argument {name!r}; {takes}")
            accepted[name] = _as_meant(arguments.get(name), parameter.default)
        return accepted


def tool(*, writes: bool) -> Callable[[Callable[..., Steps[str]]], Tool]:
    """`writes` says whether a call appends to the log."""
    return lambda steps: Tool(steps, writes=writes)


def _as_meant(value: Any, default: Any) -> Any:
    """Models fill in arguments that they do not need, and put numbers in quotes."""
    if value in (None, "") and default is not inspect.Parameter.empty:
        return default
    if isinstance(value, str) and isinstance(default, int | float) and len(value) < 32:
        with contextlib.suppress(ValueError):
            value = json.loads(value)
    # JSON does not tell 5.0 from 5.
    if isinstance(value, float) and value.is_integer() and type(default) is int:
        return int(value)
    return value


def _property(parameter: inspect.Parameter) -> dict[str, Any]:
    kind, description = get_args(parameter.annotation)
    described: dict[str, Any] = {"description": description}
    if parameter.default not in (None, parameter.empty):
        described["default"] = parameter.default
    if get_origin(kind) is Literal:
        return {"type": "string", "enum": list(get_args(kind)), **described}
    # An optional argument is left out, not sent as null: some providers refuse unions.
    return {"type": _JSON_TYPES[(get_args(kind) or [kind])[0]], **described}
