"""Workers for tests: one step by hand, a thread, or a real process."""

import contextlib
import os
import subprocess
import sys
import threading
import time

from tracefield.log import catalogue
from tracefield.projections.projector import Projector
from tracefield.transport.modes import Sync
from tracefield.workers.worker import Worker

run = Sync().run


def projector_for(client, mission_id):
    stream, _ = run(catalogue.find(client._server, mission_id))
    return Projector(stream)


def project(client, mission_id):
    """Bring a mission's projections level with no worker, and return the view of them."""
    run(projector_for(client, mission_id).catch_up())
    return client.projection(mission_id)


@contextlib.contextmanager
def running_worker(url):
    worker = Worker(url)
    thread = threading.Thread(target=worker.run)
    thread.start()
    try:
        yield worker
    finally:
        worker.stop()
        thread.join()


@contextlib.contextmanager
def worker_process(url, *arguments, log=subprocess.DEVNULL):
    command = [sys.executable, "-m", "tracefield", "worker", *map(str, arguments)]
    process = subprocess.Popen(command, env=os.environ | {"TRACEFIELD_URL": url}, stderr=log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def eventually(condition, seconds=60):
    """Wait until `condition` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return result
