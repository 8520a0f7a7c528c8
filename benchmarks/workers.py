"""One worker process, on a Redis that syncs every write: its lag under load, and its cost at rest.

Lag: two processes write 1,000 events a second to one mission with a graph of 10,000 nodes. Of ten
events, two inject a 384-dimension pattern, one queries, five deposit, and two take and finish a
claim. Another process polls the checkpoints every 2 ms. An event's lag runs from its `at` to the
first poll at which all five projections have it, both by Redis's clock.

Rest: 1,000 open missions of 10 patterns and 50 nodes, which nobody writes to. First each still
ticks every 10 s, then none does, as after 15 minutes. CPU is the worker's own, user and system.
"""

import argparse
import multiprocessing
import random
import time
import zlib

import numpy as np
import psutil

import tracefield
from benchmarks import report
from tests.support.servers import RedisServer
from tests.support.workers import worker_process

RATE, WRITERS, NODES, MISSIONS = 1000, 2, 10_000, 1000
TITLES = {"load": "One busy mission", "rest": "1,000 missions that nobody writes to"}


class RandomVectors:
    name, dim = "random", 384

    def embed(self, texts):
        seeds = (zlib.crc32(text.encode()) for text in texts)
        return np.array([np.random.default_rng(seed).standard_normal(self.dim) for seed in seeds])


def write(mission, writer, seconds):
    draw, agent, started = random.Random(writer), f"agent {writer}", time.monotonic()
    for n in range(seconds * RATE // WRITERS):
        time.sleep(max(0, started + (n * WRITERS + writer) / RATE - time.monotonic()))
        if n % 10 in (0, 5):
            mission.field.inject(f"finding {writer} {n}", agent)
        elif n % 10 == 1:
            mission.field.query(f"finding {writer} {n - 1}", agent)
        elif n % 10 == 2:
            claim = mission.claims.acquire(f"task {writer} {n}", agent)
        elif n % 10 == 7:
            claim.finish("done")
        else:
            mission.medium.deposit(f"n{draw.randrange(NODES)}", agent)


def poll(server, ready, done, results):
    seen = []
    with server.redis() as connection:
        reads = connection.pipeline()
        ready.set()
        while not done.is_set():
            checkpoints, (whole, micro) = (
                reads.hvals("tracefield:{load}:checkpoints").time().execute()
            )
            seen.append((min(map(int, checkpoints)), whole + micro / 1e6))
            time.sleep(0.002)
    results.put(seen)


def cpu_share(process, action):
    before, started = sum(process.cpu_times()[:2]), time.monotonic()
    action()
    return (sum(process.cpu_times()[:2]) - before) / (time.monotonic() - started)


def under_load(server, client, worker, seconds):
    mission, draw = client.start("the goal", id="load"), random.Random(0)
    mission.medium.add_edges((f"n{n % NODES}", f"n{draw.randrange(NODES)}") for n in range(30_000))
    mission.medium.tick()
    view = client.projection("load")
    first = view.wait(60)
    context = multiprocessing.get_context("fork")
    ready, done, results = context.Event(), context.Event(), context.Queue()
    poller = context.Process(target=poll, args=(server, ready, done, results))
    poller.start()
    ready.wait()
    writers = [context.Process(target=write, args=(mission, w, seconds)) for w in range(WRITERS)]
    for writer in writers:
        writer.start()
    share = cpu_share(worker, lambda: [writer.join() for writer in writers])
    events = mission.events(first, view.wait(60) - first)
    time.sleep(0.5)
    done.set()
    seqs, times = np.array(results.get()).T
    poller.join()
    lags = [1000 * (times[seqs.searchsorted(event.seq)] - event.at) for event in events]
    yield "events a second", f"{len(events) / (events[-1].at - events[0].at):,.0f}"
    yield (
        "projections' lag: p50, p99, most",
        "{:.0f}, {:.0f}, {:.0f} ms".format(*np.percentile(lags, [50, 99, 100])),
    )
    yield "worker's CPU under load", f"{share:.1%}"
    client.delete("load")


def at_rest(server, client, worker, seconds):
    missions = []
    for n in range(MISSIONS):
        missions.append(mission := client.start("the goal", id=f"m{n}"))
        mission.field.inject_many(f"finding {k}" for k in range(9))
        mission.medium.add_edges((f"n{k}", f"n{k + 1}") for k in range(49))
        mission.medium.deposit("n0", "a")
    views = [client.projection(mission.id) for mission in missions]
    for view in views:
        view.wait(60)
    yield "CPU, missions ticking", f"{cpu_share(worker, lambda: time.sleep(seconds)):.1%}"
    yield "most events behind", max(view.lag for view in views)
    lateness = []
    for mission in missions:
        start, *events = mission.events()
        ticks = [event for event in events if event.kind == "tick"]
        lateness.append(
            ticks[-1].at - start.at - 10 * sum(t.data["units"] for t in ticks[:-1]) - 10
        )
    yield "a due tick is written after, at most", f"{1000 * max(lateness):.0f} ms"
    with server.redis() as connection:
        for mission in missions:
            connection.hset(f"tracefield:{{{mission.id}}}:meta", "ages_until", 0)
    time.sleep(11)
    yield "CPU, missions resting", f"{cpu_share(worker, lambda: time.sleep(seconds)):.1%}"
    yield "worker's memory", f"{worker.memory_info().rss / 2**20:.0f} MiB"
    waits = []
    for _ in range(20):
        started = time.monotonic()
        client.projection(client.start("the goal").id).wait()
        waits.append(time.monotonic() - started)
    yield "a new mission is projected after, at most", f"{1000 * max(waits):.0f} ms"


def main():
    parts = {"load": under_load, "rest": at_rest}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="Unused: this benchmark makes its own missions.")
    parser.add_argument(
        "--seconds", type=int, default=30, help="For each measurement: 20, 30, 40..."
    )
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    with (
        RedisServer(appendfsync="always") as server,
        tracefield.connect(server.url, RandomVectors()) as client,
        worker_process(server.url) as process,
    ):
        for part in [options.only] if options.only else parts:
            rows = parts[part](server, client, psutil.Process(process.pid), options.seconds)
            report.table(f"worker at {part}", (TITLES[part], ""), list(rows))


if __name__ == "__main__":
    main()
