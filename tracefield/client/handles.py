"""Where the field, the medium and claims get their state, and send their events.

The same classes serve a live mission, its past and a medium in memory. Only the handle differs.
"""

import abc
import copy
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from tracefield.client.calls import KEY_BYTES, Call
from tracefield.client.models import Models
from tracefield.core import limits
from tracefield.core.errors import LimitExceeded, MissionClosed, Unavailable
from tracefield.core.events import (
    AnyEvent,
    Queried,
    Record,
    Settings,
    Ticked,
    decode_record,
    encode,
)
from tracefield.core.medium import MediumState
from tracefield.core.payloads import Payload, PayloadRef, TracePayload, digest_of
from tracefield.core.state import State
from tracefield.log.replica import Replica
from tracefield.log.source import Page, Source, fetch_payloads
from tracefield.log.stream import Request, Stream, for_lua
from tracefield.transport.steps import Steps, ready, work

T = TypeVar("T")
Draft = tuple[AnyEvent, Payload | None]


@dataclass(slots=True)
class Receipt:
    seq: int  # Of the first event; the others follow it. 0 if `only_if_current` did not hold.
    at: int
    original: Record | None  # That event, if the call had been made before.


class Handle(abc.ABC):
    name: str  # For messages.

    @abc.abstractmethod
    def view(self, look: Callable[[State], T], *, slow: bool = False) -> Steps[T]:
        """Look at the state as far as it has been folded."""

    @abc.abstractmethod
    def write(
        self,
        call: Call,
        drafts: Sequence[Draft],
        request: Request | None = None,
        *,
        part: int = 0,
        slow: bool = False,
    ) -> Steps[Receipt]:
        """Append the events together, once, and fold them."""

    @abc.abstractmethod
    def tick(self, call: Call, event: Ticked, look: Callable[[MediumState], T]) -> Steps[T]:
        """Append a tick, and look at the medium as it left it, whatever has been folded since."""

    @abc.abstractmethod
    def payloads(self, refs: Sequence[PayloadRef]) -> Steps[list[Payload | None]]: ...

    def refresh(self) -> Steps[None]:
        return ready(None)

    def read(self, look: Callable[[State], T], *, slow: bool = False) -> Steps[T]:
        """Look at the state, with every write that was acknowledged before this call."""
        yield from self.refresh()
        return (yield from self.view(look, slow=slow))

    def has_made(self, call: Call, part: int = 0) -> Steps[bool]:
        """Whether the call's key has been used."""
        return ready(False)


class LogHandle(Handle):
    """Read-only: a log up to event `upto`."""

    def __init__(
        self, source: Source, models: Models, upto: int | None, backend: str = "exact"
    ) -> None:
        self.name = f"mission {source.mission_id!r}"
        self.source = source
        self.models = models
        self.backend = backend
        self.replica = Replica(source, upto, keep_vectors=backend == "exact")

    def view(self, look: Callable[[State], T], *, slow: bool = False) -> Steps[T]:
        return self.replica.view(look, slow=slow)

    def write(
        self,
        call: Call,
        drafts: Sequence[Draft],
        request: Request | None = None,
        *,
        part: int = 0,
        slow: bool = False,
    ) -> Steps[Receipt]:
        raise self._read_only()

    def tick(self, call: Call, event: Ticked, look: Callable[[MediumState], T]) -> Steps[T]:
        seen: list[T] = []

        def watch(medium: MediumState) -> None:
            seen.append(look(medium))

        stamp, slow = call.stamp(), event.units > 1
        yield from self.view(lambda state: state.tick_watchers.update({stamp: watch}))
        receipt = yield from self.write(call, [(event, None)], Request(units=event.units))
        # Reading the medium runs the changes that wait, and `watch` in its turn among them.
        yield from after_writing(self.view(lambda state: state.medium.time, slow=slow), call)
        if not seen:
            # The tick was folded before this call, or passed over for a snapshot.
            past = self.as_of(receipt.seq)
            yield from after_writing(past.view(lambda state: watch(state.medium), slow=True), call)
        return seen[0]

    def payloads(self, refs: Sequence[PayloadRef]) -> Steps[list[Payload | None]]:
        return fetch_payloads(self.source, refs)

    def as_of(self, seq: int) -> "LogHandle":
        return LogHandle(self.source, self.models, seq)

    def catch_up(self) -> Steps[None]:
        """As `refresh`, for a caller that does not need `now`."""
        return self.refresh()

    def wake(self) -> Steps[None]:
        """Refresh before a write that depends on the state, with the ticks that are due in it."""
        raise self._read_only()

    def _read_only(self) -> MissionClosed:
        return MissionClosed(f"this is a replay of {self.name}, and the past takes no writes")

    def now(self, state: State) -> int:
        """The time by which leases expire."""
        return state.at


class LiveHandle(LogHandle):
    def __init__(self, stream: Stream, models: Models, backend: str = "exact") -> None:
        super().__init__(stream, models, None, backend)
        self.stream = stream
        # Whether nobody else has been writing, so that a call may hope to have missed nothing.
        self.is_quiet = False
        # A query's hits do not depend on its own event. So a server replies first, and folds the
        # page that is left here while its caller reads.
        self.defers_queries = False
        self.deferred: Page | None = None

    def view(self, look: Callable[[State], T], *, slow: bool = False) -> Steps[T]:
        steps = self.replica.view(look, slow=slow)
        # Only a handle's first look needs Redis.
        return steps if self.replica.cursor[0] else before_writing(steps)

    def refresh(self) -> Steps[None]:
        return before_writing(self.replica.advance())

    def catch_up(self) -> Steps[None]:
        if self.is_quiet:
            seq, at, _ = self.replica.cursor
            self.is_quiet = yield from before_writing(self.stream.ends_with(seq, at))
        if not self.is_quiet:
            seen = self.replica.cursor
            yield from self.refresh()
            self.is_quiet = self.replica.cursor == seen

    def wake(self) -> Steps[None]:
        if self.replica.cursor[0] == 0:
            yield from self.refresh()
        appended = yield from before_writing(self.stream.append(self._addressed(Request())))
        self.is_quiet = not appended.page.records
        yield from before_writing(self.replica.absorb(appended.page))

    def write(
        self,
        call: Call,
        drafts: Sequence[Draft],
        request: Request | None = None,
        *,
        part: int = 0,
        slow: bool = False,
    ) -> Steps[Receipt]:
        request = self._addressed(request or Request())
        seen_seq, _, seen_head = self.replica.cursor
        seen = seen_seq, seen_head if seen_seq else b""
        receipt, page = yield from append(self.stream, call, drafts, request, part, seen, slow)
        is_new = receipt.seq and receipt.original is None
        if self.defers_queries and is_new and isinstance(drafts[0][0], Queried):
            self.deferred = page
        else:
            yield from after_writing(self.replica.absorb(page), call)
        return receipt

    def has_made(self, call: Call, part: int = 0) -> Steps[bool]:
        return before_writing(self.stream.has_call(call.stamp(part)[:KEY_BYTES]))

    def now(self, state: State) -> int:
        return max(state.at, self.replica.now)

    def _addressed(self, request: Request) -> Request:
        request.after, request.after_at, _ = self.replica.cursor
        request.with_patterns = self.replica.index is not None
        return request


class MemoryHandle(Handle):
    """A state with no log behind it."""

    name = "the medium"

    def __init__(self, settings: Settings) -> None:
        self._state = State(settings)
        self._lock = threading.RLock()
        self._calls: dict[bytes, Record] = {}
        # What each tick with an idempotency key left, since there is no log to replay.
        self._after_tick: dict[int, Any] = {}

    def view(self, look: Callable[[State], T], *, slow: bool = False) -> Steps[T]:
        with self._lock:
            return ready(look(self._state))

    def write(
        self,
        call: Call,
        drafts: Sequence[Draft],
        request: Request | None = None,
        *,
        part: int = 0,
        slow: bool = False,
    ) -> Steps[Receipt]:
        ((event, payload),) = drafts
        stamp = call.stamp(part) if call.is_keyed else b""
        with self._lock:
            if original := self._calls.get(stamp[:KEY_BYTES]):
                if original.call != stamp:
                    raise call.reused(original.seq)
                return ready(Receipt(original.seq, 0, original))
            # The payload stands in for its own digest, so that it is freed with its trace.
            digest = None if payload is None else encode(payload)
            record = Record(self._state.seq + 1, 0, event, stamp, 0, b"", digest)
            self._state.apply(record)
            if stamp:
                self._calls[stamp[:KEY_BYTES]] = msgspec.structs.replace(
                    record, payload_digest=None
                )
        return ready(Receipt(record.seq, 0, None))

    def tick(self, call: Call, event: Ticked, look: Callable[[MediumState], T]) -> Steps[T]:
        with self._lock:
            receipt = yield from self.write(call, [(event, None)])
            seen: T = self._after_tick.get(receipt.seq) or look(self._state.medium)
            if call.is_keyed:
                self._after_tick[receipt.seq] = copy.copy(seen)
            return seen

    def payloads(self, refs: Sequence[PayloadRef]) -> Steps[list[Payload | None]]:
        return ready([msgspec.msgpack.decode(raw, type=TracePayload) for _, raw in refs])

    def has_made(self, call: Call, part: int = 0) -> Steps[bool]:
        return ready(call.stamp(part)[:KEY_BYTES] in self._calls)


def append(
    stream: Stream,
    call: Call,
    drafts: Sequence[Draft],
    request: Request,
    part: int = 0,
    seen: tuple[int, bytes] = (0, b""),
    slow: bool = False,
) -> Steps[tuple[Receipt, Page]]:
    stamp = call.stamp(part)
    request.call = for_lua(stamp[:KEY_BYTES])
    entries = yield from work(lambda: _entries(drafts, stamp, *seen), quick=not slow)
    try:
        appended = yield from stream.append(request, entries)
    except Unavailable as error:
        # A later part means that the earlier ones have landed.
        raise _with_remedy(error, call, error.may_have_landed or part > 0) from error
    if appended.original is None:
        return Receipt(appended.seq, appended.at, None), appended.page
    original = decode_record(appended.original, appended.seq)
    if original.call != stamp:
        raise call.reused(appended.seq)
    return Receipt(appended.seq, original.at, original), appended.page


def _entries(drafts: Sequence[Draft], stamp: bytes, seen_seq: int, seen_head: bytes) -> list[bytes]:
    entries: list[bytes] = []
    for event, payload in drafts:
        body = b"" if payload is None else encode(payload)
        digest = digest_of(body) if body else None
        # Less its array header, this is the end of a `Record`; Redis writes the start.
        ending = encode((event, stamp, seen_seq, seen_head, digest))[1:]
        if (size := len(ending) + len(body)) > limits.RECORD_BYTES:
            raise LimitExceeded(
                f"this {event.kind} takes {size // 2**20} MiB, and the limit for one event is "
                f"{limits.RECORD_BYTES // 2**20} MiB; split it over several calls"
            )
        entries += ending, body
    return entries


def before_writing(steps: Steps[T]) -> Steps[T]:
    """For the reads that a call begins with, so that an outage says what became of the call."""
    try:
        return (yield from steps)
    except Unavailable as error:
        raise Unavailable(f"{error}. Nothing was written, so the call can be repeated") from error


def after_writing(steps: Steps[T], call: Call) -> Steps[T]:
    """For the reads that follow a call's append."""
    try:
        return (yield from steps)
    except Unavailable as error:
        raise _with_remedy(error, call, True) from error


def _with_remedy(error: Unavailable, call: Call, may_have_landed: bool) -> Unavailable:
    outcome = "The write may have landed" if may_have_landed else "Nothing was written"
    return Unavailable(
        f"{error}. {outcome}. To make it exactly once, repeat the call with the idempotency key "
        f"{call.key!r}",
        may_have_landed,
        call.key,
    )
