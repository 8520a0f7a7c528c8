"""A request's headers and its body, which is never read past a limit.

Starlette's own request searches its headers anew for each name, and reads through two generators.
"""

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from tracefield.core import limits
from tracefield.core.checks import shown
from tracefield.core.errors import LimitExceeded
from tracefield.interfaces.http.problems import Refused


class Incoming:
    def __init__(self, scope: Scope, receive: Receive) -> None:
        self.scope = scope
        self.method: str = scope["method"]
        # By lower-case name. Of a repeated one, the first counts.
        self.headers: dict[str, str] = {
            name.decode("latin-1"): value.decode("latin-1")
            for name, value in reversed(scope["headers"])
        }
        self.has_more = True
        self._receive = receive
        self._received = 0

    async def body(self) -> bytes:
        chunks = []
        while self.has_more:
            chunks.append(await self.chunk(limits.BODY_BYTES))
        return b"".join(chunks)

    async def chunk(self, most_bytes: int) -> bytes:
        """The next part of a body that may have `most_bytes` in all."""
        if not self._received:
            self._check_head(most_bytes)
        message = await self._receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunk: bytes = message["body"]
        self.has_more, self._received = message["more_body"], self._received + len(chunk)
        _check_size(self._received, most_bytes)
        return chunk

    def _check_head(self, most_bytes: int) -> None:
        if (encoding := self.headers.get("content-encoding", "identity")) != "identity":
            raise Refused(415, f"the Content-Encoding is {shown(encoding)}; send the body as it is")
        _check_size(int(self.headers.get("content-length", 0)), most_bytes)


def _check_size(size: int, most_bytes: int) -> None:
    if size > most_bytes:
        raise LimitExceeded(
            f"the body has at least {size:,} bytes, and the limit is "
            f"{most_bytes // 2**20} MiB; split it over several requests"
        )
