"""The way in: a connection to one Redis, and its missions."""

import contextlib
import hashlib
import os
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, Literal, Self

import msgspec

from tracefield.client import history, injecting
from tracefield.client.calls import Call
from tracefield.client.handles import LiveHandle, append
from tracefield.client.importing import Importing
from tracefield.client.mission import Mission
from tracefield.client.models import Models
from tracefield.client.patterns import Entry
from tracefield.client.port import SharedContext
from tracefield.client.projection import Projection, reader_of
from tracefield.core import checks, events, limits
from tracefield.core.config import FieldConfig, MediumConfig
from tracefield.core.errors import DamagedLog, InvalidInput, NotFound
from tracefield.core.forks import fork_guard
from tracefield.core.state import check_format
from tracefield.embedding import Embedder, encoder_for
from tracefield.log import catalogue
from tracefield.log.stream import Request, Stream
from tracefield.transport.modes import Async, Mode, Sync, operation
from tracefield.transport.server import PATIENCE_SECONDS, Server
from tracefield.transport.steps import Steps, work

GOAL_AUTHOR = "mission"


@dataclass(frozen=True, slots=True)
class MissionInfo:
    """`goal` is None once erased. `created_at` and `updated_at` are Unix seconds."""

    id: str
    goal: str | None
    status: Literal["open", "complete"]
    seq: int
    time: float
    created_at: float
    updated_at: float
    embedder: str


class BaseClient(Importing[Mode]):
    def __init__(
        self,
        mode: Mode,
        url: str | None,
        embedder: str | Embedder | None,
        patience_seconds: float,
        load_models: bool,
    ) -> None:
        if url is not None and not isinstance(url, str):
            raise InvalidInput(f"url must be a string, not {type(url).__name__}")
        self._mode: Mode = mode
        self._encoder = None if embedder is None else encoder_for(embedder)
        self._load_models = checks.flag("load_models", load_models)
        self._server = Server(
            url or os.environ.get("TRACEFIELD_URL") or None,
            patience_seconds=checks.number("patience_seconds", patience_seconds, 0, 86_400),
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._server.address!r})"

    @operation
    def start(
        self,
        goal: str,
        id: str | None = None,
        field: FieldConfig | None = None,
        medium: MediumConfig | None = None,
        auto_tick: bool = True,
        tick_seconds: float = 10,
        idempotency_key: str | None = None,
    ) -> Steps[Mission[Any]]:
        """Start a mission, with its goal as the first pattern.

        With `auto_tick`, a unit of mission time passes every `tick_seconds`.
        """
        goal, encoder = checks.text("goal", goal), self._encoder or encoder_for(None)
        id = None if id is None else checks.mission_id(id)
        constants = (
            _config("field", field, FieldConfig),
            _config("medium", medium, MediumConfig),
            checks.flag("auto_tick", auto_tick),
            checks.number(
                "tick_seconds", tick_seconds, limits.TICK_SECONDS_MIN, limits.TICK_SECONDS_MAX
            ),
            encoder.name,
        )
        call = Call(None, idempotency_key, "start", goal, constants)
        # Drawn from the key, so that a repeated call finds the mission that it started.
        id = id or hashlib.sha256(call.key.encode()).hexdigest()[:12]
        injection = injecting.checked(Entry(goal), GOAL_AUTHOR, 1.0, [])
        (payload,) = yield from work(lambda: injecting.embed(encoder, [injection]))
        settings = events.Settings(events.FORMAT, *constants, encoder.dim, encoder.by_name)
        event = events.Started(**msgspec.structs.asdict(injection.event), settings=settings)

        stream = Stream(self._server, id, os.urandom(8).hex())
        request = Request(create=catalogue.constant_fields(settings), after=0, limit=0)
        yield from catalogue.register(self._server, id)
        yield from append(stream, call, [(event, payload)], request)
        yield from catalogue.register(self._server, id)
        return (yield from BaseClient.open.steps(self, id))

    @operation
    def open(self, id: str, backend: str = "exact") -> Steps[Mission[Any]]:
        """A handle on a mission. It folds the log when it is first used.

        An `exact` handle holds every vector; an `indexed` one searches Redis's vector set.
        """
        _check_backend(backend)
        stream, _, models = yield from self._find(id)
        return Mission(LiveHandle(stream, models, backend), self._mode)

    @operation
    def projection(self, id: str) -> Steps[Projection[Any]]:
        """A mission as the workers have projected it, to read without folding its log."""
        stream, meta, models = yield from self._find(id)
        reader = yield from work(lambda: reader_of(stream))
        return Projection(reader, meta, models, self._mode)

    @operation
    def rebuild(self, id: str) -> Steps[int]:
        """Make a mission's projections again from its log, here. Returns the event reached."""
        with fork_guard:
            from tracefield.projections.projector import Projector

        stream, _ = yield from catalogue.find(self._server, id)
        return (yield from Projector(stream).rebuild())

    def shared_context(self, backend: str = "exact") -> SharedContext[Mode]:
        """The field behind `SharedContextPort`'s four calls."""
        return SharedContext(self, _check_backend(backend))

    def _find(self, id: str) -> Steps[tuple[Stream, catalogue.Meta, Models]]:
        stream, meta = yield from catalogue.find(self._server, id)
        check_format(meta.format)
        models = Models(
            id, self._encoder, meta.embedder, meta.dim, meta.embedder_by_name, self._load_models
        )
        models.check()
        return stream, meta, models

    @operation
    def missions(self) -> Steps[list[MissionInfo]]:
        """Every mission, oldest first."""
        found = []
        for id in (yield from catalogue.mission_ids(self._server)):
            if meta := (yield from catalogue.read_meta(self._server, id)):
                with contextlib.suppress(NotFound):  # Deleted in the meantime.
                    found.append(
                        (yield from _info(Stream(self._server, id, meta.incarnation), meta))
                    )
        return sorted(found, key=lambda info: info.created_at)

    @operation
    def info(self, id: str) -> Steps[MissionInfo]:
        """One mission, as `missions` lists it."""
        return (yield from _info(*(yield from catalogue.find(self._server, id))))

    @operation
    def delete(self, id: str) -> Steps[None]:
        """Delete a mission's log and everything made from it."""
        stream = yield from catalogue.find_to_delete(self._server, id)
        yield from catalogue.delete(stream)
        yield from stream.scrub()


class Client(BaseClient[Sync]):
    def close(self) -> None:
        self._server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(BaseClient[Async]):
    async def close(self) -> None:
        await self._server.close_async()

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        await self._mode.run(self._server.link())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def connect(
    url: str | None = None,
    embedder: str | Embedder | None = None,
    *,
    patience_seconds: float = PATIENCE_SECONDS,
    load_models: bool = True,
) -> Client:
    """Connect to Redis at `url`, else at $TRACEFIELD_URL, else to the embedded server.

    A call waits `patience_seconds` for a Redis that has gone away. Without `load_models`, a
    mission cannot make this process load any model but the default one and `embedder`.
    """
    client = Client(Sync(), url, embedder, patience_seconds, load_models)
    client._mode.run(client._server.link())
    return client


def connect_async(
    url: str | None = None,
    embedder: str | Embedder | None = None,
    *,
    patience_seconds: float = PATIENCE_SECONDS,
    load_models: bool = True,
) -> AsyncClient:
    """As `connect`. Await the result, or use it in `async with`; its operations are coroutines."""
    return AsyncClient(Async(), url, embedder, patience_seconds, load_models)


def _info(stream: Stream, meta: catalogue.Meta) -> Steps[MissionInfo]:
    try:
        goal = (yield from history.list_events(stream, 0, 1, 1))[0].data.get("text")
    except DamagedLog:  # It must still be listed, to be verified or deleted.
        goal = None
    status: Literal["open", "complete"] = "complete" if meta.closed else "open"
    times = meta.time, meta.created_at / 1e6, meta.at / 1e6
    return MissionInfo(stream.mission_id, goal, status, meta.seq, *times, meta.embedder)


def _check_backend(backend: str) -> str:
    if backend not in ("exact", "indexed"):
        raise InvalidInput(f"backend must be 'exact' or 'indexed', not {checks.shown(backend)}")
    return backend


def _config(argument: str, value: Any, kind: type[Any]) -> Any:
    if value is not None and not isinstance(value, kind):
        raise InvalidInput(f"{argument} must be a {kind.__name__}, not {checks.shown(value)}")
    return value or kind()
