"""Runs the application on uvicorn."""

import asyncio
import ipaddress
import socket
from collections.abc import Callable, Sequence
from pathlib import Path
from types import FrameType

import uvicorn
from uvicorn.loops.auto import auto_loop_factory

from tracefield.client.client import connect_async
from tracefield.client.importing import load_async
from tracefield.core.errors import ServerError
from tracefield.interfaces.http.app import create_app
from tracefield.interfaces.http.service import Service
from tracefield.interfaces.http.upgrades import HttpOnly

_SHUTDOWN_SECONDS = 5


def listen(host: str, port: int) -> socket.socket:
    """Binding first shows a taken port at once, and tells which port 0 has become."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, UnicodeError, TypeError) as error:
        raise ServerError(
            f"cannot listen on {host!r}, port {port} ({error}); choose another --host or --port"
        ) from None
    # Accepted sockets inherit this. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    address = ipaddress.ip_address(host)
    if address.is_unspecified:
        address = ipaddress.ip_address("127.0.0.1" if address.version == 4 else "::1")
    return f"http://[{address}]:{port}" if address.version == 6 else f"http://{address}:{port}"


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


class HttpServer(uvicorn.Server):
    def __init__(self, service: Service) -> None:
        self._service = service
        super().__init__(
            uvicorn.Config(
                create_app(service),
                http=HttpOnly,
                ws="none",
                lifespan="off",
                log_config=None,
                # uvicorn's would print the query, and with it the link's token.
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_keep_alive=75,
                timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
            )
        )

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Unlike uvicorn's, this does not raise the signal again, so a stop is a clean exit."""
        self.force_exit, self.should_exit = self.should_exit, True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.end_streams()
        await super().shutdown(sockets)


def serve(
    listener: socket.socket,
    owner_token: str,
    url: str | None,
    embedder: str | None,
    files: Sequence[Path],
    announce: Callable[[], None],
) -> None:
    """Until interrupted. With `files`, it shows those and uses no Redis."""

    async def run() -> None:
        client = None if files else await connect_async(url, embedder, load_models=False)
        service = Service(client, owner_token, embedder)
        try:
            for path in files:
                service.missions.add_file(await load_async(path, embedder, load_models=False))
            announce()
            await HttpServer(service).serve([listener])
        finally:
            await service.close()

    # uvloop, where the platform has it.
    with asyncio.Runner(loop_factory=auto_loop_factory()) as runner:
        runner.run(run())
