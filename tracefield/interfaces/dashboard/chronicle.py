"""What only a pass over the whole log can tell: who acted when, and how things moved."""

import heapq
from array import array
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tracefield.core import events, snapshot
from tracefield.core.arrays import Rows
from tracefield.core.attention import hottest
from tracefield.core.state import State
from tracefield.interfaces.dashboard.checkpoints import Checkpoints

_MOST_BINS = 160
_MOST_SAMPLES = 256
_MOST_LANES = 12
_SAMPLED_NODES = 5000
# A scrub step folds about this many plain events, past the nearest checkpoint.
_CHECKPOINT_EFFORT = 2000
_FAMILIES = {
    **dict.fromkeys(("start", "inject", "retract", "erase"), 0),
    **dict.fromkeys(("query", "read"), 1),
    **dict.fromkeys(("deposit", "revoke_antibody"), 2),
    **dict.fromkeys(("acquire", "renew", "release", "finish"), 3),
}
_OTHER_FAMILY = 4


@dataclass(slots=True)
class Lane:
    """For each family of events (patterns, queries, traces, claims, others), a count a bin."""

    agent_id: str | None
    events: int
    counts: list[list[int]]


@dataclass(slots=True)
class History:
    """The whole log in equal runs of events. The lane with no agent is the mission's own."""

    seq: int
    activity: list[list[int]]
    agents: list[str]
    lanes: list[Lane]
    stability: list[tuple[int, float]]


@dataclass(slots=True)
class Lesson:
    """How often a pattern of the teacher's was among the strongest hits of the learner's query."""

    learner: str
    teacher: str
    count: int


class _Sample(NamedTuple):
    seq: int
    stability: float
    # The graph's own mapping, which only grows: a removal makes a new one.
    rows: Mapping[str, int]
    warm_rows: NDArray[np.int32]
    levels: NDArray[np.float32]


class Chronicle:
    def __init__(self, checkpoints: Checkpoints) -> None:
        self.state = State()
        self._checkpoints = checkpoints
        self._checkpoint_effort = 0
        self._agents: dict[str | None, int] = {}
        self._kinds: dict[str, int] = {}
        # One entry an event.
        self._agent_of, self._kind_of = array("i"), array("b")
        # Triples of a query's seq, its agent, and the author of one of its hits.
        self._lessons = array("i")
        self._node_events: defaultdict[str, array[int]] = defaultdict(partial(array, "i"))
        self._samples: list[_Sample] = []
        self._stride = 1

    @property
    def size(self) -> int:
        sampled = sum(8 * len(sample.levels) for sample in self._samples)
        return 9 * self.state.seq + 4 * len(self._lessons) + 200 * len(self._node_events) + sampled

    def extend(self, records: list[bytes], last_seq: int) -> list[tuple[int, bytes]]:
        """Fold the next records of a log of `last_seq` events. Returns the checkpoints due."""
        state, due = self.state, []
        while last_seq > self._stride * _MOST_SAMPLES:
            self._stride *= 2
            self._samples = [one for one in self._samples if (one.seq - 1) % self._stride == 0]
        # Spaced for the whole log from the start, so that few are made only to be let go.
        spacing = max(_CHECKPOINT_EFFORT * self._checkpoints.sparseness, last_seq // 32)
        for raw in records:
            self._note(state.fold(raw))
            if (state.seq - 1) % self._stride == 0:
                self._samples.append(self._sample())
                # A large graph must earn the cost of writing it out.
                if state.effort - self._checkpoint_effort >= spacing + state.graph.size // 100:
                    due.append((state.seq, snapshot.dump(state)))
                    self._checkpoint_effort = state.effort
        return due

    def history(self) -> History:
        seq, names = self.state.seq, list(self._agents)
        # Bins of unequal size would make a steady mission look jagged.
        per_bin = -(-seq // _MOST_BINS)
        agent_of, bins, bin_of = (
            np.array(self._agent_of),
            -(-seq // per_bin),
            np.arange(seq) // per_bin,
        )
        families = np.array([_FAMILIES.get(kind, _OTHER_FAMILY) for kind in self._kinds])
        family_of = families[np.array(self._kind_of)]
        cell_of = family_of * bins + bin_of
        totals = np.bincount(agent_of)
        lanes = []
        for agent in np.sort(np.argsort(-totals, kind="stable")[:_MOST_LANES]).tolist():
            counts = _by_family(cell_of[agent_of == agent], bins)
            lanes.append(Lane(names[agent], totals.item(agent), counts))
        stability = {one.seq: one.stability for one in self._samples} | {seq: self._stability()}
        return History(
            seq,
            _by_family(cell_of, bins),
            [name for name in names if name is not None],
            lanes,
            list(stability.items()),
        )

    def lessons(self, seq: int) -> list[Lesson]:
        """Of the agents that learned most up to event `seq`, from those that taught them most."""
        triples, names = np.array(self._lessons, np.int64).reshape(-1, 3), list(self._agents)
        _, learners, teachers = triples[triples[:, 0] <= seq].T
        shown = np.isin(learners, _most_frequent(learners))
        shown &= np.isin(teachers, _most_frequent(teachers[shown]))
        pairs = Counter(zip(learners[shown].tolist(), teachers[shown].tolist(), strict=True))
        return [Lesson(names[a] or "", names[b] or "", count) for (a, b), count in pairs.items()]

    def latest(
        self, seq: int, agent_id: str | None, kinds: list[str] | None, limit: int
    ) -> list[int]:
        """The seqs of the last matching events up to `seq`, newest first."""
        matches = np.ones(seq, np.bool_)
        if agent_id is not None:
            matches &= np.array(self._agent_of)[:seq] == self._agents.get(agent_id, -1)
        if kinds:
            wanted = [self._kinds.get(kind, -1) for kind in kinds]
            matches &= np.isin(np.array(self._kind_of)[:seq], wanted)
        seqs: list[int] = (np.flatnonzero(matches)[::-1][:limit] + 1).tolist()
        return seqs

    def find_nodes(self, text: str, limit: int) -> list[str]:
        wanted = text.casefold()
        found = (node for node in self.state.graph.nodes if wanted in node.casefold())
        return heapq.nsmallest(limit, found, key=len)

    def node_events(self, node_id: str, seq: int) -> list[int]:
        return [one for one in self._node_events.get(node_id, ()) if one <= seq]

    def node_levels(self, node_id: str) -> list[tuple[int, float]]:
        """In a large graph, a level reads as 0 while it is not among the thousands highest."""
        samples = {one.seq: one for one in [*self._samples, self._sample()]}
        return [
            (seq, float(one.levels[one.warm_rows == one.rows.get(node_id, -1)].sum()))
            for seq, one in samples.items()
        ]

    def _note(self, record: events.Record) -> None:
        event = record.event
        # The goal's author is a name for the mission itself.
        agent = self._number(None if record.seq == 1 else event.agent_id)
        self._agent_of.append(agent)
        self._kind_of.append(self._kinds.setdefault(event.kind, len(self._kinds)))
        if isinstance(event, events.Queried):
            field = self.state.field
            rows = [field.rows.get(number) for number in event.reinforced or event.hits[:1]]
            # Row 0 is the goal, which nobody taught.
            authors = {field.patterns[row].contributors[0] for row in rows if row}
            for author in sorted(authors - {event.agent_id}):
                self._lessons.extend((record.seq, agent, self._number(author)))
        elif isinstance(event, events.Deposited):
            self._node_events[event.node_id].append(record.seq)
        elif isinstance(event, events.Acquired | events.HolderEvent):
            self._node_events[event.resource].append(record.seq)
        elif isinstance(event, events.GraphRemoved):
            for node_id in self._node_events.keys() & event.nodes:
                self._node_events[node_id].append(record.seq)

    def _number(self, agent_id: str | None) -> int:
        return self._agents.setdefault(agent_id, len(self._agents))

    def _stability(self) -> float:
        return self.state.field.measure(self.state.time).stability

    def _sample(self) -> _Sample:
        state = self.state
        levels = state.medium.damped() * ~state.finished_nodes()
        warm = hottest(levels, _SAMPLED_NODES).astype(np.int32)
        kept = levels[warm].astype(np.float32)
        return _Sample(state.seq, self._stability(), state.graph.rows, warm, kept)


def _by_family(cells: NDArray[np.intp], bins: int) -> list[list[int]]:
    counts = np.bincount(cells, minlength=(_OTHER_FAMILY + 1) * bins)
    listed: list[list[int]] = counts.reshape(-1, bins).tolist()
    return listed


def _most_frequent(agents: Rows) -> Rows:
    return hottest(np.bincount(agents).astype(np.float64), _MOST_LANES)
