"""Gathers what a reader finds into one simple, undirected graph, and notes what it drops."""

from array import array
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracefield.core import limits
from tracefield.core.checks import shown
from tracefield.core.errors import InvalidInput, LimitExceeded
from tracefield.graphs.numbering import Numbering
from tracefield.texts.names import NAME_RULE, are_names, counted, some

Progress = Callable[[int, int], object]


@dataclass(frozen=True, eq=False)
class ImportedGraph:
    """`edges` holds pairs of indexes into `nodes`, with no self-loops or repeats."""

    nodes: list[str]
    edges: NDArray[np.int32]
    format: str
    ignored: list[str]
    problems: list[str]


class GraphBuilder:
    """`origin` names the input in messages, and a `place` says where in it, such as "line 7"."""

    def __init__(self, origin: str, progress: Progress | None = None) -> None:
        self.origin = origin
        self.progress: Progress = progress or (lambda done, total: None)
        self.directed = False
        self.attributes: set[str] = set()
        self.ignored: list[str] = []
        self.problems: list[str] = []
        self._numbering = Numbering()
        self._indexes = self._numbering.numbers
        self._ends = array("i")

    def refusal(self, place: str, cause: str) -> InvalidInput:
        return InvalidInput(f"{self.origin} {place}".rstrip() + f": {cause}")

    def has_node(self, name: str) -> bool:
        return name in self._indexes

    def add_node(self, name: str, place: str) -> int:
        if name not in self._indexes:
            self._check_name(name, place)
            self.check_room(nodes=1)
        return self._indexes[name]

    def add_edge(self, source: str, target: str, place: str) -> None:
        self.check_room(edges=1)
        self._ends.extend((self.add_node(source, place), self.add_node(target, place)))

    def add_edges(self, ends: list[str], place_of: Callable[[int], str]) -> None:
        """Add many edges without a Python call for each. `ends` alternates source and target."""
        known = len(self._indexes)
        self._ends.frombytes(self._numbering.number_all(ends).tobytes())
        self.check_room()
        if not are_names(self._numbering.since(known)):
            position = next(n for n, name in enumerate(ends) if not are_names([name]))
            self._check_name(ends[position], place_of(position // 2))

    def check_room(self, nodes: int = 0, edges: int = 0) -> None:
        if len(self._indexes) + nodes > limits.GRAPH_NODES:
            excess = f"{limits.GRAPH_NODES:,} nodes"
        elif len(self._ends) // 2 + edges > limits.GRAPH_EDGES:
            excess = f"{limits.GRAPH_EDGES:,} edges"
        else:
            return
        raise LimitExceeded(f"{self.origin} has more than {excess}; import a part of it")

    def finish(self, format: str) -> ImportedGraph:
        pairs = np.frombuffer(self._ends, dtype=np.int32).reshape(-1, 2)
        proper = pairs.compress(pairs[:, 0] != pairs[:, 1], axis=0)
        low, high = np.minimum(*proper.T), np.maximum(*proper.T)
        edges = proper.compress(_are_first(low.astype(np.int64) << 32 | high), axis=0)

        ignored = list(self.ignored)
        if self.directed and len(edges):
            ignored.append("Ignored the direction of edges: the medium is undirected.")
        if self.attributes:
            ignored.append(f"Ignored weights and other data: {some(sorted(self.attributes))}.")
        if loops := len(pairs) - len(proper):
            ignored.append(f"Ignored {counted(loops, 'self-loop')}.")
        if repeats := len(proper) - len(edges):
            ignored.append(f"Ignored {counted(repeats, 'repeated edge')}, in either direction.")
        return ImportedGraph(list(self._indexes), edges, format, ignored, self.problems)

    def _check_name(self, name: str, place: str) -> None:
        if not are_names([name]):
            raise self.refusal(place, f"the node id {shown(name)} must be {NAME_RULE}; rename it")


def _are_first(keys: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Whether each is the first of its value. `np.unique` would need a far slower, stable sort."""
    order = keys.argsort()
    starts = np.flatnonzero(np.diff(keys.take(order), prepend=-1))
    are_first = np.zeros(len(keys), np.bool_)
    are_first[np.minimum.reduceat(order, starts)] = True
    return are_first
