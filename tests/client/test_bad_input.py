"""Bad input gets an error that names the argument, and appends nothing."""

import dataclasses
import itertools
import math

import numpy as np
import pytest

import tracefield
from tests.support.embedders import WordEmbedder
from tracefield import (
    EmbeddingError,
    FieldConfig,
    InvalidInput,
    LimitExceeded,
    Medium,
    MediumConfig,
    NotFound,
)
from tracefield.core import limits

BAD_TEXTS = [
    "",
    " \n\t",
    7,
    b"bytes",
    "lone \ud800",
    "a" + "\u0301\u0316" * 500_000,
    "x" * (limits.TEXT_BYTES + 1),
]
BAD_NAMES = ["", "  ", 7, "two\nlines", "\x1b[31m", "\udc80", "n" * 1025]
BAD_NUMBERS = [math.nan, math.inf, -math.inf, -1, 1e300, 10**5000, "1", True]
BAD_NUMBERS += [np.float16("inf"), np.timedelta64(1, "ns"), np.True_, np.array(1)]

# For each operation: sound arguments, and which of them are texts, names and numbers.
OPERATIONS = {
    "field.inject": ({"text": "t"}, ["text"], ["agent_id", "key", "idempotency_key"], ["strength"]),
    "field.query": ({"text": "t"}, ["text"], ["agent_id", "tags", "from_agents"], ["top_k"]),
    "medium.deposit": (
        {"node_id": "n", "trace_type": "belief"},
        ["proposition", "pattern_signature"],
        ["node_id", "agent_id", "trace_type"],
        ["intensity", "deadline", "urgency_alpha", "urgency_beta", "confidence_stake"],
    ),
    "medium.add_node": ({}, [], ["node_id"], []),
    "medium.tick": ({}, [], [], ["dt"]),
    "medium.sense": ({"node_id": "n"}, [], ["node_id"], ["radius"]),
    "medium.hotspots": ({}, [], [], ["n"]),
    "medium.check_antibody": ({}, ["pattern_signature"], [], []),
    "claims.acquire": ({"resource": "r"}, [], ["resource", "agent_id"], ["ttl"]),
    "claims.acquire_next": ({}, [], ["near", "agent_id"], ["ttl"]),
    "claims.finish": ({"resource": "r", "token": 1}, ["evidence"], ["resource"], ["token"]),
}


@pytest.fixture
def unchanged(mission):
    mission.medium.add_node("n")
    yield mission
    assert mission.seq == 2


@pytest.mark.parametrize("name", OPERATIONS)
def test_each_argument_is_checked(unchanged, name):
    part, method = name.split(".")
    sound, *groups = OPERATIONS[name]
    for arguments, values in zip(groups, (BAD_TEXTS, BAD_NAMES, BAD_NUMBERS), strict=True):
        for argument, value in itertools.product(arguments, values):
            with pytest.raises(InvalidInput, match=argument) as caught:
                getattr(getattr(unchanged, part), method)(**sound | {argument: value})
            assert len(message := str(caught.value)) < 400
            assert message.isprintable()


@pytest.mark.parametrize("config", [FieldConfig, MediumConfig])
def test_each_constant_is_checked(config):
    for constant, value in itertools.product(dataclasses.fields(config), BAD_NUMBERS):
        with pytest.raises(InvalidInput, match=constant.name):
            config(**{constant.name: value})


def test_a_bad_start_leaves_no_mission(client):
    for arguments in (
        *({"goal": text} for text in BAD_TEXTS),
        *({"id": id} for id in ("", "a b", "{m}", "m*", "-x", "é", "m\n", "m" * 129, 5)),
        *({"tick_seconds": seconds} for seconds in (0.09, *BAD_NUMBERS)),
        {"field": {"lexical_weight": 0}},
        {"auto_tick": "no"},
    ):
        with pytest.raises(InvalidInput):
            client.start(**{"goal": "goal"} | arguments)
    assert client.missions() == []


def test_one_bad_item_refuses_the_whole_batch(unchanged):
    with pytest.raises(InvalidInput, match=r"texts\[600\]"):
        unchanged.field.inject_many([*map(str, range(600)), " "])
    with pytest.raises(InvalidInput, match="must be a list"):
        unchanged.field.inject_many("not a list")
    for pair in ("ab", ("a",), ("a", "b", "c"), ("a", 1), ("a", ""), ("a", ["b"]), None):
        with pytest.raises(InvalidInput):
            unchanged.medium.add_edges([("x", "y"), pair])
    with pytest.raises(LimitExceeded, match="tags"):
        unchanged.field.inject("t", tags=map(str, itertools.count()))


def test_an_unknown_pattern_is_named(unchanged):
    (goal,) = unchanged.field.patterns()
    with pytest.raises(NotFound, match=f"did you mean '{goal.id}'"):
        unchanged.field.retract(goal.id[:-1])
    with pytest.raises(NotFound, match="'0123456789abcdef'"):
        unchanged.field.inject("new", supersedes="0123456789abcdef")


@pytest.mark.parametrize("spoil", [lambda v: v * 0, lambda v: v * np.nan, lambda v: v[:, :3]])
def test_bad_vectors_are_never_stored(url, unchanged, spoil):
    class Spoiling(WordEmbedder):
        def embed(self, texts):
            return spoil(super().embed(texts)) if "599" in texts else super().embed(texts)

    field = tracefield.connect(url, Spoiling()).open(unchanged.id).field
    for call in (lambda: field.inject_many(map(str, range(600))), lambda: field.query("599")):
        with pytest.raises(EmbeddingError):
            call()


@pytest.mark.parametrize(
    "name",
    [
        " a b ",
        "a:b",
        "{m}",
        "*?[a]",
        "\"'",
        "a\\n",
        "007",
        "名前",
        "cafe\u0301",
        "👩‍💻",
        "x" * 1024,
    ],
    ids=lambda name: ascii(name[:9]),
)
def test_any_printable_name_comes_back_as_it_was_typed(client, mission, name):
    mission.field.inject("fact", name, key=name, tags=[name], idempotency_key=name)
    mission.medium.add_edge(name, "other")
    mission.medium.deposit(name, name)
    mission.claims.acquire(name, name)
    reader = client.open(mission.id)
    (hit,) = reader.field.query("fact", tags=[name], from_agents=[name])
    assert (hit.agent_id, hit.key, hit.tags) == (name, name, (name,))
    assert reader.medium.hotspots() == [(name, 1)]
    assert reader.claims.get(name).agent_id == name


def test_numpy_values_are_taken_as_plain_ones(mission):
    mission.medium.add_edges(np.array([["a", "b"]]))
    mission.medium.deposit(np.str_("a"), "x", np.float32(2))
    mission.field.inject_many(np.array(["one", "two"]), tags=np.array(["t", "u"]))
    assert mission.medium.sense("a", np.int64(1)) == {"a": 2, "b": 0}


def test_numpy_truth_values_are_taken_as_flags(mission):
    assert mission.field.query("goal", reinforce=np.False_)[0].text == "the goal"
    assert mission.field.patterns()[0].access_count == 0
    assert [event.seq for event in mission.events(newest_first=np.True_)] == [2, 1]
    mission.complete(purge=np.True_)
    assert mission.field.patterns() == []


def test_an_array_of_no_dimensions_is_no_list(unchanged):
    with pytest.raises(InvalidInput, match="node_ids must be a list"):
        unchanged.medium.add_nodes(np.array("a"))
    with pytest.raises(InvalidInput, match="must be a pair"):
        unchanged.medium.add_edges([np.array("a")])


@pytest.mark.parametrize("make", [Medium, FieldConfig.classic])
def test_an_unknown_constant_is_named_with_the_known_ones(make):
    with pytest.raises(InvalidInput, match=r"no constant 'decay'; use one of .*decay_"):
        make(decay=1)


def test_a_table_is_not_taken_for_the_names_of_its_columns(unchanged):
    class DataFrame:
        columns, shape = ("source", "target"), (100, 2)

        def __iter__(self):
            return iter(self.columns)

    field, medium = unchanged.field, unchanged.medium
    for call in (field.inject_many, medium.add_nodes, medium.add_edges):
        with pytest.raises(InvalidInput, match="not a DataFrame, which iterates over its columns"):
            call(DataFrame())


@pytest.mark.parametrize(
    ("text", "kind"), [("proposition", "belief"), ("pattern_signature", "antibody")]
)
def test_a_traces_text_without_its_type_is_not_left_as_a_pheromone(unchanged, text, kind):
    with pytest.raises(InvalidInput, match=f"{text} needs a trace_type.*{kind}"):
        unchanged.medium.deposit("n", **{text: "retry"})


def test_a_pattern_given_for_its_id_is_told_what_to_give(mission):
    old = mission.field.inject("old")
    for stale in (old, [old], mission.field.query("old")):
        with pytest.raises(InvalidInput, match=r"supersedes takes ids, not a \w+; give its \.id"):
            mission.field.inject("new", supersedes=stale)
