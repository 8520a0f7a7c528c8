"""The medium's projection: its columns in pages, of which a batch writes only those that changed.

Sorted sets hold each page's highest level, so a reader finds the hottest n nodes in n pages.
"""

import json
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tracefield.core import events
from tracefield.core.arrays import Rows, to_bytes
from tracefield.core.events import Record
from tracefield.core.graph import Graph
from tracefield.core.state import State
from tracefield.log.stream import Stream
from tracefield.projections.store import Batch, StateWriter
from tracefield.transport.steps import Steps, ready

PAGE_NODES = 256
URGENT, FINISHED = 1, 2
_PEAKS = ("peaks:raw", "peaks:damped", "peaks:raw:unfinished", "peaks:damped:unfinished")
_CHANGING = (
    events.Started,
    events.GraphAdded,
    events.GraphRemoved,
    events.Deposited,
    events.Ticked,
    events.Finished,
)


def page_name(page: int) -> str:
    """Padded, so that pages with equal peaks sort by their number."""
    return f"{page:06d}"


def peaks_name(damped: bool, unfinished: bool) -> str:
    return _PEAKS[damped + 2 * unfinished]


def _page_count(nodes: int) -> int:
    return -(-nodes // PAGE_NODES)


class MediumWriter(StateWriter):
    name = "medium"

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream)
        # What Redis holds.
        self._columns: dict[str, NDArray[Any]] = {}
        self._graph_pages: dict[str, list[bytes]] = {"nodes": [], "edges": []}
        self._graph_revision = -1

    def resume(self, state: State) -> Steps[None]:
        self._write(state, Batch())
        return ready(None)

    def write(self, state: State, records: list[Record], batch: Batch) -> None:
        if any(isinstance(record.event, _CHANGING) for record in records):
            self._write(state, batch)

    def _write(self, state: State, batch: Batch) -> None:
        medium, graph = state.medium, state.graph
        count, page_count = len(graph.nodes), len(self._graph_pages["nodes"])
        if graph.revision != self._graph_revision:
            self._write_graph(graph, batch)
            damping, edges = (
                medium.config.resolution_damping,
                len(graph.adjacency().neighbours) // 2,
            )
            batch.set(
                self.prefix + "state",
                {"nodes": count, "edges": edges, "resolution_damping": damping},
            )
        batch.set(self.prefix + "state", {"time": state.time})
        if count or page_count:
            self._write_levels(state, range(_page_count(count), page_count), batch)

    def _write_graph(self, graph: Graph, batch: Batch) -> None:
        adjacency, count = graph.adjacency(), len(graph.nodes)
        pages: dict[str, list[bytes]] = {"nodes": [], "edges": []}
        for start in range(0, count, PAGE_NODES):
            stop = min(count, start + PAGE_NODES)
            neighbours = adjacency.neighbours[adjacency.starts[start] : adjacency.starts[stop]]
            pages["nodes"].append(json.dumps(graph.nodes[start:stop]).encode())
            pages["edges"].append(to_bytes(adjacency.degrees[start:stop]) + to_bytes(neighbours))
        for column, new in pages.items():
            old, key = self._graph_pages[column], self.prefix + column
            batch.set(
                key, {page_name(n): page for n, page in enumerate(new) if old[n : n + 1] != [page]}
            )
            batch.add_many("HDEL", key, [page_name(n) for n in range(len(new), len(old))])
        self._graph_pages, self._graph_revision = pages, graph.revision

    def _write_levels(self, state: State, dropped: range, batch: Batch) -> None:
        medium, finished = state.medium, state.finished_nodes()
        flags = finished * np.uint8(FINISHED)
        for node_id in medium.urgent.by_node:
            flags[state.graph.rows[node_id]] |= URGENT
        columns: dict[str, NDArray[Any]] = {
            "pheromone": medium.pheromone,
            "resolution": medium.resolution,
            "flags": flags,
        }
        gone, changed = [page_name(page) for page in dropped], set[int]()
        for column, values in columns.items():
            pages = _changed_pages(self._columns.get(column, values[:0]), values)
            if pages or gone:
                self._columns[column] = values.copy()
                changed.update(pages)
                batch.set(
                    self.prefix + column,
                    {page_name(n): to_bytes(values[_rows(n)]) for n in pages},
                )
            batch.add_many("HDEL", self.prefix + column, gone)
        self._write_peaks(state, sorted(changed), gone, batch)

    def _write_peaks(self, state: State, pages: list[int], gone: list[str], batch: Batch) -> None:
        medium, count = state.medium, len(state.graph.nodes)
        rows: Rows | slice = slice(None)
        if len(pages) < _page_count(count):
            whole = np.add.outer(np.array(pages, np.intp) * PAGE_NODES, np.arange(PAGE_NODES))
            rows = whole[whole < count]
        levels = np.array([medium.pheromone[rows], medium.damped(rows)])
        levels = np.concatenate([levels, levels * ~state.finished_nodes()[rows]])
        peaks = np.maximum.reduceat(levels, np.arange(len(pages)) * PAGE_NODES, axis=1)
        names = [page_name(page) for page in pages]
        # Negated, so that a rising range gives the hottest and then the earliest.
        for kind, scores in zip(_PEAKS, (0.0 - peaks).tolist(), strict=True):
            batch.add_many("ZADD", self.prefix + kind, [*chain(*zip(scores, names, strict=True))])
            batch.add_many("ZREM", self.prefix + kind, gone)


def _rows(page: int) -> slice:
    return slice(page * PAGE_NODES, (page + 1) * PAGE_NODES)


def _changed_pages(old: NDArray[Any], new: NDArray[Any]) -> list[int]:
    shared = min(len(old), len(new))
    differs = old[:shared] != new[:shared]
    pages = set[int]()
    if differs.any():
        starts = np.arange(0, shared, PAGE_NODES)
        pages.update(np.logical_or.reduceat(differs, starts).nonzero()[0].tolist())
    if len(old) != len(new):
        pages.update(range(shared // PAGE_NODES, _page_count(len(new))))
    return sorted(pages)
