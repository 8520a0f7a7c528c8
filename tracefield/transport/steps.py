"""The three things that an operation can ask for. Each `yield` receives the result."""

import threading
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from tracefield.transport.links import Link

T = TypeVar("T")
Argument = bytes | str | int | float
Node = tuple[str, int]  # A host and a port.


@dataclass(slots=True)
class Command:
    """One Redis command, with its reply in RESP2's shapes. It must be safe to send twice."""

    link: "Link"
    arguments: tuple[Argument, ...]
    # How long the server may hold the command before it answers, as for XREAD BLOCK.
    block_seconds: float = 0.0
    # In a cluster: where to send it, and whether to a node that is still importing its slot.
    node: Node | None = None
    asking: bool = False


@dataclass(slots=True)
class Work:
    """Computing or blocking, under `lock` if one is given.

    The async mode moves it to a thread unless the lock is free and `is_quick` says that it takes
    well under a millisecond. Work that `is_brief` takes a few at most.
    """

    run: Callable[[], Any]
    lock: "threading.Lock | None" = None
    is_quick: Callable[[], bool] | None = None
    is_brief: bool = False

    def __call__(self) -> Any:
        if self.lock is None:
            return self.run()
        with self.lock:
            return self.run()


@dataclass(slots=True)
class Pause:
    seconds: float


Request = Command | Work | Pause
Steps = Generator[Request, Any, T]


def work(run: Callable[[], T], *, quick: bool = False, brief: bool = False) -> Steps[T]:
    """Run a function that, unless `quick`, is too slow for an event loop."""
    result: T = run() if quick else (yield Work(run, is_brief=brief))
    return result


def ready(value: T) -> Steps[T]:
    """Steps that need nothing."""
    yield from ()
    return value
