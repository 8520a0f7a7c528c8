import pytest

from tests.support.workers import project
from tracefield.interfaces.dashboard import chronicle


@pytest.fixture
def worked(mission):
    medium = mission.medium
    medium.add_edges([("a", "b"), ("b", "c"), ("c", "d")])
    medium.deposit("a", "alice", deadline=50)
    medium.deposit("b", "alice", trace_type="resolution")
    mission.claims.acquire("c", "bob", ttl=600)
    mission.claims.acquire("c", "alice")
    mission.claims.acquire("d", "alice").finish("checked")
    mission.field.inject("the cache is stale", "alice")
    mission.field.query("stale cache", "bob")
    medium.tick()
    return mission


def test_a_live_frame_reads_the_projection_and_equals_the_replay(api, client, worked):
    project(client, "m")
    live, past = api.get("views/frame"), api.get("views/frame", as_of=worked.seq)
    assert (live.pop("source"), live.pop("lag")) == ("projection", 0)
    assert (past.pop("source"), past.pop("lag")) == ("replay", None)
    assert live == past
    marks = [(one["status"], one["urgent"], one["holder"]) for one in live["medium"]["nodes"]]
    assert marks == [
        ("open", True, None),
        ("resolved", False, None),
        ("open", False, "bob"),
        ("finished", False, None),
    ]


def test_with_no_worker_live_views_are_current_and_report_the_lag(api, client, worked):
    project(client, "m")
    worked.field.inject("a late finding", "alice")
    frame = api.get("views/frame")
    assert (frame["source"], frame["lag"], frame["seq"]) == ("replay", 1, worked.seq)
    assert api.get("field/search", text="late finding")["hits"][0]["text"] == "a late finding"
    assert api.get("views/summary")["measure"]["pattern_count"] == 3


def test_among_many_agents_the_busiest_learners_are_shown_with_their_teachers(api, mission):
    for number in range(20):
        mission.field.inject(f"topic{number}", f"teacher {number}")
    for number in range(40):
        mission.field.query(f"topic{number % 20}", f"learner {number}", top_k=1)
    pairs = [(one["learner"], one["teacher"]) for one in api.get("views/lessons")]
    assert pairs == [(f"learner {number}", f"teacher {number}") for number in range(12)]


def test_history_counts_each_agents_events_and_who_learned_from_whom(api, worked):
    lanes = api.get("views/history")["lanes"]
    assert {lane["agent_id"]: lane["events"] for lane in lanes} == {None: 3, "alice": 6, "bob": 2}
    assert api.get("views/lessons") == [{"learner": "bob", "teacher": "alice", "count": 1}]
    assert api.get("views/lessons", as_of=worked.seq - 2) == []
    bids = api.get("views/events", kinds="acquire")
    assert [(one["agent_id"], one["data"]["refused"]) for one in bids] == [
        ("alice", False),
        ("alice", True),
        ("bob", False),
    ]


def test_a_nodes_history_follows_its_level(api, worked):
    levels = dict(api.get("views/node", node_id="a")["levels"])
    for seq in range(2, worked.seq + 1):
        assert levels[seq] == pytest.approx(worked.replay(seq).medium.sense("a", 0)["a"])


def test_a_large_graph_shows_its_hottest_part_and_the_node_asked_for(api, client, mission):
    mission.medium.add_edges((f"n{number}", f"n{number + 1}") for number in range(2000))
    mission.medium.deposit("n1500")
    project(client, "m")
    medium = api.get("views/frame", node_id="n1900")["medium"]
    ids = [node["id"] for node in medium["nodes"]]
    assert (medium["node_count"], len(ids)) == (2001, 243)
    assert {"n1500", "n1899", "n1900", "n1901"} <= set(ids)
    assert api.get("views/nodes", text="N190")[:2] == ["n190", "n1900"]


def test_a_large_graph_keeps_its_marked_nodes_however_cold(api, client, mission):
    medium = mission.medium
    medium.add_edges((f"n{number}", f"n{number + 1}") for number in range(2000))
    for number in range(240):
        medium.deposit(f"n{number}", intensity=9)
    medium.deposit("n1100", intensity=0.1, deadline=5000)
    medium.deposit("n1500", trace_type="resolution")
    mission.claims.acquire("n1900", "bob", ttl=600)
    mission.claims.acquire("no node", "bob", ttl=600)
    project(client, "m")
    live, past = api.get("views/frame"), api.get("views/frame", as_of=mission.seq)
    assert (live["source"], live["medium"]) == ("projection", past["medium"])
    nodes = {one["id"]: one for one in live["medium"]["nodes"]}
    assert (live["medium"]["hottest_count"], len(nodes)) == (240, 243)
    marks = nodes["n1100"]["urgent"], nodes["n1500"]["status"], nodes["n1900"]["holder"]
    assert marks == (True, "resolved", "bob")


def test_two_moments_are_refused_under_their_own_names(api, mission):
    problem = api.get("digest", 422, as_of=1, as_of_time=5)
    assert problem["detail"] == "give as_of or as_of_time, not both"


def test_the_past_is_the_same_from_a_checkpoint(api, server, mission, monkeypatch):
    monkeypatch.setattr(chronicle, "_CHECKPOINT_EFFORT", 7)
    mission.medium.add_edge("a", "b")
    for _ in range(20):
        mission.medium.deposit("a")
        mission.medium.tick()
    api.get("views/history")
    assert server.service.missions.live["m"].lookout._checkpoints.size
    for seq in (41, 9, 30):
        assert api.get("digest", as_of=seq) == mission.replay(seq).digest()


def test_erased_text_leaves_views_of_the_past_too(api, mission):
    pattern = mission.field.inject("a secret password")

    def views():
        moment = {"as_of": pattern.seq}
        found = api.get("views/search", text="password", **moment)
        return [str(found), *(str(api.get(f"views/{v}", **moment)) for v in ("frame", "events"))]

    assert all("secret" in view for view in views())
    mission.field.erase(pattern.id)
    assert not any("secret" in view for view in views())
