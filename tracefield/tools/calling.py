"""One call from a model: its arguments read, a retry recognised, and any error put in words."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from typing import Any

from tracefield.client.calls import Call
from tracefield.client.injecting import is_short
from tracefield.client.topology import ADD_THE_NODE
from tracefield.core import checks, limits
from tracefield.core.errors import InvalidInput, LimitExceeded, TracefieldError, Unavailable
from tracefield.log.stream import IS_COMPLETE
from tracefield.tools.declaring import Binding, Tool
from tracefield.tools.wording import count_tokens, most_that_fit
from tracefield.transport.steps import Steps, work

Arguments = Mapping[str, Any] | str | None
CallId = str | int | None

_RETRY_NOTE = "\n(This repeats an earlier call with the same id; nothing new was written.)"
RETRY_NOTE_TOKENS = count_tokens(_RETRY_NOTE)
# Within the smallest budget, however much of a bad argument the message quotes.
_ERROR_TOKENS = 450
# JSON may spell one byte of a text in six.
_ARGUMENT_CHARACTERS = 7 * limits.TEXT_BYTES
# Remedies that no tool offers, and what a model can do in their place.
_BEYOND_TOOLS = {
    ADD_THE_NODE: "use a node that medium_hotspots or claim_acquire gives, if there is one",
    IS_COMPLETE: "is complete and takes no writes or queries; carry on without these tools",
}


class ToolResult(str):
    """The text for the model. `is_error` says that the call was refused or failed."""

    is_error = False


def respond(
    tools: Mapping[str, Tool],
    bound: Binding,
    name: str,
    arguments: Arguments,
    call_id: CallId,
    run_id: str | None,
) -> Steps[ToolResult]:
    try:
        if not isinstance(name, str) or name not in tools:
            raise InvalidInput(f"no tool {checks.shown(name)}; use one of {', '.join(tools)}")
        tool = tools[name]
        accepted = tool.accept((yield from _parsed(arguments)))
        if tool.writes and call_id not in (None, ""):
            quick = all(map(is_short, accepted.values()))
            key = yield from work(lambda: _key(run_id, call_id, name, accepted), quick=quick)
            is_retry = yield from bound.mission._handle.has_made(Call(bound.agent_id, key))
            bound = dataclasses.replace(bound, idempotency_key=key, is_retry=is_retry)
        text = yield from tool.steps(bound, **accepted)
    except TracefieldError as error:
        return failure(error)
    return ToolResult(text + _RETRY_NOTE if bound.is_retry else text)


def failure(error: TracefieldError) -> ToolResult:
    words = str(error)
    for remedy, instead in _BEYOND_TOOLS.items():
        if words.endswith(remedy):
            words = words.removesuffix(remedy) + instead
    if isinstance(error, Unavailable):
        # The usual remedy is an idempotency key, which a model has no way to send.
        cause = error.__cause__ if error.idempotency_key else error
        outcome = "may have taken effect" if error.may_have_landed else "had no effect"
        words = f"{cause}. The call {outcome}. Carry on without it, and try again later"
    length = most_that_fit(len(words), lambda length: words[:length], _ERROR_TOKENS)
    result = ToolResult(f"Error: {words[:length]}")
    result.is_error = True
    return result


def _parsed(arguments: Arguments) -> Steps[Mapping[str, Any]]:
    parsed: object = arguments
    if isinstance(arguments, str):
        if len(arguments) > _ARGUMENT_CHARACTERS:
            raise LimitExceeded(
                f"the arguments have {len(arguments):,} characters, and the limit for a text is "
                f"{limits.TEXT_BYTES // 2**20} MiB; split it over several calls"
            )
        try:
            parsed = yield from work(
                lambda: json.loads(arguments.strip() or "{}"), quick=is_short(arguments)
            )
        except (ValueError, RecursionError) as error:
            raise InvalidInput(
                f"the arguments {checks.shown(arguments)} are not valid JSON ({error}); send one "
                "JSON object"
            ) from None
    if parsed is not None and not isinstance(parsed, Mapping):
        raise InvalidInput(f"the arguments must be a JSON object, not {checks.shown(parsed)}")
    return parsed or {}


def _key(run_id: str | None, call_id: CallId, name: str, arguments: dict[str, Any]) -> str:
    """Hosts use their ids again, so only the same call under the same id is a retry."""
    spelled = [run_id, call_id, name, *arguments.values()]
    return hashlib.sha256(ascii(list(map(_plain, spelled))).encode()).hexdigest()


def _plain(value: object) -> object:
    """Anything but a string is cut short here; if that loses something, it is refused later."""
    return value if isinstance(value, str) else [checks.shown(value)]
