"""Server-sent events.

However many streams follow a mission, one task reads its new events and encodes them, a batch at
a time. A stream that is behind that batch reads the log for itself, so nothing queues for a slow
reader, and one that resumes is never sent text that has since been erased.
"""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any, NamedTuple

import msgspec

from tracefield.client.history import list_events
from tracefield.client.past import Recorded
from tracefield.core.errors import TracefieldError
from tracefield.interfaces.http.problems import problem_of
from tracefield.transport.modes import Async

# Events that come within this time are sent together, which bounds the cost of a busy mission.
_BATCH_SECONDS = 0.03
# More streams make batches rarer, so that sending them never takes the writers' share.
_SECONDS_PER_STREAM = 0.001
_BATCH_EVENTS = 1000
_HEARTBEAT_SECONDS = 10.0
_RECHECK_SECONDS = 1.0


class Batch(NamedTuple):
    after: int
    last: int
    text: bytes


class Feed:
    def __init__(self, mission: Recorded[Async]) -> None:
        # Not the mission's handle, whose memory an open stream must not hold on to.
        self._source, self._run = mission._handle.source, mission._mode.run
        self._batch = Batch(-1, -1, b"")
        self._failure: TracefieldError | None = None
        self._changed = asyncio.Event()
        self._pump: asyncio.Task[None] | None = None
        self._is_closed = False
        self.streams = 0

    async def stream(
        self, after: int, recheck: Callable[[], Awaitable[Any]]
    ) -> AsyncIterator[bytes]:
        """The events after `after`, without end. `recheck` raises once the reader may not read."""
        checked_at, earlier = time.monotonic(), self._batch
        yield b"retry: 1000\n\n"
        with self._followed():
            try:
                while not self._is_closed:
                    batch = await self._next(after, earlier)
                    if time.monotonic() - checked_at > _RECHECK_SECONDS:
                        await recheck()
                        checked_at = time.monotonic()
                    after = batch.last
                    yield batch.text or b": idle\n\n"
            except TracefieldError as error:
                yield f"event: problem\ndata: {json.dumps(problem_of(error))}\n\n".encode()

    def close(self) -> None:
        self._is_closed = True
        self._announce()

    async def _next(self, after: int, earlier: Batch) -> Batch:
        """`earlier` was read before the stream began, and may hold text erased since."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_HEARTBEAT_SECONDS):
                while self._batch.last <= after and not (self._failure or self._is_closed):
                    await self._changed.wait()
        if self._failure:
            raise self._failure
        if self._batch.last <= after:
            return Batch(after, after, b"")
        is_shared = self._batch.after == after and self._batch is not earlier
        return self._batch if is_shared else await self._read(after)

    async def _read(self, after: int, upto: int | None = None) -> Batch:
        # Stopping where the shared batch ends puts a stream in step with the next one.
        upto = upto or self._batch.last
        events = await self._run(list_events(self._source, after, _BATCH_EVENTS, upto))
        text = b"".join(
            b"id: %d\ndata: %b\n\n" % (event.seq, msgspec.json.encode(event)) for event in events
        )
        return Batch(after, after + len(events), text)

    async def _follow(self) -> None:
        try:
            while True:
                last = (await self._run(self._source.read(0, 0))).last_seq
                seen = self._batch.last
                if last > seen:
                    is_first = seen < 0
                    self._batch = Batch(-1, last, b"") if is_first else await self._read(seen, last)
                    self._announce()
                if self._batch.last == last:
                    await asyncio.sleep(_BATCH_SECONDS + _SECONDS_PER_STREAM * self.streams)
        except TracefieldError as error:
            self._failure = error
            self._announce()

    def _announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    @contextlib.contextmanager
    def _followed(self) -> Iterator[None]:
        if self._pump is None or self._pump.done():
            self._batch, self._failure = Batch(-1, -1, b""), None
            self._pump = asyncio.create_task(self._follow())
        self.streams += 1
        try:
            yield
        finally:
            self.streams -= 1
            if not self.streams and self._pump:
                self._pump.cancel()
                self._pump, self._batch = None, Batch(-1, -1, b"")
