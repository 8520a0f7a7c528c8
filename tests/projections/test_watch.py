import asyncio
import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import tracefield
from tests.support.servers import RedisServer
from tests.support.workers import eventually
from tracefield import InvalidInput, NotFound, Unavailable


def test_a_watch_gives_the_past_then_the_future_and_ends_with_the_mission(mission):
    mission.field.inject_many(f"finding {n}" for n in range(600))
    with ThreadPoolExecutor() as pool:
        watched = pool.submit(list, mission.watch(after=5))
        mission.field.inject("a later finding")
        mission.complete()
        assert watched.result() == mission.events(after=5)
    assert list(mission.watch(after=mission.seq)) == []


def test_a_watch_ends_after_its_timeout_and_logs_nothing(mission):
    assert [event.kind for event in mission.watch(timeout=0.05)] == ["start"]
    assert list(mission.watch(after=99, timeout=0)) == []
    assert mission.seq == 1


def test_a_watch_refuses_bad_arguments_at_once_and_reports_a_delete(client, mission):
    with pytest.raises(InvalidInput, match="after"):
        mission.watch(after=-1)
    watch = mission.watch()
    next(watch)
    client.delete("m")
    client.start("another mission", id="m").field.inject("with the same id")
    with pytest.raises(NotFound, match="deleted"):
        next(watch)


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_watch_gives_each_event_once_across_restarts(embedder, mode):
    seqs = []

    def watch(url):
        with tracefield.connect(url, embedder, patience_seconds=0) as client:
            for event in client.open("m").watch():
                seqs.append(event.seq)

    async def watch_async(url):
        async with tracefield.connect_async(url, embedder, patience_seconds=0) as client:
            async for event in (await client.open("m")).watch():
                seqs.append(event.seq)

    with (
        RedisServer() as server,
        tracefield.connect(server.url, embedder) as client,
        ThreadPoolExecutor() as pool,
    ):
        mission, numbers = client.start("the goal", id="m", auto_tick=False), itertools.count()
        job = watch if mode == "sync" else lambda url: asyncio.run(watch_async(url))
        watcher = pool.submit(job, server.url)
        eventually(lambda: seqs)
        for _ in range(3):
            for _ in range(20):
                mission.field.inject(f"finding {next(numbers)}")
            server.kill()
            time.sleep(0.2)
            server.start()
        mission.complete()
        watcher.result()
        assert seqs == list(range(1, 63))


def test_a_watch_that_times_out_in_an_outage_says_so(embedder):
    with RedisServer() as server, tracefield.connect(server.url, embedder, patience_seconds=0) as c:
        mission = c.start("the goal")
        server.kill()
        with pytest.raises(Unavailable):
            next(mission.watch(timeout=0.2))
