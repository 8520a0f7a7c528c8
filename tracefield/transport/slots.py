"""Which of a cluster's masters holds which keys."""

import bisect
import random
from collections.abc import Sequence
from typing import Any

from redis.crc import key_slot

from tracefield.transport.steps import Argument, Node


class SlotMap:
    def __init__(self, reply: list[Any], asked_host: str) -> None:
        """From a reply to CLUSTER SLOTS. A node with no host shares the one that was asked."""
        self._starts: list[int] = []
        self._owners: list[Node] = []
        for start, _, (host, port, *_), *_ in sorted(reply, key=lambda entry: entry[0]):
            self._starts.append(start)
            self._owners.append((host.decode() if host else asked_host, port))
        self.masters = list(dict.fromkeys(self._owners))

    def node_for(self, arguments: Sequence[Argument]) -> Node:
        key = _key_in(arguments)
        slot = key_slot(key if isinstance(key, bytes) else str(key).encode())
        return self._owners[bisect.bisect_right(self._starts, slot) - 1]

    def any_master(self) -> Node:
        return random.choice(self.masters)


def _key_in(arguments: Sequence[Argument]) -> Argument:
    """A command's first key. For one with none, any word will do, since any node can answer."""
    if arguments[0] in (b"EVALSHA", b"EVALSHA_RO", b"EVAL", b"EVAL_RO"):
        return arguments[3] if arguments[2] else b""
    if arguments[0] == b"XREAD":
        return arguments[-2]
    return arguments[:2][-1]
