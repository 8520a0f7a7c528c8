"""The files in which this machine keeps agents' outputs that have not reached their mission.

The frameworks' outbox writes and delivers them. They are down here so that whatever erases a
mission's text can delete them too, which is why a file's name holds its pattern's id.
"""

import contextlib
import hashlib
import os
import time
import uuid
from pathlib import Path

from tracefield.core.errors import ServerError
from tracefield.embedded.folder import home

WAITING, REFUSED = ".json", ".refused"


class KeptOutputs:
    """By incarnation, so that nothing reaches another mission that has the same id."""

    def __init__(self, incarnation: str) -> None:
        # Hashed, so that no value in Redis can name a path.
        self.folder = home() / "outbox" / hashlib.sha256(incarnation.encode()).hexdigest()[:32]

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
        return sorted(self.folder.glob(f"*{WAITING}"))

    def pattern_ids(self) -> set[str]:
        return {path.stem.rpartition("-")[2] for path in self.folder.glob("*-*-*.*")}

    def discard(self, pattern_id: str = "*") -> None:
        """Delete the outputs that have this pattern's text, or else all."""
        try:
            for path in self.folder.glob(f"*-*-{pattern_id}.*"):
                path.unlink(missing_ok=True)
        except OSError as error:
            raise ServerError(
                f"the text has left Redis, but a copy is still in {str(self.folder)!r} "
                f"({error.strerror}); delete that folder"
            ) from error
        if pattern_id == "*":
            with contextlib.suppress(OSError):
                self.folder.rmdir()
