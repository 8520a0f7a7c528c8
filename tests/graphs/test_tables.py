import csv
import io

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tracefield.core import limits
from tracefield.core.errors import InvalidInput, LimitExceeded

SAME_GRAPH = {
    "usual names": "source,target\nann,bo\nbo,cy\n",
    "any case and position": "Weight,TARGET,Source\n1,bo,ann\n2,cy,bo\n",
    "gremlin": "~id,~from,~to\n1,ann,bo\n2,bo,cy\n",
    "neo4j": ":TYPE,:START_ID(P),:END_ID(P)\nk,ann,bo\nk,bo,cy\n",
    "src and dst": "n,src,dst\n1,ann,bo\n2,bo,cy\n",
    "numbered": "id,id_1,id_2\n1,ann,bo\n2,bo,cy\n",
    "longer names": "Airline,Source airport,Destination airport\nx,ann,bo\nx,bo,cy\n",
    "times beside ends": "start,end,from,to\n1,2,ann,bo\n3,4,bo,cy\n",
    "dates beside ends": "valid_from,valid_to,person1,person2\n1,2,ann,bo\n3,4,bo,cy\n",
    "source as provenance": "source,from,to\nweb,ann,bo\nweb,bo,cy\n",
    "pandas index": ",source,target\n0,ann,bo\n1,bo,cy\n",
    "a column called #": "#,source,target\n#1,ann,bo\n#2,bo,cy\n",
    "no header": "ann,bo\nbo,cy\n",
    "no header, weights": "ann,bo,1\nbo,cy,2\n",
    "some weights": "ann,bo,1\nbo,cy\n",
    "semicolons, decimal commas": "ann;bo;1,5\nbo;cy;2,5\n",
    "tabs": "source\ttarget\nann\tbo\nbo\tcy\n",
    "pipes": "ann|bo\nbo|cy\n",
    "padding": "source , target\n ann , bo\nbo, cy \n",
    "byte-order mark": "\ufeffsource,target\nann,bo\nbo,cy",
    "CR": "source,target\rann,bo\rbo,cy\r",
    "CRLF and blank rows": "\r\nsource,target\r\n\r\nann,bo\r\n,\r\nbo,cy\r\n\r\n",
    "title": "Who knows whom\nExported 1 May, by hand\n\nsource,target\nann,bo\nbo,cy\n",
    "padded title": "Links from A to B,,\n,,\nsource,target,w\nann,bo,1\nbo,cy,1\n",
    "padded title of one word": "Links,,\n,,\nann,bo,1\nbo,cy,1\n",
    "a span of dates": "From,2024-01,To,2024-02\n,,,\nSource,Target,n,\nann,bo,3,\nbo,cy,4,\n",
    "a span, no header": "From:,May 2024,To:,1 June\nann,bo,3,4\nbo,cy,4,5\n",
    "a title that names a node": "Owner,ann\nsource,target\nann,bo\nbo,cy\n",
    "totals": "source,target,n\nann,bo,1\nSubtotal,,1\nbo,cy,2\n,Grand Total:,3\n",
    "a count": "source,target\nann,bo\nbo,cy\nTOTAL,2\n",
    "title, no header": "Who knows whom\nann,bo\nbo,cy\n",
    "Excel's separator line": "sep=;\nsource;target\nann;bo\nbo;cy\n",
    "separator line, no header": "sep=,\nann,bo\nbo,cy\n",
    "pasted from Markdown": "```csv\nann,bo\nbo,cy\n```\n",
    "comments": "# made by, hand\nann,bo\n# more, below\nbo,cy\n",
    "commented header": "# w,source,target\n1,ann,bo\n1,bo,cy\n",
    "two files joined": "source,target\nann,bo\nsource,target\nbo,cy\n",
    "a note over two lines": 'source,target,note\nann,bo,"x\ny"\nbo,cy,z\n',
}


@pytest.mark.parametrize("content", SAME_GRAPH.values(), ids=SAME_GRAPH)
def test_a_table_gives_the_same_graph_however_it_is_saved(read, links, content):
    graph = read("g.csv", content)
    assert sorted(graph.nodes) == ["ann", "bo", "cy"]
    assert links(graph) == {"ann~bo", "bo~cy"}


@pytest.mark.parametrize(
    "content",
    [
        "1 2\n2 3\n",
        "# Directed graph, from a crawl\n# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n",
        "% sym unweighted\n% 2 3 3\n1 2 \n2\t3\n",
        "1 2 {'weight': 1, 'kind': 'a'}\n2 3 {}\n",
        "  1   2 0.5\n2 3 # the last\n",
        "Edges of the test graph\n1 2\n2 3\n",
        "Roads from north to south\n1 2\n2 3\n",
        "#source target\n1 2\n2 3\n",
        "source target\n1 2\n2 3\n",
        "left right\n1 2\n2 3\n",
        "1,2\n2,3\n",
        "1 -> 2\n2 -> 3\n",
    ],
)
def test_edge_lists(read, links, content):
    graph = read("g.edgelist", content)
    assert (graph.nodes, links(graph)) == (["1", "2", "3"], {"1~2", "2~3"})


@pytest.mark.parametrize(
    ("content", "nodes"),
    [
        ('007,NA\n7,"Lee, Kim"\n1e3,null\n', ["007", "NA", "7", "Lee, Kim", "1e3", "null"]),
        ("#ops,#dev\n#dev,#qa\n", ["#ops", "#dev", "#qa"]),
        ("node1,node2\nnode3,node4\n", ["node1", "node2", "node3", "node4"]),
        ("n0,n5\nn1,n2\nn7,n8\n", ["n0", "n5", "n1", "n2", "n7", "n8"]),
        ("a,b\nc,d\nu,v\nx,y\n", ["a", "b", "c", "d", "u", "v", "x", "y"]),
        ("go,from\nfrom,to\n", ["go", "from", "to"]),
        ("Hall,Attic\nRoom 1,Room 2\n", None),
        ("Flows\nsource,target\nsource,sink\n", ["source", "sink"]),
        ("source,target\na,b\nlonely,\n,alone\n", ["a", "b", "lonely", "alone"]),
        ("lonely,\na,b\nb,c\n", ["lonely", "a", "b", "c"]),
        ("total,sum\ntotals,total\n", ["total", "sum", "totals"]),
        ("New York,Los Angeles\nSan Juan,Las Vegas\n", None),
    ],
)
def test_ids_stay_as_typed_and_no_row_is_lost(read, content, nodes):
    assert read("g.csv", content).nodes == (nodes or content.replace("\n", ",").split(",")[:-1])


def test_it_says_what_it_ignored(read):
    graph = read("g.csv", "My links\nsource,target,weight\na,b,1\nb,a,1\nc,c,1\n")
    assert (graph.nodes, graph.edges.tolist()) == (["a", "b", "c"], [[0, 1]])
    assert graph.edges.dtype == np.int32
    for words in ("'My links'", "'weight'", "1 self-loop", "1 repeated edge"):
        assert words in " ".join(graph.ignored)


@pytest.mark.parametrize(
    ("content", "flag", "options", "nodes"),
    [
        ("person,friend\nann,bo\n", "--no-header", {"header": True}, ["ann", "bo"]),
        ("user,item\na,b\n", "--header", {"header": False}, ["user", "item", "a", "b"]),
        (
            "n,x,y\n1,a,b\n",
            "--source-column",
            {"source_column": "X", "target_column": 3},
            ["a", "b"],
        ),
        (
            '"from" "to"\n"1" 5 7\n"2" 7 5\n',
            "--source-column",
            {"source_column": 2, "target_column": 3},
            ["5", "7"],
        ),
        ("a,b\nsrc,target\nb,a\n", "--no-header", {"header": False}, ["a", "b", "src", "target"]),
        ("Calls,,\nwho,whom,n\na,b,1\n", "--source-column", {"header": True}, ["a", "b"]),
        ("a, b;c, d\n", "--delimiter", {"delimiter": ";"}, ["a, b", "c, d"]),
        ("é,b\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, ["é", "b"]),
        ("é,b\n".encode("utf-16"), "--encoding", {"encoding": "utf-16"}, ["é", "b"]),
        ("a,b\n".encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}, ["a", "b"]),
    ],
)
def test_an_ambiguous_file_names_the_flag_that_settles_it(read, content, flag, options, nodes):
    with pytest.raises(InvalidInput, match=flag):
        read("g.csv", content)
    assert read("g.csv", content, **options).nodes == nodes


@pytest.mark.parametrize(
    "content",
    [
        "Quelle;Ziel\na;b\n",
        "boss,report\nann,bo\nbo,cy\n",
        "Mentor,Mentee,Since\nAnn,Bo,May\nAnn,Cy,June\n",
        "importer,imported\na/x.py,a/y.py\nb/x.py,b/y.py\n",
        "起点,终点\n北京市,上海\n上海,广州\n",
        "Team,\n,\nwho,whom\nann,bo\nbo,cy\n",
        "Team,\nwho,whom\nann,bo\nbo,cy\n",
        "My team\n\nwho,whom\nann,bo\nbo,cy\n",
    ],
)
def test_a_header_of_unusual_words_is_asked_about(read, content):
    with pytest.raises(InvalidInput, match="in no other row; say with --header or --no-header"):
        read("g.csv", content)
    rows = [line.replace(";", ",").split(",") for line in content.splitlines()]
    first_ids = [row for row in rows if any(row[1:])][1][:2]
    assert read("g.csv", content, header=True).nodes[:2] == first_ids


@pytest.mark.parametrize(
    "content", ["ann,bo\ncy,di\ned,flo\n", "x,y\nc,d\nd,e\n", "n0,n5\nn1,n2\nn2,n3\n"]
)
def test_a_first_edge_like_the_others_is_kept_and_pointed_out(read, content):
    graph = read("g.csv", content)
    assert len(graph.edges) == 3
    assert "--header" in graph.ignored[0]


def test_any_later_row_confirms_the_first(read):
    graph = read("g.csv", "Ann,Bo\n" + "".join(f"hub,n{n}\n" for n in range(2000)) + "hub,Bo\n")
    assert (len(graph.edges), graph.ignored) == (2002, [])


@pytest.mark.parametrize(
    "content",
    [
        "#general #random\n#random #dev\n",
        "#12 #13\n#13 #14\n",
        "#12\t#13\n#13\t#14\n",
        "ann bo\nbo #general\n",
        "%1 %2\n%2 %3\n",
    ],
)
def test_an_edge_lists_ids_may_start_with_a_comment_mark(read, links, content):
    expected = {"~".join(sorted(line.split())) for line in content.splitlines()}
    assert links(read("g.edgelist", f"# A comment\n{content}")) == expected


@pytest.mark.parametrize("content", ["#ops ann\nbo #ops\n", "bo #ops\n#ops ann\n"])
def test_a_comment_that_starts_with_an_id_is_asked_about(read, content):
    with pytest.raises(InvalidInput, match=r"an edge or a comment.*'#ops'.*commas"):
        read("g.edgelist", content)
    assert len(read("g.edgelist", content.replace(" ", ",")).edges) == 2


@pytest.mark.parametrize("comment", ["#9 3", "#layer 2", "#backend services"])
def test_a_comment_of_two_words_among_the_rows_is_named(read, comment):
    graph = read("g.edgelist", f"1 2\n{comment}\n2 3\n")
    assert graph.nodes == ["1", "2", "3"]
    assert repr(comment) in graph.ignored[0]


@pytest.mark.parametrize(
    "comment", ["# 1 3", "#1 3", "#general", "#Nodes: 3", "#version 2", "#made by a crawl"]
)
def test_a_comment_above_the_first_edge_is_named(read, comment):
    graph = read("g.edgelist", f"{comment}\n1 2\n2 3\n")
    assert graph.nodes == ["1", "2", "3"]
    assert repr(comment) in graph.ignored[0]


def test_an_adjacency_matrix_is_not_read_as_edges(read):
    with pytest.raises(InvalidInput, match="--source-column"):
        read("g.csv", ",a,b\na,0,1\nb,1,0\n")


def test_a_data_frames_index_is_not_read_as_an_end(read):
    content = ",0,1\n0,a,b\n1,b,c\n"
    with pytest.raises(InvalidInput, match="--source-column"):
        read("g.csv", content, header=True)
    graph = read("g.csv", content, header=True, source_column=2, target_column=3)
    assert graph.nodes == ["a", "b", "c"]


def test_an_unknown_suffix_asks_for_the_format(read):
    with pytest.raises(InvalidInput, match="--format"):
        read("g.data", "a,b\n")
    assert read("g.data", "a,b\n", format="csv").nodes == ["a", "b"]


@pytest.mark.parametrize(
    ("last_row", "message"),
    [
        ("a,\x1b[2J\n", r"line 2003: the node id '\\x1b\[2J'"),
        ("a," + "x" * 1025 + "\n", "line 2003: .* 1,024 characters"),
        ('a,"b', "line 2003: .*cut short"),
        ("a", "line 2003: .*cut short"),
        ("Lee, Kim,b\n", "line 2003: .*more than the table's 2 columns"),
        ("a;b\n", "line 2003: .*--delimiter"),
    ],
)
def test_a_bad_row_is_named_by_its_line(read, last_row, message):
    with pytest.raises(InvalidInput, match=message):
        read("g.csv", "source,target\n\n" + "a,b\n" * 2000 + last_row)


@pytest.mark.parametrize(
    "options",
    [
        {"source_column": "nope"},
        {"source_column": 0},
        {"source_column": "target"},
        {"delimiter": "ab"},
        {"encoding": "klingon"},
        {"encoding": "hex"},
        {"header": "yes"},
        {"format": "python"},
        {"include": ["a"]},
    ],
)
def test_wrong_options_are_refused(read, options):
    with pytest.raises(InvalidInput):
        read("g.csv", "source,target\na,b\n", **options)


@pytest.mark.parametrize("limit", ["GRAPH_NODES", "GRAPH_EDGES", "FILE_BYTES"])
def test_limits_hold(read, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(LimitExceeded):
        read("g.csv", "1,2\n2,3\n3,4\n")


def test_progress_rises_to_the_total(read):
    content = "".join(f"{n},{n + 1}\n" for n in range(70_000))
    reports = []
    graph = read("g.csv", content, progress=lambda *report: reports.append(report))
    assert len(graph.edges) == 70_000
    assert reports[0] < reports[-1] == (len(content), len(content))


names = st.text("ab ,;|\"'\\é東{", min_size=1, max_size=5).map(str.strip).filter(bool)


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(names, names), min_size=1), st.sampled_from(",;\t"))
def test_what_the_csv_module_writes_is_read_back(read, links, pairs, delimiter):
    content = io.StringIO()
    csv.writer(content, delimiter=delimiter).writerows([("source", "target"), *pairs])
    graph = read("g.csv", content.getvalue())
    assert set(graph.nodes) == {end for pair in pairs for end in pair}
    assert links(graph) == {"~".join(sorted(pair)) for pair in pairs if pair[0] != pair[1]}


@pytest.mark.parametrize("first", ["10.0.0.1,10.0.0.2", "src/a.py,src/b.py", "BRCA1,BRCA2,0.9"])
def test_a_first_edge_between_numbered_ids_is_not_taken_for_a_header(read, first):
    assert (
        read("g.csv", f"{first}\nann,bo{',1' * first.count(',0')}\n").nodes[:2]
        == first.split(",")[:2]
    )


def test_a_numbered_pair_that_could_be_either_is_asked_about(read):
    with pytest.raises(InvalidInput, match="--header or --no-header"):
        read("g.csv", "web-1,web-2\ndb,cache\n")
    assert read("g.csv", "web-1,web-2\n7,8\n").nodes == ["7", "8"]
    assert read("g.csv", "web-1,web-2\ndb,cache\n", header=True).nodes == ["db", "cache"]


@pytest.mark.parametrize("row", ["Evelyn Jefferson E1 {}", "(0, 0) (1, 0) {'weight': 2}"])
def test_a_networkx_list_whose_ids_hold_spaces_is_refused(read, row):
    with pytest.raises(InvalidInput, match="not two ids without spaces"):
        read("g.edgelist", f"{row}\n")
