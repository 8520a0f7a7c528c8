"""What the embedded server takes from the environment of the process that starts it."""

import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from tracefield.core.errors import InvalidInput, ServerError

WORKER_CLIENT_NAME = "tracefield-worker"
DEFAULT_IDLE_SECONDS = 300


def refuse_windows() -> None:
    if sys.platform == "win32":
        raise ServerError(
            "the embedded Redis does not run on Windows; start Redis 8 in Docker or WSL and give "
            "its URL: connect('redis://localhost:6379'), or set TRACEFIELD_URL"
        )


def idle_seconds() -> float:
    given = os.environ.get("TRACEFIELD_IDLE_SECONDS") or DEFAULT_IDLE_SECONDS
    with suppress(ValueError):
        if float(given) >= 1:
            return float(given)
    raise InvalidInput(
        f"TRACEFIELD_IDLE_SECONDS is {given!r}; give a number of seconds, at least 1, or 'inf'"
    )


def worker_command() -> list[str]:
    """The command to keep running beside Redis; empty for none."""
    given = os.environ.get("TRACEFIELD_WORKER_COMMAND")
    if given is None:
        return [sys.executable, "-m", "tracefield.workers"]
    try:
        return shlex.split(given)
    except ValueError as error:
        raise InvalidInput(
            f"TRACEFIELD_WORKER_COMMAND is {given!r} ({error}); quote it as for a shell"
        ) from error


def child_environment() -> dict[str, str]:
    """Lets a Python child import what this process can, whatever its working folder."""
    paths = [*filter(os.path.isabs, sys.path), str(Path(__file__).parents[2])]
    return os.environ | {
        "PYTHONPATH": os.pathsep.join(dict.fromkeys(map(str, paths))),
        "PYTHONSAFEPATH": "1",
    }
