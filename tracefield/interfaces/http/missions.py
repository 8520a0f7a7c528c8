"""The missions and files that a server holds open, within a count and a memory budget."""

import asyncio
import contextlib
from collections import OrderedDict
from typing import BinaryIO, Literal

from tracefield.client.client import AsyncClient, MissionInfo
from tracefield.client.mission import Mission
from tracefield.client.past import Past
from tracefield.core import checks, limits
from tracefield.core.errors import MissionClosed, NotFound, TracefieldError
from tracefield.core.nearest import suggestion
from tracefield.core.state import State
from tracefield.interfaces.dashboard.lookout import Lookout, replica_bytes
from tracefield.interfaces.http.feeds import Feed
from tracefield.log import catalogue
from tracefield.transport.modes import Async

# No mission's id can start with this, so a file never hides the mission that it was made from.
FILE_PREFIX = "~"


class OpenMission:
    def __init__(
        self, id: str, mission: Mission[Async] | Past[Async], client: AsyncClient | None = None
    ) -> None:
        self.id = id
        self.mission = mission
        self.incarnation = None
        if isinstance(mission, Mission):
            self.incarnation = mission._handle.stream.incarnation
            mission._handle.defers_queries = True
        self.lookout = Lookout(mission, client)
        self.feed = Feed(mission)
        self.upload: BinaryIO | None = None

    async def check(self) -> None:
        """Raise if it has been deleted. Most operations find that out for themselves."""
        await self.lookout.last_seq()

    async def fold_deferred(self) -> None:
        """If this fails, the next request reads the same events, and reports why."""
        if isinstance(self.mission, Mission) and (page := self.mission._handle.deferred):
            self.mission._handle.deferred = None
            with contextlib.suppress(TracefieldError):
                await self.mission._mode.run(self.mission._handle.replica.absorb(page))

    def writable(self) -> Mission[Async]:
        if not isinstance(self.mission, Mission):
            raise MissionClosed(f"{self.id!r} is an exported file, and takes no writes; import it")
        return self.mission

    def size(self) -> int:
        replica = self.mission._handle.replica
        return replica_bytes(replica) + self.lookout.size()


class OpenMissions:
    """Closing one loses nothing: its next request folds it again, from a snapshot."""

    def __init__(
        self,
        client: AsyncClient | None,
        most: int = limits.OPEN_MISSIONS,
        most_bytes: int = limits.OPEN_MISSIONS_BYTES,
    ) -> None:
        self._client = client
        self._most, self._most_bytes = most, most_bytes
        self._opening = asyncio.Lock()
        # The least recently used first.
        self.live: OrderedDict[str, OpenMission] = OrderedDict()
        self.files: dict[str, OpenMission] = {}

    @property
    def is_crowded(self) -> bool:
        return len(self.live) > self._most

    async def get(self, id: str) -> OpenMission:
        if id in self.live:
            self.live.move_to_end(id)
            return self.live[id]
        if id in self.files:
            return self.files[id]
        if self._client is None or id.startswith(FILE_PREFIX):
            hint = suggestion(id, list(self.files), "open the file again")
            raise NotFound(f"no file {checks.shown(id)} is open on this server; {hint}")
        async with self._opening:
            if id not in self.live:
                self.live[id] = OpenMission(id, await self._client.open(id), self._client)
            return self.live[id]

    async def incarnation(self, id: str) -> str | None:
        """Of the mission that has this id in Redis now."""
        if (client := self._client) is None:
            return None
        meta = await client._mode.run(catalogue.read_meta(client._server, id))
        return meta.incarnation if meta else None

    async def is_outdated(self, opened: OpenMission) -> bool:
        """Whether another process has deleted it, and perhaps started one with its id."""
        return opened.incarnation not in (None, await self.incarnation(opened.id))

    async def info(self, opened: OpenMission) -> MissionInfo:
        if self._client and opened.incarnation:
            info = await self._client.info(opened.id)
            await opened.check()
            return info
        file = opened.mission
        (start,) = await file.events(0, 1)
        goal = start.data.get("text")

        def described(state: State) -> MissionInfo:
            status: Literal["open", "complete"] = "complete" if state.completed else "open"
            times = state.time, start.at, state.at / 1e6
            return MissionInfo(opened.id, goal, status, state.seq, *times, state.settings.embedder)

        return await file._mode.run(file._handle.view(described))

    def forget(self, opened: OpenMission) -> None:
        if self.live.get(opened.id) is opened:
            del self.live[opened.id]

    def trim(self) -> None:
        """Close the least recently used, but never the last: it would only be folded again."""
        sizes = [opened.size() for opened in self.live.values()]
        while len(sizes) > 1 and (len(sizes) > self._most or sum(sizes) > self._most_bytes):
            del sizes[0]
            self.live.popitem(last=False)

    def add_file(self, past: Past[Async], upload: BinaryIO | None = None) -> OpenMission:
        id, copy = FILE_PREFIX + past.id, 1
        while id in self.files:
            copy += 1
            id = f"{FILE_PREFIX}{past.id}{FILE_PREFIX}{copy}"
        self.files[id] = opened = OpenMission(id, past)
        opened.upload = upload
        for oldest in [one for one in self.files.values() if one.upload][: -limits.OPEN_FILES]:
            self.close_file(oldest)
        return opened

    def close_file(self, opened: OpenMission) -> None:
        del self.files[opened.id]
        opened.feed.close()
        if opened.upload:
            opened.upload.close()
