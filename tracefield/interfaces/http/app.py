"""The ASGI application: each endpoint behind the gate, and the few paths that need no token."""

import asyncio
import logging
import time
from collections.abc import Awaitable
from pathlib import Path
from typing import Any

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tracefield.core import checks
from tracefield.core.errors import DamagedLog, NotFound, ServerError, TracefieldError
from tracefield.interfaces import dashboard
from tracefield.interfaces.http import access
from tracefield.interfaces.http.arguments import ArgumentReader
from tracefield.interfaces.http.endpoints import MISSION, Endpoint, Visit
from tracefield.interfaces.http.incoming import Incoming
from tracefield.interfaces.http.openapi import document
from tracefield.interfaces.http.problems import Refused, problem_response
from tracefield.interfaces.http.routes import all_endpoints
from tracefield.interfaces.http.service import Service
from tracefield.log.keys import CATALOGUE

requests_logger = logging.getLogger("tracefield.http.requests")

_STATIC = Path(dashboard.__file__).with_name("static")
_MISSIONS = MISSION.partition("{")[0]
_HEALTH_SECONDS = 2.0
_TRIM_SECONDS = 0.1
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_API_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    # Erased text must not live on in a cache.
    (b"cache-control", b"no-store"),
]
# The API needs no more: a browser sends no bearer token for a page, a frame, an image or a script.
_PAGE_HEADERS = [
    *_API_HEADERS,
    (b"content-security-policy", _POLICY.encode()),
    (b"referrer-policy", b"no-referrer"),
    (b"cross-origin-resource-policy", b"same-origin"),
]


def create_app(service: Service) -> ASGIApp:
    endpoints = all_endpoints()
    by_route: dict[str, list[Endpoint]] = {}
    for one in endpoints:
        by_route.setdefault(one.path, []).append(one)
    paths = {route: _Path(service, own) for route, own in by_route.items()}
    pages = _pages(service, document(endpoints))

    # A router would try each of these paths' patterns in turn.
    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        route, mission_id = _route_of(scope["path"])
        if path := paths.get(route):
            await path.serve(scope, receive, _adding(_API_HEADERS, send), mission_id)
        else:
            await pages(scope, receive, _adding(_PAGE_HEADERS, send))

    return app


def _route_of(path: str) -> tuple[str, str | None]:
    """The path as its endpoint declares it, and the mission that it names."""
    if path.startswith(_MISSIONS):
        mission_id, slash, rest = path.removeprefix(_MISSIONS).partition("/")
        if mission_id:
            return MISSION + slash + rest, mission_id
    return path, None


def _pages(service: Service, described: dict[str, Any]) -> ASGIApp:
    index = (_STATIC / "index.html").read_bytes()

    async def health(request: Request) -> Response:
        return await _health(service)

    async def openapi(request: Request) -> Response:
        return JSONResponse(described)

    async def page(request: Request) -> Response:
        return Response(index, media_type="text/html")

    async def unrouted(request: Request, error: Any) -> Response:
        asked = f"{request.method} {checks.shown(request.scope['path'])}"
        try:
            if request.scope["path"].startswith("/v1"):
                await service.gate.identify(request.headers)
            detail = f"this server does not answer {asked}; /openapi.json lists what it does"
            raise Refused(error.status_code, detail, error.headers)
        except TracefieldError as refusal:
            return problem_response(refusal)

    routes = [
        Route("/", page),
        Route("/health", health),
        Route("/openapi.json", openapi),
        Mount("/static", StaticFiles(directory=_STATIC)),
    ]
    app = Starlette(routes=routes, exception_handlers={HTTPException: unrouted})
    app.router.redirect_slashes = False
    return app


class _Path:
    """Answers the methods of one path."""

    def __init__(self, service: Service, endpoints: list[Endpoint]) -> None:
        self._service = service
        self._route = endpoints[0].path
        self._by_method = {one.method: (one, ArgumentReader(one)) for one in endpoints}
        # Not for a stream or a download, which would be made only to be thrown away.
        if (read := self._by_method.get("GET")) and read[0].gives is None:
            self._by_method["HEAD"] = read
        self._trimmed_at = 0.0

    async def serve(
        self, scope: Scope, receive: Receive, send: Send, mission_id: str | None
    ) -> None:
        request, started = Incoming(scope, receive), time.perf_counter()
        try:
            response = await self._answer(request, mission_id)
        except TracefieldError as error:
            response = problem_response(error)
        except ClientDisconnect:
            return
        except Exception:
            failure = Refused(500, "the server failed; its log has the traceback")
            await problem_response(failure)(scope, receive, send)
            raise
        seconds, status = time.perf_counter() - started, response.status_code
        await response(scope, receive, send)
        method = request.method if request.method in self._by_method else "other"
        self._service.request_seconds.labels(method, self._route, status).observe(seconds)
        # The route, never the URL, which may hold a token or a user's text.
        requests_logger.info("%s %s %d %.1f ms", method, self._route, status, seconds * 1000)
        missions = self._service.missions
        if opened := missions.live.get(mission_id or ""):
            await opened.fold_deferred()
        if missions.is_crowded or started - self._trimmed_at > _TRIM_SECONDS:
            self._trimmed_at = started
            missions.trim()

    async def _answer(self, request: Incoming, mission_id: str | None) -> Response:
        grant = await self._service.gate.identify(request.headers)
        if request.method not in self._by_method:
            allowed = ", ".join(self._by_method)
            raise Refused(405, f"{self._route} takes {allowed}", {"Allow": allowed})
        endpoint, reader = self._by_method[request.method]
        access.authorize(grant, endpoint.access, mission_id)
        arguments = await reader.read(request)
        if grant.role == "agent" and endpoint.access is access.Access.ACT:
            access.attribute(grant, arguments)
        visit = Visit(self._service, request, grant)
        if mission_id is None:
            result = await endpoint.run(visit, **arguments)
        else:
            result = await _run_on_mission(endpoint, visit, mission_id, arguments)
        if isinstance(result, Response):
            return result
        return Response(msgspec.json.encode(result), media_type="application/json")


async def _run_on_mission(
    endpoint: Endpoint, visit: Visit, mission_id: str, arguments: dict[str, Any]
) -> Any:
    service, bound_to = visit.service, visit.grant.incarnation
    outlived = Refused(403, f"this token's mission {mission_id!r} has been deleted; get a new one")
    try:
        visit.opened = opened = await service.missions.get(mission_id)
    except NotFound:
        # The usual message suggests other missions, which are not a bound token's to know.
        if bound_to:
            raise outlived from None
        raise
    if bound_to in (None, opened.incarnation):
        try:
            return await endpoint.run(visit, **arguments)
        except DamagedLog:
            service.missions.forget(opened)  # As after a failover: a new handle can go on.
            raise
        except NotFound:
            if not await service.missions.is_outdated(opened):
                raise
    elif not await service.missions.is_outdated(opened):
        raise outlived
    service.missions.forget(opened)
    return await _run_on_mission(endpoint, visit, mission_id, arguments)


async def _health(service: Service) -> Response:
    if client := service.redis_client:
        try:
            async with asyncio.timeout(_HEALTH_SECONDS):
                await client._mode.run(client._server.call(b"EXISTS", CATALOGUE))
        except (TimeoutError, ServerError):
            # Anyone may ask, so the cause, which names Redis's address, is left out.
            return problem_response(Refused(503, "Redis is out of reach; run `tracefield doctor`"))
    return JSONResponse({"status": "ok"})


def _adding(headers: list[tuple[bytes, bytes]], send: Send) -> Send:
    def send_with_headers(message: Message) -> Awaitable[None]:
        if message["type"] == "http.response.start":
            message["headers"] = [*message.get("headers", ()), *headers]
        return send(message)

    return send_with_headers
