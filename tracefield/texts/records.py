"""One text to inject, checked, from a file's content or from a line of JSON Lines."""

from dataclasses import dataclass
from typing import Any

from tracefield.core import limits
from tracefield.core.checks import shown
from tracefield.core.errors import InvalidInput, LimitExceeded
from tracefield.texts.names import NAME_RULE, are_names, find_key, plain, some

_TEXT_KEYS = (
    "text",
    "content",
    "pagecontent",
    "contents",
    "body",
    "message",
    "passage",
    "document",
    "note",
)


@dataclass(frozen=True, slots=True)
class ImportedText:
    text: str
    key: str | None = None
    tags: tuple[str, ...] = ()
    agent_id: str | None = None
    strength: float | None = None
    place: str = ""
    origin: str | None = None


def checked_text(
    place: str,
    text: object,
    key: object = None,
    tags: object = None,
    agent_id: object = None,
    strength: object = None,
) -> ImportedText:
    return ImportedText(
        _text(text, place),
        None if key in (None, "") else _name(key, "key", place),
        _tags(tags, place),
        None if agent_id in (None, "") else _name(agent_id, "agent id", place),
        None if strength is None else _strength(strength, place),
        place,
    )


def text_from_record(record: Any, place: str, unused_keys: set[str]) -> ImportedText | None:
    """None for a blank or null text. Adds the keys that mean nothing here to `unused_keys`."""
    if not isinstance(record, dict):
        return None if _is_blank(record) else checked_text(place, record)
    meanings = (_TEXT_KEYS, ["key"], ["tags", "tag"], ["agentid", "agent"], ["strength"])
    keys = [find_key(record, names) for names in meanings]
    if keys[0] is None:
        # As in a chat's record of a tool call.
        if any(plain(key) in _TEXT_KEYS for key in record):
            return None
        raise InvalidInput(f"{place} has no text among {some(record)}; put it under 'text'")
    unused_keys.update(key for key in record if key not in keys and record[key] is not None)
    return None if _is_blank(record[keys[0]]) else checked_text(place, *map(record.get, keys))


def _is_blank(text: object) -> bool:
    return isinstance(text, str) and not text.strip()


def _text(text: object, place: str) -> str:
    if not isinstance(text, str) or not text.strip():
        raise InvalidInput(f"{place}: the text must be a string that is not blank: {shown(text)}")
    try:
        size = len(text.encode())
    except UnicodeEncodeError as error:
        raise InvalidInput(
            f"{place}: the text holds the lone surrogate {text[error.start]!r}; remove it"
        ) from None
    if size > limits.TEXT_BYTES:
        raise LimitExceeded(
            f"{place}: the text has {size:,} bytes and the limit is {limits.TEXT_BYTES:,}; split it"
        )
    return text


def _name(value: object, meaning: str, place: str) -> str:
    name = str(value) if type(value) is int else value
    if not isinstance(name, str) or not are_names([name]):
        raise InvalidInput(f"{place}: the {meaning} must be {NAME_RULE}, not {shown(value)}")
    return name


def _tags(value: object, place: str) -> tuple[str, ...]:
    if value in (None, ""):
        return ()
    tags = value if isinstance(value, list) else [value]
    if len(tags) > limits.NAMES_PER_CALL:
        raise LimitExceeded(f"{place} has {len(tags):,} tags; keep {limits.NAMES_PER_CALL} at most")
    return tuple(dict.fromkeys(_name(tag, "tag", place) for tag in tags))


def _strength(value: object, place: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value <= 1:
        raise InvalidInput(
            f"{place}: the strength must be a number above 0 and at most 1, not {shown(value)}"
        )
    return float(value)
