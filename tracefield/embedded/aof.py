"""Redis's append-only file (AOF): a set of parts, named in a manifest.

Redis can drop a write that a crash cut short, but if the cut is inside a script's effects it keeps
their opening MULTI. Every write acknowledged after that joins the open transaction and is lost at
the next restart. So Redis is told to refuse a cut file, and it is mended here.
"""

import os
import re
from pathlib import Path

HEADER = re.compile(rb"[*$](\d+)\r\n")
CUT_HEADER = re.compile(rb"([*$]\d*\r?)?\0*")


def parts(folder: Path) -> list[Path]:
    """The files in use, oldest first. A manifest line reads `file NAME seq N type b|i|h`."""
    manifest = folder / "appendonlydir" / "appendonly.aof.manifest"
    lines = map(str.split, manifest.read_text().splitlines())
    return [manifest.with_name(words[1]) for words in lines if words[:1] == ["file"]]


def drop_unfinished_write(part: Path) -> int:
    """Returns how many bytes went. They were never synced whole, so never acknowledged."""
    content = part.read_bytes()
    length = finished_length(content)
    os.truncate(part, length)
    return len(content) - length


def finished_length(content: bytes) -> int:
    """Where the last whole write ends; the full length if the damage is more than a cut."""
    finished = position = words_left = 0
    in_transaction = False
    while header := HEADER.match(content, position):
        size, position = int(header[1]), header.end()
        if header[0].startswith(b"*") == bool(words_left):
            return len(content)
        if not words_left:
            words_left = word_count = size
            continue
        word_end = position + size
        if content[word_end : word_end + 2] != b"\r\n":
            # A power cut can leave zeros where the file had grown but the data had not landed.
            return finished if len(content.rstrip(b"\0")) < word_end + 2 else len(content)
        if word_count == 1 and (name := content[position:word_end].upper()) in (b"MULTI", b"EXEC"):
            in_transaction = name == b"MULTI"
        position, words_left = word_end + 2, words_left - 1
        if not words_left and not in_transaction:
            finished = position
    return finished if CUT_HEADER.fullmatch(content, position) else len(content)
