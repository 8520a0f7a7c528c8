import json
import math
import random
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracefield import InvalidInput, Medium, MediumConfig, NotFound, TraceType
from tracefield.core import limits

approx = pytest.approx


class DenseMedium:
    """The five steps of a tick, with a dense Laplacian and none of the product's code."""

    def __init__(self, size, edges, config):
        adjacency = np.zeros((size, size))
        for a, b in edges:
            if a != b:
                adjacency[a, b] = adjacency[b, a] = 1
        self.laplacian = np.diag(adjacency.sum(axis=1)) - adjacency
        self.config, self.time, self.urgent = config, 0.0, []
        self.p, self.r = np.zeros(size), np.zeros(size)

    def deposit(self, node, intensity, trace_type, deadline, alpha, beta):
        if trace_type is TraceType.RESOLUTION:
            self.r[node] += intensity
            self.urgent = [trace for trace in self.urgent if trace[0] != node]
        elif trace_type is not TraceType.ANTIBODY:
            self.p[node] += intensity
            if deadline is not None:
                self.urgent.append((node, intensity, self.time, deadline, alpha, beta))

    def tick(self, dt):
        decay, rate = self.config.decay_rate, self.config.diffusion_rate
        self.time += dt
        self.p *= math.exp(-decay * dt)
        self.r *= math.exp(-2 * decay * dt)
        count = length = 0
        if fastest := rate * self.laplacian.max():
            count = min(math.ceil(dt / (0.9 / fastest)), self.config.max_substeps)
            length = min(dt / count, 0.9 / fastest)
            step = np.eye(len(self.p)) - rate * length * self.laplacian
            self.p = np.linalg.matrix_power(step, count) @ self.p
        floors, lasting = np.zeros(len(self.p)), []
        for trace in self.urgent:
            node, intensity, born, deadline, alpha, beta = trace
            passed = 1 if deadline <= born else min(1, (self.time - born) / (deadline - born))
            overdue = math.exp(-decay * max(0, self.time - deadline))
            floor = intensity * (1 + alpha * passed**beta) * overdue
            floors[node] += floor
            lasting += [trace] * (floor >= 1e-8)
        self.p, self.urgent = np.maximum(self.p, floors), lasting
        self.p[self.p < 1e-8] = self.r[self.r < 1e-8] = 0
        return count * length


def random_medium(draw, **constants):
    size = draw.randint(1, 30)
    edges = [(draw.randrange(size), draw.randrange(size)) for _ in range(draw.randint(0, 80))]
    medium = Medium(**constants)
    medium.add_nodes(map(str, range(size)))
    medium.add_edges([(str(a), str(b)) for a, b in edges])
    return medium, size, edges


def levels(medium, kind="pheromone"):
    return np.array(list(medium.snapshot()[kind].values()))


@pytest.mark.parametrize("seed", range(40))
def test_matches_a_dense_calculation_on_random_graphs(seed):
    draw = random.Random(seed)
    constants = {
        "decay_rate": draw.choice([0, 0.01, 0.7]),
        "diffusion_rate": draw.choice([0, 0.005, 0.3]),
        "max_substeps": draw.choice([1, 32]),
    }
    medium, size, edges = random_medium(draw, **constants)
    dense = DenseMedium(size, edges, MediumConfig(**constants))
    for _ in range(25):
        node, intensity, kind = draw.randrange(size), draw.uniform(0, 5), draw.choice([*TraceType])
        attracts = kind not in (TraceType.ANTIBODY, TraceType.RESOLUTION)
        deadline = draw.uniform(0, dense.time + 30) if attracts and draw.random() < 0.4 else None
        alpha, beta = draw.uniform(0, 3), draw.choice([0, 0.5, 2, 3.3])
        urgency = {"deadline": deadline, "urgency_alpha": alpha, "urgency_beta": beta}
        medium.deposit(str(node), "a", intensity, kind, pattern_signature="s", **urgency)
        dense.deposit(node, intensity, kind, deadline, alpha, beta)
        dt = draw.choice([0.1, 1, 17.5])
        report, diffused = medium.tick(dt), dense.tick(dt)
        damped = dense.p * np.maximum(0, 1 - 0.5 * dense.r)
        assert levels(medium) == approx(dense.p, rel=1e-10, abs=1e-14)
        assert levels(medium, "resolution") == approx(dense.r, rel=1e-10, abs=1e-14)
        assert report == approx(
            {
                "time": dense.time,
                "total_pheromone": dense.p.sum(),
                "max_pheromone": dense.p.max(),
                "distress_nodes": (damped >= 1).sum(),
                "diffused_dt": diffused,
            }
        )
        neighbours = np.flatnonzero(dense.laplacian[node] < 0)
        assert medium.sense(str(node)) == approx({str(n): damped[n] for n in [node, *neighbours]})
        assert medium.gradient(str(node)) == approx(
            {str(n): dense.p[n] - dense.p[node] for n in neighbours}
        )
        assert medium.gradient(str(node), damped=True) == approx(
            {str(n): damped[n] - damped[node] for n in neighbours}
        )
    assert list(medium.global_uncertainty_map().values()) == approx(1 / (1 + dense.p + dense.r))


@pytest.mark.parametrize("seed", range(10))
def test_diffusion_alone_conserves_mass_and_no_level_goes_negative(seed):
    draw = random.Random(seed)
    medium, size, _ = random_medium(draw, decay_rate=0, diffusion_rate=draw.choice([0.1, 900]))
    for node in range(size):
        medium.deposit(str(node), "a", 10 ** draw.uniform(0, 4))
    mass = levels(medium).sum()
    for dt in (0.01, 1, 1e9):
        assert medium.tick(dt)["total_pheromone"] == approx(mass, rel=1e-12)
        assert levels(medium).min() > 0


def path(*nodes, **constants):
    medium = Medium(**constants)
    medium.add_edges(zip(nodes, nodes[1:], strict=False))  # noqa: RUF007
    return medium


def test_disconnected_components_exchange_nothing():
    medium = path("a", "b", diffusion_rate=0.4)
    medium.add_edge("c", "d")
    medium.deposit("a", "x", 100)
    medium.tick(50)
    assert medium.sense("c", radius=9) == {"c": 0, "d": 0}
    assert medium.sense("b", radius=0)["b"] > 1


def test_a_self_loop_makes_only_a_node_and_a_repeated_edge_changes_nothing():
    medium = Medium()
    medium.add_edges([("a", "a"), ("b", "c"), ("c", "b")])
    medium.add_edge("b", "c")
    assert (medium.gradient("a"), medium.gradient("b")) == ({}, {"c": 0})
    assert (medium.snapshot()["nodes"], medium.snapshot()["edges"]) == (list("abc"), [["b", "c"]])


def test_kept_traces_fade_in_place_until_they_are_pruned():
    medium = path("a", "b", decay_rate=0.5)
    medium.deposit("a", "x", 2, TraceType.BELIEF, proposition="it leaks", confidence_stake=0.8)
    medium.deposit("a", "x", 1, TraceType.PREFERENCE)
    medium.deposit("a", "y", 3, "Preference")
    medium.deposit("b", "x", 1, TraceType.ANTIBODY, pattern_signature="retry forever")
    medium.tick(2)
    (belief,) = medium.beliefs("a")
    assert (belief.proposition, belief.confidence_stake, belief.depositor) == ("it leaks", 0.8, "x")
    assert belief.intensity == approx(2 / math.e)
    assert medium.beliefs("b") == []
    assert medium.preference_field() == approx({"a": 4 / math.e})
    assert len(json.loads(json.dumps(medium.snapshot()))["traces"]) == 4
    medium.tick(34.8)
    assert medium.check_antibody("retry forever")
    medium.tick(0.1)  # exp(-0.5 * 36.9) is just below 1e-8.
    assert not medium.check_antibody("retry forever")
    medium.tick(10)
    assert (medium.snapshot()["traces"], medium.preference_field()) == ([], {})


def test_an_antibody_attracts_no_one_and_can_be_revoked():
    medium = path("a", "b")
    for signature in ("one", "two"):
        medium.deposit("a", "x", 5, TraceType.ANTIBODY, pattern_signature=signature)
    medium.revoke_antibody("one", "y")
    assert (medium.check_antibody("one"), medium.check_antibody("two")) == (False, True)
    assert medium.hotspots() == []


def test_hotspots_come_highest_first_and_may_be_damped():
    medium = path(*"abcd")
    for node, intensity in zip("abcd", (2, 5, 2, 1), strict=True):
        medium.deposit(node, "x", intensity)
    medium.deposit("b", "x", 1.8, TraceType.RESOLUTION)
    assert medium.hotspots(2) == [("b", 5), ("a", 2)]
    assert medium.hotspots(3, damped=True) == [("a", 2), ("c", 2), ("d", 1)]
    assert medium.hotspots(0) == []


def test_deviation_is_the_rise_since_the_baseline():
    medium = path("a", "b")
    medium.deposit("a", "x", 3)
    medium.freeze_baseline()
    medium.add_node("late")
    medium.deposit("late", "x", 2)
    medium.deposit("a", "x", 0.5)
    assert [medium.deviation_from_baseline(node) for node in ("a", "late")] == [0.5, 2]
    medium.tick(100)
    assert medium.deviation_from_baseline("a") == 0


@pytest.mark.parametrize("length", [10, 6000])
def test_sense_reaches_exactly_its_radius(length):
    medium = path(*map(str, range(length)))
    assert set(medium.sense("0", radius=length // 2)) == set(map(str, range(length // 2 + 1)))


def test_removing_a_node_takes_its_edges_and_traces_and_keeps_the_others_levels():
    medium = path(*"abcd", decay_rate=0, diffusion_rate=0)
    medium.deposit("b", "x", 1, TraceType.BELIEF, deadline=5)
    medium.deposit("d", "x", 4, deadline=1)
    medium.tick(0.5)
    medium.remove_node("b", idempotency_key="once")
    medium.remove_node("b", idempotency_key="once")
    medium.tick()
    snapshot = medium.snapshot()
    assert (snapshot["pheromone"], snapshot["edges"]) == ({"a": 0, "c": 0, "d": 8}, [["c", "d"]])
    assert [trace["node_id"] for trace in snapshot["traces"]] == ["d"]
    medium.remove_edge("d", "c")
    medium.add_node("b")
    assert (medium.sense("b"), medium.gradient("c")) == ({"b": 0}, {})


def test_an_unknown_node_names_the_nearest():
    medium = path("auth/login.py", "db/pool.py")
    for use in (medium.sense, medium.gradient, medium.beliefs, medium.deposit, medium.remove_node):
        with pytest.raises(NotFound, match=r"'auth/logn.py'.*did you mean 'auth/login.py'"):
            use("auth/logn.py")


def test_a_deadline_is_mission_time_and_only_for_traces_that_attract():
    medium = path("a", "b")
    with pytest.raises(InvalidInput, match="not a Unix timestamp"):
        medium.deposit("a", "x", deadline=1_800_000_000)
    with pytest.raises(InvalidInput, match="attracts no one"):
        medium.deposit("a", "x", 1, TraceType.RESOLUTION, deadline=3)
    medium.tick(5)
    assert medium.deposit("a", "x", deadline=1e6 + 5).created_at == 5


def test_no_tick_costs_more_than_its_substeps_however_long_it_is_or_large_the_hub():
    medium = Medium()
    medium.add_edges(("hub", str(leaf)) for leaf in range(50_000))
    medium.deposit("hub", "a", 1e9)
    state = medium._handle._state.medium
    before = state.work
    assert medium.tick(1000)["diffused_dt"] == approx(32 * 0.9 / (0.005 * 50_000))
    medium.tick(1e9)
    assert state.work - before < 2 * 34 * (state.graph.size + 5_000)
    assert len(medium.sense("7", radius=20_000_000)) == 50_001


@settings(max_examples=40, deadline=None)
@given(
    leaves=st.integers(1, 5000),
    diffusion_rate=st.floats(0, limits.FACTOR),
    dt=st.floats(0, limits.TICK_UNITS),
    radius=st.integers(0, limits.GRAPH_NODES),
)
def test_no_call_leaves_other_readers_more_to_fold_than_a_few_passes_over_the_graph(
    leaves, diffusion_rate, dt, radius
):
    medium = Medium(diffusion_rate=diffusion_rate)
    medium.add_edges(("hub", str(leaf)) for leaf in range(leaves))
    medium.deposit("hub", "a", limits.INTENSITY)
    state = medium._handle._state
    seq, work = state.seq, state.medium.work
    assert len(medium.sense("0", radius)) == [1, 2, leaves + 1][min(radius, 2)]
    assert (state.seq, state.medium.work) == (seq, work)
    medium.tick(dt)
    passes = state.settings.medium.max_substeps + 1
    assert 0 < state.medium.work - work <= passes * (state.graph.size + 5_000)


def test_the_text_of_a_trace_that_has_faded_is_freed():
    medium = Medium(decay_rate=1)
    medium.add_node("a")
    tracemalloc.start()
    try:
        for key in map(str, range(20)):
            medium.deposit("a", "x", 1, "belief", proposition=key * 10**6, idempotency_key=key)
        medium.tick(100)
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert medium.beliefs("a") == []
    assert held < 10**6
