import json

import networkx as nx
import pytest

from tracefield.core.errors import InvalidInput
from tracefield.graphs import read_graph, write_graph

NODES = ["007", " a  b ", "<&\"'>", "東京\\", "0", "lone"]
SNAPSHOT = {
    "time": 2.5,
    "nodes": NODES,
    "edges": [NODES[0:2], NODES[1:3], NODES[3:5]],
    "pheromone": {"007": 0.1 + 0.2},
    "resolution": {"lone": 1e-7},
}


@pytest.mark.parametrize("name", ["m.graphml", "m.json"])
@pytest.mark.parametrize("snapshot", [SNAPSHOT, {**SNAPSHOT, "nodes": [], "edges": []}])
def test_what_is_written_reads_back_the_same(tmp_path, name, snapshot):
    write_graph(snapshot, tmp_path / name)
    graph = read_graph(tmp_path / name)
    assert graph.nodes == snapshot["nodes"]
    assert [[graph.nodes[end] for end in edge] for edge in graph.edges] == snapshot["edges"]


@pytest.mark.parametrize(
    ("format", "load"),
    [
        ("graphml", nx.read_graphml),
        ("node-link", lambda path: nx.node_link_graph(json.loads(path.read_bytes()))),
    ],
)
def test_networkx_sees_the_exact_levels(tmp_path, format, load):
    write_graph(SNAPSHOT, tmp_path / "medium", format)
    graph = load(tmp_path / "medium")
    assert graph.graph["time"] == 2.5
    assert graph.nodes["007"] == {"pheromone": 0.1 + 0.2, "resolution": 0}
    assert graph.nodes["lone"] == {"pheromone": 0, "resolution": 1e-7}


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "m.graphml"
    path.write_text("old")
    with pytest.raises(InvalidInput, match="write JSON"):
        write_graph({**SNAPSHOT, "nodes": [*NODES, "\uffff"]}, path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize("name", ["m.csv", "missing/m.json"])
def test_an_unusable_path_is_refused(tmp_path, name):
    with pytest.raises(InvalidInput, match="cannot write"):
        write_graph(SNAPSHOT, tmp_path / name)
