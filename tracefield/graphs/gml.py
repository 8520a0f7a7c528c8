"""GML. Its ids are mostly serial numbers, so labels name the nodes where each has its own."""

import html
import re
from html.entities import html5
from pathlib import Path
from typing import Any, NamedTuple

from tracefield.core.checks import shown
from tracefield.graphs.builder import GraphBuilder
from tracefield.graphs.grammar import parse_file
from tracefield.texts.names import are_names

_ENTITY = re.compile(r"&#?\w{1,32};")


class _Pair(NamedTuple):
    key: str
    value: "str | list[_Pair]"
    line: int


class _Actions:
    """One method for each rule of gml.lark."""

    def pair(self, parts: list[Any]) -> _Pair:
        key, value = parts
        if isinstance(value, str):
            value = _ENTITY.sub(_character, value.strip('"'))
        return _Pair(key.lower(), str(value) if isinstance(value, str) else value, key.line)

    def start(self, pairs: list[_Pair]) -> list[_Pair]:
        return pairs

    list = start


def _character(entity: re.Match[str]) -> str:
    """By HTML's own rule, `&notes;` would start with `&not`."""
    is_known = entity[0][1] == "#" or entity[0][1:] in html5
    return html.unescape(entity[0]) if is_known else entity[0]


def read_gml(path: Path, encoding: str | None, graph: GraphBuilder) -> None:
    graphs = _blocks(parse_file(path, encoding, "GML", _Actions(), graph), "graph")
    if len(graphs) != 1:
        raise graph.refusal("", f"GML has one 'graph [ ]', not {len(graphs)}; check --format")
    content = graphs[0][1]
    graph.directed = _fields(content).get("directed") == "1"
    names = _add_nodes(content, graph)
    for place, pairs in _blocks(content, "edge"):
        fields = _fields(pairs)
        for end in ("source", "target"):
            if fields.get(end) not in names:
                raise graph.refusal(
                    place, f"the edge's {end} {shown(fields.get(end))} must be the id of a node"
                )
        graph.add_edge(names[fields["source"]], names[fields["target"]], place)
        graph.attributes.update(fields.keys() - {"source", "target", "id"})


def _add_nodes(content: list[_Pair], graph: GraphBuilder) -> dict[str, str]:
    """Add the nodes, and return the name of each id."""
    labels: dict[str, str] = {}
    places = []
    for place, pairs in _blocks(content, "node"):
        fields = _fields(pairs)
        if "id" not in fields or fields["id"] in labels:
            raise graph.refusal(place, f"a node needs its own id, not {shown(fields.get('id'))}")
        labels[fields["id"]] = fields.get("label") or fields.get("name", "")
        places.append(place)
    distinct = list(set(labels.values()))
    if len(distinct) < len(labels) or not are_names(distinct):
        if any(distinct):
            graph.ignored.append(
                "Ignored labels, as some repeat, are missing or are not one line: ids name nodes."
            )
        labels = {id: id for id in labels}
    for name, place in zip(labels.values(), places, strict=True):
        graph.add_node(name, place)
    return labels


def _blocks(pairs: list[_Pair], key: str) -> list[tuple[str, list[_Pair]]]:
    return [
        (f"line {pair.line}", pair.value)
        for pair in pairs
        if pair.key == key and isinstance(pair.value, list)
    ]


def _fields(pairs: list[_Pair]) -> dict[str, str]:
    return {pair.key: pair.value for pair in pairs if isinstance(pair.value, str)}
