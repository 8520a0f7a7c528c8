"""Searching a projection: the core ranks the vector set's nearest patterns as a small field."""

from typing import TYPE_CHECKING

from tracefield.client.patterns import Hits, hit_for
from tracefield.core.passages import PassageIndex
from tracefield.core.payloads import PatternPayload
from tracefield.core.ranking import Question, Ranker, lexical_weight_for
from tracefield.log.source import fetch_payloads
from tracefield.log.stream import Stream
from tracefield.projections.vectors import WIDENING, nearest, pattern_ids
from tracefield.transport.steps import Steps, work

if TYPE_CHECKING:
    from tracefield.projections.reader import FieldPart, Reader

# Terms are weighed among the candidates alone, so even a short list of hits needs this many.
FEWEST_CANDIDATES = 500


def search(reader: "Reader", question: Question, readable_share: float) -> Steps[Hits]:
    settings = yield from reader.settings()
    if settings is None:
        return Hits()
    question.lexical_weight = lexical_weight_for(settings.field, readable_share)
    count = max(FEWEST_CANDIDATES, settings.field.over_fetch * question.top_k)
    while True:
        neighbours = yield from nearest(reader.stream, question.vector, count)
        if neighbours.is_everything:  # Also when there is no vector set.
            part = yield from reader.heaviest(0, -1)
        else:
            part = yield from reader.patterns((yield from pattern_ids(reader.stream, neighbours)))
        if part is None:
            return Hits()
        hits = yield from _ranked(reader.stream, part, question)
        if neighbours.is_everything or len(hits) == question.top_k:
            hits.time, hits.tick_seconds = part.time, settings.tick_seconds
            return hits
        count *= WIDENING


def contents_of(stream: Stream, part: "FieldPart") -> Steps[dict[int, PatternPayload]]:
    """By row, the content of each of these patterns that has not been erased."""
    refs = [part.field.patterns[row].payloads[-1] for row in part.rows]
    payloads = yield from fetch_payloads(stream, refs)
    return {
        row: payload
        for row, payload in zip(part.rows, payloads, strict=True)
        if isinstance(payload, PatternPayload)
    }


def _ranked(stream: Stream, part: "FieldPart", question: Question) -> Steps[Hits]:
    contents, field = (yield from contents_of(stream, part)), part.field

    def rank() -> Hits:
        index = PassageIndex(len(question.vector))
        index.add([(row, int(field.source[row]), contents.get(row)) for row in index.follow(field)])
        ranking = Ranker(field, index, question, part.time).rank()
        hits = Hits(hit_for(field, s, contents[field.rows[s.pattern]]) for s in ranking.scores)
        hits.archived = ranking.archived
        return hits

    return (yield from work(rank))
