import json
import os
import subprocess
import sys

import pytest

from tests.support.missions import FINDINGS


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_log_prints_a_table_or_json_lines_of_the_events_asked_for(story, cli):
    table = cli("log", "m").stdout.splitlines()
    assert len(table) == story.seq + 1
    assert table[2].endswith("(erased)")
    assert table[16].endswith("pheromone 2 on login")
    filtered = cli("log", "m", "--agent", "fixer", "--node", "session", "--tail", 2, "--json")
    assert [event["kind"] for event in lines(filtered)] == ["renew", "finish"]
    since = story.events()[19].at
    assert [e["seq"] for e in lines(cli("log", "m", "--since", since, "--limit", 2, "--json"))] == [
        20,
        21,
    ]


def test_log_pages_through_a_long_file(long_file, cli):
    assert [e["seq"] for e in lines(cli("log", long_file, "--limit", 4001, "--json"))] == [
        *range(1, 4002)
    ]


def test_log_follows_until_the_mission_is_complete(mission, url):
    mission.field.inject("before", "a")
    command = sys.executable, "-m", "tracefield", "log", "m", "-f", "--agent", "a", "--json"
    with subprocess.Popen([*command, "--url", url], stdout=subprocess.PIPE) as follower:
        assert json.loads(follower.stdout.readline())["data"]["text"] == "before"
        mission.field.inject("another's", "b")
        mission.field.inject("after", "a")
        mission.complete()
        assert [json.loads(line)["data"]["text"] for line in follower.stdout] == ["after"]
    assert follower.returncode == 0


def test_replay_prints_a_state_or_what_changed(story, cli):
    state = cli("replay", "m", "--seq", 25).stdout
    assert story.replay(25).digest() in state
    assert "held (fixer)" in state
    (as_json,) = lines(cli("replay", "m", "--at", story.events()[8].at, "--json"))
    assert (as_json["seq"], as_json["measure"]["pattern_count"]) == (9, 7)
    changed = cli("replay", "m", "--seq", 13, "--since", 12).stdout
    assert "retracted" in changed
    assert [text for text in FINDINGS if text in changed] == [FINDINGS[2]]


def test_explain_tells_an_event_a_pattern_and_a_node_apart(story, cli):
    assert "Near misses" in cli("explain", "m", 11).stdout
    assert "is retracted" in cli("explain", "m", story.explain(8).id).stdout
    assert "(refused)" in cli("explain", "m", "session").stdout
    (reranked,) = lines(cli("rerank", "m", 11, "--set", "lexical_weight=1", "--json"))
    assert reranked["hits"][0]["similarity"] == reranked["hits"][0]["lexical"]


def test_stored_text_sends_the_terminal_no_control_codes(mission, cli):
    pattern = mission.field.inject("red \x1b[31m [bold]alert", "a\u202e")
    seq = mission.field.query("red \x1b]0;title\x07").seq
    for arguments in (["log"], ["replay"], ["explain", seq], ["explain", pattern.id]):
        shown = cli(arguments[0], "m", *arguments[1:]).stdout
        assert "[bold]alert" in shown
        assert not {"\x1b", "\x07", "\u202e"} & set(shown)


def test_verify_fails_with_the_range_of_a_change(story, cli, tamper):
    assert "covers every event" in cli("verify", "m", "--head", story.head()).stdout
    tamper.edit(16, lambda record: setattr(record.event, "intensity", 9.0))
    assert "event 16: changed" in cli("verify", "m", status=1).stdout


def test_a_mission_is_moved_to_a_file_audited_there_and_brought_back(story, cli, client, path):
    cli("erase", "m", 17)
    cli("erase", "m", story.explain(4).id)
    (export,) = lines(cli("export", "m", path, "--delete", "--json"))
    assert client.missions() == []
    assert b"cookies leak" not in path.read_bytes()
    assert FINDINGS[0].encode() not in path.read_bytes()
    home = path.parent / "home"
    offline = os.environ | {"TRACEFIELD_HOME": str(home)}
    for arguments in (["verify", "--head", export["head"]], ["replay"], ["explain", "11"]):
        command = sys.executable, "-m", "tracefield", arguments[0], path, *arguments[1:]
        subprocess.run(command, env=offline, check=True, capture_output=True)
    assert not home.exists()
    (imported,) = lines(cli("import", "-", "--id", "back", "--json", input=path.read_bytes()))
    assert (imported["id"], imported["digest"]) == ("back", export["digest"])
    path.write_bytes(path.read_bytes()[:-10])
    assert "cut short" in cli("verify", path, status=1).stderr


def test_the_log_tells_a_claim_that_lost_from_one_that_won(client, mission, cli):
    mission.claims.acquire("the task", "first")
    mission.claims.acquire("the task", "second")
    for listed in (client.open("m").events(1), client.open("m").watch(1, timeout=0)):
        assert [event.data["refused"] for event in listed] == [False, True]
    assert ["(refused)" in line for line in cli("log", "m", "--after", 1).stdout.splitlines()] == [
        False,
        False,
        True,
    ]


@pytest.mark.parametrize("id", ["case", "app.py"])
def test_a_file_with_a_missions_name_does_not_stand_in_for_it(
    client, cli, tmp_path, monkeypatch, id
):
    monkeypatch.chdir(tmp_path)
    mission = client.start("the goal", id=id, auto_tick=False)
    mission.export(id)
    mission.field.inject("since the export")
    assert [len(lines(cli("log", name, "--json"))) for name in (id, f"./{id}")] == [2, 1]
    (tmp_path / id).write_text("print('no export')")
    assert len(lines(cli("log", id, "--json"))) == 2


def test_a_pipe_is_said_to_be_no_file(cli):
    assert "not a regular file" in cli("verify", "/dev/stdin", status=1).stderr


def test_a_mission_with_a_damaged_meta_hash_is_listed_named_and_deleted(mission, cli, raw):
    raw.hset("tracefield:{m}:meta", "seq", "x")
    assert [info["id"] for info in json.loads(cli("missions", "--json").stdout)] == ["m"]
    assert "no longer says where mission 'm' ends" in cli("verify", "m", status=1).stderr
    assert "lag" in cli("doctor").stdout
    cli("delete", "m", "--yes")
    assert not raw.keys("tracefield:{m}*")
