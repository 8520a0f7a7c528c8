"""The missions that one worker projects. They take turns, a batch each, so none stalls another."""

import time

from tracefield.core.errors import NotFound, Unavailable
from tracefield.log import catalogue
from tracefield.log.stream import Stream
from tracefield.projections.projector import Projector
from tracefield.transport.server import Server
from tracefield.transport.steps import Steps
from tracefield.workers.leases import Lease
from tracefield.workers.reports import Reports
from tracefield.workers.ticker import Ticker

# A sweep goes in small parts, between the missions that are changing.
_CHECKS_PER_ROUND = 20
_FIRST_RETRY_SECONDS = 0.1
_LAST_RETRY_SECONDS = 30.0
_OUTAGE_RETRY_SECONDS = 1.0


class Share:
    def __init__(self, server: Server, lease: Lease, ticker: Ticker, reports: Reports) -> None:
        self._server, self._lease, self._ticker, self._reports = server, lease, ticker, reports
        self.vector_sets: bool | None = None
        self._projectors: dict[str, Projector] = {}
        self._changed: set[str] = set()
        self._unchecked: set[str] = set()
        # For a mission that failed: when to try again, and how long that wait is.
        self._retries: dict[str, tuple[float, float]] = {}
        reports.missions.set_function(lambda: len(self._projectors))
        reports.broken.set_function(lambda: len(self._retries))
        reports.lag.set_function(self._worst_lag)

    @property
    def is_sweeping(self) -> bool:
        return bool(self._unchecked)

    @property
    def has_work(self) -> bool:
        return bool(self._changed or self._unchecked)

    def notice(self, mission_ids: set[str]) -> None:
        self._changed.update(filter(self._lease.covers, mission_ids))

    def sweep(self) -> Steps[None]:
        """Take up every mission that the lease covers, let go of the others, and check each."""
        listed = yield from catalogue.mission_ids(self._server)
        self._unchecked = set(filter(self._lease.covers, listed))
        for mission_id in {*self._projectors, *self._retries} - self._unchecked:
            self._drop(mission_id)

    def turns(self) -> list[Steps[None]]:
        """One step for each mission that has work."""
        now, changed, self._changed = time.monotonic(), self._changed, set()
        checks = {
            self._unchecked.pop() for _ in range(min(_CHECKS_PER_ROUND, len(self._unchecked)))
        }
        retries = {mission_id for mission_id, (due, _) in self._retries.items() if due <= now}
        return [
            self._attempt(id, id in changed, id in retries) for id in changed | checks | retries
        ]

    def _attempt(self, mission_id: str, has_changed: bool, is_retry: bool) -> Steps[None]:
        try:
            if mission_id in self._retries and not is_retry:
                yield from self._look_at_broken(mission_id)
                return
            if (yield from self._turn(mission_id, has_changed)):
                self._changed.add(mission_id)
        except NotFound:
            # Its id may have been given to a new mission.
            self._drop(mission_id)
            self._changed.add(mission_id)
        except Exception as error:
            self._postpone(mission_id, error)
        else:
            self._retries.pop(mission_id, None)
            self._reports.succeeded("project", mission_id)

    def _turn(self, mission_id: str, has_changed: bool) -> Steps[bool]:
        projector = self._projectors.get(mission_id)
        if projector is None:
            if (meta := (yield from catalogue.read_meta(self._server, mission_id))) is None:
                return False
            stream = Stream(self._server, mission_id, meta.incarnation)
            projector = self._projectors[mission_id] = Projector(stream, self.vector_sets)
            self._ticker.notice(stream)
            has_changed = False
        seen = projector.last_seq
        if not has_changed and not (yield from projector.check()):
            if projector.last_seq != seen:
                self._ticker.notice(projector.stream)
            return False
        self._ticker.notice(projector.stream)
        before = projector.seq
        has_more = yield from projector.step()
        self._reports.projected.inc(max(0, projector.seq - before))
        return has_more

    def _look_at_broken(self, mission_id: str) -> Steps[None]:
        """While it waits its turn, it must still tick, show its lag, and be let go if deleted."""
        if projector := self._projectors.get(mission_id):
            self._ticker.notice(projector.stream)
            yield from projector.check()

    def _postpone(self, mission_id: str, error: Exception) -> None:
        self._reports.failed("project", mission_id, error)
        longest = _OUTAGE_RETRY_SECONDS if isinstance(error, Unavailable) else _LAST_RETRY_SECONDS
        _, waited = self._retries.get(mission_id, (0.0, _FIRST_RETRY_SECONDS / 2))
        wait = min(2 * waited, longest)
        self._retries[mission_id] = time.monotonic() + wait, wait

    def _drop(self, mission_id: str) -> None:
        self._projectors.pop(mission_id, None)
        self._retries.pop(mission_id, None)
        self._changed.discard(mission_id)
        self._ticker.forget(mission_id)
        self._reports.forget(mission_id)

    def _worst_lag(self) -> int:
        return max((p.last_seq - p.seq for p in list(self._projectors.values())), default=0)
