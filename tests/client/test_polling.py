import asyncio
import itertools
from types import SimpleNamespace

import pytest

from tracefield.transport import polling

STEP_SECONDS = 0.0001


class Connection:
    """On a clock that moves one step at each poll, its reply comes after `seconds`."""

    def __init__(self, clock, seconds):
        self.clock, self.due = clock, clock.now + seconds

    def can_read(self, _):
        return self.clock.now >= self.due

    def read_response(self):
        self.clock.now = max(self.clock.now, self.due)
        return "reply"

    async def read_async(self):
        for _ in itertools.takewhile(lambda _: not self.can_read(0), range(100)):
            await asyncio.sleep(0)
        return self.read_response()


@pytest.fixture(params=["sync", "async"])
def polls(request, monkeypatch):
    """How often one link polls, for each of some replies that take these times."""
    clock, link = SimpleNamespace(now=0.0, polls=0), polling.Polling()

    def step():
        clock.now, clock.polls = clock.now + STEP_SECONDS, clock.polls + 1

    monkeypatch.setattr(polling, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    monkeypatch.setattr(polling, "os", SimpleNamespace(sched_yield=step))

    async def read_and_linger(connection):
        reply = await link.read_async(connection.read_async)
        for _ in range(50):
            await asyncio.sleep(0)
        return reply

    def count(seconds):
        connection, clock.polls = Connection(clock, seconds), 0
        if request.param == "sync":
            assert link.read(connection) == "reply"
        else:
            assert asyncio.run(read_and_linger(connection)) == "reply"
        return clock.polls

    return lambda *times: list(map(count, times))


def test_a_near_server_is_polled_only_until_it_replies(polls):
    assert polls(0.00045, 0.00045) == pytest.approx([0, 5], abs=1)


def test_a_distant_server_is_never_polled(polls):
    assert polls(0.01, 0.01, 0.01) == [0, 0, 0]


def test_a_server_that_stalls_is_polled_briefly_and_then_not_until_it_is_prompt_again(polls):
    assert polls(0.00045, 5, 5, 0.00045, 0.00045) == pytest.approx([0, 20, 0, 0, 5], abs=1)
