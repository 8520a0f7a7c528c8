"""Reading an export file: into Redis, or by itself."""

import os
from typing import TYPE_CHECKING, Any, BinaryIO

from tracefield.audit.export_file import ExportFile
from tracefield.audit.moving import move_in
from tracefield.client.calls import Call
from tracefield.client.handles import LogHandle
from tracefield.client.mission import Mission
from tracefield.client.models import Models
from tracefield.client.past import Past
from tracefield.core import checks
from tracefield.core.errors import Conflict, Unavailable
from tracefield.embedding import Embedder, Encoder, encoder_for
from tracefield.files import ExportPath
from tracefield.log import catalogue
from tracefield.log.stream import Stream
from tracefield.transport.modes import Async, Bound, Mode, Sync, operation
from tracefield.transport.server import Server
from tracefield.transport.steps import Steps, work


class Importing(Bound[Mode]):
    _server: Server
    _encoder: Encoder | None
    _load_models: bool
    if TYPE_CHECKING:
        open: Any

    @operation
    def import_(
        self,
        path: ExportPath | BinaryIO,
        id: str | None = None,
        idempotency_key: str | None = None,
    ) -> Steps[Mission[Any]]:
        """Restore an exported mission, whole or not at all, under its own id or under `id`."""
        id = None if id is None else checks.mission_id(id)
        file = yield from work(lambda: ExportFile(path))
        id = id or file.mission_id
        _models(file, self._encoder, self._load_models)
        # An import appends no event, so its key is remembered in the mission's incarnation.
        call = Call(None, idempotency_key, "import", file.trailer.head)
        stamp = call.stamp().hex()
        try:
            yield from move_in(file, Stream(self._server, id, stamp + os.urandom(8).hex()))
        except Unavailable as error:
            outcome = "It may have landed" if error.may_have_landed else "Nothing was imported"
            remedy = f"Repeat the import with the idempotency key {call.key!r}"
            raise Unavailable(
                f"{error}. {outcome}. {remedy}", error.may_have_landed, call.key
            ) from error
        except Conflict:
            meta = yield from catalogue.read_meta(self._server, id)
            if meta is None or not meta.incarnation.startswith(stamp):
                raise
        mission: Mission[Any] = yield from type(self).open.steps(self, id)
        return mission


def load(
    path: ExportPath | BinaryIO, embedder: str | Embedder | None = None, *, load_models: bool = True
) -> Past[Sync]:
    """An exported mission as of its last event, with no Redis. Only a new query needs a model."""
    mode = Sync()
    return mode.run(_loaded(path, embedder, load_models, mode))


async def load_async(
    path: ExportPath | BinaryIO, embedder: str | Embedder | None = None, *, load_models: bool = True
) -> Past[Async]:
    """As `load`, with operations that are coroutines."""
    mode = Async()
    return await mode.run(_loaded(path, embedder, load_models, mode))


def _loaded(
    path: ExportPath | BinaryIO, embedder: str | Embedder | None, load_models: bool, mode: Mode
) -> Steps[Past[Mode]]:
    encoder = None if embedder is None else encoder_for(embedder)
    checks.flag("load_models", load_models)
    file = yield from work(lambda: ExportFile(path))
    handle = LogHandle(file, _models(file, encoder, load_models), file.trailer.seq)
    return Past(handle, mode, file.trailer.seq, file.at)


def _models(file: ExportFile, given: Encoder | None, may_load: bool) -> Models:
    used = file.settings
    models = Models(
        file.mission_id, given, used.embedder, used.dim, used.embedder_by_name, may_load
    )
    models.check()
    return models
