"""Following a log as it grows. The cursor is the last event given out, so none comes twice."""

import logging
import math
import time
from collections.abc import AsyncGenerator, Generator
from typing import overload

from tracefield.client import history
from tracefield.client.handles import LiveHandle
from tracefield.client.history import Event
from tracefield.core import checks, limits
from tracefield.core.errors import Unavailable
from tracefield.core.events import decode_record
from tracefield.log.source import missing_event
from tracefield.transport.modes import Async, Bound, Mode, Sync
from tracefield.transport.steps import Pause, Steps, work

# Text is read with its page, so a small page keeps a slow reader from holding erased text long.
_PAGE_EVENTS = 256
# A blocked read does not wake for a delete or a closed client, so it is kept this short.
_BLOCK_SECONDS = 1.0

logger = logging.getLogger("tracefield")


class Watching(Bound[Mode]):
    _handle: LiveHandle

    @overload
    def watch(
        self: "Watching[Sync]", after: int = 0, timeout: float | None = None
    ) -> Generator[Event, None, None]: ...
    @overload
    def watch(
        self: "Watching[Async]", after: int = 0, timeout: float | None = None
    ) -> AsyncGenerator[Event, None]: ...
    def watch(self, after: int = 0, timeout: float | None = None) -> object:
        """Every event after `after`, once and in order, waiting for new ones and through outages.

        It ends with the last event of a complete mission, or after `timeout` seconds without one.
        """
        patience = math.inf
        if timeout is not None:
            patience = checks.number("timeout", timeout, 0, limits.TTL_SECONDS)
        cursor = _Cursor(self._handle, checks.integer("after", after, 0), patience)
        if isinstance(self._mode, Async):
            return _follow_async(cursor, self._mode)
        return _follow(cursor, self._mode)


class _Cursor:
    def __init__(self, handle: LiveHandle, after: int, timeout: float) -> None:
        self._handle = handle
        self._stream = handle.stream
        self._after = after
        self._after_at: int | None = None
        self._timeout = timeout

    def next_events(self) -> Steps[list[Event]]:
        """The next page, or none if the watch is over."""
        deadline, has_warned = time.monotonic() + self._timeout, False
        while True:
            try:
                return (yield from self._await_page(deadline))
            except Unavailable as error:
                if time.monotonic() >= deadline:
                    raise
                if not has_warned:
                    logger.warning("%s; the watch goes on when it is back", error)
                has_warned = True
            yield Pause(0.1)

    def _await_page(self, deadline: float) -> Steps[list[Event]]:
        stream = self._stream
        while not (found := (yield from self._page())):
            if (yield from stream.server.call(b"HEXISTS", stream.keys.meta, "closed")):
                return (yield from self._page())
            if (left := deadline - time.monotonic()) <= 0:
                break
            yield from stream.wait(self._after, min(left, _BLOCK_SECONDS))
        return found

    def _page(self) -> Steps[list[Event]]:
        after = self._after
        page = yield from self._stream.read(after, _PAGE_EVENTS, after_at=self._after_at)
        if not page.records:
            if after < page.last_seq:
                raise missing_event(self._stream, after + 1)
            return []
        records = yield from work(
            lambda: [decode_record(raw, seq) for seq, raw in enumerate(page.records, after + 1)],
            quick=sum(map(len, page.records)) < 2**16,
        )
        found = yield from history.describe_all(self._stream, records)
        found = yield from history.with_outcomes(self._handle, found)
        self._after, self._after_at = records[-1].seq, records[-1].at
        return found


def _follow(cursor: _Cursor, mode: Sync) -> Generator[Event, None, None]:
    while found := mode.run(cursor.next_events()):
        yield from found


async def _follow_async(cursor: _Cursor, mode: Async) -> AsyncGenerator[Event, None]:
    while found := await mode.run(cursor.next_events()):
        for event in found:
            yield event
