"""Whatever calls are accepted, in whatever order, every reader folds the same sound state."""

import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracefield import ClaimLost, FieldConfig, MediumConfig, NotFound, TraceType
from tracefield.core import limits, snapshot


def up_to(most, least=0.0):
    return st.sampled_from([least, max(least, 5e-324), most]) | st.floats(least, most)


share, factor, cap = up_to(1.0), up_to(limits.FACTOR), up_to(limits.FACTOR, 1.0)
node, agent = st.sampled_from("abcd"), st.sampled_from("xyz")
text = st.sampled_from(["red fox", "red hen", "blue fox", "?!", "红色的狐狸"])
fields = st.just(FieldConfig()) | st.builds(
    FieldConfig,
    lexical_weight=share,
    decay_per_hour=factor,
    access_bonus=factor,
    access_cap=cap,
    co_access_bonus=factor,
    co_access_cap=cap,
    reinforce_ratio=share,
    reinforce_floor=share,
    archival_threshold=share,
    permeability=share,
)
media = st.just(MediumConfig()) | st.builds(
    MediumConfig, decay_rate=factor, diffusion_rate=factor, resolution_damping=factor
)
calls = st.one_of(
    st.tuples(st.just("inject"), text, agent, up_to(1.0, 5e-324)),
    st.tuples(st.just("query"), text, agent),
    st.tuples(st.sampled_from(["retract", "erase", "supersede"]), text),
    st.tuples(st.sampled_from(["add_edge", "remove_edge"]), node, node),
    st.tuples(st.just("remove_node"), node),
    st.tuples(st.just("deposit"), node, agent, up_to(limits.INTENSITY), st.sampled_from(TraceType)),
    st.tuples(st.just("urge"), node, up_to(limits.INTENSITY), factor, factor, factor),
    st.tuples(st.just("tick"), up_to(limits.TICK_UNITS) | up_to(3.0)),
    st.tuples(st.just("freeze_baseline")),
    st.tuples(st.just("revoke_antibody"), st.just("s")),
    st.tuples(st.just("claim"), agent, st.sampled_from(["renew", "release", "finish"])),
)


def perform(mission, name, *arguments):
    field, medium = mission.field, mission.medium
    match name, arguments:
        case "inject", (text, agent, strength):
            field.inject(text, agent, strength=strength, tags=[agent])
        case "query", _:
            json.dumps([hit.score for hit in field.query(*arguments)], allow_nan=False)
        case "supersede", _:
            field.inject("correction", supersedes=field.inject(*arguments).id)
        case "retract" | "erase", _:
            getattr(field, name)(field.inject(*arguments).id)
        case "deposit", _:
            medium.deposit(*arguments, pattern_signature="s", proposition="p")
        case "urge", (node, intensity, deadline, alpha, beta):
            medium.deposit(
                node, "x", intensity, deadline=deadline, urgency_alpha=alpha, urgency_beta=beta
            )
        case "claim", (agent, act):
            if claim := mission.claims.acquire_next(agent, ttl=1e-6):
                getattr(claim, act)()
        case _:
            json.dumps(getattr(medium, name)(*arguments), allow_nan=False)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=60)
@given(fields, media, st.lists(st.tuples(st.booleans(), calls), min_size=10, max_size=40))
def test_live_replayed_and_restored_states_agree_and_hold_no_nan(client, field, medium, history):
    mission = client.start("goal", field=field, medium=medium, auto_tick=False)
    mission.medium.add_edges([("a", "b"), ("b", "c"), ("b", "d")])
    handles, digests = (mission, client.open(mission.id)), {}
    for position, (which, call) in enumerate(history):
        with contextlib.suppress(NotFound, ClaimLost):
            perform(handles[which], *call)
        if position % 7 == 3:
            digests[mission.seq] = mission.digest()
            midway = snapshot.dump(mission._handle.replica.state)

    final = mission.replay().digest()
    assert [handle.digest() for handle in handles] == [final, final]
    assert {seq: mission.replay(seq).digest() for seq in digests} == digests
    restored = snapshot.load(midway)
    for raw in mission._mode.run(mission._handle.source.read(restored.seq, 1000)).records:
        restored.fold(raw)
    assert restored.digest() == final

    assert mission.replay().field.query("red fox") == mission.field.query("red fox")
    levels = mission.medium.snapshot()
    json.dumps([levels, mission.field.measure().stability], allow_nan=False)
    assert min(levels["pheromone"].values(), default=0) >= 0
    client.delete(mission.id)
