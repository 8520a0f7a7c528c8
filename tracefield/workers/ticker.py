"""Wakes the append script when a mission's tick is due.

The script works out from Redis's clock how many units have passed, so a wake that is late, lost
or repeated changes only when the tick is written, never how much time it carries.
"""

import math
import time
from dataclasses import dataclass

from tracefield.core.errors import NotFound
from tracefield.log.stream import Stream
from tracefield.transport.steps import Steps
from tracefield.workers.reports import Reports

WAKE_SECONDS = 0.25
_RETRY_SECONDS = 0.4


@dataclass(slots=True)
class _Alarm:
    stream: Stream
    due: float = math.inf  # By the monotonic clock. Never, for a mission that is not ageing.
    has_changed: bool = True


class Ticker:
    """`wakes` runs in the scheduler's thread, and the other methods in the projector's."""

    def __init__(self, reports: Reports) -> None:
        self._reports = reports
        self._alarms: dict[str, _Alarm] = {}

    def notice(self, stream: Stream) -> None:
        """The mission is new or has changed, so it may have begun to age again."""
        alarm = self._alarms.get(stream.mission_id)
        if alarm is None or alarm.stream is not stream:
            self._alarms[stream.mission_id] = _Alarm(stream)
        else:
            alarm.has_changed = True

    def forget(self, mission_id: str) -> None:
        self._alarms.pop(mission_id, None)

    def wakes(self) -> list[Steps[None]]:
        """One append for each mission whose tick is due, or may be."""
        now = time.monotonic()
        return [
            self._ring(alarm)
            for alarm in list(self._alarms.values())
            if alarm.due <= now or (alarm.has_changed and alarm.due == math.inf)
        ]

    def _ring(self, alarm: _Alarm) -> Steps[None]:
        mission_id, was_due, alarm.has_changed = (
            alarm.stream.mission_id,
            alarm.due < math.inf,
            False,
        )
        try:
            seconds = yield from alarm.stream.tick()
        except NotFound:
            seconds = None
        except Exception as error:
            self._reports.failed("tick", mission_id, error)
            seconds = _RETRY_SECONDS
        else:
            self._reports.succeeded("tick", mission_id)
            self._reports.ticks.inc(was_due)
        alarm.due = math.inf if seconds is None else time.monotonic() + seconds
