import random

import pytest

from tests.support.activity import act, assert_shows_the_fold, stored_projections
from tests.support.workers import project, projector_for, run
from tracefield import ServerError
from tracefield.projections.store import _COMMIT
from tracefield.transport.modes import Sync


@pytest.mark.parametrize("seed", range(4))
def test_rival_projectors_leave_what_the_fold_and_a_rebuild_give(client, mission, raw, seed):
    rng = random.Random(seed)
    projectors = [projector_for(client, "m") for _ in range(2)]
    for _ in range(300):
        act(mission, rng)
        if rng.random() < 0.3:
            run(rng.choice(projectors).step())
        if rng.random() < 0.02:
            projectors[0] = projector_for(client, "m")
    run(projectors[0].catch_up())
    assert_shows_the_fold(client.projection("m"), mission)
    stored = stored_projections(raw, "m")
    assert client.rebuild("m") == mission.seq
    assert stored_projections(raw, "m") == stored


def stalled_at_its_commit(client):
    """Run a step up to the command that would write its batch. Returns what finishes it."""
    steps, mode = projector_for(client, "m").step(), Sync()
    request = next(steps)
    while _COMMIT.sha not in getattr(request, "arguments", ()):
        request = steps.send(mode.perform(request))
    return lambda: mode.perform(request)


def vectors(raw):
    return set(raw.execute_command("VRANDMEMBER", "tracefield:{m}:vectors:set", 1000))


def test_a_stalled_worker_cannot_overwrite_newer_state(client, mission):
    project(client, "m")
    pattern = mission.field.inject("soon retracted")
    resume = stalled_at_its_commit(client)
    mission.field.retract(pattern.id)
    view = project(client, "m")
    assert resume() == [b"overtaken"]
    assert_shows_the_fold(view, mission)


@pytest.mark.parametrize("purge", [False, True])
def test_completing_destroys_the_vector_set_and_no_stalled_worker_brings_it_back(
    client, mission, raw, purge
):
    project(client, "m")
    mission.field.inject("a finding")
    resume = stalled_at_its_commit(client)
    assert vectors(raw)
    mission.complete(purge=purge)
    assert not vectors(raw)
    assert resume() == [b"ok"]
    assert not vectors(raw)
    assert_shows_the_fold(project(client, "m"), mission)
    client.rebuild("m")
    assert not vectors(raw)


def test_erasing_reaches_the_projections_with_no_worker_or_a_stalled_one(client, mission, raw):
    projected = mission.field.inject("secret alpha. " * 300)
    finished = mission.claims.acquire("r").finish("secret evidence")
    view = project(client, "m")
    assert len(vectors(raw)) > 2
    in_flight = mission.field.inject("secret beta")
    resume = stalled_at_its_commit(client)
    mission.field.erase(projected.id)
    mission.field.erase(in_flight.id)
    mission.erase(finished)
    assert resume() == [b"ok"]
    assert vectors(raw) == {b"1:0"}
    assert "secret" not in repr([stored_projections(raw, "m"), view.patterns(), view.claims()])
    assert "secret" not in repr(view.search("secret"))


def test_a_stalled_worker_writes_nothing_into_a_deleted_or_restarted_mission(client, mission, raw):
    project(client, "m")
    mission.field.inject("a finding")
    resume = stalled_at_its_commit(client)
    client.delete("m")
    assert resume() == [b"gone"]
    assert raw.keys("tracefield:{m}*") == []
    client.start("another goal", id="m")
    assert resume() == [b"gone"]


def test_a_long_text_ends_up_whole_though_a_rebuild_cuts_in(client, mission, raw):
    project(client, "m")
    pattern = mission.field.inject("word " * 20_000)
    slow, rebuilding = projector_for(client, "m"), projector_for(client, "m")
    assert [run(slow.step()) for _ in range(3)] == [True] * 3
    raw.delete("tracefield:{m}:checkpoints")
    run(rebuilding.step())
    run(slow.catch_up())
    passages = len(vectors(raw)) - 1
    assert vectors(raw) == {b"1:0", *(b"2:%d" % n for n in range(passages))}
    mission.field.erase(pattern.id)
    assert vectors(raw) == {b"1:0"}


def test_a_long_goal_is_in_the_set_once_its_event_is_projected(client, raw):
    client.start("word " * 10_000, id="m")
    assert project(client, "m").seq == 1
    assert raw.hget("tracefield:{m}:vectors:patterns", 1)
    assert len(vectors(raw)) > 32


def test_a_batch_that_fails_midway_is_made_again_from_nothing(client, mission, raw):
    mission.field.inject("first", "a")
    project(client, "m")
    raw.set("tracefield:{m}:activity:order", "of the wrong type")
    mission.field.inject("second", "a")
    with pytest.raises(ServerError, match="WRONGTYPE"):
        project(client, "m")
    assert client.projection("m").seq == 0
    assert_shows_the_fold(project(client, "m"), mission)


@pytest.mark.parametrize("name", ["field", "vectors", "medium", "claims", "activity"])
def test_one_projection_is_rebuilt_alone_when_its_checkpoint_goes(client, mission, raw, name):
    rng = random.Random(1)
    for _ in range(60):
        act(mission, rng)
    project(client, "m")
    stored = stored_projections(raw, "m")
    raw.delete(*raw.keys(f"tracefield:{{m}}:{name}:*"))
    raw.hdel("tracefield:{m}:checkpoints", name)
    project(client, "m")
    assert stored_projections(raw, "m") == stored


def test_a_tick_rewrites_only_the_pages_that_are_warm(client, mission, raw):
    mission.medium.add_edges((f"n{n}", f"n{n + 1}") for n in range(5000))
    mission.medium.deposit("n1000", "a")
    projector = projector_for(client, "m")
    run(projector.catch_up())
    key = "tracefield:{m}:medium:pheromone"
    raw.hset(key, mapping=dict.fromkeys(raw.hkeys(key), "untouched"))
    mission.medium.tick()
    run(projector.catch_up())
    assert [page for page, value in raw.hgetall(key).items() if value != b"untouched"] == [
        b"000003"
    ]


@pytest.mark.parametrize("left", [0, 256, 300])
def test_pages_go_when_the_graph_shrinks(client, mission, raw, left):
    mission.medium.add_edges((f"n{n}", f"n{n + 1}") for n in range(999))
    mission.medium.deposit("n900", "a")
    projector = projector_for(client, "m")
    run(projector.catch_up())
    mission.medium.remove_nodes(f"n{n}" for n in range(left, 1000))
    run(projector.catch_up())
    assert_shows_the_fold(client.projection("m"), mission)
    assert raw.hlen("tracefield:{m}:medium:pheromone") == -(-left // 256)
    mission.medium.add_nodes(f"new{n}" for n in range(600))
    run(projector.catch_up())
    assert_shows_the_fold(client.projection("m"), mission)


def test_a_rebuild_that_a_full_server_refuses_leaves_the_projections(client, mission, raw):
    project(client, "m")
    stored = stored_projections(raw, "m")
    raw.config_set("maxmemory", 1)
    try:
        with pytest.raises(ServerError, match="out of memory"):
            client.rebuild("m")
    finally:
        raw.config_set("maxmemory", 0)
    assert stored_projections(raw, "m") == stored
