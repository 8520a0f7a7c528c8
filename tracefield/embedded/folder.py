"""Where a server keeps its files, and the URL that reaches it."""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote, unquote

import platformdirs

from tracefield.core.errors import ServerError
from tracefield.embedded.locks import Lock
from tracefield.embedded.logs import Log
from tracefield.embedded.settings import refuse_windows

SOCKET_NAME = "redis.sock"
# macOS allows 103 bytes and Linux 107.
SOCKET_PATH_BYTES = 103
# Not $TMPDIR, which can itself be too long, and differs between one user's processes.
SHORTCUTS_PARENT = Path("/tmp")


def home() -> Path:
    """`$TRACEFIELD_HOME`, or the platform's data folder."""
    given = os.environ.get("TRACEFIELD_HOME")
    return _absolute(given or platformdirs.user_data_path("tracefield", appauthor=False))


class ServerFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.socket = path / SOCKET_NAME
        self.failure = path / "failure.txt"
        # Held while a process launches or stops the supervisor.
        self.control_lock = Lock(path / "control.lock")
        # Held by the supervisor for life. Its modification time is when a client last asked.
        self.supervisor_lock = Lock(path / "supervisor.lock")
        # Held while the socket is that of the supervisor's own Redis, and it means to stay.
        self.serving_lock = Lock(path / "serving.lock")
        self.redis_lock = Lock(path / "redis.lock")
        self.worker_lock = Lock(path / "worker.lock")
        self.supervisor_log = Log(path / "supervisor.log")
        self.redis_log = Log(path / "redis.log")
        self.worker_log = Log(path / "worker.log")
        self.logs = (self.supervisor_log, self.redis_log, self.worker_log)

    @property
    def address(self) -> Path:
        """The socket's path, through a shortcut if its own is too long or cannot be in a URL."""
        encoded = os.fsencode(self.socket)
        if len(encoded) <= SOCKET_PATH_BYTES and unquote(quote(encoded)) == str(self.socket):
            return self.socket
        name = hashlib.sha256(encoded).hexdigest()[:32]
        return SHORTCUTS_PARENT / f"tracefield-{os.geteuid()}" / name / SOCKET_NAME

    @property
    def url(self) -> str:
        return f"unix://{quote(os.fsencode(self.address))}"

    def prepare(self) -> None:
        """Makes the folder, and its shortcut if it needs one, private to this user."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _make_private(self.path)
        shortcut = self.address.parent
        if shortcut == self.path:
            return
        _make_private(shortcut.parent)
        if not shortcut.is_symlink():
            _remove_dead_shortcuts(shortcut.parent)
            with suppress(FileExistsError):
                shortcut.symlink_to(self.path)
        if shortcut.readlink() != self.path:
            raise ServerError(f"{str(shortcut)!r} does not lead to {str(self.path)!r}; delete it")


@contextmanager
def server_folder(given_home: Path | None) -> Iterator[ServerFolder]:
    """The folder of a home's server. Failures of the file system become `ServerError`."""
    refuse_windows()
    path = _absolute(given_home or home())
    try:
        yield ServerFolder(path / "embedded-redis")
    except OSError as error:
        raise ServerError(
            f"cannot use {str(path)!r} for the embedded Redis: {error}; "
            "set TRACEFIELD_HOME to a folder that you can write to"
        ) from error


def _absolute(path: str | Path) -> Path:
    try:
        return Path(os.path.realpath(os.path.expanduser(path)))
    except (OSError, ValueError) as error:
        raise ServerError(
            f"cannot locate the home {str(path)!r}: {error}; give an absolute path"
        ) from error


def _remove_dead_shortcuts(shortcuts: Path) -> None:
    for shortcut in shortcuts.iterdir():
        if not os.path.exists(shortcut):
            shortcut.unlink(missing_ok=True)


def _make_private(path: Path) -> None:
    with suppress(FileExistsError):
        path.mkdir(mode=0o700)
    found = path.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid():
        raise ServerError(
            f"{str(path)!r} is not a folder that you own, so it cannot keep a server private; "
            "set TRACEFIELD_HOME to a short path of your own"
        )
    if stat.S_IMODE(found.st_mode) != 0o700:
        path.chmod(0o700)
