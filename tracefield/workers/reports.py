"""What a worker tells its operator: JSON lines, and Prometheus metrics."""

import json
import logging
import traceback
from datetime import UTC, datetime

from prometheus_client import CollectorRegistry, Counter, Gauge

from tracefield.core.errors import TracefieldError, Unavailable

_TASKS = ("lease", "sweep", "project", "tick")

logger = logging.getLogger("tracefield.worker")


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "at": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
        }
        return json.dumps(line | getattr(record, "fields", {}))


def note(message: str, level: int = logging.INFO, **fields: object) -> None:
    logger.log(level, message, extra={"fields": fields})


class Reports:
    """No metric is labelled by mission, so that their number does not grow with the missions."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self.lag = self._gauge("lag_events", "Events not yet projected, in the worst mission")
        self.missions = self._gauge("missions", "Missions in this worker's share")
        self.broken = self._gauge("broken_missions", "Missions whose last attempt failed")
        self.projected = self._counter("projected_events", "Events projected")
        self.ticks = self._counter("ticks", "Times that a mission was woken for a due tick")
        self._errors = self._counter("errors", "Failed attempts", "task")
        for task in _TASKS:
            self._errors.labels(task)
        self._failing: dict[tuple[str, str | None], str] = {}

    def failed(self, task: str, mission_id: str | None, error: Exception) -> None:
        """Count a failure, and log it unless it is the same as last time."""
        self._errors.labels(task).inc()
        # An outage is one fault, however many missions it touches.
        subject = task, None if isinstance(error, Unavailable) else mission_id
        if self._failing.get(subject) != type(error).__name__:
            self._failing[subject] = type(error).__name__
            note("failed", logging.ERROR, task=task, mission=subject[1], error=_described(error))

    def succeeded(self, task: str, mission_id: str | None = None) -> None:
        if self._failing.pop((task, mission_id), None):
            note("recovered", task=task, mission=mission_id)

    def forget(self, mission_id: str) -> None:
        for task in _TASKS:
            self._failing.pop((task, mission_id), None)

    def reachable(self) -> None:
        """Redis is back, so the next outage is news again."""
        self._failing = {key: kind for key, kind in self._failing.copy().items() if key[1]}

    def _gauge(self, name: str, meaning: str) -> Gauge:
        return Gauge(f"tracefield_worker_{name}", meaning, registry=self.registry)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"tracefield_worker_{name}", meaning, labels, registry=self.registry)


def _described(error: Exception) -> str:
    if isinstance(error, TracefieldError):
        return str(error)
    # Another library's message may quote a user's text, so only its place is given.
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {place.filename}:{place.lineno}"
