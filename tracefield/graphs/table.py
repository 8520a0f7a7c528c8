"""CSV, TSV and edge lists, streamed in batches so that a plain row costs no Python call."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import BinaryIO

from tracefield.core.checks import shown
from tracefield.graphs.builder import GraphBuilder
from tracefield.graphs.delimiters import (
    SPACE,
    checked_delimiter,
    detect_delimiter,
    is_comment,
    split_rows,
)
from tracefield.graphs.table_layout import NUMBER, Layout, Row, TableOptions, find_layout
from tracefield.texts.files import open_text
from tracefield.texts.names import counted, some

_SAMPLE_LINES = 500
_TOTAL = r"(?i:(?:grand |sub-?)?totals?):?"
# Among first cells that are joined by line breaks: what may be a comment, or a row of totals.
_ODD_START = re.compile(rf"\n(?:[#%]|{_TOTAL})")
# Under the garbage collector's threshold, so that it never scans the rows.
_BATCH_ROWS = 512
_BATCHES_PER_REPORT = 64


def read_table(
    path: Path, format: str, options: TableOptions, encoding: str | None, graph: GraphBuilder
) -> Layout:
    with open_text(path, encoding) as file:
        sample = list(islice(file, _SAMPLE_LINES))
        if options.delimiter is None:
            _refuse_ids_with_spaces(sample, graph)
            delimiter = detect_delimiter(sample, format, graph.origin)
        else:
            delimiter = checked_delimiter(options.delimiter)
        rows = _numbered_rows(sample, delimiter)
        layout = find_layout(rows, delimiter, options, graph)
        body = _Body(layout, delimiter, graph)
        body.read(chain(sample[layout.first_line - 1 :], file), file.buffer, path.stat().st_size)
    if delimiter == SPACE:
        above = [row for row in rows if row.line < layout.first_line]
        _refuse_edges_taken_for_comments([*above, *body.comments], graph)
    return layout


def _refuse_edges_taken_for_comments(rows: list[Row], graph: GraphBuilder) -> None:
    for line, cells in rows:
        if len(cells) > 1 and is_comment(cells, SPACE) and graph.has_node(cells[0]):
            raise graph.refusal(
                f"line {line}",
                f"it could be an edge or a comment, since {shown(cells[0])} is an id elsewhere; "
                "save the list with commas, or put a space after a comment's mark",
            )


def _refuse_ids_with_spaces(sample: list[str], graph: GraphBuilder) -> None:
    """networkx writes `a b {attributes}` and quotes nothing, so a longer row cannot be split."""
    for number, line in enumerate(sample, 1):
        ends, brace, _ = line.partition(" {")
        is_row = brace and line.rstrip().endswith("}") and not line.startswith(("#", "%"))
        if is_row and "\t" not in ends and len(ends.split()) > 2:
            raise graph.refusal(
                f"line {number}",
                f"{shown(ends)} is not two ids without spaces; write the list with another "
                "separator, or name this one with --delimiter",
            )


def _numbered_rows(lines: list[str], delimiter: str) -> list[Row]:
    rows, line = [], 1
    with suppress(csv.Error):  # reading the body reports it
        for cells in split_rows(lines, delimiter, strict=False):
            rows.append(Row(line, [cell.strip() for cell in cells]))
            line += _line_count(cells)
    return rows


def _line_count(cells: list[str]) -> int:
    return 1 + "".join(cells).count("\n")


def _is_totals(cells: list[str]) -> bool:
    label, *sums = filter(None, cells)
    return bool(sums and re.fullmatch(_TOTAL, label) and all(map(NUMBER.fullmatch, sums)))


class _Body:
    """The rows below the header."""

    def __init__(self, layout: Layout, delimiter: str, graph: GraphBuilder) -> None:
        self._layout = layout
        self._delimiter = delimiter
        self._graph = graph
        self._ends_of = itemgetter(layout.source, layout.target)
        self._line = layout.first_line
        self.comments: list[Row] = []
        self._totals: list[str] = []
        self._lone_nodes: list[str] = []
        self._short_lines: list[int] = []
        self._note_other_columns(layout.width)

    def read(self, lines: Iterator[str], file: BinaryIO, size: int) -> None:
        rows = split_rows(lines, self._delimiter)
        batches = 0
        while batch := self._next_batch(rows):
            first_line = self._line
            if not self._add_plain_batch(batch):
                for cells in batch:
                    self._add_row([cell.strip() for cell in cells])
                    self._line += _line_count(cells)
            read = getattr(rows, "line_num", None)
            self._line = first_line + len(batch) if read is None else self._layout.first_line + read
            batches += 1
            if batches % _BATCHES_PER_REPORT == 0:
                self._graph.progress(file.tell(), size)
        self._check_ending(file, size)
        if self.comments:
            texts = some((" ".join(row.cells) for row in self.comments), 3)
            self._graph.ignored.append(
                f"Ignored {counted(len(self.comments), 'comment')} among the rows: {texts}."
            )
        if self._totals:
            self._graph.ignored.append(f"Ignored rows of totals: {some(self._totals, 3)}.")
        if self._lone_nodes:
            self._graph.ignored.append(
                f"Took {counted(len(self._lone_nodes), 'row')} with one end as a node and no edge: "
                f"{some(self._lone_nodes, 3)}."
            )
        self._graph.progress(size, size)

    def _next_batch(self, rows: Iterator[list[str]]) -> list[list[str]]:
        batch: list[list[str]] = []
        try:
            batch.extend(islice(rows, _BATCH_ROWS))
        except csv.Error as error:
            raise self._graph.refusal(
                f"line {self._line + sum(map(_line_count, batch))}",
                f"the row is cut short or wrongly quoted ({error!r:.80}); fix its quotes, or check "
                "--delimiter",
            ) from None
        return batch

    def _add_plain_batch(self, batch: list[list[str]]) -> bool:
        """Add the rows at once, unless one of them needs a closer look."""
        layout = self._layout
        rows = list(filter(None, batch))
        if set(map(len, rows)) != {layout.width}:
            return False
        ends = list(map(str.strip, chain.from_iterable(map(self._ends_of, rows))))
        starts = "\n" + "\n".join(map(itemgetter(0), rows))
        repeats_header = layout.header is not None and layout.header in batch
        if not all(ends) or _ODD_START.search(starts) or repeats_header:
            return False

        def place_of(edge: int) -> str:
            above = batch[: batch.index(rows[edge])]
            return f"line {self._line + sum(map(_line_count, above))}"

        self._graph.add_edges(ends, place_of)
        return True

    def _add_row(self, cells: list[str]) -> None:
        layout, place = self._layout, f"line {self._line}"
        if not any(cells) or cells == layout.header:
            return
        # Under a header, a full row is an edge even if some other column starts with #.
        is_full = layout.header is not None and len(cells) == layout.width and layout.source > 0
        if not is_full and is_comment(cells, self._delimiter):
            self.comments.append(Row(self._line, cells))
            return
        if _is_totals(cells):
            self._totals.append(" ".join(cells))
            return
        if extra := list(filter(None, cells[layout.width :])):
            self._check_extra_cells(cells, extra, place)
        if len(cells) < layout.width:
            self._short_lines.append(self._line)
        ends = list(filter(None, self._ends_of(cells + [""] * layout.width)))
        if len(ends) == 2:
            self._graph.add_edge(ends[0], ends[1], place)
        elif not ends or (len(cells) == 1 and any(mark in cells[0] for mark in ",;\t")):
            raise self._graph.refusal(
                place, f"{some(cells)} has no source and target; fix it, or check --delimiter"
            )
        else:
            self._graph.add_node(ends[0], place)
            self._lone_nodes.append(ends[0])

    def _check_extra_cells(self, cells: list[str], extra: list[str], place: str) -> None:
        """Without a header some rows may have a weight; other extra cells mean a split id."""
        is_data = all(NUMBER.fullmatch(cell) or cell.startswith("{") for cell in extra)
        headless = self._layout.header is None
        if not (is_data and (headless or self._delimiter == SPACE)):
            raise self._graph.refusal(
                place,
                f"{some(cells)} has more than the table's {self._layout.width} columns; quote "
                "any id that holds the separator, or check --delimiter",
            )
        self._note_other_columns(len(cells))

    def _note_other_columns(self, width: int) -> None:
        layout = self._layout
        for column in set(range(width)) - {layout.source, layout.target}:
            heading = (layout.header or [])[column : column + 1]
            if name := heading[0] if heading else f"column {column + 1}":
                self._graph.attributes.add(name)

    def _check_ending(self, file: BinaryIO, size: int) -> None:
        """A table has no end mark, but its only short row, unfinished, gives a cut away."""
        if self._short_lines == [self._line - 1]:
            file.seek(max(0, size - 4))
            if not file.read().rstrip(b"\0").endswith((b"\n", b"\r")):
                raise self._graph.refusal(
                    f"line {self._line - 1}",
                    "the file is cut short in this row; if the row is whole, end it with a newline",
                )
