"""Every endpoint: the client's operations, and those that only a server has."""

from collections.abc import AsyncIterator

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.responses import Response, StreamingResponse

from tracefield.client.client import MissionInfo
from tracefield.core import checks, limits
from tracefield.interfaces.http import files, views
from tracefield.interfaces.http.access import Access
from tracefield.interfaces.http.arguments import scalar
from tracefield.interfaces.http.endpoints import MISSION, Endpoint, Visit, endpoint
from tracefield.interfaces.http.mcp import mcp
from tracefield.interfaces.http.missions import FILE_PREFIX
from tracefield.interfaces.http.operations import Answer, operation_endpoints
from tracefield.interfaces.http.paging import paged
from tracefield.interfaces.http.problems import Refused


def all_endpoints() -> list[Endpoint]:
    own = [paged(missions, _place_of), mission, delete, search, watch, mcp, metrics]
    return [*operation_endpoints(), *own, *files.ENDPOINTS, *views.ENDPOINTS]


@endpoint("GET", "/v1/missions", Access.READ)
async def missions(visit: Visit, after: str = "") -> list[MissionInfo]:
    """The missions that this token may read, oldest first, then the files that are open."""
    return sorted((one for one in await _readable(visit) if _place_of(one) > after), key=_place_of)


def _place_of(mission: MissionInfo) -> str:
    """Unlike an offset, this stays right when a caller deletes missions between two pages."""
    return f"{mission.id.startswith(FILE_PREFIX):d}-{mission.created_at:020.6f}-{mission.id}"


async def _readable(visit: Visit) -> list[MissionInfo]:
    service, grant = visit.service, visit.grant
    if grant.mission_id is not None:
        is_there = await service.missions.incarnation(grant.mission_id) == grant.incarnation
        return [await service.client.info(grant.mission_id)] if is_there else []
    stored = await service.redis_client.missions() if service.redis_client else []
    return stored + [
        await service.missions.info(one) for one in list(service.missions.files.values())
    ]


@endpoint("GET", MISSION, Access.READ)
async def mission(visit: Visit) -> MissionInfo:
    """A mission's goal and status, and the number of its last event."""
    return await visit.service.missions.info(visit.opened)


@endpoint("DELETE", MISSION, Access.OWN)
async def delete(visit: Visit) -> None:
    """Delete a mission's log and everything made from it. A file is only closed."""
    service, opened = visit.service, visit.opened
    if opened.id in service.missions.files:
        service.missions.close_file(opened)
    else:
        await service.client.delete(opened.id)
        service.missions.forget(opened)


@endpoint("GET", f"{MISSION}/field/search", Access.READ)
async def search(visit: Visit, text: str, top_k: int = 10, as_of: int | None = None) -> Answer:
    """Rank as a query does, but log and reinforce nothing."""
    return Answer.of(await visit.opened.lookout.search(as_of, text, top_k))


@endpoint("GET", f"{MISSION}/watch", Access.READ, gives="text/event-stream")
async def watch(visit: Visit, after: int | None = None) -> Response:
    """Server-sent events: those after `Last-Event-ID`, else after `after`, else from now on."""
    service, feed, headers = visit.service, visit.opened.feed, visit.request.headers
    last = await visit.opened.lookout.last_seq()
    if resumed := headers.get("last-event-id"):
        start = checks.integer("Last-Event-ID", scalar(resumed), 0, last)
    else:
        start = last if after is None else checks.integer("after", after, 0, last)
    if service.streams.total() >= limits.EVENT_STREAMS:
        raise Refused(429, f"{limits.EVENT_STREAMS:,} event streams are open; close one first")

    async def counted() -> AsyncIterator[bytes]:
        service.streams[feed] += 1
        try:
            async for text in feed.stream(start, lambda: service.gate.identify(headers)):
                yield text
        finally:
            service.streams[feed] -= 1
            if not service.streams[feed]:
                del service.streams[feed]

    # The header keeps nginx from holding events back.
    return StreamingResponse(counted(), 200, {"X-Accel-Buffering": "no"}, "text/event-stream")


@endpoint("GET", "/metrics", Access.READ, gives="text/plain")
async def metrics(visit: Visit) -> Response:
    """This server's figures, for Prometheus. They name no mission."""
    return Response(generate_latest(visit.service.metrics), media_type=CONTENT_TYPE_LATEST)
