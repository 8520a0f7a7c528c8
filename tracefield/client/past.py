"""A mission's record: its events, and its state at any of them. Nothing here writes."""

from datetime import datetime
from typing import Any

from tracefield.client import history
from tracefield.client.claims import Claims
from tracefield.client.field import Field
from tracefield.client.handles import LogHandle
from tracefield.client.history import Event
from tracefield.client.medium import MissionMedium
from tracefield.core import checks
from tracefield.core.errors import InvalidInput, NotFound
from tracefield.core.state import State
from tracefield.log.source import seq_at
from tracefield.transport.modes import Bound, Mode, operation
from tracefield.transport.steps import Steps


class Recorded(Bound[Mode]):
    """What a live mission and a replay have in common."""

    def __init__(self, handle: LogHandle, mode: Mode) -> None:
        self._handle = handle
        self._mode: Mode = mode
        self.id = handle.source.mission_id
        self.field: Field[Mode] = Field(handle, mode)
        self.medium: MissionMedium[Mode] = MissionMedium(handle, mode)
        self.claims: Claims[Mode] = Claims(handle, mode)

    @operation
    def digest(self) -> Steps[str]:
        """The SHA-256 of the whole state. The same events give the same digest on any machine."""
        return self._handle.read(State.digest, slow=True)

    @operation
    def head(self) -> Steps[str]:
        """The head of the log's hash chain. Kept elsewhere, it shows later that nothing changed."""
        return self._handle.read(lambda state: state.head.hex())

    @operation
    def events(self, after: int = 0, limit: int | None = None) -> Steps[list[Event]]:
        """The events after `after`, oldest first."""
        after = checks.integer("after", after, 0)
        limit = None if limit is None else checks.integer("limit", limit, 0)
        return history.list_events(self._handle.source, after, limit, self._handle.replica.upto)

    @operation
    def replay(
        self, seq: int | None = None, at: float | datetime | str | None = None
    ) -> Steps["Past[Any]"]:
        """The state just after event `seq`, or at the wall-clock time `at`, or else at the end."""
        handle = self._handle
        if seq is not None and at is not None:
            raise InvalidInput(f"give seq or at, not both: {checks.shown(seq)}, {checks.shown(at)}")
        seq = None if seq is None else checks.integer("seq", seq, 1)
        last = handle.replica.upto or (yield from handle.source.read(0, 0)).last_seq
        if at is not None:
            seq = min(last, (yield from seq_at(handle.source, history.microseconds("at", at))))
            if not seq:
                raise NotFound(f"{handle.name} had not started at {at}; give a later time")
        if seq is not None and seq > last:
            raise NotFound(f"no event {seq} in {handle.name}; its last event is {last}")
        past = handle.as_of(seq or last)
        replayed = Past(past, self._mode)
        replayed.seq, replayed.at = yield from past.view(lambda state: (state.seq, state.at / 1e6))
        return replayed


class Past(Recorded[Mode]):
    """A mission as it was. It reads as a live one does, logs nothing and takes no writes."""

    seq: int
    at: float

    def __repr__(self) -> str:
        return f"Past(id={self.id!r}, seq={self.seq})"
