"""Loads JSON and YAML into plain values, with ids as they were typed."""

from pathlib import Path
from typing import Any

from tracefield.core import limits
from tracefield.core.errors import InvalidInput, LimitExceeded
from tracefield.texts.files import open_text, parse_json, quoted, too_deep


def load_document(path: Path, is_yaml: bool, encoding: str | None) -> Any:
    with open_text(path, encoding) as file:
        text = file.read()
    if is_yaml:
        return _parse_yaml(text, quoted(path))
    # As numbers, the tasks 1.1 and 1.10 would be one.
    return parse_json(text, quoted(path), parse_float=str)


def _parse_yaml(text: str, origin: str) -> Any:
    import yaml

    class Loader(yaml.CSafeLoader):
        """Resolves only null and `<<`, so that 007, 1.10 and NO stay text."""

        yaml_implicit_resolvers = {  # noqa: RUF012
            start: [each for each in resolvers if each[0].endswith((":null", ":merge"))]
            for start, resolvers in yaml.CSafeLoader.yaml_implicit_resolvers.items()
        }

    try:
        _check_events(yaml.parse(text, Loader), origin)
        documents = [each for each in yaml.load_all(text, Loader) if each is not None]
    except InvalidInput:
        raise
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        # Explicit tags, such as `!!int x`, fail with the last three.
        cause = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise InvalidInput(f"{origin} is cut short or not valid YAML: {cause!r:.300}") from None
    return documents[0] if len(documents) == 1 else documents


class _Collection:
    """A list or mapping being parsed, measured as if its aliases were written out."""

    def __init__(self, anchor: str | None, is_mapping: bool) -> None:
        self.anchor = anchor
        self.keys: set[str] | None = set() if is_mapping else None
        self.items = 0
        self.size = self.height = 1


def _check_events(events: Any, origin: str) -> None:
    """Refuse alias bombs, deep nesting and repeated keys before anything is built from them."""
    import yaml

    stack = [_Collection(None, False)]
    anchors: dict[str | None, tuple[int, int]] = {}
    added = 0
    for event in events:
        place = f"{origin} line {event.start_mark.line + 1}"
        if isinstance(event, yaml.CollectionStartEvent):
            if len(stack) > limits.NESTING_DEPTH:
                raise too_deep(place)
            stack.append(_Collection(event.anchor, isinstance(event, yaml.MappingStartEvent)))
            anchors.pop(event.anchor, None)
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            closed = stack.pop()
            size, height = anchors[closed.anchor] = closed.size, closed.height
        elif isinstance(event, yaml.ScalarEvent):
            size, height = anchors[event.anchor] = 1 + len(event.value), 0
            _check_key(stack[-1], event.value, place)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise InvalidInput(f"{place}: *{event.anchor} must follow the end of its anchor")
            size, height = anchors[event.anchor]
            added += size
            if added > limits.YAML_ALIAS_CHARACTERS:
                raise LimitExceeded(
                    f"{place}: aliases add over {limits.YAML_ALIAS_CHARACTERS:,} characters; "
                    "use fewer"
                )
            if len(stack) - 1 + height > limits.NESTING_DEPTH:
                raise too_deep(place)
        else:
            continue
        parent = stack[-1]
        parent.items += 1
        parent.size += size
        parent.height = max(parent.height, height + 1)


def _check_key(parent: _Collection, scalar: str, place: str) -> None:
    if parent.keys is not None and parent.items % 2 == 0 and scalar != "<<":
        if scalar in parent.keys:
            raise InvalidInput(f"{place}: the key {scalar!r:.80} is given twice; keep one")
        parent.keys.add(scalar)
