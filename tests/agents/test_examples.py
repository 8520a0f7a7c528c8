import asyncio
import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("example", "needs"),
    [
        ("plain", "tracefield"),
        ("mcp", "mcp_types"),
        ("langgraph", "langchain"),
        ("openai", "agents"),
        ("pydantic_ai", "pydantic_ai"),
        ("crewai", "crewai"),
    ],
)
def test_the_writer_is_shown_the_scouts_finding(url, tmp_path, example, needs):
    # A folder of the same name, such as this one, has a spec but no origin.
    if not getattr(importlib.util.find_spec(needs), "origin", None):
        pytest.skip(f"{needs} is not installed")
    done = subprocess.run(
        [sys.executable, EXAMPLES / f"agents_{example}.py"],
        env=os.environ | {"TRACEFIELD_URL": url},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert re.search(r'by "scout".*"Sessions never expire\."', done.stdout), done.stdout


def test_the_manuals_mcp_settings_start_a_server(url):
    pytest.importorskip("mcp_types")
    import mcp

    manual = (EXAMPLES.parent / "docs" / "agents.md").read_text("utf-8")
    settings = json.loads(re.search(r"```json\n(.*?)```", manual, re.DOTALL)[1])
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    server = mcp.StdioServerParameters(
        **settings["mcpServers"]["tracefield"],
        env=os.environ | {"TRACEFIELD_URL": url, "PATH": path},
    )

    async def ask():
        async with mcp.Client(server) as host:
            return await host.call_tool("field_query", {"text": "login"})

    assert "Audit the login service" in asyncio.run(ask()).content[0].text
