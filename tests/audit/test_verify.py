import asyncio

import pytest

import tracefield
from tests.support.missions import FINDINGS
from tracefield import InvalidInput
from tracefield.audit import verifying
from tracefield.client import querying
from tracefield.client.calls import Call
from tracefield.core import snapshot


def ranges(report):
    assert report.ok == (not report.problems)
    return [(problem.kind, problem.first, problem.last) for problem in report.problems]


def rename(record):
    record.event.agent_id = "mallory"


def first_seq(mission, kind):
    return mission.events(kind=kind)[0].seq


@pytest.fixture
def anew(client):
    """Verifies as a process that has never seen the mission."""
    return lambda *head: client.open("m").verify(*head)


def test_a_sound_mission_passes_without_a_model(story, url):
    with tracefield.connect(url) as modelless:
        report = modelless.open("m").verify()
    assert ranges(report) == []
    assert (report.queries_checked, report.queries_unverifiable) == (2, 1)
    assert (report.seq, report.head) == (story.seq, story.head())
    assert report.anchored_to == story.seq - 1
    assert report.payloads_erased == 2
    assert "head kept elsewhere" in report.note


def test_an_edit_of_any_event_is_narrowed_to_what_its_writer_appended_at_once(story, tamper, anew):
    original, head, last = tamper.records(), story.head(), story.seq
    batch = range(4, 4 + len(FINDINGS))
    for seq in range(1, last + 1):
        tamper.edit(seq, rename)
        (found,) = ranges(anew(head))
        if seq in batch:
            assert found == ("changed", batch[0], batch[-1])
        elif seq < last - 1:
            assert found == ("changed", seq, seq)
        else:
            assert found[1:] == (seq, last)
        tamper.store(original)


def test_a_flip_of_any_byte_is_reported_in_a_range_that_holds_it(story, tamper, anew):
    original = tamper.records()
    for seq in (1, 11, 14, 16, 21):
        for position in range(0, len(original[seq - 1]), 7 if seq == 1 else 2):
            changed = bytearray(original[seq - 1])
            changed[position] ^= 1 << position % 8
            tamper.store([*original[: seq - 1], bytes(changed), *original[seq:]])
            assert any(first <= seq <= last for _, first, last in ranges(anew())), (seq, position)


def test_a_changed_anchor_is_blamed_on_the_event_that_carries_it(story, tamper, anew):
    tamper.edit(6, lambda record: setattr(record, "seen_head", bytes(32)))
    assert ranges(anew()) == [("changed", 6, 6)]


@pytest.mark.parametrize("gone", [[1], [12], [12, 13, 14], [5, 20]])
def test_dropped_events_are_named(story, tamper, anew, gone):
    tamper.redis.xdel(tamper.keys.log, *(f"{seq}-0" for seq in gone))
    found = ranges(anew())
    assert {kind for kind, *_ in found} == {"missing"}
    assert [seq for _, first, last in found for seq in range(first, last + 1)] == gone


def test_a_trimmed_or_deleted_stream_is_one_problem(long_mission, tamper, anew):
    tamper.redis.xtrim(tamper.keys.log, minid="20001-0", approximate=False)
    assert ranges(anew()) == [("missing", 1, 20_000)]
    tamper.redis.delete(tamper.keys.log)
    assert ranges(anew()) == [("missing", 1, 32_000)]


def test_swapped_events_are_named(story, tamper, anew):
    records = tamper.records()
    records[15], records[16] = records[16], records[15]
    tamper.store(records)
    assert ranges(anew()) == [("changed", 16, 16), ("changed", 17, 17)]


def test_swapped_events_are_caught_even_if_renumbered(story, tamper, anew):
    records = tamper.records()
    a, b = records[15:17]
    records[15:17] = a[:19] + b[19:], b[:19] + a[19:]
    tamper.store(records)
    found = ranges(anew())
    assert found
    assert all(first >= 16 and last <= 17 for _, first, last in found)


def test_an_event_added_behind_the_meta_hash_is_named(story, tamper, anew):
    tamper.redis.xadd(tamper.keys.log, {"e": tamper.records()[-1]}, f"{story.seq + 1}-0")
    assert ranges(anew()) == [("meta", story.seq + 1, story.seq + 1)]


def test_only_a_kept_head_catches_a_cut_or_a_rewritten_log(story, tamper, anew):
    head, last = story.head(), story.seq
    tamper.edit(16, rename)
    tamper.mend_chain()
    assert anew().ok
    assert ranges(anew(head)) == [("head", last, last)]
    assert not story.verify().ok  # A handle that read the old log has kept a head too.

    head = anew().head
    tamper.cut(last - 1)
    assert anew().ok
    assert not anew(head).ok
    tamper.redis.hset(tamper.keys.meta, "seq", last)
    assert ranges(anew()) == [("missing", last, last)]


def test_an_earlier_head_still_holds_after_more_events(story):
    head, seq = story.head(), story.seq
    assert story.verify(head).note == "The expected head covers every event."
    story.medium.tick()
    report = story.verify(head.upper())
    assert report.ok
    assert f"covers events 1 to {seq}" in report.note
    with pytest.raises(InvalidInput, match="64 hex digits"):
        story.verify(head[:10])


def test_a_changed_payload_and_one_deleted_without_an_erasure_are_problems(story, tamper, anew):
    stored = tamper.redis.hget(tamper.keys.payloads, 4)
    tamper.redis.hset(tamper.keys.payloads, 4, stored.replace(b"login", b"logon"))
    tamper.redis.hdel(tamper.keys.payloads, 17)
    report = anew()
    assert ranges(report) == [("payload", 4, 4), ("payload", 17, 17)]
    assert "no event erased it" in report.problems[1].message
    assert (report.queries_checked, report.payloads_erased) == (0, 2)


def test_an_erased_payload_that_has_come_back_is_a_problem(story, tamper, anew):
    stored = tamper.redis.hget(tamper.keys.payloads, 17)
    story.erase(17)
    tamper.redis.hset(tamper.keys.payloads, 17, stored)
    assert ranges(anew()) == [("payload", 17, 17)]
    story.erase(17)
    assert anew().ok


def test_an_erasure_during_or_after_the_events_checked_is_no_problem(story, monkeypatch):
    past, survey = story.replay(), verifying._survey

    def erasing_first(*arguments):
        story.erase(4)
        return survey(*arguments)

    monkeypatch.setattr(verifying, "_survey", erasing_first)
    assert story.verify().ok
    monkeypatch.undo()
    assert past.verify().ok


@pytest.mark.parametrize(
    ("name", "value"),
    [("time", 9), ("closed", 1), ("tick_length", 5), ("dim", 3), ("created_at", 1)],
)
def test_a_meta_hash_that_disagrees_with_the_log_is_a_problem(story, tamper, name, value):
    tamper.redis.hset(tamper.keys.meta, name, value)
    (problem,) = story.verify().problems
    assert problem.kind == "meta"
    assert name in problem.message


def hide_best(record, payload):
    del record.event.hits[0], payload.scores[0]
    record.event.reinforced = []


def swap_hits(record, payload):
    record.event.hits.reverse()
    payload.scores.reverse()


def inflate(record, payload):
    payload.scores[1].cosine *= 1.001


def favour(record, payload):
    record.event.reinforced = record.event.hits[-1:]


def narrow(record, payload):
    record.event.tags = ["cookies"]


@pytest.mark.parametrize("forgery", [hide_best, swap_hits, inflate, favour, narrow])
def test_a_query_that_lies_about_its_hits_is_caught_in_a_sound_chain(story, tamper, anew, forgery):
    seq = first_seq(story, "query")
    tamper.edit_with_payload(seq, forgery)
    tamper.mend_chain()
    assert ranges(anew())[0] == ("query", seq, seq)


def test_an_indexed_query_answers_for_its_scores_only(story, tamper, anew):
    seq = story.field.query("password reset login form", reinforce=False).seq
    tamper.edit_with_payload(seq, hide_best)
    assert not anew().ok
    tamper.edit(seq, lambda record: setattr(record.event, "backend", "indexed"))
    assert anew().ok
    tamper.edit_with_payload(seq, inflate)
    assert ranges(anew()) == [("query", seq, seq)]


def test_near_ties_may_fall_either_way(mission, tamper, anew):
    mission.field.inject_many(["red green", "green red"])
    seq = mission.field.query("red green", top_k=2, reinforce=False).seq

    def other_cpu(record, payload):
        swap_hits(record, payload)
        payload.scores[0].score *= 1 + 1e-12

    tamper.edit_with_payload(seq, other_cpu)
    assert anew().ok


@pytest.mark.parametrize("shown", [0, 2])
def test_a_query_cut_to_a_budget_shows_a_prefix(story, shown):
    query = querying.checked("password reset login form", "writer", 5)
    steps = querying.ask(story._handle, Call("writer", None), query, lambda hits: shown)
    assert story._mode.run(steps).left_out > 0
    report = story.verify()
    assert (report.ok, report.queries_checked) == (True, 3)


def test_queries_that_race_with_writers_are_ranked_against_what_they_saw(url, embedder):
    async def race():
        async with tracefield.connect_async(url, embedder) as client:
            await client.start("the goal", id="m", tick_seconds=0.1)

            async def agent(name):
                mission = await client.open("m")
                for number in range(15):
                    await mission.field.inject(f"{name} found item {number}", name)
                    await mission.field.query(f"item {number}", name)

            await asyncio.gather(*map(agent, "abcd"))
            mission = await client.open("m")
            return await mission.verify(), await mission.events(kind="query")

    report, queries = asyncio.run(race())
    assert any(query.data["ranked_at"] < query.seq - 1 for query in queries)
    assert (report.problems, report.queries_checked) == ([], 60)


def test_a_forged_snapshot_is_a_problem_and_a_damaged_one_is_not(long_mission, tamper, anew):
    first, second = sorted(map(int, tamper.redis.hkeys(tamper.keys.snapshots)))[:2]
    state = snapshot.load(tamper.redis.hget(tamper.keys.snapshots, first))
    state.field.strength[3] = 0.5
    tamper.redis.hset(tamper.keys.snapshots, mapping={first: snapshot.dump(state), second: "junk"})
    report = anew()
    assert ranges(report) == [("snapshot", first, first)]
    assert report.snapshots_ignored == 1
    assert report.queries_checked > 100


def test_an_edit_behind_a_snapshot_is_caught(long_mission, tamper, anew):
    tamper.edit(5000, rename)
    assert ranges(anew()) == [("changed", 5000, 5000)]
