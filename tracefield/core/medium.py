"""The medium's levels and traces, and the tick that moves them.

Arrays meet only addition, multiplication and comparison here, so every CPU folds the same bits.
"""

import math

import numpy as np

from tracefield.core import limits, portable
from tracefield.core.arrays import Floats, Rows, from_bytes, to_bytes, with_room
from tracefield.core.config import MediumConfig
from tracefield.core.diffusion import Diffusion
from tracefield.core.events import Deposited, GraphAdded, GraphRemoved, Packed, Ticked, TraceType
from tracefield.core.graph import Graph, GraphImage
from tracefield.core.traces import NEGLIGIBLE, KeptTraces, TraceState, UrgentTraces

ATTRACTING = frozenset({TraceType.PHEROMONE, TraceType.BELIEF, TraceType.PREFERENCE})
_KEPT = frozenset({TraceType.BELIEF, TraceType.PREFERENCE, TraceType.ANTIBODY})
_MOST_STEPS = 1000
# A diffusion step moves at most this share of a node's level, so no level turns negative.
_MOST_OUTFLOW = 0.9


def steps_in(tick: Ticked) -> int:
    return max(1, min(int(tick.units), _MOST_STEPS)) if tick.scheduled else 1


class MediumImage(Packed):
    graph: GraphImage
    time: float
    levels: bytes
    kept: list[TraceState]
    urgent: list[TraceState]


class MediumState:
    def __init__(self, config: MediumConfig) -> None:
        self.config = config
        self.graph: Graph = Graph()
        self.time = 0.0
        self.kept = KeptTraces(config.decay_rate)
        self.urgent = UrgentTraces(self.graph, config.decay_rate)
        # How many numbers the ticks so far have touched: a clock-free measure of their cost.
        self.work = 0
        self._stores = [np.zeros(0) for _ in range(3)]
        self._view_stores()
        # False only if every such level is 0, so that a tick can pass them by.
        self._has_pheromone = self._has_resolution = True
        self._diffusion: Diffusion | None = None
        self._spare = np.zeros(0)  # Diffusion writes here, and this then holds the pheromone.

    def _view_stores(self) -> None:
        count = len(self.graph.nodes)
        self._stores = [with_room(store, count) for store in self._stores]
        self.pheromone, self.resolution, self.baseline = (store[:count] for store in self._stores)

    def add_graph(self, event: GraphAdded) -> None:
        self.graph.add(event.nodes, event.edges)
        self.work += 200 * len(event.nodes) + len(event.edges)
        if len(self.graph.nodes) > len(self.pheromone):
            self._view_stores()

    def remove_graph(self, event: GraphRemoved) -> None:
        gone = set(event.nodes)
        for node_id in gone:
            self.urgent.end_at(node_id)
        self.kept.remove(t for t in self.kept.by_seq.values() if t.deposit.node_id in gone)
        remaining = self.graph.remove(event.nodes, event.edges)
        self.work += 50 * self.graph.size
        self._stores = [store[: len(remaining)][remaining] for store in self._stores]
        self._view_stores()

    def deposit(self, event: Deposited, seq: int, payload_digest: bytes | None) -> None:
        trace_type = event.trace_type
        if trace_type in ATTRACTING:
            self.pheromone[self.graph.rows[event.node_id]] += event.intensity
            self._has_pheromone = True
            if event.deadline is not None:
                self.urgent.add(TraceState(seq, event, self.time, payload_digest))
        elif trace_type is TraceType.RESOLUTION:
            self._resolve(event.node_id, event.intensity)
        if trace_type in _KEPT:
            self.kept.add(TraceState(seq, event, self.time, payload_digest))

    def finish(self, node_id: str) -> None:
        """Resolve a node just enough to bring its damped level to 0."""
        damping = self.config.resolution_damping
        enough = min(1 / damping, limits.INTENSITY) if damping else 1.0
        if damping and damping * enough < 1:
            enough = math.nextafter(enough, math.inf)
        self._resolve(node_id, enough)

    def revoke_antibody(self, signature_hash: bytes) -> None:
        self.kept.remove(self.kept.antibodies(signature_hash))

    def freeze_baseline(self) -> None:
        self.baseline[:] = self.pheromone

    def tick(self, event: Ticked) -> None:
        start, steps = self.time, steps_in(event)
        dt = event.units / steps
        for step in range(1, steps + 1):
            self.time = start + (event.units if step == steps else step * dt)
            if len(self.pheromone):
                self._step(dt)
        self.kept.prune(self.time)

    def substeps(self, dt: float) -> tuple[int, float]:
        """How many diffusion steps a tick of `dt` takes, and how long each is."""
        fastest = self.config.diffusion_rate * self.graph.adjacency().max_degree
        if not fastest or not dt:
            return 0, 0.0
        longest = _MOST_OUTFLOW / fastest
        count = max(1, min(math.ceil(dt / longest), self.config.max_substeps))
        return count, min(dt / count, longest)

    def damped(self, rows: Rows | list[int] | slice = slice(None)) -> Floats:
        open_share = 1 - self.config.resolution_damping * self.resolution[rows]
        damped: Floats = self.pheromone[rows] * np.maximum(open_share, 0.0)
        return damped

    def count_distressed(self) -> int:
        levels = self.damped() if self._has_resolution else self.pheromone
        return int(np.count_nonzero(levels >= self.config.distress_threshold))

    def image(self) -> MediumImage:
        return MediumImage(
            self.graph.image(),
            self.time,
            to_bytes(np.concatenate([self.pheromone, self.resolution, self.baseline])),
            list(self.kept.by_seq.values()),
            list(self.urgent.by_seq.values()),
        )

    def restore(self, image: MediumImage) -> None:
        self.graph.restore(image.graph)
        self.time = image.time
        self._stores = list(from_bytes(image.levels, np.float64).reshape(3, len(image.graph.nodes)))
        self._view_stores()
        self.kept.add(*image.kept)
        self.urgent.add(*image.urgent)

    def _resolve(self, node_id: str, intensity: float) -> None:
        self.resolution[self.graph.rows[node_id]] += intensity
        self._has_resolution = True
        self.urgent.end_at(node_id)

    def _step(self, dt: float) -> None:
        decay_rate = self.config.decay_rate
        self._decay_and_diffuse(portable.share_left(decay_rate, dt), *self.substeps(dt))
        pheromone = self.pheromone
        if self.urgent.by_seq:
            self.work += 50_000 + 100 * len(self.urgent.by_seq)
            rows, floors = self.urgent.floors(self.time)
            pheromone[rows] = np.maximum(pheromone[rows], floors)
        self._has_pheromone = _prune(pheromone)
        if self._has_resolution:
            self.resolution *= portable.share_left(2 * decay_rate, dt)
            self._has_resolution = _prune(self.resolution)
        self.work += 5_000 + len(pheromone)

    def _decay_and_diffuse(self, left: float, count: int, length: float) -> None:
        if not self._has_pheromone:
            return
        # The usual single step takes the decay into its two factors, which saves a pass.
        if count != 1:
            self.pheromone *= left
        for _ in range(count):
            self._diffuse(self.config.diffusion_rate * length, left if count == 1 else 1.0)
        self.work += count * (5_000 + self.graph.size)

    def _diffuse(self, share: float, scale: float) -> None:
        adjacency, levels = self.graph.adjacency(), self.pheromone
        if self._diffusion is None or self._diffusion.adjacency is not adjacency:
            self._diffusion, self._spare = Diffusion(adjacency), np.zeros(len(self._stores[0]))
        self._stores[0], self._spare = self._spare, self._stores[0]
        self.pheromone = self._stores[0][: len(levels)]
        self._diffusion.step(levels, share, scale, self.pheromone)


def _prune(levels: Floats) -> bool:
    """Drop the negligible levels. Returns whether any is left."""
    lasting = levels >= NEGLIGIBLE
    count = np.count_nonzero(lasting)
    if count < len(levels):
        levels *= lasting
    return bool(count)
