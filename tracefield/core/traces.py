"""The traces that the medium remembers: kept ones, which fade in place, and urgent ones."""

import heapq
import math
from collections.abc import Iterable

import numpy as np

from tracefield.core import portable
from tracefield.core.arrays import Floats, Rows
from tracefield.core.events import Deposited, Packed, TraceType
from tracefield.core.graph import Graph

NEGLIGIBLE = 1e-8


class TraceState(Packed):
    seq: int
    deposit: Deposited
    created_at: float
    payload_digest: bytes | None

    def intensity_at(self, time: float, decay_rate: float) -> float:
        return self.deposit.intensity * math.exp(-decay_rate * (time - self.created_at))


class KeptTraces:
    """Beliefs, preferences and antibodies. Each is given its end once, so a tick scans none."""

    def __init__(self, decay_rate: float) -> None:
        self._decay_rate = decay_rate
        self.by_seq: dict[int, TraceState] = {}
        self._groups: dict[object, dict[int, TraceState]] = {}
        self._ends: list[tuple[float, int]] = []

    def beliefs(self, node_id: str) -> Iterable[TraceState]:
        return self._groups.get(node_id, {}).values()

    def preferences(self) -> Iterable[TraceState]:
        return self._groups.get(None, {}).values()

    def antibodies(self, signature_hash: bytes) -> Iterable[TraceState]:
        return self._groups.get(signature_hash, {}).values()

    def add(self, *traces: TraceState) -> None:
        for trace in traces:
            self.by_seq[trace.seq] = trace
            self._groups.setdefault(self._group(trace), {})[trace.seq] = trace
            intensity = trace.deposit.intensity
            if intensity < NEGLIGIBLE:
                heapq.heappush(self._ends, (-math.inf, trace.seq))
            elif self._decay_rate:
                life = float(portable.log(intensity / NEGLIGIBLE)) / self._decay_rate
                heapq.heappush(self._ends, (trace.created_at + life, trace.seq))

    def remove(self, traces: Iterable[TraceState]) -> None:
        for trace in list(traces):
            group = self._group(trace)
            del self.by_seq[trace.seq], self._groups[group][trace.seq]
            if not self._groups[group]:
                del self._groups[group]

    def prune(self, time: float) -> None:
        while self._ends and self._ends[0][0] < time:
            _, seq = heapq.heappop(self._ends)
            if seq in self.by_seq:
                self.remove([self.by_seq[seq]])

    @staticmethod
    def _group(trace: TraceState) -> object:
        """What reads look a trace up by: a node, a signature, or for preferences nothing."""
        deposit = trace.deposit
        if deposit.trace_type is TraceType.BELIEF:
            return deposit.node_id
        return deposit.signature_hash if deposit.trace_type is TraceType.ANTIBODY else None


class UrgentTraces:
    """Traces with a deadline, each of which holds its node's level above a floor."""

    def __init__(self, graph: Graph, decay_rate: float) -> None:
        self._graph = graph
        self._decay_rate = decay_rate
        self.by_seq: dict[int, TraceState] = {}
        self.by_node: dict[str, set[int]] = {}
        self._table: tuple[int, Rows, Rows, Floats] | None = None

    def add(self, *traces: TraceState) -> None:
        for trace in traces:
            self.by_seq[trace.seq] = trace
            self.by_node.setdefault(trace.deposit.node_id, set()).add(trace.seq)
            self._table = None

    def end_at(self, node_id: str) -> None:
        for seq in self.by_node.pop(node_id, ()):
            del self.by_seq[seq]
            self._table = None

    def floors(self, time: float) -> tuple[Rows, Floats]:
        """The urgent nodes and the sum of the floors at each. Traces with none left are ended."""
        rows, positions, (intensity, created_at, deadline, alpha, beta) = self._columns()
        span = deadline - created_at
        pending = (span > 0) & (time < deadline)
        passed = np.divide(time - created_at, span, out=np.ones(len(span)), where=pending)
        floors = intensity * (1 + alpha * portable.power(passed, beta))
        if not pending.all():
            floors *= portable.exp(-self._decay_rate * np.maximum(time - deadline, 0.0))
        if (spent := np.flatnonzero(floors < NEGLIGIBLE)).size:
            traces = list(self.by_seq.values())
            for position in spent.tolist():
                self._end(traces[position])
        return rows, np.bincount(positions, floors).astype(np.float64, copy=False)

    def _end(self, trace: TraceState) -> None:
        node_id = trace.deposit.node_id
        del self.by_seq[trace.seq]
        self.by_node[node_id].remove(trace.seq)
        if not self.by_node[node_id]:
            del self.by_node[node_id]
        self._table = None

    def _columns(self) -> tuple[Rows, Rows, Floats]:
        if self._table is None or self._table[0] != self._graph.revision:
            deposits = [(trace.deposit, trace.created_at) for trace in self.by_seq.values()]
            nodes = [self._graph.rows[deposit.node_id] for deposit, _ in deposits]
            values = [
                (d.intensity, created_at, d.deadline, d.urgency_alpha, d.urgency_beta)
                for d, created_at in deposits
            ]
            rows, positions = np.unique(nodes, return_inverse=True)
            self._table = self._graph.revision, rows, positions, np.array(values).T.copy()
        return self._table[1:]
