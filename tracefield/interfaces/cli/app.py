"""What every command shares: the connection, common options, and errors without tracebacks."""

import sys
from collections.abc import Callable
from typing import Any

import click

import tracefield
from tracefield.core import limits
from tracefield.core.errors import InvalidInput, LimitExceeded, TracefieldError
from tracefield.interfaces.cli.output import printable

Decorator = Callable[[Callable[..., Any]], Any]

_SECTIONS = {
    "Missions": "demo start missions complete delete",
    "The field": "inject query measure retract seed",
    "The medium and claims": "graph deposit sense hotspots tick claim",
    "Audit": "log replay explain rerank verify export import erase",
    "Serving": "serve token mcp worker doctor stop",
}


class _Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """By topic, each with the whole of its first sentence."""
        for title, names in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(name, self.commands[name].get_short_help_str(200)) for name in names.split()]
                )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly when a reader such as `head` has seen enough.
        except (TracefieldError, OSError) as error:
            raise click.ClickException(printable(str(error))) from error


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    if value:
        context.meta[f"tracefield.{option.name}"] = value


url_option = click.option(
    "--url",
    expose_value=False,
    callback=_remember,
    help="Redis to use. Default: $TRACEFIELD_URL, else the embedded server.",
)
json_option = click.option(
    "--json", is_flag=True, expose_value=False, callback=_remember, help="Print JSON."
)
agent_option = click.option(
    "--agent", "--agent-id", "agent_id", default="cli", show_default=True, help="Who is acting."
)
key_option = click.option(
    "--idempotency-key", help="Repeating the command with this key writes nothing more."
)
mission_argument = click.argument("mission_id", metavar="MISSION")


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(tracefield.__version__)
@url_option
@json_option
def cli() -> None:
    """Shared memory, attention and claims for teams of LLM agents, on a replayable log."""


def command(name: str | None = None, group: click.Group = cli) -> Decorator:
    """Declare a command that takes --url and --json."""

    def declare(function: Callable[..., Any]) -> click.Command:
        declared = group.command(name)(function)
        url_option(json_option(declared))
        return declared

    return declare


def chosen_url() -> str | None:
    url: str | None = click.get_current_context().meta.get("tracefield.url")
    return url


def connect(embedder: str | None = None) -> "tracefield.Client":
    return click.get_current_context().with_resource(tracefield.connect(chosen_url(), embedder))


def open_mission(mission_id: str) -> "tracefield.Mission[tracefield.Sync]":
    return connect().open(mission_id)


def text_or_input(text: str | None) -> str:
    """The text of an argument, or standard input if it is missing or "-"."""
    if text is not None and text != "-":
        return text
    if sys.stdin is None or (text is None and sys.stdin.isatty()):
        raise click.UsageError("give the text as an argument, or pipe it to standard input")
    data = sys.stdin.buffer.read(limits.TEXT_BYTES + 1)
    if len(data) > limits.TEXT_BYTES:
        raise LimitExceeded(
            f"standard input is past the limit of {limits.TEXT_BYTES // 2**20} MiB for a text; "
            "split it into several"
        )
    try:
        return data.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError as error:
        raise InvalidInput(
            f"standard input is not UTF-8, from byte {error.start:,} on; convert it first"
        ) from None
