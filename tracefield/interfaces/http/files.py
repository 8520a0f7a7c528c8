"""Exported missions, in and out as bytes. A caller never names a path."""

import asyncio
import contextlib
import tempfile
from collections.abc import AsyncIterator, Iterator
from typing import BinaryIO

from starlette.responses import Response, StreamingResponse

from tracefield.client.importing import load_async
from tracefield.core import limits
from tracefield.core.errors import DamagedLog
from tracefield.interfaces.http.access import Access
from tracefield.interfaces.http.endpoints import MISSION, Visit, endpoint
from tracefield.interfaces.http.incoming import Incoming
from tracefield.interfaces.http.operations import Started
from tracefield.interfaces.http.problems import Refused

_BYTES = "application/octet-stream"


@endpoint("GET", f"{MISSION}/export", Access.READ, gives=_BYTES)
async def export(visit: Visit) -> Response:
    """The log and its payloads, as a file that `tracefield verify`, `import` and `serve` take."""
    mission = visit.opened.mission
    parts = aiter(mission.export_stream())
    # Taken before the reply begins, while a refusal can still have its status.
    first = await anext(parts)

    async def whole() -> AsyncIterator[bytes]:
        yield first
        async for part in parts:
            yield part

    disposition = f'attachment; filename="{mission.id}.tracefield"'
    return StreamingResponse(whole(), 200, {"Content-Disposition": disposition}, _BYTES)


@endpoint("POST", "/v1/import", Access.OWN, takes=_BYTES)
async def import_(
    visit: Visit, id: str | None = None, idempotency_key: str | None = None
) -> Started:
    """Restore the export that is the body, whole or not at all, under its own id or under `id`."""
    client = visit.service.client
    with tempfile.TemporaryFile() as file, _blaming_the_sender():
        await _receive(visit.request, file)
        return Started((await client.import_(file, id, idempotency_key)).id)


@endpoint("POST", "/v1/files", Access.OWN, takes=_BYTES)
async def open_file(visit: Visit) -> Started:
    """Show the export that is the body, without importing it. It reads as a mission of this id."""
    service = visit.service
    with contextlib.ExitStack() as on_failure, _blaming_the_sender():
        file = on_failure.enter_context(tempfile.TemporaryFile())
        await _receive(visit.request, file)
        past = await load_async(file, service.embedder, load_models=False)
        on_failure.pop_all()
    return Started(service.missions.add_file(past, file).id)


async def _receive(request: Incoming, file: BinaryIO) -> None:
    try:
        while request.has_more:
            await asyncio.to_thread(file.write, await request.chunk(limits.FILE_BYTES))
        file.seek(0)
    except OSError as error:
        raise Refused(507, f"the server has no room for the file ({error.strerror})") from None


@contextlib.contextmanager
def _blaming_the_sender() -> Iterator[None]:
    try:
        yield
    except DamagedLog as error:
        raise Refused(422, str(error)) from None


ENDPOINTS = [export, import_, open_file]
