"""Putting text in the field: one finding, files in bulk, or another mission's patterns."""

import os
import re
from typing import TYPE_CHECKING

import click

from tracefield.core.errors import InvalidInput
from tracefield.interfaces.cli import output
from tracefield.interfaces.cli.app import (
    agent_option,
    command,
    key_option,
    mission_argument,
    open_mission,
    text_or_input,
)
from tracefield.interfaces.cli.records import open_record

if TYPE_CHECKING:
    from tracefield.client.seeding import Seeded

# A mistyped path must not be stored as if it were a finding.
_LOOKS_LIKE_A_PATH = re.compile(
    r"(?!\w+://)(\S*(\.(txt|md|markdown|jsonl|ndjson)|/)|\S*/\S*\.[a-z]{1,5})", re.IGNORECASE
)

tag_option = click.option("--tag", "tags", multiple=True, help="A label to filter queries by.")


@command()
@mission_argument
@click.argument("inputs", nargs=-1, metavar="[TEXT | PATH...]")
@agent_option
@click.option("--text", help="The text, even if a file has that name. Use this in scripts.")
@click.option("--key", help="A title, searched along with the text.")
@click.option("--strength", default=1.0, show_default=True, help="Above 0, and at most 1.")
@tag_option
@click.option("--supersedes", multiple=True, metavar="PATTERN", help="What this corrects.")
@click.option("--encoding", help="The files' encoding.  [default: UTF-8]")
@key_option
def inject(
    mission_id: str,
    inputs: tuple[str, ...],
    agent_id: str,
    text: str | None,
    key: str | None,
    strength: float,
    tags: tuple[str, ...],
    supersedes: tuple[str, ...],
    encoding: str | None,
    idempotency_key: str | None,
) -> None:
    """Store a text, standard input, or text and Markdown files, folders and JSON Lines."""
    if text is not None and inputs:
        raise click.UsageError("give --text or arguments, not both")
    if _are_paths(inputs):
        if key is not None or supersedes or idempotency_key is not None:
            raise click.UsageError(
                "--key, --supersedes and --idempotency-key go with one text; files have their "
                "names as keys, and are harmless to repeat"
            )
        field = open_mission(mission_id).field
        with output.progress("Injecting") as progress:
            seeded = field.inject_files(
                inputs, agent_id, strength, tags, encoding=encoding, progress=progress
            )
        _report(seeded)
        return
    text = text_or_input(inputs[0] if inputs else None) if text is None else text
    pattern = open_mission(mission_id).field.inject(
        text, agent_id, key, strength, tags, supersedes, idempotency_key
    )
    verb = "Strengthened the known pattern" if pattern.deduplicated else "Injected pattern"
    output.report(pattern, f"{verb} {pattern.id} in event {pattern.seq}.")


@command()
@mission_argument
@click.argument("source", metavar="EARLIER")
@tag_option
def seed(mission_id: str, source: str, tags: tuple[str, ...]) -> None:
    """Inject the live patterns of an earlier mission, or of an exported file."""
    field, earlier = open_mission(mission_id).field, open_record(source)
    with output.progress("Seeding") as progress:
        seeded = field.seed(earlier, tags, progress=progress)
    _report(seeded)


def _are_paths(inputs: tuple[str, ...]) -> bool:
    missing = [given for given in inputs if not os.path.exists(given)]
    if missing and (len(inputs) > 1 or _LOOKS_LIKE_A_PATH.fullmatch(missing[0])):
        raise InvalidInput(
            f"no file or folder {missing[0][:200]!r}; to inject words as one text, give them to "
            "--text in quotes"
        )
    return bool(inputs) and not missing


def _report(seeded: "Seeded") -> None:
    summary = f"Texts injected: {seeded.injected:,}. Known already: {seeded.known:,}."
    output.report(seeded, "\n".join([summary, *seeded.skipped]))
