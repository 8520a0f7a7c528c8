"""GraphML, streamed through expat: no tree is built, and no entity is ever expanded."""

from pathlib import Path
from typing import IO, Any
from xml.parsers import expat

from tracefield.core import limits
from tracefield.core.checks import shown
from tracefield.core.errors import InvalidInput
from tracefield.graphs.builder import GraphBuilder
from tracefield.texts.files import open_bytes, open_text, too_deep
from tracefield.texts.names import counted

_CHUNK = 2**20


def read_graphml(path: Path, encoding: str | None, graph: GraphBuilder) -> None:
    with open_bytes(path) if encoding is None else open_text(path, encoding) as file:
        _Reader(graph).read(file, path.stat().st_size)


class _Reader:
    def __init__(self, graph: GraphBuilder) -> None:
        self._graph = graph
        self._open: list[str] = []
        self._hyperedges = 0
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = lambda name: self._open.pop()
        self._parser.StartDoctypeDeclHandler = self._doctype

    def read(self, file: IO[Any], size: int) -> None:
        done = 0
        try:
            while chunk := file.read(_CHUNK):
                self._parser.Parse(chunk if done else chunk.lstrip(), False)
                done += len(chunk)
                self._graph.progress(min(done, size), size)
            self._parser.Parse(b"", True)
        except (InvalidInput, UnicodeError):
            raise
        except (expat.ExpatError, ValueError, LookupError) as error:
            # The last two are expat's answers to a declared encoding that it lacks.
            raise self._graph.refusal(
                "", f"it is cut short or not valid XML ({error}); check --format and --encoding"
            ) from None
        if self._hyperedges:
            self._graph.ignored.append(f"Ignored {counted(self._hyperedges, 'hyperedge')}.")

    def _place(self) -> str:
        return f"line {self._parser.CurrentLineNumber}"

    def _doctype(self, name: str, system: str | None, public: str | None, has_subset: int) -> None:
        if has_subset:
            raise self._graph.refusal(
                self._place(), "a DOCTYPE can declare entities that expand without bound; remove it"
            )

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        graph, tag = self._graph, name.rpartition(":")[2]
        parent = self._open[-1] if self._open else None
        # What is inside <data> belongs to other tools, whatever its elements are called.
        self._open.append("data" if parent == "data" else tag)
        if len(self._open) > limits.NESTING_DEPTH:
            raise too_deep(f"{graph.origin} {self._place()}")
        if parent is None and tag != "graphml":
            raise graph.refusal("", f"it starts with {shown(name)}, not <graphml>; check --format")
        if parent == "data":
            return
        if tag == "node":
            graph.add_node(self._required(attributes, "id"), self._place())
        elif tag == "edge":
            source, target = (self._required(attributes, end) for end in ("source", "target"))
            graph.add_edge(source, target, self._place())
            graph.directed |= attributes.get("directed") == "true"
        elif tag == "graph":
            graph.directed |= attributes.get("edgedefault") == "directed"
        elif tag == "key":
            graph.attributes.add(attributes.get("attr.name") or attributes.get("id", "data"))
        elif tag == "hyperedge":
            self._hyperedges += 1

    def _required(self, attributes: dict[str, str], name: str) -> str:
        if name not in attributes:
            raise self._graph.refusal(self._place(), f"<{self._open[-1]}> needs its {name!r}")
        return attributes[name]
