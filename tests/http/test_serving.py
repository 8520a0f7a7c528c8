import asyncio
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import mcp
import psutil
import pytest
from mcp.client.streamable_http import streamable_http_client

import tracefield
from tests.support.servers import RedisServer
from tests.support.serving import ThreadServer, serve_process
from tracefield.core.field import FieldState
from tracefield.embedding.minilm import MiniLM
from tracefield.interfaces.http.service import Service

MANUAL = Path(__file__).parents[2] / "docs" / "http.md"


def test_serve_prints_one_link_binds_to_loopback_and_stops_cleanly(url, mission):
    with serve_process(url, "--log-requests", COLUMNS="20") as (process, api):
        assert re.fullmatch(r"Open http://127\.0\.0\.1:\d+/\?token=[\w-]{32,}\n", process.line)
        assert api.get("/v1/missions")["items"][0]["goal"] == "the goal"
        sockets = psutil.Process(process.pid).net_connections()
        assert {one.laddr.ip for one in sockets if one.status == "LISTEN"} == {"127.0.0.1"}
        assert api.request("GET", f"/?token={api.token}").status_code == 200
        api.with_token(None).get("/v1/missions", 401, token=api.token)
        with api.request("GET", "watch", stream=True):
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 0
        log = process.stdout.read()
    assert "GET /v1/missions 401" in log
    assert api.token not in log
    assert "Traceback" not in log


def test_a_taken_port_and_a_weak_token_are_refused(api, cli, monkeypatch):
    port = api.address.rpartition(":")[2]
    assert "--port" in cli("serve", "--port", port, status=1).stderr
    monkeypatch.setenv("TRACEFIELD_TOKEN", "short")
    assert "16 or more" in cli("serve", "--port", 0, status=1).stderr


def test_an_outage_is_a_503_that_keeps_the_password_to_itself(embedder):
    with RedisServer(tcp=True, requirepass="hunter2") as redis:
        url = redis.url.replace("//", "//:hunter2@")
        with ThreadServer(url, embedder, patience_seconds=0.1) as server:
            api = server.api
            api.post("/v1/missions", goal="g", id="m")
            api.post("medium/add_node", node_id="n")
            redis.kill()
            failed = api.request("POST", "medium/deposit", json={"node_id": "n"})
            assert (failed.status_code, failed.headers["retry-after"]) == (503, "1")
            assert "hunter2" not in failed.text + str(api.get("/health", 503))
            redis.start()
            api.post(
                "medium/deposit", node_id="n", idempotency_key=failed.json()["idempotency_key"]
            )
            assert api.get("medium/sense", node_id="n") == {"n": 1.0}
            assert api.get("/health") == {"status": "ok"}


def test_metrics_count_requests_by_route_and_name_no_mission(api, client):
    client.start("goal", id="hidden")
    api.get("/v1/missions/hidden/head")
    text = api.request("GET", "/metrics").text
    assert '_count{method="GET",route="/v1/missions/{mission}/head",status="200"} 1.0' in text
    assert "hidden" not in text


def test_an_export_is_downloaded_shown_and_imported(api, client, mission):
    mission.field.inject("a finding", "a")
    exported = api.request("GET", "export").content
    assert api.request("POST", "/v1/files", data=exported).json() == {"id": "~m"}
    assert api.get("/v1/missions/~m/digest") == mission.digest()
    assert api.post("/v1/missions/~m/field/inject", 409, text="x")["error"] == "MissionClosed"
    assert [one["id"] for one in api.get("/v1/missions")["items"]] == ["m", "~m"]
    assert api.request("DELETE", "/v1/missions/~m").status_code == 200
    for _ in range(2):
        imported = api.request(
            "POST", "/v1/import?id=copy", {"Idempotency-Key": "k"}, data=exported
        )
        assert imported.json() == {"id": "copy"}
    assert client.open("copy").digest() == mission.digest()
    for path in ("/v1/files", "/v1/import?id=cut"):
        assert api.request("POST", path, data=exported[:-9]).status_code == 422
    assert {one["id"] for one in api.get("/v1/missions")["items"]} == {"m", "copy"}


@pytest.mark.parametrize("connection", ["Upgrade, HTTP2-Settings", "Upgrade, close"])
@pytest.mark.parametrize("pieces", ["whole", "bytes", "chunked"])
def test_a_request_that_offers_http_2_keeps_its_body(api, mission, connection, pieces):
    body = b'{"dt": 50}'
    framed = b"Content-Length: %d\r\n\r\n%b" % (len(body), body)
    if pieces == "chunked":
        framed = b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
    request = (
        f"POST /v1/missions/m/medium/tick HTTP/1.1\r\nAuthorization: Bearer {api.token}\r\n"
        f"Host: localhost\r\nConnection: {connection}\r\nUpgrade: h2c\r\n"
    ).encode() + framed
    with socket.create_connection(("127.0.0.1", urlsplit(api.address).port), 20) as peer:
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for time in (50,) if "close" in connection else (50, 100):
            for piece in [bytes([byte]) for byte in request] if pieces == "bytes" else [request]:
                peer.sendall(piece)
            response = http.client.HTTPResponse(peer)
            response.begin()
            assert json.load(response)["time"] == time
    assert mission.medium.time == time


def test_a_file_is_served_with_no_redis(mission, tmp_path):
    mission.field.inject("a finding", "a")
    mission.export(tmp_path / "run")
    with serve_process(f"unix://{tmp_path}/none.sock", tmp_path / "run") as (_, api):
        assert api.get("/v1/missions")["items"][0]["goal"] == "the goal"
        assert api.get("/v1/missions/~m/views/frame")["measure"]["pattern_count"] == 2
        assert api.get("/v1/missions/~m/verify")["ok"]
        api.post("/v1/missions", 409, goal="g")


def test_an_mcp_client_acts_as_its_tokens_agent(api, mission, tokens):
    async def session():
        headers = {"Authorization": f"Bearer {tokens.create('m', 'alice')[0]}"}
        async with httpx2.AsyncClient(headers=headers, trust_env=False) as http:
            transport = streamable_http_client(f"{api.address}/v1/missions/m/mcp", http_client=http)
            async with mcp.Client(transport) as agent:
                assert "field_query" in [tool.name for tool in (await agent.list_tools()).tools]
                assert not (await agent.call_tool("field_inject", {"text": "over MCP"})).is_error
                assert (await agent.call_tool("field_inject", {"text": " "})).is_error

    asyncio.run(session())
    assert [(one.agent_id, one.data["text"]) for one in mission.events(1)] == [
        ("alice", "over MCP")
    ]


def test_the_manuals_curl_session_prints_what_it_says(url, tmp_path):
    """Each `#>` line of the session is a part of what the command above it prints."""
    session = re.search(r"## A session.*?```sh\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    with serve_process(url) as (_, api):
        environment = os.environ | {
            "SERVER": api.address,
            "TOKEN": api.token,
            "TRACEFIELD_URL": url,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "no_proxy": "127.0.0.1",
        }
        printed = subprocess.check_output(
            ["bash", "-eu", "-c", session], env=environment, cwd=tmp_path, text=True
        )
    promised = [part for line in re.findall(r"#> (.*)", session) for part in line.split("…")]
    assert len(promised) > 5
    for part in promised:
        assert part in printed
        printed = printed[printed.index(part) + len(part) :]


def test_a_fault_of_the_server_is_a_500_that_shows_no_internals(api, mission, monkeypatch):
    monkeypatch.setattr(FieldState, "measure", lambda *_: {}["an inner name"])
    assert "inner" not in str(api.get("field/measure", 500))
    assert api.get("digest") == mission.digest()


def test_a_query_is_answered_before_its_own_event_is_folded(server, api, mission, monkeypatch):
    mission.field.inject("the cache is stale", "a")
    api.post("field/query", text="cache")
    replica = server.service.missions.live["m"].mission._handle.replica
    fold, answered, folded = replica._fold, threading.Event(), threading.Event()

    def after_the_reply(page):
        if answered.wait(10):
            folded.set()
        return fold(page)

    monkeypatch.setattr(replica, "_fold", after_the_reply)
    api.post("field/query", text="cache")
    answered.set()
    assert folded.wait(10)
    assert api.post("field/query", text="cache")["hits"][0]["access_count"] == 2
    assert api.get("digest") == mission.digest()


def test_only_a_short_text_with_no_other_call_waiting_is_embedded_on_the_servers_loop(
    url, monkeypatch
):
    embed, threads = MiniLM.embed, []

    def noting(model, texts):
        threads.append(threading.current_thread())
        return embed(model, texts)

    async def ask(owns_loop, *texts):
        async with await tracefield.connect_async(url) as client:
            if owns_loop:
                Service(client, "a token")
            mission = await client.start("goal")
            threads.clear()
            await asyncio.gather(*map(mission.field.query, texts))
        return threads[-1] is threading.current_thread()

    monkeypatch.setattr(MiniLM, "embed", noting)
    assert asyncio.run(ask(True, "short"))
    assert not asyncio.run(ask(True, "long " * 60))
    assert not asyncio.run(ask(True, "short", "another"))
    assert not asyncio.run(ask(False, "short"))
