"""The names that people and tools give to the two ends of an edge."""

import re
from collections import defaultdict
from collections.abc import Callable

Words = tuple[str, ...]

_SOURCES = {"source", "src", "from", "origin", "orig"}
_TARGETS = {"target", "tgt", "trg", "dst", "dest", "destination", "sink", "to"}
# In order of preference: beside `from` and `to`, `start` and `end` are times.
_PAIRS = [
    ({"source"}, {"target"}),
    ({"from"}, {"to"}),
    (_SOURCES, _TARGETS),
    ({"parent"}, {"child"}),
    ({"sender"}, {"receiver", "recipient"}),
    ({"caller"}, {"callee"}),
    ({"citing"}, {"cited"}),
    ({"follower"}, {"followee", "followed", "following"}),
    ({"upstream"}, {"downstream"}),
    ({"predecessor"}, {"successor"}),
    ({"subject"}, {"object"}),
    ({"head"}, {"tail"}),
    ({"u"}, {"v"}),
    ({"i"}, {"j"}),
    ({"1", "a"}, {"2", "b"}),
    ({"start"}, {"end"}),
]
_MOST_COLUMNS = 500
_NUMBERS = {"1", "a"}
_FILLERS = {"id", "node", "nodeid", "vertex", "name", "key"}
# `valid_from` and `source_type` describe an edge, and are not its ends.
_DESCRIPTIONS = {"date", "time", "year", "valid", "type", "port", "lat", "lon", "weight", "count"}
_COMMON = {
    *(_SOURCES | _TARGETS | _FILLERS),
    *("weight", "label", "type", "value", "user", "item", "person", "friend", "task", "depends"),
    *("on", "dependency", "package", "module", "employee", "manager", "author", "col", "column"),
}
_STEMS = _COMMON | {"protein", "gene", "symbol", "character", "actor", "entity", "city", "country"}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
_COMPOUND = re.compile(r"(source|target|src|dst|from|to|start|end)(node|id|nodeid)")


def end_columns(cells: list[str]) -> list[tuple[int, int]]:
    """The pairs of columns that are best named as source and target. Several mean a tie."""
    names = [_words(cell) for cell in cells[:_MOST_COLUMNS]]
    tests: list[Callable[[Words], bool]] = [
        _FILLERS.issuperset,
        _DESCRIPTIONS.isdisjoint,
    ]
    for allowed in tests:
        for sources, targets in _PAIRS:
            firsts, seconds = _rests(names, sources, allowed), _rests(names, targets, allowed)
            # Without a stem, 1 and 2 or a and b are nodes.
            rests = [rest for rest in firsts if rest in seconds and (rest or sources != _NUMBERS)]
            if rests:
                best = min(map(_rank, rests))
                return [
                    (first, second)
                    for rest in rests
                    if _rank(rest) == best
                    for first in firsts[rest][:2]
                    for second in seconds[rest][:2]
                ]
            if allowed is tests[0] and sources != _NUMBERS and len(firsts) == len(seconds) == 1:
                return [(firsts.popitem()[1][0], seconds.popitem()[1][0])]
    return []


def could_be_ids(first: str, second: str) -> bool:
    """Whether two cells pass for a header only as a numbered pair, such as `web-1` and `web-2`."""
    words, others = _words(first), _words(second)
    stem = [word for word in words if word in others]
    return bool(_NUMBERS.intersection(words) - {*stem}) and not _STEMS.issuperset(stem)


def is_common_heading(cell: str) -> bool:
    words = _words(cell)
    return bool(words) and _COMMON.issuperset(words)


def _words(cell: str) -> Words:
    # Neo4j and Neptune add a type or a group: `:START_ID(Person)`, `from:string`.
    name = re.sub(r"\(.*|(?<=\w):[a-zA-Z]+$", "", cell[:100])
    words = [word.lower() for word in _WORD.findall(name)]
    compound = _COMPOUND.fullmatch("".join(words))
    return compound.groups() if compound else tuple(words)


def _rests(
    names: list[Words], markers: set[str], allowed: Callable[[Words], bool]
) -> dict[Words, list[int]]:
    """The columns that hold one of the marker words, by what is left of their names."""
    found = defaultdict(list)
    for column, words in enumerate(names):
        rest = tuple(word for word in words if word not in markers)
        if len(rest) == len(words) - 1 and allowed(rest):
            found[rest].append(column)
    return found


def _rank(rest: Words) -> tuple[int, bool]:
    return len(rest), "id" not in rest
