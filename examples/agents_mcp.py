"""Two agents share a finding over MCP, each through its own server. Needs the mcp extra."""

import asyncio
import os
import sys

import mcp


def server_for(agent):
    command = ["mcp", "login-audit", "--agent", agent, "--goal", "Audit the login service"]
    return mcp.StdioServerParameters(
        command=sys.executable, args=["-m", "tracefield", *command], env=dict(os.environ)
    )


async def main():
    async with mcp.Client(server_for("scout")) as scout, mcp.Client(server_for("writer")) as writer:
        await scout.call_tool("field_inject", {"text": "Sessions never expire."})
        found = await writer.call_tool("field_query", {"text": "session lifetime"})
        print(found.content[0].text)


asyncio.run(main())
