"""What a team would use in place of the field, behind the same `SharedContextPort`."""

import functools
import heapq
import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from tracefield.core.terms import terms_of
from tracefield.tools.wording import count_tokens

cost = functools.cache(count_tokens)


class Found(NamedTuple):
    text: str


class Baseline:
    """Holds one context at a time."""

    def create_context(self, goal, id=None):
        self.texts = []
        return id or "baseline"

    def inject(self, context_id, text, agent_id="anonymous", key=None, strength=1.0, tags=()):
        self.texts.append(text)

    def destroy_context(self, context_id):
        del self.texts


class Cosines:
    """A text's similarity is its best passage's, as in the field, with the same model."""

    def __init__(self, encoder, texts):
        self._encoder = encoder
        passages = [[text[a:b] for a, b in encoder.passages(text)] for text in texts]
        self._vectors = encoder.vectors([passage for own in passages for passage in own])
        self._firsts = np.cumsum([0, *map(len, passages)])[:-1]

    def to(self, question):
        cosines = self._vectors @ self._encoder.query_vector(question)
        return np.maximum.reduceat(cosines, self._firsts)


class VectorSearch(Baseline):
    """An exact nearest-neighbour search over everything that was injected."""

    def __init__(self, encoder):
        self._cosines = functools.lru_cache(1)(lambda texts: Cosines(encoder, texts))

    def query(self, context_id, text, agent_id="anonymous", top_k=10):
        order = np.argsort(-self._cosines(tuple(self.texts)).to(text), kind="stable")
        return [Found(self.texts[row]) for row in order[:top_k]]


class MessagePassing(Baseline):
    """An agent sees only its predecessor's message, and hands on a summary of that and its own
    findings. `summarise(texts)` chooses the texts that go on."""

    def __init__(self, summarise):
        self._summarise = summarise
        self._holder = None

    def inject(self, context_id, text, agent_id="anonymous", key=None, strength=1.0, tags=()):
        self._hand_to(agent_id)
        self.texts.append(text)

    def query(self, context_id, text, agent_id="anonymous", top_k=10):
        """The whole message, whatever is asked: it fits the budget."""
        self._hand_to(agent_id)
        return [Found(text) for text in self.texts]

    def _hand_to(self, agent_id):
        if agent_id != self._holder and self.texts:
            self.texts = self._summarise(self.texts)
        self._holder = agent_id


def covering_summary(texts, budget):
    """Greedy budgeted coverage: next comes the text with the most unsaid tf-idf a token."""
    terms = [_distinct_terms(text) for text in texts]
    frequency = Counter(term for own in terms for term in own)
    worth = {
        term: (1 + math.log(count)) * math.log(1 + len(texts) / count)
        for term, count in frequency.items()
    }

    def gain(row):
        return math.fsum(worth[term] for term in terms[row]) / cost(texts[row])

    # A gain can only fall, so a stale one is a bound, and most are never worked out again.
    queue, chosen = sorted((-gain(row), row) for row in range(len(texts))), []
    while queue:
        _, row = heapq.heappop(queue)
        if cost(texts[row]) > budget:
            continue
        if queue and (entry := (-gain(row), row)) > queue[0]:
            heapq.heappush(queue, entry)
            continue
        chosen.append(texts[row])
        budget -= cost(texts[row])
        worth.update(dict.fromkeys(terms[row], 0.0))
    return chosen


def focused_summary(texts, budget, cosines, per_token):
    """For known questions. `cosines[text]` is that text's cosine to each of them.

    Each question votes for the texts by reciprocal rank, and the most voted go on.
    """
    ranks = (-np.array([cosines[text] for text in texts])).argsort(axis=0).argsort(axis=0)
    votes = (1 / (1 + ranks)).sum(axis=1)
    if per_token:
        votes /= list(map(cost, texts))
    return within_budget([texts[row] for row in np.argsort(-votes, kind="stable")], budget)


def within_budget(texts, budget):
    """Each text in turn, if there is still room for it."""
    kept = []
    for text in texts:
        if cost(text) <= budget:
            kept.append(text)
            budget -= cost(text)
    return kept


@functools.cache
def _distinct_terms(text):
    return frozenset(np.frombuffer(terms_of(text), np.uint64).tolist())
