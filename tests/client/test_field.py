import hashlib
import math
import random
from collections import Counter

import numpy as np
import pytest

import tracefield
from tests.support.embedders import TableEmbedder
from tracefield import Entry, FieldConfig, NotFound

approx = pytest.approx
UNITS_PER_HOUR = 360


def at_cosine(cosine, axis=1):
    return [cosine, *[0] * (axis - 1), math.sqrt(1 - cosine**2)]


@pytest.fixture
def start(url):
    """A mission whose texts have the given vectors. The question "q" is the first axis."""

    def start(table, config):
        client = tracefield.connect(url, TableEmbedder({"q": [1], **table}))
        return client.start("goal", field=config, auto_tick=False)

    return start


def texts(hits):
    return [hit.text for hit in hits]


@pytest.mark.parametrize(
    ("hours", "left"), [(1, 0.9048), (7, 0.4966), (24, 0.0907), (72, 0.000747)]
)
def test_classic_decay(start, hours, left):
    mission = start({"fact": [1]}, FieldConfig.classic())
    mission.field.inject("fact")
    mission.medium.tick(hours * UNITS_PER_HOUR)
    (hit,) = mission.field.query("q", include_archived=True)
    assert hit.score == hit.weight == approx(left, rel=6e-4)


def test_classic_score_of_cosine_085_with_five_accesses_after_two_hours(start):
    mission = start({"fact": at_cosine(0.85)}, FieldConfig.classic())
    mission.field.inject("fact")
    assert [mission.field.query("q")[0].access_count for _ in range(5)] == [0, 1, 2, 3, 4]
    mission.medium.tick(2 * UNITS_PER_HOUR)
    assert mission.field.query("q")[0].score == approx(0.7394, abs=5e-5)


def test_ten_hits_together_gain_18_percent_up_to_the_cap(start):
    mission = start({f"f{n}": at_cosine(0.8, n + 1) for n in range(10)}, FieldConfig.classic())
    mission.field.inject_many([f"f{n}" for n in range(10)], strength=0.5)
    strengths = [{hit.strength for hit in mission.field.query("q")}.pop() for _ in range(7)]
    assert strengths == approx([0.5 * min(1.18**n, 2) for n in range(7)])


def test_only_hits_near_the_best_and_above_the_floor_are_reinforced(start):
    table = {"best": at_cosine(0.9), "near": at_cosine(0.85), "far": at_cosine(0.7), "w": [0, 0, 1]}
    mission = start(table | {"faint": [0, 0, 0.15, 1]}, FieldConfig(lexical_weight=0))
    mission.field.inject_many(["best", "near", "far", "faint"])
    mission.field.query("q", reinforce=False)
    mission.field.query("q")
    assert texts(mission.field.query("w")) == ["faint"]
    found = {p.text: (p.access_count, p.strength) for p in mission.field.patterns()}
    expected = {"best": (1, 1.005), "near": (1, 1.005), "far": (0, 1), "faint": (0, 1)}
    assert found == expected | {"goal": (0, 1)}


def test_stability(start):
    mission = start({}, FieldConfig.classic())
    assert (mission.field.measure().stability, mission.field.measure().pattern_count) == (1, 1)
    mission.field.inject("half", strength=0.5)
    assert mission.field.measure().stability == approx(0.6 * 0.75 + 0.4 * (1 - 0.25 / 0.75))


def test_faded_patterns_are_held_back_but_never_lost_and_the_goal_stays(start):
    mission = start({"old": [1], "goal": at_cosine(0.5)}, FieldConfig.classic())
    mission.field.inject("old")
    mission.medium.tick(1e9)
    hits = mission.field.query("q", reinforce=False)
    assert (texts(hits), hits.archived) == (["goal"], 1)
    assert (mission.field.measure().active, mission.field.measure().archived) == (1, 1)
    assert texts(mission.field.query("q", include_archived=True)) == ["old", "goal"]
    assert texts(mission.field.query("q")) == ["old", "goal"]


def test_permeability_scales_strength_and_an_agent_may_have_its_own(start):
    mission = start({}, FieldConfig(permeability=0.5, agent_permeability={"trusted": 0.9}))
    ids = [mission.field.inject(agent, agent, strength=0.8).id for agent in ("new", "trusted")]
    assert [mission.field.get(id).strength for id in ids] == approx([0.4, 0.72])


def test_ties_go_to_the_earlier_pattern_and_a_score_of_zero_is_no_hit(start):
    tied = [f"t{n}" for n in range(40)]
    table = dict.fromkeys(tied, at_cosine(0.37)) | {"opposite": [-1], "across": [0, 1]}
    mission = start(table, FieldConfig())
    mission.field.inject_many(["opposite", "across", *tied])
    assert texts(mission.field.query("q", top_k=7, reinforce=False)) == tied[:7]
    assert texts(mission.field.query("q", top_k=100)) == tied


def test_the_same_content_strengthens_one_pattern_and_is_embedded_once(client, mission, embedder):
    other = client.open(mission.id)
    other.field.measure()
    first = mission.field.inject("cafe\u0301 is open", "a", key="k", strength=0.4, tags=["x"])
    mission.medium.tick(100)
    again = other.field.inject("café is open", "b", key="k", strength=0.7, tags=["y", "x"])
    assert first.content_hash == hashlib.sha256("k: café is open".encode()).hexdigest()
    assert (again.id, first.deduplicated, again.deduplicated) == (first.id, False, True)
    assert embedder.embedded.count("k: café is open") == 1
    stored = mission.field.get(first.id)
    assert (stored.contributors, stored.tags, stored.access_count) == (("a", "b"), ("x", "y"), 1)
    assert stored.weight == approx(0.7 * 1.01)


def test_many_tags_on_one_pattern_stay_distinct_and_in_order(mission):
    for start in (0, 50, 25):
        id = mission.field.inject("fact", tags=map(str, range(start, start + 100))).id
    assert mission.field.get(id).tags == tuple(map(str, range(150)))
    assert texts(mission.field.query("fact", tags=["3", "149"])) == ["fact"]


def test_filters_apply_before_the_top_k(mission):
    mission.field.inject_many([f"redis fact {n}" for n in range(50)], "crowd", tags=["db"])
    mission.field.inject("redis and much else besides", "a", strength=0.1, tags=["db", "rare"])
    mission.field.inject("redis and much else besides", "b", strength=0.1)
    wanted = ["redis and much else besides"]
    assert texts(mission.field.query("redis fact", top_k=1, tags=["db", "rare"])) == wanted
    assert texts(mission.field.query("redis fact", top_k=1, from_agents=["b", "nobody"])) == wanted
    assert mission.field.query("redis fact", tags=["rare"], from_agents=["crowd"]) == []
    assert mission.field.query("redis fact", tags="unheard of") == []


def test_a_superseded_fact_with_100_hits_is_gone_now_and_present_in_replay(mission):
    stale = mission.field.inject("the limit is 100 requests", "a")
    for _ in range(100):
        last = mission.field.query("the limit", "b", top_k=1, from_agents=["a"])
    mission.field.inject("the limit is 500 requests", "a", supersedes=stale.id)
    now = mission.field.query("the limit is 100 requests", include_archived=True)
    assert stale.id not in [hit.id for hit in now]
    (then, *_) = mission.replay(last.seq).field.query("the limit is 100 requests")
    assert (then.id, then.access_count) == (stale.id, 100)


def test_a_retracted_pattern_comes_back_fresh_when_injected_again(mission, embedder):
    first = mission.field.inject("use port 80", "a", tags=["old"])
    mission.field.query("use port 80")
    mission.field.retract(first.id, "a")
    with pytest.raises(NotFound, match="retracted"):
        mission.field.get(first.id)
    again = mission.field.inject("use port 80", "b", supersedes=first.id)
    (hit, *_) = mission.field.query("port 80")
    assert (again.id, again.deduplicated) == (first.id, False)
    assert (hit.id, hit.agent_id, hit.access_count) == (first.id, "b", 0)
    assert mission.field.query("port 80", tags=["old"]) == []


def test_inject_many_makes_one_event_a_text_across_batches(mission, embedder):
    given = [f"note {n % 400}" for n in range(600)]
    patterns = mission.field.inject_many([*given, Entry("last", key="k", agent_id="z")], "a")
    assert [pattern.seq for pattern in patterns] == list(range(2, 603))
    assert [pattern.deduplicated for pattern in patterns[399:401]] == [False, True]
    assert (mission.field.measure().pattern_count, len(embedder.embedded)) == (402, 402)
    assert mission.field.get(patterns[-1].id).agent_id == "z"
    assert mission.field.inject_many([]) == []


@pytest.mark.parametrize("seed", range(6))
def test_scores_match_the_formulas_worked_out_plainly(mission, embedder, seed):
    draw = random.Random(seed)

    def sentence(most):
        return " ".join(
            f"w{int(draw.paretovariate(0.5)) % 60}" for _ in range(draw.randint(1, most))
        )

    live = {"the goal": 1.0}
    for _ in range(8):
        batch = [text for text in {sentence(14): 0 for _ in range(draw.choice([2, 90]))}]  # noqa: C416
        batch = [text for text in batch if text not in live]
        strength = draw.uniform(0.2, 1)
        patterns = mission.field.inject_many(batch, strength=strength)
        live |= dict.fromkeys(batch, strength)
        question = sentence(5) + " unseen"
        mission.field.query(question, reinforce=False)
        for pattern, text in list(zip(patterns, batch, strict=True))[::3]:
            mission.field.retract(pattern.id)
            del live[text]

        counts = [Counter(text.split()) for text in live]
        mean_length = np.mean([count.total() for count in counts])
        lexical, total_idf = np.zeros(len(live)), 0
        for term in set(question.split()):
            df = sum(term in count for count in counts)
            total_idf += (idf := math.log(1 + (len(live) - df + 0.5) / (df + 0.5)))
            lexical += [
                idf * c[term] * 2.2 / (c[term] + 1.2 * (0.25 + 0.75 * c.total() / mean_length))
                for c in counts
            ]
        vectors = embedder.embed([question, *live])
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        cosines = np.maximum(vectors[1:] @ vectors[0], 0)
        similarity = 0.6 * cosines + 0.4 * np.minimum(1, lexical / total_idf)
        expected = dict(zip(live, similarity**2 * [*live.values()], strict=True))

        hits = mission.field.query(question, reinforce=False)
        best = sorted(filter(None, expected.values()), reverse=True)[:10]
        assert [hit.score for hit in hits] == approx(best, abs=1e-6)
        assert [expected[hit.text] for hit in hits] == approx(best, abs=1e-6)


class TestWithTheDefaultModel:
    @pytest.fixture
    def field(self, url):
        with tracefield.connect(url) as client:
            yield client.start("Plan the release", auto_tick=False).field

    def test_a_fact_in_the_last_sentence_of_70000_characters_is_found(self, field):
        filler = " ".join(
            f"Step {n} of the build finished without any change." for n in range(1500)
        )
        message = field.inject(filler[:70_000] + ". The vault passphrase is kept by the treasurer.")
        field.inject_many(["The vault door is painted blue.", "Passwords expire every month."])
        (hit, *others) = field.query("Who keeps the passphrase of the vault?")
        assert hit.id == message.id not in [other.id for other in others]
        assert hit.passage.endswith("kept by the treasurer.")
        assert len(hit.passage) < 1000 < 70_000 < len(hit.text)

    def test_similar_texts_are_never_merged(self, field):
        field.inject_many(["The vendor is compliant.", "The vendor is not compliant."])
        assert field.measure().pattern_count == 3

    def test_a_script_that_the_model_cannot_read_is_ranked_by_its_terms(self, field):
        field.inject_many(["数据库连接池已经耗尽", "今天的天气非常好", "请在周五之前提交报告"])
        (hit,) = field.query("连接池怎么了")
        assert (hit.text, hit.similarity) == ("数据库连接池已经耗尽", hit.lexical)
