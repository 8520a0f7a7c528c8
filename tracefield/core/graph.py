"""The medium's graph: undirected, unweighted, with string ids, in compressed sparse rows."""

from array import array
from itertools import count, islice
from typing import TYPE_CHECKING

import numpy as np

from tracefield.core.arrays import Mask, Rows, from_bytes, to_bytes
from tracefield.core.events import Packed
from tracefield.core.forks import fork_guard

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Up to this many new edges are scanned by reads, so adding one does not rebuild the rows.
_LOOSE_EDGES = 1024
# Past this many nodes, scipy finishes a search sooner than Python, despite its start-up cost.
_SMALL_SEARCH = 2048


class GraphImage(Packed):
    nodes: list[str]
    starts: bytes
    neighbours: bytes


class Adjacency:
    """An immutable set of edges. Each is held in both directions, and each row is sorted."""

    def __init__(self, starts: Rows, neighbours: Rows) -> None:
        self.starts = starts.astype(np.int32, copy=False)
        self.neighbours = neighbours.astype(np.int32, copy=False)
        self.degrees = np.diff(self.starts)
        self.max_degree = int(self.degrees.max(initial=0))
        self._matrix: csr_array[np.float64, tuple[int, int]] | None = None

    @classmethod
    def from_keys(cls, keys: Rows, node_count: int) -> "Adjacency":
        return cls(keys.searchsorted(np.arange(node_count + 1) << 32), keys & 0xFFFFFFFF)

    def sources(self) -> Rows:
        return np.arange(len(self.degrees)).repeat(self.degrees)

    def keys(self) -> Rows:
        """Each directed edge as one number, in rising order."""
        return self.sources() << 32 | self.neighbours

    def matrix(self) -> "csr_array[np.float64, tuple[int, int]]":
        # Not a cached_property: in Python 3.11 that holds a lock, which a fork could inherit.
        if self._matrix is None:
            with fork_guard:
                from scipy.sparse import csr_array

            ones, count = np.ones(len(self.neighbours)), len(self.degrees)
            self._matrix = csr_array((ones, self.neighbours, self.starts), (count, count))
        return self._matrix


def _keys(pairs: Rows) -> Rows:
    """The keys of these edges in both directions, without self-loops."""
    a, b = pairs[pairs[:, 0] != pairs[:, 1]].astype(np.int64).T
    return np.concatenate([a << 32 | b, b << 32 | a])


class Graph:
    def __init__(self) -> None:
        self.nodes: list[str] = []
        self.rows: dict[str, int] = {}
        self.revision = 0  # Rises with every change.
        self._adjacency = Adjacency(np.zeros(1, np.int32), np.zeros(0, np.int32))
        self._loose = array("i")  # Pairs of rows, added since `_adjacency` was built.

    @property
    def size(self) -> int:
        """Roughly how many numbers a pass over the graph touches."""
        return len(self.nodes) + len(self._adjacency.neighbours) + len(self._loose)

    @property
    def edge_bound(self) -> int:
        """The number of edges, or more while some that were just added may be repeats."""
        return (len(self._adjacency.neighbours) + len(self._loose)) // 2

    def add(self, nodes: list[str], edges: bytes) -> None:
        rows = self._place(nodes)
        if edges:
            self._loose.frombytes(np.asarray(rows, np.int32)[np.frombuffer(edges, "<i4")].tobytes())
        self.revision += 1

    def remove(self, nodes: list[str], edges: list[tuple[str, str]]) -> Mask:
        """Remove what exists of these. Returns which of the former rows remain."""
        remaining = np.ones(len(self.nodes), np.bool_)
        remaining[[self.rows[node] for node in nodes if node in self.rows]] = False
        keys = self.adjacency().keys()
        keys = keys[remaining[keys >> 32] & remaining[keys & 0xFFFFFFFF]]
        pairs = [
            (self.rows[a], self.rows[b]) for a, b in edges if a in self.rows and b in self.rows
        ]
        if pairs:
            keys = keys[~np.isin(keys, _keys(np.array(pairs)))]
        if not remaining.all():
            renumbered = remaining.cumsum() - 1
            keys = renumbered[keys >> 32] << 32 | renumbered[keys & 0xFFFFFFFF]
            self._name([self.nodes[row] for row in np.flatnonzero(remaining).tolist()])
        self._adjacency = Adjacency.from_keys(keys, len(self.nodes))
        self.revision += 1
        return remaining

    def adjacency(self) -> Adjacency:
        if self._loose or len(self._adjacency.degrees) < len(self.nodes):
            keys = np.concatenate([self._adjacency.keys(), _keys(self._loose_pairs())])
            keys.sort()
            distinct = keys[np.diff(keys, prepend=-1) != 0]
            self._adjacency = Adjacency.from_keys(distinct, len(self.nodes))
            self._loose = array("i")
        return self._adjacency

    def edges(self) -> Rows:
        """Each edge once, as a pair of rows with the lower first."""
        adjacency = self.adjacency()
        pairs = np.column_stack([adjacency.sources(), adjacency.neighbours])
        once: Rows = pairs[pairs[:, 0] < pairs[:, 1]]
        return once

    def has(self, nodes: list[str], edges: Rows) -> bool:
        """Whether adding these nodes, and these pairs of positions among them, adds nothing."""
        if not all(node in self.rows for node in nodes):
            return False
        pairs = np.array([self.rows[node] for node in nodes], np.int64)[edges]
        return bool(np.isin(_keys(pairs), self.adjacency().keys()).all())

    def neighbours(self, row: int) -> list[int]:
        adjacency = self.adjacency() if len(self._loose) > 2 * _LOOSE_EDGES else self._adjacency
        found: list[int] = []
        if row < len(adjacency.degrees):
            found = adjacency.neighbours[adjacency.starts[row] : adjacency.starts[row + 1]].tolist()
        if not self._loose:
            return found
        ends = self._loose_pairs().ravel()
        return sorted({*found, *ends[(ends == row).nonzero()[0] ^ 1].tolist()} - {row})

    def within(self, row: int, radius: int) -> list[int]:
        """`row` and every node up to `radius` edges from it."""
        reached, frontier = {row: None}, [row]
        for _ in range(radius):
            if not frontier:
                break
            if len(reached) > _SMALL_SEARCH:
                return self._search_widely(row, radius)
            known = len(reached)
            for node in frontier:
                reached.update(dict.fromkeys(self.neighbours(node)))
            frontier = list(reached)[known:]
        return list(reached)

    def image(self) -> GraphImage:
        adjacency = self.adjacency()
        return GraphImage(self.nodes, to_bytes(adjacency.starts), to_bytes(adjacency.neighbours))

    def restore(self, image: GraphImage) -> None:
        self._name(image.nodes)
        self._adjacency = Adjacency(
            from_bytes(image.starts, np.int32), from_bytes(image.neighbours, np.int32)
        )
        self.revision += 1

    def _place(self, nodes: list[str]) -> Rows | list[int]:
        """Their rows, with new ones for those that had none."""
        if not self.nodes:  # As for an import, which is worth a way with no Python loop.
            self._name(list(nodes))
            if len(self.rows) == len(nodes):
                return np.arange(len(nodes))
            self._name([])
        known, rows_of = len(self.nodes), self.rows
        rows = [rows_of.setdefault(node, len(rows_of)) for node in nodes]
        self.nodes += reversed(list(islice(reversed(rows_of), len(rows_of) - known)))
        return rows

    def _name(self, nodes: list[str]) -> None:
        self.nodes = nodes
        self.rows = dict(zip(nodes, count()))

    def _loose_pairs(self) -> Rows:
        return np.array(self._loose, np.int32).reshape(-1, 2)

    def _search_widely(self, row: int, radius: int) -> list[int]:
        with fork_guard:
            from scipy.sparse.csgraph import dijkstra

        distances = dijkstra(self.adjacency().matrix(), indices=[row], limit=radius)
        rows: list[int] = np.flatnonzero(np.isfinite(distances[0])).tolist()
        return rows
