"""Finds the texts under the paths that a user names."""

import codecs
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from tracefield.core import limits
from tracefield.core.errors import InvalidInput, LimitExceeded
from tracefield.texts.files import as_path, open_bytes, open_text, parse_json, quoted
from tracefield.texts.folders import list_folder
from tracefield.texts.names import counted, some
from tracefield.texts.records import ImportedText, checked_text, text_from_record

StrPath = str | os.PathLike[str]

_JSON_LINES = {".jsonl", ".ndjson"}
# Other files in a folder are as likely to be keys and configuration as to be notes.
_PROSE = {".txt", ".text", ".md", ".markdown", ".mdx", ".rst", ".adoc", ".org"}
# No encoding takes more than four times the bytes of UTF-8.
_TEXT_FILE_BYTES = 4 * limits.TEXT_BYTES


class ImportedTexts(list[ImportedText]):
    """The texts in order. `skipped` has a sentence on each thing left out, with the reason."""

    def __init__(self) -> None:
        super().__init__()
        self.skipped: list[str] = []


def read_texts(paths: StrPath | Iterable[StrPath], *, encoding: str | None = None) -> ImportedTexts:
    """Read and check every text in these files and folders. The default encoding is UTF-8."""
    several = isinstance(paths, Iterable) and not isinstance(paths, str | bytes)
    given: Iterable[object] = paths if several else [paths]  # type: ignore[assignment]
    roots = [as_path(each, "each of paths") for each in given]
    texts = ImportedTexts()
    seen: set[str] = set()
    for root in roots:
        for path, origin in _files(root, encoding, texts.skipped):
            if (real_path := os.path.realpath(path)) in seen:
                continue
            seen.add(real_path)
            for text in _texts_in(path, origin, encoding, texts.skipped):
                texts.append(text)
                if len(texts) > limits.TEXTS_PER_CALL:
                    raise LimitExceeded(
                        f"{text.place} is past the limit of {limits.TEXTS_PER_CALL:,} texts at "
                        "once; inject them in parts"
                    )
    if not texts:
        raise InvalidInput(
            f"no text in {some(map(str, roots)) or 'an empty list of paths'}; name text, Markdown "
            f"or JSON Lines files. {' '.join(texts.skipped[:3])}".rstrip()
        )
    return texts


def _files(root: Path, encoding: str | None, skipped: list[str]) -> Iterator[tuple[Path, str]]:
    """Each file to read, with its path below the root."""
    if not os.path.isdir(root):
        yield root, root.name
        return
    listing = list_folder(root)
    skipped.extend(_skip(root / name, reason) for name, reason in listing.skipped)
    for name in listing.files:
        path = root / name
        if path.suffix.lower() not in _PROSE | _JSON_LINES:
            skipped.append(_skip(path, "not named as text, Markdown or JSON Lines"))
        elif _is_binary(path, encoding):
            skipped.append(_skip(path, "binary"))
        else:
            yield path, name


def _is_binary(path: Path, encoding: str | None) -> bool:
    with open_bytes(path) as file:
        start = file.read(8192)
    # UTF-16 and UTF-32 text holds NUL bytes too, and must be read or refused, not passed over.
    marked = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    wide = str(encoding).lower().replace("-", "").replace("_", "").startswith(("utf16", "utf32"))
    return b"\0" in start and not marked and not wide


def _texts_in(
    path: Path, origin: str, encoding: str | None, skipped: list[str]
) -> Iterator[ImportedText]:
    name = str(path) if str(path).isprintable() else quoted(path)
    if path.suffix.lower() in _JSON_LINES:
        unused_keys: set[str] = set()
        blanks = 0
        with open_text(path, encoding) as file:
            for number, line in enumerate(file, 1):
                if content := line.strip():
                    place = f"{name} line {number}"
                    if text := text_from_record(parse_json(content, place), place, unused_keys):
                        yield text
                    else:
                        blanks += 1
        if blanks:
            skipped.append(f"Skipped {counted(blanks, 'blank text')} in {quoted(path)}.")
        if unused_keys:
            skipped.append(f"Skipped the keys {some(sorted(unused_keys))} in {quoted(path)}.")
    elif path.suffix.lower() == ".json":
        raise InvalidInput(
            f"{quoted(path)} could be one text or many; name it .txt for one, or save it as "
            ".jsonl with one text a line"
        )
    else:
        with open_text(path, encoding, _TEXT_FILE_BYTES) as file:
            content = file.read()
        if content.strip():
            # The key is part of the content, so it must not depend on how the file was reached.
            yield replace(checked_text(name, content, path.name), origin=origin)
        else:
            skipped.append(_skip(path, "blank"))


def _skip(path: Path, reason: str) -> str:
    return f"Skipped {quoted(path)}: {reason}."
