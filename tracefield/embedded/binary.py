"""Finding `redis-server`, and fetching it the first time."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import platformdirs

from tracefield.core.errors import ServerError
from tracefield.embedded import settings
from tracefield.embedded.locks import Lock

REQUIREMENT = "redis-server >=8.2,<9"
OFFLINE_REMEDY = (
    "with no network, set TRACEFIELD_REDIS_SERVER to a redis-server 8 on this machine, "
    "or TRACEFIELD_URL to a running one"
)


def redis_server() -> Path:
    """`$TRACEFIELD_REDIS_SERVER`, or else conda-forge's build, kept in the user's cache folder."""
    settings.refuse_windows()
    if given := os.environ.get("TRACEFIELD_REDIS_SERVER"):
        if found := shutil.which(os.path.expanduser(given)):
            return Path(found).absolute()
        raise ServerError(
            f"TRACEFIELD_REDIS_SERVER is {given!r}, which is not a program; "
            "name a redis-server, or unset it to have one fetched"
        )
    cache = platformdirs.user_cache_path("tracefield").absolute()
    try:
        return _fetch_once(cache / f"redis-8-{platform.machine()}")
    except OSError as error:
        raise ServerError(
            f"cannot keep Redis in {str(cache)!r}: {error}; set XDG_CACHE_HOME to a folder that "
            "you can write to, or TRACEFIELD_REDIS_SERVER to a redis-server 8"
        ) from error


def _fetch_once(prefix: Path) -> Path:
    binary = prefix / "bin" / "redis-server"
    # A conda package has its prefix written into it, so it cannot be renamed into place.
    marker = prefix / "complete"

    def is_complete() -> bool:
        return marker.exists() and binary.exists()

    if not is_complete():
        prefix.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with Lock(prefix.with_suffix(".lock")).holding() as lock:
            if not is_complete():
                _download(prefix, lock)
                marker.touch()
    return binary


def _download(prefix: Path, lock: int) -> None:
    if prefix.exists():
        shutil.rmtree(prefix)
    channel = os.environ.get("TRACEFIELD_CONDA_CHANNEL") or "conda-forge"
    if sys.stderr:
        print(f"Fetching Redis 8 into {prefix} (once)", file=sys.stderr, flush=True)
    with tempfile.TemporaryFile("w+", errors="replace") as reason:
        # The child shares the lock, so that it has the prefix to itself even if it is orphaned.
        status = subprocess.call(
            [sys.executable, "-m", "tracefield.embedded.download", channel, REQUIREMENT, prefix],
            stdin=subprocess.DEVNULL,
            stdout=reason,
            env=settings.child_environment(),
            pass_fds=[lock],
        )
        if status or not (prefix / "bin" / "redis-server").exists():
            reason.seek(0)
            cause = reason.read().strip() or f"the download ended with status {status}"
            raise ServerError(f"cannot fetch {REQUIREMENT}: {cause}; {OFFLINE_REMEDY}")
