"""Prints each result, and writes it into the docs in place of the last one.

A table stands below the line `<!-- table: NAME -->`. A target is the row of the table of targets
that begins with its name.
"""

import re
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
PAGES = DOCS / "benchmarks.md", DOCS / "evidence.md"
IMAGES = DOCS / "images"


def figure(value):
    if not isinstance(value, float):
        return f"{value:,}" if isinstance(value, int) else value
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def span(values, digits=1):
    """The lowest and the highest, as "1.5 to 1.7"."""
    values = list(values)
    return " to ".join(dict.fromkeys(f"{end:.{digits}f}" for end in (min(values), max(values))))


def table(name, columns, rows):
    lines = [_line(columns), "|---" * len(columns) + "|\n", *map(_line, rows)]
    print("\n" + "".join(lines), end="", flush=True)
    _replace(rf"(<!-- table: {re.escape(name)} -->\n)(?:\|.*\n)*", "".join(lines))


def target(name, measured, is_met):
    verdict = "met" if is_met else "**missed**"
    print(f"\n{name}: {measured}, {verdict}", flush=True)
    _replace(rf"(\| {re.escape(name)} \|[^|]*\|).*", f" {measured} | {verdict} |")


def _line(cells):
    return "| " + " | ".join(map(figure, cells)) + " |\n"


def _replace(pattern, text):
    """Keep the pattern's group, and put `text` for the rest of its match."""
    for page in PAGES:
        before = page.read_text("utf-8")
        if found := re.search(f"(?m)^{pattern}", before):
            page.write_text(before[: found.end(1)] + text + before[found.end() :], "utf-8")
            return
    raise LookupError(f"no page has a place for this result: {pattern}")
