import json
import re
from pathlib import Path

import tracefield
from tests.support.clusters import RedisCluster, server_without_vector_sets
from tests.support.servers import RedisServer, free_port
from tests.support.workers import running_worker
from tracefield.workers.diagnosis import diagnose

SAFE = {"appendfsync": "always", "aof_load_truncated": "no"}


def problems(url):
    found = [finding for finding in diagnose(url) if finding.status != "ok"]
    assert all(finding.remedy for finding in found)
    return {(f.check, f.status): f"{f.detail}; {f.remedy}" for f in found}


def test_a_sound_installation_has_nothing_to_mend(embedder):
    with RedisServer(**SAFE) as server, tracefield.connect(server.url, embedder) as client:
        client.start("the goal", id="m")
        assert set(found := problems(server.url)) == {("workers", "warning"), ("lag", "warning")}
        assert "m (1 behind)" in found["lag", "warning"]
        with running_worker(server.url):
            client.projection("m").wait()
            assert problems(server.url) == {}


def test_unsafe_settings_are_named_even_where_clients_refuse_the_server():
    with RedisServer(appendonly="no", maxmemory_policy="allkeys-lru", maxmemory=100_000) as server:
        found = problems(server.url)
    assert "appendonly yes" in found["persistence", "warning"]
    assert "noeviction" in found["eviction", "failed"]
    assert "more memory" in found["memory", "failed"]


def test_the_default_of_loading_a_cut_file_is_reported():
    with RedisServer(appendfsync="always") as server:
        assert "aof-load-truncated no" in problems(server.url)["persistence", "warning"]


def test_each_master_of_a_cluster_is_examined():
    with RedisCluster() as cluster:
        cluster.masters[2].redis().config_set("maxmemory-policy", "allkeys-random")
        assert "allkeys-random" in problems(cluster.url)["eviction", "failed"]


def test_a_server_without_vector_sets_is_named():
    with server_without_vector_sets() as server:
        assert "Redis 8" in problems(server.url)["version", "warning"]


def test_the_command_fails_without_redis_or_the_model_and_hides_the_password(
    cli, monkeypatch, tmp_path
):
    assert "Remedy: run `tracefield worker`" in cli("doctor").stdout
    monkeypatch.setenv("TRACEFIELD_MODEL_DIR", str(tmp_path))
    url = f"redis://:hunter2@127.0.0.1:{free_port()}"
    printed = cli("doctor", "--url", url, "--json", status=1).stdout
    findings = json.loads(printed)["findings"]
    assert [(f["check"], f["status"]) for f in findings] == [
        ("redis", "failed"),
        ("model", "failed"),
    ]
    assert "hunter2" not in printed


def test_the_manuals_auditor_can_run_it(embedder):
    manual = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()
    (rules,) = re.findall(r"`(%R~tracefield:.*)`", manual)
    with RedisServer(**SAFE) as server, tracefield.connect(server.url, embedder) as client:
        server.redis().execute_command("ACL", "SETUSER", "auditor", "on", ">pw", *rules.split())
        client.start("the goal", id="m")
        with running_worker(server.url):
            client.projection("m").wait()
            found = problems(f"unix://auditor:pw@{server.socket}")
    assert set(found) == {("persistence", "warning")}
