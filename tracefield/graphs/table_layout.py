"""Works out from the first rows of a table where its edges start and which columns hold them."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import dropwhile
from typing import NamedTuple

from tracefield.core.checks import shown
from tracefield.core.errors import InvalidInput
from tracefield.graphs.builder import GraphBuilder
from tracefield.graphs.column_names import could_be_ids, end_columns, is_common_heading
from tracefield.graphs.delimiters import SPACE, is_comment
from tracefield.texts.names import plain, some

NUMBER = re.compile(r"[-+]?(?:\d[\d.,]*|\.\d+)(?:[eE][-+]?\d+)?")

_DATE = re.compile(r"^\d|\b\d{4}\b")
_MOST_TITLE_ROWS = 20
_MOST_WIDE_TITLES = 5
_MISSING = {"", "na", "nan", "null", "none"}
_NAME_THE_COLUMNS = "name the two with --source-column and --target-column"


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class TableOptions:
    source_column: str | int | None = None
    target_column: str | int | None = None
    header: bool | None = None
    delimiter: str | None = None


@dataclass(frozen=True)
class Layout:
    first_line: int  # of the edges
    header: list[str] | None
    width: int
    source: int
    target: int
    # A first row that is taken as an edge, with nothing to confirm that it is no header.
    unconfirmed: Row | None = None


def find_layout(
    sample: list[Row], delimiter: str, options: TableOptions, graph: GraphBuilder
) -> Layout:
    if not isinstance(options.header, bool | None):
        raise InvalidInput(f"header must be True, False or None, not {shown(options.header)}")
    filled = [row for row in sample if any(row.cells)]
    unspanned = [row for row in filled if options.header is False or not _is_span(row.cells)]
    rows = [row for row in unspanned if not is_comment(row.cells, delimiter)]
    if not rows:
        return Layout(1, None, 2, 0, 1)
    width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]

    header = unconfirmed = None
    if options.header is not False:
        header = _named_header(unspanned, rows, width, delimiter, options, graph)
        if header is None:
            blank_lines = {row.line for row in sample if not any(row.cells)}
            body = _below_titles(rows, width, blank_lines)
            first = body[0]
            # Rows of one word are titles if a header follows them, and otherwise nodes.
            top, *rest = list(dropwhile(_is_one_word, body)) or body
            is_doubtful = _could_be_header(top, rest)
            if options.header or (is_doubtful and _is_unnamed_header(top, rest, graph)):
                header = top
            elif is_doubtful and not any(map(NUMBER.fullmatch, top.cells[:2])):
                unconfirmed = top
    start = rows[0] if options.header is False else header or first
    if skipped := [" ".join(row.cells).strip() for row in filled if row.line < start.line]:
        graph.ignored.append(
            f"Ignored the titles and comments above line {start.line}: {some(skipped, 3)}."
        )

    if header is None:
        above = [row.cells for row in rows if row.line < start.line]
        # R heads every column but the first, and other tools every column but the weight.
        one_short = above and len(above[-1]) == width - 1 and end_columns(above[-1])
        if one_short and options.source_column is None:
            raise graph.refusal(
                f"line {start.line}",
                f"it has one more column than the header; by position, {_NAME_THE_COLUMNS}",
            )
        width = max(width, 2)
        if options == TableOptions() and start.cells[1:2] in (["->"], ["--"]) and width > 2:
            return Layout(start.line, None, width, 0, 2, unconfirmed)
        return Layout(start.line, None, width, *_columns(None, width, options, graph), unconfirmed)
    width = len(header.cells)
    source, target = _columns(header.cells, width, options, graph)
    ends = header.cells[source], header.cells[target]
    if options == TableOptions() and tuple(map(plain, ends)) != ("source", "target"):
        graph.ignored.append(f"Took line {header.line} as the header, with the ends {some(ends)}.")
    return Layout(header.line + 1, header.cells, width, source, target)


def _named_header(
    filled: list[Row],
    rows: list[Row],
    width: int,
    delimiter: str,
    options: TableOptions,
    graph: GraphBuilder,
) -> Row | None:
    """The row that has the columns which the user named, or two with the usual names."""
    given = [options.source_column, options.target_column]
    wanted = {plain(name) for name in given if isinstance(name, str) and not name.isdecimal()}
    last_line = rows[:_MOST_TITLE_ROWS][-1].line
    for row in filled:
        if row.line > last_line:
            break
        cells = row.cells
        if is_comment(cells, delimiter):
            # As in "# FromNodeId ToNodeId". Prose is told from it by its number of cells.
            if row.line > rows[0].line:
                continue
            first = cells[0].lstrip("#% \t")
            cells = [first] if first or delimiter != SPACE else []
            cells = (first.split() if delimiter == SPACE else cells) + row.cells[1:]
            if len(cells) != width:
                continue
        below = [each.cells for each in rows if each.line > row.line and each.cells != cells]
        if wanted:
            if wanted <= set(map(plain, cells)):
                return Row(row.line, cells)
        elif pairs := end_columns(cells):
            is_prose = delimiter == SPACE and len(cells) != width
            above = [each.cells for each in rows if each.line < row.line]
            if is_prose or _are_nodes(cells, pairs[0], above, below):
                continue
            if not options.header and _follows_edges(row, above, below):
                raise header_or_edge(row, graph, ", as edges come before it")
            ends = [cells[column] for column in pairs[0]]
            if options.header or not could_be_ids(*ends) or _heads_numbers(cells, below):
                return Row(row.line, cells)
            if not any(map(NUMBER.fullmatch, cells)) and not re.search(r"[./]", "".join(ends)):
                raise header_or_edge(row, graph)
    return None


def _are_nodes(
    cells: list[str], pair: tuple[int, int], above: list[list[str]], below: list[list[str]]
) -> bool:
    """Whether names such as `node1,node2` or `u,v` are an edge like those around them."""
    names = [cells[column] for column in pair]
    full_rows_above = sum(all(each) and len(each) >= len(cells) for each in above)
    is_usual = plain(names[0]).startswith(("source", "src", "from"))
    if is_usual and not full_rows_above:
        return False
    ids = {each[column] for each in above + below for column in pair if column < len(each)}
    # Lines such as `Exported,1 May` are as wide as the table, and still titles.
    if ids.intersection(names) or full_rows_above > (_MOST_WIDE_TITLES if is_usual else 0):
        return True
    if names[0][:-1] != names[1][:-1]:
        return False
    alike = [id for id in ids if re.fullmatch(re.escape(names[0][:-1]) + r"(\d+|\w)", id)]
    if len(names[0]) == 1:
        alike = [id for id in alike if id.isalpha()]
    return 2 * len(alike) > len(ids)


def _follows_edges(row: Row, above: list[list[str]], below: list[list[str]]) -> bool:
    """A title such as `Owner,ann` may name a node, but does not start with one."""
    ids = {cell for cells in below for cell in cells[:2]}
    return any(len(cells) >= len(row.cells) and all(cells) and cells[0] in ids for cells in above)


def _is_span(cells: list[str]) -> bool:
    """Whether a row is a title such as `From,1 May,To,2 May`, which has a header's words."""
    texts = list(filter(None, cells))
    return (
        len(texts) == 4
        and all(map(_DATE.search, texts[1::2]))
        and tuple(map(plain, texts[::2])) in (("from", "to"), ("start", "end"))
    )


def _is_one_word(row: Row) -> bool:
    return not any(row.cells[1:])


def _below_titles(rows: list[Row], width: int, blank_lines: set[int]) -> list[Row]:
    numbered = all(NUMBER.fullmatch(row.cells[0]) for row in rows[len(rows) // 2 :])
    for position, (line, cells) in enumerate(rows[:_MOST_TITLE_ROWS]):
        texts = list(filter(None, cells))
        set_apart = not blank_lines.isdisjoint(range(line + 1, line + 4))
        recurs = any(texts[0] in row.cells for row in rows[position + 1 :])
        if len(texts) == 1:  # `lonely,` is a node, and `Links in May,` a title
            is_title = len(cells) == 1 or " " in texts[0] or (set_apart and not recurs)
        else:
            odd_words = not NUMBER.fullmatch(texts[-1]) or not NUMBER.fullmatch(texts[0])
            is_title = len(cells) != width and odd_words and (set_apart or numbered) and not recurs
        if not is_title:
            return rows[position:]
    return rows


def _ids_in(rows: list[Row]) -> set[str]:
    return {cell for row in rows for cell in row.cells[:2]}


def _could_be_header(first: Row, rest: list[Row]) -> bool:
    """Not if it is the only row, or its words are ids further down."""
    headings = first.cells[:2]
    return bool(rest) and not (headings[0] and _ids_in(rest).intersection(filter(None, headings)))


def _is_unnamed_header(first: Row, rest: list[Row], graph: GraphBuilder) -> bool:
    """Whether a first row that could be a header, but lacks the usual names, is one."""
    headings = first.cells[:2]
    if not any(map(NUMBER.fullmatch, headings)) and _heads_numbers(
        first.cells, [row.cells for row in rest]
    ):
        return True
    # pandas heads unnamed columns with their numbers, and its index with nothing.
    by_pandas = headings == ["0", "1"] and not any(map(NUMBER.fullmatch, _ids_in(rest)))
    if by_pandas or not headings[0] or all(map(is_common_heading, headings)):
        raise header_or_edge(first, graph)
    return False


def _heads_numbers(cells: list[str], below: list[list[str]]) -> bool:
    """Whether some cell is a word above a column of numbers."""
    for column, cell in enumerate(cells):
        values = [row[column] for row in below if any(row[column : column + 1])]
        is_word = plain(cell) not in _MISSING and not NUMBER.fullmatch(cell)
        if is_word and values and all(map(NUMBER.fullmatch, values)):
            return True
    return False


def header_or_edge(row: Row, graph: GraphBuilder, reason: str = "") -> Exception:
    return graph.refusal(
        f"line {row.line}",
        f"{some(row.cells)} could be a header or an edge{reason}; say with --header or --no-header",
    )


def _columns(
    header: list[str] | None, width: int, options: TableOptions, graph: GraphBuilder
) -> tuple[int, int]:
    source = _column(options.source_column, "--source-column", header, width, graph)
    target = _column(options.target_column, "--target-column", header, width, graph)
    if source is None or target is None:
        pairs = end_columns(header) if header else []
        headings = list(filter(None, header or ()))
        # A first column with no heading is a data frame's index.
        is_indexed = header is not None and width > 2 and not header[0]
        if (
            not pairs
            and not is_indexed
            and (not header or options.header or headings == header[:2])
        ):
            pairs = [(0, 1)]
        if len(pairs) != 1:
            raise graph.refusal(
                "", f"which of {some(headings, 20)} are an edge's ends? {_NAME_THE_COLUMNS}"
            )
        source = pairs[0][0] if source is None else source
        target = pairs[0][1] if target is None else target
    if source == target:
        raise graph.refusal("", f"column {source + 1} is both ends; {_NAME_THE_COLUMNS}")
    return source, target


def _column(
    given: str | int | None, flag: str, header: list[str] | None, width: int, graph: GraphBuilder
) -> int | None:
    if given is None:
        return None
    name, headings = str(given), header or []
    if isinstance(given, str):
        if headings.count(name) == 1:
            return headings.index(name)
        alike = [column for column, cell in enumerate(headings) if plain(cell) == plain(name)]
        if len(alike) == 1:
            return alike[0]
    if name.isdecimal() and len(name) < 10 and 1 <= int(name) <= width:
        return int(name) - 1
    names = f"one of {some(headings, 20)}, or " if header else ""
    raise graph.refusal(
        "", f"no single column {shown(given)}; {flag} takes {names}a position from 1 to {width}"
    )
