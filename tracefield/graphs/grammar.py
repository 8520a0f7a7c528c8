"""Runs a grammar over a file with Lark's LALR parser, in linear time and without recursion."""

from pathlib import Path
from typing import Any

from tracefield.core import limits
from tracefield.core.checks import shown
from tracefield.graphs.builder import GraphBuilder
from tracefield.texts.files import open_text, too_deep

_TOKENS_PER_REPORT = 20_000


def parse_file(
    path: Path, encoding: str | None, language: str, actions: object, graph: GraphBuilder
) -> Any:
    """Parse by `<language>.lark`. As each rule ends, the method of `actions` named after it runs.

    The grammar calls its nesting brackets _OPEN and _CLOSE.
    """
    from lark import Lark, UnexpectedInput

    with open_text(path, encoding) as file:
        text = file.read()
    grammar = Path(__file__).with_name(f"{language.lower()}.lark").read_text("utf-8")
    parser = Lark(grammar, parser="lalr", lexer="basic", transformer=actions)
    steps = {"_OPEN": 1, "_CLOSE": -1}
    depth = 0
    token = None
    try:
        parsing = parser.parse_interactive(text)
        for number, token in enumerate(parsing.iter_parse()):
            depth += steps.get(token.type, 0)
            if depth > limits.NESTING_DEPTH:
                raise too_deep(f"{graph.origin} line {token.line}")
            if number % _TOKENS_PER_REPORT == 0:
                graph.progress(token.start_pos or 0, len(text))
        result = parsing.feed_eof(token)  # type: ignore[no-untyped-call]
    except UnexpectedInput as error:
        if getattr(getattr(error, "token", None), "type", None) == "$END":
            cause = f"it ends before its {language} does; is it cut short? If not, check --format"
        else:
            found = text[error.pos_in_stream :][:40].partition("\n")[0]
            cause = (
                f"{shown(found)} is cut short or not valid {language}; fix it, or check --format"
            )
        raise graph.refusal(f"line {max(error.line, 1)}", cause) from None
    graph.progress(len(text), len(text))
    return result
