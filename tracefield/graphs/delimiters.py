"""Cuts the lines of a table into cells, and works out from a sample what separates them."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from tracefield.core.checks import shown
from tracefield.core.errors import InvalidInput
from tracefield.graphs.column_names import end_columns
from tracefield.texts.names import some

SPACE = " "  # stands for any run of spaces and tabs

_PUNCTUATION = ("\t", ",", ";", "|")
_SPELT_OUT = {"\\t": "\t", "tab": "\t", "space": SPACE}
# A quoted cell, the `{'weight': 2}` that networkx writes, a comment, or a bare word.
_SPACED_CELL = re.compile(r'"([^"]*)"(?!\S)|(\{.*|\#\s.*|[^ \t\n]+)')
_NOT_PLAIN = re.compile(r'["{#]|[^\x00-\x7f]')
# Excel's note of the separator, and the fence around a table pasted from Markdown.
_FRAME = re.compile(r"sep=.?|```\w*")
_COMMENT = re.compile(r"[#%](?:[\s#%]|$)")
_MARKED_ID = re.compile(r"[#%]\w[^:=]*")


def split_rows(lines: Iterable[str], delimiter: str, strict: bool = True) -> Iterator[list[str]]:
    if delimiter == SPACE:
        return (_spaced_cells(line) if _NOT_PLAIN.search(line) else line.split() for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _spaced_cells(line: str) -> list[str]:
    cells = [quoted or bare for quoted, bare in _SPACED_CELL.findall(line)]
    return cells[:-1] if len(cells) > 1 and cells[-1].startswith("# ") else cells


def is_comment(cells: list[str], delimiter: str) -> bool:
    """`#ops,ann` is an edge. Between spaces, only a row of two marked ids is, as `#12 #13`."""
    if cells and _FRAME.fullmatch("".join(cells)):
        return True
    if not cells or not cells[0].startswith(("#", "%")):
        return False
    if len(cells) == 1 or _COMMENT.match(cells[0]):
        return True
    return delimiter == SPACE and not all(map(_MARKED_ID.fullmatch, cells[:2]))


def checked_delimiter(delimiter: object) -> str:
    chosen = _SPELT_OUT.get(delimiter, delimiter) if isinstance(delimiter, str) else ""
    if len(chosen) != 1 or chosen in '"\r\n\0':
        raise InvalidInput(
            f"--delimiter takes one character, 'tab' or 'space', not {shown(delimiter)}"
        )
    return chosen


def detect_delimiter(sample: list[str], format: str, origin: str) -> str:
    lines = [line.partition(" {")[0] for line in sample if line.strip()]
    lines = [line for line in lines if not (_COMMENT.match(line) or _FRAME.match(line))] or lines
    tables = {each: _sample_rows(lines, each) for each in (*_PUNCTUATION, SPACE)}
    split = {each: [row for row in rows if len(row) > 1] for each, rows in tables.items()}
    for each in _PUNCTUATION:
        if split[each] and _is_header(split[each][0]):
            return each

    fitting = [each for each in _PUNCTUATION if 2 * len(split[each]) >= len(tables[each]) > 0]
    if not fitting:
        # A lone column of names would otherwise be cut at its spaces.
        is_even = len({len(row) for row in tables[SPACE][1:]}) <= 1
        if not lines or (split[SPACE] and (format == "edgelist" or is_even)):
            return SPACE
        raise InvalidInput(f"{origin}: found no two columns; name their separator with --delimiter")
    if "\t" in fitting:  # no id holds a tab
        mixed = format == "edgelist" and len(split[SPACE]) > len(split["\t"])
        return SPACE if mixed and len(split[SPACE]) == len(lines) else "\t"

    def leaves_ids_clean(delimiter: str) -> bool:
        ids = "".join(cell for row in split[delimiter] for cell in row[:2])
        return not any(other in ids for other in fitting if other != delimiter)

    best = [each for each in fitting if leaves_ids_clean(each)] or fitting
    if format == "edgelist" and len(split[SPACE]) == len(lines) and leaves_ids_clean(SPACE):
        best.append(SPACE)
    if len(best) > 1:
        raise InvalidInput(
            f"{origin}: any of {some(best)} could separate its columns; choose with --delimiter"
        )
    return best[0]


def _is_header(cells: list[str]) -> bool:
    unsplit = any(each in cell for cell in cells[:2] for each in _PUNCTUATION)
    return not unsplit and bool(end_columns(cells))


def _sample_rows(lines: list[str], delimiter: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(split_rows(lines, delimiter, strict=False))
    return rows
