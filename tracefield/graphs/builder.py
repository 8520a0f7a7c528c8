"""Gathers what a reader finds into one simple, undirected graph, and notes what it drops."""

import re
import reprlib
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import count, islice

import numpy as np
from numpy.typing import NDArray

from tracefield.core import limits
from tracefield.core.errors import InvalidInput, LimitExceeded

Progress = Callable[[int, int], object]

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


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
        self._indexes: defaultdict[str, int] = defaultdict(count().__next__)
        self._ends = array("i")
        self._labels: dict[int, str] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._indexes

    def refusal(self, place: str, cause: str) -> InvalidInput:
        return InvalidInput(f"{self.origin} {place}".rstrip() + f": {cause}")

    def add_node(self, name: str, place: str, label: str | None = None) -> int:
        """Labels replace the names, if in the end every node has its own printable one."""
        if name not in self._indexes:
            self._check_name(name, place)
            self.check_room(nodes=1)
        index = self._indexes[name]
        if label is not None and _is_name(label):
            self._labels[index] = label
        return index

    def add_edge(self, source: str, target: str, place: str) -> None:
        self.check_room(edges=1)
        self._ends.extend((self.add_node(source, place), self.add_node(target, place)))

    def add_edges(self, ends: list[str], place_of: Callable[[int], str]) -> None:
        """Add many edges without a Python call for each. `ends` alternates source and target."""
        known = len(self._indexes)
        self._ends.fromlist(list(map(self._indexes.__getitem__, ends)))
        self.check_room()
        fresh = list(islice(reversed(self._indexes), len(self._indexes) - known))
        if (
            _UNPRINTABLE.search("".join(fresh))
            or not all(map(str.strip, fresh))
            or max(map(len, fresh), default=0) > limits.NAME_CHARACTERS
        ):
            position = next(n for n, name in enumerate(ends) if not _is_name(name))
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
        if not self._indexes:
            raise self.refusal("", f"no nodes found when read as {format}; check --format")
        pairs = np.frombuffer(self._ends, dtype=np.int32).reshape(-1, 2)
        proper = pairs[pairs[:, 0] != pairs[:, 1]]
        low, high = np.minimum(*proper.T), np.maximum(*proper.T)
        _, first = np.unique(low.astype(np.int64) << 32 | high, return_index=True)
        edges = proper[np.sort(first)]
        nodes = self._names()

        ignored = list(self.ignored)
        if self.directed and len(edges):
            ignored.append("Ignored the direction of edges: the medium is undirected.")
        if self.attributes:
            ignored.append(f"Ignored weights and other data: {some(sorted(self.attributes))}.")
        if loops := len(pairs) - len(proper):
            ignored.append(f"Ignored {counted(loops, 'self-loop')}.")
        if repeats := len(proper) - len(edges):
            ignored.append(f"Ignored {counted(repeats, 'repeated edge')}, in either direction.")
        return ImportedGraph(nodes, edges, format, ignored, self.problems)

    def _names(self) -> list[str]:
        if len(set(self._labels.values())) == len(self._indexes):
            return [self._labels[index] for index in range(len(self._indexes))]
        if self._labels:
            self.ignored.append("Ignored labels, as some repeat or are missing: ids name nodes.")
        return list(self._indexes)

    def _check_name(self, name: str, place: str) -> None:
        if not _is_name(name):
            raise self.refusal(
                place,
                f"the node id {reprlib.repr(name)} must be printable text of 1 to "
                f"{limits.NAME_CHARACTERS:,} characters; rename it",
            )


def _is_name(name: str) -> bool:
    fits = len(name) <= limits.NAME_CHARACTERS
    return fits and bool(name.strip()) and not _UNPRINTABLE.search(name)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(values: Iterable[object], most: int = 8) -> str:
    """The first few values, quoted so that a terminal shows them as text."""
    shown = [reprlib.repr(value) for value in islice(values, most + 1)]
    return ", ".join(shown[:most]) + (" and more" if len(shown) > most else "")
