import json
import logging
import random
import signal
import urllib.request

import pytest

import tracefield
import tracefield.embedded
from tests.support.activity import act, assert_shows_the_fold, stored_projections
from tests.support.servers import RedisServer, free_port
from tests.support.workers import eventually, running_worker, worker_process
from tracefield.workers import worker as worker_module


def metric(worker, name, **labels):
    return worker.reports.registry.get_sample_value(f"tracefield_worker_{name}", labels)


@pytest.fixture(autouse=True)
def _no_sweep_hides_a_lost_hint(monkeypatch):
    monkeypatch.setattr(worker_module, "_SWEEP_SECONDS", 3600)


def test_a_worker_takes_up_old_new_and_restarted_missions(url, client, mission):
    with running_worker(url) as worker:
        assert client.projection("m").wait() == 1
        client.start("a later goal", id="later").field.inject("a finding")
        assert client.projection("later").wait() == 2
        client.delete("m")
        eventually(lambda: metric(worker, "missions") == 1)
        client.delete("later")
        client.start("the same id again", id="later")
        view = client.projection("later")
        view.wait()
        assert [pattern.text for pattern in view.patterns()] == ["the same id again"]


def test_workers_killed_at_random_leave_the_projections_of_the_fold(url, client, raw):
    rng = random.Random(7)
    missions = [client.start("the goal", id=f"m{n}", auto_tick=False) for n in range(3)]
    for _ in range(5):
        raw.delete("tracefield:workers")  # Rather than wait out the dead worker's lease.
        with worker_process(url):
            before = [client.projection(mission.id).seq for mission in missions]
            while before == [client.projection(mission.id).seq for mission in missions]:
                act(rng.choice(missions), rng)
            for _ in range(rng.randrange(60)):
                act(rng.choice(missions), rng)
    with running_worker(url):
        for mission in missions:
            view = client.projection(mission.id)
            view.wait(120)
            assert_shows_the_fold(view, mission)
            stored = stored_projections(raw, mission.id)
            client.rebuild(mission.id)
            assert stored_projections(raw, mission.id) == stored
            mission.field.inject("after the rebuild")
            view.wait()


def test_workers_share_the_missions_and_take_over_from_a_dead_one(url, client):
    missions = [client.start("the goal", id=f"m{n}", auto_tick=False) for n in range(30)]
    with running_worker(url) as survivor:
        with worker_process(url):
            eventually(lambda: len(survivor.lease.workers) == 2)
            own = sum(survivor.lease.covers(mission.id) for mission in missions)
            assert 0 < own < 30
            for mission in missions:
                mission.field.inject("while both live")
                client.projection(mission.id).wait(60)
            eventually(lambda: metric(survivor, "missions") == own)
        for mission in missions:
            mission.field.inject("after the death")
        assert [client.projection(mission.id).wait(60) for mission in missions] == [3] * 30


def test_a_broken_mission_is_reported_once_and_stalls_no_other(url, client, mission, raw, caplog):
    broken = client.start("the goal", id="broken", auto_tick=False)
    broken.field.inject("a finding")
    raw.hset("tracefield:{broken}:payloads", 2, "private words")
    with caplog.at_level(logging.INFO, "tracefield"), running_worker(url) as worker:
        eventually(lambda: metric(worker, "errors_total", task="project") >= 3)
        mission.field.inject("a finding")
        assert client.projection("m").wait() == 2
        assert (metric(worker, "broken_missions"), metric(worker, "lag_events")) == (1, 2)
        broken.erase(2)
        assert client.projection("broken").wait(60) == 3
    (failure,) = [record.fields for record in caplog.records if record.message == "failed"]
    assert failure["mission"] == "broken"
    assert "run verify" in failure["error"]


def test_a_broken_missions_id_is_free_for_a_new_one_at_once(url, client, mission, raw, monkeypatch):
    monkeypatch.setattr("tracefield.workers.share._FIRST_RETRY_SECONDS", 3600)
    raw.hset("tracefield:{m}:payloads", 1, "damaged")
    with running_worker(url) as worker:
        eventually(lambda: metric(worker, "broken_missions"))
        client.delete("m")
        client.start("a sound goal", id="m")
        assert client.projection("m").wait() == 1


def test_a_worker_outlives_redis_serves_metrics_and_ends_on_sigterm(embedder, tmp_path):
    port, log = free_port(), tmp_path / "log"
    with RedisServer(tcp=True, requirepass="hunter2") as server, log.open("w") as file:
        url = server.url.replace("//", "//:hunter2@")
        server.kill()
        with worker_process(url, "--metrics-port", port, log=file) as process:
            eventually(lambda: "out of reach" in log.read_text())
            server.start()
            with tracefield.connect(url, embedder) as client:
                mission = client.start("private goal", id="m", tick_seconds=0.1)
                client.projection("m").wait(60)
                server.kill()
                server.start()
                seq = mission.field.inject("private finding").seq
                eventually(lambda: client.projection("m").seq > seq + 1)
            metrics = urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()
            process.send_signal(signal.SIGTERM)
            assert process.wait() == 0
        assert server.redis().zcard("tracefield:workers") == 0
    assert "tracefield_worker_lag_events" in metrics
    assert "tracefield_worker_ticks_total 0.0" not in metrics
    messages = [json.loads(line)["message"] for line in log.read_text().splitlines()]
    assert (messages[0], messages[-1]) == ("started", "stopped")
    assert "hunter2" not in log.read_text()
    assert "private" not in log.read_text()


def test_a_login_that_may_not_subscribe_still_keeps_up(embedder):
    with RedisServer(tcp=True) as server:
        server.redis().execute_command("ACL SETUSER deaf on >pw ~* +@all resetchannels")
        url = server.url.replace("//", "//deaf:pw@")
        with tracefield.connect(url, embedder) as client, running_worker(url):
            mission = client.start("the goal", id="m", auto_tick=False)
            assert client.projection("m").wait() == 1
            mission.field.inject("a finding")
            assert client.projection("m").wait() == 2


def test_a_worker_refuses_a_wrong_password_at_once(tmp_path):
    with (
        RedisServer(tcp=True, requirepass="right") as server,
        (tmp_path / "log").open("w") as log,
        worker_process(server.url.replace("//", "//:wrong@"), log=log) as process,
    ):
        assert process.wait() == 1
    assert "refused the login" in (tmp_path / "log").read_text()


def test_every_connection_of_a_worker_carries_its_name(url, raw):
    before = {connection["id"] for connection in raw.client_list()}
    with running_worker(url):
        eventually(lambda: raw.pubsub_numsub("tracefield:appended")[0][1])
        names = {c["name"] for c in raw.client_list() if c["id"] not in before}
    assert names == {tracefield.embedded.WORKER_CLIENT_NAME}


def test_the_rebuild_command_needs_no_worker(cli, client, mission):
    mission.field.inject("a finding")
    assert json.loads(cli("worker", "--rebuild", "m", "--json").stdout)["seq"] == 2
    assert_shows_the_fold(client.projection("m"), mission)
    assert "no mission 'other'" in cli("worker", "--rebuild", "other", status=1).stderr
