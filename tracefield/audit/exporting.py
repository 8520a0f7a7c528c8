"""A log as the bytes of an export file, a chunk at a time.

The log is checked on the way, so that no file is made that an import would refuse.
"""

from dataclasses import dataclass
from functools import partial

from tracefield.audit import frames
from tracefield.audit.blocks import Block, read_block
from tracefield.audit.survey import Survey
from tracefield.core.errors import Conflict, DamagedLog
from tracefield.files import Draft, ExportPath
from tracefield.log.replica import Replica
from tracefield.log.source import Source
from tracefield.transport.steps import Steps, work

_ATTEMPTS = 5


@dataclass(frozen=True, slots=True)
class Export:
    """`size` is in bytes. Keep `head` apart from the file, to show later that it is unchanged."""

    id: str
    seq: int
    head: str
    digest: str
    size: int


class ErasedMeanwhile(Conflict):
    """A payload was erased after the cut was chosen, and before it was read."""


class Exporter:
    """Exports the events up to `upto`, or up to the last when the first chunk is asked for."""

    def __init__(self, source: Source, upto: int | None) -> None:
        self.result: Export | None = None
        self._source, self._upto = source, upto
        self._cut = self._size = 0
        self._writer, self._survey = frames.FrameWriter(), Survey()
        self._refusal = f"mission {source.mission_id!r} cannot be exported"

    def chunk(self) -> Steps[bytes]:
        """The next bytes of the file; none once it is whole."""
        source, done = self._source, self._survey.chain.seq
        if self.result is not None:
            return b""
        if not self._cut:
            self._cut = self._upto or (yield from source.read(0, 0)).last_seq
            data = frames.MAGIC + self._writer.frame(frames.Header(source.mission_id))
        elif done < self._cut:
            data = yield from work(
                partial(self._framed, (yield from read_block(source, done, self._cut)))
            )
            if self._survey.problems:
                yield from self._survey.insist(source, self._refusal)
        else:
            return (yield from self._trailer())
        self._size += len(data)
        return data

    def _framed(self, block: Block) -> bytes:
        self._survey.add(block)
        payloads = [block.payloads.get(r.seq) if r.payload_digest else None for r in block.records]
        return self._writer.events(block.raws, payloads)

    def _trailer(self) -> Steps[bytes]:
        source, survey, chain = self._source, self._survey, self._survey.chain
        yield from survey.insist(source, self._refusal)
        head, digest, absent, lingering = yield from Replica(source, self._cut).view(
            lambda s: (s.head, s.digest(), survey.unexplained(s), survey.lingering(s)), slow=True
        )
        if head != chain.head:
            raise DamagedLog(f"{self._refusal}, as its snapshot and its log differ; run verify")
        if absent:
            latest = Replica(source)
            yield from latest.advance()
            if not (yield from latest.view(survey.unexplained, slow=True)):
                raise ErasedMeanwhile(
                    f"{self._refusal} up to event {self._cut}, as a later event has erased the "
                    f"payload of event {absent[0]}; export it again, up to its last event"
                )
        survey.report_payloads(absent, lingering)
        yield from survey.insist(source, self._refusal)
        data = self._writer.frame(frames.Trailer(self._cut, head, digest))
        size = self._size + len(data)
        self.result = Export(source.mission_id, self._cut, head.hex(), digest, size)
        return data


def write_export(source: Source, upto: int | None, path: ExportPath) -> Steps[Export]:
    for _ in range(_ATTEMPTS - 1 if upto is None else 0):
        try:
            return (yield from _write(Exporter(source, upto), path))
        except ErasedMeanwhile:
            continue
    return (yield from _write(Exporter(source, upto), path))


def _write(exporter: Exporter, path: ExportPath) -> Steps[Export]:
    with Draft(path) as draft:
        while exporter.result is None:
            yield from work(partial(draft.write, (yield from exporter.chunk())))
        yield from work(draft.keep)
    return exporter.result
