import asyncio
import dataclasses
import subprocess
import sys
import time

import pytest

import tracefield
from tests.support.clusters import server_without_vector_sets
from tests.support.workers import project, running_worker
from tracefield import FieldConfig, InvalidInput, NotFound, Unavailable
from tracefield.client import searching
from tracefield.projections.models import AgentModel, ClaimModel, PatternModel, SummaryModel, bind


def test_a_mission_that_no_worker_has_seen_reads_as_empty_and_behind(client, mission):
    view = client.projection("m")
    assert (view.seq, view.lag, view.summary().goal) == (0, 1, "the goal")
    assert view.measure().pattern_count == 0
    lists = view.patterns(), view.agents(), view.claims(), view.hotspots(), view.levels()
    assert [*lists, view.search("the goal"), view.graph().nodes] == [[]] * 7
    with pytest.raises(Unavailable, match="start `tracefield worker`"):
        view.wait(0.01)


def test_the_summary_and_each_agents_activity(client, mission):
    mission.medium.add_edge("x", "y")
    mission.field.inject("a finding", "a")
    mission.claims.acquire("x", "a").finish()
    mission.claims.acquire("x", "b")
    mission.claims.acquire("y", "b", ttl=0.001)
    mission.field.query("finding", "b")
    time.sleep(0.002)
    view = project(client, "m")
    summary = view.summary()
    assert (summary.patterns, summary.nodes, summary.edges, summary.agents) == (2, 2, 1, 2)
    assert (summary.leases, summary.finished, summary.seq, summary.lag) == (1, 1, 8, 0)
    assert [dataclasses.astuple(agent)[:8] for agent in view.agents()] == [
        ("b", 3, 0, 1, 0, 1, 0, 8),
        ("a", 3, 1, 0, 0, 1, 1, 5),
    ]
    assert [claim.status for claim in view.claims()] == ["expired", "finished"]
    assert mission.seq == 8


def test_patterns_come_in_pages_by_weight(client, mission):
    for n in range(9):
        mission.field.inject(f"finding {n}", strength=1 - n % 3 / 4)
        mission.medium.tick(n % 2 * 1000 + 1)
    view = project(client, "m")
    assert view.patterns(4) + view.patterns(6, offset=4) == mission.field.patterns()
    with pytest.raises(InvalidInput, match="limit"):
        view.patterns(0)


def test_the_hottest_part_of_the_graph_comes_with_its_edges_and_flags(client, mission):
    mission.medium.add_edges((f"n{n}", f"n{n + 300}") for n in range(1000))
    for node, level in {"n0": 3, "n300": 2, "n999": 1, "n5": 9}.items():
        mission.medium.deposit(node, "a", level, deadline=9 if level == 2 else None)
    mission.claims.acquire("n5").finish()
    view = project(client, "m")
    part = view.graph(3)
    assert [(node.id, node.damped, node.urgent) for node in part.nodes] == [
        ("n0", 3, False),
        ("n300", 2, True),
        ("n999", 1, False),
    ]
    assert (part.edges, part.node_count, part.edge_count) == ([("n0", "n300")], 1300, 1000)
    (finished,) = [node for node in view.levels(20, offset=1) if node.finished]
    assert (finished.id, finished.pheromone, finished.damped) == ("n5", 9, 0)


def test_a_search_of_a_small_field_is_the_query_that_it_does_not_log(client, mission):
    mission.field.inject("an old cache bug", "a")
    mission.medium.tick(100_000)
    mission.field.inject_many(["the cache leaks", "a long cache report. " * 200], "b", tags=["t"])
    view, seq = project(client, "m"), mission.seq
    for options in ({}, {"tags": ["t"]}, {"from_agents": ["a"], "include_archived": True}):
        found = view.search("cache goal", **options)
        asked = mission.replay().field.query("cache goal", **options)
        assert (found, found.archived) == (asked, asked.archived)
        assert found
    assert mission.seq == seq


def test_a_search_of_a_large_field_uses_the_vector_set_and_widens(client, monkeypatch):
    monkeypatch.setattr(searching, "FEWEST_CANDIDATES", 10)
    mission = client.start("the goal", id="m", field=FieldConfig(over_fetch=2), auto_tick=False)
    mission.field.inject_many(f"filler word{n}" for n in range(400))
    rare = mission.field.inject("filler among many other words that dilute it", tags=["rare"])
    view = project(client, "m")
    assert view.search("word77", 1)[0].text == "filler word77"
    assert [hit.id for hit in view.search("filler", 1, tags=["rare"])] == [rare.id]
    mission.complete()
    assert view.search("word77", 1)[0].text == "filler word77"


def test_a_read_costs_redis_the_same_however_long_the_log(client, mission, raw):
    def commands():
        view = project(client, "m")
        reads = view.summary, view.measure, view.agents, view.hotspots, lambda: view.patterns(5)
        raw.config_resetstat()
        for read in reads:
            read()
        return {name: stat["calls"] for name, stat in raw.info("commandstats").items()}

    mission.medium.add_node("n")
    mission.field.inject_many(f"finding {n}" for n in range(10))
    commands()
    short = commands()
    mission.field.inject_many(f"finding {n}" for n in range(2000))
    assert commands() == short


def test_any_redis_om_client_can_read_the_models(client, mission, shared_server):
    name = 'a:"b" {c}* é'
    pattern = mission.field.inject("a finding", name, tags=["t"])
    token = mission.claims.acquire(name, name).token
    project(client, "m")
    with shared_server.redis(decode_responses=True) as database:
        patterns = bind(PatternModel, database, "m")
        assert pattern.id in set(patterns.all_pks())
        assert patterns.get(pattern.id).content_hash == pattern.content_hash
        assert bind(ClaimModel, database, "m").get(name).token == token
        assert bind(AgentModel, database, "m").get(name).injects == 1
        assert bind(SummaryModel, database, "m").get("mission").patterns == 2


def test_the_async_view_reads_the_same(url, client, mission, embedder):
    async def read():
        async with tracefield.connect_async(url, embedder) as other:
            view = await other.projection("m")
            return await view.seq, await view.patterns(), await view.search("goal")

    view = project(client, "m")
    assert asyncio.run(read()) == (1, view.patterns(), view.search("goal"))
    client.delete("m")
    with pytest.raises(NotFound):
        view.measure()


def test_without_vector_sets_a_worker_says_so_once(embedder, caplog):
    with (
        server_without_vector_sets() as server,
        tracefield.connect(server.url, embedder) as client,
        running_worker(server.url),
    ):
        for id in "ab":
            mission = client.start("the goal", id)
            mission.field.erase(mission.field.inject("a finding").id)
            client.projection(id).wait()
    assert caplog.text.count("no vector sets") == 1


def test_agents_do_not_wait_for_redis_om_to_import():
    code = "import sys, tracefield; tracefield.connect; sys.exit('redis_om' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
