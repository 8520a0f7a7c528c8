"""Reads the graphs that users already have."""

import os
from collections.abc import Sequence
from pathlib import Path

from tracefield.core.errors import InvalidInput
from tracefield.graphs.builder import GraphBuilder, ImportedGraph, Progress
from tracefield.graphs.folders import read_folder

__all__ = ["FORMATS", "ImportedGraph", "read_graph"]

FORMATS = ("python", "tree")


def read_graph(
    source: str | os.PathLike[str],
    *,
    format: str | None = None,
    include: Sequence[str] | None = None,
    progress: Progress | None = None,
) -> ImportedGraph:
    """Read a folder as the imports of its Python files, or as a tree."""
    if format not in (None, *FORMATS):
        raise InvalidInput(f"no format {format!r}; --format takes {', '.join(FORMATS)}")
    graph = GraphBuilder(repr(str(source)), progress)
    return graph.finish(read_folder(Path(source), format, include, graph))
