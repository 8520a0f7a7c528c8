"""The two drivers of operations, and the decorator that makes an operation a method of either."""

import asyncio
import functools
import time
import weakref
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

from tracefield.transport.steps import Command, Pause, Request, Steps, Work

T = TypeVar("T")
P = ParamSpec("P")

# A thousand operations begun at once would each be sent the same unseen events.
_OPERATIONS_PER_LOOP = 32


class Sync:
    def run(self, steps: Steps[T]) -> T:
        try:
            request = next(steps)
            while True:
                try:
                    reply = self.perform(request)
                except Exception as error:
                    request = steps.throw(error)
                else:
                    request = steps.send(reply)
        except StopIteration as finished:
            result: T = finished.value
            return result

    def perform(self, request: Request) -> Any:
        if isinstance(request, Work):
            return request()
        if isinstance(request, Command):
            return request.link.send(request)
        return time.sleep(request.seconds)

    def bind(self, operate: Callable[..., Steps[Any]]) -> Callable[..., Any]:
        return lambda *arguments, **options: self.run(operate(*arguments, **options))


class Async:
    def __init__(self) -> None:
        self._turns: dict[weakref.ref[asyncio.AbstractEventLoop], asyncio.Semaphore] = {}
        self._under_way = 0
        # A server that has its loop to itself sets this. While it runs a single operation, nothing
        # waits for the loop, and two changes of thread would add a tenth to brief work.
        self.owns_loop = False

    async def run(self, steps: Steps[T]) -> T:
        turns, waiting = self._semaphore(), True
        reply: Any = None
        failure: Exception | None = None
        try:
            while True:
                if waiting:
                    await turns.acquire()
                    waiting, self._under_way = False, self._under_way + 1
                request = steps.send(reply) if failure is None else steps.throw(failure)
                if isinstance(request, Pause) or (
                    isinstance(request, Command) and request.block_seconds
                ):
                    turns.release()
                    waiting, self._under_way = True, self._under_way - 1
                try:
                    reply, failure = await self.perform(request), None
                except Exception as error:
                    failure = error
        except StopIteration as finished:
            result: T = finished.value
            return result
        finally:
            if not waiting:
                turns.release()
                self._under_way -= 1

    async def perform(self, request: Request) -> Any:
        if isinstance(request, Command):
            return await request.link.send_async(request)
        if isinstance(request, Pause):
            return await asyncio.sleep(request.seconds)
        if request.is_brief and self.owns_loop and self._under_way == 1:
            return request()
        if request.lock and request.is_quick and request.lock.acquire(blocking=False):
            try:
                if request.is_quick():
                    return request.run()
            finally:
                request.lock.release()
        return await asyncio.to_thread(request)

    def bind(self, operate: Callable[..., Steps[Any]]) -> Callable[..., Any]:
        async def bound(*arguments: Any, **options: Any) -> Any:
            return await self.run(operate(*arguments, **options))

        return bound

    def _semaphore(self) -> asyncio.Semaphore:
        key = weakref.ref(asyncio.get_running_loop())
        if (turns := self._turns.get(key)) is None:
            self._turns = {
                other: its
                for other, its in list(self._turns.items())
                if (loop := other()) and not loop.is_closed()
            }
            turns = self._turns[key] = asyncio.Semaphore(_OPERATIONS_PER_LOOP)
        return turns


Mode = TypeVar("Mode", Sync, Async)


class Bound(Generic[Mode]):
    """An object whose operations are plain calls or coroutines, as its mode says."""

    _mode: Mode


class operation(Generic[P, T]):
    """Makes a generator method a method that runs it. `Class.method.steps` is the generator."""

    def __init__(self, steps: Callable[Concatenate[Any, P], Steps[T]]) -> None:
        self.steps = steps
        self.__doc__ = steps.__doc__

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: Bound[Sync], owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(
        self, instance: Bound[Async], owner: type
    ) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self
        method = self.steps.__get__(instance)
        bound = functools.wraps(method)(instance._mode.bind(method))
        # The instance's own attribute wins from now on, so binding happens once.
        vars(instance)[self.steps.__name__] = bound
        return bound


class live_property(Generic[T]):
    """A value that takes a round trip: read it, or in the async mode await it."""

    def __init__(self, steps: Callable[[Any], Steps[T]]) -> None:
        self.steps = steps
        self.__doc__ = steps.__doc__

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: Bound[Sync], owner: type) -> T: ...
    @overload
    def __get__(self, instance: Bound[Async], owner: type) -> Coroutine[Any, Any, T]: ...
    def __get__(self, instance: Any, owner: type) -> Any:
        return self if instance is None else instance._mode.run(self.steps(instance))

    def __set__(self, instance: object, value: T) -> None:
        raise AttributeError(f"{self.steps.__name__} follows the log, and cannot be set")
