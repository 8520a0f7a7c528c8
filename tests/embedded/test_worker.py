import shlex
import sys

import psutil
import pytest

from tests.embedded.processes import (
    has_ended,
    kill,
    processes_in,
    redis_process,
    supervisor_process,
    wait_until,
)
from tracefield import embedded
from tracefield.embedded import logs, settings

WORKER = """
import os, pathlib, signal, sys, time, redis

def record(name):
    with pathlib.Path(sys.argv[1], name).open("a") as file:
        print(os.getpid(), file=file)

def leave(*_):
    client.ping()
    record("terminated")
    sys.exit()

signal.signal(signal.SIGTERM, leave)
client = redis.Redis.from_url(os.environ["TRACEFIELD_URL"], client_name="tracefield-worker")
client.ping()
{before}
record("started")
time.sleep(600)
"""


@pytest.fixture
def start(home, tmp_path, monkeypatch):
    def start_with_worker(before=""):
        words = [sys.executable, "-c", WORKER.format(before=before), str(tmp_path)]
        monkeypatch.setenv("TRACEFIELD_WORKER_COMMAND", shlex.join(words))
        (tmp_path / "started").touch()
        embedded.ensure_running()

    return start_with_worker


@pytest.fixture
def worker(tmp_path):
    def nth_worker(n):
        [pid] = wait_until(lambda: (tmp_path / "started").read_text().split()[n - 1 : n])
        return psutil.Process(int(pid))

    return nth_worker


def test_the_default_worker_is_the_projects_own(monkeypatch):
    monkeypatch.delenv("TRACEFIELD_WORKER_COMMAND", raising=False)
    assert settings.worker_command() == [sys.executable, "-m", "tracefield.workers"]


def test_stop_lets_the_worker_finish_while_redis_is_up(start, worker, tmp_path):
    start()
    first = worker(1)
    assert embedded.status().worker_running
    embedded.stop()
    assert (tmp_path / "terminated").read_text() == f"{first.pid}\n"
    assert has_ended(first)


def test_a_killed_worker_is_replaced(start, worker):
    start()
    kill(worker(1))
    assert not has_ended(worker(2))


def test_a_failing_worker_is_retried_ever_more_slowly_and_spares_redis(start):
    start("sys.exit(1)")
    server = redis_process()
    log = embedded.status().folder / "supervisor.log"
    wait_until(lambda: "again in 1 s" in log.read_text())
    assert "again in 0.5 s" in log.read_text()
    assert redis_process() == server


def test_the_worker_is_not_a_client(start, worker, home, tmp_path, monkeypatch):
    monkeypatch.setenv("TRACEFIELD_IDLE_SECONDS", "1")
    start()
    wait_until(lambda: embedded.ensure_running() and (tmp_path / "started").read_text())
    first = worker(1)
    wait_until(lambda: not processes_in(home))
    assert (tmp_path / "terminated").read_text() == f"{first.pid}\n"


def test_a_killed_supervisor_leaves_no_orphan_even_if_it_ignores_sigterm(start, worker, home):
    start("signal.signal(signal.SIGTERM, signal.SIG_IGN)")
    worker(1)
    kill(supervisor_process())
    wait_until(lambda: not processes_in(home))


def test_the_next_supervisor_ends_a_worker_that_lost_its_tether(start, worker):
    start()
    first = worker(1)
    kill(supervisor_process(), first.parent())
    embedded.ensure_running()
    worker(2)
    assert has_ended(first)


def test_a_talkative_workers_log_keeps_only_its_end(start, worker):
    start("os.write(1, b'chatter\\n' * 1_000_000 + b'last words\\n')")
    worker(1)
    log = embedded.status().folder / "worker.log"
    wait_until(lambda: log.stat().st_size <= logs.MAX_BYTES and b"last words" in log.read_bytes())
