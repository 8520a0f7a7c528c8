"""Moving a mission between Redis and a file. Either way, the file is checked first."""

from functools import partial

from tracefield.audit.blocks import read_block
from tracefield.audit.export_file import ExportFile
from tracefield.audit.exporting import Export, write_export
from tracefield.audit.survey import Survey
from tracefield.core.errors import Conflict, DamagedLog
from tracefield.core.state import State
from tracefield.files import ExportPath
from tracefield.log import staging, stored_meta
from tracefield.log.replica import Replica
from tracefield.log.stream import Stream
from tracefield.transport.steps import Steps, work

_ATTEMPTS = 3


def move_out(stream: Stream, path: ExportPath) -> Steps[Export]:
    """Export, read the file back, and delete the mission if the file has its every event."""
    for _ in range(_ATTEMPTS):
        export = yield from write_export(stream, None, path)
        file = yield from work(lambda: ExportFile(path))
        yield from _checked(file, f"mission {stream.mission_id!r} was not deleted: {file.name}")
        if file.trailer.head.hex() != export.head:
            raise Conflict(f"{file.name} was replaced during the export; choose another path")
        if (yield from staging.delete_if_current(stream, export.seq)):
            yield from stream.scrub()
            return export
    raise Conflict(
        f"mission {stream.mission_id!r} is still being written to, so it was not deleted; "
        f"{file.name} has it up to event {export.seq}. Complete it, then export it again"
    )


def move_in(file: ExportFile, stream: Stream) -> Steps[None]:
    """Make `stream`, which does not exist yet, a copy of the file's mission."""
    yield from staging.refuse_if_taken(stream)
    survey, state = yield from _checked(file, file.name)
    stage, after = staging.Stage(stream), 0
    try:
        while after < state.seq:
            block = yield from read_block(file, after, state.seq)
            yield from stage.add(block.records, block.raws, block.payloads)
            after = block.last
        facts = stored_meta.facts(state, survey.started.at if survey.started else 0)
        yield from stage.commit(facts | {"deadline": survey.deadline})
    except Exception:
        yield from stage.discard()
        raise
    for seq, data in file.snapshots.items():
        yield from stream.keep_snapshot(seq, data)


def _checked(file: ExportFile, name: str) -> Steps[tuple[Survey, State]]:
    """All that verify checks, but for the ranking of queries."""
    survey, last, refusal = Survey(), file.trailer.seq, f"{name} cannot be restored"
    while survey.chain.seq < last and not survey.problems:
        yield from work(partial(survey.add, (yield from read_block(file, survey.chain.seq, last))))
    yield from survey.insist(file, refusal)
    replica = Replica(file, last)
    if (yield from replica.view(State.digest, slow=True)) != file.trailer.digest:
        raise DamagedLog(f"{refusal}, as it does not fold to the digest in its trailer; run verify")
    survey.report_payloads(survey.unexplained(replica.state), survey.lingering(replica.state))
    yield from survey.insist(file, refusal)
    return survey, replica.state
