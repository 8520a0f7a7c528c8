import json

import networkx as nx
import pytest

from tracefield.core.errors import InvalidInput
from tracefield.graphs import read_graph


@pytest.mark.parametrize(
    ("body", "edges", "lone"),
    [
        ("a -> b -> c [weight=2]; d", "a~b b~c", "d"),
        ('a:out:ne -> "b":in; "a:b"', "a~b", "a:b"),
        ("subgraph cluster_x { label=X; subgraph { a -> b; c } }", "a~b", "c"),
        ("a -> { b; subgraph s { c d } } -> e", "a~b a~c a~d b~e c~e d~e", ""),
        ("subgraph s { a } b -> subgraph s { c }", "a~b b~c", ""),
        ("subgraph s { subgraph t { a } } b -> subgraph s { subgraph t { c } }", "a~b b~c", ""),
        ("a, b -> c", "a~c b~c", ""),
        ('NODE [shape=box] Edge [w=1] graph [x=y] rankdir=LR "node" -> nodes', "node~nodes", ""),
        ("// x -> y\n/* x -> y */\n# 1 x\n007 -> -1.5", "-1.5~007", ""),
        ('"a" + "b" -> "c\\\nd"; "q\\"t"', "ab~cd", 'q"t'),
        ('a [label=<<b>x -- y</b>>, url="http://x/{"] 東->é', "é~東", "a"),
    ],
)
def test_dot(read, links, body, edges, lone):
    graph = read("g.gv", f"strict digraph name {{ {body} }}")
    assert links(graph) == set(edges.split())
    assert set(graph.nodes) == set(f"{edges} {lone}".replace("~", " ").split())
    assert "direction" in graph.ignored[0]


def test_dot_says_that_it_drops_a_nodes_label(read):
    assert "'label'" in read("g.dot", 'graph { Node1 [label="main.c"] }').ignored[0]


GML = """Creator "a tool" # a comment
graph
[ node [ id 007 label "%s" _pos "1,\n2" graphics [ x 1e-05 ] ] node [ id 2 label "Z&#252;rich" ]
  node [ id n3 label "R&amp;D" ]
  edge [ source 007 target 2 ] edge [ source 007 target 2 value 1.5 ] ]"""


@pytest.mark.parametrize(
    ("label", "nodes"),
    [
        ("Köln", ["Köln", "Zürich", "R&D"]),
        ("&notes;\\", ["&notes;\\", "Zürich", "R&D"]),
        ("Zürich", ["007", "2", "n3"]),
    ],
)
def test_gml_labels_name_nodes_unless_they_repeat(read, label, nodes):
    graph = read("g.gml", GML % label)
    assert (graph.nodes, graph.edges.tolist()) == (nodes, [[0, 1]])


def test_graphml_takes_nested_graphs_and_leaves_foreign_elements(read, links):
    content = """<?xml version="1.0" encoding="ISO-8859-1"?>
    <!DOCTYPE graphml SYSTEM "graphml.dtd"><graphml><graph edgedefault="directed">
    <edge source="é" target="g::a"/><node id="é"><data key="d"><x><node id="no"/></x></data></node>
    <node id="g"><graph><node id="g::a"/></graph></node><hyperedge/></graph></graphml>"""
    graph = read("g.graphml", content.encode("latin-1"))
    assert (graph.nodes, links(graph)) == (["é", "g::a", "g"], {"g::a~é"})
    assert "hyperedge" in graph.ignored[0]


@pytest.mark.parametrize(
    "document",
    [
        {"nodes": [{"id": "a"}, {"id": "b"}], "links": [{"source": "a", "target": "b"}]},
        {"nodes": [{"name": "a"}, {"name": "b"}], "links": [{"source": 0, "target": 1}]},
        {"nodes": [{"id": "a"}, {"id": "b"}], "links": [{"source": 0, "target": 1}]},
        {"nodes": [{"name": "a"}, {"name": "b"}], "links": [{"source": 0.0, "target": "1"}]},
        {"Nodes": ["a", "b"], "links": [], "Edges": [["a", "b"]]},
        {"edges": [{"from": "a", "to": "b"}]},
        {"links": [{"source": {"id": "a"}, "target": {"id": "b"}}]},
        {"graph": {"nodes": {"a": {}, "b": {}}, "edges": [{"source": "a", "target": "b"}]}},
        {"elements": {"edges": [{"data": {"id": "e", "source": "a", "target": "b"}}]}},
        [{"data": {"id": "a"}}, {"data": {"source": "a", "target": "b"}}],
        {"tasks": [{"id": "a"}, {"id": "b"}], "dependencies": [{"from": "a", "to": "b"}]},
        [["a", "b"]],
    ],
)
def test_node_link_layouts(read, document):
    graph = read("g.json", json.dumps(document))
    assert (graph.nodes, graph.edges.tolist(), graph.format) == (["a", "b"], [[0, 1]], "node-link")


def test_an_end_outside_the_list_of_nodes_is_reported(read):
    graph = read("g.json", '{"nodes": [{"id": 2}], "edges": [{"source": 2.0, "target": "x"}]}')
    assert (graph.nodes, graph.edges.tolist()) == (["2", "x"], [[0, 1]])
    assert graph.problems == ["Added nodes that only edges name: 'x'."]


def test_numbers_that_are_ids_are_not_taken_for_positions(read, links):
    document = {"nodes": [{"id": 2}, {"id": 0}, {"id": 1}], "edges": [{"source": 0, "target": 1}]}
    assert links(read("g.json", json.dumps(document))) == {"0~1"}


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        ("gml", nx.write_gml),
        ("graphml", nx.write_graphml),
        ("edgelist", nx.write_edgelist),
        ("json", lambda graph, path: path.write_text(json.dumps(nx.node_link_data(graph)))),
    ],
)
def test_what_networkx_writes_matches_the_graph_itself(tmp_path, links, suffix, write):
    source = nx.les_miserables_graph()
    write(source, tmp_path / f"g.{suffix}")
    expected = {"~".join(sorted(edge)) for edge in source.edges}
    assert links(read_graph(tmp_path / f"g.{suffix}")) == links(read_graph(source)) == expected


def test_a_networkx_multigraph_is_simplified():
    source = nx.MultiDiGraph([(1, (0, 1)), (1, (0, 1)), (1, 1)])
    source.add_node("lone")
    graph = read_graph(source)
    assert (graph.nodes, graph.edges.tolist()) == (["1", "(0, 1)", "lone"], [[0, 1]])
    assert len(graph.ignored) == 3


def test_nodes_that_share_a_name_stay_apart_where_edges_go_by_position(read, links):
    nodes = [{"name": name} for name in ("Other", "B", "C", "Other")]
    graph = read("g.json", json.dumps({"nodes": nodes, "links": [[0, 1], [2, 3]]}))
    assert links(graph) == {"B~Other (0)", "C~Other (3)"}
    assert "'Other'" in graph.ignored[0]


def test_distinct_nodes_are_never_merged():
    with pytest.raises(InvalidInput, match="1 and '1' would share one name"):
        read_graph(nx.Graph([(1, "1")]))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.dot", "graph {\na -- ;\n}", "line 2"),
        ("g.dot", 'graph {\n"a\tb" }', "line 2: the node id"),
        ("g.gml", "graph [ node [ id 1 ]\nedge [ source 1 target 9 ] ]", "line 2: .*'9'"),
        ("g.gml", "graph [ node [ id 1 ] node [ id 1 ] ]", "its own id"),
        ("g.gml", 'graph [\nnode [ id 1 label "say \\"hi\\"" ] ]', "line 2"),
        ("g.xml", "<gexf/>", "not <graphml>"),
        ("g.graphml", "<graphml>\n<node/></graphml>", "line 2: <node> needs its 'id'"),
        ("g.json", '{"edges": [["a", "\\ud800"]]}', "edge 1: the node id"),
        ("g.json", '{"edges": [["a", "b"], {"source": "a"}]}', "edge 2: .*'target'"),
        ("g.json", '{"nodes": [{"id": 0}], "adjacency": [[{"id": 0}]]}', "no 'edges'"),
        ("g.json", '{"name": "x", "version": "1"}', "--format tasks"),
    ],
)
def test_mistakes_are_named_by_their_place(read, name, content, message):
    with pytest.raises(InvalidInput, match=message):
        read(name, content)
