"""Graphs given as a list of nodes and a list of edges: node-link documents and networkx objects."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from tracefield.core.checks import shown
from tracefield.graphs.builder import GraphBuilder
from tracefield.texts.names import find_key, plain, some

_NODE_LISTS = ("nodes", "vertices")
_EDGE_LISTS = ("edges", "links", "arcs", "relationships", "connections", "dependencies")
_WRAPPERS = ("graph", "graphs", "elements", "data")
_NODE_IDS = ("id", "key", "nodeid", "name", "label")
_SOURCES = ("source", "from", "src", "sourceid", "fromnode", "outv")
_TARGETS = ("target", "to", "dst", "dest", "destination", "targetid", "tonode", "inv")


@dataclass
class NodeLink:
    nodes: Any
    edges: Any
    directed: bool = False


def find_node_link(document: Any) -> NodeLink | None:
    """The nodes and edges of a document, as networkx, D3, Cytoscape, vis.js or JGF lay them out."""
    if isinstance(document, list):
        edges = [each for each in document if _is_edge(each)]
        if edges:
            return NodeLink([each for each in document if not _is_edge(each)], edges)
        return find_node_link(document[0]) if len(document) == 1 else None
    if not isinstance(document, dict):
        return None
    nodes = document.get(find_key(document, _NODE_LISTS))
    # Some writers give both keys, and leave one empty.
    lists = [value for key, value in document.items() if plain(key) in _EDGE_LISTS]
    edges = next(filter(None, lists), [])
    has_edges = isinstance(edges, list) and any(map(_is_edge, edges))
    if nodes is None and has_edges:
        nodes = document.get(find_key(document, ["tasks"]), [])
    if lists and nodes is not None:
        return NodeLink(nodes, edges, document.get("directed") in (True, "true"))
    wrapper = find_key(document, _WRAPPERS)
    return None if wrapper is None else find_node_link(document[wrapper])


def read_node_link(parts: NodeLink, graph: GraphBuilder) -> None:
    graph.directed = parts.directed
    nodes = list(parts.nodes) if isinstance(parts.nodes, dict) else parts.nodes
    edges = list(parts.edges.values()) if isinstance(parts.edges, dict) else parts.edges
    if not isinstance(nodes, list) or not isinstance(edges, list):
        raise graph.refusal("", "its nodes and its edges must each be a list")
    ids = [_node_id(node, position, graph) for position, node in enumerate(nodes)]
    ends = [end for number, edge in enumerate(edges, 1) for end in _ends(edge, number, graph)]
    if positions := _positions(ends, ids):
        ids = _told_apart(ids, graph)
        ends = [ids[position] for position in positions]
    _add_nodes(ids, graph)
    names = list(map(_name, ends))
    if declared := set(map(_name, ids)):
        # A data frame with a gap in it writes the id 2 as 2.0.
        names = [name if name in declared else _without_point(name, declared) for name in names]
        if missing := [name for name in dict.fromkeys(names) if name not in declared]:
            graph.problems.append(f"Added nodes that only edges name: {some(missing)}.")
    graph.add_edges(names, lambda position: f"edge {position + 1}")


def _told_apart(ids: list[Any], graph: GraphBuilder) -> list[Any]:
    """Where edges go by position, two nodes may have one name."""
    counts = Counter(map(_name, ids))
    if repeated := [name for name, count in counts.items() if count > 1]:
        graph.ignored.append(f"Added their positions to nodes that share a name: {some(repeated)}.")
    return [f"{id} ({at})" if counts[_name(id)] > 1 else id for at, id in enumerate(ids)]


def _without_point(name: str, declared: set[str]) -> str:
    whole = name.removesuffix(".0")
    return whole if whole in declared else name


def read_networkx(source: Any, graph: GraphBuilder) -> None:
    graph.directed = source.is_directed()
    graph.check_room(len(source), source.number_of_edges())
    _add_nodes(list(source), graph)
    ends: list[str] = []
    for first, second, data in source.edges(data=True):
        ends += (_name(first), _name(second))
        graph.attributes.update(map(str, data))
    graph.add_edges(ends, lambda position: f"edge {position + 1}")
    graph.progress(len(source), len(source))


def _add_nodes(ids: list[Any], graph: GraphBuilder) -> None:
    named: dict[str, Any] = {}
    for number, id in enumerate(ids, 1):
        name, place = _name(id), f"node {number}"
        if named.setdefault(name, id) is not id and named[name] != id:
            raise graph.refusal(
                place, f"{shown(named[name])} and {shown(id)} would share one name; rename one"
            )
        graph.add_node(name, place)


def _name(id: Any) -> str:
    # JSON turns networkx's tuples into lists.
    return str(tuple(id) if isinstance(id, list) else id)


def _fields(record: dict[Any, Any]) -> dict[Any, Any]:
    """Cytoscape keeps an element's fields under "data"."""
    data = record.get("data")
    return data if isinstance(data, dict) and not find_key(record, ("id", *_SOURCES)) else record


def _is_edge(record: Any) -> bool:
    if isinstance(record, dict):
        return all(find_key(_fields(record), names) for names in (_SOURCES, _TARGETS))
    return isinstance(record, list) and len(record) in (2, 3)


def _node_id(node: Any, position: int, graph: GraphBuilder) -> Any:
    if node is None:
        raise graph.refusal(f"node {position + 1}", "it is null; remove it")
    if not isinstance(node, dict):
        return node
    fields = _fields(node)
    return fields.get(find_key(fields, _NODE_IDS), position)


def _ends(edge: Any, number: int, graph: GraphBuilder) -> list[Any]:
    ends = []
    if isinstance(edge, dict):
        fields = _fields(edge)
        keys = [find_key(fields, _SOURCES), find_key(fields, _TARGETS)]
        ends = [fields.get(key) for key in keys]
        graph.attributes.update(str(key) for key in fields if key not in keys)
    elif _is_edge(edge):
        ends = edge[:2]
        if len(edge) > 2:
            graph.attributes.add("item 3")
    # After a simulation, D3 holds whole nodes at the ends.
    ends = [end.get(find_key(end, _NODE_IDS)) if isinstance(end, dict) else end for end in ends]
    if not ends or None in ends:
        raise graph.refusal(f"edge {number}", f"{shown(edge)} needs a 'source' and a 'target'")
    return ends


def _positions(ends: list[Any], ids: list[Any]) -> list[int] | None:
    """Early D3 and networkx give an edge's ends as positions in the list of nodes."""
    numerals = {str(position): position for position in range(len(ids))}
    if not all(_numeral(end) in numerals for end in ends):
        return None
    names, declared = list(map(_numeral, ends)), set(map(_numeral, ids))
    # A data frame writes a position as 2.0 or "2", which is far likelier an id if any end is one.
    are_whole = all(type(end) is int for end in ends)
    are_ids = declared.issuperset(names) if are_whole else not declared.isdisjoint(names)
    return None if are_ids else [numerals[name] for name in names]


def _numeral(id: Any) -> str:
    return _name(id).removesuffix(".0")
