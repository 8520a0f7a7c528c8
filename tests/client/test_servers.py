import logging
import re
import threading
from pathlib import Path

import pytest

import tracefield
from tests.support.missions import act_out
from tests.support.servers import RedisServer, free_port
from tracefield import DamagedLog, InvalidInput, ServerError, Unavailable, embedded


@pytest.mark.parametrize("policy", ["allkeys-lru", "allkeys-lfu", "allkeys-random"])
def test_a_server_that_could_evict_the_log_is_refused(policy):
    with RedisServer(maxmemory_policy=policy) as server, pytest.raises(ServerError, match=policy):
        tracefield.connect(server.url)


def test_a_server_that_does_not_persist_is_pointed_out_once(url, caplog):
    with RedisServer(appendonly="no", maxmemory_policy="volatile-lru") as server:
        for address in (server.url, server.url, url):
            tracefield.connect(address).close()
    (record,) = caplog.records
    assert (record.levelno, "does not persist" in record.message) == (logging.WARNING, True)


@pytest.mark.parametrize("options", ["", "/3", "?protocol=3", "?protocol=2&decode_responses=true"])
def test_a_urls_options_do_not_change_the_results(embedder, options):
    with RedisServer(tcp=True, requirepass="p@ss") as server:
        address = f"redis://:p%40ss@127.0.0.1:{server.port}{options}"
        mission = tracefield.connect(address, embedder).start("the goal")
        assert mission.field.query("goal")[0].text == "the goal"


def test_tls(tmp_path, embedder):
    import trustme

    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "s.pem"
    )
    files = {"tls_cert_file": tmp_path / "s.pem", "tls_key_file": tmp_path / "s.pem"}
    with RedisServer(tls_port=port, tls_auth_clients="no", **files):
        address = f"rediss://127.0.0.1:{port}"
        trusting = tracefield.connect(f"{address}?ssl_ca_certs={tmp_path / 'ca.pem'}", embedder)
        assert trusting.start("goal").seq == 1
        with pytest.raises(ServerError, match="certificate"):
            tracefield.connect(address)


def test_errors_name_the_server_and_never_its_password():
    with RedisServer(tcp=True, requirepass="right") as server:
        for address, error in [
            (f"redis://:hunter2@127.0.0.1:{server.port}", ServerError),
            (f"redis://127.0.0.1:{server.port}?password=hunter2", ServerError),
            (f"redis://user:hunter2@127.0.0.1:{free_port()}", Unavailable),
            (f"http://:hunter2@127.0.0.1:{server.port}", InvalidInput),
            (f"redis://:hunter2/x@127.0.0.1:{server.port}", InvalidInput),
        ]:
            with pytest.raises(error, match=r"127\.0\.0\.1") as caught:
                tracefield.connect(address, patience_seconds=0)
            assert "hunter2" not in str(caught.value)


def test_a_handle_notices_that_redis_has_lost_events(embedder):
    with RedisServer(appendonly="no") as server:
        client = tracefield.connect(server.url, embedder)
        mission = client.start("goal", auto_tick=False)
        server.redis().save()
        mission.field.inject("acknowledged, then lost")
        server.kill()
        server.start()
        client.open(mission.id).field.inject_many(["takes its place", "and more"])
        with pytest.raises(DamagedLog, match="open it again"):
            mission.field.inject("built on sand")


def test_with_no_url_the_embedded_server_starts_and_comes_back(tmp_path, monkeypatch, embedder):
    monkeypatch.setenv("TRACEFIELD_HOME", str(tmp_path))
    try:
        mission = tracefield.connect(embedder=embedder).start("goal", auto_tick=False)
        mission.field.inject("before")
        assert embedded.stop()
        assert mission.field.inject("after").seq == 3
    finally:
        embedded.stop()


def test_a_deleted_missions_text_leaves_the_embedded_servers_files(tmp_path, monkeypatch, embedder):
    def is_on_disk():
        return any(b"swordfish" in path.read_bytes() for path in tmp_path.rglob("*.aof"))

    monkeypatch.setenv("TRACEFIELD_HOME", str(tmp_path))
    try:
        client = tracefield.connect(embedder=embedder)
        client.start("the password is swordfish", "m")
        assert is_on_disk()
        client.delete("m")
        assert not is_on_disk()
    finally:
        embedded.stop()


def test_the_manuals_rules_let_an_agent_write_and_an_auditor_only_read(embedder):
    manual = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()
    rules = re.findall(r"`(%?R?~tracefield:.*)`", manual)
    with RedisServer(tcp=True) as server:
        for name, own in zip(("agent", "auditor"), rules, strict=True):
            server.redis().execute_command("ACL", "SETUSER", name, "on", ">pw", *own.split())
        agent, auditor = (
            tracefield.connect(f"redis://{name}:pw@127.0.0.1:{server.port}", embedder)
            for name in ("agent", "auditor")
        )
        written = act_out(agent.start("the goal", id="m", auto_tick=False))
        agent.rebuild("m")
        audited = auditor.open("m")
        assert [info.id for info in auditor.missions()] == ["m"]
        assert (audited.events(), audited.digest()) == (written.events(), written.digest())
        assert audited.verify().ok
        assert auditor.projection("m").measure() == written.field.measure()
        with pytest.raises(ServerError, match="refused"):
            audited.field.inject("a forgery")


def test_more_than_the_default_patience_is_given_to_a_first_contact():
    server = RedisServer()
    late = threading.Timer(1.5, server.start)
    late.start()
    try:
        assert tracefield.connect(server.url, patience_seconds=60).missions() == []
    finally:
        late.join()
        server.__exit__()


def test_a_server_that_is_loading_its_file_is_not_said_to_lack_one(caplog):
    with RedisServer(key_load_delay=200) as server:
        with server.redis().pipeline(transaction=False) as writes:
            for number in range(50_000):
                writes.set(number, "x")
            writes.execute()
        server.kill()
        starting = threading.Thread(target=server.start)
        starting.start()
        client = tracefield.connect(server.url, patience_seconds=60)
        was_loading = server.redis().info()["loading"]
        server.redis().config_set("key-load-delay", 0)
        assert (was_loading, client.missions(), caplog.records) == (1, [], [])
        starting.join()
