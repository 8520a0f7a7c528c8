"""Serving one agent's tools to an MCP host."""

import contextlib
import importlib.util
from typing import Any

import click

import tracefield
from tracefield.core import checks
from tracefield.core.errors import Conflict, NotFound
from tracefield.interfaces.cli.app import chosen_url, cli, mission_argument, url_option


@cli.command()
@mission_argument
@click.option("--agent", "--agent-id", "agent_id", required=True, help="Who the model acts as.")
@click.option("--goal", help="Start the mission with this goal, if it does not exist.")
@click.option("--only", multiple=True, help="Offer only this tool, or field, medium or claim.")
@click.option("--max-tokens", type=int, help="The most that a result may take.  [default: 1500]")
@click.option("--ttl", type=float, help="Seconds that a claim lasts.  [default: 600]")
@url_option
def mcp(
    mission_id: str, agent_id: str, goal: str | None, only: tuple[str, ...], **given: Any
) -> None:
    """Serve a mission's tools over MCP, on standard input and output."""
    if importlib.util.find_spec("mcp") is None or importlib.util.find_spec("mcp_types") is None:
        raise click.ClickException('this needs version 2 of mcp: pip install ".[mcp]" in a clone')
    import asyncio

    from tracefield.interfaces.mcp_stdio import serve
    from tracefield.tools.toolset import Options, Toolset

    # What no retry can mend is refused now, where the host shows it to a person.
    checks.mission_id(mission_id)
    checks.name("--agent", agent_id)
    goal = None if goal is None else checks.text("--goal", goal)
    options = {name: value for name, value in given.items() if value is not None}
    Options(**options, only=only or None)
    url = chosen_url()

    def open_tools() -> Toolset[Any]:
        with contextlib.ExitStack() as on_failure:
            client = on_failure.enter_context(tracefield.connect(url))
            try:
                mission = client.open(mission_id)
            except NotFound:
                if goal is None:
                    raise
                with contextlib.suppress(Conflict):  # Another agent's server has just started it.
                    client.start(goal, mission_id)
                mission = client.open(mission_id)
            # Loads the model now, so that no tool call has to.
            mission._handle.models.encoder().query_vector(agent_id)
            on_failure.pop_all()
        return mission.tools(agent_id, **options, only=only or None)

    asyncio.run(serve(open_tools, only or None))
