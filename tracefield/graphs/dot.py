"""DOT: nodes wherever they appear, edge chains, and edges to whole subgraphs. Ports are dropped."""

from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tracefield.graphs.builder import GraphBuilder
from tracefield.graphs.grammar import parse_file

if TYPE_CHECKING:
    from lark import Token

Members = dict[str, None]  # a set that keeps its order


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

    def nodes(self, names: list[str]) -> Members:
        return dict.fromkeys(names)

    def attribute(self, name_and_value: list[str]) -> str:
        return name_and_value[0]

    def attributes(self, names: list[str]) -> list[str]:
        return names

    def setting(self, parts: list[Any]) -> Members:
        return {}

    def chain(self, parts: list[Any]) -> Members:
        *groups, attributes = parts
        for sources, targets in pairwise(groups):
            self._graph.attributes.update(attributes or ())
            # Two short subgraphs can stand for a vast number of edges.
            self._graph.check_room(edges=len(sources) * len(targets))
            for source in sources if targets else ():
                ends = [source] * (2 * len(targets))
                ends[1::2] = targets
                self._graph.add_edges(ends, lambda position: self._place)
        return groups[0] if len(groups) == 1 else self.body(groups)

    def body(self, statements: list[Members]) -> Members:
        members: Members = {}
        # A subgraph that is opened many times gives the same set each time: take it once.
        for statement in {id(each): each for each in statements}.values():
            members |= statement
        return members

    def subgraph(self, parts: list[Any]) -> Members:
        name, members = parts[0], parts[-1]
        # Opening a named subgraph again adds to it.
        known = {} if name is None else self._subgraphs.setdefault(name, {})
        known |= members
        return known

    def graph(self, parts: list[Any]) -> None:
        self._graph.directed |= getattr(parts[0], "type", None) == "DIGRAPH"
        self._subgraphs.clear()
