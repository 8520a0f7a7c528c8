"""An export as chunks of bytes, for sending where no file is wanted."""

from collections.abc import AsyncIterator, Iterator

from tracefield.audit.exporting import Export, Exporter
from tracefield.transport.modes import Async, Mode, Sync


class ExportStream:
    """Iterate over it with `for`, or in the async mode with `async for`."""

    def __init__(self, exporter: Exporter, mode: Mode) -> None:
        self._exporter = exporter
        self._mode: Sync | Async = mode

    @property
    def result(self) -> Export | None:
        """What was exported, once the last chunk has been taken."""
        return self._exporter.result

    def __iter__(self) -> Iterator[bytes]:
        mode = self._mode if isinstance(self._mode, Sync) else Sync()
        while chunk := mode.run(self._exporter.chunk()):
            yield chunk

    async def __aiter__(self) -> AsyncIterator[bytes]:
        mode = self._mode if isinstance(self._mode, Async) else Async()
        while chunk := await mode.run(self._exporter.chunk()):
            yield chunk
