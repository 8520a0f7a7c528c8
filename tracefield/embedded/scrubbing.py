"""Removing deleted data from the server's files.

A rewrite opens a new last part of the AOF as it begins, and drops all earlier ones as it ends. So
once none of the current parts is in use, a rewrite that began later has finished, whoever asked.
"""

import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from tracefield.core.errors import ServerError
from tracefield.embedded import aof
from tracefield.embedded.connection import connect
from tracefield.embedded.control import SILENCE_SECONDS, ensure_running
from tracefield.embedded.folder import ServerFolder, server_folder
from tracefield.embedded.locks import POLL_SECONDS

if TYPE_CHECKING:
    import redis

ATTEMPTS = 5


def scrub(home: Path | None = None) -> None:
    """Returns once data deleted before the call is in none of the server's files."""
    import redis

    with server_folder(home) as folder:
        if not folder.path.exists():
            return
        cause = ""
        for _ in range(ATTEMPTS):
            ensure_running(home)
            try:
                with closing(
                    connect(folder.address, SILENCE_SECONDS, "tracefield-scrub")
                ) as client:
                    if _scrub_once(folder, client):
                        return
                cause = folder.redis_log.last_lines()
            except redis.RedisError as error:
                cause = f"  {error}"
        raise ServerError(
            f"deleted data may remain in {str(folder.path)!r}, as Redis could not rewrite its "
            f"files:\n{cause}\nCheck that there is free disk space and memory, and try again."
        )


def _scrub_once(folder: ServerFolder, client: "redis.Redis[bytes]") -> bool:
    run_id = client.info("server")["run_id"]
    # Crashes leave files that Redis never removes. Newer ones may be a running rewrite's.
    earlier_files = {*folder.path.glob("temp-*"), *folder.path.glob("appendonlydir/*.aof")}
    earlier_files.update(folder.path.glob("appendonlydir/*.rdb"))
    earlier_parts = _parts(folder)

    _wait_for_rewrites(folder, client, earlier_parts)
    if earlier_parts & _parts(folder):
        _request_rewrite(client)
        _wait_for_rewrites(folder, client, earlier_parts)
    parts = _parts(folder)
    # A restart meanwhile may have left more files; the reply also follows Redis's own unlinks.
    if earlier_parts & parts or client.info("server")["run_id"] != run_id:
        return False

    for path in (earlier_files - parts) | {folder.path / "dump.rdb"}:
        path.unlink(missing_ok=True)
    # A crash report or a traceback can quote data.
    folder.redis_log.clear()
    folder.worker_log.clear()
    return True


def _request_rewrite(client: "redis.Redis[bytes]") -> None:
    import redis

    try:
        client.bgrewriteaof()
    except redis.ResponseError as error:
        # Another process was quicker, and its rewrite serves as well.
        if "already in progress" not in str(error):
            raise


def _wait_for_rewrites(
    folder: ServerFolder, client: "redis.Redis[bytes]", parts: set[Path]
) -> None:
    """Waits until `parts` are replaced, or no rewrite is under way that could replace them."""
    while parts & _parts(folder):
        persistence = client.info("persistence")
        if not (persistence["aof_rewrite_in_progress"] or persistence["aof_rewrite_scheduled"]):
            return
        time.sleep(POLL_SECONDS)


def _parts(folder: ServerFolder) -> set[Path]:
    return set(aof.parts(folder.path))
