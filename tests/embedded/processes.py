"""Finding, starting and waiting for the real processes that these tests use."""

import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import redis

from tracefield import embedded

START = "from tracefield import embedded; url = embedded.ensure_running()"


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def processes_in(folder):
    """The other processes that work in a test's own folder, even after it was deleted."""
    return [
        process
        for process in psutil.process_iter(["cwd"])
        if process.pid != os.getpid() and Path(process.info["cwd"] or "/").is_relative_to(folder)
    ]


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def kill(*processes):
    # Frozen first, so that none can react to another's death.
    for process in processes:
        process.suspend()
    for process in processes:
        process.kill()
    wait_until(lambda: all(map(has_ended, processes)))


def python(code, **options):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-c", code], text=True, **pipes, **options)


def command(*words):
    """Runs one command on the server, and leaves no connection open."""
    with redis.Redis.from_url(embedded.ensure_running()) as client:
        return client.execute_command(*words)


def redis_process():
    return psutil.Process(command("INFO")["process_id"])


def supervisor_process():
    return psutil.Process(embedded.status().supervisor_pid)
