import asyncio
import io
import os
import subprocess
import sys
import threading
import time

import pytest

import tracefield
from tests.support.embedders import TableEmbedder
from tests.support.missions import FINDINGS, act_out
from tests.support.servers import RedisServer, free_port
from tests.support.workers import running_worker
from tracefield import Conflict, DamagedLog, InvalidInput, MissionClosed, NotFound, Unavailable
from tracefield.audit import exporting
from tracefield.log import staging
from tracefield.transport.links import Link


def before_first(monkeypatch, owner, name, action):
    """Run `action` just before the first call of a function."""
    original = getattr(owner, name)

    def interrupted(*arguments):
        monkeypatch.setattr(owner, name, original)
        action()
        return original(*arguments)

    monkeypatch.setattr(owner, name, interrupted)


def test_an_import_is_the_same_mission_and_can_go_on(story, client, path, raw):
    export = story.export(path)
    assert (export.seq, export.head, export.digest) == (story.seq, story.head(), story.digest())
    assert export.size == path.stat().st_size
    copy = client.import_(path, id="copy")
    assert (copy.digest(), copy.events()) == (story.digest(), story.events())
    assert [info.id for info in client.missions()] == ["copy", "m"]
    for key in ("calls", "payloads"):
        assert raw.hgetall(f"tracefield:{{copy}}:{key}") == raw.hgetall(f"tracefield:{{m}}:{key}")
    assert {raw.ttl(key) for key in raw.keys("tracefield:{copy}*")} == {-1}

    again = copy.field.inject(FINDINGS[1], "auditor", tags=["cookies"], idempotency_key="again")
    assert (again.seq, copy.seq) == (10, export.seq)
    assert copy.field.query("cookies")[0].text == FINDINGS[1]
    assert copy.verify(export.head).ok


def test_projections_leave_with_a_mission_and_are_made_again_on_import(
    story, client, path, url, raw
):
    with running_worker(url):
        client.projection("m").wait(60)
        story.export(path, delete=True)
        assert raw.keys("tracefield:{*") == []
        mission = client.import_(path)
        view = client.projection("m")
        view.wait(60)
        assert view.hotspots() == mission.medium.hotspots() != []


def test_the_time_in_a_file_does_not_age_a_mission(client, path):
    client.start("the goal", id="m", tick_seconds=0.1).export(path, delete=True)
    time.sleep(0.6)
    mission = client.import_(path)
    seq = mission.field.inject("back again").seq
    assert mission.replay(seq).medium.time == tracefield.load(path).medium.time
    time.sleep(0.25)
    mission.field.inject("and ageing again")
    assert mission.medium.time >= 2
    assert mission.verify().ok


@pytest.mark.parametrize("purge", [False, True])
def test_a_complete_mission_stays_complete(story, client, path, purge):
    head = story.complete(purge).head
    story.export(path, delete=True)
    assert client.missions() == []
    mission = client.import_(path)
    assert mission.verify(head).ok
    with pytest.raises(MissionClosed):
        mission.medium.tick()


def test_a_file_is_replayed_explained_and_verified_with_no_redis(story, path, embedder):
    story.export(path)
    loaded = tracefield.load(path)
    assert (loaded.id, loaded.seq, loaded.digest()) == ("m", story.seq, story.digest())
    assert loaded.events() == story.events()
    assert loaded.replay(17).medium.snapshot() == story.replay(17).medium.snapshot()
    assert loaded.replay(at=story.events()[8].at).seq == 9
    assert loaded.explain(11) == story.explain(11)
    assert loaded.verify() == story.verify()
    with pytest.raises(Conflict, match="connect with that embedder"):
        loaded.field.query("cookies")
    assert tracefield.load(path, embedder).field.query("cookies") == story.replay().field.query(
        "cookies"
    )
    with pytest.raises(Conflict, match="uses the embedder 'words'"):
        tracefield.load(path, TableEmbedder({}))


def test_a_stream_and_a_file_have_the_same_bytes_in_either_mode(story, path, url, embedder):
    story.export(path)
    assert b"".join(story.export_stream()) == path.read_bytes()

    async def round_trip():
        async with tracefield.connect_async(url, embedder) as client:
            chunks = [chunk async for chunk in (await client.open("m")).export_stream()]
            copy = await client.import_(io.BytesIO(b"".join(chunks)), "copy")
            return await copy.digest(), await (await tracefield.load_async(path)).digest()

    assert asyncio.run(round_trip()) == (story.digest(),) * 2


def test_the_past_can_be_exported(story, path):
    story.replay(20).export(path)
    assert tracefield.load(path).digest() == story.replay(20).digest()


def test_an_export_of_a_busy_mission_is_a_consistent_cut(story, path):
    stop = threading.Event()

    def write():
        while not stop.is_set():
            story.field.inject(f"note {time.monotonic()}")

    writer = threading.Thread(target=write)
    writer.start()
    try:
        for _ in range(5):
            export = story.export(path)
            loaded = tracefield.load(path)
            assert loaded.digest() == export.digest == story.replay(export.seq).digest()
            assert loaded.verify().ok
    finally:
        stop.set()
        writer.join()


def test_an_erasure_during_an_export_is_in_the_file(story, path, monkeypatch):
    before_first(monkeypatch, exporting, "read_block", lambda: story.erase(4))
    assert story.export(path).seq == story.seq
    assert FINDINGS[0].encode() not in path.read_bytes()
    assert tracefield.load(path).verify().ok


def test_an_event_written_before_the_delete_is_in_the_file(story, client, path, monkeypatch):
    before_first(monkeypatch, staging, "delete_if_current", lambda: story.field.inject("late"))
    story.export(path, delete=True)
    assert tracefield.load(path).events()[-1].data["text"] == "late"
    with pytest.raises(NotFound):
        client.open("m")


def test_a_mission_that_keeps_growing_is_not_deleted(story, path, monkeypatch):
    delete = staging.delete_if_current
    monkeypatch.setattr(
        staging, "delete_if_current", lambda *given: story.medium.tick() and delete(*given)
    )
    with pytest.raises(Conflict, match="not deleted"):
        story.export(path, delete=True)
    assert story.verify().ok


def test_a_file_that_does_not_read_back_deletes_nothing(story, path, monkeypatch):
    write = exporting.Draft.write
    monkeypatch.setattr(exporting.Draft, "write", lambda draft, data: write(draft, data[:-1]))
    with pytest.raises(DamagedLog):
        story.export(path, delete=True)
    assert story.verify().ok


@pytest.mark.parametrize("damage", ["edit", "drop", "payload"])
def test_a_damaged_mission_is_not_exported_over_a_sound_file(story, path, tamper, damage):
    story.export(path)
    sound = path.read_bytes()
    if damage == "edit":
        tamper.edit(17, lambda record: setattr(record.event, "intensity", 9.0))
    elif damage == "drop":
        tamper.redis.xdel(tamper.keys.log, "17-0")
    else:
        tamper.redis.hdel(tamper.keys.payloads, 17)
    with pytest.raises(DamagedLog, match="event 17"):
        story.export(path)
    assert (path.read_bytes(), os.listdir(path.parent)) == (sound, [path.name])


def test_a_full_disk_leaves_the_old_file_and_the_mission(story, path, url):
    path.write_bytes(b"old")
    limited = (
        "import resource; from tracefield.interfaces.cli import main;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)); main()"
    )
    arguments = "export", "m", path, "--delete", "--url", url
    done = subprocess.run(
        [sys.executable, "-Bc", limited, *arguments], capture_output=True, text=True
    )
    assert (done.returncode, "free space" in done.stderr) == (1, True)
    assert (path.read_bytes(), os.listdir(path.parent)) == (b"old", [path.name])
    assert story.verify().ok


@pytest.mark.parametrize("bad", ["", "no/such/folder/file", "a\0b", 7, None])
def test_a_path_that_cannot_be_used_is_refused(mission, client, bad):
    for use in (mission.export, client.import_, tracefield.load):
        with pytest.raises(InvalidInput):
            use(bad)


def test_an_import_never_replaces_a_mission(story, client, path, raw, monkeypatch):
    story.export(path)
    with pytest.raises(Conflict, match="exists already"):
        client.import_(path)
    before_first(monkeypatch, staging.Stage, "commit", lambda: client.start("first", id="copy"))
    with pytest.raises(Conflict, match="exists already"):
        client.import_(path, "copy")
    assert (client.open("copy").seq, raw.keys("*import*")) == (1, [])


def test_an_import_repeated_with_its_key_gives_the_mission_that_it_made(story, client, path):
    story.export(path)
    client.import_(path, "copy", idempotency_key="once").medium.tick()
    assert client.import_(path, "copy", idempotency_key="once").seq == story.seq + 1
    with pytest.raises(Conflict, match="exists already"):
        client.import_(path, "copy", idempotency_key="another")


def test_an_import_sent_twice_at_every_step_lands_once(story, client, path, monkeypatch):
    send = Link.send
    export = story.export(path)
    monkeypatch.setattr(Link, "send", lambda *given: [send(*given), send(*given)][1])
    assert client.import_(path, "copy").verify(export.head).ok
    client.open("copy").export(path, delete=True)
    assert [info.id for info in client.missions()] == ["m"]


def test_an_import_that_loses_staged_keys_imports_nothing(story, client, path, raw, monkeypatch):
    story.export(path)
    before_first(
        monkeypatch, staging.Stage, "commit", lambda: raw.delete(*raw.keys("*import*payloads"))
    )
    with pytest.raises(tracefield.ServerError, match="Nothing was imported"):
        client.import_(path, "copy")
    assert raw.keys("*{copy}*") == []


def test_a_killed_import_leaves_only_keys_that_expire(client, story, path, url, raw):
    story.export(path, delete=True)
    dying = (
        "import os, sys, tracefield; from tracefield.log.staging import Stage;"
        "Stage.commit = lambda *_: os.kill(os.getpid(), 9);"
        "tracefield.connect(sys.argv[1]).import_(sys.argv[2])"
    )
    assert subprocess.run([sys.executable, "-c", dying, url, path]).returncode == -9
    left = raw.keys("tracefield:{m}*")
    assert len(left) == 3
    assert all(raw.ttl(key) > 0 for key in left)
    assert client.missions() == []
    assert client.import_(path).verify().ok
    raw.delete(*left)


def test_an_import_that_fills_redis_leaves_nothing(long_file):
    with RedisServer(maxmemory="4mb") as server, tracefield.connect(server.url) as client:
        with pytest.raises(Unavailable, match="out of memory"):
            client.import_(long_file)
        assert server.redis().keys("*") == []


def test_export_import_and_verify_work_on_a_cluster(path, embedder):
    options = {"cluster_enabled": "yes", "cluster_announce_ip": "127.0.0.1"}
    with RedisServer(tcp=True, cluster_port=free_port(), **options) as server:
        server.redis().execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383)
        while server.redis().execute_command("CLUSTER INFO")["cluster_state"] != "ok":
            time.sleep(0.05)
        with tracefield.connect(server.url, embedder) as client:
            export = act_out(client.start("the goal", id="m")).export(path, delete=True)
            copy = client.import_(path, "copy")
            assert copy.digest() == export.digest
            assert copy.verify(export.head).ok
