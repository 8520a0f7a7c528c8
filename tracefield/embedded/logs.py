"""The text that the server's processes print.

They append to plain files, which are trimmed in place: a pipe would block or break them whenever
its reader stalled or died.
"""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

MAX_BYTES = 2**20
KEPT_BYTES = MAX_BYTES // 4


@dataclass(frozen=True)
class Log:
    path: Path

    def open(self) -> BinaryIO:
        return open(self.path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600))

    def size(self) -> int:
        try:
            return self.path.stat().st_size
        except FileNotFoundError:
            return 0

    def last_lines(self, after_byte: int = 0) -> str:
        lines = self._end(after_byte).decode(errors="replace").splitlines()
        return "\n".join([f"  {line}" for line in lines if line.strip()][-8:])

    def trim(self) -> None:
        if self.size() > MAX_BYTES:
            # A full disk must not bring the supervisor down.
            with suppress(OSError):
                kept = self._end()
                self.clear()
                with self.open() as file:
                    file.write(kept)

    def clear(self) -> None:
        with suppress(FileNotFoundError):
            os.truncate(self.path, 0)

    def _end(self, after_byte: int = 0) -> bytes:
        with self.path.open("rb") as file:
            file.seek(max(after_byte, self.size() - KEPT_BYTES))
            return file.read(KEPT_BYTES)
