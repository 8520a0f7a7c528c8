import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

import tracefield
from tests.support.activity import assert_shows_the_fold
from tests.support.clusters import RedisCluster
from tests.support.workers import eventually, project, running_worker
from tracefield import ServerError, Unavailable


@pytest.fixture(scope="module")
def cluster():
    with RedisCluster() as cluster:
        yield cluster


@pytest.fixture
def client(cluster, embedder):
    with tracefield.connect(cluster.url, embedder, patience_seconds=60) as client:
        yield client


def test_missions_spread_over_the_masters(cluster, client):
    for id in "abc":
        client.start("the goal", id)
    assert len({cluster.owner_of(id) for id in "abc"}) == 3
    assert {"a", "b", "c"} <= {info.id for info in client.missions()}


def test_slot_migrations_under_load_lose_and_repeat_nothing(cluster, client, embedder):
    mission = client.start("the goal", "moving", auto_tick=False)
    done, acknowledged, watched, shown = threading.Event(), {}, [], []

    def write():
        while not done.wait(0.02):
            text = f"sync {time.monotonic_ns()}"
            acknowledged[mission.field.inject(text, "a").seq] = text

    async def write_async():
        async with tracefield.connect_async(cluster.url, embedder, patience_seconds=60) as other:
            field = (await other.open("moving", "indexed")).field
            while not done.is_set():
                text = f"async {time.monotonic_ns()}"
                acknowledged[(await field.inject(text, "b")).seq] = text
                assert (await field.query(text, "b"))[0].text == text
                await asyncio.sleep(0.02)

    def read_projections():
        view = client.projection("moving")
        while not done.wait(0.005):
            shown.append(len(view.patterns(1)))

    with running_worker(cluster.url), ThreadPoolExecutor() as pool:
        client.projection("moving").wait(60)
        jobs = [write, read_projections, lambda: asyncio.run(write_async())]
        running = [pool.submit(job) for job in jobs]
        watcher = pool.submit(lambda: watched.extend(mission.watch()))
        try:
            for _ in range(4):
                goal = len(acknowledged) + 10
                eventually(lambda goal=goal: len(acknowledged) > goal)
                cluster.migrate("moving", lambda: time.sleep(0.002), lambda: time.sleep(0.2))
        finally:
            done.set()
            wait(running)
            mission.complete()
        for job in [*running, watcher]:
            job.result()
        view = client.projection("moving")
        view.wait(60)
    events = mission.events()
    assert {e.seq: e.data["text"] for e in events if e.kind == "inject"} == acknowledged
    assert watched == events
    assert set(shown) == {1}
    assert_shows_the_fold(view, mission)
    assert mission.verify().ok


def test_a_stuck_migration_is_named_and_writes_nothing(cluster, client, embedder):
    mission = client.start("the goal", "stuck", auto_tick=False)
    project(client, "stuck")
    refusals = []
    with tracefield.connect(cluster.url, embedder, patience_seconds=0) as impatient:
        medium = impatient.open("stuck").medium

        def try_a_write():
            try:
                medium.tick()
            except Unavailable as error:
                refusals.append(str(error))

        seqs = []
        cluster.migrate("stuck", try_a_write, lambda: seqs.append(mission.seq))
    assert refusals
    assert all("moving these keys" in refusal for refusal in refusals)
    assert mission.seq == seqs[0] == mission.replay().medium.time + 1


def test_a_unix_socket_to_a_cluster_is_refused(cluster):
    with pytest.raises(ServerError, match="part of a cluster"):
        tracefield.connect(f"unix://{cluster.masters[0].socket}")


def test_clients_and_workers_follow_a_failover_of_the_node_in_their_url(embedder):
    with RedisCluster() as cluster, tracefield.connect(cluster.url, embedder) as client:
        master = cluster.owner_of("b")
        assert master.url == cluster.url
        replica = cluster.add_replica_of(master)
        with running_worker(cluster.url):
            mission = client.start("the goal", "b", auto_tick=False)
            client.projection("b").wait(60)
            with master.redis(single_connection_client=True) as connection:
                connection.set("{b}marker", 1)
                assert connection.wait(1, 4000) == 1
            master.kill()
            cluster.call(replica, "FAILOVER", "TAKEOVER")
            assert mission.field.inject("after the failover").seq == 2
            assert client.projection("b").wait(60) == 2
