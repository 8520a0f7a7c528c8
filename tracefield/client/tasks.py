"""`@mission.task`: injecting what a function returns."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import msgspec

from tracefield.core.errors import InvalidInput, TracefieldError
from tracefield.transport.modes import Async, Sync
from tracefield.transport.steps import Steps

_ASYNC = Async()


def text_of(result: object) -> str | None:
    """A result as text to inject: data as JSON, and anything else as it prints. None if empty."""
    if isinstance(result, bytes):
        result = result.decode(errors="backslashreplace")
    if result is None or isinstance(result, str):
        return result if result and not result.isspace() else None
    try:
        plain = msgspec.to_builtins(result, enc_hook=_plain)
        return text_of(plain) if isinstance(plain, str) else msgspec.json.encode(plain).decode()
    except (TypeError, ValueError, RecursionError):
        return str(result)


def _plain(value: Any) -> Any:
    for method in ("model_dump", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    return str(value)


def injecting_result(function: Any, inject: Callable[[str], Steps[Any]]) -> Any:
    """`function`, sync or async as it is, whatever the mission's own mode."""
    if not callable(function):
        raise InvalidInput(f"a task must be a function, not {function!r}")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InvalidInput(f"the task {function.__name__} yields; a task must return its result")

    def share(result: object) -> Steps[Any]:
        try:
            if (text := text_of(result)) is not None:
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
