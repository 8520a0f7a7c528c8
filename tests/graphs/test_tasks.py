import json

import pytest

from tracefield.core.errors import InvalidInput


@pytest.mark.parametrize(
    "content",
    [
        "- {id: a}\n- {id: b, depends_on: [a]}\n- {id: c}",
        "Tasks: [{Name: a}, {Name: b, dependsOn: a}, c]",
        "a: []\nb: [a]\nc:",
        "b: [a]\nc: []",
        "on: push\njobs: {a: {steps: [{run: x}]}, b: {needs: a}, c: {}}",
        "services: {a: {}, b: {depends_on: {a: {condition: up}}}, c: {}}",
        "tasks: {a: {}, b: {deps: [{task: a}]}, c: {}}",
        "- a:\n- b: {requires: [a]}\n- c:",
        "tasks: [{id: a, title: Plan}, {id: b, after: [Plan]}, {id: c}]",
        "x: &x {needs: [a]}\ntasks: {a: {}, b: {<<: *x}, c: {}}",
        "id: a\n---\nid: b\ndeps: [a]\n---\nid: c",
    ],
)
def test_task_layouts(read, links, content):
    graph = read("t.yaml", content)
    assert (sorted(graph.nodes), links(graph), graph.format) == (["a", "b", "c"], {"a~b"}, "tasks")


def test_a_task_may_share_a_name_with_a_usual_key(read, links):
    assert links(read("t.yaml", "links: [items]\nitems: [x]")) == {"items~links", "items~x"}


def test_ids_stay_as_typed(read):
    assert read("t.yml", "007: [NO, 1.10, 1.1]").nodes == ["007", "NO", "1.10", "1.1"]
    assert read("t.json", '[{"id": 1.1}, {"id": 1.10, "deps": [1.1]}]').nodes == ["1.1", "1.10"]


def test_numbered_subtasks_belong_to_their_parent(read, links):
    subtasks = [{"id": 1}, {"id": 2, "dependencies": [1]}]
    tasks = [{"id": 1}, {"id": 2, "dependencies": [1], "subtasks": subtasks}]
    graph = read("tasks.json", json.dumps({"master": {"tasks": tasks}}))
    assert links(graph) == {"1~2", "2~2.1", "2~2.2", "2.1~2.2"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.yaml", "[{id: build}, {id: b, needs: [biuld]}]", "'biuld' .* did you mean 'build'"),
        ("t.yaml", "stages: [x]\na: {}\nb: {needs: [a]}", "'x' is not in the list"),
        ("t.yaml", "tasks: [{id: a}, {id: a}]", "two tasks are called 'a'"),
        ("t.yaml", "a: [b]\na: [c]", "line 2: the key 'a' is given twice"),
        ("t.json", '{"a": ["b"], "a": ["c"]}', "the key 'a' is given twice"),
        ("t.yaml", "tasks: [{needs: [a]}]", "task 1: .* needs an 'id'"),
        ("t.yaml", "x: {tasks: [a]}\ny: {tasks: [b]}", "several task lists"),
        ("t.yaml", "a: !!python/object/apply:os.getcwd []", "not valid YAML"),
    ],
)
def test_mistakes_are_refused(read, name, content, message):
    with pytest.raises(InvalidInput, match=message):
        read(name, content)
