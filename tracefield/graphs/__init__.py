"""Reads the graphs that users already have, and writes a medium out with its levels."""

from tracefield.graphs.builder import ImportedGraph
from tracefield.graphs.reading import FORMATS, read_graph
from tracefield.graphs.writing import WRITE_FORMATS, write_graph

__all__ = ["FORMATS", "WRITE_FORMATS", "ImportedGraph", "read_graph", "write_graph"]
