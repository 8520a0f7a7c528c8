"""`client.projection(id)`: a mission for dashboards. It folds nothing and logs nothing."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tracefield.client import history, querying, searching
from tracefield.client.calls import ANONYMOUS
from tracefield.client.claims import ClaimStatus
from tracefield.client.models import Models
from tracefield.client.patterns import Hits, StoredPattern, stored_pattern
from tracefield.core import checks, limits
from tracefield.core.errors import Unavailable
from tracefield.core.field import Measure
from tracefield.core.payloads import EvidencePayload
from tracefield.log.catalogue import Meta
from tracefield.log.source import fetch_payloads
from tracefield.log.stream import Stream
from tracefield.projections.levels import GraphPart, NodeLevel, hottest_pages, pages_of_rows
from tracefield.projections.store import read_progress
from tracefield.transport.modes import Bound, Mode, live_property, operation
from tracefield.transport.steps import Pause, Steps, work

if TYPE_CHECKING:
    from tracefield.projections.reader import Reader

_POLL_SECONDS = 0.005


@dataclass(frozen=True, slots=True)
class MissionSummary:
    """`goal` is None once erased. `leases` counts expired ones too, until they are taken over."""

    id: str
    goal: str | None
    embedder: str
    created_at: float
    lag: int
    nodes: int
    edges: int
    agents: int
    status: str = "open"
    seq: int = 0
    time: float = 0.0
    tick_seconds: float = 0.0
    updated_at: float = 0.0
    patterns: int = 0
    leases: int = 0
    finished: int = 0


@dataclass(frozen=True, slots=True)
class AgentActivity:
    agent_id: str
    events: int
    injects: int
    queries: int
    deposits: int
    claims: int
    finishes: int
    last_seq: int
    last_at: float
    last_kind: str


def reader_of(stream: Stream) -> "Reader":
    """Imports redis-om, which agents that read no projection need not wait for."""
    from tracefield.projections.reader import Reader

    return Reader(stream)


class Projection(Bound[Mode]):
    """Each read shows the mission at `seq` or later. Until a worker has run, it is empty."""

    def __init__(self, reader: "Reader", meta: Meta, models: Models, mode: Mode) -> None:
        self._reader = reader
        self._stream = reader.stream
        self._meta = meta
        self._models = models
        self._mode: Mode = mode
        self.id = reader.stream.mission_id

    def __repr__(self) -> str:
        return f"Projection(id={self.id!r})"

    @live_property
    def seq(self) -> Steps[int]:
        """The last event that every projection has."""
        return (yield from read_progress(self._stream)).seq

    @live_property
    def lag(self) -> Steps[int]:
        """How many events the log is ahead."""
        return (yield from read_progress(self._stream)).lag

    @operation
    def wait(self, timeout: float = 10) -> Steps[int]:
        """Wait until every event appended before this call is projected. Returns `seq`."""
        deadline = time.monotonic() + checks.number("timeout", timeout, 0, limits.TTL_SECONDS)
        progress = yield from read_progress(self._stream)
        goal = progress.last_seq
        while progress.seq < goal:
            if time.monotonic() >= deadline:
                raise Unavailable(
                    f"mission {self.id!r} is projected to event {progress.seq} of {goal} after "
                    f"{timeout:g} s; start `tracefield worker`, or see `tracefield doctor`"
                )
            yield Pause(_POLL_SECONDS)
            progress = yield from read_progress(self._stream)
        return progress.seq

    @operation
    def summary(self) -> Steps[MissionSummary]:
        """The mission's goal, status and totals."""
        lag = (yield from read_progress(self._stream)).lag
        totals, meta = (yield from self._reader.totals()), self._meta
        goal = (yield from history.list_events(self._stream, 0, 1, 1))[0].data.get("text")
        projected = totals.summary.model_dump(exclude={"pk"}) if totals.summary else {}
        constants = self.id, goal, meta.embedder, meta.created_at / 1e6
        return MissionSummary(
            *constants, lag, totals.nodes, totals.edges, totals.agents, **projected
        )

    @operation
    def agents(self, limit: int = 100, offset: int = 0) -> Steps[list[AgentActivity]]:
        """What each agent has done, the most recently active first."""
        agents = yield from self._reader.agents(*_span(limit, offset))
        return [AgentActivity(agent.pk, **agent.model_dump(exclude={"pk"})) for agent in agents]

    @operation
    def patterns(self, limit: int = 100, offset: int = 0) -> Steps[list[StoredPattern]]:
        """The live patterns, heaviest first."""
        part = yield from self._reader.heaviest(*_span(limit, offset))
        if part is None:
            return []
        contents = yield from searching.contents_of(self._stream, part)
        weights = part.field.weights(part.time)
        return [
            stored_pattern(part.field, row, content, weights.item(row))
            for row, content in contents.items()
        ]

    @operation
    def claims(self, limit: int = 100, offset: int = 0) -> Steps[list[ClaimStatus]]:
        """The leases, then the finished resources, each newest first."""
        claims, now = yield from self._reader.claims(*_span(limit, offset))
        statuses, with_evidence = [], {}
        for claim in claims:
            status = ClaimStatus(
                claim.pk, claim.agent_id, claim.token, "finished", claim.expires_at
            )
            if claim.expires_at is not None:
                status.status = "held" if claim.expires_at > now else "expired"
            if claim.finished_seq and claim.evidence_digest:
                with_evidence[claim.finished_seq, bytes.fromhex(claim.evidence_digest)] = status
            statuses.append(status)
        payloads = yield from fetch_payloads(self._stream, list(with_evidence))
        for status, payload in zip(with_evidence.values(), payloads, strict=True):
            status.evidence = payload.evidence if isinstance(payload, EvidencePayload) else None
        return statuses

    @operation
    def measure(self) -> Steps[Measure]:
        """How strong and how even the field's patterns are, and how many are archived."""
        return self._reader.measure()

    @operation
    def search(
        self,
        text: str,
        top_k: int = 10,
        tags: Iterable[str] = (),
        from_agents: Iterable[str] = (),
        include_archived: bool = False,
    ) -> Steps[Hits]:
        """What a query would find, among the patterns nearest to `text`. Reinforces nothing."""
        query = querying.checked(text, ANONYMOUS, top_k, tags, from_agents, include_archived)
        question, readable_share = yield from work(lambda: querying.encoded(self._models, query))
        return (yield from searching.search(self._reader, question, readable_share))

    @operation
    def hotspots(
        self, n: int = 5, damped: bool = False, unfinished: bool = False
    ) -> Steps[list[tuple[str, float]]]:
        """Up to `n` nodes with the highest levels above 0, as the medium's own method gives."""
        n = checks.integer("n", n, 0, limits.GRAPH_NODES)
        flags = checks.flag("damped", damped), checks.flag("unfinished", unfinished)
        pages = yield from hottest_pages(self._stream, n, *flags)
        return (yield from work(lambda: pages.hotspots(n, *flags)))

    @operation
    def graph(self, n: int = 200) -> Steps[GraphPart]:
        """The `n` nodes with the highest damped levels, cold ones too, and the edges among them."""
        n = checks.integer("n", n, 0, limits.TOP_K)
        pages = yield from hottest_pages(self._stream, n, True, False, with_edges=True)
        return (yield from work(lambda: pages.graph(n)))

    @operation
    def levels(self, limit: int = 1000, offset: int = 0) -> Steps[list[NodeLevel]]:
        """Each node's levels, in the order in which the nodes were added."""
        span = _span(limit, offset)
        pages = yield from pages_of_rows(self._stream, *span)
        return (yield from work(lambda: pages.levels(*span)))


def _span(limit: int, offset: int) -> tuple[int, int]:
    """The first and last positions of a page."""
    first = checks.integer("offset", offset, 0)
    return first, first + checks.integer("limit", limit, 1, limits.TOP_K) - 1
