"""A state as bytes, so that a reader need not fold from the first event.

A snapshot is disposable: one that is damaged, or of another version, reads as none. It holds no
payloads, so erasing never has to touch it.
"""

import hashlib

import msgspec

from tracefield.core import events
from tracefield.core.state import State, StateImage

_VERSION = b"tracefield snapshot 1\n"
_decode = msgspec.msgpack.Decoder(StateImage).decode


def dump(state: State) -> bytes:
    body = events.encode(state.image())
    return b"".join([_VERSION, hashlib.sha256(body).digest(), body])


def load(data: bytes) -> State | None:
    body = memoryview(data)[len(_VERSION) + 32 :]
    if not data.startswith(_VERSION + hashlib.sha256(body).digest()):
        return None
    try:
        return State.from_image(_decode(body))
    except events.UNDECODABLE:
        return None
