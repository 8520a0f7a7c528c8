"""A task list: each task is a node, joined to the tasks that it depends on and to its subtasks."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from tracefield.core.checks import shown
from tracefield.core.nearest import suggestion
from tracefield.graphs.builder import GraphBuilder
from tracefield.texts.names import find_key, plain, some

_SURE_LISTS = ("tasks", "jobs", "services")
_LISTS = (*_SURE_LISTS, "steps", "issues", "items", "nodes", "stages", "todos")
_NAMES = ("id", "taskid", "taskkey", "key", "name", "task", "job", "label", "title")
_SUBTASKS = ("subtasks", "children", "tasks")
_DEPENDENCIES = {
    *("dependencies", "dependency", "dependson", "depends", "deps", "needs", "requires"),
    *("prerequisites", "prereqs", "predecessors", "after", "runafter", "blockedby", "upstream"),
    *("blocks", "before", "successors", "downstream", "dependents", "parent", "parents"),
}


@dataclass
class _Task:
    name: str
    parent: str | None
    other_names: list[str] = field(default_factory=list)
    dependencies: list[Any] = field(default_factory=list)
    # In `{task: [dependencies]}` it is usual to give no entry to a task that depends on nothing.
    may_name_new_tasks: bool = False


def read_tasks(document: Any, is_certain: bool, graph: GraphBuilder) -> None:
    """Unless `is_certain`, the document must look like tasks: any mapping could pass for them."""
    entries = _entries(document, is_certain, graph)
    tasks = list(_tasks(entries, None, graph))
    names: dict[str, set[str]] = defaultdict(set)
    declared: set[str] = set()
    for number, task in enumerate(tasks, 1):
        if task.name in declared:
            raise graph.refusal("", f"two tasks are called {shown(task.name)}; rename one")
        declared.add(task.name)
        graph.add_node(task.name, f"task {number}")
        for name in task.other_names:
            names[name].add(task.name)
    names.update({name: {name} for name in declared})

    graph.directed = True
    for task in tasks:
        place = f"task {shown(task.name)}"
        if task.parent is not None:
            graph.add_edge(task.name, task.parent, place)
        for reference in task.dependencies:
            for name in _resolve(reference, task, names, graph):
                graph.add_edge(task.name, name, place)


def _entries(document: Any, is_certain: bool, graph: GraphBuilder) -> Any:
    """The list or mapping of tasks, out of whatever wraps it."""
    is_wrapper = isinstance(document, dict) and find_key(document, _SURE_LISTS)
    if not is_wrapper and (_has_dependencies(document) or _maps_to_lists(document)):
        return document
    lists = dict(_task_lists(document, ()))
    if len(lists) > 1:
        raise graph.refusal(
            "", f"it has several task lists, under {some(map('.'.join, lists))}; keep one"
        )
    for keys, entries in lists.items():
        if is_certain or plain(keys[-1]) in _SURE_LISTS or _has_dependencies(entries):
            graph.attributes.update(set(map(str, document)) - {keys[0]})
            return entries
    if is_certain:
        return document
    raise graph.refusal(
        "",
        "it has no 'edges' or 'links', no 'tasks' and no 'depends_on'; if it is a list of tasks, "
        "give --format tasks",
    )


def _task_lists(document: Any, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(document, dict):
        collections = {key: each for key, each in document.items() if isinstance(each, dict | list)}
        if (key := find_key(collections, _LISTS)) is not None:
            yield (*keys, str(key)), document[key]
        else:
            for key, value in collections.items():
                yield from _task_lists(value, (*keys, str(key)))


def _has_dependencies(entries: Any) -> bool:
    if isinstance(entries, dict):
        entries = [{"": body} for body in entries.values()]
    return isinstance(entries, list) and any(
        plain(key) in _DEPENDENCIES
        for _, body in map(_named, entries)
        if isinstance(body, dict)
        for key in body
    )


def _maps_to_lists(entries: Any) -> bool:
    return isinstance(entries, dict) and all(
        value is None
        or (isinstance(value, str) and value in entries)
        or (isinstance(value, list) and not any(isinstance(each, dict | list) for each in value))
        for value in entries.values()
    )


def _tasks(entries: Any, parent: str | None, graph: GraphBuilder) -> Iterator[_Task]:
    if isinstance(entries, dict):
        named = list(entries.items())
    elif isinstance(entries, list):
        named = [_named(entry) for entry in entries]
    else:
        raise graph.refusal("", f"tasks must be a list or a mapping, not {shown(entries)}")
    has_records = any(isinstance(body, dict) and body for _, body in named)
    for number, (name, body) in enumerate(named, 1):
        if name is None or isinstance(name, dict | list):
            raise graph.refusal(f"task {number}", f"{shown(body)} needs an 'id' or a 'name'")
        # Subtasks are often numbered from 1 within each parent.
        numbered = parent is not None and str(name).isdigit()
        task = _Task(f"{parent}.{name}" if numbered else str(name), parent)
        if not isinstance(body, dict):
            task.dependencies = _references(body)
            task.may_name_new_tasks = isinstance(body, list) and not has_records
            yield task
            continue
        yield task
        for key, value in body.items():
            if plain(key) in _DEPENDENCIES:
                task.dependencies += _references(value)
            elif plain(key) in _SUBTASKS and isinstance(value, dict | list):
                yield from _tasks(value, task.name, graph)
            elif plain(key) in _NAMES:
                task.other_names.append(str(value))
            else:
                graph.attributes.add(str(key))


def _named(entry: Any) -> tuple[Any, Any]:
    if not isinstance(entry, dict):
        return entry, None
    scalars = {key: value for key, value in entry.items() if not isinstance(value, dict | list)}
    if (key := find_key(scalars, _NAMES)) is not None:
        return entry[key], entry
    if len(entry) == 1 and plain(next(iter(entry))) not in _DEPENDENCIES:
        return next(iter(entry.items()))
    return None, entry


def _references(value: Any) -> list[Any]:
    if value is None or value == "":
        return []
    if isinstance(value, dict):
        return [value] if _named(value)[1] is value and _named(value)[0] else list(value)
    return [each for each in value if each is not None] if isinstance(value, list) else [value]


def _resolve(
    reference: Any, task: _Task, names: dict[str, set[str]], graph: GraphBuilder
) -> list[str]:
    place = f"task {shown(task.name)}"
    name = _named(reference)[0]
    if name is None or isinstance(name, dict | list):
        raise graph.refusal(place, f"the dependency {shown(reference)} must be a task's id")
    name = str(name)
    sibling = f"{task.parent}.{name}"
    if task.parent is not None and sibling != task.name and sibling in names:
        return [sibling]
    if name not in names and task.may_name_new_tasks:
        return [name]
    parts = [name] if name in names else [part.strip() for part in name.split(",")]
    for part in parts:
        dependency = f"its dependency {shown(part)}"
        if part not in names:
            hint = suggestion(part, list(names), "add it as a task")
            raise graph.refusal(place, f"{dependency} is not in the list; {hint}")
        if len(names[part]) > 1:
            raise graph.refusal(place, f"{dependency} names several tasks; use an id")
    return [match for part in parts for match in names[part]]
