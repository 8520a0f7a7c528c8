"""A first row that was read as an edge, and that only the whole graph can show to be a header."""

import re

import numpy as np
from numpy.typing import NDArray

from tracefield.graphs.builder import GraphBuilder, ImportedGraph
from tracefield.graphs.table_layout import Row, header_or_edge
from tracefield.texts.names import some

_NOT_IN_WORDS = re.compile(r"[\d/@]|\.\w")
_MOST_COMPARED = 1000


def check_first_row(row: Row, imported: ImportedGraph, graph: GraphBuilder) -> None:
    """A header that is read as an edge joins two words to each other, and to nothing else."""
    ends = [imported.nodes[end] for end in imported.edges[:1].flat]
    after = imported.edges[:1].max(initial=0) + 1
    others = imported.nodes[after : after + _MOST_COMPARED]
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
