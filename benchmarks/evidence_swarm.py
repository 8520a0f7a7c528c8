"""Does the medium lead eight agents to faults sooner? docs/evidence.md has the method."""

import contextlib
import itertools
import math
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean, stdev

import numpy as np

import tracefield
from benchmarks import evidence, report
from benchmarks.timing import data_folder
from tracefield.graphs import read_graph

AGENTS = [f"agent-{number}" for number in range(8)]
FAULTY_SHARE = 0.1
FOUND_SHARE = 0.8
INSPECTION_SECONDS = 0.02
# On a larger graph than this, too few samples would agree with what has been seen.
INFORMED_NODES = 50
INFORMED_SAMPLES = 100_000


def neighbours_in(path):
    graph = read_graph(path)
    neighbours = {node: [] for node in graph.nodes}
    for a, b in graph.edges.tolist():
        neighbours[graph.nodes[a]].append(graph.nodes[b])
        neighbours[graph.nodes[b]].append(graph.nodes[a])
    return neighbours


def even_faults(neighbours, draw):
    return set(draw.sample(list(neighbours), math.ceil(FAULTY_SHARE * len(neighbours))))


def clustered_faults(neighbours, draw):
    """As many, in one to three clusters that each grow along random edges from a random node."""
    count = math.ceil(FAULTY_SHARE * len(neighbours))
    faults, frontiers = set(), itertools.cycle([[] for _ in range(max(1, min(3, count // 5)))])
    while len(faults) < count:
        frontier = next(frontiers)
        # A cluster that fills its component starts again elsewhere.
        frontier[:] = [node for node in frontier if node not in faults]
        node = draw.choice(frontier or [node for node in neighbours if node not in faults])
        faults.add(node)
        frontier += neighbours[node]
    return faults


@contextlib.contextmanager
def mission_on(client, path, seed):
    medium = tracefield.MediumConfig(rng_seed=seed)
    mission = client.start("Find the faults", medium=medium, auto_tick=False)
    mission.medium.import_graph(path)
    yield mission
    client.delete(mission.id)


def inspections(mission, faults=()):
    """The nodes in the order inspected. All eight agents choose before any of them reports."""
    while claims := [claim for agent in AGENTS if (claim := mission.claims.acquire_next(agent))]:
        for claim in claims:
            yield claim.resource
            if claim.resource in faults:
                mission.medium.deposit(claim.resource, claim.agent_id)
            claim.finish()
        mission.medium.tick()


def search(client, path, neighbours, place_faults, seed):
    """Inspections until enough faults are found, and a blind search's exact expectation."""
    faults = place_faults(neighbours, random.Random(seed))
    needed = math.ceil(FOUND_SHARE * len(faults))
    with mission_on(client, path, seed) as mission:
        found = itertools.accumulate(node in faults for node in inspections(mission, faults))
        count = next(count for count, so_far in enumerate(found, 1) if so_far == needed)
    return count, needed * (len(neighbours) + 1) / (len(faults) + 1)


def informed_searches(neighbours, seeds):
    """Inspections by a search that knows how the clusters are made, to show what a graph allows.

    Each round it takes the likeliest nodes, among sample missions that agree with all it has seen.
    """
    draw, nodes = random.Random("samples"), list(neighbours)
    fault_sets = (clustered_faults(neighbours, draw) for _ in range(INFORMED_SAMPLES))
    samples = np.array([[node in faults for node in nodes] for faults in fault_sets])
    prior = samples.mean(axis=0)
    for seed in seeds:
        faults = clustered_faults(neighbours, random.Random(seed))
        truth, agreeing, order = np.array([node in faults for node in nodes]), samples, []
        while len(order) < len(nodes):
            likelihood = agreeing.sum(axis=0) + prior
            likelihood[order] = -1
            chosen = np.argsort(-likelihood)[: min(len(AGENTS), len(nodes) - len(order))]
            agreeing = agreeing[(agreeing[:, chosen] == truth[chosen]).all(axis=1)]
            order += chosen.tolist()
        yield int(truth[order].cumsum().searchsorted(math.ceil(FOUND_SHARE * len(faults)))) + 1


def rounds_to_reach(client, path, neighbours, seed):
    """A fifth of the nodes get equal traces, and half of those a deadline. Each half's mean."""
    marked = random.Random(seed).sample(list(neighbours), len(neighbours) // 5)
    urgent, plain, rounds = marked[::2], marked[1::2], {}
    with mission_on(client, path, seed) as mission:
        for position, node in enumerate(marked):
            mission.medium.deposit(node, "lead", deadline=None if position % 2 else 10)
        mission.medium.tick()
        waiting = set(marked)
        for count, node in enumerate(inspections(mission)):
            rounds[node] = count // len(AGENTS) + 1
            waiting.discard(node)
            if not waiting:
                break
    return [fmean(rounds[node] for node in half) for half in (urgent, plain)]


def race(server, client, path, neighbours):
    """Eight agents at once, each with its own client. The first dies holding its first claim."""
    faults, inspected = clustered_faults(neighbours, random.Random(0)), []

    def work(agent):
        with tracefield.connect(server.url) as own:
            mine = own.open(mission.id)
            if agent == AGENTS[0]:
                return mine.claims.acquire_next(agent, ttl=1).resource
            while len(inspected) < len(neighbours):
                claim = mine.claims.acquire_next(agent)
                time.sleep(INSPECTION_SECONDS)
                if claim:
                    inspected.append((claim.resource, agent))
                    if claim.resource in faults:
                        mine.medium.deposit(claim.resource, agent)
                        mine.medium.tick()
                    claim.finish()
        return None

    with mission_on(client, path, 0) as mission, ThreadPoolExecutor(len(AGENTS)) as pool:
        abandoned, *_ = pool.map(work, AGENTS)
        heir, verified = mission.claims.get(abandoned), mission.verify().ok
    nodes, agents = (Counter(column) for column in zip(*inspected, strict=True))
    loads = [agents[agent] for agent in AGENTS[1:]]
    taken_over = heir.status == "finished" and heir.agent_id != AGENTS[0]
    return [
        f"{len(nodes):,}",
        len(inspected) - len(nodes),
        f"{min(loads)} to {max(loads)}",
        *("yes" if held else "NO" for held in (taken_over, verified)),
    ]


def main():
    folder = data_folder(__doc__)
    graphs = {path: neighbours_in(path) for path in sorted((folder / "graphs").iterdir())}
    graphs = dict(sorted(graphs.items(), key=lambda item: len(item[1])))
    searches, teams, gains = [], [], {clustered_faults: [], even_faults: []}
    with evidence.redis_and_client() as (server, client):
        for path, neighbours in graphs.items():
            seeds, row = range(300 if len(neighbours) < 1000 else 40), []
            for place_faults, gain in gains.items():
                runs = [search(client, path, neighbours, place_faults, seed) for seed in seeds]
                counts, blind = [count for count, _ in runs], runs[0][1]
                gain.append(blind / fmean(counts))
                error = stdev(counts) / math.sqrt(len(counts))
                row += f"{fmean(counts):,.1f} ± {error:.1f}", f"{gain[-1]:.2f}"
            informed = ""
            if len(neighbours) <= INFORMED_NODES:
                informed = f"{blind / fmean(informed_searches(neighbours, seeds)):.2f}"
            searches.append([path.name, f"{len(neighbours):,}", f"{blind:,.0f}", *row, informed])
            rounds = [rounds_to_reach(client, path, neighbours, seed) for seed in range(5)]
            means = [f"{fmean(half):.1f}" for half in zip(*rounds, strict=True)]
            teams.append([path.name, *race(server, client, path, neighbours), *means])
    columns = ["graph", "nodes", "blind", "clustered", "blind ÷ clustered", "even", "blind ÷ even"]
    report.table("swarm", [*columns, "blind ÷ informed"], searches)
    columns = ["graph", "inspected", "twice", "for each agent", "taken over", "verifies"]
    report.table("team", [*columns, "round, with a deadline", "round, without"], teams)
    evidence.bar_chart(
        "swarm",
        "Finding 80% of the faults (dotted: the target for clusters)",
        "times fewer inspections than a blind search",
        [f"{path.stem}\n{path.suffix}\n{len(nodes):,} nodes" for path, nodes in graphs.items()],
        [
            ("faults in clusters", evidence.BLUE, gains[clustered_faults]),
            ("faults spread evenly", evidence.GREY, gains[even_faults]),
        ],
        shown="{:.2f}",
        line=2,
    )


if __name__ == "__main__":
    main()
