"""Waiting for a nearby Redis without sleeping.

A core that sleeps through a reply wakes late and with cold caches, which adds a sixth to a query.
So a link polls for up to 2 ms, as long as its last reply came that soon. A distant or busy server
is waited for asleep, and between polls the core is offered to any other process.
"""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from typing import Any

_POLL_SECONDS = 0.002 if hasattr(os, "sched_yield") else 0.0


class Polling:
    def __init__(self) -> None:
        self._is_prompt = False

    def read(self, connection: Any) -> Any:
        until = time.perf_counter() + _POLL_SECONDS
        while self._goes_on(until) and not connection.can_read(0):
            os.sched_yield()
        reply = connection.read_response()
        self._is_prompt = time.perf_counter() < until
        return reply

    async def read_async(self, read: Callable[[], Awaitable[Any]]) -> Any:
        """A loop with a callback due polls its sockets, and serves its other tasks as ever."""
        loop, until = asyncio.get_running_loop(), time.perf_counter() + _POLL_SECONDS
        due: asyncio.Handle

        def stay_awake() -> None:
            nonlocal due
            if self._goes_on(until):
                os.sched_yield()
                due = loop.call_soon(stay_awake)

        due = loop.call_soon(stay_awake)
        try:
            reply = await read()
        finally:
            due.cancel()
        self._is_prompt = time.perf_counter() < until
        return reply

    def _goes_on(self, until: float) -> bool:
        return self._is_prompt and time.perf_counter() < until
