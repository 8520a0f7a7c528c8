"""Mission time is checked against the clock that Redis stamped on the events, never the test's."""

import contextlib
import math
import time

import pytest

from tests.support.workers import eventually, projector_for, run, running_worker

MINUTE = 60
UNIT = 10


def let_pass(raw, seconds):
    """Put the mission's clock readings back, which is all that waiting would change."""
    for name in ("ticked_to", "ages_until"):
        raw.hincrby("tracefield:{m}:meta", name, -round(seconds * 1e6))


@pytest.fixture
def mission(client):
    mission = client.start("the goal", id="m", tick_seconds=UNIT)
    mission.medium.add_node("n")
    return mission


@pytest.fixture
def tick(client, mission):
    stream = projector_for(client, "m").stream
    return lambda: run(stream.tick())


@pytest.mark.parametrize("schedulers", [3, 1, 0])
def test_mission_time_is_the_time_elapsed_however_many_schedulers_run(url, client, schedulers):
    with contextlib.ExitStack() as stack:
        for _ in range(schedulers):
            # Each believes that the mission is its own, as after a partition.
            stack.enter_context(running_worker(url)).lease.covers = lambda mission_id: True
        mission = client.start("the goal", id="m", tick_seconds=0.1)
        if schedulers:
            eventually(lambda: mission.replay().medium.time >= 5)
        for n in range(10):
            time.sleep(0.07)
            mission.field.inject(f"finding {n}")
    first, *events = mission.events()
    units = 0
    for event in events:
        units += event.data["units"] if event.kind == "tick" else 0
        elapsed = (event.at - first.at) / 0.1
        assert units in {math.floor(elapsed - 1e-4), math.floor(elapsed + 1e-4)}
    assert mission.replay().medium.time == units >= 7


def test_a_deposit_made_after_an_outage_is_not_aged_by_it(mission, raw, tick):
    let_pass(raw, 10 * MINUTE)
    trace = mission.medium.deposit("n", "a", 1.0)
    tick()
    assert trace.created_at == mission.replay().medium.time == 60
    assert mission.medium.sense("n") == {"n": 1.0}


def test_an_idle_missions_log_stops_growing_and_the_pause_is_never_made_up(mission, raw, tick):
    assert 0 < tick() <= UNIT
    let_pass(raw, 48 * 60 * MINUTE)
    assert tick() is None
    seq = mission.seq
    let_pass(raw, 60 * MINUTE)
    assert (tick(), mission.seq, mission.replay().medium.time) == (None, seq, 15 * MINUTE / UNIT)
    mission.medium.deposit("n", "a")
    assert 0 < tick() <= UNIT
    let_pass(raw, 3 * UNIT)
    tick()
    assert mission.replay().medium.time == 15 * MINUTE / UNIT + 3


def test_a_query_that_reinforces_nothing_does_not_keep_a_mission_ageing(mission, raw, tick):
    let_pass(raw, 20 * MINUTE)
    mission.field.query("the goal", reinforce=False)
    assert tick() is None
    mission.field.query("the goal")
    assert tick() is not None


@pytest.mark.parametrize(
    ("deadline", "stops_at"), [(5, 90), (500, 500), (500.5, 501), (900_000, 90 + 24 * 360)]
)
def test_a_pending_deadline_keeps_a_mission_ticking_for_a_day_at_most(
    mission, raw, tick, deadline, stops_at
):
    mission.medium.deposit("n", "a", deadline=deadline)
    mission.field.inject("a later write does not forget the deadline")
    let_pass(raw, 7 * 24 * 60 * MINUTE)
    assert (tick(), mission.replay().medium.time) == (None, stops_at)


def test_no_tick_comes_without_auto_tick_or_after_completion(client, mission, raw, tick):
    manual = client.start("the goal", id="manual", auto_tick=False)
    assert (run(projector_for(client, "manual").stream.tick()), manual.seq) == (None, 1)
    seq = mission.complete().seq
    let_pass(raw, MINUTE)
    assert (tick(), mission.seq) == (None, seq)


def test_a_worker_ticks_a_resting_mission_again_after_its_next_change(url, client, raw):
    mission = client.start("the goal", id="m", tick_seconds=0.1)
    let_pass(raw, 60 * MINUTE)
    with running_worker(url):
        eventually(lambda: mission.replay().medium.time == 9000)
        time.sleep(0.6)
        assert mission.seq == 2
        mission.field.inject("a change")
        eventually(lambda: mission.replay().medium.time >= 9003)
