"""Running a worker, and rebuilding a mission's projections."""

import os

import click

from tracefield.interfaces.cli import output
from tracefield.interfaces.cli.app import chosen_url, command, connect


@command()
@click.option("--rebuild", metavar="MISSION", help="Project one mission afresh, then exit.")
@click.option("--metrics-port", type=click.IntRange(1, 65535), help="Serve Prometheus metrics.")
@click.option("--metrics-host", default="127.0.0.1", show_default=True, help="Where to serve them.")
def worker(rebuild: str | None, metrics_port: int | None, metrics_host: str) -> None:
    """Keep projections current and let mission time pass, until stopped.

    The embedded server runs a worker by itself; any other Redis needs at least one.
    """
    if rebuild is not None:
        seq = connect().rebuild(rebuild)
        sentence = f"Rebuilt the projections of {rebuild} up to event {seq}."
        output.report({"rebuilt": rebuild, "seq": seq}, sentence)
        return
    from tracefield import embedded
    from tracefield.workers.process import serve

    url = chosen_url() or os.environ.get("TRACEFIELD_URL")
    if not url:
        connect()  # Starts the embedded server, and as its client keeps it from going idle.
        url = embedded.status().url
    serve(url, None if metrics_port is None else (metrics_host, metrics_port))
