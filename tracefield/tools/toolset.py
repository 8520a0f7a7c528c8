"""The tools of one agent on one mission."""

import asyncio
import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from tracefield.core import checks, limits
from tracefield.core.errors import InvalidInput, NotFound
from tracefield.tools import briefing
from tracefield.tools.calling import RETRY_NOTE_TOKENS, Arguments, CallId, ToolResult, respond
from tracefield.tools.catalogue import TOOLS
from tracefield.tools.declaring import Binding, Tool
from tracefield.transport.modes import Async, Bound, Mode, Sync, operation
from tracefield.transport.steps import Steps

if TYPE_CHECKING:
    from tracefield.client.mission import Mission

T = TypeVar("T")

# Room for one whole passage, and for saying what was left out.
FEWEST_TOKENS = 500
# A model's turn is slow, so its claims last longer than a program's.
DEFAULT_TTL_SECONDS = 600.0


class Options:
    """What a host may choose for its agent's tools, checked."""

    def __init__(
        self,
        max_tokens: int = briefing.DEFAULT_TOKENS,
        ttl: float = DEFAULT_TTL_SECONDS,
        only: Iterable[str] | None = None,
    ) -> None:
        self.max_tokens = briefing.check_budget(max_tokens, FEWEST_TOKENS)
        self.ttl_seconds = checks.number("ttl", ttl, 0, limits.TTL_SECONDS, above=True)
        self.tools = chosen_tools(only)


class Toolset(Bound[Mode]):
    """Iterate it for plain functions, or take one by name. On an async mission they are async."""

    def __init__(self, mission: "Mission[Mode]", agent_id: str, options: Options) -> None:
        self._mode: Mode = mission._mode
        self.agent_id = checks.name("agent_id", agent_id)
        self.declared = options.tools
        room = options.max_tokens - RETRY_NOTE_TOKENS
        self._bound = Binding(mission, self.agent_id, room, options.ttl_seconds)

    def __repr__(self) -> str:
        return f"Toolset(mission={self._bound.mission.id!r}, agent_id={self.agent_id!r})"

    def __iter__(self) -> Iterator[Callable[..., Any]]:
        return map(self._function, self.declared.values())

    def __len__(self) -> int:
        return len(self.declared)

    def __getitem__(self, name: str) -> Callable[..., Any]:
        if name not in self.declared:
            raise NotFound(f"no tool {checks.shown(name)}; use one of {', '.join(self.declared)}")
        return self._function(self.declared[name])

    @operation
    def call(
        self,
        name: str,
        arguments: Arguments = None,
        call_id: CallId = None,
        run_id: str | None = None,
    ) -> Steps[ToolResult]:
        """Answer a model's call, whose `arguments` are a dict or JSON. Errors come back as text.

        The same call with the same `call_id` and `run_id` is a retry, and writes nothing more.
        """
        return respond(self.declared, self._bound, name, arguments, call_id, run_id)

    def call_blocking(
        self, name: str, arguments: Arguments, call_id: CallId = None, run_id: str | None = None
    ) -> ToolResult:
        """`call` for a sync host, whatever the mission's mode."""
        return Sync().run(Toolset.call.steps(self, name, arguments, call_id, run_id))

    async def call_async(
        self, name: str, arguments: Arguments, call_id: CallId = None, run_id: str | None = None
    ) -> ToolResult:
        """`call` for an async host, whatever the mission's mode."""
        steps = Toolset.call.steps(self, name, arguments, call_id, run_id)
        return await run_async(self._mode, steps)

    def openai(self) -> list[dict[str, Any]]:
        """The `tools` of OpenAI's Chat Completions API."""
        return [{"type": "function", "function": tool} for tool in self._described("parameters")]

    def openai_responses(self) -> list[dict[str, Any]]:
        """The `tools` of OpenAI's Responses API."""
        described = self._described("parameters")
        return [{"type": "function", **tool, "strict": False} for tool in described]

    def anthropic(self) -> list[dict[str, Any]]:
        """The `tools` of Anthropic's Messages API."""
        return self._described("input_schema")

    def _described(self, schema_field: str) -> list[dict[str, Any]]:
        return [
            {"name": tool.name, "description": tool.description, schema_field: tool.schema()}
            for tool in self.declared.values()
        ]

    def _function(self, tool: Tool) -> Callable[..., Any]:
        """A real function with a real signature, for hosts that build schemas by inspection."""
        signature = inspect.Signature(list(tool.parameters.values()), return_annotation=str)

        def steps(*values: Any, **named: Any) -> Steps[ToolResult]:
            positional = signature.bind_partial(*values).arguments
            return Toolset.call.steps(self, tool.name, dict(**positional, **named))

        function: Any = self._mode.bind(steps)
        function.__name__ = function.__qualname__ = tool.name
        function.__doc__, function.__signature__ = tool.description, signature
        function.__annotations__ = {
            **{name: parameter.annotation for name, parameter in tool.parameters.items()},
            "return": str,
        }
        plain: Callable[..., Any] = function
        return plain


def chosen_tools(only: Iterable[str] | None) -> dict[str, Tool]:
    """Each of `only` is a tool's name, or a family: "field", "medium" or "claim"."""
    if only is None:
        return dict(TOOLS)
    wanted = checks.names("only", only)
    families = {name: name.partition("_")[0] for name in TOOLS}
    for word in wanted:
        if word not in TOOLS and word not in families.values():
            raise InvalidInput(
                f"no tool {checks.shown(word)}; give field, medium, claim, or {', '.join(TOOLS)}"
            )
    return {name: tool for name, tool in TOOLS.items() if {name, families[name]} & set(wanted)}


async def run_async(mode: Sync | Async, steps: Steps[T]) -> T:
    """A sync client's steps go to a thread, since its `close` cannot close async connections."""
    if isinstance(mode, Async):
        return await mode.run(steps)
    return await asyncio.to_thread(mode.run, steps)
