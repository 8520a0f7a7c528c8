"""Keys that were deleted behind the workers' backs."""

import random

import pytest

import tracefield
from tests.support.activity import act, assert_shows_the_fold, stored_projections
from tests.support.workers import project, projector_for, run
from tracefield import DamagedLog

PREFIX = "tracefield:{m}:"
READS = ("patterns", "measure", "hotspots", "graph", "levels", "claims", "agents")


@pytest.fixture
def busy(client, mission):
    rng = random.Random(1)
    for _ in range(60):
        act(mission, rng)
    mission.claims.acquire("done", "a").finish()
    project(client, "m")
    return mission


def reads_of(view):
    return [
        *(getattr(view, name) for name in READS),
        lambda: view.hotspots(damped=True, unfinished=True),
        lambda: view.hotspots(unfinished=True),
        lambda: (view.summary().patterns, view.summary().nodes, view.summary().agents),
        lambda: view.search("auth"),
    ]


def test_erasing_the_last_vector_loses_no_key(client, mission):
    mission.field.inject("a finding")
    view = project(client, "m")
    projected = view.seq
    for pattern in mission.field.patterns():
        mission.field.erase(pattern.id)
    assert view.seq == projected == 2


def test_without_any_one_key_a_read_is_right_or_names_it_and_a_rebuild_mends_it(client, busy, raw):
    reads, stored = reads_of(client.projection("m")), stored_projections(raw, "m")
    right = [read() for read in reads]
    for key in [*map(bytes.decode, stored), PREFIX + "derived"]:
        raw.delete(key)
        for read, expected in zip(reads, right, strict=True):
            remedy = f"{key}, which has been deleted; run `tracefield worker --rebuild m`"
            try:
                is_sound = read() == expected
            except DamagedLog as error:
                is_sound = remedy in str(error)
            assert is_sound, key
        client.rebuild("m")
        assert stored_projections(raw, "m") == stored, key


def test_a_projector_makes_a_projection_again_that_has_lost_a_key(client, busy, raw):
    stored, view = stored_projections(raw, "m"), client.projection("m")
    rows = (b":pattern:", b":claim:", b":agent:")
    for key in [PREFIX + "derived", *(k for k in stored if not any(row in k for row in rows))]:
        raw.delete(key)
        assert view.seq == 0, key
        project(client, "m")
        assert stored_projections(raw, "m") == stored, key


@pytest.mark.parametrize("key", ["vectors:set", "field:order", "activity:agent:a", "derived"])
def test_a_running_projector_does_not_write_a_part_of_a_lost_key(client, busy, raw, key):
    projector = projector_for(client, "m")
    busy.field.inject("before", "a")
    run(projector.catch_up())
    raw.delete(PREFIX + key)
    busy.field.inject("after", "a")
    while run(projector.step()):
        pass
    stored = stored_projections(raw, "m")
    assert_shows_the_fold(client.projection("m"), busy)
    client.rebuild("m")
    assert stored == stored_projections(raw, "m")


@pytest.mark.parametrize("key", ["vectors:set", "vectors:patterns"])
def test_searches_stay_right_after_the_vectors_are_deleted(client, raw, key):
    # With no weight on terms, nothing but its vector can make a pattern a candidate.
    config = tracefield.FieldConfig.classic(access_bonus=0, co_access_bonus=0)
    client.start("the goal", id="m", field=config, auto_tick=False)
    field = client.open("m", "indexed").field
    field.inject_many(f"filler word{n}" for n in range(600))
    wanted = field.inject("the needle", strength=0.9)
    view = project(client, "m")
    raw.delete(PREFIX + key)
    assert view.search("the needle", top_k=1)[0].id == wanted.id
    assert field.query("the needle", top_k=1)[0].id == wanted.id
    field.inject("one more")
    project(client, "m")
    assert view.search("the needle", top_k=1)[0].id == wanted.id
    assert field.query("the needle", top_k=1)[0].id == wanted.id


def test_a_key_that_events_have_emptied_is_not_lost(client, mission):
    mission.medium.add_edge("a", "b")
    claim = mission.claims.acquire("r")
    project(client, "m")
    claim.release()
    mission.medium.remove_nodes(["a", "b"])
    projector = projector_for(client, "m")
    assert not run(projector.step())
    view = client.projection("m")
    assert (view.lag, view.claims(), view.levels()) == (0, [], [])
    mission.complete()
    assert view.lag == 1


@pytest.mark.parametrize("is_moved", [False, True])
def test_a_mission_that_has_lost_its_list_of_keys_is_deleted_whole(
    client, busy, raw, tmp_path, is_moved
):
    raw.mset({f"unrelated:{n}": "" for n in range(5000)})
    raw.delete(PREFIX + "derived", PREFIX + "checkpoints")
    if is_moved:
        busy.export(tmp_path / "m.tracefield", delete=True)
    else:
        client.delete("m")
    assert raw.keys(PREFIX + "*") == []
