import math

import pytest

import tracefield
from tests.support.embedders import TableEmbedder, WordEmbedder
from tests.support.missions import FINDINGS
from tracefield import FieldConfig, InvalidInput, NotFound
from tracefield.client import querying
from tracefield.client.calls import Call
from tracefield.core.state import State

COSINES = {"best": 1.0, "faded": 0.99, "untagged": 0.98, "weak": 0.97, "fair": 0.8, "far": 0.3}


@pytest.fixture
def rivals(url):
    table = {text: [cosine, math.sqrt(1 - cosine**2)] for text, cosine in COSINES.items()}
    with tracefield.connect(url, TableEmbedder(table | {"question": [1]})) as client:
        config = FieldConfig(lexical_weight=0, decay_per_hour=1)
        mission = client.start("goal", id="m", field=config, auto_tick=False, tick_seconds=3600)
        mission.field.inject("faded", "a", tags=["t"])
        mission.medium.tick(4)
        mission.field.inject_many(["best", "fair", "far", "best"], "a", tags=["t"])
        mission.field.inject("weak", "a", strength=0.3, tags=["t"])
        mission.field.inject("untagged", "b")
        mission.medium.tick(0.5)
        yield mission


def test_a_hit_is_split_into_the_parts_of_its_score(rivals):
    hits = rivals.field.query("question", "asker", top_k=2, tags=["t"])
    rivals.medium.tick(50)
    found = rivals.explain(hits.seq)
    assert (found.text, found.agent_id, found.time) == ("question", "asker", 4.5)
    assert [(hit.id, hit.score, hit.passage) for hit in found.hits] == [
        (hit.id, hit.score, hit.passage) for hit in hits
    ]
    best, fair = found.hits
    assert (best.cosine, best.strength, best.decay, best.access) == pytest.approx(
        (1, 1, math.exp(-0.5), 1.01)
    )
    assert fair.score == pytest.approx(0.8**2 * fair.strength * fair.decay * fair.access)
    assert (best.reinforced, fair.reinforced) == (True, False)


def test_each_near_miss_says_why_it_lost(rivals):
    found = rivals.explain(rivals.field.query("question", top_k=2, tags=["t"]).seq)
    misses = {miss.passage: (miss.reason, miss.why) for miss in found.near_misses}
    assert list(misses) == ["weak", "far", "faded", "untagged"]
    assert misses["weak"] == (
        "outranked",
        "it scored below the last hit, most of all by its strength: 0.3 against 1",
    )
    assert "its similarity: 0.3 against 0.8" in misses["far"][1]
    assert misses["faded"] == ("archived", "its weight, 0.0111, was below 0.05")
    assert misses["untagged"] == ("filtered", "it lacks the tag 't'")


def test_a_query_with_no_hits_shows_what_its_filter_kept_out(rivals):
    found = rivals.explain(
        rivals.field.query("question", from_agents=["nobody"]).seq, near_misses=1
    )
    assert found.hits == []
    assert [(m.passage, m.why) for m in found.near_misses] == [
        ("best", "none of from_agents wrote it")
    ]


@pytest.mark.parametrize("shown", [0, 1])
def test_hits_cut_by_a_budget_are_told_from_those_outranked(rivals, shown):
    query = querying.checked("question", "asker", 2)
    hits = rivals._mode.run(
        querying.ask(rivals._handle, Call("asker", None), query, lambda _: shown)
    )
    reasons = [miss.reason for miss in rivals.explain(hits.seq).near_misses]
    assert reasons[: 3 - shown] == ["left_out"] * (2 - shown) + ["outranked"]
    rivals.field.erase(rivals.explain(hits.seq).near_misses[0].id)
    assert "left_out" not in [miss.reason for miss in rivals.explain(hits.seq).near_misses]


def test_a_query_is_ranked_again_as_it_was_or_under_other_constants(rivals, url):
    hits = rivals.field.query("question", top_k=2, tags=["t"])
    with tracefield.connect(url) as modelless:
        mission = modelless.open("m")
        assert mission.rerank(hits.seq) == hits
        unfading = mission.rerank(hits.seq, FieldConfig(lexical_weight=0, decay_per_hour=0))
    assert [hit.text for hit in unfading] == ["best", "faded"]
    assert rivals.seq == hits.seq


def test_reranking_keeps_the_lean_on_terms_for_a_script_the_model_cannot_read(url):
    class HalfReading(WordEmbedder):
        def readable_share(self, text):
            return 0.5

    with tracefield.connect(url, HalfReading()) as client:
        mission = client.start("red green blue")
        (hit,) = mission.rerank(mission.field.query("red").seq, FieldConfig(lexical_weight=0.2))
    assert hit.similarity == pytest.approx(0.4 * hit.cosine + 0.6 * hit.lexical)


def test_a_pattern_names_who_wrote_it_saw_it_and_removed_it(story):
    cookies = story.explain(5)
    assert (cookies.status, cookies.text) == ("live", FINDINGS[1])
    assert [write.agent_id for write in cookies.writes] == ["scout", "auditor"]
    assert (cookies.showings[0].query, cookies.showings[0].rank) == ("session cookies", 1)
    stale = story.explain(pattern=story.events(7, 1)[0].data["pattern"])
    assert (stale.status, stale.text) == ("retracted", FINDINGS[4])
    assert [(s.seq, s.agent_id, s.reinforced) for s in stale.showings] == [(11, "writer", True)]
    assert [(event.seq, event.agent_id) for event in stale.removals] == [(12, "lead")]
    assert (story.explain(2).status, story.explain(2).text) == ("erased", None)
    assert story.replay(10).explain(8).showings == []


def test_a_pattern_names_who_read_it_with_a_tool(story):
    id = story.explain(5).id
    story.tools("reader")["field_read"](id)
    assert [event.agent_id for event in story.explain(pattern=id).reads] == ["reader"]
    assert story.verify().ok


def test_a_node_names_its_deposits_and_claims(story):
    node = story.explain(node_id="session")
    assert node.damped == story.medium.sense("session")["session"]
    assert [(d.agent_id, d.text) for d in node.deposits] == [("scout", "cookies leak")]
    assert node.deposits[0].remaining == pytest.approx(math.exp(-0.01 * 5.5))
    assert [(claim.kind, claim.data["refused"]) for claim in node.claims] == [
        *(("acquire", False), ("acquire", True), ("renew", False), ("finish", False))
    ]
    assert next(iter(node.neighbours)) == "login"
    assert story.explain(16).deposits[0].urgent


def test_a_node_that_was_removed_and_added_again_starts_afresh(story):
    story.medium.remove_node("login")
    story.medium.add_node("login")
    assert story.explain(node_id="login").deposits == []


def test_a_claim_on_what_is_no_node_is_explained(mission):
    claim = mission.claims.acquire("the report", "a")
    assert [event.seq for event in mission.explain(claim.token).claims] == [claim.token]


def test_what_cannot_be_explained_says_why(story):
    for error, message, call in (
        (InvalidInput, "exactly one", story.explain),
        (InvalidInput, r"event 21 \(tick\)", lambda: story.explain(21)),
        (NotFound, "has been erased", lambda: story.explain(33)),
        (NotFound, "did you mean 'login'", lambda: story.explain(node_id="logn")),
        (InvalidInput, "no query", lambda: story.rerank(4)),
        (InvalidInput, "must be a FieldConfig", lambda: story.rerank(11, {})),
    ):
        with pytest.raises(error, match=message):
            call()


def test_queries_are_explained_alike_in_any_order_and_in_log_order_folded_once(
    client, mission, monkeypatch
):
    asked = []
    for text in FINDINGS:
        pattern = mission.field.inject(text)
        asked.append(mission.field.query(text).seq)
        if len(asked) % 2:
            mission.field.retract(pattern.id)
    afresh = {seq: client.open(mission.id).explain(seq) for seq in asked}
    folded, fold = [], State.fold
    monkeypatch.setattr(State, "fold", lambda state, raw: folded.append(raw) or fold(state, raw))
    assert {seq: mission.explain(seq) for seq in asked} == afresh
    assert len(folded) == asked[-1] - 1
    assert {seq: mission.explain(seq) for seq in reversed(asked)} == afresh


def test_text_erased_between_two_explanations_is_not_in_the_second(client, mission):
    secret = mission.field.inject("the password is swordfish")
    seq = mission.field.query("the password").seq
    assert "swordfish" in repr(mission.explain(seq))
    client.open(mission.id).field.erase(secret.id)
    assert "swordfish" not in repr(mission.explain(seq))
    mission.field.measure()
    assert not mission._handle.replica.earlier
