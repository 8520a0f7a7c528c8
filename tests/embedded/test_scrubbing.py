from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.embedded.processes import command, kill, redis_process, wait_until
from tracefield import embedded
from tracefield.core.errors import ServerError

SECRET = b"the password is Zq7-xylophone"


def files_with(text, home):
    return [path for path in home.rglob("*") if path.is_file() and text in path.read_bytes()]


@pytest.fixture(autouse=True)
def stored_secret(home):
    command("CONFIG SET", "rdbcompression", "no")
    command("HSET", "payloads", "secret", SECRET, "fact", "kept")
    assert files_with(SECRET, home)


def begin_slow_rewrite(home):
    command("CONFIG SET", "rdb-key-save-delay", 1_000_000)
    command("BGREWRITEAOF")
    command("CONFIG SET", "rdb-key-save-delay", 0)
    return wait_until(lambda: list(home.rglob("temp-rewriteaof-*")))[0]


def test_deleted_data_leaves_every_file_and_the_rest_stays(home):
    command("SAVE")
    command("EVAL", "redis.log(redis.LOG_WARNING, ARGV[1])", 0, SECRET)
    command("HDEL", "payloads", "secret")
    assert len(files_with(SECRET, home)) == 3
    embedded.scrub()
    assert files_with(SECRET, home) == []
    kill(redis_process())
    assert command("HGETALL", "payloads") == {b"fact": b"kept"}


def test_a_rewrite_that_began_before_the_deletion_does_not_count(home):
    begin_slow_rewrite(home)
    command("HDEL", "payloads", "secret")
    embedded.scrub()
    wait_until(lambda: not command("INFO")["aof_rewrite_in_progress"])
    assert files_with(SECRET, home) == []


def test_a_snapshot_that_is_being_written_is_removed(home):
    command("CONFIG SET", "rdb-key-save-delay", 500_000)
    command("BGSAVE")
    command("HDEL", "payloads", "secret")
    embedded.scrub()
    assert not command("INFO")["rdb_bgsave_in_progress"]
    assert files_with(SECRET, home) == []


def test_what_a_crash_left_is_removed(home):
    abandoned = begin_slow_rewrite(home)
    server = redis_process()
    kill(*server.children(), server)
    abandoned.write_bytes(SECRET)
    (abandoned.parent / "appendonlydir" / "appendonly.aof.0.base.rdb").write_bytes(SECRET)
    command("HDEL", "payloads", "secret")
    embedded.scrub()
    assert files_with(SECRET, home) == []


def test_a_stopped_server_is_scrubbed_too(home):
    command("HDEL", "payloads", "secret")
    embedded.stop()
    embedded.scrub()
    assert files_with(SECRET, home) == []


def test_simultaneous_scrubs_lose_no_write(home):
    def write_and_erase(n):
        command("HSET", "payloads", n, SECRET)
        command("HDEL", "payloads", n, "secret")
        command("INCR", "rounds")
        embedded.scrub()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write_and_erase, range(30)))
    assert files_with(SECRET, home) == []
    kill(redis_process())
    assert command("GET", "rounds") == b"30"


def test_a_rewrite_that_fails_is_reported(home):
    (embedded.status().folder / "appendonlydir" / "appendonly.aof.2.base.rdb").mkdir()
    with pytest.raises(ServerError, match=r"(?s)deleted data may remain.*Is a directory"):
        embedded.scrub()
