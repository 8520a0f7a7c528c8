"""Chooses the reader for a source."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tracefield.core.checks import shown
from tracefield.core.errors import InvalidInput
from tracefield.graphs.builder import GraphBuilder, ImportedGraph, Progress
from tracefield.graphs.documents import load_document
from tracefield.graphs.dot import read_dot
from tracefield.graphs.folders import read_folder
from tracefield.graphs.gml import read_gml
from tracefield.graphs.graphml import read_graphml
from tracefield.graphs.node_link import find_node_link, read_networkx, read_node_link
from tracefield.graphs.table import read_table
from tracefield.graphs.table_doubts import check_first_row
from tracefield.graphs.table_layout import TableOptions
from tracefield.graphs.tasks import read_tasks
from tracefield.texts.files import as_path, quoted

_FOLDER_FORMATS = ("python", "tree")
_TABLE_FORMATS = ("csv", "tsv", "edgelist")
_PARSERS = {"graphml": read_graphml, "gml": read_gml, "dot": read_dot}
# "json" and "yaml" name a syntax, and leave it to the content whether it is node-link or tasks.
FORMATS = (*_FOLDER_FORMATS, *_TABLE_FORMATS, *_PARSERS, "node-link", "tasks", "json", "yaml")

FORMAT_OF_SUFFIX = {
    ".csv": "csv",
    **dict.fromkeys((".tsv", ".tab"), "tsv"),
    **dict.fromkeys((".edgelist", ".edges", ".edge", ".el", ".ncol", ".txt"), "edgelist"),
    **dict.fromkeys((".graphml", ".xml"), "graphml"),
    ".gml": "gml",
    **dict.fromkeys((".dot", ".gv"), "dot"),
    **dict.fromkeys((".json", ".cyjs"), "json"),
    **dict.fromkeys((".yaml", ".yml"), "yaml"),
}
# An empty medium is exported in these. Elsewhere, finding nothing suggests the wrong file.
_MAY_BE_EMPTY = ("graphml", "node-link")


def read_graph(
    source: Any,
    *,
    format: str | None = None,
    source_column: str | int | None = None,
    target_column: str | int | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    include: Sequence[str] | None = None,
    progress: Progress | None = None,
) -> ImportedGraph:
    """Read a file, a folder or a networkx graph, whole or not at all.

    A column is a name or a position from 1. The default encoding is UTF-8, or the one that
    GraphML declares. `include` lists the sub-paths of a folder to read. `progress(done, total)`
    counts a folder's source files, or a file's bytes or characters.
    """
    table = TableOptions(source_column, target_column, header, delimiter)
    if hasattr(source, "is_directed"):
        graph = GraphBuilder("the networkx graph", progress)
        _check_options("networkx", table, include)
        read_networkx(source, graph)
        return graph.finish("networkx")

    path = as_path(source, "source, unless it is a networkx graph,")
    graph = GraphBuilder(quoted(path), progress)
    format = _choose_format(path, format)
    _check_options(format or "folder", table, include)
    unconfirmed = None
    if format is None or format in _FOLDER_FORMATS:
        format = read_folder(path, format, include, graph)
    elif format in _TABLE_FORMATS:
        unconfirmed = read_table(path, format, table, encoding, graph).unconfirmed
    elif format in _PARSERS:
        _PARSERS[format](path, encoding, graph)
    else:
        format = _read_document(path, format, encoding, graph)

    imported = graph.finish(format)
    if not imported.nodes and format not in _MAY_BE_EMPTY:
        raise graph.refusal(
            "", f"no nodes found when read as {format}; check the path and --format"
        )
    if unconfirmed:
        check_first_row(unconfirmed, imported, graph)
    return imported


def _choose_format(path: Path, format: str | None) -> str | None:
    """None for a folder whose content is to decide."""
    if not os.path.exists(path):
        raise InvalidInput(f"no file or folder {quoted(path)}; check the path")
    is_folder = os.path.isdir(path)
    if format is None and is_folder:
        return None
    chosen = FORMAT_OF_SUFFIX.get(path.suffix.lower()) if format is None else str(format).lower()
    fitting = [each for each in FORMATS if (each in _FOLDER_FORMATS) == is_folder]
    if chosen not in fitting:
        cause = "its name does not tell the format" if format is None else f"not as {shown(format)}"
        raise InvalidInput(
            f"cannot read {quoted(path)}: {cause}; give --format one of {', '.join(fitting)}"
        )
    return chosen


def _check_options(format: str, table: TableOptions, include: Sequence[str] | None) -> None:
    if table != TableOptions() and format not in _TABLE_FORMATS:
        raise InvalidInput(
            "--source-column, --target-column, --header/--no-header and --delimiter are for "
            f"tables, and this is read as {format}; leave them out, or give --format csv"
        )
    if include is not None and format not in ("folder", *_FOLDER_FORMATS):
        raise InvalidInput(f"include is for folders, and this is read as {format}; leave it out")


def _read_document(path: Path, format: str, encoding: str | None, graph: GraphBuilder) -> str:
    named_json = FORMAT_OF_SUFFIX.get(path.suffix.lower()) == "json"
    is_yaml = format == "yaml" or (format == "tasks" and not named_json)
    document = load_document(path, is_yaml, encoding)
    parts = None if format == "tasks" else find_node_link(document)
    if parts is not None:
        read_node_link(parts, graph)
    elif format == "node-link":
        raise graph.refusal("", "it has no 'edges' or 'links'; for a task list give --format tasks")
    else:
        read_tasks(document, format == "tasks", graph)
    size = path.stat().st_size
    graph.progress(size, size)
    return "tasks" if parts is None else "node-link"
