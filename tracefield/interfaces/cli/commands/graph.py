"""Building the medium's graph from what users already have, and taking it out again."""

from typing import Any

import click

from tracefield.interfaces.cli import output
from tracefield.interfaces.cli.app import cli, command, key_option, mission_argument, open_mission
from tracefield.interfaces.cli.records import graph_size

Nodes = tuple[str, ...]
Edges = tuple[tuple[str, str], ...]


@cli.group()
def graph() -> None:
    """Import, change and export the medium's graph."""


@command("import", graph)
@mission_argument
@click.argument("path")
@click.option(
    "--format",
    help="python, tree, csv, tsv, edgelist, graphml, gml, dot, json, yaml, node-link or "
    "tasks.  [default: by the suffix]",
)
@click.option("--source-column", help="For a table: a name, or a position from 1.")
@click.option("--target-column", help="For a table: a name, or a position from 1.")
@click.option("--header/--no-header", default=None, help="For a table: whether it has one.")
@click.option("--delimiter", help="For a table: one character, tab or space.")
@click.option("--encoding", help="The file's encoding.  [default: UTF-8]")
@click.option("--include", multiple=True, help="For a folder: read only this sub-path.")
@key_option
def import_(mission_id: str, path: str, include: tuple[str, ...], **options: Any) -> None:
    """Add a graph file, a task list, a Python repository or a folder tree."""
    medium = open_mission(mission_id).medium
    with output.progress("Reading") as progress:
        done = medium.import_graph(path, include=include or None, progress=progress, **options)
    counts = graph_size(done.nodes, done.edges)
    summary = f"Imported {counts}." if done.changed else f"The medium has these {counts} already."
    output.report(done, "\n".join([summary, *done.ignored, *done.problems]))


@command(group=graph)
@mission_argument
@click.argument("path")
@click.option("--format", help="graphml or json.  [default: by the suffix]")
def export(mission_id: str, path: str, format: str | None) -> None:
    """Write the graph and its levels as GraphML or node-link JSON."""
    open_mission(mission_id).medium.export_graph(path, format)
    output.report({"path": path}, f"Wrote {path}.")


node_options = click.option("--node", "nodes", multiple=True, metavar="NODE", help="Repeatable.")
edge_options = click.option(
    "--edge", "edges", multiple=True, nargs=2, metavar="NODE NODE", help="Repeatable."
)


@command(group=graph)
@mission_argument
@node_options
@edge_options
@key_option
def add(mission_id: str, nodes: Nodes, edges: Edges, idempotency_key: str | None) -> None:
    """Add nodes and edges, all or none. An edge creates its missing nodes."""
    _require_some(nodes, edges)
    # A self-loop makes its node and no edge, so both kinds go in one event.
    pairs = [*((node, node) for node in nodes), *edges]
    open_mission(mission_id).medium.add_edges(pairs, idempotency_key)
    output.report({"nodes": nodes, "edges": edges}, "Added.")


@command(group=graph)
@mission_argument
@node_options
@edge_options
@key_option
def remove(mission_id: str, nodes: Nodes, edges: Edges, idempotency_key: str | None) -> None:
    """Remove nodes, with their edges and traces, or else edges alone; all or none."""
    _require_some(nodes, edges)
    if nodes and edges:
        raise click.UsageError("remove nodes or edges, one kind at a time")
    medium = open_mission(mission_id).medium
    if nodes:
        medium.remove_nodes(nodes, idempotency_key)
    else:
        medium.remove_edges(edges, idempotency_key)
    output.report({"nodes": nodes, "edges": edges}, "Removed.")


def _require_some(nodes: Nodes, edges: Edges) -> None:
    if not nodes and not edges:
        raise click.UsageError("give --node or --edge")
