"""`explain`: the events and the numbers behind a query's hits, a pattern, or a node's level."""

import math
from dataclasses import dataclass
from typing import Literal

from tracefield.audit.query_explanation import QueryExplainer, QueryExplanation
from tracefield.audit.reranking import question_of
from tracefield.audit.searching import Filter, search
from tracefield.client import history
from tracefield.client.calls import KEY_BYTES
from tracefield.client.handles import LogHandle
from tracefield.client.history import Event
from tracefield.client.patterns import Hits, find_pattern, hit_for
from tracefield.client.topology import find_node
from tracefield.core import checks, events
from tracefield.core.config import FieldConfig
from tracefield.core.errors import InvalidInput, NotFound
from tracefield.core.events import Record, TraceType
from tracefield.core.outcome import Outcome
from tracefield.core.passages import PassageIndex
from tracefield.core.payloads import PatternPayload, QueryPayload
from tracefield.core.ranking import Ranker, lexical_weight_for
from tracefield.core.state import State
from tracefield.embedding import DEFAULT_MODEL
from tracefield.embedding.scripts import latin_share
from tracefield.transport.steps import Steps

_MOST_NEIGHBOURS = 20
# Other agents append far fewer events than this between the two appends of one call.
_CUT_HIT_WITHIN = 10_000


@dataclass(slots=True)
class Showing:
    """A query that returned a pattern, as its hit number `rank`. `query` is None once erased."""

    seq: int
    at: float
    agent_id: str | None
    query: str | None
    rank: int
    reinforced: bool


@dataclass(slots=True)
class PatternExplanation:
    """`removals` retracted, superseded or erased it, and `reads` showed an agent its text."""

    id: str
    status: Literal["live", "archived", "retracted", "erased"]
    text: str | None
    key: str | None
    weight: float
    strength: float
    access_count: int
    writes: list[Event]
    removals: list[Event]
    showings: list[Showing]
    reads: list[Event]


@dataclass(slots=True)
class Deposit:
    """`remaining` is what decay leaves of `intensity`; diffusion spreads that over the graph."""

    seq: int
    at: float
    agent_id: str | None
    trace_type: TraceType
    intensity: float
    created_at: float
    deadline: float | None
    remaining: float
    # Whether its deadline still holds the node's level up.
    urgent: bool
    text: str | None


@dataclass(slots=True)
class NodeExplanation:
    """`neighbours` are the hottest, whose levels flow in. A claim that lost has `refused`."""

    node_id: str
    time: float
    level: float
    damped: float
    resolution: float
    neighbours: dict[str, float]
    deposits: list[Deposit]
    claims: list[Event]


Explanation = QueryExplanation | PatternExplanation | NodeExplanation


def explain_event(handle: LogHandle, seq: int, near_misses: int) -> Steps[Explanation]:
    """A query itself; for another event, the pattern or the node that it concerns."""
    record = yield from history.record_at(handle, seq)
    if isinstance(record.event, events.Queried):
        event, payload = yield from _query(handle, record)

        cut = (yield from _cut_hit(handle, record)) if event.left_out and not event.hits else None

        def explained(state: State, index: PassageIndex) -> QueryExplanation:
            return QueryExplainer(state, index, event, payload).explain(record, near_misses, cut)

        return (yield from handle.replica.view_earlier(event.ranked_at, explained))
    data = history.describe(record, None).data
    if pattern := data.get("pattern"):
        return (yield from explain_pattern(handle, pattern))
    if node_id := data.get("node_id") or data.get("resource"):
        return (yield from explain_node(handle, node_id))
    raise InvalidInput(
        f"event {seq} ({record.event.kind}) concerns no one query, pattern or node; the log shows "
        "all that it holds"
    )


def explain_pattern(handle: LogHandle, id: str) -> Steps[PatternExplanation]:
    def standing(state: State) -> tuple[PatternExplanation, int, list[tuple[int, bytes]], int]:
        field = state.field
        number = find_pattern(field, id, handle.name)
        row, weights = field.rows[number], field.weights(state.time)
        numbers = weights.item(row), field.strength.item(row), int(field.access_count.item(row))
        found = PatternExplanation(id, "retracted", None, None, *numbers, [], [], [], [])
        if field.source[row]:
            found.status = "archived" if field.archived(weights)[row] else "live"
        return found, number, list(field.patterns[row].payloads[-1:]), state.seq

    found, number, refs, upto = yield from handle.read(standing, slow=True)
    content = next(iter((yield from handle.payloads(refs))), None)
    if isinstance(content, PatternPayload):
        found.text, found.key = content.text, content.key
    else:
        found.status = "erased"
    records = yield from search(handle.source, Filter(pattern=number), 0, upto)
    for event in (yield from history.describe_all(handle.source, records)):
        data = event.data
        if event.kind == "query":
            place = data["hits"].index(id) + 1, id in data["reinforced"]
            found.showings.append(
                Showing(event.seq, event.at, event.agent_id, data.get("text"), *place)
            )
        elif event.kind == "read":
            found.reads.append(event)
        elif "content_hash" in data and data["pattern"] == id:
            found.writes.append(event)
        else:
            found.removals.append(event)
    return found


def explain_node(handle: LogHandle, node_id: str) -> Steps[NodeExplanation]:
    def standing(state: State) -> tuple[NodeExplanation, int, set[int]]:
        medium, row = state.medium, state.graph.rows.get(node_id)
        if row is None:  # It has been removed, or is a resource that was only ever claimed.
            return NodeExplanation(node_id, state.time, 0.0, 0.0, 0.0, {}, [], []), state.seq, set()
        levels = medium.pheromone
        hottest = sorted(state.graph.neighbours(row), key=lambda other: -levels[other])
        around = {state.graph.nodes[r]: levels.item(r) for r in hottest[:_MOST_NEIGHBOURS]}
        own = levels.item(row), medium.damped([row]).item(), medium.resolution.item(row)
        urgent = set(medium.urgent.by_node.get(node_id, ()))
        return NodeExplanation(node_id, state.time, *own, around, [], []), state.seq, urgent

    found, upto, urgent = yield from handle.read(standing, slow=True)
    wanted = Filter(kinds=("deposit", "remove_graph", *history.CLAIM_KINDS), node_id=node_id)
    records = yield from search(handle.source, wanted, 0, upto)
    described = yield from history.describe_all(handle.source, records)

    def fill(state: State) -> None:
        if not records:
            find_node(state.graph, node_id, handle.name)
        for record, event in zip(records, described, strict=True):
            source, is_refused = record.event, state.outcome(record.seq) is Outcome.REFUSED
            if isinstance(source, events.GraphRemoved):
                if node_id in source.nodes:  # Its levels went with it.
                    found.deposits.clear()
            elif not isinstance(source, events.Deposited):
                event.data["refused"] = is_refused
                found.claims.append(event)
            elif not is_refused:
                found.deposits.append(_deposit(state, found.time, source, event, urgent))

    yield from handle.view(fill, slow=True)
    return found


def rerank(handle: LogHandle, seq: int, config: FieldConfig | None) -> Steps[Hits]:
    if config is not None and not isinstance(config, FieldConfig):
        raise InvalidInput(f"field must be a FieldConfig, not {checks.shown(config)}")
    event, payload = yield from _query(handle, (yield from history.record_at(handle, seq)))

    def ranked(state: State, index: PassageIndex) -> Hits:
        question, field = question_of(event, payload), state.field
        if config is not None:
            share = _readable_share(state.settings, event, payload.text)
            question.lexical_weight = lexical_weight_for(config, share)
        ranking = Ranker(field, index, question, state.time, config).rank()
        hits = Hits(
            hit_for(field, s, index.contents[field.rows[s.pattern]]) for s in ranking.scores
        )
        hits.archived = ranking.archived
        hits.time, hits.tick_seconds = state.time, state.settings.tick_seconds
        return hits

    return (yield from handle.replica.view_earlier(event.ranked_at, ranked))


def _query(handle: LogHandle, record: Record) -> Steps[tuple[events.Queried, QueryPayload]]:
    event, where = record.event, f"event {record.seq} of {handle.name}"
    if not isinstance(event, events.Queried):
        raise InvalidInput(f"{where} is no query but a {event.kind}; give the seq of a query")
    (payload,) = yield from handle.payloads([(record.seq, record.payload_digest or b"")])
    if not isinstance(payload, QueryPayload):
        raise NotFound(f"the query of {where} has been erased; the log still lists its hits")
    return event, payload


def _cut_hit(handle: LogHandle, query: Record) -> Steps[events.Read | None]:
    """The event that the query's call appended next, if it showed a part of the best hit."""
    wanted = Filter(agent_ids=(query.event.agent_id or "",), kinds=("read",))
    upto = min(query.seq + _CUT_HIT_WITHIN, (yield from history.last_seq(handle)))
    for record in (yield from search(handle.source, wanted, query.seq, upto)):
        is_same_call = record.call[KEY_BYTES:] == query.call[KEY_BYTES:]
        if is_same_call and isinstance(record.event, events.Read):
            return record.event
    return None


def _readable_share(settings: events.Settings, event: events.Queried, text: str) -> float:
    """Worked back from the weight that the query used, so that no model is needed."""
    configured = settings.field.lexical_weight
    if 0 < configured < 1:
        return min(1.0, (1 - event.lexical_weight) / (1 - configured))
    return latin_share(text) if settings.embedder == DEFAULT_MODEL else 1.0


def _deposit(
    state: State, time: float, deposit: events.Deposited, event: Event, urgent: set[int]
) -> Deposit:
    created_at, rate = state.time_at(event.seq), state.settings.medium.decay_rate
    if deposit.trace_type is TraceType.RESOLUTION:
        rate *= 2
    return Deposit(
        event.seq,
        event.at,
        event.agent_id,
        deposit.trace_type,
        deposit.intensity,
        created_at,
        deposit.deadline,
        deposit.intensity * math.exp(-rate * (time - created_at)),
        event.seq in urgent,
        event.data.get("proposition") or event.data.get("pattern_signature"),
    )
