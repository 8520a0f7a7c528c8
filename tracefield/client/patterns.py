"""What the field's operations take and return."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tracefield.core import checks
from tracefield.core.errors import InvalidInput, NotFound
from tracefield.core.events import pattern_id, pattern_number
from tracefield.core.field import FieldState
from tracefield.core.nearest import suggestion
from tracefield.core.payloads import Content, Score

_PATTERN_ID = re.compile("[0-9a-f]{16}")


@dataclass(frozen=True, slots=True)
class Entry:
    """One text for `inject_many`. What it leaves as None is taken from the call."""

    text: str
    key: str | None = None
    tags: Sequence[str] = ()
    strength: float | None = None
    agent_id: str | None = None
    origin: str | None = None


@dataclass(frozen=True, slots=True)
class Pattern:
    """The result of an inject. `seq` is that inject's event, even if it was deduplicated."""

    id: str
    content_hash: str
    seq: int
    deduplicated: bool


@dataclass(slots=True)
class StoredPattern:
    """A live pattern. `created_at` is mission time, and `seq` the event that added it."""

    id: str
    text: str
    key: str | None
    agent_id: str
    contributors: tuple[str, ...]
    tags: tuple[str, ...]
    content_hash: str
    created_at: float
    seq: int
    origin: str | None
    weight: float
    strength: float
    access_count: int


@dataclass(slots=True)
class Hit(StoredPattern):
    """A pattern as a query ranked it, before that query's own reinforcement."""

    passage: str
    score: float
    similarity: float
    cosine: float
    lexical: float


class Hits(list[Hit]):
    """A query's hits, best first."""

    # The query's event. None for a question asked of the past, which logs nothing.
    seq: int | None = None
    # Matches held back because they are archived; `include_archived=True` finds them.
    archived: int = 0
    # Hits that did not fit the caller's budget, and were neither shown nor reinforced.
    left_out: int = 0
    # Mission time, and the length of its unit, when the query was ranked.
    time: float = 0.0
    tick_seconds: float = 0.0


def _identity(
    field: FieldState, row: int, content: Content
) -> tuple[
    str, str, str | None, str, tuple[str, ...], tuple[str, ...], str, float, int, str | None
]:
    pattern = field.patterns[row]
    content_hash = pattern.content_hash.hex()
    return (
        content_hash[:16],
        content.text,
        content.key,
        pattern.contributors[0],
        tuple(pattern.contributors),
        tuple(pattern.tags),
        content_hash,
        pattern.created_at,
        pattern.seq,
        pattern.origin,
    )


def stored_pattern(field: FieldState, row: int, content: Content, weight: float) -> StoredPattern:
    return StoredPattern(
        *_identity(field, row, content),
        weight,
        field.strength.item(row),
        int(field.access_count.item(row)),
    )


def hit_for(field: FieldState, score: Score, content: Content) -> Hit:
    return Hit(
        *_identity(field, field.rows[score.pattern], content),
        score.weight,
        score.strength,
        score.access_count,
        content.passage(score.passage),
        score.score,
        score.similarity,
        score.cosine,
        score.lexical,
    )


def pattern_ids(argument: str, value: str | Iterable[str] | None) -> list[str]:
    if value is None:
        return []
    for one in value if isinstance(value, list | tuple) else [value]:
        if isinstance(one, Pattern | StoredPattern):
            raise InvalidInput(f"{argument} takes ids, not a {type(one).__name__}; give its .id")
    return checks.names(argument, value)


def find_pattern(field: FieldState, id: object, where: str) -> int:
    """The number of the pattern with this id, be it live, retracted or erased."""
    if not isinstance(id, str):
        raise InvalidInput(f"a pattern's id must be a string, not {checks.shown(id)}")
    if _PATTERN_ID.fullmatch(id) and (number := pattern_number(bytes.fromhex(id))) in field.rows:
        return number
    known = [pattern_id(number) for number in field.rows if len(id) < 64]
    near = [other for other in known if other[:4] == id[:4] or other[-4:] == id[-4:]]
    hint = suggestion(id, near, "use the id that an inject or a hit gave")
    raise NotFound(f"no pattern {checks.shown(id)} in {where}; {hint}")
