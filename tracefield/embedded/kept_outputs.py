"""The files in which this machine keeps agents' outputs that have not reached their mission.

The frameworks' outbox writes and delivers them. They are down here so that whatever erases a
mission's text can delete them too, which is why a file's name holds its pattern's id.
"""

import contextlib
import os
import re
import time
import uuid
from pathlib import Path

from tracefield.core.errors import ServerError
from tracefield.embedded.folder import home

WAITING, REFUSED = ".json", ".refused"
_NAME = re.compile(r"\d+-[0-9a-f]+(?:-(?P<pattern_id>[0-9a-f]{16}))?\.\w+")


class KeptOutputs:
    """By incarnation, so that nothing reaches another mission that has the same id."""

    def __init__(self, incarnation: str) -> None:
        # No value in Redis may name another path.
        self.folder = home() / "outbox" / re.sub(r"\W", "_", incarnation)

    def keep(self, pattern_id: str, content: str, suffix: str) -> Path:
        for folder in (self.folder.parents[1], self.folder.parent, self.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        partial = self.folder / f"{time.time_ns()}-{uuid.uuid4().hex}-{pattern_id}.partial"
        with partial.open("w") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        return partial.replace(partial.with_suffix(suffix))

    def waiting(self) -> list[Path]:
        """Oldest first."""
        return sorted(path for path in self._files() if path.suffix == WAITING)

    def pattern_ids(self) -> set[str]:
        return set(filter(None, self._files().values()))

    def discard(self, pattern_id: str | None = None) -> None:
        """Delete the outputs that have this pattern's text, or else all."""
        try:
            for path, own_id in self._files().items():
                if pattern_id in (None, own_id):
                    path.unlink(missing_ok=True)
        except OSError as error:
            raise ServerError(
                f"the text has left Redis, but a copy is still in {str(self.folder)!r} "
                f"({error.strerror}); delete that folder"
            ) from error
        if pattern_id is None:
            with contextlib.suppress(OSError):
                self.folder.rmdir()

    def _files(self) -> dict[Path, str | None]:
        """Each with its pattern's id. Other programs' files are left alone."""
        # Nothing can have been kept under a home that this user may not enter.
        paths = self.folder.glob("*") if os.path.isdir(self.folder) else ()
        return {path: name["pattern_id"] for path in paths if (name := _NAME.fullmatch(path.name))}
