"""Has the record been changed? Two passes, each streamed: a survey, and then a fold.

A live log is checked as it stood when the call began.
"""

import re
from contextlib import suppress
from functools import partial

from tracefield.audit.blocks import read_block
from tracefield.audit.findings import Problems, Verification
from tracefield.audit.refolding import Refolding, without_remedy
from tracefield.audit.survey import Stored, Survey
from tracefield.core import checks
from tracefield.core.errors import DamagedLog, InvalidInput
from tracefield.core.events import Started
from tracefield.core.state import State
from tracefield.log import stored_meta
from tracefield.log.source import PAGE_EVENTS, Source
from tracefield.log.stream import Stream
from tracefield.transport.steps import Steps, work


def verify(
    source: Source, upto: int | None, expected_head: str | None, seen: tuple[int, bytes]
) -> Steps[Verification]:
    """`seen` is the last event that the caller has folded, and the head that it had there."""
    expected = None if expected_head is None else _checked_head(expected_head)
    survey, meta = Survey(), None
    problems, chain = survey.problems, survey.chain
    # In this order, an append meanwhile never makes one of them seem to be past the log's end.
    snapshot_seqs = yield from source.snapshot_seqs()
    if upto is None and isinstance(source, Stream):
        upto, meta = yield from stored_meta.read(source)
        yield from _check_end(source, upto, int(meta["seq"]), snapshot_seqs, seen[0], problems)
        upto = int(meta["seq"]) if not problems else min(upto, int(meta["seq"]))
    elif upto is None:
        upto = (yield from source.read(0, 0)).last_seq

    yield from _survey(source, upto, survey)
    chain.check(seen[0], 0, seen[1])
    yield from chain.locate(source, problems)
    breaks = [problem.first for problem in problems if problem.kind in ("changed", "missing")]
    refolding = Refolding(source, survey, snapshot_seqs, min(breaks, default=upto + 1) - 1)
    if (yield from refolding.run(chain.seq)) and not breaks:
        state = refolding.replica.state
        if meta is not None:
            _check_meta(meta, survey, state)
        lingering = survey.lingering(state)
        if survey.unexplained(state):
            # A payload that is gone may have been erased by an event later than those checked.
            with suppress(DamagedLog):
                yield from refolding.replica.advance()
        survey.report_payloads(survey.unexplained(refolding.replica.state), lingering)
    expected_at = None if expected is None else _check_head(expected, survey, upto)
    return Verification(
        ok=not problems,
        problems=sorted(problems, key=lambda problem: problem.first),
        seq=upto,
        head=chain.head.hex(),
        anchored_to=chain.anchored_to,
        queries_checked=refolding.queries_checked,
        queries_unverifiable=refolding.queries_unverifiable,
        payloads_checked=survey.stored.count(Stored.SOUND),
        payloads_erased=survey.stored.count(Stored.ABSENT)
        - len(survey.unexplained(refolding.replica.state)),
        snapshots_checked=refolding.snapshots_checked,
        snapshots_ignored=refolding.snapshots_ignored,
        note=_note(expected_at, survey, upto),
    )


def _checked_head(head: object) -> bytes:
    if not isinstance(head, str) or not re.fullmatch("[0-9a-fA-F]{64}", head):
        raise InvalidInput(
            f"the expected head must be 64 hex digits, not {checks.shown(head)}; use the one that "
            "complete, export or head gave"
        )
    return bytes.fromhex(head)


def _check_end(
    stream: Stream, stored: int, counted: int, snapshots: list[int], seen: int, problems: Problems
) -> Steps[None]:
    """`stored` is the stream's last event, read just before the meta hash `counted` its own."""
    if stored > counted:
        problems.add("meta", counted + 1, stored, "the meta hash does not count them")
    if stored < counted:
        stored, _ = yield from stored_meta.read(stream)
    for last, witness in (
        (counted, "the meta hash counts them"),
        (seen, "this handle has read them"),
        (max(snapshots, default=0), "a snapshot was made after them"),
    ):
        if last > stored:
            problems.add("missing", stored + 1, last, f"cut from the log, though {witness}")
            return


def _survey(source: Source, upto: int, survey: Survey) -> Steps[None]:
    after = 0
    while after < upto and not survey.problems.is_full:
        try:
            block = yield from read_block(source, after, upto)
        except DamagedLog as error:
            gap_end = yield from _end_of_gap(source, after, upto)
            if gap_end > after:
                survey.problems.add("missing", after + 1, gap_end, "missing from the log")
            else:
                survey.problems.add("changed", after + 1, after + 1, without_remedy(error))
            after = max(gap_end, after + 1)
        else:
            yield from work(partial(survey.add, block))
            after = block.last


def _end_of_gap(source: Source, after: int, upto: int) -> Steps[int]:
    """The last of the missing events that follow `after`; `after` itself if none is missing."""
    for most in (PAGE_EVENTS, 64, 1):
        while (span := min(most, upto - after)) and not (
            yield from source.read(after, span)
        ).records:
            after += span
    return after


def _check_meta(meta: dict[str, str], survey: Survey, state: State) -> None:
    if survey.started is None or not isinstance(survey.started.event, Started):
        return
    for name, due in stored_meta.facts(state, survey.started.at).items():
        if not stored_meta.is_same(meta.get(name), due):
            found = checks.shown(meta.get(name))
            message = f"the meta hash has {name} {found}, where the log gives {due!r}"
            survey.problems.add("meta", state.seq, state.seq, message)


def _check_head(expected: bytes, survey: Survey, upto: int) -> int | None:
    """The event that has the expected head, if any does."""
    chain = survey.chain
    if seq := chain.find(expected):
        chain.anchored_to = max(chain.anchored_to, seq)
        return seq
    if not any(problem.kind in ("changed", "missing") for problem in survey.problems):
        message = (
            "no event has the expected head, so the log's end was changed or cut, or the log was "
            "rewritten from an earlier event on, or the head is another mission's"
        )
        survey.problems.add("head", min(chain.anchored_to + 1, upto), upto, message)
    return None


def _note(expected_at: int | None, survey: Survey, upto: int) -> str:
    if expected_at == upto:
        return "The expected head covers every event."
    covered = f"The expected head covers events 1 to {expected_at}. " if expected_at else ""
    return (
        f"{covered}Only a head kept elsewhere covers the events after {survey.chain.anchored_to}, "
        "or catches a log that was rewritten whole; keep this one to give as the expected head."
    )
