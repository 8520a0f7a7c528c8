"""Opening, replaying, folding, exporting and verifying a long mission.

The log is made up: of its events 1% are new patterns with 384 dimensions, 2% queries that are
really ranked, 1% ticks on a graph of 1,000 nodes, 5% repeated injects, 30% claims, and the rest
deposits. It is imported, which leaves the snapshots that its readers would have left. Each
measurement runs in a new process, after its imports, and reports how far that process's peak
memory rose and how much CPU time it used, which leaves out Redis's and any wait for a busy
machine. Opening folds nothing, so it is timed with the first read or query.
"""

import argparse
import itertools
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import tracefield
from benchmarks import report
from tests.support.embedders import WordEmbedder
from tests.support.logs import BusyMission
from tests.support.servers import RedisServer
from tracefield.core.state import State
from tracefield.log.replica import Replica


class WideEmbedder(WordEmbedder):
    dim = 384


def build(client, path, events, patterns):
    BusyMission(WideEmbedder()).write(path, events, patterns)


def import_file(client, path):
    client.import_(path)


def open_and_read(client, path):
    client.open("m").medium.hotspots()


def open_and_query(client, path):
    assert client.open("m").field.query("w1 w20 w300")


def replay(client, path, seq):
    client.open("m").replay(seq).medium.hotspots()


def hardest_points(url):
    """Just short of a snapshot is the most to fold: the widest gap, and the last and largest."""
    with tracefield.connect(url) as client:
        mission = client.open("m")
        seqs = [0, *mission._mode.run(mission._handle.source.snapshot_seqs())]
    gaps = [(end - start, end - 1) for start, end in itertools.pairwise(seqs)]
    return sorted({max(gaps)[1], gaps[-1][1]})


def fold(client, path):
    mission = client.open("m")
    replica = Replica(mission._handle.source, mission.seq, use_snapshots=False)
    mission._mode.run(replica.view(State.digest))


def export(client, path):
    client.open("m").export(path)


def verify(client, path):
    verified = client.open("m").verify()
    assert verified.ok, verified.problems


def load(client, path):
    tracefield.load(path).digest()


def measured(step, url, *arguments):
    with tracefield.connect(url, WideEmbedder()) as client:
        start = time.perf_counter(), time.process_time(), peak_bytes()
        step(client, *arguments)
        end = time.perf_counter(), time.process_time(), peak_bytes()
    return [after - before for before, after in zip(start, end, strict=True)]


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--data", help="Unused: this benchmark makes its own log.")
    events = parser.parse_args().events
    spawn = multiprocessing.get_context("spawn")
    with (
        RedisServer(appendfsync="always") as server,
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool,
    ):
        path = Path(folder, "m.tracefield")
        pool.submit(measured, build, server.url, path, events, events // 100).result()
        size = path.stat().st_size / 2**20
        rows = []

        def row(name, step, *arguments):
            seconds, cpu, grown = pool.submit(measured, step, server.url, path, *arguments).result()
            rate = "" if name.startswith("open") else f"{events / seconds:,.0f}"
            rows.append((name, seconds, cpu, rate, round(grown / 2**20)))

        row("import", import_file)
        row("open, and read the hotspots", open_and_read)
        row("open, and query", open_and_query)
        for seq in hardest_points(server.url):
            row(f"open, replay to event {seq:,}, and read the hotspots", replay, seq)
        row("fold from event 1, read from Redis", fold)
        row(f"export, to {size:.0f} MiB", export)
        row("verify", verify)
        row("load the file, and fold it", load)
    title = f"{events:,} events with {events // 100:,} patterns"
    report.table("audit", (title, "s", "CPU, s", "events a second", "peak MiB"), rows)


if __name__ == "__main__":
    main()
