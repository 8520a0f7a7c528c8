"""What an endpoint is. Its arguments, result and description are read from a function's own."""

import inspect
import typing
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tracefield.interfaces.http.access import Access
from tracefield.interfaces.http.incoming import Incoming
from tracefield.interfaces.http.tokens import Grant

if TYPE_CHECKING:
    from tracefield.interfaces.http.missions import OpenMission
    from tracefield.interfaces.http.service import Service

MISSION = "/v1/missions/{mission}"
REQUIRED = inspect.Parameter.empty
Handler = Callable[..., Awaitable[Any]]


@dataclass(slots=True)
class Visit:
    """One request that has passed the gate."""

    service: "Service"
    request: Incoming
    grant: Grant
    # Set only if the path names a mission.
    opened: "OpenMission" = field(init=False)


@dataclass(frozen=True, slots=True)
class Argument:
    annotation: Any
    default: Any = REQUIRED


@dataclass(frozen=True, slots=True)
class Signature:
    description: str
    arguments: dict[str, Argument]
    result: Any


@dataclass(frozen=True, slots=True)
class Endpoint:
    """`run` takes a `Visit`, then the arguments, and gives a result or a whole `Response`."""

    method: str
    path: str
    access: Access
    signature: Signature
    run: Handler
    # For a body that is not JSON, which `run` reads or writes itself.
    takes: str | None = None
    gives: str | None = None

    @property
    def has_json_body(self) -> bool:
        return self.method == "POST" and self.takes is None


def signature_of(function: Callable[..., Any]) -> Signature:
    """Of an operation's generator, less `self`, or of a handler, less its `Visit`."""
    hints = typing.get_type_hints(function)
    parameters = list(inspect.signature(function).parameters.values())[1:]
    result = hints["return"]
    if typing.get_origin(result) is typing.get_origin(typing.Generator):
        result = typing.get_args(result)[-1]
    arguments = {one.name: Argument(hints[one.name], one.default) for one in parameters}
    return Signature(inspect.getdoc(function) or "", arguments, result)


def endpoint(
    method: str, path: str, access: Access, *, takes: str | None = None, gives: str | None = None
) -> Callable[[Handler], Endpoint]:
    return lambda run: Endpoint(method, path, access, signature_of(run), run, takes, gives)
