"""`mission.field`: what the team knows."""

from collections.abc import Iterable

import numpy as np

from tracefield.client import erasing, injecting, querying
from tracefield.client.calls import ANONYMOUS, Call
from tracefield.client.handles import LogHandle
from tracefield.client.patterns import (
    Entry,
    Hits,
    Pattern,
    StoredPattern,
    find_pattern,
    pattern_ids,
    stored_pattern,
)
from tracefield.client.seeding import Seeding
from tracefield.core import checks, limits
from tracefield.core.config import FieldConfig
from tracefield.core.errors import NotFound
from tracefield.core.events import Retracted
from tracefield.core.field import Measure
from tracefield.core.passages import PassageIndex
from tracefield.core.state import State
from tracefield.tools import briefing
from tracefield.transport.modes import Mode, live_property, operation
from tracefield.transport.steps import Steps, work


class Field(Seeding[Mode]):
    def __init__(self, handle: LogHandle, mode: Mode) -> None:
        self._handle = handle
        self._mode: Mode = mode

    @live_property
    def config(self) -> Steps[FieldConfig]:
        return self._handle.view(lambda state: state.settings.field)

    @operation
    def inject(
        self,
        text: str,
        agent_id: str = ANONYMOUS,
        key: str | None = None,
        strength: float = 1.0,
        tags: Iterable[str] = (),
        supersedes: str | Iterable[str] | None = None,
        idempotency_key: str | None = None,
    ) -> Steps[Pattern]:
        """Store a finding. The same content again strengthens its pattern instead of adding one.

        `supersedes` names the patterns that this one corrects, which no later query returns.
        """
        defaults = injecting.checked_defaults(agent_id, strength, tags)
        stale = pattern_ids("supersedes", supersedes)
        injection = yield from work(
            lambda: injecting.checked(Entry(text, key), *defaults), quick=injecting.is_short(text)
        )
        call = Call(defaults[0], idempotency_key, "inject", injection.event, stale)
        return (yield from injecting.inject(self._handle, call, [injection], stale))[0]

    @operation
    def inject_many(
        self,
        texts: Iterable[str | Entry],
        agent_id: str = ANONYMOUS,
        strength: float = 1.0,
        tags: Iterable[str] = (),
        idempotency_key: str | None = None,
    ) -> Steps[list[Pattern]]:
        """Store many texts, one event each. If any is invalid, none is stored.

        They are appended in batches, and an error between two says how many texts were stored.
        """
        defaults = injecting.checked_defaults(agent_id, strength, tags)
        texts = checks.drawn("texts", texts, limits.TEXTS_PER_CALL)

        def checked() -> tuple[Call, list[injecting.Injection]]:
            injections = []
            for position, item in enumerate(checks.items("texts", texts, limits.TEXTS_PER_CALL)):
                entry = item if isinstance(item, Entry) else Entry(item)
                injections.append(injecting.checked_at(f"texts[{position}]", entry, *defaults))
            events = [injection.event for injection in injections]
            return Call(defaults[0], idempotency_key, "inject_many", events), injections

        call, injections = yield from work(checked)
        return (yield from injecting.inject(self._handle, call, injections, []))

    @operation
    def query(
        self,
        text: str,
        agent_id: str = ANONYMOUS,
        top_k: int = 10,
        tags: Iterable[str] = (),
        from_agents: Iterable[str] = (),
        include_archived: bool = False,
        reinforce: bool = True,
        idempotency_key: str | None = None,
    ) -> Steps[Hits]:
        """The patterns that resonate most with `text`. The log records what was shown, and why.

        A hit must have all of `tags`, and if `from_agents` is given, one of them as a contributor.
        """
        if not (quick := injecting.is_short(text)):
            tags, from_agents = _drawn_filters(tags, from_agents)
        query = yield from work(
            lambda: querying.checked(
                text, agent_id, top_k, tags, from_agents, include_archived, reinforce
            ),
            quick=quick,
        )
        call = Call(query.agent_id, idempotency_key, "query", query)
        return (yield from querying.ask(self._handle, call, query))

    @operation
    def brief(
        self,
        question: str,
        agent_id: str = ANONYMOUS,
        max_tokens: int = briefing.DEFAULT_TOKENS,
        top_k: int = 10,
        tags: Iterable[str] = (),
        from_agents: Iterable[str] = (),
        include_archived: bool = False,
        idempotency_key: str | None = None,
    ) -> Steps[str]:
        """The best passages for `question`, as context for a prompt of at most `max_tokens`.

        It is a query: the hits that fit, and no others, are logged as shown and reinforced.
        """
        max_tokens = briefing.check_budget(max_tokens, briefing.FEWEST_BRIEF_TOKENS)
        tags, from_agents = _drawn_filters(tags, from_agents)
        query = yield from work(
            lambda: querying.checked(
                checks.text("question", question),
                agent_id,
                top_k,
                tags,
                from_agents,
                include_archived,
            ),
            quick=injecting.is_short(question),
        )
        return (
            yield from briefing.brief(
                self._handle, query, max_tokens, idempotency_key, has_tools=False
            )
        )

    @operation
    def measure(self) -> Steps[Measure]:
        """How strong and how even the field's patterns are, and how many are archived."""
        return self._handle.read(lambda state: state.field.measure(state.time))

    @operation
    def patterns(self, limit: int | None = None, offset: int = 0) -> Steps[list[StoredPattern]]:
        """The live patterns, heaviest first. This logs and reinforces nothing."""
        offset = checks.integer("offset", offset, 0)
        end = None if limit is None else offset + checks.integer("limit", limit, 0)

        def listed(state: State, index: PassageIndex) -> list[StoredPattern]:
            weights = state.field.weights(state.time)
            order = np.argsort(-weights, kind="stable").tolist()
            return [
                stored_pattern(state.field, row, index.contents[row], weights.item(row))
                for row in [row for row in order if row in index.contents][offset:end]
            ]

        yield from self._handle.refresh()
        return (yield from self._handle.replica.view_passages(listed, slow=True))

    @operation
    def get(self, id: str) -> Steps[StoredPattern]:
        """One live pattern. This logs and reinforces nothing."""

        def found(state: State, index: PassageIndex) -> StoredPattern:
            field = state.field
            row = field.rows[find_pattern(field, id, self._handle.name)]
            if row not in index.contents:
                erased = field.source[row] or not field.patterns[row].payloads
                fate = "erased" if erased else "retracted; a replay from before that shows it"
                raise NotFound(f"pattern {id!r} in {self._handle.name} has been {fate}")
            weight = field.weights(state.time).item(row)
            return stored_pattern(field, row, index.contents[row], weight)

        yield from self._handle.refresh()
        return (yield from self._handle.replica.view_passages(found))

    @operation
    def retract(
        self, id: str, agent_id: str = ANONYMOUS, idempotency_key: str | None = None
    ) -> Steps[int]:
        """Take a pattern out of every later query. Replay still shows it. Returns the event."""
        agent_id, handle = checks.name("agent_id", agent_id), self._handle
        number = yield from handle.read(lambda state: find_pattern(state.field, id, handle.name))
        call = Call(agent_id, idempotency_key, "retract", number)
        return (yield from handle.write(call, [(Retracted(agent_id, number), None)])).seq

    @operation
    def erase(
        self, id: str, agent_id: str = ANONYMOUS, idempotency_key: str | None = None
    ) -> Steps[int]:
        """Retract a pattern, and delete its text and vectors for good. Returns the event."""
        agent_id, id = checks.name("agent_id", agent_id), checks.name("a pattern's id", id)
        call = Call(agent_id, idempotency_key, "erase", id)
        return (yield from erasing.erase_pattern(self._handle, call, id))


def _drawn_filters(
    tags: Iterable[str], from_agents: Iterable[str]
) -> tuple[Iterable[str], Iterable[str]]:
    """Read on the caller's thread, before `querying.checked` runs on another."""
    most = limits.NAMES_PER_CALL
    return checks.drawn("tags", tags, most), checks.drawn("from_agents", from_agents, most)
