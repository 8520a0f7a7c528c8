"""Reading the medium's pages back as nodes, levels and edges."""

import json
from dataclasses import dataclass

import numpy as np

from tracefield.core.arrays import Floats, Rows, from_bytes
from tracefield.core.attention import hottest
from tracefield.core.config import MediumConfig
from tracefield.core.medium import MediumState
from tracefield.log.stream import Stream
from tracefield.projections import store
from tracefield.projections.medium import FINISHED, PAGE_NODES, URGENT, page_name, peaks_name
from tracefield.transport.steps import Steps, work

_COLUMNS = ("nodes", "pheromone", "resolution", "flags")


@dataclass(frozen=True, slots=True)
class NodeLevel:
    id: str
    pheromone: float
    resolution: float
    damped: float
    urgent: bool  # A trace with a deadline holds its level up.
    finished: bool


@dataclass(frozen=True, slots=True)
class GraphPart:
    """Some nodes and the edges among them. The counts are the whole graph's."""

    nodes: list[NodeLevel]
    edges: list[tuple[str, str]]
    node_count: int
    edge_count: int
    time: float


class Pages:
    """Some pages of a medium, joined in the order of their rows."""

    def __init__(self, state: dict[str, str], names: list[bytes], columns: list[list[bytes]]):
        self._state = state
        pages = sorted(page for page in zip(map(int, names), *columns, strict=True) if page[1])
        self.ids: list[str] = []
        self._rows: list[int] = []
        self._edges = {page[0]: page[5] for page in pages if len(page) > 5}
        for number, ids, *_ in pages:
            listed = json.loads(ids)
            self.ids += listed
            self._rows += range(number * PAGE_NODES, number * PAGE_NODES + len(listed))
        pheromone, resolution, flags = (b"".join(page[n] for page in pages) for n in (2, 3, 4))
        damping = float(state.get("resolution_damping", 0))
        self.medium = medium = MediumState(MediumConfig(resolution_damping=damping))
        medium.pheromone = from_bytes(pheromone, np.float64)
        medium.resolution = from_bytes(resolution, np.float64)
        self.damped = medium.damped()
        self._flags = from_bytes(flags, np.uint8)

    def hotspots(self, n: int, damped: bool, unfinished: bool) -> list[tuple[str, float]]:
        levels: Floats = self.damped if damped else self.medium.pheromone
        if unfinished:
            levels = levels * (self._flags & FINISHED == 0)
        return [(self.ids[place], levels.item(place)) for place in hottest(levels, n).tolist()]

    def levels(self, first: int, last: int) -> list[NodeLevel]:
        return [self._level(place) for place, row in enumerate(self._rows) if first <= row <= last]

    def graph(self, n: int) -> GraphPart:
        return self.part(np.argsort(-self.damped, kind="stable")[:n].tolist())

    def urgent(self) -> list[int]:
        return np.flatnonzero(self._flags & URGENT).tolist()

    def part(self, places: list[int]) -> GraphPart:
        shown = {self._rows[place]: self.ids[place] for place in places}
        rows = np.array(sorted(shown), np.intp)
        edges = [
            (shown[row], shown[other])
            for row in rows.tolist()
            for other in np.intersect1d(self._neighbours(row), rows, assume_unique=True).tolist()
            if row < other
        ]
        counts = int(self._state.get("nodes", 0)), int(self._state.get("edges", 0))
        time = float(self._state.get("time", 0))
        return GraphPart([self._level(place) for place in places], edges, *counts, time)

    def _level(self, place: int) -> NodeLevel:
        medium, flags = self.medium, self._flags.item(place)
        levels = (column.item(place) for column in (medium.pheromone, medium.resolution))
        return NodeLevel(
            self.ids[place],
            next(levels),
            next(levels),
            self.damped.item(place),
            bool(flags & URGENT),
            bool(flags & FINISHED),
        )

    def _neighbours(self, row: int) -> Rows:
        page, place = divmod(row, PAGE_NODES)
        numbers = np.frombuffer(self._edges[page], "<i4")
        size = min(PAGE_NODES, int(self._state["nodes"]) - page * PAGE_NODES)
        start = size + int(numbers[:place].sum())
        return numbers[start : start + numbers[place]]


def hottest_pages(
    stream: Stream, n: int, damped: bool, unfinished: bool, *, with_edges: bool = False
) -> Steps[Pages]:
    """The pages in which the `n` hottest nodes must lie."""
    prefix = stream.keys.prefix + "medium:"
    hashes = [prefix + column for column in (*_COLUMNS, "edges")[: 4 + with_edges]]
    read = "PAGES", prefix + peaks_name(damped, unfinished), 0, str(max(0, n - 1)), *hashes
    _, state, (names, *columns) = yield from store.read(stream, ("HGETALL", prefix + "state"), read)
    return (yield from work(lambda: Pages(store.fields_of(state), names, columns)))


def pages_of_rows(stream: Stream, first: int, last: int) -> Steps[Pages]:
    prefix = stream.keys.prefix + "medium:"
    names = [page_name(page) for page in range(first // PAGE_NODES, last // PAGE_NODES + 1)]
    reads = [("HMGET", prefix + column, *names) for column in _COLUMNS]
    _, state, *columns = yield from store.read(stream, ("HGETALL", prefix + "state"), *reads)
    encoded = [name.encode() for name in names]
    return (yield from work(lambda: Pages(store.fields_of(state), encoded, columns)))
