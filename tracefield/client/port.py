"""The four calls that an orchestrator needs of a shared memory, so that it can swap one."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, runtime_checkable

from tracefield.client.calls import ANONYMOUS
from tracefield.client.field import Field
from tracefield.client.mission import Mission
from tracefield.client.patterns import Hit, Hits, Pattern
from tracefield.core import checks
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
        field = (yield from self._mission(context_id)).field
        steps = Field.inject.steps(field, text, agent_id, key, strength, tags, **options)
        return (yield from self._unless_deleted(context_id, steps))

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
        field = (yield from self._mission(context_id)).field
        steps = Field.query.steps(field, text, agent_id, top_k, **options)
        return (yield from self._unless_deleted(context_id, steps))

    @operation
    def destroy_context(self, context_id: str, purge: bool = False) -> Steps[None]:
        """Complete the mission: its vector set goes, and its log stays for audit."""
        mission = yield from self._mission(context_id)
        self._missions.pop(context_id, None)
        yield from Mission.complete.steps(mission, purge)

    def _mission(self, id: str) -> Steps[Mission[Any]]:
        if mission := self._missions.get(checks.mission_id(id)):
            return mission
        opened = yield from type(self._client).open.steps(self._client, id, self.backend)
        return self._missions.setdefault(id, opened)

    def _unless_deleted(self, id: str, steps: Steps[T]) -> Steps[T]:
        """A deleted mission's handle is let go, since its id may be used again."""
        try:
            return (yield from steps)
        except NotFound:
            self._missions.pop(id, None)
            raise
