"""MCP over streamable HTTP. Each request stands alone, so a session can never outlive its token."""

from importlib.util import find_spec
from typing import Any

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from tracefield.client.calls import ANONYMOUS
from tracefield.core import limits
from tracefield.interfaces.http.access import Access
from tracefield.interfaces.http.endpoints import MISSION, Visit, endpoint
from tracefield.interfaces.http.problems import Refused


class _McpResponse(Response):
    """Leaves the request to the MCP library, which reads its body and replies."""

    def __init__(self, tools: Any) -> None:
        super().__init__()
        self._tools = tools

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

        from tracefield.interfaces.mcp_server import build_server

        async def tools_for(context: object) -> Any:
            return self._tools

        sessions = StreamableHTTPSessionManager(
            build_server(tools_for),
            json_response=True,
            stateless=True,
            max_request_body_size=limits.BODY_BYTES,
        )
        async with sessions.run():
            await sessions.handle_request(scope, receive, send)


@endpoint("POST", f"{MISSION}/mcp", Access.ACT, takes="application/json", gives="application/json")
async def mcp(visit: Visit, agent_id: str = ANONYMOUS) -> Response:
    """The agents' tools, for an MCP client. The server needs the `mcp` extra."""
    if find_spec("mcp") is None:
        raise Refused(404, "this server has no MCP; install tracefield's `mcp` extra beside it")
    await visit.opened.check()
    return _McpResponse(visit.opened.writable().tools(agent_id))
