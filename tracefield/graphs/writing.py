"""Writes a medium's snapshot, with its levels, in the formats that graph tools open."""

import json
import os
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from tracefield.core.checks import shown
from tracefield.core.errors import InvalidInput
from tracefield.files import Draft
from tracefield.graphs.reading import FORMAT_OF_SUFFIX
from tracefield.texts.files import as_path, quoted

Snapshot = Mapping[str, Any]

_LEVELS = ("pheromone", "resolution")
_PARTS_PER_WRITE = 10_000


def write_graph(
    snapshot: Snapshot, path: str | os.PathLike[str], format: str | None = None
) -> None:
    """Write GraphML or node-link JSON, by the path's suffix unless `format` says.

    A file already at `path` is replaced only once the new one is whole.
    """
    given = as_path(path, "path")
    chosen = FORMAT_OF_SUFFIX.get(given.suffix.lower()) if format is None else str(format).lower()
    if chosen not in _WRITERS:
        raise InvalidInput(
            f"cannot write {quoted(given)} as {shown(format or given.suffix)}; name it .graphml or "
            f".json, or give --format one of {', '.join(WRITE_FORMATS)}"
        )
    parts = _WRITERS[chosen](snapshot)
    with Draft(given) as draft:
        while chunk := "".join(islice(parts, _PARTS_PER_WRITE)):
            draft.write(chunk.encode())
        draft.keep()


def _levels(snapshot: Snapshot, node: str) -> dict[str, float]:
    return {level: float(snapshot[level].get(node, 0.0)) for level in _LEVELS}


def _graphml(snapshot: Snapshot) -> Iterator[str]:
    from xml.sax.saxutils import quoteattr

    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    for name, owner in {"time": "graph", **dict.fromkeys(_LEVELS, "node")}.items():
        yield f'<key id="{name}" for="{owner}" attr.name="{name}" attr.type="double"/>\n'
    yield f'<graph edgedefault="undirected">\n<data key="time">{float(snapshot["time"])}</data>\n'
    ids = {node: quoteattr(node) for node in snapshot["nodes"]}
    for node, id in ids.items():
        if "\ufffe" in node or "\uffff" in node:
            raise InvalidInput(f"XML cannot hold the node id {shown(node)}; write JSON instead")
        levels = _levels(snapshot, node).items()
        data = "".join(f'<data key="{name}">{level}</data>' for name, level in levels)
        yield f"<node id={id}>{data}</node>\n"
    for source, target in snapshot["edges"]:
        yield f"<edge source={ids[source]} target={ids[target]}/>\n"
    yield "</graph>\n</graphml>\n"


def _node_link(snapshot: Snapshot) -> Iterator[str]:
    document = {
        "directed": False,
        "multigraph": False,
        "graph": {"time": float(snapshot["time"])},
        "nodes": [{"id": node, **_levels(snapshot, node)} for node in snapshot["nodes"]],
        "edges": [{"source": source, "target": target} for source, target in snapshot["edges"]],
    }
    yield json.dumps(document, ensure_ascii=False)
    yield "\n"


_WRITERS = {"graphml": _graphml, "json": _node_link, "node-link": _node_link}
WRITE_FORMATS = tuple(_WRITERS)
