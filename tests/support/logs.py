"""Export files made without Redis: long ones, and ones that no writer would make."""

import hashlib
import random

import msgspec
import numpy as np

from tracefield import FieldConfig, MediumConfig, TraceType
from tracefield.audit import frames
from tracefield.core import events
from tracefield.core.passages import PassageIndex
from tracefield.core.payloads import (
    EvidencePayload,
    PatternPayload,
    QueryPayload,
    TracePayload,
    digest_of,
)
from tracefield.core.ranking import Question, Ranker, to_reinforce
from tracefield.core.state import State
from tracefield.core.terms import terms_of

_FIRST_AT = 1_700_000_000_000_000


def packed(record):
    """A record as Redis's script writes it, with `seq` and `at` at full width."""
    rest = events.encode(msgspec.structs.astuple(record)[2:])[1:]
    return b"\x97\xcf" + record.seq.to_bytes(8) + b"\xcf" + record.at.to_bytes(8) + rest


def write_file(path, entries, digest):
    """`entries` are (record, payload) in bytes. `digest` is called once all are taken."""
    writer, head, batch, count = frames.FrameWriter(), events.EMPTY_HEAD, [], 0
    with open(path, "wb") as file:
        file.write(frames.MAGIC + writer.frame(frames.Header("m")))
        for count, entry in enumerate(entries, 1):
            head = events.next_head(head, entry[0])
            batch.append(entry)
            if count % frames.FRAME_EVENTS == 0:
                file.write(writer.events(*map(list, zip(*batch, strict=True))))
                batch = []
        if batch:
            file.write(writer.events(*map(list, zip(*batch, strict=True))))
        file.write(writer.frame(frames.Trailer(count, head, digest())))
    return path


class BusyMission:
    """Twenty agents on a random graph. Its queries are really ranked, over random vectors."""

    def __init__(self, embedder, *, nodes=1000, query_share=0.02, seed=0):
        self.state, self._index = State(), PassageIndex(embedder.dim)
        self._embedder, self._query_share = embedder, query_share
        self._draw, self._numbers = random.Random(seed), np.random.default_rng(seed)
        self._nodes = [f"src/module_{number}.py" for number in range(nodes)]
        self._hashes, self._held = [], []

    def write(self, path, count, patterns):
        return write_file(path, self._entries(count, patterns), self.state.digest)

    def _entries(self, count, patterns):
        state = self.state
        for seq in range(1, count + 1):
            event, payload = self._next(
                seq, is_pattern_due=len(self._hashes) * count < seq * patterns
            )
            body = payload and events.encode(payload)
            seen = state.seq, state.head if state.seq else b""
            stamp = self._draw.randbytes(24)
            raw = packed(
                events.Record(
                    seq, _FIRST_AT + seq * 10_000, event, stamp, *seen, body and digest_of(body)
                )
            )
            state.fold(raw)
            if isinstance(payload, PatternPayload):
                self._index.add([(row, seq, payload) for row in self._index.follow(state.field)])
            yield raw, body

    def _next(self, seq, is_pattern_due):
        draw, agent = self._draw, f"agent-{self._draw.randrange(20)}"
        if seq == 2:
            ends = self._numbers.integers(len(self._nodes), size=6 * len(self._nodes))
            return events.GraphAdded(None, self._nodes, ends.astype("<i4").tobytes()), None
        if is_pattern_due:
            return self._pattern(seq, agent)
        roll = draw.random() - self._query_share
        if roll < 0:
            return self._query(agent)
        if roll < 0.01:
            return events.Ticked(None, 1.0, True), None
        if roll < 0.06:
            return events.Injected(agent, draw.choice(self._hashes), 1.0, [], [], None), None
        if roll < 0.36:
            return self._claim(seq, agent)
        is_belief = roll < 0.38
        kind = TraceType.BELIEF if is_belief else TraceType.PHEROMONE
        deposit = events.Deposited(
            agent, draw.choice(self._nodes), kind, draw.random(), None, 1.0, 2.0, None, None
        )
        return deposit, TracePayload(self._words(8), None) if is_belief else None

    def _pattern(self, seq, agent):
        text = f"{seq} {self._words(30)}"
        self._hashes.append(hashlib.sha256(text.encode()).digest())
        payload = PatternPayload(
            None, text, [(0, len(text))], self._vector().tobytes(), [terms_of(text)]
        )
        inject = agent, self._hashes[-1], 1.0, [], [], None
        if seq > 1:
            return events.Injected(*inject), payload
        model = self._embedder.name, self._embedder.dim, False
        settings = events.Settings(events.FORMAT, FieldConfig(), MediumConfig(), True, 10.0, *model)
        return events.Started(*inject, settings), payload

    def _query(self, agent):
        state, text = self.state, self._words(6)
        question = Question(self._vector(), terms_of(text), 0.4, 10, [], [], False)
        ranking = Ranker(state.field, self._index, question, state.time).rank()
        hits = [score.pattern for score in ranking.scores]
        reinforced = to_reinforce(ranking.scores, state.settings.field)
        query = events.Queried(
            agent, state.seq, hits, reinforced, 0.4, 10, [], [], False, ranking.archived, "exact", 0
        )
        return query, QueryPayload(text, question.vector.tobytes(), question.terms, ranking.scores)

    def _claim(self, seq, agent):
        if len(self._held) < 20:
            self._held.append((agent, f"task-{seq}", seq))
            return events.Acquired(agent, f"task-{seq}", 60.0), None
        roll = self._draw.random()
        if roll < 0.4:
            return events.Renewed(*self._draw.choice(self._held), None), None
        if roll < 0.9:
            return events.Released(*self._held.pop(0)), None
        return events.Finished(*self._held.pop(0)), EvidencePayload(self._words(8))

    def _words(self, count):
        return " ".join(f"w{int(5000 ** self._draw.random())}" for _ in range(count))

    def _vector(self):
        # The shared part gives cosines of about 0.3, as a real model's are within one subject.
        vector = self._numbers.standard_normal(self._embedder.dim) + 0.65
        return (vector / np.linalg.norm(vector)).astype("<f4")
