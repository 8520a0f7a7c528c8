import os
from contextlib import suppress

import psutil
import pytest

from tests.embedded.processes import processes_in, wait_until
from tracefield import embedded


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An unused home, with no worker. Fails a test if any of its processes survives `stop`."""
    monkeypatch.setenv("TRACEFIELD_REDIS_SERVER", str(embedded.redis_server()))
    monkeypatch.setenv("TRACEFIELD_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TRACEFIELD_WORKER_COMMAND", "")
    monkeypatch.delenv("TRACEFIELD_IDLE_SECONDS", raising=False)
    yield tmp_path / "home"
    monkeypatch.undo()
    try:
        for lock in tmp_path.rglob("supervisor.lock"):
            if lock.parent.stat().st_uid == os.geteuid():
                embedded.stop(lock.parent.parent)
        wait_until(lambda: not processes_in(tmp_path))
    finally:
        for process in processes_in(tmp_path):
            with suppress(psutil.NoSuchProcess):
                process.kill()
