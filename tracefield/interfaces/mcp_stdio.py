"""One agent's MCP server on standard input and output.

The first start may download Redis and a model, and a host gives a handshake only seconds. So the
mission is opened in the background, and only a tool call waits for it.
"""

import asyncio
import contextlib
import logging
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any

from mcp.server.stdio import stdio_server

from tracefield.core.errors import TracefieldError, Unavailable
from tracefield.interfaces.mcp_server import Context, build_server
from tracefield.tools.toolset import Toolset

# Hosts commonly give a tool call up after a minute, and the model is then told nothing.
_WAIT_SECONDS = 45.0

logger = logging.getLogger("tracefield")


class _Opening:
    """Opens the tools once. After a failure the next call tries again, so no restart is needed."""

    def __init__(self, open_tools: Callable[[], Toolset[Any]]) -> None:
        self._open_tools = open_tools
        self._attempt = self._begin()

    async def tools(self, _: Context) -> Toolset[Any]:
        if self._attempt.done():
            if not self._attempt.exception():
                return self._attempt.result()
            self._attempt = self._begin()
        try:
            return await asyncio.wait_for(asyncio.wrap_future(self._attempt), _WAIT_SECONDS)
        except TimeoutError:
            raise Unavailable("tracefield is still downloading Redis or its model") from None

    def _begin(self) -> Future[Toolset[Any]]:
        attempt: Future[Toolset[Any]] = Future()
        # Once running, it outlasts a caller that is cancelled or tires of waiting.
        attempt.set_running_or_notify_cancel()

        def run() -> None:
            try:
                attempt.set_result(self._open_tools())
            except Exception as error:
                logger.warning("%s", error, exc_info=not isinstance(error, TracefieldError))
                attempt.set_exception(error)

        # A daemon, so that a host that hangs up does not wait for a download.
        threading.Thread(target=run, name="tracefield-open", daemon=True).start()
        return attempt


async def serve(open_tools: Callable[[], Toolset[Any]], only: Iterable[str] | None = None) -> None:
    """Serve until standard input ends."""
    # The transport points descriptor 1 at standard error, for libraries and child processes.
    async with stdio_server() as (incoming, outgoing):
        with contextlib.redirect_stdout(sys.stderr):
            server = build_server(_Opening(open_tools).tools, only=only, one_connection=True)
            await server.run(incoming, outgoing, server.create_initialization_options())
