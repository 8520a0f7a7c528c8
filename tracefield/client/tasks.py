"""`@mission.task`: injecting what a function returns."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

import msgspec

from tracefield.core import checks
from tracefield.core.errors import InvalidInput, TracefieldError
from tracefield.transport.modes import Async, Sync
from tracefield.transport.steps import Steps

_ASYNC = Async()
# Tables and arrays print with rows left out.
_TO_DATA = "model_dump", "to_dicts", "tolist", "to_list"
_ONLY_AN_ADDRESS = re.compile("<.* at 0x[0-9a-fA-F]+>")


def text_of(result: object, printed: Callable[[object], str] = str) -> str | None:
    """A result as text to inject: data as JSON, and anything else as it prints. None if empty."""
    if isinstance(result, bytes):
        result = result.decode(errors="backslashreplace")
    if result is None or isinstance(result, str):
        return result if result and not result.isspace() else None

    def as_data(value: Any) -> Any:
        # pandas's CSV keeps the labels that `tolist` drops. Another `to_csv` may write a file.
        if hasattr(value, "iloc") and hasattr(value, "to_csv"):
            return value.to_csv()
        method = next((name for name in _TO_DATA if hasattr(value, name)), None)
        return getattr(value, method)() if method else printed(value)

    try:
        # If JSON cannot hold this, as with tuples for keys, it still prints in full.
        result = msgspec.to_builtins(result, enc_hook=as_data)
        return text_of(result) if isinstance(result, str) else msgspec.json.encode(result).decode()
    except InvalidInput:
        raise
    except (TypeError, ValueError, RecursionError):
        return printed(result)


def _with_content(value: object) -> str:
    text = str(value)
    if _ONLY_AN_ADDRESS.fullmatch(text):
        raise InvalidInput(
            f"a task's result has {checks.shown(value)}, which does not print what it holds; "
            "return text, a list, a dict or a dataclass, or give its class a __str__"
        )
    return text


def injecting_result(function: Any, inject: Callable[[str], Steps[Any]]) -> Any:
    """`function`, sync or async as it is, whatever the mission's own mode."""
    if not callable(function):
        raise InvalidInput(f"a task must be a function, not {function!r}")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InvalidInput(f"the task {function.__name__} yields; a task must return its result")

    def share(result: object) -> Steps[Any]:
        try:
            if (text := text_of(result, _with_content)) is not None:
                yield from inject(text)
        except TracefieldError as error:
            # The task's work is done, and may have been costly.
            vars(error)["result"] = result
            error.add_note("The task finished; what it returned is this error's `result`.")
            raise
        return result

    async def finish(pending: Any) -> Any:
        return await _ASYNC.run(share(await pending))

    @functools.wraps(function)
    async def async_task(*arguments: Any, **options: Any) -> Any:
        return await finish(function(*arguments, **options))

    @functools.wraps(function)
    def task(*arguments: Any, **options: Any) -> Any:
        result = function(*arguments, **options)
        return finish(result) if inspect.isawaitable(result) else Sync().run(share(result))

    return async_task if inspect.iscoroutinefunction(function) else task
