"""From a question to its hits, and to the event that records what the agent was shown."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from tracefield.client import indexed
from tracefield.client.calls import Call
from tracefield.client.handles import LiveHandle, LogHandle, after_writing, before_writing
from tracefield.client.models import Models
from tracefield.client.patterns import Hits, hit_for
from tracefield.core import checks, limits
from tracefield.core.arrays import to_bytes
from tracefield.core.errors import DamagedLog, NotFound
from tracefield.core.events import Queried, Record, encode
from tracefield.core.passages import PassageIndex
from tracefield.core.payloads import PatternPayload, QueryPayload, Score, digest_of
from tracefield.core.ranking import Question, Ranker, Ranking, lexical_weight_for, to_reinforce
from tracefield.core.state import State
from tracefield.core.terms import terms_of
from tracefield.log.stream import Request
from tracefield.transport.steps import Steps, work

# Given the ranked hits, how many of the first are shown.
Fit = Callable[[Hits], int]


@dataclass(slots=True)
class Query:
    """A query's arguments, checked."""

    text: str
    agent_id: str
    top_k: int
    tags: list[str]
    from_agents: list[str]
    include_archived: bool
    reinforce: bool


def checked(
    text: str,
    agent_id: str,
    top_k: int,
    tags: Iterable[str] = (),
    from_agents: Iterable[str] = (),
    include_archived: bool = False,
    reinforce: bool = True,
) -> Query:
    return Query(
        checks.text("text", text),
        checks.name("agent_id", agent_id),
        checks.integer("top_k", top_k, 1, limits.TOP_K),
        checks.names("tags", tags),
        checks.names("from_agents", from_agents),
        checks.flag("include_archived", include_archived),
        checks.flag("reinforce", reinforce),
    )


@dataclass(slots=True)
class _Answer:
    hits: Hits
    event: Queried
    scores: list[Score]


def encoded(models: Models, query: Query) -> tuple[Question, float]:
    """The question, less its lexical weight, and the share of it that the embedder can read."""
    encoder = models.encoder()
    vector, terms = encoder.query_vector(query.text), terms_of(query.text)
    question = Question(
        vector, terms, 0.0, query.top_k, query.tags, query.from_agents, query.include_archived
    )
    return question, encoder.readable_share(query.text)


def ask(handle: LogHandle, call: Call, query: Query, fit: Fit | None = None) -> Steps[Hits]:
    brief = handle.models.is_brief(query.text)
    question, readable_share = yield from work(lambda: encoded(handle.models, query), brief=brief)

    def ranker_for(state: State, index: PassageIndex) -> Ranker:
        question.lexical_weight = lexical_weight_for(state.settings.field, readable_share)
        return Ranker(state.field, index, question, state.time)

    def rank_exactly(state: State, index: PassageIndex) -> _Answer:
        return answer(state, index, ranker_for(state, index).rank())

    def answer(state: State, index: PassageIndex, ranking: Ranking) -> _Answer:
        config = state.settings.field
        scores, field = ranking.scores, state.field
        hits = Hits(hit_for(field, s, index.contents[field.rows[s.pattern]]) for s in scores)
        _describe(hits, state, ranking.archived, 0)
        if fit is not None:
            shown = fit(hits)
            hits.left_out = len(hits) - shown
            del hits[shown:], scores[shown:]
        event = Queried(
            query.agent_id,
            state.seq,
            [score.pattern for score in scores],
            to_reinforce(scores, config) if query.reinforce else [],
            question.lexical_weight,
            query.top_k,
            query.tags,
            query.from_agents,
            query.include_archived,
            hits.archived,
            handle.backend,
            hits.left_out,
        )
        return _Answer(hits, event, scores)

    slow = query.top_k > 200 or len(question.terms) > 2000
    if not isinstance(handle, LiveHandle):
        return (yield from handle.replica.view_passages(rank_exactly, slow=slow)).hits

    # On a quiet mission, rank first and let the append check that nothing was missed: one round
    # trip. On a busy one that would nearly always fail, so catch up first.
    hopeful = handle.is_quiet
    if not hopeful:
        yield from handle.wake()
    while True:
        if handle.backend == "indexed":
            ranking = indexed.rank(handle, question, ranker_for, answer)
        else:
            ranking = handle.replica.view_passages(rank_exactly, slow=slow)
        answered = yield from before_writing(ranking)
        event = answered.event
        payload = QueryPayload(
            query.text, to_bytes(question.vector), question.terms, answered.scores
        )
        request = Request(
            only_if_current=event.ranked_at if hopeful else None,
            changes_nothing=not event.reinforced,
        )
        receipt = yield from handle.write(call, [(event, payload)], request, slow=slow)
        if receipt.seq:
            break
        hopeful = handle.is_quiet = False
    original, hits = receipt.original, answered.hits
    if original and (
        (original.event, original.payload_digest) != (event, digest_of(encode(payload)))
        # A repeat is answered before the script checks that the ranked state was current.
        or (yield from handle.view(lambda state: state.purged or bool(state.erased)))
    ):
        hits = yield from after_writing(recall(handle, original), call)
    hits.seq = receipt.seq
    return hits


def recall(handle: LogHandle, record: Record) -> Steps[Hits]:
    """The hits that a recorded query gave, less those whose text has been erased since."""
    event, digest = record.event, record.payload_digest
    if not isinstance(event, Queried) or digest is None:
        raise DamagedLog(f"event {record.seq} of {handle.name} is no query; run verify")
    (payload,) = yield from handle.payloads([(record.seq, digest)])
    if not isinstance(payload, QueryPayload):
        raise NotFound(f"the query of event {record.seq} in {handle.name} has been erased")
    past = handle.as_of(event.ranked_at)
    refs = yield from past.view(
        lambda state: [state.field.patterns[state.field.rows[n]].payloads[-1] for n in event.hits]
    )
    contents = yield from handle.payloads(refs)

    def rebuilt(state: State) -> Hits:
        hits = Hits(
            hit_for(state.field, score, content)
            for score, content in zip(payload.scores, contents, strict=True)
            if isinstance(content, PatternPayload)
        )
        _describe(hits, state, event.archived, event.left_out)
        hits.seq = record.seq
        return hits

    return (yield from past.view(rebuilt))


def _describe(hits: Hits, state: State, archived: int, left_out: int) -> None:
    hits.archived, hits.left_out = archived, left_out
    hits.time, hits.tick_seconds = state.time, state.settings.tick_seconds
