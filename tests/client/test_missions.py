import asyncio
import subprocess
import sys
import time

import numpy as np
import pytest

import tracefield
from tests.support.embedders import TableEmbedder
from tracefield import Conflict, DamagedLog, InvalidInput, MissionClosed, NotFound, ServerError
from tracefield.log.keys import Keys


def test_missions_m1_and_m10_never_mix(client):
    for id in ("m1", "m10"):
        client.start(f"goal of {id}", id).field.inject(f"secret of {id}", idempotency_key="k")
    assert [(info.id, info.goal) for info in client.missions()] == [
        ("m1", "goal of m1"),
        ("m10", "goal of m10"),
    ]
    client.delete("m1")
    assert {hit.text for hit in client.open("m10").field.query("secret of m1")} == {
        "goal of m10",
        "secret of m10",
    }
    with pytest.raises(NotFound, match="did you mean 'm10'"):
        client.open("m1")


def test_a_taken_id_is_refused_and_a_repeated_start_is_not(client):
    first = client.start("goal", idempotency_key="k")
    assert client.start("goal", idempotency_key="k").id == first.id
    with pytest.raises(Conflict, match="exists already"):
        client.start("goal", first.id)
    assert (len(client.missions()), first.seq) == (1, 1)


def test_a_handle_never_follows_its_id_to_a_new_mission(client, mission):
    mission.field.inject("old")
    client.delete(mission.id)
    successor = client.start("another goal", mission.id)
    for use in (lambda: mission.field.inject("late"), mission.medium.tick, mission.digest):
        with pytest.raises(NotFound, match="has been deleted"):
            use()
    assert successor.seq == 1


def test_a_log_that_has_lost_its_meta_hash_can_be_deleted(client, mission, raw):
    raw.delete(Keys(mission.id).meta)
    client.delete(mission.id)
    assert raw.keys(Keys(mission.id).prefix + "*") == []
    with pytest.raises(NotFound):
        client.delete(mission.id)


def test_a_completed_mission_takes_no_writes_and_can_still_be_read(client, mission):
    mission.medium.add_node("n")
    pattern = mission.field.inject("fact", idempotency_key="k")
    other = client.open(mission.id)
    completion = mission.complete()
    for write in (
        lambda: other.field.inject("late"),
        lambda: other.field.query("fact"),
        lambda: other.medium.deposit("n"),
        lambda: other.claims.acquire_next("a"),
    ):
        with pytest.raises(MissionClosed):
            write()
    assert other.field.inject("fact", idempotency_key="k") == pattern
    assert other.complete() == completion
    assert (completion.seq, completion.head) == (other.seq, other.head())
    assert other.replay().field.query("fact")[0].id == pattern.id


def test_another_embedder_is_refused_and_none_is_needed_to_read(url, mission):
    with pytest.raises(Conflict, match=r"'words'.*not 'table'"):
        tracefield.connect(url, TableEmbedder({})).open(mission.id)
    plain = tracefield.connect(url).open(mission.id)
    assert plain.digest() == mission.digest()
    with pytest.raises(Conflict, match="connect with that embedder"):
        plain.field.query("anything")


def test_a_later_format_is_refused_by_name(client, mission, raw):
    raw.hset("tracefield:{m}:meta", "format", 99)
    with pytest.raises(DamagedLog, match=r"format 99.*upgrade"):
        client.open("m")


def test_a_closed_client_says_so(url, embedder):
    with tracefield.connect(url, embedder) as client:
        mission = client.start("goal")
    with pytest.raises(ServerError, match="closed"):
        mission.field.measure()


def test_a_context_that_was_deleted_and_started_again_elsewhere_is_the_new_mission(client):
    port = client.shared_context()
    port.inject(port.create_context("first", "c"), "fact")

    def start_again():
        client.delete("c")
        return client.start("again", "c")

    mission = start_again()
    assert mission.field.get(port.inject("c", "fact", tags=iter("t")).id).tags == ("t",)
    start_again().field.inject("again", "b", key="k")
    assert [hit.agent_id for hit in port.query("c", "again", from_agents=iter("b"))] == ["b"]
    start_again()
    port.destroy_context("c")
    assert client.info("c").status == "complete"


def test_a_task_injects_what_it_returns_whether_sync_or_async(mission):
    @mission.task(agent_id="researcher", tags=["result"])
    def research(answer):
        """Looks things up."""
        return answer

    @mission.task(agent_id="analyst")
    async def analyse():
        return {"risk": "high"}

    @mission.task(agent_id="unlucky")
    def fail():
        raise KeyError("no")

    assert [research(answer) for answer in ("found it", None, " ")] == ["found it", None, " "]
    assert asyncio.run(analyse()) == {"risk": "high"}
    with pytest.raises(KeyError):
        fail()
    assert research.__doc__ == "Looks things up."
    assert [(event.agent_id, event.data["text"]) for event in mission.events(after=1)] == [
        ("researcher", "found it"),
        ("analyst", '{"risk":"high"}'),
    ]


def test_a_result_that_is_not_data_is_injected_as_it_prints(mission):
    for result in (ValueError("two\nlines"), b"some bytes"):
        mission.task(agent_id="a")(lambda result=result: result)()
    assert [event.data["text"] for event in mission.events(after=1)] == ["two\nlines", "some bytes"]


def test_the_port_reads_no_iterator_past_its_limit(client):
    port = client.shared_context()
    context = port.create_context("goal")
    for call in (port.inject, port.query):
        tags = map(str, range(1000))
        with pytest.raises(tracefield.LimitExceeded, match="tags has more than 256"):
            call(context, "fact", tags=tags)
        assert next(tags) == "257"


class Series:
    """Like pandas's."""

    iloc = None

    def tolist(self):
        return [80]

    def to_csv(self):
        return "step,share\ntax,80\n"


class Saver:
    def to_csv(self):
        raise AssertionError("this would write a file")

    def __str__(self):
        return "a report"


class Frame:
    """Like polars's."""

    def to_dicts(self):
        return [{"tax": 80}]


@pytest.mark.parametrize(
    ("result", "text"),
    [
        (Series(), "step,share\ntax,80\n"),
        (Saver(), "a report"),
        ({"rows": Frame()}, '{"rows":[{"tax":80}]}'),
        ({(1, 2): np.arange(2000)}, str({(1, 2): list(range(2000))})),
    ],
    ids=["series", "no table", "frame", "array"],
)
def test_a_table_is_injected_with_every_row_and_label(mission, result, text):
    mission.task(agent_id="a")(lambda: result)()
    assert mission.events(after=1)[0].data["text"] == text


@pytest.mark.parametrize("result", [object(), (n for n in "ab"), {"found": [object()]}])
def test_a_result_that_prints_only_its_address_is_refused_and_handed_back(mission, result):
    with pytest.raises(InvalidInput, match="does not print what it holds") as caught:
        mission.task(agent_id="a")(lambda: result)()
    assert caught.value.result is result
    assert mission.seq == 1


def test_with_no_worker_mission_time_is_still_current(client):
    medium = client.start("goal", tick_seconds=0.1).medium
    time.sleep(0.35)
    assert medium.time >= 3


def test_a_tasks_result_is_not_lost_when_it_cannot_be_injected(mission):
    mission.complete()
    with pytest.raises(MissionClosed) as caught:
        mission.task(agent_id="a")(lambda: "costly")()
    assert caught.value.result == "costly"


def test_importing_loads_no_model_and_no_heavy_library():
    code = "import sys, tracefield; print(*sys.modules); tracefield.connect; print(*sys.modules)"
    lines = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    bare, used = (set(line.split()) for line in lines)
    assert not {"numpy", "redis"} & bare
    assert not {"onnxruntime", "tokenizers", "torch", "scipy", "redis_om"} & used
