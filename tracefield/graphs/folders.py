"""A folder as a graph: the imports of its Python files, or its tree."""

import posixpath
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from tracefield.graphs.builder import GraphBuilder
from tracefield.graphs.python_source import read_python
from tracefield.texts.folders import list_folder
from tracefield.texts.names import counted, some

_ROOT = "."


def read_folder(
    folder: Path, format: str | None, include: Sequence[str] | None, graph: GraphBuilder
) -> str:
    """Read the folder, and return the format that it was read as."""
    listing = list_folder(folder, include)
    by_reason = defaultdict(list)
    for path, reason in listing.skipped:
        by_reason[reason].append(path)
    for reason, paths in by_reason.items():
        graph.ignored.append(f"Ignored {counted(len(paths), 'path')} ({reason}): {some(paths, 3)}.")

    if format is None:
        format = "python" if any(file.endswith(".py") for file in listing.files) else "tree"
    if format == "python":
        read_python(folder, listing.files, graph)
    else:
        for path in sorted(listing.folders + listing.files):
            graph.add_edge(posixpath.dirname(path) or _ROOT, path, "")
    return format
