"""A process's own fold of a log, shared safely by its threads.

The lock is held only while computing, never across a round trip. Pages may therefore arrive
twice or out of order, and each is folded only as far as it is new.
"""

import os
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from tracefield.core import snapshot, terms
from tracefield.core.errors import DamagedLog, TracefieldError
from tracefield.core.passages import PassageIndex
from tracefield.core.state import State
from tracefield.log.indexing import Indexer
from tracefield.log.source import (
    PAGE_EVENTS,
    PAYLOADS_PER_READ,
    Page,
    Source,
    may_erase,
    missing_event,
    read_snapshot,
)
from tracefield.transport.steps import Steps, Work

T = TypeVar("T")

# A snapshot is left once folding since the last has cost this many plain events.
SNAPSHOT_EFFORT = 10_000
# Work on fewer numbers than this takes well under a millisecond, and may run on an event loop.
_QUICK_NUMBERS = 500_000
_QUICK_EVENTS = 128
_QUICK_BYTES = 2**17
_BEHIND: Any = object()


class Replica:
    """With `upto`, it stops at that event."""

    def __init__(
        self,
        source: Source,
        upto: int | None = None,
        *,
        keep_vectors: bool = True,
        use_snapshots: bool = True,
    ) -> None:
        self.source = source
        self.upto = upto
        self.now = 0
        self.lock = threading.Lock()
        # Events whose payloads are known to be damaged, and are to be taken as erased.
        self.unreadable: set[int] = set()
        self._keep_vectors = keep_vectors
        self._use_snapshots = use_snapshots
        # For a replica of the past: how far the log has been searched for later erasures.
        self._erasures_seen_to = 0
        self._settles_next = False
        # No view is ever of an earlier state than this.
        self._reached = upto or 1
        self._forget()
        _replicas.add(self)

    @property
    def index(self) -> PassageIndex | None:
        """None until something has been ranked."""
        indexer = self._indexer
        return indexer.index if indexer else None

    def _forget(self) -> None:
        self._adopt(State())
        self._indexer: Indexer | None = None
        # The last replica that `view_earlier` used, unless a thread has taken it.
        self.earlier: deque[Replica] = deque(maxlen=1)

    def _adopt(self, state: State) -> None:
        self.state = state
        # Replaced in one step, so that it can be read without the lock.
        self.cursor = state.seq, state.at, state.head
        self._snapshot_mark = state.seq, state.effort

    def advance(self) -> Steps[None]:
        """Fold everything that was appended before this call."""
        if self.cursor[0] == 0:
            yield from self._jump(self.upto)
        yield from self.absorb((yield from self._next_page()))

    def absorb(self, page: Page) -> Steps[None]:
        """Fold a page, and whatever else the log held when the page was read."""
        goal = page.last_seq if self.upto is None else self.upto
        if goal - self.cursor[0] > 2 * SNAPSHOT_EFFORT:
            yield from self._jump(goal)
        while True:
            self.now = max(self.now, page.now)
            if page.records:
                if (yield self._folding(page)) and self._use_snapshots:
                    yield from self._leave_snapshot()
            elif page.after < goal:
                raise missing_event(self.source, page.after + 1)
            if self.cursor[0] >= goal:
                return
            page = yield from self._next_page()

    def view(self, look: Callable[[State], T], *, slow: bool = False) -> Steps[T]:
        """Call `look` under the lock. What it returns must share nothing that a fold changes."""

        def run() -> Any:
            return look(self.state) if self.state.seq >= self._reached else _BEHIND

        is_quick = None if slow else self._is_small
        while (seen := (yield self._work(run, is_quick))) is _BEHIND:
            yield from self.advance()
        result: T = seen
        return result

    def view_passages(
        self, look: Callable[[State, PassageIndex], T], *, slow: bool = False
    ) -> Steps[T]:
        """As `view`, with the index of passages brought level with the state first."""
        fetched: dict[int, bytes | None] = {}
        lacking: list[int] = []
        if self.upto is not None:
            yield from self._heed_later_erasures()

        def run(state: State) -> Any:
            if self._indexer is None:
                index = PassageIndex(state.settings.dim, keep_vectors=self._keep_vectors)
                self._indexer = Indexer(index, self.unreadable)
            lacking[:] = self._indexer.follow(state.field, fetched)
            return None if lacking else look(state, self._indexer.index)

        while True:
            seen: T = yield from self.view(run, slow=slow or bool(fetched) or self.index is None)
            if not lacking:
                return seen
            fetched = {}
            for start in range(0, len(lacking), PAYLOADS_PER_READ):
                batch = lacking[start : start + PAYLOADS_PER_READ]
                fetched.update(zip(batch, (yield from self.source.payloads(batch)), strict=True))

    def view_earlier(self, seq: int, look: Callable[[State, PassageIndex], T]) -> Steps[T]:
        """As `view_passages`, just after event `seq`. In the log's order, each event folds once."""
        kept = self.earlier
        try:
            past = kept.pop()
        except IndexError:
            past = None
        if past is None or past.cursor[0] > seq:
            past = Replica(self.source, seq)
        past.upto = past._reached = seq
        seen = yield from past.view_passages(look, slow=True)
        kept.append(past)
        return seen

    def _forget_erased_text(self) -> None:
        if self._indexer:
            self._indexer.follow(self.state.field, {})
        # A new one, so that a replica which is in use now is not put back.
        self.earlier = deque(maxlen=1)
        terms.forget_words()

    def _heed_later_erasures(self) -> Steps[None]:
        """The past never folds an erasure that came after it, but must not show its text."""
        last = (yield from self.source.read(0, 0)).last_seq
        after = last if self.index is None else self._erasures_seen_to
        while after < last:
            records = (yield from self.source.read(after, PAGE_EVENTS)).records
            if not records or any(map(may_erase, records)):
                yield self._work(self._drop_index, None)
                break
            after += len(records)
        self._erasures_seen_to = last

    def _drop_index(self) -> None:
        self._indexer = None
        self._forget_erased_text()

    def _next_page(self) -> Steps[Page]:
        seq, at, _ = self.cursor
        limit = PAGE_EVENTS if self.upto is None else min(PAGE_EVENTS, self.upto - seq)
        return self.source.read(seq, limit, after_at=at, with_patterns=self.index is not None)

    def _folding(self, page: Page) -> Work:
        def is_quick() -> bool:
            sizes = map(len, [*page.records, *page.patterns.values()])
            return (
                len(page.records) <= _QUICK_EVENTS
                and sum(sizes) <= _QUICK_BYTES
                and (self._indexer is None or self._indexer.has_room_for(page.patterns))
                and self._is_small()
            )

        return self._work(lambda: self._fold(page), is_quick)

    def _fold(self, page: Page) -> bool:
        """Returns whether a snapshot is due."""
        state = self.state
        if state.seq < page.after:
            return False
        erased = len(state.erased), state.purged
        for raw in page.records[state.seq - page.after :]:
            state.fold(raw)
        self.cursor = state.seq, state.at, state.head
        self._reached = max(self._reached, state.seq)
        if self._indexer and page.patterns:
            self._indexer.receive(state.field, page.patterns)
        if erased != (len(state.erased), state.purged):
            self._forget_erased_text()
        # A large state must earn the cost of writing it out.
        worthwhile = SNAPSHOT_EFFORT + state.graph.size // 10 + len(state.field.patterns) // 2
        return state.effort - self._snapshot_mark[1] >= worthwhile

    def _jump(self, goal: int | None) -> Steps[None]:
        """Go straight to the latest sound snapshot ahead and not past `goal`, if there is one."""
        for seq in reversed(
            (yield from self.source.snapshot_seqs()) if self._use_snapshots else []
        ):
            if self.cursor[0] < seq <= (goal or seq):
                state = yield from read_snapshot(self.source, seq)
                if state is not None:
                    yield self._work(partial(self._restore, state), None)
                    return
                yield from self.source.drop_snapshot(seq)

    def _restore(self, state: State) -> None:
        if state.seq > self.state.seq:
            self._adopt(state)
            self._forget_erased_text()  # The events passed over may have erased something.

    def _leave_snapshot(self) -> Steps[None]:
        since, self._snapshot_mark = self._snapshot_mark[0], (self.cursor[0], self.state.effort)
        # Every handle on a busy mission gets here at about the same time, and one is enough.
        if not any(
            since < seq <= self.cursor[0] for seq in (yield from self.source.snapshot_seqs())
        ):
            # Not through `view`, which would first fold a replica of the past to its end.
            seq, data = yield self._work(self._dump, None)
            if seq:
                yield from self.source.keep_snapshot(seq, data)

    def _dump(self) -> tuple[int, bytes]:
        state = self.state
        data = snapshot.dump(state)
        self._snapshot_mark = state.seq, state.effort
        return state.seq, data

    def _is_small(self) -> bool:
        """Only an event loop asks."""
        state = self.state
        per_step = 4 * state.graph.size + 10_000
        backlog = state.deferred_steps * per_step + 1000 * state.deferred_changes
        # The first tick on a graph imports scipy.
        imports = state.deferred_steps and state.graph.nodes and "scipy.sparse" not in sys.modules
        if imports or backlog > _QUICK_NUMBERS:
            # Left alone, the backlog would send every later call to a thread too.
            self._settles_next = per_step < _QUICK_NUMBERS
            return False
        numbers = per_step + 20 * len(state.field.patterns)
        if self.index is not None:
            numbers += self.index.size * state.settings.dim // 10
        return numbers < _QUICK_NUMBERS

    def _work(self, run: Callable[[], Any], is_quick: Callable[[], bool] | None) -> Work:
        def guarded() -> Any:
            try:
                if self._settles_next:
                    self._settles_next, _ = False, self.state.medium
                return run()
            except BaseException as error:
                # Ctrl-C can land in the middle of an event. The log has the truth.
                if isinstance(error, DamagedLog) or not isinstance(error, TracefieldError):
                    self._forget()
                raise

        return Work(guarded, self.lock, is_quick)


def _recover_from_fork() -> None:
    """A thread that held a lock at the fork is gone from the child, its work half done."""
    for replica in list(_replicas):
        if replica.lock.locked():
            replica._forget()
        replica.lock = threading.Lock()


_replicas: weakref.WeakSet[Replica] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_recover_from_fork)
