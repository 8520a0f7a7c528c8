"""The operations of a medium that change its graph."""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tracefield.client.calls import Call
from tracefield.client.handles import Handle
from tracefield.core import checks, limits
from tracefield.core.arrays import to_bytes
from tracefield.core.errors import InvalidInput, LimitExceeded, NotFound
from tracefield.core.events import GraphAdded, GraphRemoved
from tracefield.core.forks import fork_guard
from tracefield.core.graph import Graph
from tracefield.core.nearest import suggestion
from tracefield.core.state import State
from tracefield.transport.modes import Bound, Mode, operation
from tracefield.transport.steps import Steps, work

if TYPE_CHECKING:
    from tracefield.graphs import ImportedGraph

Pairs = Iterable[Sequence[str]]

ADD_THE_NODE = "add it with add_node or `tracefield graph add`, or import a graph"


@dataclass(frozen=True, slots=True)
class GraphImport:
    """What the input held, whether any of it was new, and what was dropped or could not be read."""

    format: str
    nodes: int
    edges: int
    changed: bool
    ignored: list[str]
    problems: list[str]


def find_node(graph: Graph, node_id: str, where: str) -> int:
    row = graph.rows.get(node_id)
    if row is None:
        hint = suggestion(node_id, graph.nodes, ADD_THE_NODE)
        raise NotFound(f"no node {checks.shown(node_id)} in {where}; {hint}")
    return row


class Topology(Bound[Mode]):
    def __init__(self, handle: Handle, mode: Mode) -> None:
        self._handle = handle
        self._mode: Mode = mode

    @operation
    def add_node(self, node_id: str, idempotency_key: str | None = None) -> Steps[None]:
        """Add a node, unless it exists."""
        return self._add(GraphAdded(None, [checks.name("node_id", node_id)], b""), idempotency_key)

    @operation
    def add_nodes(self, node_ids: Iterable[str], idempotency_key: str | None = None) -> Steps[None]:
        """Add nodes, all or none."""
        node_ids = checks.drawn("node_ids", node_ids, limits.GRAPH_NODES)
        nodes = yield from work(lambda: _checked_nodes(node_ids))
        yield from self._add(GraphAdded(None, nodes, b""), idempotency_key)

    @operation
    def add_edge(self, a: str, b: str, idempotency_key: str | None = None) -> Steps[None]:
        """Join two nodes, creating those that are missing."""
        return self._add(_graph_of([(a, b)]), idempotency_key)

    @operation
    def add_edges(self, pairs: Pairs, idempotency_key: str | None = None) -> Steps[None]:
        """Join each pair of nodes, all or none."""
        pairs = checks.drawn("pairs", pairs, limits.GRAPH_EDGES)
        yield from self._add((yield from work(lambda: _graph_of(pairs))), idempotency_key)

    @operation
    def import_graph(
        self, /, source: Any, *, idempotency_key: str | None = None, **options: Any
    ) -> Steps[GraphImport]:
        """Add a graph file, a source folder or a networkx graph, all or nothing.

        The options are `tracefield.graphs.read_graph`'s. A repeat appends nothing.
        """

        def read() -> tuple["ImportedGraph", GraphAdded]:
            with fork_guard:
                from tracefield.graphs import read_graph

            graph = read_graph(source, **options)
            return graph, GraphAdded(None, graph.nodes, to_bytes(graph.edges))

        graph, event = yield from work(read)
        is_known = yield from self._handle.read(
            lambda state: state.graph.has(graph.nodes, graph.edges), slow=True
        )
        if not is_known:
            yield from self._add(event, idempotency_key)
        counts = len(graph.nodes), len(graph.edges)
        return GraphImport(graph.format, *counts, not is_known, graph.ignored, graph.problems)

    @operation
    def remove_node(self, node_id: str, idempotency_key: str | None = None) -> Steps[None]:
        """Remove a node, with its edges, levels and traces."""
        return self._remove([checks.name("node_id", node_id)], [], idempotency_key)

    @operation
    def remove_nodes(
        self, node_ids: Iterable[str], idempotency_key: str | None = None
    ) -> Steps[None]:
        """Remove nodes, all or none."""
        node_ids = checks.drawn("node_ids", node_ids, limits.GRAPH_NODES)
        nodes = yield from work(lambda: _checked_nodes(node_ids))
        yield from self._remove(nodes, [], idempotency_key)

    @operation
    def remove_edge(self, a: str, b: str, idempotency_key: str | None = None) -> Steps[None]:
        """Part two nodes, if they are joined."""
        return self._remove([], _checked_pairs([(a, b)]), idempotency_key)

    @operation
    def remove_edges(self, pairs: Pairs, idempotency_key: str | None = None) -> Steps[None]:
        """Part each pair of nodes, all or none."""
        pairs = checks.drawn("pairs", pairs, limits.GRAPH_EDGES)
        edges = yield from work(lambda: _checked_pairs(pairs))
        yield from self._remove([], edges, idempotency_key)

    def _add(self, event: GraphAdded, idempotency_key: str | None) -> Steps[None]:
        slow = len(event.nodes) + len(event.edges) > 10_000
        call = yield from work(lambda: Call(None, idempotency_key, event), quick=not slow)
        if event.nodes:
            yield from self._handle.view(lambda state: _check_room(state.graph, event), slow=slow)
            yield from self._handle.write(call, [(event, None)], slow=slow)

    def _remove(
        self, nodes: list[str], edges: list[tuple[str, str]], idempotency_key: str | None
    ) -> Steps[None]:
        event, handle = GraphRemoved(None, nodes, edges), self._handle

        def checked(state: State) -> Call:
            for node_id in [*nodes, *(end for edge in edges for end in edge)]:
                find_node(state.graph, node_id, handle.name)
            return Call(None, idempotency_key, event)

        try:
            call = yield from handle.read(checked, slow=True)
        except NotFound:
            # The nodes may be unknown because this very call has removed them before.
            call = Call(None, idempotency_key, event)
            if not (yield from handle.has_made(call)):
                raise
        if nodes or edges:
            yield from handle.write(call, [(event, None)], slow=True)


def _checked_nodes(node_ids: Iterable[str]) -> list[str]:
    listed = checks.items("node_ids", node_ids, limits.GRAPH_NODES)
    return list(dict.fromkeys(checks.name("a node id", node_id) for node_id in listed))


def _ends(pair: Any) -> tuple[str, str]:
    is_row = isinstance(pair, tuple | list) or (isinstance(pair, np.ndarray) and pair.ndim)
    if not is_row or len(pair) != 2:
        raise InvalidInput(f"an edge must be a pair of node ids, not {checks.shown(pair)}")
    a, b = pair
    if type(a) is not str or type(b) is not str:
        return checks.name("a node id", a), checks.name("a node id", b)
    return a, b


def _checked_pairs(pairs: Pairs) -> list[tuple[str, str]]:
    ends = map(_ends, checks.items("pairs", pairs, limits.GRAPH_EDGES))
    return [(checks.name("a node id", a), checks.name("a node id", b)) for a, b in ends]


def _graph_of(pairs: Pairs) -> GraphAdded:
    positions: dict[str, int] = {}
    ends = array("i")
    for a, b in map(_ends, checks.items("pairs", pairs, limits.GRAPH_EDGES)):
        ends.append(positions.setdefault(a, len(positions)))
        ends.append(positions.setdefault(b, len(positions)))
    return GraphAdded(None, _checked_nodes(list(positions)), to_bytes(np.array(ends, np.int32)))


def _check_room(graph: Graph, event: GraphAdded) -> None:
    for what, total, limit in (
        ("nodes", len(graph.nodes) + len(event.nodes), limits.GRAPH_NODES),
        ("edges", graph.edge_bound + len(event.edges) // 8, limits.GRAPH_EDGES),
    ):
        if total > limit:
            raise LimitExceeded(
                f"the graph could reach {total:,} {what}, and the limit is {limit:,}; split it "
                "over several missions"
            )
