import json

import networkx
import pytest

import tracefield
from tests.support.embedders import TableEmbedder
from tracefield import InvalidInput


def test_a_graph_import_is_one_event_and_harmless_to_repeat(mission, tmp_path):
    (tmp_path / "g.csv").write_text("Source,Target,weight\n007,NA,3\nNA,7,1\n7,7,1\n")
    first = mission.medium.import_graph(tmp_path / "g.csv")
    digest = mission.digest()
    again = mission.medium.import_graph(tmp_path / "g.csv")
    assert (first.nodes, first.edges, first.changed, again.changed) == (3, 2, True, False)
    assert "self-loop" in " ".join(first.ignored)
    assert (mission.seq, mission.digest()) == (2, digest)
    assert mission.medium.import_graph(networkx.Graph([("007", "7")])).changed
    assert set(mission.medium.sense("007")) == {"007", "NA", "7"}


def test_networkx_views_are_taken_as_lists(mission):
    graph = networkx.Graph([("a", "b")])
    mission.medium.add_nodes(graph.nodes)
    mission.medium.add_edges(graph.edges)
    assert mission.medium.gradient("a") == {"b": 0}


def test_a_file_that_is_cut_adds_nothing(mission, tmp_path):
    (tmp_path / "g.dot").write_text("digraph { a -> b; b -> ")
    with pytest.raises(InvalidInput):
        mission.medium.import_graph(tmp_path / "g.dot")
    assert mission.seq == 1


def test_an_exported_graph_has_its_levels(mission, tmp_path):
    mission.medium.add_edge("<a & b>", "c")
    mission.medium.deposit("c", "x", 2.5)
    mission.medium.export_graph(tmp_path / "g.graphml")
    graph = networkx.read_graphml(tmp_path / "g.graphml")
    assert (list(graph.edges), graph.nodes["c"]["pheromone"]) == ([("<a & b>", "c")], 2.5)


def test_an_interrupted_bulk_inject_is_finished_by_a_repeat_that_undoes_nothing(mission, tmp_path):
    lines = [json.dumps({"text": f"note {n % 600}"}) for n in range(650)]
    (tmp_path / "notes.jsonl").write_text("\n".join(lines))

    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        mission.field.inject_files(tmp_path, "a", progress=interrupt)
    _, wrong, private = mission.field.patterns(limit=3)
    mission.field.retract(wrong.id)
    mission.field.erase(private.id)
    assert mission.field.inject_files(tmp_path, "a").injected == 600 - 256
    assert mission.field.inject_files(tmp_path, "a").injected == 0
    patterns = mission.field.patterns()
    assert (len(patterns), {pattern.access_count for pattern in patterns}) == (599, {0})


def test_seeding_keeps_where_each_pattern_came_from(url, client, mission, embedder):
    kept = mission.field.inject("pool size is 10", "dba", key="db", strength=0.6, tags=["ops"])
    mission.field.retract(mission.field.inject("pool size is 5", "dba").id)
    embedder.embedded.clear()
    for heir in (client, tracefield.connect(url, TableEmbedder({}))):
        field = heir.start("next", auto_tick=False).field
        assert [field.seed(mission, tags=["old"]).injected for _ in range(2)] == [1, 0]
        (hit,) = field.query("pool", tags=["ops", "old"])
        assert (hit.origin, hit.agent_id, hit.key, hit.strength) == (
            f"m/{kept.id}",
            "dba",
            "db",
            0.6,
        )
    assert embedder.embedded == ["next", "pool"]
