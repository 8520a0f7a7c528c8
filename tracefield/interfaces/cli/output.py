"""Tables for people and JSON for programs. Stored text never sends a terminal control codes."""

import contextlib
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

import click

# Control codes, marks that reorder what follows them, and what cannot be encoded.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_UNBOUNDED_COLUMNS = 10_000


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def excerpt(text: str, characters: int = 200) -> str:
    """`text` on one line, and no longer than this."""
    line = " ".join(text[: 4 * characters].split())
    is_whole = len(line) <= characters and len(text) <= 4 * characters
    return line if is_whole else line[: characters - 1] + "…"


def clock_time(unix_seconds: float) -> str:
    return datetime.fromtimestamp(unix_seconds).strftime("%Y-%m-%d %H:%M:%S")


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get("tracefield.json"))


def print_json(value: object) -> None:
    import msgspec

    click.echo(json.dumps(msgspec.to_builtins(value, enc_hook=list)))


def say(text: str = "", *, err: bool = False) -> None:
    encoding = (sys.stderr if err else sys.stdout).encoding
    click.echo(printable(text).encode(encoding, "backslashreplace").decode(encoding), err=err)


def report(value: object, sentence: str) -> None:
    """Print `value` for a program, or `sentence` for a person."""
    if wants_json():
        print_json(value)
    else:
        say(sentence)


def report_table(
    value: object, columns: Sequence[str], rows: Iterable[Sequence[object]], if_empty: str
) -> None:
    """Print `value` for a program, or the rows for a person."""
    if wants_json():
        print_json(value)
    elif listed := list(rows):
        print_table(columns, listed)
    else:
        say(if_empty)


def print_table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Only the last column wraps, so that ids can be copied; in a pipe, none does."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="bold")
    for position, column in enumerate(columns):
        is_number = all(isinstance(row[position], int | float) for row in rows)
        table.add_column(
            column,
            justify="right" if is_number else "left",
            no_wrap=position < len(columns) - 1,
            overflow="fold",
        )
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    console = Console(width=None if sys.stdout.isatty() else _UNBOUNDED_COLUMNS)
    with console.capture() as captured:
        console.print(table)
    encoding = sys.stdout.encoding
    for line in captured.get().splitlines():
        click.echo(line.rstrip().encode(encoding, "backslashreplace").decode(encoding))


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if 0.001 <= abs(value) < 1e6 or not value else f"{value:.2e}"
    return "" if value is None else printable(str(value))


@contextlib.contextmanager
def progress(description: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on standard error, if that is a terminal. Call the result with (done, total)."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    with Progress(
        *columns,
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
        redirect_stdout=sys.stdout.isatty(),
    ) as bars:
        task = bars.add_task(description, total=None)
        yield lambda done, total: bars.update(task, completed=done, total=total)
