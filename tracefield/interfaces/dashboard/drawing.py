"""Which part of a medium is drawn, and how each of its nodes is marked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tracefield.core.arrays import Floats
from tracefield.core.medium import MediumState
from tracefield.core.state import State
from tracefield.projections.levels import GraphPart, NodeLevel, Pages

# Past this many nodes a picture says nothing, and a browser lays it out slowly.
_MOST_WHOLE = 500
_PART_NODES = 240
_MOST_EDGES = 10_000
_FOCUS_NEIGHBOURS = 40
_MOST_OF_EACH_MARK = 40
# A node is marked as resolved while its level is damped by this share or more.
_RESOLVED_SHARE = 0.25


@dataclass(slots=True)
class DrawnNode:
    """It is "finished" by a claim, for good, and "resolved" by a trace, until that fades."""

    id: str
    level: float
    status: Literal["open", "resolved", "finished"]
    urgent: bool
    holder: str | None


@dataclass(slots=True)
class Drawing:
    """`edges` is pairs of positions in `nodes`, flattened. The first two counts are the whole
    graph's. `hottest_count` of the nodes are there for their level; the rest are marked or chosen.
    """

    node_count: int
    edge_count: int
    hottest_count: int
    nodes: list[DrawnNode]
    edges: list[int]


def drawn_count(node_count: int) -> int:
    return node_count if node_count <= _MOST_WHOLE else _PART_NODES


def _worth_drawing(
    medium: MediumState, damped: Floats, count: int, held: list[int], urgent: list[int]
) -> list[int]:
    """The `count` hottest, and marked nodes besides: work on a node is what cools it."""
    rows: list[int] = np.argsort(-damped, kind="stable")[:count].tolist()
    resolved = medium.resolution * medium.config.resolution_damping >= _RESOLVED_SHARE
    for marked in (held, urgent, np.flatnonzero(resolved)):
        own = np.sort(np.asarray(marked, np.intp))
        rows += own[np.argsort(-medium.pheromone[own], kind="stable")[:_MOST_OF_EACH_MARK]].tolist()
    return list(dict.fromkeys(rows))


def projected_part(pages: Pages, count: int, holders: Mapping[str, str]) -> GraphPart:
    held = [place for place, node_id in enumerate(pages.ids) if node_id in holders]
    return pages.part(_worth_drawing(pages.medium, pages.damped, count, held, pages.urgent()))


def replayed_part(state: State, holders: Mapping[str, str], focus: str | None) -> GraphPart:
    """What a projection would give, but with the node in focus and some of its neighbours."""
    medium, graph, finished = state.medium, state.graph, state.finished_nodes()
    damped, ids = medium.damped(), graph.nodes
    held = [graph.rows[resource] for resource in holders if resource in graph.rows]
    urgent = [graph.rows[node_id] for node_id in medium.urgent.by_node]
    rows = _worth_drawing(medium, damped, drawn_count(len(ids)), held, urgent)
    if (row := graph.rows.get(focus or "")) is not None and row not in rows:
        rows = list(dict.fromkeys([*rows, row, *graph.neighbours(row)[:_FOCUS_NEIGHBOURS]]))
    nodes = [
        NodeLevel(
            ids[row],
            medium.pheromone.item(row),
            medium.resolution.item(row),
            damped.item(row),
            ids[row] in medium.urgent.by_node,
            finished.item(row),
        )
        for row in rows
    ]
    is_shown = np.zeros(len(ids), np.bool_)
    is_shown[rows] = True
    edges = graph.edges()
    inside = edges[is_shown[edges].all(axis=1)].tolist()
    return GraphPart(nodes, [(ids[a], ids[b]) for a, b in inside], len(ids), len(edges), state.time)


def draw(part: GraphPart, holders: Mapping[str, str], damping: float) -> Drawing:
    def drawn(node: NodeLevel) -> DrawnNode:
        if node.finished:
            return DrawnNode(node.id, 0.0, "finished", False, None)
        is_resolved = node.resolution * damping >= _RESOLVED_SHARE
        status: Literal["open", "resolved"] = "resolved" if is_resolved else "open"
        return DrawnNode(node.id, node.damped, status, node.urgent, holders.get(node.id))

    # In an order that levels do not change, since the layout starts from it.
    nodes = sorted(map(drawn, part.nodes), key=lambda node: node.id)
    position = {node.id: place for place, node in enumerate(nodes)}
    ends = np.array([position[end] for edge in part.edges for end in edge], np.intp)
    edges = ends.reshape(-1, 2)
    if len(edges) > _MOST_EDGES:
        # Those of nodes with few edges say the most about where a node belongs.
        edges = edges[np.argsort(np.bincount(ends)[edges].min(axis=1), kind="stable")[:_MOST_EDGES]]
    counts = part.node_count, part.edge_count, drawn_count(part.node_count)
    return Drawing(*counts, nodes, edges.ravel().tolist())
