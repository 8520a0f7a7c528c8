import asyncio
import json
import os
import re
import subprocess
import sys

import pytest

pytest.importorskip("mcp_types")

import mcp

import tracefield
from tests.support.bad_tool_calls import BAD_CALLS
from tracefield import embedded
from tracefield.interfaces.mcp_server import build_server

COMMAND = [sys.executable, "-m", "tracefield", "mcp", "m", "--agent", "scout"]
HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "t", "version": "1"},
}


def in_process(mission, **options):
    async def tools_for(_):
        return mission.tools("a")

    return mcp.Client(build_server(tools_for, **options))


def over_stdio(url, *options):
    environment = os.environ | {"TRACEFIELD_URL": url}
    arguments = [*COMMAND[1:], *options]
    return mcp.Client(
        mcp.StdioServerParameters(command=COMMAND[0], args=arguments, env=environment)
    )


def send(process, id, method, params):
    message = {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": id} if id else {})
    print(json.dumps(message), file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())["result"] if id else None


def test_the_official_client_shares_a_finding_through_the_command(url):
    async def use():
        async with over_stdio(url, "--goal", "audit the cache", "--only", "field") as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
            await client.call_tool("field_inject", {"text": "Sessions never expire."})
            return names, await client.call_tool("field_query", {"text": "stale logins"})

    names, found = asyncio.run(use())
    assert names == ["field_query", "field_inject", "field_read", "field_measure"]
    assert re.search(r'by "scout".*"Sessions never expire\."', found.content[0].text)


def test_a_missing_mission_is_told_to_the_model_and_found_once_started(url):
    async def use():
        async with over_stdio(url) as client:
            missing = await client.call_tool("field_measure", {})
            with tracefield.connect(url) as owner:
                owner.start("the goal", id="m")
            return missing, await client.call_tool("field_measure", {})

    missing, found = asyncio.run(use())
    assert missing.is_error
    assert "no mission 'm'" in missing.content[0].text
    assert found.content[0].text.startswith("1 finding")


def test_the_handshake_does_not_wait_for_redis_and_stdout_is_only_protocol(tmp_path):
    # This redis-server chatters, and like a first download is not there until the test says so.
    gate, slow = tmp_path / "gate", tmp_path / "redis-server"
    wait = f"while [ ! -e '{gate}' ]; do sleep 0.05; done"
    slow.write_text(f"#!/bin/sh\necho fetching\n{wait}\nexec '{embedded.redis_server()}' \"$@\"\n")
    slow.chmod(0o755)
    home = tmp_path / "home"
    environment = os.environ | {"TRACEFIELD_REDIS_SERVER": str(slow), "TRACEFIELD_HOME": str(home)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    try:
        with subprocess.Popen([*COMMAND, "--goal", "g"], env=environment, **pipes) as process:
            assert send(process, 1, "initialize", HELLO)["serverInfo"]["name"] == "tracefield"
            send(process, None, "notifications/initialized", {})
            assert len(send(process, 2, "tools/list", {})["tools"]) == 12
            gate.touch()
            call = {"name": "field_inject", "arguments": {"text": "x"}}
            assert "Saved" in send(process, 3, "tools/call", call)["content"][0]["text"]
            assert "nothing new" in send(process, 3, "tools/call", call)["content"][0]["text"]
            process.stdin.close()
            assert process.stdout.read() == ""
        assert process.returncode == 0
    finally:
        gate.touch()
        embedded.stop(home)


def test_what_a_library_prints_while_opening_goes_to_standard_error():
    program = """
import asyncio, os, tracefield
from tracefield.interfaces.mcp_stdio import serve
def open_tools():
    print("from Python")
    os.system("echo from a child")
    raise tracefield.TracefieldError("no network")
asyncio.run(serve(open_tools))
"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", program], text=True, **pipes) as process:
        send(process, 1, "initialize", HELLO)
        send(process, None, "notifications/initialized", {})
        result = send(process, 2, "tools/call", {"name": "field_measure"})
        out, err = process.communicate()
    assert (result["content"][0]["text"], out) == ("Error: no network", "")
    assert "from Python" in err
    assert "from a child" in err


def test_a_wrong_option_ends_the_command_with_its_reason(cli):
    done = cli("mcp", "m", "--agent", "a", "--max-tokens", "3", status=1)
    assert (done.stdout, "max_tokens must be from 500" in done.stderr) == ("", True)


def test_bad_input_gets_the_same_errors_and_appends_nothing(mission):
    mission.medium.add_node("hub")
    before = mission.seq

    async def use():
        async with in_process(mission) as client:
            return [await client.call_tool(name, arguments) for name, arguments, _ in BAD_CALLS]

    for result, (name, arguments, _) in zip(asyncio.run(use()), BAD_CALLS, strict=True):
        assert result.is_error
        assert result.content[0].text == mission.tools("a").call(name, arguments)
    assert mission.seq == before


@pytest.mark.parametrize("one_connection", [True, False])
@pytest.mark.parametrize(("meta", "level"), [(None, 2.0), ({"tracefield/callId": "c1"}, 1.0)])
def test_only_a_hosts_call_id_outlasts_a_connection(mission, one_connection, meta, level):
    mission.medium.add_node("hub")

    async def deposit():
        async with in_process(mission, one_connection=one_connection) as client:
            await client.call_tool("medium_deposit", {"node_id": "hub"}, meta=meta)

    for _ in range(2):
        asyncio.run(deposit())
    assert mission.medium.sense("hub") == {"hub": level}
