"""What every backend of `SharedContextPort` does, in either mode, on every kind of server."""

import asyncio
import contextlib
import inspect
import itertools
import random

import pytest

import tracefield
from tests.support.activity import act, assert_shows_the_fold
from tests.support.clusters import RedisCluster, server_without_vector_sets
from tests.support.embedders import WordEmbedder
from tests.support.servers import RedisServer
from tests.support.workers import eventually, running_worker
from tracefield import InvalidInput, MissionClosed, NotFound
from tracefield.client.port import SharedContextPort

SERVERS = {"redis": RedisServer, "cluster": RedisCluster, "old": server_without_vector_sets}


class Blocking:
    """An async object, called as a sync one."""

    def __init__(self, target, runner):
        self._target, self._runner = target, runner

    def __getattr__(self, name):
        method = getattr(self._target, name)
        assert inspect.iscoroutinefunction(method)
        return lambda *arguments, **options: self._runner.run(method(*arguments, **options))


@pytest.fixture(scope="module", params=SERVERS)
def server(request):
    with SERVERS[request.param]() as server, running_worker(server.url):
        yield server


@pytest.fixture
def client(server):
    with tracefield.connect(server.url, WordEmbedder()) as client:
        yield client
        for info in client.missions():
            client.delete(info.id)
    for node in getattr(server, "nodes", [server]):
        assert node.redis().keys("tracefield:{*") == []


@pytest.fixture(params=itertools.product(["exact", "indexed"], ["sync", "async"]), ids="-".join)
def port(request, server, client):
    backend, mode = request.param
    if mode == "sync":
        yield client.shared_context(backend)
        return
    with asyncio.Runner() as runner:
        other = tracefield.connect_async(server.url, WordEmbedder())
        yield Blocking(other.shared_context(backend), runner)
        runner.run(other.close())


@pytest.fixture
def context(port, client):
    """With more patterns than a query takes as candidates, all of them projected."""
    id = port.create_context("the goal", auto_tick=False)
    client.open(id).field.inject_many([f"filler number{n}" for n in range(150)], "filler")
    client.projection(id).wait(60)
    return id


def texts(hits):
    return [hit.text for hit in hits]


def test_the_shared_context_is_a_port(client):
    assert isinstance(client.shared_context(), SharedContextPort)
    with pytest.raises(InvalidInput, match="'exact' or 'indexed'"):
        client.shared_context("fuzzy")


def test_one_agent_finds_what_another_has_just_injected(port, context, client):
    pattern = port.inject(context, "the token leaks in logs", "a", key="auth")
    before = port.query(context, "token leaks", "b", top_k=3, reinforce=False)
    client.projection(context).wait(60)
    after = port.query(context, "token leaks", "b", top_k=3)
    assert (after[0].id, after[0].agent_id, after[0].key) == (pattern.id, "a", "auth")
    assert before[0] == after[0]
    assert port.query(context, "token leaks", "b")[0].access_count == 1


def test_the_same_content_is_one_pattern(port, context):
    first, second = (port.inject(context, "a finding", agent) for agent in "ab")
    assert (second.id, second.deduplicated) == (first.id, True)
    assert texts(port.query(context, "a finding")).count("a finding") == 1


def test_filters_apply_before_the_top_k(port, context, client):
    for n in range(3):
        port.inject(context, f"filler with many other words around {n}", "a", tags=["rare"])
    client.projection(context).wait(60)
    for filters in ({"tags": ["rare"]}, {"from_agents": ["a"]}):
        assert [h.agent_id for h in port.query(context, "filler", top_k=3, **filters)] == ["a"] * 3


def test_a_superseded_pattern_is_never_returned(port, context, client):
    stale = port.inject(context, "the limit is five")
    client.projection(context).wait(60)
    port.inject(context, "the limit is nine", supersedes=stale.id)
    assert stale.id not in [hit.id for hit in port.query(context, "the limit is five")]


def test_contexts_share_nothing(port, context):
    ids = [port.create_context("another goal", id) for id in "abc"]  # One on each master.
    for id in ids:
        port.inject(id, f"known only in {id}")
    for id in ids:
        assert set(texts(port.query(id, "known only in"))) <= {
            f"known only in {id}",
            "another goal",
        }


def test_a_destroyed_context_takes_nothing_more_and_keeps_its_log(port, context, client):
    port.query(context, "filler")
    port.destroy_context(context)
    for call in (port.inject, port.query):
        with pytest.raises(MissionClosed):
            call(context, "too late")
    assert client.open(context).verify().ok
    with pytest.raises(NotFound):
        port.query("unknown", "anything")


def test_every_kind_of_write_is_projected_watched_and_exported(client, tmp_path):
    rng = random.Random(3)
    mission = client.start("the goal", id="whole", auto_tick=False)
    with contextlib.closing(mission.watch()) as watch:
        for _ in range(120):
            act(mission, rng)
        assert [e.seq for e in itertools.islice(watch, mission.seq)] == [*range(1, mission.seq + 1)]
    view = client.projection("whole")
    view.wait(60)
    assert_shows_the_fold(view, mission)
    assert texts(view.search("auth cache")) == texts(mission.field.query("auth cache"))
    mission.export(tmp_path / "whole")
    digest = mission.digest()
    client.delete("whole")
    imported = client.import_(tmp_path / "whole")
    assert imported.digest() == digest
    view = client.projection("whole")
    view.wait(60)
    assert_shows_the_fold(view, imported)


def test_time_passes_with_nobody_writing(client):
    missions = [client.start("the goal", id, tick_seconds=0.1) for id in "abc"]
    eventually(lambda: all(client.projection(m.id).summary().time >= 2 for m in missions))
