"""The evidence benchmarks' own parts, on inputs small enough to check by eye."""

import random
from collections import Counter
from functools import partial

import pytest

from benchmarks import evidence_baselines as baselines
from benchmarks import evidence_pipeline, evidence_runs, evidence_swarm
from tracefield.client.port import SharedContextPort
from tracefield.embedding import encoder_for

DOCUMENTS = {word: f"{word} {word} {word}" for word in ("ant", "bee", "cat", "dog", "eel", "fox")}
QUESTIONS = [{"text": word, "relevant": [word]} for word in DOCUMENTS]


@pytest.mark.parametrize("agents", [3, 5])
def test_a_message_holds_one_budget_and_a_search_one_for_each_question(client, embedder, agents):
    budget = 2 * baselines.cost(DOCUMENTS["ant"])
    ports = (
        baselines.MessagePassing(partial(baselines.covering_summary, budget=budget)),
        baselines.VectorSearch(encoder_for(embedder)),
        client.shared_context(),
    )
    assert all(isinstance(port, SharedContextPort) for port in ports)
    run = evidence_pipeline.run_pipeline
    assert [sum(run(port, DOCUMENTS, QUESTIONS, agents, budget)) for port in ports] == [2, 6, 6]


def test_a_summary_prefers_what_it_has_not_said():
    texts = ["ant bee cat", "cat bee ant", "dog dog dog"]
    assert "dog dog dog" in baselines.covering_summary(texts, 2 * baselines.cost(texts[0]))


def test_agents_follow_a_cluster_and_inspect_each_node_once(mission):
    ring = {str(n): [str((n - 1) % 60), str((n + 1) % 60)] for n in range(60)}
    mission.medium.add_edges((node, around[0]) for node, around in ring.items())
    faults = evidence_swarm.clustered_faults(ring, random.Random(0))
    assert sum(other not in faults for node in faults for other in ring[node]) == 2
    order = list(evidence_swarm.inspections(mission, faults))
    assert sorted(order) == sorted(ring)
    first = next(position for position, node in enumerate(order) if node in faults)
    by_the_next_round = order[: (first // 8 + 2) * 8]
    assert set(ring[order[first]]) <= set(by_the_next_round)


def test_a_much_repeated_message_takes_one_place_among_the_hits(client):
    chatter, finding = "Next speaker checks the cache", "The cache leaks memory on each login"
    messages = [
        {"agent": "a", "text": text} for text in [chatter] * 10 + [finding] + [chatter] * 10
    ]
    assert evidence_runs.boilerplate_in(messages) == {chatter}
    tally = Counter()
    run = evidence_runs.ThroughTools(client, "goal", messages, None, tally)
    assert sorted(filter(None, run.ask("the cache"))) == [chatter, finding]
    assert (tally["errors"], run.mission.verify().ok) == (0, True)
