"""Errors as problem details (RFC 9457), with the message that Python's caller would get."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus

from starlette.responses import Response

from tracefield.core import errors

MEDIA_TYPE = "application/problem+json"
# The first that matches decides, so subclasses come before their bases.
_STATUSES = (
    (errors.LimitExceeded, 413),
    (errors.InvalidInput, 422),
    (errors.NotFound, 404),
    (errors.Conflict, 409),
    (errors.ServerError, 503),
    (errors.EmbeddingError, 503),
)


@dataclass(frozen=True, slots=True)
class ProblemDetails:
    """`error` names the exception that the Python API raises."""

    title: str
    status: int
    detail: str
    error: str
    may_have_landed: bool | None = None
    idempotency_key: str | None = None


class Refused(errors.TracefieldError):
    """A request that HTTP itself rules out, before any operation sees it."""

    def __init__(self, status: int, detail: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.headers = dict(headers or {})


def problem_of(error: errors.TracefieldError) -> dict[str, object]:
    if isinstance(error, Refused):
        status = error.status
    else:
        status = next((status for kind, status in _STATUSES if isinstance(error, kind)), 500)
    problem: dict[str, object] = {
        "title": HTTPStatus(status).phrase,
        "status": status,
        "detail": str(error),
        "error": type(error).__name__,
    }
    if isinstance(error, errors.Unavailable) and error.idempotency_key:
        problem |= {
            "may_have_landed": error.may_have_landed,
            "idempotency_key": error.idempotency_key,
        }
    return problem


def problem_response(error: errors.TracefieldError) -> Response:
    problem = problem_of(error)
    status = int(str(problem["status"]))
    headers = error.headers if isinstance(error, Refused) else {}
    if status == 503:
        headers["Retry-After"] = "1"
    # ASCII, because a message may quote a lone surrogate.
    return Response(json.dumps(problem), status, headers, MEDIA_TYPE)
