"""A whole mission in one command."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tracefield.interfaces.cli import output
from tracefield.interfaces.cli.app import chosen_url, command, connect

if TYPE_CHECKING:
    from tracefield.demo.review import Review


@command()
@click.argument("path", required=False, type=click.Path(exists=True, file_okay=False))
def demo(path: str | None) -> None:
    """Have four agents review a Python source tree, then question and replay their mission.

    Without PATH they review a few packages of the standard library.
    """
    from tracefield.demo.review import run_review

    def announce(sentence: str) -> None:
        output.say(sentence, err=output.wants_json())

    with output.progress("Reviewing") as progress:
        folder = None if path is None else Path(path)
        review = run_review(connect(), chosen_url(), folder, announce, progress)
    if output.wants_json():
        output.print_json(review)
    else:
        _show(review)
    if not all(check.matches for check in review.replays):
        raise click.ClickException("a replay's digest differs from the live state's")


def _show(review: "Review") -> None:
    output.say()
    output.print_table(
        ("agent", "modules", "findings", "queries"),
        [(work.agent_id, work.modules, work.findings, work.queries) for work in review.agents],
    )
    output.say("\nA writer, who spoke to none of them, asks the field:")
    for answer in review.answers:
        output.say(f"\n  {answer.question}")
        for hit in answer.hits:
            output.say(
                f"    {hit.score:.2f}  {hit.agent_id:<10}  {output.excerpt(hit.passage, 170)}"
            )
        if not answer.hits:
            output.say("    Nobody found anything of that kind.")
    output.say("\nReplayed from the log alone:")
    for check in review.replays:
        verdict = "equals" if check.matches else "DIFFERS FROM"
        output.say(f"  event {check.seq}: digest {check.replayed[:16]} {verdict} the live state's")

    mission, asked = review.mission, review.answers[0]
    output.say("\nExplore the mission" + (", with the same --url:" if chosen_url() else ":"))
    for words in (
        ["query", mission, "what could run untrusted code?"],
        ["explain", mission, str(asked.seq)],
        ["hotspots", mission],
        ["log", mission, "--agent", review.agents[0].agent_id],
        ["replay", mission, "--seq", str(review.replays[0].seq)],
        ["verify", mission],
    ):
        output.say(f"  {_program()} {shlex.join(words)}")
    output.say(
        f"\nOr open it in a browser, and press play to watch it again:\n  {_program()} serve"
    )


def _program() -> str:
    """How to call this command again, even from a virtual environment that is not activated."""
    own = Path(sys.executable).with_name("tracefield")
    if not own.exists():
        return f"{shlex.quote(sys.executable)} -m tracefield"
    if (on_path := shutil.which("tracefield")) and own.samefile(on_path):
        return "tracefield"
    is_below = own.is_relative_to(Path.cwd()) and own.parent != Path.cwd()
    return shlex.quote(os.path.relpath(own) if is_below else str(own))
