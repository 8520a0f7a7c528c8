"""A driver for many operations at once, whose commands share round trips.

Redis syncs its disk once for all the writes that arrive together, so a worker with many missions
waits for one sync where it would wait for dozens.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from tracefield.transport.modes import Sync
from tracefield.transport.steps import Command, Steps

# Each may hold a page of its log, so this bounds the memory.
_AT_ONCE = 32
_Waiting = tuple[Steps[None], Command]


def run_together(operations: Sequence[Steps[None]]) -> None:
    """Run each to its end. They must handle their own errors, since one would end them all."""
    for start in range(0, len(operations), _AT_ONCE):
        waiting = [_advance(steps, None) for steps in operations[start : start + _AT_ONCE]]
        while any(waiting):
            by_node = defaultdict[object, list[_Waiting]](list)
            for steps, command in filter(None, waiting):
                by_node[command.link, command.node].append((steps, command))
            waiting = []
            for group in by_node.values():
                commands = [command for _, command in group]
                replies = commands[0].link.send_all(commands)
                waiting += map(_advance, [steps for steps, _ in group], replies)


def _advance(steps: Steps[None], reply: Any) -> _Waiting | None:
    """Give an operation its reply or error, and run it up to its next plain command."""
    while True:
        try:
            request = steps.throw(reply) if isinstance(reply, Exception) else steps.send(reply)
        except StopIteration:
            return None
        if isinstance(request, Command) and not request.asking:
            return steps, request
        try:
            reply = Sync().perform(request)
        except Exception as error:
            reply = error
