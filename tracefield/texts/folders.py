"""Lists the files in a folder that belong to its owner's work, as git would see them."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from tracefield.core import limits
from tracefield.core.errors import InvalidInput, LimitExceeded

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# The patterns of each ignore file with the folder that they are relative to, outermost first.
Rules = tuple[tuple[Path, "GitIgnoreSpec"], ...]

_GENERATED = {"__pycache__", "node_modules", "site-packages", "__MACOSX"}


@dataclass
class Listing:
    """What a folder holds, as relative POSIX paths in a stable order."""

    files: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)  # path, reason


def list_folder(folder: Path, include: Sequence[str] | None = None) -> Listing:
    """List `folder`, or only the sub-paths of it in `include`."""
    root = folder.resolve()
    wanted = [root] if include is None else _sub_paths(root, include)
    listing = Listing()
    pending = [(root, _inherited_rules(root))]
    while pending:
        current, rules = pending.pop()
        if len(current.parts) - len(root.parts) > limits.NESTING_DEPTH:
            raise LimitExceeded(
                f"{str(folder)!r} nests folders more than {limits.NESTING_DEPTH} deep; "
                "list the deep one in .gitignore"
            )
        rules += _rules_in(current)
        whole = any(current.is_relative_to(path) for path in wanted)
        for path in _children(current, root, listing):
            if not whole and not any(each.is_relative_to(path) for each in wanted):
                continue
            name = path.relative_to(root).as_posix()
            if reason := _reason_to_skip(path, rules):
                listing.skipped.append((name, reason))
            elif os.path.isdir(path):
                listing.folders.append(name)
                pending.append((path, rules))
            else:
                listing.files.append(name)
    return Listing(sorted(listing.files), sorted(listing.folders), sorted(listing.skipped))


def _sub_paths(root: Path, include: Sequence[str]) -> list[Path]:
    if not isinstance(include, list | tuple) or not all(
        isinstance(each, str | Path) for each in include
    ):
        raise InvalidInput(f"include must be a list of sub-paths, not {include!r}")
    paths = [Path(os.path.normpath(root / each)) for each in include]
    for each, path in zip(include, paths, strict=True):
        if not path.is_relative_to(root) or not os.path.exists(path):
            raise InvalidInput(f"include names {each!r}, which is not inside {str(root)!r}")
    return paths


def _children(folder: Path, root: Path, listing: Listing) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError as error:
        if folder == root:
            raise InvalidInput(f"cannot list {str(root)!r}: {error.strerror}") from None
        listing.skipped.append((folder.relative_to(root).as_posix(), "unreadable"))
        return []


def _reason_to_skip(path: Path, rules: Rules) -> str | None:
    if path.name.startswith("."):
        return "hidden"
    # A link can loop, or lead out of the folder to something never meant to be shared.
    if os.path.islink(path):
        return "a symbolic link"
    is_folder = os.path.isdir(path)
    if _is_ignored(path, is_folder, rules):
        return "listed in .gitignore"
    if is_folder:
        generated = path.name in _GENERATED or os.path.exists(path / "pyvenv.cfg")
        return "installed or generated" if generated else None
    return None if os.path.isfile(path) else "not a regular file"


def _is_ignored(path: Path, is_folder: bool, rules: Rules) -> bool:
    for base, patterns in reversed(rules):
        name = path.relative_to(base).as_posix() + ("/" if is_folder else "")
        verdict = patterns.check_file(name).include
        if verdict is not None:
            return verdict
    return False


def _inherited_rules(root: Path) -> Rules:
    """The rules of the repository around `root`; none if it ignores `root`, which was asked for."""
    chain = [root, *root.parents]
    top = next((n for n, folder in enumerate(chain) if os.path.exists(folder / ".git")), 0)
    rules: Rules = ()
    for n in range(top, 0, -1):
        rules += _rules_in(chain[n])
        if _is_ignored(chain[n - 1], True, rules):
            return ()
    return rules


def _rules_in(folder: Path) -> Rules:
    from pathspec import GitIgnoreSpec

    files = [folder / ".git/info/exclude", folder / ".gitignore"]
    lines = [line for file in files if os.path.isfile(file) for line in _valid_patterns(file)]
    return ((folder, GitIgnoreSpec.from_lines(lines)),) if lines else ()


def _valid_patterns(file: Path) -> Iterator[str]:
    from pathspec import GitIgnoreSpec

    try:
        text = file.read_text("utf-8-sig", "surrogateescape")
    except OSError as error:
        raise InvalidInput(f"cannot read {str(file)!r}: {error.strerror}") from None
    for line in text.split("\n"):
        try:
            GitIgnoreSpec.from_lines([line])
        except (ValueError, re.error):
            continue  # git passes over a malformed pattern too
        yield line
