"""One worker: a loop that projects, and a scheduler that renews its lease and wakes ticks."""

import contextlib
import logging
import threading
import time
from datetime import UTC

from apscheduler.schedulers.background import BackgroundScheduler  # type: ignore[import-untyped]

from tracefield.core.errors import ServerError
from tracefield.embedded import WORKER_CLIENT_NAME
from tracefield.projections.vectors import has_vector_sets
from tracefield.transport.modes import Sync
from tracefield.transport.server import Server
from tracefield.transport.together import run_together
from tracefield.workers.hints import Hints
from tracefield.workers.leases import RENEWAL_SECONDS, Lease
from tracefield.workers.reports import Reports, note
from tracefield.workers.share import Share
from tracefield.workers.ticker import WAKE_SECONDS, Ticker

# A batch costs much the same for one event as for twenty, and agents wait while Redis syncs it.
# So events gather for this long, though the first after a pause goes at once.
GATHER_SECONDS = 0.025
_LISTEN_SECONDS = 0.2
_SWEEP_SECONDS = 30.0


class Worker:
    def __init__(self, url: str) -> None:
        # With no patience, a cluster's node that is down keeps no other node's missions waiting.
        self._server = Server(url, patience_seconds=0, client_name=WORKER_CLIENT_NAME)
        self._run = Sync().run
        self.reports = Reports()
        self.lease = Lease(self._server)
        self._ticker = Ticker(self.reports)
        self._share = Share(self._server, self.lease, self._ticker, self.reports)
        self._hints = Hints()
        self._stopping = threading.Event()
        self._is_reachable = False
        self._swept_at = 0.0
        self._swept_for: tuple[str, ...] = ()

    def check(self) -> None:
        """Raise if Redis cannot be used."""
        self._run(self._server.link())

    def run(self) -> None:
        """Work until `stop` is called, whatever becomes of Redis."""
        note("started", worker=self.lease.name, redis=self._server.address)
        self._renew()
        scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
        scheduler.add_job(self._renew, "interval", seconds=RENEWAL_SECONDS)
        scheduler.add_job(self._tick, "interval", seconds=WAKE_SECONDS)
        scheduler.start()
        try:
            while not self._stopping.is_set():
                self._project()
        finally:
            scheduler.shutdown()
            with contextlib.suppress(ServerError):
                self._run(self.lease.release())
            self._hints.close()
            self._server.close()
            note("stopped", worker=self.lease.name)

    def stop(self) -> None:
        self._stopping.set()

    def _renew(self) -> None:
        try:
            self._run(self.lease.renew())
        except ServerError as error:
            self._is_reachable = False
            self.reports.failed("lease", None, error)
        else:
            self.reports.succeeded("lease")
            if not self._is_reachable:
                self.reports.reachable()
            self._is_reachable = True

    def _tick(self) -> None:
        run_together(self._ticker.wakes())

    def _project(self) -> None:
        try:
            self._sweep_if_due()
        except ServerError as error:
            self.reports.failed("sweep", None, error)
            self._hints.close()
        self._share.notice(self._hints.take(0 if self._share.has_work else _LISTEN_SECONDS))
        started, computed = time.monotonic(), time.thread_time()
        run_together(self._share.turns())
        if not self._share.has_work:
            # A batch of a large mission is dear, and agents may need this core: rest as long.
            rest = min(time.thread_time() - computed, _LISTEN_SECONDS)
            time.sleep(max(rest, started + GATHER_SECONDS - time.monotonic()))

    def _sweep_if_due(self) -> None:
        workers = self.lease.workers
        # Without hints, sweeps are all that notice a change.
        interval = _SWEEP_SECONDS if self._hints.is_listening else _LISTEN_SECONDS
        is_fresh = time.monotonic() - self._swept_at < interval or self._share.is_sweeping
        if is_fresh and workers == self._swept_for:
            return
        link = self._run(self._server.link())
        if not self._hints.is_listening:
            # Before the sweep, so that no change falls between the two.
            self._hints.listen(link)
        if self._share.vector_sets is None:
            self._share.vector_sets = self._run(has_vector_sets(self._server))
            if not self._share.vector_sets:
                note(
                    "this server has no vector sets, so searches will read every pattern; "
                    "Redis 8 has them",
                    logging.WARNING,
                )
        self._run(self._share.sweep())
        self._swept_at, self._swept_for = time.monotonic(), workers
