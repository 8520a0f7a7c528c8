"""The import graph of Python source, found by parsing: none of the code runs.

There is no `sys.path` to consult, so an absolute import is looked up in the folders that could
be on it: first those around the importing file, then the repository's other projects.
"""

import ast
import os
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from tracefield.core import limits
from tracefield.graphs.builder import GraphBuilder

T = TypeVar("T")
Parts = tuple[str, ...]
Import = tuple[int, Parts]  # the number of leading dots, and the dotted name

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", ".git")
_SOURCE_FOLDERS = ("src", "lib")
# Packages below these are stand-ins that the rest of a repository does not import.
_PRIVATE_FOLDERS = {"test", "tests", "testdata", "fixtures", "examples", "docs"}


def read_python(folder: Path, files: list[str], graph: GraphBuilder) -> None:
    sources = [file for file in files if file.endswith(".py")]
    imports: dict[str, list[Import]] = {}
    for done, file in enumerate(sources, 1):
        graph.add_node(file, "")
        try:
            imports[file] = list(_imports(_parse(folder / file)))
        except (SyntaxError, ValueError, OSError, RecursionError, MemoryError) as error:
            imports[file] = []
            graph.problems.append(
                f"{file} did not parse, so its imports are missing: {_why(error)}"
            )
        graph.progress(done, len(sources))

    modules = _Modules(folder.resolve(), imports)
    graph.directed = True
    for file, found in imports.items():
        for target in sorted(modules.imported_by(file, found) - {file}):
            graph.add_edge(file, target, "")


def _parse(path: Path) -> ast.Module:
    if (size := path.stat().st_size) > limits.TEXT_BYTES:
        raise ValueError(f"it has {size:,} bytes, and the limit is {limits.TEXT_BYTES:,}")
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(path.read_bytes())


def _why(error: Exception) -> str:
    if isinstance(error, SyntaxError):
        return f"{error.msg} (line {error.lineno or 1})"
    if isinstance(error, RecursionError | MemoryError):
        return "it is nested too deeply"
    return str(error)


def _imports(module: ast.Module) -> Iterator[Import]:
    # Only statements hold imports, so expressions, which are most of the tree, are not visited.
    pending: list[ast.AST] = [module]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Import):
            yield from ((0, tuple(alias.name.split("."))) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = node.module.split(".") if node.module else []
            yield from ((node.level, (*base, alias.name)) for alias in node.names)
        for block in ("body", "orelse", "finalbody", "handlers", "cases"):
            pending.extend(getattr(node, block, ()))


class _Modules:
    """Modules by absolute path, so that the names of folders above the root count as well."""

    def __init__(self, root: Path, imports: dict[str, list[Import]]) -> None:
        self._root = root.parts
        self._files: dict[Parts, str] = {}
        self._packages = {
            folder.parts
            for folder in (root, *root.parents)
            if os.path.exists(folder / "__init__.py")
        }
        for file, found in imports.items():
            path = self._path(file)
            if path[-1] == "__init__":
                self._files[path[:-1]] = file
            else:
                self._files.setdefault(path, file)
            # A relative import gives away a package that has no __init__.py.
            if path[-1] == "__init__" or any(dots for dots, _ in found):
                self._packages.add(path[:-1])
        if any(os.path.exists(root / name) for name in _PROJECT_FILES):
            self._packages.discard(self._root)
        self._drop_stray_packages(imports)
        self._installable = self._installable_modules()

    def imported_by(self, file: str, imports: list[Import]) -> set[str]:
        folder = self._path(file)[:-1]
        around = [folder[:end] for end in range(len(folder), 0, -1)]
        nearby = [each for each in around if each not in self._packages]
        nearby += [(*each, name) for each in nearby for name in _SOURCE_FOLDERS]
        if self._root not in nearby and self._root not in self._files:
            nearby.append(self._root)
        targets = (
            self._relative(folder, dots, name) if dots else self._absolute(nearby, name)
            for dots, name in set(imports)
        )
        return {target for target in targets if target}

    def _path(self, file: str) -> Parts:
        return (*self._root, *file.removesuffix(".py").split("/"))

    def _drop_stray_packages(self, imports: dict[str, list[Import]]) -> None:
        """An outermost package that no import names or reaches is a folder of scripts."""
        named: set[str] = set()
        reached = set()
        for file, found in imports.items():
            folder = self._path(file)[:-1]
            for dots, name in found:
                if dots:
                    reached.add(_above(folder, dots))
                else:
                    named.update(name)
        for folder in sorted(self._packages - reached, key=len):
            if folder[-1] not in named and folder[:-1] not in self._packages:
                self._packages.remove(folder)

    def _installable_modules(self) -> dict[Parts, list[str]]:
        """By dotted name, the files that would have it if their project were installed."""
        modules = defaultdict(list)
        for path, file in self._files.items():
            for end in range(len(self._root), len(path)):
                folder = path[:end]
                if folder in self._packages or folder[-1] in _PRIVATE_FOLDERS:
                    break
                if folder[-1] in _SOURCE_FOLDERS or path[: end + 1] in self._packages:
                    modules[path[end:]].append(file)
        return modules

    def _relative(self, folder: Parts, dots: int, name: Parts) -> str | None:
        package = _above(folder, dots)
        return _deepest(self._files, package, name)[1] or self._files.get(package)

    def _absolute(self, nearby: list[Parts], name: Parts) -> str | None:
        is_standard = name[0] in sys.stdlib_module_names
        if is_standard:
            # `import types` beside some types.py means the standard library, unless this is it.
            nearby = [
                folder
                for folder in nearby
                if folder == self._root or (*folder, name[0]) in self._packages
            ]
        matches = [_deepest(self._files, folder, name) for folder in nearby]
        length, elsewhere = _deepest(self._installable, (), name)
        # Another project counts only if it alone has the best match.
        if elsewhere and len(elsewhere) == 1 and not is_standard:
            matches.append((length, elsewhere[0]))
        return max(matches, key=lambda match: match[0], default=(0, None))[1]


def _above(folder: Parts, dots: int) -> Parts:
    """The package that a relative import starts from."""
    return folder[: max(0, len(folder) - dots + 1)]


def _deepest(modules: dict[Parts, T], folder: Parts, name: Parts) -> tuple[int, T | None]:
    """The longest start of `name` that is a module; the rest is something defined in it."""
    for length in range(min(len(name), limits.NESTING_DEPTH), 0, -1):
        if found := modules.get(folder + name[:length]):
            return length, found
    return 0, None
