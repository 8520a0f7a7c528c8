"""Opening an export file, and writing any file so that its path never holds a part of it."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from typing import BinaryIO, Self

from tracefield.core import checks
from tracefield.core.errors import InvalidInput

ExportPath = str | os.PathLike[str]


def open_to_read(path: ExportPath | BinaryIO) -> tuple[BinaryIO, str, bool]:
    """The file, its name for messages, and whether it was opened here."""
    if not isinstance(path, str | os.PathLike):
        try:
            if path.seekable() and path.read(0) == b"":
                return path, "the file", False
        except (AttributeError, OSError, ValueError):
            pass
        raise InvalidInput(f"give a path or a seekable binary file, not {checks.shown(path)}")
    with _explained("read", path):
        return open(_regular(path), "rb"), repr(os.fspath(path)), True


class Draft:
    """A hidden file beside `path`, which only its owner can read, until `keep` renames it.

    Leaving its `with` block without that deletes it.
    """

    def __init__(self, path: ExportPath) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InvalidInput(f"path must be a string or a Path, not {checks.shown(path)}")
        self._path = path
        with _explained("write", path):
            self._target = _regular(path)
            folder = os.path.dirname(self._target)
            descriptor, self._name = tempfile.mkstemp(".part", ".tracefield-", folder)
        self._file = os.fdopen(descriptor, "wb")

    def write(self, data: bytes) -> None:
        with _explained("write", self._path):
            self._file.write(data)

    def keep(self) -> None:
        with _explained("write", self._path):
            self._file.flush()
            os.fsync(self._file.fileno())
            self._file.close()
            os.replace(self._name, self._target)
            if os.name == "posix":  # The rename too must outlast a crash.
                folder = os.open(os.path.dirname(self._target), os.O_RDONLY)
                try:
                    os.fsync(folder)
                finally:
                    os.close(folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError):
            self._file.close()
        with contextlib.suppress(OSError):
            os.unlink(self._name)


def _regular(path: ExportPath) -> str:
    target = os.path.expanduser(path)
    if os.path.exists(target) and not os.path.isfile(target):
        raise OSError(0, "it is not a regular file")
    return os.path.realpath(target)


@contextlib.contextmanager
def _explained(action: str, path: ExportPath) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        remedy = "check the path" + (" and the free space" if action == "write" else "")
        raise InvalidInput(f"cannot {action} {os.fspath(path)!r}: {cause}; {remedy}") from None
