"""Declining an offer of another protocol, such as the `Upgrade: h2c` that Java's client sends.

httptools stops at the head of such a request, and uvicorn would answer it as if it had no body.
So the head is parsed again, without the offer.
"""

import asyncio

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class HttpOnly(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.parser = _Parser(self)

    def on_headers_complete(self) -> None:
        if not self.is_offer():
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not self.is_offer():
            super().on_message_complete()

    def is_offer(self) -> bool:
        return self.parser.should_upgrade() and b"upgrade" in dict(self.headers)

    def head_without_offer(self) -> bytes:
        version = self.parser.get_http_version().encode()
        start = b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)
        headers = [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
        return b"\r\n".join([start, *headers, b"", b""])


class _Parser(httptools.HttpRequestParser):
    def __init__(self, protocol: HttpOnly) -> None:
        super().__init__(protocol)
        self.set_dangerous_leniencies(lenient_data_after_close=True)  # As uvicorn's own has.
        self._protocol = protocol

    def feed_data(self, data: bytes) -> None:  # type: ignore[override]
        protocol = self._protocol
        while True:
            try:
                return httptools.HttpRequestParser.feed_data(protocol.parser, data)
            except httptools.HttpParserUpgrade as stop:
                if not protocol.is_offer():
                    raise
                data = protocol.head_without_offer() + data[stop.args[0] :]
                protocol.parser = _Parser(protocol)
