"""A live mission."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from tracefield.client import erasing, history, tasks
from tracefield.client.calls import ANONYMOUS, Call
from tracefield.client.equipping import Equipping
from tracefield.client.field import Field
from tracefield.client.handles import LiveHandle
from tracefield.client.injecting import check_strength
from tracefield.client.past import Recorded
from tracefield.client.watching import Watching
from tracefield.core import checks, events
from tracefield.core.errors import InvalidInput
from tracefield.log.stream import Request
from tracefield.transport.modes import Mode, live_property, operation
from tracefield.transport.steps import Steps

Task = TypeVar("Task", bound=Callable[..., Any])


@dataclass(frozen=True, slots=True)
class Completion:
    """Keep `seq` and `head` outside Redis: they are what shows later that the log is unchanged."""

    seq: int
    head: str


class Mission(Recorded[Mode], Watching[Mode], Equipping[Mode]):
    """Safe to share between threads, and to use after a fork."""

    _handle: LiveHandle

    def __repr__(self) -> str:
        return f"Mission(id={self.id!r})"

    @live_property
    def seq(self) -> Steps[int]:
        """The number of the last event, now."""
        return (yield from self._handle.source.read(0, 0)).last_seq

    def task(
        self,
        agent_id: str = ANONYMOUS,
        key: str | None = None,
        strength: float = 1.0,
        tags: Iterable[str] = (),
    ) -> Callable[[Task], Task]:
        """Decorate a function, sync or async, so that what it returns is injected.

        A task that raises, or returns None or blank text, injects nothing.
        """
        if callable(agent_id):
            raise InvalidInput('task needs its parentheses: write @mission.task(agent_id="...")')
        options = (
            checks.name("agent_id", agent_id),
            None if key is None else checks.name("key", key),
            check_strength(strength),
            checks.names("tags", tags),
        )

        def decorate(function: Task) -> Task:
            task: Task = tasks.injecting_result(
                function, lambda text: Field.inject.steps(self.field, text, *options)
            )
            return task

        return decorate

    @operation
    def erase(
        self, seq: int, agent_id: str = ANONYMOUS, idempotency_key: str | None = None
    ) -> Steps[int]:
        """Delete one event's text and vectors for good; for an inject, its whole pattern's."""
        seq, handle = checks.integer("seq", seq, 1), self._handle
        call = Call(checks.name("agent_id", agent_id), idempotency_key, "erase", seq)
        record = yield from history.record_at(handle, seq)
        event = record.event
        if isinstance(event, events.Injected):
            id = events.pattern_id(events.pattern_number(event.content_hash))
            return (yield from erasing.erase_pattern(handle, call, id))
        if record.payload_digest is None:
            raise InvalidInput(f"event {seq} ({event.kind}) has no text or vectors to erase")
        return (yield from erasing.erase_payload(handle, call, seq))

    @operation
    def complete(
        self, purge: bool = False, idempotency_key: str | None = None
    ) -> Steps[Completion]:
        """Close the mission to writes. The log stays; with `purge`, without any text or vectors."""
        event, handle = events.Completed(None, checks.flag("purge", purge)), self._handle
        call = Call(None, idempotency_key, event)
        if not (yield from handle.read(lambda state: state.purged if purge else state.completed)):
            request = Request(close=True, purge=event.purge, even_if_closed=True)
            yield from handle.write(call, [(event, None)], request)
        if purge:
            yield from erasing.scrub(handle, event)
        return (yield from handle.view(lambda state: Completion(state.seq, state.head.hex())))
