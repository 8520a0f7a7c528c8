"""Rows that were read as edges, and that only the whole graph can show to be something else."""

import re

import numpy as np
from numpy.typing import NDArray

from tracefield.graphs.builder import GraphBuilder, ImportedGraph
from tracefield.graphs.delimiters import COMMENT_MARKS
from tracefield.graphs.table_layout import Row, header_or_edge
from tracefield.texts.names import some

_NOT_IN_WORDS = re.compile(r"[\d/@]|\.\w")
_MOST_COMPARED = 1000


def check_first_row(row: Row, imported: ImportedGraph, graph: GraphBuilder) -> None:
    """A header that is read as an edge joins two words to each other, and to nothing else."""
    ends, others = imported.nodes[:2], imported.nodes[2:_MOST_COMPARED]
    if ends != row.cells[:2] or not others:
        return
    is_apart = _are_apart(imported.edges)
    if not is_apart[0]:
        return
    if all(map(_is_words, ends)) and _stands_out(ends, others, is_apart[1:]):
        raise header_or_edge(row, graph, ", as its ends are in no other row")
    imported.ignored.insert(
        0, f"Took {some(ends)} in line {row.line} as an edge; if not, give --header."
    )


def check_marked_rows(imported: ImportedGraph, graph: GraphBuilder) -> None:
    """In an edge list, `#general ann` is an edge, but `#ann bo` may be one commented out."""
    nodes, edges = imported.nodes, imported.edges
    marked = [row for row, name in enumerate(nodes) if name[0] in COMMENT_MARKS]
    if not marked:
        return
    is_marked = np.isin(edges, marked)
    if is_marked[:, 1].any() or 2 * is_marked[:, 0].sum() > len(edges):
        return
    names = set(nodes)
    suspects = edges[is_marked[:, 0]].tolist(), _are_apart(edges)[is_marked[:, 0]]
    for (source, target), is_apart in zip(*suspects, strict=True):
        if is_apart or nodes[source][1:] in names:
            raise graph.refusal(
                "",
                f"the row {some([nodes[source], nodes[target]])} could be an edge or a comment; "
                "for an edge, name the separator with --delimiter (such as space), and for a "
                f"comment, put a space after the {nodes[source][0]}",
            )


def _are_apart(edges: NDArray[np.int32]) -> NDArray[np.bool_]:
    """By edge, whether neither of its ends has another edge."""
    degrees = np.bincount(edges.ravel())
    return np.asarray(degrees[edges[:, 0]] + degrees[edges[:, 1]] == 2)


def _stands_out(ends: list[str], others: list[str], others_apart: NDArray[np.bool_]) -> bool:
    if len({(len(name), _case(name)) for name in ends + others}) == 1:
        return False  # Codes, such as a to z or those of airports.
    if set(map(_case, ends)).isdisjoint(map(_case, others)):
        return True
    if len(others_apart) < 2:
        return False
    return not any(map(_is_words, others)) or bool(others_apart.mean() < 0.5)


def _is_words(name: str) -> bool:
    return name[0].isalpha() and not _NOT_IN_WORDS.search(name)


def _case(name: str) -> tuple[bool, bool]:
    return name[0].isupper(), name[0].islower()
