"""Operations a second from 16 agent processes, with vectors given, on servers on loopback.

Each agent makes four queries for every inject, as fast as it can, on 1,000 sentences to begin
with. First all share one mission, beside one collection of a Chroma server. Then each has a
mission of its own, on one Redis and on three masters. Redis fsyncs each write. The clients and the
servers share the machine's cores, so this shows what a cluster costs more than what it gains.
"""

import contextlib
import itertools
import multiprocessing
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tracefield
from benchmarks import corpus, report
from benchmarks import peer_stores as stores
from benchmarks.timing import data_folder, embedded_server
from tests.support.clusters import RedisCluster
from tests.support.servers import RedisServer, free_port

AGENTS = 16
HELD = 1_000
SECONDS = 5
FORK = multiprocessing.get_context("fork")


def operations_a_second(open_store, texts, questions):
    gate, counts = FORK.Barrier(AGENTS), FORK.Queue()

    def agent(number):
        store, own = open_store(number), iter(texts[number::AGENTS])
        store.query(questions[0])
        gate.wait()
        end = time.monotonic() + SECONDS
        for count in itertools.count():
            if time.monotonic() > end:
                counts.put(count)
                return
            if count % 5:
                store.query(questions[(count * AGENTS + number) % len(questions)])
            else:
                store.inject(next(own))

    processes = [FORK.Process(target=agent, args=(number,)) for number in range(AGENTS)]
    for process in processes:
        process.start()
    total = sum(counts.get(timeout=120) for _ in processes)
    for process in processes:
        process.join()
    return total / SECONDS


def on_tracefield(url, missions, given, held, *work):
    with tracefield.connect(url, given) as client:
        opened = [stores.Tracefield(client) for _ in range(missions)]
        for store in opened:
            store.load(held, None)
        time.sleep(2)  # For the embedded server's worker to project them.
        return operations_a_second(lambda number: opened[number % missions], *work)


def on_chroma(given, held, *work):
    import chromadb

    def open_store(_):
        settings = chromadb.Settings(anonymized_telemetry=False)
        return stores.Chroma(given.embed, chromadb.HttpClient("127.0.0.1", port, settings=settings))

    port, program = free_port(), Path(sys.executable).with_name("chroma")
    with tempfile.TemporaryDirectory() as folder:
        command = [program, "run", "--path", folder, "--host", "127.0.0.1", "--port", str(port)]
        server = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        try:
            for _ in range(100):
                with contextlib.suppress(ValueError):  # What Chroma raises until its server is up.
                    open_store(None).load(held, given.embed(held))
                    break
                time.sleep(0.2)
            chromadb.api.client.SharedSystemClient.clear_system_cache()
            return operations_a_second(open_store, *work)
        finally:
            server.kill()
            server.wait()


def main():
    data = data_folder(__doc__)
    held, questions = corpus.sentences(data, HELD), corpus.questions(data, 1000)
    given = corpus.GivenVectors([*held, *questions, "goal"])
    work = given, held, given.pairs(held, 30_000), questions

    ours, theirs = [], []
    for _ in range(3):
        with embedded_server() as url:
            ours.append(on_tracefield(url, 1, *work))
        theirs.append(on_chroma(*work))
    ours, theirs = sorted(ours)[1], sorted(theirs)[1]
    report.target("16 processes on one mission", f"{ours / theirs:.1f}×", ours >= 2 * theirs)

    with RedisServer(tcp=True, appendfsync="always") as server:
        single = on_tracefield(server.url, AGENTS, *work)
    with RedisCluster() as cluster:
        for master in cluster.masters:
            master.redis().config_set("appendfsync", "always")
        three = on_tracefield(cluster.url, AGENTS, *work)
    rows = [
        ("One collection on a Chroma server", theirs),
        ("One mission", ours),
        ("16 missions on one Redis", single),
        ("16 missions on three masters", three),
    ]
    report.table("throughput", ("16 processes", "operations a second"), rows)


if __name__ == "__main__":
    main()
