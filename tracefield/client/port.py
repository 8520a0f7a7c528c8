"""The four calls that an orchestrator needs of a shared memory, so that it can swap one."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, runtime_checkable

from tracefield.client.calls import ANONYMOUS
from tracefield.client.field import Field
from tracefield.client.mission import Mission
from tracefield.client.patterns import Hit, Hits, Pattern
from tracefield.core import checks, limits
from tracefield.core.errors import NotFound
from tracefield.transport.modes import Bound, Mode, operation
from tracefield.transport.steps import Steps

if TYPE_CHECKING:
    from tracefield.client.client import BaseClient

T = TypeVar("T")


@runtime_checkable
class SharedContextPort(Protocol):
    """With an async client, the same four methods are coroutines."""

    def create_context(self, goal: str, id: str | None = None) -> str: ...

    def inject(
        self,
        context_id: str,
        text: str,
        agent_id: str = ANONYMOUS,
        key: str | None = None,
        strength: float = 1.0,
        tags: Iterable[str] = (),
    ) -> Pattern: ...

    def query(
        self, context_id: str, text: str, agent_id: str = ANONYMOUS, top_k: int = 10
    ) -> Sequence[Hit]: ...

    def destroy_context(self, context_id: str) -> None: ...


class SharedContext(Bound[Mode]):
    """A context is a mission. Other keyword arguments go on to `start`, `inject` and `query`."""

    def __init__(self, client: "BaseClient[Mode]", backend: str) -> None:
        self._client: BaseClient[Mode] = client
        self._mode: Mode = client._mode
        self._missions: dict[str, Mission[Any]] = {}
        self.backend = backend

    @operation
    def create_context(self, /, goal: str, id: str | None = None, **options: Any) -> Steps[str]:
        """Start a mission, and return its id."""
        mission = yield from type(self._client).start.steps(self._client, goal, id, **options)
        self._missions.pop(mission.id, None)
        return mission.id

    @operation
    def inject(
        self,
        /,
        context_id: str,
        text: str,
        agent_id: str = ANONYMOUS,
        key: str | None = None,
        strength: float = 1.0,
        tags: Iterable[str] = (),
        **options: Any,
    ) -> Steps[Pattern]:
        """Store a finding."""
        arguments, options = (text, agent_id, key, strength), _drawn({"tags": tags, **options})
        return self._on(
            context_id, lambda mission: Field.inject.steps(mission.field, *arguments, **options)
        )

    @operation
    def query(
        self,
        /,
        context_id: str,
        text: str,
        agent_id: str = ANONYMOUS,
        top_k: int = 10,
        **options: Any,
    ) -> Steps[Hits]:
        """The findings that resonate most with `text`."""
        options = _drawn(options)
        return self._on(
            context_id,
            lambda mission: Field.query.steps(mission.field, text, agent_id, top_k, **options),
        )

    @operation
    def destroy_context(self, context_id: str, purge: bool = False) -> Steps[None]:
        """Complete the mission: its vector set goes, and its log stays for audit."""
        yield from self._on(context_id, lambda mission: Mission.complete.steps(mission, purge))
        self._missions.pop(context_id, None)

    def _on(self, id: str, act: Callable[[Mission[Any]], Steps[T]]) -> Steps[T]:
        """Act on the mission that has this id now. A kept handle's may have been deleted."""
        if kept := self._missions.get(checks.mission_id(id)):
            try:
                return (yield from act(kept))
            except NotFound:
                self._missions.pop(id, None)
        opened = yield from type(self._client).open.steps(self._client, id, self.backend)
        return (yield from act(self._missions.setdefault(id, opened)))


def _drawn(options: dict[str, Any]) -> dict[str, Any]:
    """With iterators made lists, so that a second attempt gets the same arguments."""
    return {
        name: checks.drawn(name, value, limits.NAMES_PER_CALL) for name, value in options.items()
    }
