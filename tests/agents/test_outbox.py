import asyncio
import json
import signal

import pytest

import tracefield
from tests.support.servers import RedisServer
from tracefield.core.errors import Unavailable
from tracefield.interfaces.frameworks import Outbox


@pytest.fixture
def server():
    with RedisServer(appendfsync="always") as server:
        yield server


@pytest.fixture
def client(server, embedder):
    with tracefield.connect(server.url, embedder, patience_seconds=0.1) as client:
        yield client


def kept(outbox):
    return [json.loads(path.read_text())["text"] for path in sorted(outbox.folder.glob("*"))]


def test_an_output_outlasts_redis_and_goes_with_the_next_one(server, mission, injected, caplog):
    outbox = Outbox(mission)
    server.kill()
    outbox.share("a", "first")
    assert kept(outbox) == ["first"]
    assert str(outbox.folder) in caplog.text
    assert outbox.folder.stat().st_mode & 0o077 == 0
    server.start()
    outbox.share("b", "second")
    assert sorted(injected()) == [("a", "first"), ("b", "second")]
    assert kept(outbox) == []


def test_another_process_can_deliver_what_was_kept(server, mission, embedder, injected):
    server.kill()
    for text in ("first", "second"):
        Outbox(mission).share("a", text)
    with pytest.raises(Unavailable):
        Outbox(mission).deliver()
    server.start()
    with tracefield.connect(server.url, embedder) as other:
        assert Outbox(other.open("m")).deliver() == 2
    assert injected() == [("a", "first"), ("a", "second")]


def test_a_frozen_redis_does_not_hold_the_hook_and_gets_the_output_once(server, mission, injected):
    outbox = Outbox(mission, wait_seconds=0.2)
    server.process.send_signal(signal.SIGSTOP)
    outbox.share("a", "slow")
    assert kept(outbox) == ["slow"]
    server.process.send_signal(signal.SIGCONT)
    outbox.deliver()
    assert injected() == [("a", "slow")]


def test_a_refused_output_is_kept_but_not_sent_again(mission, caplog):
    outbox = Outbox(mission)
    mission.complete()
    outbox.share("a", "late")
    assert "is complete" in caplog.text
    assert (outbox.deliver(), kept(outbox)) == (0, ["late"])


def test_the_output_for_a_deleted_mission_is_not_promised_to_the_next_hook(client, mission, caplog):
    outbox = Outbox(mission)
    client.delete("m")
    outbox.share("a", "late")
    assert kept(outbox) == ["late"]
    assert "only if Redis is restored from a backup" in caplog.text
    assert "next hook" not in caplog.text


def test_a_new_mission_with_the_same_id_gets_nothing_of_the_old(server, client, mission):
    server.kill()
    Outbox(mission).share("a", "secret")
    server.start()
    client.delete("m")
    assert Outbox(client.start("another goal", id="m")).deliver() == 0


ENDINGS = {
    "delete": lambda client, mission, _: client.delete(mission.id),
    "purge": lambda _, mission, __: mission.complete(purge=True),
    "move": lambda _, mission, folder: mission.export(folder / "m.tracefield", delete=True),
}


def keep_during_an_outage(server, mission, *texts):
    outbox = Outbox(mission)
    server.kill()
    for text in texts:
        outbox.share("a", text)
    server.start()
    assert kept(outbox) == list(texts)
    return outbox


@pytest.fixture(params=["this machine", "another machine"])
def is_elsewhere(request):
    return request.param == "another machine"


@pytest.mark.parametrize("end", ENDINGS.values(), ids=ENDINGS)
def test_no_output_outlasts_its_missions_text(server, client, mission, tmp_path, end):
    outbox = keep_during_an_outage(server, mission, "secret")
    end(client, mission, tmp_path)
    assert not outbox.folder.exists()


def test_another_machine_follows_a_purge(server, mission, tmp_path, monkeypatch, caplog):
    outbox = keep_during_an_outage(server, mission, "secret")
    monkeypatch.setenv("TRACEFIELD_HOME", str(tmp_path))
    mission.complete(purge=True)
    assert kept(outbox) == ["secret"]
    outbox.share("a", "late")
    assert not outbox.folder.exists()
    assert "which is purged" in caplog.text


def test_outputs_wait_for_a_mission_that_is_being_restored(server, mission):
    outbox = keep_during_an_outage(server, mission, "early")
    with server.redis() as redis:
        redis.swapdb(0, 1)
        outbox.share("a", "late")
        redis.swapdb(0, 1)
    assert outbox.deliver() == 2


def test_another_programs_file_in_the_folder_stops_nothing(server, mission):
    outbox = keep_during_an_outage(server, mission, "early")
    (path,) = outbox.folder.iterdir()
    stray = path.with_name(f".{path.name}.swp")
    stray.write_text("an editor's")
    assert outbox.deliver() == 1
    assert list(outbox.folder.iterdir()) == [stray]


def test_a_home_that_cannot_be_entered_stops_no_erasure(client, mission, tmp_path, monkeypatch):
    monkeypatch.setenv("TRACEFIELD_HOME", str(tmp_path / ("too long" * 100)))
    mission.field.erase(mission.field.inject("secret").id)
    client.delete("m")
    assert client.missions() == []


@pytest.mark.parametrize("by_event", [False, True])
def test_erased_text_is_not_kept_and_does_not_come_back(
    server, mission, tmp_path, monkeypatch, by_event, is_elsewhere
):
    secret = mission.field.inject("caf\u00e9 secret")
    outbox = keep_during_an_outage(server, mission, "cafe\u0301 secret", "other")
    if is_elsewhere:
        monkeypatch.setenv("TRACEFIELD_HOME", str(tmp_path))
    if by_event:
        mission.erase(secret.seq)
    else:
        mission.field.erase(secret.id)
    assert len(kept(outbox)) == 1 + is_elsewhere
    assert (outbox.deliver(), kept(outbox)) == (1, [])
    assert {pattern.text for pattern in mission.field.patterns()} == {"the goal", "other"}


def test_a_text_that_no_pattern_can_have_is_kept_until_the_mission_goes(client, mission):
    outbox = Outbox(mission)
    outbox.share("a", "lone \ud800")
    assert (outbox.deliver(), kept(outbox)) == (0, ["lone \ud800"])
    client.delete("m")
    assert kept(outbox) == []


def test_with_nowhere_to_keep_it_the_error_carries_the_output(
    server, mission, tmp_path, monkeypatch
):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TRACEFIELD_HOME", str(tmp_path / "file" / "home"))
    server.kill()
    with pytest.raises(Unavailable, match="cannot be kept") as raised:
        Outbox(mission).share("a", "costly")
    assert raised.value.result == "costly"


def test_an_async_mission_shares_too(server, mission, embedder, injected):
    async def share():
        async with tracefield.connect_async(server.url, embedder) as client:
            outbox = Outbox(await client.open("m"))
            await outbox.share_async("a", {"safe": True})
            await outbox.share_async("a", " ")

    asyncio.run(share())
    assert injected() == [("a", '{"safe":true}')]


def test_a_tool_tells_the_model_that_redis_is_down(server, mission):
    server.kill()
    result = mission.tools("a").call("field_query", {"text": "anything"})
    assert result.is_error
    assert "out of reach" in result
    assert "try again later" in result
    assert "idempotency" not in result
