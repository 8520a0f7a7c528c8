"""The one fold. Handles, projectors, replay and verify all get their state from `State.fold`.

It is pure (no clock, I/O, model or randomness) and total: an event that lost a race is recorded
as refused, never raised.
"""

import bisect
import hashlib
import weakref
from array import array
from collections.abc import Callable
from typing import Any

import numpy as np

from tracefield.core import events
from tracefield.core.arrays import Mask, from_bytes, to_bytes
from tracefield.core.claims import ClaimsImage, ClaimsState
from tracefield.core.config import FieldConfig, MediumConfig
from tracefield.core.errors import DamagedLog
from tracefield.core.events import Packed, Record, Settings
from tracefield.core.field import FieldImage, FieldState
from tracefield.core.graph import Graph
from tracefield.core.medium import MediumImage, MediumState, steps_in
from tracefield.core.outcome import Outcome

_APPLIED = Outcome.APPLIED
_UNSTARTED = Settings(events.FORMAT, FieldConfig(), MediumConfig(), False, 10.0, "", 0, False)
_MOST_DEFERRED = 50_000


class StateImage(Packed):
    seq: int
    at: int
    head: bytes
    settings: Settings
    completed: bool
    purged: bool
    erased: list[int]
    outcomes: dict[int, Outcome]
    tick_seqs: bytes
    tick_times: bytes
    field: FieldImage
    medium: MediumImage
    claims: ClaimsImage


class _Change(Packed):
    """A deferred call on the medium. The garbage collector skips these, as it would not tuples."""

    apply: Callable[..., None]
    arguments: tuple[Any, ...]


class State:
    def __init__(self, settings: Settings = _UNSTARTED) -> None:
        self.seq = 0
        self.at = 0
        self.head = events.EMPTY_HEAD
        self.time = 0.0
        self.completed = False
        self.purged = False
        self.erased: set[int] = set()
        self.claims: ClaimsState = ClaimsState()
        # Only the exceptions, so that a repeated call can be answered as the first one was.
        self._outcomes: dict[int, Outcome] = {}
        self._tick_seqs = array("q", [0])
        self._tick_times = array("d", [0.0])
        # Changes to levels wait here until someone reads them, so an agent that only uses the
        # field never pays for the ticks of a large graph.
        self._deferred: list[_Change] = []
        self.deferred_steps = 0
        # By a tick's `call`: who wants to see the levels as that tick leaves them. They only look.
        self.tick_watchers = weakref.WeakValueDictionary[bytes, Callable[[MediumState], None]]()
        self._finished: tuple[int, int, Mask] = (-1, 0, np.zeros(0, np.bool_))
        self._configure(settings)

    def _configure(self, settings: Settings) -> None:
        self.settings = settings
        self.field = FieldState(settings.field, settings.tick_seconds)
        self._medium = MediumState(settings.medium)
        self.graph: Graph = self._medium.graph

    @property
    def medium(self) -> MediumState:
        if self._deferred:
            deferred, self._deferred, self.deferred_steps = self._deferred, [], 0
            for change in deferred:
                change.apply(self._medium, *change.arguments)
        return self._medium

    @property
    def deferred_changes(self) -> int:
        return len(self._deferred)

    @property
    def effort(self) -> int:
        """The cost of folding so far, in units of about one plain event."""
        return self.seq + self._medium.work // 5_000

    def outcome(self, seq: int) -> Outcome:
        return self._outcomes.get(seq, _APPLIED)

    def time_at(self, seq: int) -> float:
        """Mission time just after event `seq`."""
        return self._tick_times[bisect.bisect_right(self._tick_seqs, seq) - 1]

    def finished_nodes(self) -> Mask:
        """By row, whether a claim on that node has been finished. Do not write to it."""
        revision, counted, mask = self._finished
        rows, finishes = self.graph.rows, self.claims.finishes
        if revision != self.graph.revision:
            counted, mask = 0, np.zeros(len(rows), np.bool_)
        for finish in finishes[counted:]:
            if finish.resource in rows:
                mask[rows[finish.resource]] = True
        self._finished = self.graph.revision, len(finishes), mask
        return mask

    def fold(self, raw: bytes) -> Record:
        """Fold the next event, given as the log stores it."""
        record = events.decode_record(raw, self.seq + 1)
        self.apply(record)
        self.head = events.next_head(self.head, raw)
        return record

    def apply(self, record: Record) -> None:
        if record.at > self.at:
            self.at = record.at
        try:
            outcome = _FOLDS[type(record.event)](self, record.event, record)
        except (LookupError, ValueError, OverflowError) as error:
            # Writers check everything, so only bytes changed afterwards can end up here.
            raise DamagedLog(f"event {record.seq} cannot be folded ({error}); run verify") from None
        if outcome:
            self._outcomes[record.seq] = outcome
        self.seq = record.seq

    def image(self) -> StateImage:
        """Everything folded so far, in a canonical form. It shares objects with this state."""
        return StateImage(
            self.seq,
            self.at,
            self.head,
            self.settings,
            self.completed,
            self.purged,
            sorted(self.erased),
            self._outcomes,
            to_bytes(np.array(self._tick_seqs)),
            to_bytes(np.array(self._tick_times)),
            self.field.image(),
            self.medium.image(),
            self.claims.image(),
        )

    @classmethod
    def from_image(cls, image: StateImage) -> "State":
        state = cls(image.settings)
        state.seq, state.at, state.head = image.seq, image.at, image.head
        state.completed, state.purged = image.completed, image.purged
        state.erased, state._outcomes = set(image.erased), image.outcomes
        state._tick_seqs = array("q", from_bytes(image.tick_seqs, np.int64).tobytes())
        state._tick_times = array("d", from_bytes(image.tick_times, np.float64).tobytes())
        state.time = state._tick_times[-1]
        state.field.restore(image.field)
        state._medium.restore(image.medium)
        state.claims.restore(image.claims)
        return state

    def digest(self) -> str:
        return hashlib.sha256(events.encode(self.image())).hexdigest()

    def _defer(self, change: Callable[..., None], *arguments: object) -> None:
        self._deferred.append(_Change(change, arguments))
        if len(self._deferred) > _MOST_DEFERRED:
            _ = self.medium

    def _start(self, event: events.Started, record: Record) -> Outcome:
        if record.seq != 1:
            return Outcome.REFUSED
        check_format(event.settings.format)
        self._configure(event.settings)
        return self._inject(event, record)

    def _inject(self, event: events.Injected, record: Record) -> Outcome:
        return self.field.inject(event, record.seq, record.payload_digest, self.time)

    def _query(self, event: events.Queried, record: Record) -> None:
        if event.reinforced:
            self.field.reinforce(event.reinforced, self.time)

    def _retract(self, event: events.Retracted, record: Record) -> None:
        self.field.retract(event.pattern)

    def _erase(self, event: events.Erased, record: Record) -> None:
        if event.pattern is not None:
            self.erased.update(self.field.erase(event.pattern))
        if event.target is not None:
            self.erased.add(event.target)

    def _add_graph(self, event: events.GraphAdded, record: Record) -> None:
        self.medium.add_graph(event)

    def _remove_graph(self, event: events.GraphRemoved, record: Record) -> None:
        self.medium.remove_graph(event)

    def _deposit(self, event: events.Deposited, record: Record) -> Outcome:
        if event.node_id not in self.graph.rows:
            return Outcome.REFUSED
        self._defer(MediumState.deposit, event, record.seq, record.payload_digest)
        return _APPLIED

    def _revoke_antibody(self, event: events.AntibodyRevoked, record: Record) -> None:
        self._defer(MediumState.revoke_antibody, event.signature_hash)

    def _freeze_baseline(self, event: events.BaselineFrozen, record: Record) -> None:
        self._defer(MediumState.freeze_baseline)

    def _tick(self, event: events.Ticked, record: Record) -> None:
        self.deferred_steps += steps_in(event)
        self.time += event.units
        self._tick_seqs.append(record.seq)
        self._tick_times.append(self.time)
        self._defer(MediumState.tick, event)
        if self.tick_watchers and (watcher := self.tick_watchers.get(record.call)):
            self._defer(watcher)

    def _acquire(self, event: events.Acquired, record: Record) -> Outcome:
        return self.claims.acquire(event, record.seq, self.at)

    def _renew(self, event: events.Renewed, record: Record) -> Outcome:
        return self.claims.renew(event, self.at)

    def _release(self, event: events.Released, record: Record) -> Outcome:
        return self.claims.release(event)

    def _finish(self, event: events.Finished, record: Record) -> Outcome:
        outcome = self.claims.finish(event, record.seq, record.payload_digest)
        if outcome is _APPLIED and event.resource in self.graph.rows:
            self._defer(MediumState.finish, event.resource)
        return outcome

    def _complete(self, event: events.Completed, record: Record) -> None:
        self.completed = True
        if event.purge:
            self.purged = True
            for number in self.field.rows:
                self.field.erase(number)


_FOLDS: dict[type, Callable[[State, Any, Record], Outcome | None]] = {
    events.Started: State._start,
    events.Injected: State._inject,
    events.Queried: State._query,
    events.Read: lambda state, event, record: None,
    events.Retracted: State._retract,
    events.Erased: State._erase,
    events.GraphAdded: State._add_graph,
    events.GraphRemoved: State._remove_graph,
    events.Deposited: State._deposit,
    events.AntibodyRevoked: State._revoke_antibody,
    events.BaselineFrozen: State._freeze_baseline,
    events.Ticked: State._tick,
    events.Acquired: State._acquire,
    events.Renewed: State._renew,
    events.Released: State._release,
    events.Finished: State._finish,
    events.Completed: State._complete,
}


def check_format(version: int) -> None:
    if version != events.FORMAT:
        raise DamagedLog(
            f"the mission is stored in format {version}, and this version of tracefield reads "
            f"format {events.FORMAT}; upgrade tracefield"
        )
