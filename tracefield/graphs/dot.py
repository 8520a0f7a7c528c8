"""DOT: nodes wherever they appear, edge chains, and edges to whole subgraphs. Ports are dropped."""

from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tracefield.graphs.builder import GraphBuilder
from tracefield.graphs.grammar import parse_file

if TYPE_CHECKING:
    from lark import Token

Members = dict[str, None]  # a set that keeps its order


class _Group(NamedTuple):
    """An edge's end. A subgraph that is opened again has more members than it mentions."""

    mentioned: Members
    members: Members


def read_dot(path: Path, encoding: str | None, graph: GraphBuilder) -> None:
    parse_file(path, encoding, "DOT", _Actions(graph), graph)


class _Actions:
    """One method for each rule of dot.lark. A statement gives the nodes that it mentions."""

    def __init__(self, graph: GraphBuilder) -> None:
        self._graph = graph
        self._subgraphs: dict[str, Members] = {}
        self._place = ""

    def id(self, tokens: list["Token"]) -> str:
        self._place = f"line {tokens[0].line}"
        if tokens[0].type == "QUOTED":
            return "".join(each[1:-1].replace("\\\n", "").replace('\\"', '"') for each in tokens)
        return tokens[0][1:-1] if tokens[0].type == "HTML" else str(tokens[0])

    def node(self, name_and_ports: list[str]) -> str:
        self._graph.add_node(name_and_ports[0], self._place)
        return name_and_ports[0]

    def nodes(self, names: list[str]) -> _Group:
        members = dict.fromkeys(names)
        return _Group(members, members)

    def attribute(self, name_and_value: list[str]) -> str:
        return name_and_value[0]

    def attributes(self, names: list[str]) -> list[str]:
        return names

    def setting(self, parts: list[Any]) -> Members:
        return {}

    def chain(self, parts: list[Any]) -> Members:
        *groups, attributes = parts
        self._graph.attributes.update(attributes or ())
        for sources, targets in pairwise(group.members for group in groups):
            # Two short subgraphs can stand for a vast number of edges.
            self._graph.check_room(edges=len(sources) * len(targets))
            for source in sources if targets else ():
                ends = [source] * (2 * len(targets))
                ends[1::2] = targets
                self._graph.add_edges(ends, lambda position: self._place)
        return self.body([group.mentioned for group in groups])

    def body(self, statements: list[Members]) -> Members:
        return dict.fromkeys(name for statement in statements for name in statement)

    def subgraph(self, parts: list[Any]) -> _Group:
        name, mentioned = parts[0], parts[-1]
        members = {} if name is None else self._subgraphs.setdefault(name, {})
        members |= mentioned
        return _Group(mentioned, members)

    def graph(self, parts: list[Any]) -> None:
        self._graph.directed |= getattr(parts[0], "type", None) == "DIGRAPH"
        self._subgraphs.clear()
