"""Seeded agents' work, and the checks that projections show what it left."""

import contextlib
import dataclasses

import pytest

from tracefield import ClaimLost, NotFound, TraceType

WORDS = ["auth", "cache", "token", "leak", "queue", "retry", "index", "login", "disk", "lock"]


def act(mission, rng, nodes=600):
    """One random write of any kind."""
    agent, node = f"agent {rng.randrange(4)}", f"n{rng.randrange(nodes)}"
    text = " ".join(rng.sample(WORDS, 2))
    field, medium = mission.field, mission.medium

    def some_pattern():
        return rng.choice(field.patterns()).id

    def claim():
        if held := mission.claims.acquire(node, agent, ttl=3600):
            rng.choice([held.renew, held.release, held.finish, lambda: held.finish(text)])()

    def deposit():
        medium.add_node(node)
        kind = rng.choice([TraceType.PHEROMONE, TraceType.PHEROMONE, TraceType.RESOLUTION])
        is_urgent = kind is TraceType.PHEROMONE and rng.random() < 0.3
        deadline = medium.time + 5 if is_urgent else None
        medium.deposit(node, agent, rng.uniform(0.1, 3), kind, deadline=deadline)

    def add_edges():
        medium.add_edges(
            (f"n{rng.randrange(nodes)}", f"n{rng.randrange(nodes)}") for _ in range(60)
        )

    actions = {
        lambda: field.inject(text, agent, strength=rng.uniform(0.1, 1), tags=[text[0]]): 6,
        lambda: field.inject(" ".join(rng.choices(WORDS, k=rng.randrange(5000))) + ".", agent): 0.3,
        lambda: field.inject(text, agent, key="fix", supersedes=some_pattern()): 1,
        lambda: field.query(text, agent): 3,
        lambda: field.retract(some_pattern(), agent): 1,
        lambda: field.erase(some_pattern(), agent): 0.5,
        lambda: medium.remove_nodes(f"n{rng.randrange(nodes)}" for _ in range(1)): 1,
        lambda: medium.tick(rng.uniform(0.1, 50)): 2,
        add_edges: 2,
        deposit: 5,
        claim: 3,
    }
    with contextlib.suppress(NotFound, ClaimLost, IndexError):
        rng.choices(list(actions), list(actions.values()))[0]()


def assert_shows_the_fold(view, mission):
    assert (view.seq, view.lag) == (mission.seq, 0)
    assert view.measure() == mission.field.measure()
    shown, live = view.patterns(10_000), mission.field.patterns()
    assert [p.weight for p in shown] == pytest.approx([p.weight for p in live], rel=1e-12)
    assert {p.id: dataclasses.replace(p, weight=0) for p in shown} == {
        p.id: dataclasses.replace(p, weight=0) for p in live
    }
    assert {c.resource: c for c in view.claims(10_000)} == {
        c.resource: c for c in mission.claims.all()
    }
    for n in (1, 2, 10_000):
        for flags in [(False, False), (True, False), (False, True), (True, True)]:
            assert view.hotspots(n, *flags) == mission.medium.hotspots(n, *flags)
    whole, levels = mission.medium.snapshot(), view.levels(10_000)
    assert [node.id for node in levels] == whole["nodes"]
    for column in ("pheromone", "resolution"):
        assert [getattr(node, column) for node in levels] == [
            whole[column].get(node, 0) for node in whole["nodes"]
        ]
    assert set(map(frozenset, view.graph(10_000).edges)) == set(map(frozenset, whole["edges"]))
    events = [event for event in mission.events(after=1) if event.agent_id]
    assert {agent.agent_id: agent.events for agent in view.agents()} == {
        event.agent_id: sum(other.agent_id == event.agent_id for other in events)
        for event in {event.agent_id: event for event in events}.values()
    }


def stored_projections(raw, mission_id):
    """The content of every key that projections keep."""
    readers = {
        b"hash": raw.hgetall,
        b"zset": lambda key: raw.zrange(key, 0, -1, withscores=True),
        b"vectorset": lambda key: set(raw.execute_command("VRANDMEMBER", key, 1_000_000)),
    }
    keys = raw.smembers(f"tracefield:{{{mission_id}}}:derived")
    return {key: readers[kind](key) for key in keys if (kind := raw.type(key)) != b"none"}
