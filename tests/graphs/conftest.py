import pytest

from tracefield.graphs import read_graph


@pytest.fixture
def read(tmp_path):
    """Save the content under a name, and read it as a graph."""

    def read(name, content, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_graph(path, **options)

    return read


@pytest.fixture
def folder(tmp_path):
    """Make a folder from {relative path: content}."""

    def folder(files, name="repo"):
        for relative, content in files.items():
            path = tmp_path / name / relative
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content, "utf-8")
        return tmp_path / name

    return folder


@pytest.fixture
def links():
    """A graph's edges as a set of "a~b", with the ends in alphabetical order."""
    return lambda graph: {
        "~".join(sorted(graph.nodes[end] for end in edge)) for edge in graph.edges
    }
