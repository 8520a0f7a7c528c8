"""A worker as a process: its log's format, its metrics port, and how it ends."""

import contextlib
import importlib
import logging
import os
import signal
import threading

from tracefield.core.errors import InvalidInput, Unavailable
from tracefield.workers.reports import JsonLines, note
from tracefield.workers.worker import Worker

# Every batch lands whole or not at all, so one that takes longer than this is simply abandoned.
_GRACE_SECONDS = 3.0


def serve(url: str, metrics: tuple[str, int] | None = None) -> None:
    """Run a worker until SIGTERM or SIGINT. `metrics` is a host and port to serve them on."""
    worker = Worker(url)

    def abandon() -> None:
        note("stopped in the middle of a batch", logging.WARNING, worker=worker.lease.name)
        os._exit(0)

    def stop(*_: object) -> None:
        worker.stop()
        timer = threading.Timer(_GRACE_SECONDS, abandon)
        timer.daemon = True
        timer.start()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(handlers=[handler], force=True)
    logging.getLogger("tracefield").setLevel(logging.INFO)
    # It warns of every wake that it skips while the last one still runs, which is harmless here.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    # A wrong password or an unsafe server is refused at once; one that is not up yet is awaited.
    with contextlib.suppress(Unavailable):
        worker.check()
    # Otherwise the first tick that diffuses would keep every mission waiting for this import.
    importlib.import_module("scipy.sparse")
    if metrics:
        _serve_metrics(worker, *metrics)
    worker.run()


def _serve_metrics(worker: Worker, host: str, port: int) -> None:
    from prometheus_client import start_http_server

    try:
        start_http_server(port, host, worker.reports.registry)
    except OSError as error:
        raise InvalidInput(
            f"cannot serve metrics on {host}:{port} ({error.strerror}); choose another address"
        ) from error
