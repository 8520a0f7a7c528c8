"""The OpenAPI document, made from the endpoints' signatures."""

import functools
import operator
import typing
from typing import Any

import msgspec

import tracefield
from tracefield.interfaces.http import problems
from tracefield.interfaces.http.arguments import KEY_ARGUMENT, LISTS, alternatives
from tracefield.interfaces.http.endpoints import MISSION, REQUIRED, Argument, Endpoint

_JSON = "application/json"
_REFERENCE = "#/components/schemas/{name}"
_TEXT = {"type": "string"}


def document(endpoints: list[Endpoint]) -> dict[str, Any]:
    schemas = _Schemas()
    paths: dict[str, dict[str, Any]] = {}
    for one in endpoints:
        paths.setdefault(one.path, {})[one.method.lower()] = _operation(one, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "tracefield", "version": tracefield.__version__},
        "security": [{"bearer": []}],
        "paths": paths,
        "components": {
            "schemas": schemas.fill(),
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
        },
    }


class _Schemas:
    """Hands out schemas to be filled in at the end, since msgspec names all components at once."""

    def __init__(self) -> None:
        self._wanted: list[tuple[Any, dict[str, Any]]] = []
        self._tuples: dict[str, Any] = {}

    def of(self, annotation: Any) -> dict[str, Any]:
        # Each alternative on its own: msgspec takes no union of two kinds of string or object.
        options: list[dict[str, Any]] = []
        for kind in alternatives(annotation):
            if typing.get_origin(kind) in LISTS:
                options.append({"type": "array", "items": self.of(typing.get_args(kind)[0])})
            elif typing.get_origin(kind) is tuple:
                # Named, since some tools misread a tuple that is written in place.
                name = "_".join(["tuple", *(part.__name__ for part in typing.get_args(kind))])
                options.append({"$ref": _REFERENCE.format(name=name)})
                self._wanted.append((kind, self._tuples.setdefault(name, {})))
            else:
                options.append({})
                self._wanted.append((kind, options[-1]))
        return options[0] if len(options) == 1 else {"anyOf": options}

    def of_argument(self, argument: Argument) -> dict[str, Any]:
        schema = self.of(argument.annotation)
        if argument.default not in (REQUIRED, None):
            schema["default"] = msgspec.json.decode(msgspec.json.encode(argument.default))
        return schema

    def fill(self) -> dict[str, Any]:
        made, components = msgspec.json.schema_components(
            [kind for kind, _ in self._wanted], ref_template=_REFERENCE
        )
        for (_, schema), content in zip(self._wanted, made, strict=True):
            schema.update(content)
        return components | self._tuples


def _operation(endpoint: Endpoint, schemas: _Schemas) -> dict[str, Any]:
    signature, arguments = endpoint.signature, dict(endpoint.signature.arguments)
    words = endpoint.path.removeprefix(MISSION).removeprefix("/v1").strip("/").split("/")
    parameters: list[dict[str, Any]] = []
    if endpoint.path.startswith(MISSION):
        parameters.append({"name": "mission", "in": "path", "required": True, "schema": _TEXT})
    if arguments.pop(KEY_ARGUMENT, None):
        parameters.append({"name": "Idempotency-Key", "in": "header", "schema": _TEXT})
    result = {"schema": _TEXT if endpoint.gives else schemas.of(signature.result)}
    operation: dict[str, Any] = {
        "operationId": "_".join([endpoint.method.lower(), *(word or "mission" for word in words)]),
        "tags": [words[0] if len(words) > 1 else "missions"],
        "summary": signature.description.partition("\n")[0] or words[-1],
        "description": f"{signature.description}\n\nNeeds {endpoint.access.value}.".strip(),
        "parameters": parameters,
        "responses": {
            "200": {"description": "Done.", "content": {endpoint.gives or _JSON: result}},
            "default": {
                "description": "Refused, or failed.",
                "content": {problems.MEDIA_TYPE: {"schema": schemas.of(problems.ProblemDetails)}},
            },
        },
    }
    if endpoint.has_json_body:
        body = {
            "type": "object",
            "properties": {name: schemas.of_argument(one) for name, one in arguments.items()},
            "required": [name for name, one in arguments.items() if one.default is REQUIRED],
            "additionalProperties": False,
        }
        operation["requestBody"] = {"content": {_JSON: {"schema": body}}}
        return operation
    if endpoint.takes:
        operation["requestBody"] = {"required": True, "content": {endpoint.takes: {}}}
    for name, one in arguments.items():
        # A URL has no null: there, an argument is left out instead.
        kinds = [kind for kind in alternatives(one.annotation) if kind is not type(None)]
        schema = schemas.of_argument(Argument(functools.reduce(operator.or_, kinds), one.default))
        required = one.default is REQUIRED
        parameters.append({"name": name, "in": "query", "required": required, "schema": schema})
    return operation
