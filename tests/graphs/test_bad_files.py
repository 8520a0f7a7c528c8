import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tracefield.core.errors import InvalidInput
from tracefield.graphs import read_graph

WHOLE = {
    "g.dot": 'digraph { a -> "b" [label=<x>]; subgraph s { c } }',
    "g.gml": 'graph [ node [ id 1 label "a" ] node [ id 2 ] edge [ source 1 target 2 ] ]',
    "g.graphml": '<graphml><graph><node id="a"/><edge source="a" target="b"/></graph></graphml>',
    "g.json": '{"nodes": [{"id": "a"}], "edges": [{"source": "a", "target": "b"}]}',
    "g.yaml": "{tasks: [{id: a}, {id: b, needs: &x [a], subtasks: [{id: 1, deps: *x}]}]}",
}
DEEP = 200_000
ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
CROWD = " ".join(f"n{n}" for n in range(6000))
HOSTILE = {
    "deep.json": "[" * DEEP + "]" * DEEP,
    "deep-in-a-field.json": '{"edges": [["a", "b"]], "x": ' + "[" * 200 + "]" * 200 + "}",
    "long-number.json": "1" * 100_000,
    "deep.yaml": "[" * DEEP + "]" * DEEP,
    "deep-block.yaml": "- " * DEEP + "a",
    "deep-by-alias.yaml": "- &a0 []\n" + "".join(f"- &a{n + 1} [*a{n}]\n" for n in range(2000)),
    "bomb.yaml": "a0: &a0 [x]\n"
    + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(12)),
    "merge-bomb.yaml": "a0: &a0 {x: y}\n"
    + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(45)),
    "cycle.yaml": "tasks: &a [{id: x, subtasks: *a}]",
    "deep.dot": "graph {" + "{" * DEEP + "a" + "}" * DEEP + "}",
    "product.dot": f"graph {{ {{{CROWD}}} -- {{{CROWD}}} }}",
    "many-products.dot": f"graph {{ subgraph s {{{CROWD[:15_000]}}} {'-- subgraph s {} ' * 99} }}",
    "open-label.dot": "graph { a [label=" + "<x" * DEEP,
    "deep.gml": "graph [ " + "a [ " * DEEP + "] " * DEEP + "]",
    "deep.graphml": "<graphml>" + "<a>" * DEEP + "</a>" * DEEP + "</graphml>",
    "bomb.graphml": f'<!DOCTYPE g [<!ENTITY e0 "x">{ENTITIES}]><graphml a="&e12;"/>',
    "open-quote.csv": 'source,target\na,"' + "b,c\n" * DEEP,
    "wide.csv": "source," * DEEP + "\n" + "a," * DEEP,
    "digits.csv": "x,y\n" + "1" * 100_000 + "x,2\n",
}
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
from tracefield.core.errors import TracefieldError
from tracefield.graphs import read_graph
try:
    read_graph(sys.argv[1])
except TracefieldError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
@pytest.mark.parametrize("name", HOSTILE)
def test_a_hostile_file_is_refused_under_a_cap_on_memory_and_time(tmp_path, name):
    (tmp_path / name).write_text(HOSTILE[name])
    run = subprocess.run(
        [sys.executable, "-c", CAPPED, tmp_path / name],
        capture_output=True,
        text=True,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
    )
    assert (run.returncode, run.stderr) == (0, "")
    assert name in run.stdout
    assert len(run.stdout) < 1000


@pytest.mark.parametrize("name", WHOLE)
def test_a_file_cut_anywhere_is_refused(read, name):
    assert len(read(name, WHOLE[name]).edges)
    for length in range(len(WHOLE[name])):
        with pytest.raises(InvalidInput):
            read(name, WHOLE[name][:length])


@pytest.mark.parametrize("name", WHOLE)
def test_another_encoding_is_refused_until_it_is_named(read, name):
    content = WHOLE[name].replace('"b"', '"é"').replace("id: b", "id: é").replace('l "a"', 'l "é"')
    with pytest.raises(InvalidInput, match="--encoding"):
        read(name, content.encode("cp1252"))
    expected = read(name, "\ufeff" + content).nodes
    assert read(name, content.encode("cp1252"), encoding="cp1252").nodes == expected


@pytest.mark.parametrize("source", [None, 3, "", "a\0b.csv", "no-such-file.csv", [("a", "b")]])
def test_a_source_that_is_no_graph_is_refused(source):
    with pytest.raises(InvalidInput):
        read_graph(source)


SAMPLES = {**WHOLE, "g.csv": "A title\nsource,target,w\na,b,1\n", "g.txt": "# u v\n1 2\n2 3 {}\n"}


@pytest.mark.parametrize("name", SAMPLES)
@settings(derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck))
@given(st.integers(0, 80), st.integers(0, 30), st.text('{}[]",:;#<>&*! \n\t\0a1', max_size=4))
def test_a_damaged_file_gives_a_sound_graph_or_a_refusal(read, name, start, length, inserted):
    content = SAMPLES[name]
    try:
        graph = read(name, content[:start] + inserted + content[start + length :])
    except InvalidInput:
        return
    assert len(set(graph.nodes)) == len(graph.nodes)
    assert all(node.isprintable() and node.strip() for node in graph.nodes)
    assert all(first != second and second < len(graph.nodes) for first, second in graph.edges)
