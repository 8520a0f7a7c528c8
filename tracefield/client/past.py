"""A mission's record: its events, and its state at any of them. Nothing here writes."""

from collections.abc import Iterable
from typing import Any

from tracefield.audit.exporting import Export, Exporter, write_export
from tracefield.audit.findings import Verification
from tracefield.audit.moving import move_out
from tracefield.audit.verifying import verify
from tracefield.client import explaining, history
from tracefield.client.claims import Claims
from tracefield.client.comparing import Changes, compare
from tracefield.client.explaining import Explanation
from tracefield.client.exporting import ExportStream
from tracefield.client.field import Field
from tracefield.client.handles import LiveHandle, LogHandle
from tracefield.client.history import Event, Moment
from tracefield.client.medium import MissionMedium
from tracefield.client.patterns import Hits
from tracefield.core import checks, limits
from tracefield.core.config import FieldConfig
from tracefield.core.errors import InvalidInput, MissionClosed, NotFound
from tracefield.core.state import State
from tracefield.files import ExportPath
from tracefield.log.source import seq_at
from tracefield.transport.modes import Bound, Mode, operation
from tracefield.transport.steps import Steps


class Recorded(Bound[Mode]):
    """What a live mission and a replay have in common."""

    def __init__(self, handle: LogHandle, mode: Mode) -> None:
        self._handle = handle
        self._mode: Mode = mode
        self.id = handle.source.mission_id
        self.field: Field[Mode] = Field(handle, mode)
        self.medium: MissionMedium[Mode] = MissionMedium(handle, mode)
        self.claims: Claims[Mode] = Claims(handle, mode)

    @operation
    def digest(self) -> Steps[str]:
        """The SHA-256 of the whole state. The same events give the same digest on any machine."""
        return self._handle.read(State.digest, slow=True)

    @operation
    def head(self) -> Steps[str]:
        """The head of the log's hash chain. Kept elsewhere, it shows later that nothing changed."""
        return self._handle.read(lambda state: state.head.hex())

    @operation
    def events(
        self,
        after: int = 0,
        limit: int | None = None,
        *,
        before: int | None = None,
        agent_id: str | Iterable[str] | None = None,
        kind: str | Iterable[str] | None = None,
        node_id: str | None = None,
        pattern: str | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
        newest_first: bool = False,
    ) -> Steps[list[Event]]:
        """The events between `after` and `before` that pass every filter, oldest first.

        `since` and `until` are wall-clock times, and both are included.
        """
        source, after = self._handle.source, checks.integer("after", after, 0)
        limit = None if limit is None else checks.integer("limit", limit, 0)
        wanted = history.checked_filter(agent_id, kind, node_id, pattern)
        upto = yield from history.last_seq(self._handle)
        if before is not None:
            upto = min(upto, checks.integer("before", before, 1) - 1)
        if since is not None:
            start = history.microseconds("since", since) - 1
            after = max(after, (yield from seq_at(source, start)))
        if until is not None:
            upto = min(upto, (yield from seq_at(source, history.microseconds("until", until))))
        newest_first = checks.flag("newest_first", newest_first)
        listed = yield from history.list_events(source, after, limit, upto, wanted, newest_first)
        return (yield from history.with_outcomes(self._handle, listed))

    @operation
    def replay(self, seq: int | None = None, at: Moment | None = None) -> Steps["Past[Any]"]:
        """The state just after event `seq`, or at the wall-clock time `at`, or else at the end."""
        handle = self._handle
        if seq is not None and at is not None:
            raise InvalidInput(f"give seq or at, not both: {checks.shown(seq)}, {checks.shown(at)}")
        if seq is not None:
            seq = yield from history.existing_seq(handle, "seq", seq)
        else:
            seq = yield from history.last_seq(handle)
        if at is not None:
            seq = min(seq, (yield from seq_at(handle.source, history.microseconds("at", at))))
            if not seq:
                raise NotFound(f"{handle.name} had not started at {at}; give a later time")
        past = handle.as_of(seq)
        return Past(past, self._mode, seq, (yield from past.view(lambda s: s.at)))

    @operation
    def changes(self, since: int) -> Steps[Changes]:
        """What differs between the state just after event `since` and this one."""
        handle = self._handle
        earlier = handle.as_of((yield from history.existing_seq(handle, "since", since)))
        return (yield from compare(earlier, handle.as_of((yield from history.last_seq(handle)))))

    @operation
    def explain(
        self,
        seq: int | None = None,
        *,
        pattern: str | None = None,
        node_id: str | None = None,
        near_misses: int = 5,
    ) -> Steps[Explanation]:
        """Why a query ranked as it did, who wrote and saw a pattern, or what made a node's level.

        The `seq` of an event that is no query stands for the pattern or node that it concerns.
        """
        near_misses = checks.integer("near_misses", near_misses, 0, limits.TOP_K)
        if seq is not None and pattern is None and node_id is None:
            return (yield from explaining.explain_event(self._handle, seq, near_misses))
        if pattern is not None and seq is None and node_id is None:
            return (yield from explaining.explain_pattern(self._handle, pattern))
        if node_id is not None and seq is None and pattern is None:
            node_id = checks.name("node_id", node_id)
            return (yield from explaining.explain_node(self._handle, node_id))
        raise InvalidInput("explain takes exactly one of seq, pattern and node_id")

    @operation
    def rerank(self, seq: int, field: FieldConfig | None = None) -> Steps[Hits]:
        """What the query of event `seq` would have been shown, had it been ranked under `field`.

        Strengths and access counts stay as the log made them. This needs no model.
        """
        return explaining.rerank(self._handle, seq, field)

    @operation
    def verify(self, expected_head: str | None = None) -> Steps[Verification]:
        """Check the chain, the payloads and the snapshots, and rank every recorded query again.

        Only `expected_head`, a head that was kept elsewhere, covers the last events and catches a
        log that was rewritten whole. Damage is reported in `problems`, not raised.
        """
        replica = self._handle.replica
        seq, _, head = replica.cursor
        return verify(replica.source, replica.upto, expected_head, (seq, head))

    @operation
    def export(self, path: ExportPath, *, delete: bool = False) -> Steps[Export]:
        """Write the log and its payloads to one file, which replaces `path` once it is whole.

        With `delete`, the file is read back and checked, and the mission then leaves Redis.
        """
        handle = self._handle
        if not checks.flag("delete", delete):
            return write_export(handle.source, handle.replica.upto, path)
        if not isinstance(handle, LiveHandle):
            raise MissionClosed(f"this is a replay of {handle.name}; only the live one can delete")
        return move_out(handle.stream, path)

    def export_stream(self) -> ExportStream:
        """The bytes of an export, in chunks. One that ends early is a file that no reader takes."""
        return ExportStream(Exporter(self._handle.source, self._handle.replica.upto), self._mode)


class Past(Recorded[Mode]):
    """A mission as it was. It reads as a live one does, logs nothing and takes no writes."""

    def __init__(self, handle: LogHandle, mode: Mode, seq: int, at: int) -> None:
        super().__init__(handle, mode)  # type: ignore[arg-type]
        self.seq, self.at = seq, at / 1e6

    def __repr__(self) -> str:
        return f"Past(id={self.id!r}, seq={self.seq})"
