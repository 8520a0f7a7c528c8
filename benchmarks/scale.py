"""How cost grows with size, each beside its floor: large fields, large graphs and long logs.

The large field's texts are pairs of real sentences, with the mean of their vectors. Graphs are
random, with four edges a node. Memory is the rise in a new process's resident size.
"""

import concurrent.futures
import multiprocessing
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import redis
import scipy.sparse

import tracefield
from benchmarks import corpus, report
from benchmarks.timing import data_folder, embedded_server, interleaved, seconds
from tests.support.servers import RedisServer


def in_new_process(function, *arguments):
    context = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
        return pool.submit(function, *arguments).result()


def _ask(id, backend, given, questions):
    mission = tracefield.connect(embedder=given).open(id, backend)
    before = psutil.Process().memory_info().rss
    first = seconds(mission.field.query, questions[0])
    median = interleaved({"query": mission.field.query}, questions)["query"]
    return median, first, (psutil.Process().memory_info().rss - before) / 1e6


def large_field(data, size=100_000):
    held, questions = corpus.sentences(data, 10_000), corpus.questions(data, 300)
    given = corpus.GivenVectors([*held, *questions, "goal"])
    texts = given.pairs(held, size)
    with tracefield.connect(embedder=given) as client:
        mission = client.start("goal")
        mission.field.inject_many(texts)
        client.projection(mission.id).wait(timeout=900)
        stored = (size * given.dim * 4 + sum(len(text.encode()) for text in texts)) / 1e6
        given.table = {question: given.table[question] for question in questions}
        rows = []
        for backend in ("exact", "indexed"):
            median, first, memory = in_new_process(_ask, mission.id, backend, given, questions)
            rows.append((backend, median, first, memory, memory / stored))
        client.delete(mission.id)
    columns = f"{size:,} patterns", "query, ms", "first query, s", "MB", "× vectors and text"
    report.table("large field", columns, rows)
    for (backend, ms, *_), most in zip(rows, (5, 2), strict=True):
        report.target(f"Query at 100,000 patterns, `{backend}`", f"{ms:.1f} ms", ms < most)
    shares = [row[-1] for row in rows]
    report.target("Memory at 100,000 patterns", f"{report.span(shares, 2)}×", max(shares) <= 2)


def random_edges(nodes, per_node=4):
    return np.random.default_rng(0).integers(nodes, size=(int(nodes * per_node), 2))


def with_graph(mission, nodes):
    mission.medium.add_nodes(map(str, range(nodes)))
    mission.medium.add_edges(random_edges(nodes).astype(str).tolist())
    return mission.medium


def ticks(client):
    rows = []
    for nodes in (100_000, 1_000_000):
        mission = client.start("goal", auto_tick=False)
        medium = with_graph(mission, nodes)
        for node in range(0, nodes, nodes // 100):
            medium.deposit(str(node), "a", 1e9)
        for _ in range(8):  # Until the traces have spread everywhere.
            medium.tick(10)
        a, b = random_edges(nodes).astype(np.int32).T
        ends = np.concatenate([a, b]), np.concatenate([b, a])
        matrix = scipy.sparse.csr_array((np.ones(2 * len(a)), ends), (nodes, nodes))
        levels = np.random.default_rng(0).random(nodes)
        calls = {
            "tick": lambda _, medium=medium: medium.tick(),
            "append": lambda _, medium=medium: medium.deposit("0"),
            "product": lambda _, matrix=matrix, levels=levels: matrix @ levels,
        }
        ms = interleaved(calls, range(100))
        rows.append((nodes, *ms.values()))
        client.delete(mission.id)
    report.table("ticks", ("nodes", "a tick, ms", "an append alone", "a bare sparse product"), rows)
    for nodes, tick, _, product in rows:
        report.target(
            f"A tick on {nodes:,} nodes", f"{tick / product:.2f}×", tick <= 1.25 * product
        )


def small_operations(client, raw):
    rows, ratios = [], []
    for nodes, events in ((1_000, 0), (1_000_000, 0), (1_000, 100_000)):
        mission = client.start("goal", auto_tick=False)
        medium = with_graph(mission, nodes)
        for _ in range(events // 1000):
            mission.field.inject_many(["goal"] * 1000)
        calls = {
            "sense": medium.sense,
            "gradient": medium.gradient,
            "read": lambda node: raw.xrange("floor", "+", "+"),
            "deposit": medium.deposit,
            "acquire": mission.claims.acquire,
            "write": lambda node: raw.xadd("floor", {"e": bytes(150)}),
        }
        ms = interleaved(calls, map(str, range(1000)), rounds=20)
        ratios += [ms[name] / ms["read"] for name in ("sense", "gradient")]
        ratios += [ms[name] / ms["write"] for name in ("deposit", "acquire")]
        rows.append((nodes, events, *ms.values()))
        client.delete(mission.id)
    names = "sense, ms", "gradient", "a bare read", "deposit", "acquire", "a bare append"
    report.table("small operations", ("nodes", "events before", *names), rows)
    work = "`sense`, `gradient`, `deposit`, `acquire`"
    report.target(work, f"{report.span(ratios)}×", max(ratios) <= 1.5)


def _import(url, path):
    medium = tracefield.connect(url).start("goal", auto_tick=False).medium
    before = psutil.Process().memory_info().rss
    taken = seconds(medium.import_graph, path)
    # Not getrusage, whose peak a new process inherits from the one that started it.
    peak_kib = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return taken, (int(peak_kib) * 1024 - before) / 1e6


def csv_import(url):
    with tempfile.TemporaryDirectory() as folder:
        paths = {edges: Path(folder, f"{edges}.csv") for edges in (100_000, 1_000_000)}
        for edges, path in paths.items():
            lines = (f"n{a},n{b}\n" for a, b in random_edges(edges // 4).tolist())
            path.write_text("source,target\n" + "".join(lines))
        # The sizes take turns, so that the machine's drift hits both alike.
        runs = [[in_new_process(_import, url, path) for path in paths.values()] for _ in range(9)]
    rows = [(edges, *own) for edges, own in zip(paths, np.median(runs, 0).tolist(), strict=True)]
    report.table("import", ("edges from CSV", "s", "peak MB"), rows)
    taken, (_, slower, larger) = rows[1][1], np.divide(rows[1], rows[0])
    measured = f"{taken:.1f} s; {slower:.1f}× and {larger:.1f}×"
    report.target("1,000,000 edges from CSV", measured, taken < 5 and max(slower, larger) <= 12)


def cold_starts(data):
    with tracefield.connect() as client:
        client.start("goal", "cold").field.inject_many(corpus.sentences(data, 1000))
        client.projection("cold").wait()
    program, run = Path(sys.executable).with_name("tracefield"), subprocess.check_output
    commands = {
        "Python alone": [sys.executable, "-c", "pass"],
        "`import tracefield`": [sys.executable, "-c", "import tracefield"],
        "`from tracefield import connect`": [
            sys.executable,
            "-c",
            "from tracefield import connect",
        ],
        "`tracefield --help`": [program, "--help"],
        "`tracefield query`, 1,000 patterns": [program, "query", "cold", "Who won the game?"],
    }
    calls = {name: lambda _, command=command: run(command) for name, command in commands.items()}
    ms = interleaved(calls, range(10))
    report.table("cold starts", ("a new process", "ms"), ms.items())
    *_, helped, asked = (taken / 1000 for taken in ms.values())
    measured = f"{asked:.2f} s; {helped:.2f} s"
    report.target("A cold `tracefield query`; `--help`", measured, asked <= 1 and helped <= 0.2)


def sizes(data, raw, client):
    """The rise in Redis's used memory, with the worker's projections."""
    texts, questions = corpus.sentences(data, 3000), corpus.questions(data, 1000)
    mission = client.start("goal", auto_tick=False)
    medium = with_graph(mission, 1000)

    def bytes_each(call, inputs):
        client.projection(mission.id).wait(timeout=60)
        before = raw.info("memory")["used_memory"]
        for given in inputs:
            call(given)
        for id in [info.id for info in client.missions()]:
            client.projection(id).wait(timeout=60)
        return round((raw.info("memory")["used_memory"] - before) / len(inputs))

    rows = [
        ("a one-sentence pattern", bytes_each(mission.field.inject, texts)),
        ("a query with 10 hits", bytes_each(mission.field.query, questions)),
        ("a deposit", bytes_each(medium.deposit, [str(n % 1000) for n in range(3000)])),
        ("a new mission", bytes_each(partial(client.start, auto_tick=False), texts[:200])),
    ]
    report.table("sizes", ("in Redis, with projections", "bytes"), rows)


def main():
    data = data_folder(__doc__)
    # With no worker, which would fold each tick again on the same cores.
    with RedisServer(appendfsync="always") as server, tracefield.connect(server.url) as client:
        ticks(client)
        small_operations(client, server.redis())
        csv_import(server.url)
    with embedded_server() as url, tracefield.connect() as client:
        sizes(data, redis.Redis.from_url(url), client)
    with embedded_server():
        cold_starts(data)
        large_field(data)


if __name__ == "__main__":
    main()
