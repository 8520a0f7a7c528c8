import asyncio
import multiprocessing
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import tracefield
from tests.support.embedders import WordEmbedder
from tracefield.core.state import State

# Forking, with the parent's open handle, is what is under test.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
FORK = multiprocessing.get_context("fork")


def in_processes(count, act):
    """Each forked process's result of `act(its name)`, all released at the same instant."""
    gate, results = FORK.Barrier(count), FORK.Queue()

    def run(name):
        gate.wait()
        results.put(act(name))

    processes = [FORK.Process(target=run, args=(f"agent-{n}",)) for n in range(count)]
    for process in processes:
        process.start()
    found = [results.get(timeout=120) for _ in processes]
    for process in processes:
        process.join()
    return found


def test_eight_processes_racing_on_one_text_make_one_pattern_with_eight_contributors(mission):
    mission.field.query("warm the connection and the index")
    patterns = in_processes(8, lambda agent: mission.field.inject("the one finding", agent))
    assert sorted(pattern.deduplicated for pattern in patterns) == [False] + [True] * 7
    stored = mission.field.get(patterns[0].id)
    assert (len(stored.contributors), stored.access_count) == (8, 7)
    assert mission.field.measure().pattern_count == 2


def test_eight_processes_racing_on_one_claim_have_one_winner(mission):
    assert sum(in_processes(8, lambda agent: bool(mission.claims.acquire("prize", agent)))) == 1


def test_racing_agents_finish_every_node_exactly_once(mission):
    mission.medium.add_edges((str(n), str(n + 1)) for n in range(59))

    def work(agent):
        done = []
        while claim := mission.claims.acquire_next(agent):
            mission.medium.deposit(claim.resource, agent)
            mission.medium.tick()
            claim.finish()
            done.append(int(claim.resource))
        return done

    assert sorted(node for done in in_processes(4, work) for node in done) == list(range(60))


def test_a_write_is_seen_by_another_processs_next_call(mission):
    for number in range(5):
        # Two queries in a row make the handle rank before it catches up.
        mission.field.query("nothing")
        mission.field.query("nothing")

        def write(agent, number=number):
            mission.medium.add_node(f"n{number}")
            return mission.field.inject(f"fact{number}", agent).id

        (id,) = in_processes(1, write)
        assert mission.field.query(f"fact{number}")[0].id == id
        assert mission.medium.sense(f"n{number}") == {f"n{number}": 0}


def test_a_fork_while_another_thread_is_folding_leaves_the_child_a_sound_handle(mission):
    mission.field.inject("fact")
    with mission._handle.replica.lock:
        mission._handle.replica.state.field.strength[:] = 0
        assert in_processes(1, lambda _: mission.digest()) == [mission.replay().digest()]


def test_threads_share_one_handle(mission):
    mission.medium.add_node("n")

    def work(number):
        pattern = mission.field.inject(f"word{number} fact", f"a{number % 8}")
        mission.medium.deposit("n", "a")
        return mission.field.query(f"word{number} fact", top_k=1)[0].id == pattern.id

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(200)))
    assert (mission.seq, mission.medium.sense("n")) == (602, {"n": 200})
    assert mission.digest() == mission.replay().digest()


def test_an_interrupt_in_the_middle_of_a_fold_corrupts_nothing(mission, monkeypatch):
    mission.field.inject("fact")
    apply = State.apply

    def interrupted(state, record):
        apply(state, record)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(State, "apply", interrupted)
        with pytest.raises(KeyboardInterrupt):
            mission.field.inject("fact")
    assert mission.digest() == mission.replay().digest()


def test_the_async_api_mirrors_the_sync_one(url, embedder, client):
    async def run():
        async with tracefield.connect_async(url, embedder) as asynchronous:
            mission = await asynchronous.start("goal", "m", auto_tick=False)
            patterns = await asyncio.gather(*(mission.field.inject(f"w{n}") for n in range(300)))
            found = await asyncio.gather(*(mission.field.query(f"w{n}") for n in range(300)))
            assert [hits[0].id for hits in found] == [pattern.id for pattern in patterns]
            await mission.medium.add_edge("a", "b")
            await mission.medium.tick(2)
            await (await mission.claims.acquire_next("x")).finish("done")
            assert (await mission.seq, await mission.medium.time) == (605, 2)
            assert (await (await mission.replay(2)).field.measure()).pattern_count == 2
            return await mission.digest()

    assert asyncio.run(run()) == client.open("m").digest()


def test_an_async_client_outlives_its_loop_and_a_cancelled_call(url, embedder, mission):
    client = tracefield.connect_async(url, embedder)

    async def cancel_midway(turns):
        opened = await client.open(mission.id)
        call = asyncio.ensure_future(opened.medium.tick())
        for _ in range(turns):
            await asyncio.sleep(0)
        call.cancel()
        await asyncio.gather(call, return_exceptions=True)
        return (await opened.field.inject(f"after {turns}")).id

    for turns in range(6):
        assert mission.field.get(asyncio.run(cancel_midway(turns))).text == f"after {turns}"


def test_the_model_and_long_folds_stay_off_the_event_loop(url, mission, monkeypatch):
    mission.field.inject_many(f"fact {n}" for n in range(1000))
    threads, fold = [], State.fold

    class Watched(WordEmbedder):
        def embed(self, texts):
            threads.append(threading.current_thread())
            return super().embed(texts)

    def watched_fold(state, raw):
        if state.seq < 1000:
            threads.append(threading.current_thread())
        return fold(state, raw)

    async def run():
        async with tracefield.connect_async(url, Watched()) as client:
            opened = await client.open(mission.id)
            await opened.field.inject("new")
            await opened.field.query("fact")

    monkeypatch.setattr(State, "fold", watched_fold)
    asyncio.run(run())
    assert len(threads) == 1002
    assert threading.main_thread() not in threads


def test_ticks_that_nobody_reads_do_not_keep_async_calls_on_threads(
    url, embedder, mission, monkeypatch
):
    mission.medium.add_edge("a", "b")
    for _ in range(100):
        mission.medium.tick()
    hops, to_thread = [], asyncio.to_thread

    async def run():
        async with tracefield.connect_async(url, embedder) as client:
            field = (await client.open(mission.id)).field
            await field.measure()
            monkeypatch.setattr(
                asyncio, "to_thread", lambda work: hops.append(work) or to_thread(work)
            )
            await field.measure()

    asyncio.run(run())
    assert hops == []


def test_an_async_call_reads_an_iterator_on_the_callers_thread(url, embedder, mission, tmp_path):
    database = sqlite3.connect(":memory:")
    (tmp_path / "note.txt").write_text("a note")

    def row(*values):
        return database.execute(f"select {','.join('?' * len(values))}", values)

    def cell(value):
        return (found for (found,) in row(value))

    async def run():
        async with tracefield.connect_async(url, embedder) as client:
            opened = await client.open(mission.id)
            field, medium, long = opened.field, opened.medium, "fact " * 10_000
            await field.inject_many(cell("fact"), tags=["t"])
            assert (await field.inject_files(cell(str(tmp_path)))).injected == 1
            assert len(await field.query(long, tags=cell("t"))) == 1
            assert "fact" in await field.brief(long, from_agents=cell("anonymous"))
            await medium.add_nodes(cell("c"))
            await medium.add_edges(row("a", "b"))
            await medium.remove_edges(row("a", "b"))
            await medium.remove_nodes(cell("b"))

    asyncio.run(run())
    database.close()
    assert mission.medium.snapshot()["nodes"] == ["c", "a"]
