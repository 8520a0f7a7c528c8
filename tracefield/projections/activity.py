"""The mission's summary, and what each agent has done."""

from collections import Counter, defaultdict

import numpy as np

from tracefield.core.events import Record
from tracefield.core.outcome import Outcome
from tracefield.core.state import State
from tracefield.projections.models import SUMMARY_PK, AgentModel, SummaryModel
from tracefield.projections.store import Batch, StateWriter

_COUNTED = {
    "inject": "injects",
    "query": "queries",
    "deposit": "deposits",
    "acquire": "claims",
    "finish": "finishes",
}


class ActivityWriter(StateWriter):
    name = "activity"

    def write(self, state: State, records: list[Record], batch: Batch) -> None:
        summary = SummaryModel(
            pk=SUMMARY_PK,
            status="complete" if state.completed else "open",
            seq=state.seq,
            time=state.time,
            tick_seconds=state.settings.tick_seconds,
            updated_at=state.at / 1e6,
            patterns=int(np.count_nonzero(state.field.source)),
            leases=len(state.claims.leases),
            finished=len(state.claims.finished),
        )
        batch.set(SummaryModel.key_in(self.stream.keys, SUMMARY_PK), summary.stored())
        self._write_agents(state, records, batch)

    def _write_agents(self, state: State, records: list[Record], batch: Batch) -> None:
        counts = defaultdict[str, Counter[str]](Counter)
        latest: dict[str, Record] = {}
        for record in records:
            # The goal's author is no agent.
            if (agent_id := record.event.agent_id) and record.seq > 1:
                latest[agent_id] = record
                counts[agent_id]["events"] += 1
                counted = _COUNTED.get(record.event.kind)
                if counted and state.outcome(record.seq) is not Outcome.REFUSED:
                    counts[agent_id][counted] += 1
        for agent_id, record in latest.items():
            key = AgentModel.key_in(self.stream.keys, agent_id)
            last = {"last_seq": record.seq, "last_at": record.at / 1e6}
            batch.set(key, {"pk": agent_id, "last_kind": record.event.kind, **last})
            # Adding is safe, since the checkpoint lets a batch land only once.
            for counter, count in counts[agent_id].items():
                batch.add("HINCRBY", key, counter, count)
            batch.add("ZADD", self.prefix + "order", -record.seq, agent_id)
