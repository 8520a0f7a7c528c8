"""A fold from event 1 that stops wherever a query was ranked or a snapshot was left."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np

from tracefield.audit import reranking
from tracefield.audit.blocks import Block, read_block
from tracefield.audit.survey import Stored, Survey
from tracefield.core import snapshot
from tracefield.core.errors import DamagedLog
from tracefield.core.events import Queried, Record
from tracefield.core.payloads import QueryPayload, decode_payload
from tracefield.core.state import State
from tracefield.log.replica import Replica
from tracefield.log.source import Page, Source
from tracefield.transport.steps import Steps, work


class Refolding:
    """Compares nothing after event `trusted_to`, since past a change everything differs."""

    def __init__(
        self, source: Source, survey: Survey, snapshot_seqs: Sequence[int], trusted_to: int
    ) -> None:
        self.replica = Replica(source, use_snapshots=False)
        self.replica.unreadable = {
            seq for seq, status in enumerate(survey.stored) if status == Stored.CHANGED
        }
        self.queries_checked = self.queries_unverifiable = 0
        self.snapshots_checked = self.snapshots_ignored = 0
        self._source, self._survey = source, survey
        self._snapshot_seqs = {seq for seq in snapshot_seqs if seq <= trusted_to}
        queries = np.array(survey.queries).reshape(-1, 2)
        queries = queries[queries[:, 0] <= trusted_to]
        self._queries = queries[np.argsort(queries[:, 1], kind="stable")]

    def run(self, upto: int) -> Steps[bool]:
        """Returns whether every event up to `upto` could be folded."""
        after = 0
        while after < upto:
            block = yield from read_block(self._source, after, upto)
            start, end = self._queries[:, 1].searchsorted([after, block.last], "right")
            ranked_at: defaultdict[int, list[int]] = defaultdict(list)
            for seq, seen in self._queries[start:end].tolist():
                ranked_at[seen].append(seq)
            snapshots = {seq for seq in self._snapshot_seqs if after < seq <= block.last}
            for stop in sorted({*ranked_at, *snapshots, block.last}):
                if not (yield from self._fold(block, after, stop)):
                    return False
                after = stop
                for seq in ranked_at.get(stop, ()):
                    yield from self._check_query(block, seq)
                if stop in snapshots:
                    yield from self._check_snapshot(stop)
        return True

    def _fold(self, block: Block, after: int, stop: int) -> Steps[bool]:
        before = block.records[0].seq - 1
        payloads = block.payloads
        patterns = {seq: payloads[seq] for seq in range(after + 1, stop + 1) if seq in payloads}
        page = Page(after, block.raws[after - before : stop - before], stop, 0, patterns)
        try:
            yield from self.replica.absorb(page)
        except DamagedLog as error:
            self._survey.problems.add("changed", after + 1, stop, without_remedy(error))
            return False
        return True

    def _check_query(self, block: Block, seq: int) -> Steps[None]:
        if seq > block.last:  # Its writer was overtaken, so it landed well after it was ranked.
            block = yield from read_block(self._source, seq - 1, seq)
        record: Record = block.records[seq - block.records[0].seq]
        event, raw, verdict = record.event, block.payloads.get(seq), None
        if raw is not None and self._survey.stored[seq] == Stored.SOUND:
            payload = decode_payload(raw, (seq, record.payload_digest or b""))
            if isinstance(event, Queried) and isinstance(payload, QueryPayload):
                judge = partial(reranking.judge, event=event, payload=payload)
                verdict = yield from self.replica.view_passages(judge)
        if verdict is not None and verdict.is_whole:
            self.queries_checked += 1
        else:
            self.queries_unverifiable += 1
        if verdict is not None and verdict.fault:
            self._survey.problems.add("query", seq, seq, verdict.fault)

    def _check_snapshot(self, seq: int) -> Steps[None]:
        data = yield from self._source.snapshot(seq)
        if data is None:  # Thinned out since they were listed.
            return
        stored = yield from work(lambda: snapshot.load(data))
        if stored is None or stored.seq != seq:
            self.snapshots_ignored += 1
            return
        self.snapshots_checked += 1
        if (yield from work(stored.digest)) != (
            yield from self.replica.view(State.digest, slow=True)
        ):
            message = (
                "its snapshot differs from a fold of the log, so one of them was changed; if "
                "the log is sound, delete the mission's snapshots key"
            )
            self._survey.problems.add("snapshot", seq, seq, message)


def without_remedy(error: DamagedLog) -> str:
    return str(error).removesuffix("; run verify")
