"""Deleting payloads. The events stay, and one more records who erased what."""

from tracefield.client.calls import Call
from tracefield.client.handles import Handle, LiveHandle
from tracefield.client.patterns import find_pattern
from tracefield.core.errors import ServerError
from tracefield.core.events import Completed, Erased, pattern_id
from tracefield.core.state import State
from tracefield.log.stream import Request, for_lua
from tracefield.transport.steps import Steps


def erase_pattern(handle: Handle, call: Call, id: str) -> Steps[int]:
    def plan(state: State) -> tuple[Erased, Request]:
        number = find_pattern(state.field, id, handle.name)
        pattern = state.field.patterns[state.field.rows[number]]
        request = Request(
            erase=[seq for seq, _ in pattern.payloads],
            erase_content=for_lua(pattern.content_hash),
            erase_listed_to=state.seq,
        )
        return Erased(call.agent_id, number, None), request

    return (yield from _erase(handle, call, *(yield from handle.read(plan))))


def erase_payload(handle: Handle, call: Call, seq: int) -> Steps[int]:
    """For any event but an inject, whose content may have been stored more than once."""
    return _erase(handle, call, Erased(call.agent_id, None, seq), Request(erase=[seq]))


def scrub(handle: Handle, event: Erased | Completed) -> Steps[None]:
    """Take what `event` erased off this machine's disk."""
    if not isinstance(handle, LiveHandle):
        return
    try:
        if isinstance(event, Completed):
            yield from handle.stream.scrub()
        elif event.pattern is not None:
            yield from handle.stream.scrub(pattern_id(event.pattern))
        else:  # A hook keeps only patterns' text.
            yield from handle.stream.server.scrub()
    except ServerError as error:
        raise ServerError(
            f"the erasure is in the log of {handle.name}, but may not have left the disk, so "
            f"repeat the call: {error}"
        ) from error


def _erase(handle: Handle, call: Call, event: Erased, request: Request) -> Steps[int]:
    # A duty to erase does not end when the mission does.
    request.even_if_closed = True
    receipt = yield from handle.write(call, [(event, None)], request)
    yield from scrub(handle, event)
    return receipt.seq
