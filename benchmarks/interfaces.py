"""Each operation through each interface, on a mission of the usual size and on one ten times that.

The usual mission has 1,000 real sentences and a graph of 1,000 nodes; the embedder is the default
one, and the server the embedded one. HTTP is one kept-alive connection to `tracefield serve`. MCP
is the official client talking to `tracefield mcp`. A CLI call is a whole new process.
"""

import asyncio
import contextlib
import http.client
import itertools
import json
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import mcp

import tracefield
from benchmarks import corpus, report
from benchmarks.scale import with_graph
from benchmarks.timing import data_folder, embedded_server

PROGRAM = str(Path(sys.executable).with_name("tracefield"))
TOKEN = "only-for-this-benchmark"
CALLS, CLI_CALLS = 60, 3


@dataclass
class Operation:
    path: str
    argument: str | None = None  # The one that changes from call to call.
    command: str | None = None
    tool: str | None = None
    writes: bool = True


OPERATIONS = [
    Operation("field/query", "text", "query", "field_query"),
    Operation("field/inject", "text", "inject", "field_inject"),
    Operation("field/measure", None, "measure", "field_measure", writes=False),
    Operation("medium/deposit", "node_id", "deposit", "medium_deposit"),
    Operation("medium/sense", "node_id", "sense", "medium_sense", writes=False),
    Operation("medium/hotspots", None, "hotspots", "medium_hotspots", writes=False),
    Operation("medium/tick", None, "tick"),
    Operation("claims/acquire", "resource", "claim", "claim_acquire"),
    Operation("claims/acquire_next", None, "claim", "claim_acquire"),
    Operation("explain", "seq", "explain", writes=False),
    Operation("verify", None, "verify", writes=False),
]


@contextlib.contextmanager
def http_connection():
    environment = os.environ | {"TRACEFIELD_TOKEN": TOKEN}
    command = [PROGRAM, "serve", "--port", "0"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = next(word for word in server.stdout.readline().split() if "://" in word)
            with contextlib.closing(http.client.HTTPConnection(urlsplit(address).netloc)) as opened:
                yield opened
        finally:
            server.terminate()


def method_of(mission, operation):
    for name in operation.path.split("/"):
        mission = getattr(mission, name)
    return mission


def interfaces(sync_mission, async_mission, connection, host):
    async def python(operation, arguments):
        method_of(sync_mission, operation)(**arguments)

    async def asynchronous(operation, arguments):
        await method_of(async_mission, operation)(**arguments)

    async def over_http(operation, arguments):
        path = f"/v1/missions/{sync_mission.id}/{operation.path}"
        headers = {"Authorization": f"Bearer {TOKEN}"}
        if operation.writes:
            connection.request("POST", path, json.dumps(arguments).encode(), headers)
        else:
            connection.request("GET", f"{path}?{urlencode(arguments)}", headers=headers)
        response = connection.getresponse()
        body = json.load(response)
        assert response.status == 200, body

    async def over_mcp(operation, arguments):
        result = await host.call_tool(operation.tool, arguments)
        assert not result.is_error, result

    async def command_line(operation, arguments):
        words = [operation.command, sync_mission.id, "--", *map(str, arguments.values())]
        subprocess.check_output([PROGRAM, *words])

    return {
        "Python": python,
        "async": asynchronous,
        "HTTP": over_http,
        "MCP": over_mcp,
        "CLI": command_line,
    }


async def median_ms(call, operation, values, count):
    times = []
    for value in itertools.islice(values, count):
        arguments = {operation.argument: value} if operation.argument else {}
        start = time.perf_counter()
        await call(operation, arguments)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


async def measure(client, size, texts, questions):
    mission = client.start("goal", auto_tick=False)
    mission.field.inject_many(texts[:size])
    with_graph(mission, size)
    client.projection(mission.id).wait(timeout=120)
    values = {
        "field/query": itertools.cycle(questions),
        "field/inject": iter(texts[size:]),
        "claims/acquire": (f"task {number}" for number in itertools.count()),
        "explain": itertools.repeat(mission.field.query(questions[0]).seq),
    }
    arguments = ["mcp", mission.id, "--agent", "a"]
    server = mcp.StdioServerParameters(command=PROGRAM, args=arguments, env=dict(os.environ))
    rows = []
    async with tracefield.connect_async() as asynchronous, mcp.Client(server) as host:
        with http_connection() as connection:
            calls = interfaces(mission, await asynchronous.open(mission.id), connection, host)
            for operation in OPERATIONS:
                given = values.get(operation.path, itertools.cycle(map(str, range(size))))
                rows.append([operation.path.rpartition("/")[2]])
                for name, call in calls.items():
                    is_slow = name == "CLI" or operation.path in ("explain", "verify")
                    if name == "MCP" and not operation.tool:
                        rows[-1].append("")
                    else:
                        count = CLI_CALLS if is_slow else CALLS
                        rows[-1].append(await median_ms(call, operation, given, count))
                connection.close()  # The server would drop it, idle for so long.
    return ("ms", *calls), rows


def side_by_side(small, large):
    """Two tables' cells, as "small / large"."""
    for (name, *first), (_, *second) in zip(small, large, strict=True):
        pairs = zip(first, second, strict=True)
        yield name, *(" / ".join(map(report.figure, pair)) if pair[0] else "" for pair in pairs)


def main():
    data = data_folder(__doc__)
    texts, questions = corpus.sentences(data, 10_400), corpus.questions(data, 300)
    with embedded_server(), tracefield.connect() as client:
        (columns, small), (_, large) = (
            asyncio.run(measure(client, size, texts, questions)) for size in (1_000, 10_000)
        )
    report.table("interfaces", columns, side_by_side(small, large))


if __name__ == "__main__":
    main()
