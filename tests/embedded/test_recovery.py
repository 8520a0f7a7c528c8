import shutil

import pytest
import redis

from tests.embedded.processes import (
    command,
    has_ended,
    kill,
    processes_in,
    redis_process,
    supervisor_process,
    wait_until,
)
from tracefield import embedded


def answers(url):
    try:
        with redis.Redis.from_url(url) as client:
            return client.ping()
    except redis.ConnectionError:
        return False


@pytest.mark.parametrize(
    "victims", ["redis", "supervisor", "supervisor redis", "supervisor tether", "tether redis"]
)
def test_a_kill_loses_nothing_and_leaves_one_server(home, victims):
    command("SET", "fact", "kept")
    old = redis_process()
    roles = {"redis": old, "tether": old.parent(), "supervisor": supervisor_process()}
    kill(*(roles[name] for name in victims.split()))

    assert command("GET", "fact") == b"kept"
    assert has_ended(old)
    assert [each for each in processes_in(home) if each.name() == "redis-server"] == [
        redis_process()
    ]


def test_a_killed_redis_comes_back_unasked(home):
    url = embedded.ensure_running()
    for _ in range(5):
        kill(redis_process())
        wait_until(lambda: answers(url))


def test_a_deleted_socket_is_replaced(home):
    command("SET", "fact", "kept")
    (embedded.status().folder / "redis.sock").unlink()
    assert command("GET", "fact") == b"kept"


@pytest.mark.parametrize(("cut_bytes", "zeros"), [(1, 0), (14, 0), (25, 0), (25, 4096)])
def test_a_cut_tail_costs_only_the_last_write(home, cut_bytes, zeros):
    command("SET", "fact", "kept")
    command("EVAL", "redis.call('SET', 'a', 1) redis.call('SET', 'b', 1)", 0)
    embedded.stop()
    [part] = home.rglob("*.incr.aof")
    part.write_bytes(part.read_bytes()[:-cut_bytes] + bytes(zeros))

    command("SET", "later", "kept")
    embedded.stop()
    assert command("MGET", "fact", "a", "b", "later") == [b"kept", None, None, b"kept"]


def test_the_url_is_given_only_once_the_data_is_loaded(home):
    command("EVAL", "for i = 1, 300000 do redis.call('SET', i, i) end", 0)
    embedded.stop()
    assert command("DBSIZE") == 300_000


def test_stop_waits_until_the_server_is_gone(home):
    server = redis_process()
    assert embedded.status().running
    assert embedded.stop()
    assert has_ended(server)
    assert (embedded.status().running, embedded.status().supervisor_pid) == (False, None)
    assert not embedded.stop()


def test_stop_ends_a_redis_that_nothing_supervises(home):
    server = redis_process()
    kill(supervisor_process(), server.parent())
    assert embedded.stop()
    wait_until(lambda: has_ended(server))


def test_the_server_stays_for_clients_and_leaves_without_them(home, monkeypatch):
    monkeypatch.setenv("TRACEFIELD_IDLE_SECONDS", "1")
    with redis.Redis.from_url(embedded.ensure_running()) as client:
        run_id = client.info()["run_id"]
        client.blpop("nothing", timeout=2)
        assert client.info()["run_id"] == run_id
    wait_until(lambda: not embedded.status().running and not processes_in(home))


def test_deleting_the_home_ends_the_server(home):
    embedded.ensure_running()
    shutil.rmtree(home)
    wait_until(lambda: not processes_in(home.parent))
    assert not home.exists()


def test_a_deleted_homes_server_leaves_its_successor_alone(home):
    command("SET", "fact", "old")
    old = supervisor_process()
    old.suspend()
    shutil.rmtree(home)
    new = redis_process()
    old.resume()
    wait_until(lambda: has_ended(old))
    assert redis_process() == new
    assert command("GET", "fact") is None
