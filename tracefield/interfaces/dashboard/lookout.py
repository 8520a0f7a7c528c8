"""One mission as onlookers read it. Nothing here writes to Redis, not even a snapshot."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from tracefield.client.client import AsyncClient
from tracefield.client.handles import LogHandle
from tracefield.client.past import Past, Recorded
from tracefield.client.patterns import Hits
from tracefield.client.projection import Projection
from tracefield.core.errors import Unavailable
from tracefield.core.events import Settings
from tracefield.core.field import Measure
from tracefield.core.passages import PassageIndex
from tracefield.core.state import State
from tracefield.interfaces.dashboard.checkpoints import Checkpoints
from tracefield.interfaces.dashboard.chronicle import Chronicle
from tracefield.interfaces.dashboard.frames import Frame, projected_frame, replayed_frame
from tracefield.log.replica import Replica
from tracefield.log.source import PAGE_EVENTS, missing_event
from tracefield.transport.modes import Async

T = TypeVar("T")
_PROJECTOR_SECONDS = 0.06


class _Present(LogHandle):
    """Follows the log without writing to it. Leases run out by Redis's clock."""

    def now(self, state: State) -> int:
        return max(state.at, self.replica.now)


def _state_bytes(state: State, index: PassageIndex | None = None) -> int:
    graph, claims = state.graph, state.claims
    total = 1000 * len(state.field.patterns) + 200 * len(graph.nodes) + 16 * graph.size
    total += 400 * (len(claims.leases) + len(claims.finishes) + state.deferred_changes)
    # For each passage, its vector with room to grow, its text and its terms.
    return total + (index.size * (6 * state.settings.dim + 2000) if index else 0)


def replica_bytes(replica: Replica) -> int:
    return sum(_state_bytes(one.state, one.index) for one in (replica, *replica.earlier))


class Lookout:
    def __init__(self, mission: Recorded[Async], client: AsyncClient | None) -> None:
        """A file has no `client`, and so no projection."""
        self._mode = mission._mode
        self._client = client
        self._view: Projection[Async] | None = None
        self._stuck_at = 0
        self._settings: Settings | None = None
        self._writing_chronicle = asyncio.Lock()
        handle = mission._handle
        self._checkpoints = Checkpoints(handle.source)
        self._latest = Recorded(_Present(self._checkpoints, handle.models, None), self._mode)
        self._past: Past[Async] | None = None
        self._chronicle: Chronicle | None = None

    def size(self) -> int:
        total = sum(replica_bytes(one._handle.replica) for one in (self._latest, self._past) if one)
        if chronicle := self._chronicle:
            total += chronicle.size + _state_bytes(chronicle.state)
        return total + self._checkpoints.size

    async def past(self, seq: int | None, at: float | str | None = None) -> Past[Async]:
        """The last one is kept, since a view asks several things of one moment."""
        past = self._past
        if past and at is None and type(seq) is int and seq == past.seq:
            await self.last_seq()  # Raises if the mission has been deleted.
        else:
            self._past = past = await self._latest.replay(seq, at)
        return past

    async def moment(self, seq: int | None) -> Recorded[Async]:
        if seq is not None:
            return await self.past(seq)
        await self._mode.run(self._latest._handle.replica.advance())
        return self._latest

    async def last_seq(self) -> int:
        return (await self._mode.run(self._checkpoints.read(0, 0))).last_seq

    async def settings(self) -> Settings:
        self._settings = self._settings or await self._mode.run(
            self._latest._handle.as_of(1).view(lambda state: state.settings)
        )
        return self._settings

    async def frame(self, seq: int | None, focus: str | None) -> Frame:
        if seq is None and (view := await self._current_projection()):
            frame = await projected_frame(view, (await self.settings()).medium.resolution_damping)
            if focus is None or any(node.id == focus for node in frame.medium.nodes):
                return frame
        frame = await self._mode.run(replayed_frame((await self.moment(seq))._handle, focus))
        frame.lag = await self.lag() if seq is None else None
        return frame

    async def search(self, seq: int | None, text: str, top_k: int) -> Hits:
        if seq is None and (view := await self._current_projection()):
            return await view.search(text, top_k)
        return await (await self.moment(seq)).field.query(text, top_k=top_k)

    async def measure(self) -> Measure:
        view = await self._current_projection()
        return await (view or (await self.moment(None)).field).measure()

    async def lag(self) -> int | None:
        view = await self._projection()
        return await view.lag if view else None

    async def _projection(self) -> Projection[Async] | None:
        """Opened on first use: an agent's requests need not wait for its imports."""
        if self._view is None and self._client:
            self._view = await self._client.projection(self._latest.id)
        return self._view

    async def _current_projection(self) -> Projection[Async] | None:
        """None if it is behind, as when no worker runs: the log is folded here instead."""
        await self.last_seq()  # Raises if the mission has been deleted.
        if (view := await self._projection()) is None:
            return None
        seq = await view.seq
        try:
            # A projector that has not moved since it was last waited for is not waited for again.
            await view.wait(0 if seq == self._stuck_at else _PROJECTOR_SECONDS)
        except Unavailable:
            self._stuck_at = seq
            return None
        return view

    async def consult(self, look: Callable[[Chronicle], T]) -> T:
        """Look at the chronicle, once it has reached the end of the log."""
        async with self._writing_chronicle:
            checkpoints, goal = self._checkpoints, await self.last_seq()
            # Put back only when whole, so that a failure leaves no half-folded event behind.
            chronicle, self._chronicle = self._chronicle or Chronicle(checkpoints), None
            while (seq := chronicle.state.seq) < goal:
                page = await self._mode.run(checkpoints.read(seq, PAGE_EVENTS))
                if not page.records:
                    raise missing_event(checkpoints, seq + 1)
                for due in await asyncio.to_thread(chronicle.extend, page.records, goal):
                    checkpoints.keep(*due)
            seen = await asyncio.to_thread(look, chronicle)
            self._chronicle = chronicle
            return seen
