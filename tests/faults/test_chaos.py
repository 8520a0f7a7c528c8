"""Real servers and workers, killed with SIGKILL. TRACEFIELD_CHAOS_KILLS makes the run longer."""

import contextlib
import itertools
import os
import random
import resource
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import tracefield
from tests.faults.ledger import Ledger
from tests.support.activity import WORDS, assert_shows_the_fold
from tests.support.servers import RedisServer
from tests.support.workers import eventually, worker_process
from tracefield import ClaimLost, Unavailable, embedded

KILLS = int(os.environ.get("TRACEFIELD_CHAOS_KILLS", 6))


@pytest.fixture
def server():
    with RedisServer(appendfsync="always") as server:
        yield server


@pytest.fixture
def impatient(server, embedder):
    with tracefield.connect(server.url, embedder, patience_seconds=0.3) as client:
        yield client.start("the goal", id="m", auto_tick=False)


def injected(mission):
    return [event.data["pattern"] for event in mission.events(kind="inject")]


def work_until(stop, mission, agent, marks, ledger):
    """No call gives a key or is repeated here: outlasting a restart is the client's job."""
    draw = random.Random(agent)
    while not stop.wait(0.004):
        mark, node, roll = next(marks), f"n{draw.randrange(30)}", draw.random()
        if roll < 0.3:
            text = " ".join(draw.sample(WORDS, 3))
            ledger.writes[mark] = mission.field.inject(text, agent, tags=[str(mark)]).seq
        elif roll < 0.4 and mark < 10_000:
            ledger.writes[mark] = mission.field.query(draw.choice(WORDS), agent, mark).seq
        elif roll < 0.7:
            ledger.writes[mark] = mission.medium.deposit(node, agent, mark / 1000).seq
        elif claim := mission.claims.acquire(node, agent, ttl=0.2):
            ledger.leases[claim.token] = node, claim.expires_at
            with contextlib.suppress(ClaimLost):
                if roll > 0.997:
                    ledger.finishes.append((node, claim.finish("done")))
                elif roll > 0.8:
                    claim.release()


def test_nothing_is_lost_or_repeated_while_redis_and_workers_are_killed(server, embedder):
    draw, ledger, marks, stop = random.Random(0), Ledger(), itertools.count(1), threading.Event()
    with contextlib.ExitStack() as stack:
        client = stack.enter_context(tracefield.connect(server.url, embedder, patience_seconds=60))
        mission = client.start("the goal", id="m", tick_seconds=0.1)
        mission.medium.add_edges((f"n{n}", f"n{n + 1}") for n in range(29))
        view = client.projection("m")
        workers = [stack.enter_context(worker_process(server.url)) for _ in range(2)]
        view.wait(60)
        handles = [client.open("m", backend) for backend in ("exact", "exact", "indexed")]
        pool = stack.enter_context(ThreadPoolExecutor())
        stack.callback(stop.set)
        agents = [
            pool.submit(work_until, stop, h, f"a{n}", marks, ledger) for n, h in enumerate(handles)
        ]
        for kill in range(KILLS):
            time.sleep(draw.uniform(0.2, 0.8))
            if kill % 3 == 2:
                workers.pop(0).kill()
                workers.append(stack.enter_context(worker_process(server.url)))
            else:
                server.kill()
                time.sleep(draw.uniform(0, 0.3))
                server.start()
        stop.set()
        for agent in agents:
            agent.result()
        time.sleep(0.25)  # Every lease runs out, so that none does between two reads.
        mission.complete()
        view.wait(120)

        digest = ledger.check(mission)
        assert {handle.digest() for handle in handles} == {digest}
        assert mission.verify().problems == []
        assert_shows_the_fold(view, mission)
        assert len(ledger.writes) > 20
        print(f"{KILLS} kills, {mission.seq} events, {len(ledger.writes)} acknowledged writes")


def test_a_call_made_during_a_restart_waits_and_lands_once(server, embedder):
    with tracefield.connect(server.url, embedder) as client, ThreadPoolExecutor() as pool:
        mission = client.start("the goal", auto_tick=False)
        server.kill()
        call = pool.submit(mission.field.inject, "made in the dark")
        time.sleep(3)
        assert not call.done()
        server.start()
        assert [call.result().id] == injected(mission)


def test_a_long_outage_says_that_nothing_was_written(server, impatient):
    impatient.medium.add_node("a")
    server.kill()
    with pytest.raises(Unavailable):
        impatient.medium.time  # noqa: B018 - Finds that the connection is dead.
    with pytest.raises(Unavailable, match=r"out of reach.*Nothing was written") as caught:
        impatient.medium.deposit("a")
    assert not caught.value.may_have_landed
    server.start()
    assert impatient.medium.deposit("a", idempotency_key=caught.value.idempotency_key).seq == 3


@pytest.mark.parametrize(
    "write", ["inject", "query", "retract", "erase", "acquire_next", "complete"]
)
def test_every_write_that_meets_an_outage_says_what_became_of_it(server, impatient, write):
    field = impatient.field
    id = field.inject("stored").id
    calls = {
        "inject": partial(field.inject, "new"),
        "query": partial(field.query, "stored"),
        "retract": partial(field.retract, id),
        "erase": partial(field.erase, id),
        "acquire_next": impatient.claims.acquire_next,
        "complete": impatient.complete,
    }
    server.kill()
    with pytest.raises(Unavailable, match="Nothing was written") as caught:
        calls[write]()
    assert not caught.value.may_have_landed


def test_a_reply_that_never_comes_says_how_to_repeat_the_write_once(server, embedder, monkeypatch):
    monkeypatch.setattr("tracefield.transport.links.REPLY_SECONDS", 0.5)
    with tracefield.connect(server.url, embedder, patience_seconds=0) as client:
        mission = client.start("the goal", auto_tick=False)
        mission.medium.tick()
        server.process.send_signal(signal.SIGSTOP)
        with pytest.raises(Unavailable, match=r"may have landed.*idempotency key") as caught:
            mission.medium.tick()
        server.process.send_signal(signal.SIGCONT)
        eventually(lambda: mission.seq == 3)
        assert caught.value.may_have_landed
        assert mission.medium.tick(idempotency_key=caught.value.idempotency_key)["time"] == 2
        assert mission.seq == 3


def test_a_full_redis_refuses_writes_whole_and_can_still_be_emptied(server, impatient, tmp_path):
    stored = impatient.field.inject("stored")
    server.redis().config_set("maxmemory", 1)
    with pytest.raises(Unavailable, match=r"out of memory.*Nothing was written") as caught:
        impatient.field.inject("no room")
    assert not caught.value.may_have_landed
    assert injected(impatient) == [stored.id]
    impatient.field.erase(stored.id)
    assert impatient.verify().ok
    impatient.export(tmp_path / "m", delete=True)
    assert server.redis().keys("tracefield:{*") == []


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
@pytest.mark.parametrize(
    ("appendfsync", "outcome"), [("always", "may have landed"), ("everysec", "Nothing was written")]
)
def test_a_full_disk_loses_no_write_and_the_last_lands_once(
    tmp_path, embedder, appendfsync, outcome
):
    """With `always` Redis exits, and with `everysec` it refuses writes until there is room."""
    # With the signal ignored, a write past the size limit fails as it does on a full disk.
    binary = tmp_path / "redis"
    binary.write_text(f"#!/bin/sh\ntrap '' XFSZ\nexec '{embedded.redis_server()}' \"$@\"\n")
    binary.chmod(0o700)
    with (
        RedisServer(binary=binary, appendfsync=appendfsync) as server,
        tracefield.connect(server.url, embedder, patience_seconds=0.3) as client,
    ):
        mission, ids = client.start("the goal", auto_tick=False), []
        limit = partial(resource.prlimit, server.process.pid, resource.RLIMIT_FSIZE)
        unlimited = limit((30_000, resource.RLIM_INFINITY))
        with pytest.raises(Unavailable, match=f"disk.*{outcome}") as caught:
            ids.extend(mission.field.inject(f"finding {n}").id for n in range(100_000))
        if appendfsync == "always":
            server.process.wait()
            server.start()
        else:
            limit(unlimited)
            eventually(lambda: server.redis().info()["aof_last_write_status"] == "ok")
        last = mission.field.inject(
            f"finding {len(ids)}", idempotency_key=caught.value.idempotency_key
        )
        assert injected(mission) == [*ids, last.id]
        assert mission.verify().ok
