"""LangGraph and LangChain: `create_agent(model, middleware=[Tracefield(mission, "name")])`."""

import re
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, Any, NotRequired

from langchain.agents.middleware import (
    AgentMiddleware,
    AgentState,
    ExtendedModelResponse,
    ModelResponse,
    ToolCallRequest,
)
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage
from langchain_core.runnables import ensure_config
from langchain_core.tools import BaseTool, ToolException
from langchain_core.utils.utils import LC_AUTO_PREFIX, LC_ID_PREFIX
from langgraph.types import Command

from tracefield.core.errors import InvalidInput
from tracefield.interfaces.frameworks.outbox import Outbox, handed_over, logger
from tracefield.tools.calling import ToolResult

if TYPE_CHECKING:
    from tracefield.client.mission import Mission

_AFTER_AGENT = re.compile(r"branch:to:(.+)\.after_agent")


class _Tool(BaseTool):
    toolset: Any

    def _to_args_and_kwargs(
        self, tool_input: Any, tool_call_id: str | None
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        # This names the graph's task: the same when a node is retried or resumed, new in each run.
        run_id = ensure_config().get("metadata", {}).get("langgraph_checkpoint_ns")
        return (self.name, tool_input, tool_call_id, run_id), {}

    def _run(self, *call: Any) -> str:
        return _content(self.toolset.call_blocking(*call))

    async def _arun(self, *call: Any) -> str:
        return _content(await self.toolset.call_async(*call))


def tools(mission: "Mission[Any]", agent_id: str, **options: Any) -> list[BaseTool]:
    """The tools alone, as for a `ToolNode`. `options` are those of `mission.tools`."""
    toolset = mission.tools(agent_id, **options)
    return [
        _Tool(
            name=tool.name,
            description=tool.description,
            args_schema=tool.schema(),
            handle_tool_error=True,
            toolset=toolset,
        )
        for tool in toolset.declared.values()
    ]


class _State(AgentState[Any]):
    # Whether `structured_response` is this agent's, and not left by an earlier one on its thread.
    tracefield_is_structured: NotRequired[Annotated[bool, PrivateStateAttr]]


class Tracefield(AgentMiddleware[Any, Any]):
    """Gives an agent the tools, and injects its output when it finishes or hands off."""

    state_schema = _State

    def __init__(self, mission: "Mission[Any]", agent_id: str, **options: Any) -> None:
        self.tools = tools(mission, agent_id, **options)
        self.outbox = Outbox(mission)
        self._agent_id = agent_id

    def wrap_model_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        self._check_order()
        return _noted(handler(request))

    async def awrap_model_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        self._check_order()
        return _noted(await handler(request))

    def after_agent(self, state: Any, runtime: Any) -> None:
        self.outbox.share(self._agent_id, _final_output(state, self._agent_id))

    async def aafter_agent(self, state: Any, runtime: Any) -> None:
        await self.outbox.share_async(self._agent_id, _final_output(state, self._agent_id))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[Any], Any]) -> Any:
        result = handler(request)
        self.outbox.share(self._agent_id, _handoff_output(request, result))
        return result

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[Any], Awaitable[Any]]
    ) -> Any:
        result = await handler(request)
        await self.outbox.share_async(self._agent_id, _handoff_output(request, result))
        return result

    def _check_order(self) -> None:
        """LangChain calls `after_agent` from last to first, and a later call may be a guard's."""
        names = _middleware_with_after_agent()
        if self.name in names[1:]:
            raise InvalidInput(
                f"{names[0]} could change an answer after {self.name} has shared it; list "
                f"{self.name} first in `middleware`"
            )


def _middleware_with_after_agent() -> list[str]:
    """In the order listed. No public call shows a node its graph, but its channels are named."""
    read = ensure_config()["configurable"].get("__pregel_read")
    channels = next((one for one in getattr(read, "args", ()) if isinstance(one, dict)), {})
    return [found[1] for name in channels if (found := _AFTER_AGENT.fullmatch(name))]


def _content(result: ToolResult) -> str:
    if result.is_error:
        raise ToolException(str(result))
    return str(result)


def _noted(response: ModelResponse[Any]) -> ExtendedModelResponse[Any]:
    update = {"tracefield_is_structured": response.structured_response is not None}
    return ExtendedModelResponse(response, Command(update=update))


def _final_output(state: Any, agent_id: str) -> object:
    said = _latest_message(state)
    if said is None or not _is_by_a_model(said):
        logger.warning("The last message of %r is not its model's, so it is not shared.", agent_id)
        return None
    if state.get("tracefield_is_structured"):
        return state["structured_response"]
    # A tool's message is last if that tool returns directly.
    last = state["messages"][-1]
    return last.text if last.type in ("ai", "tool") else None


def _is_by_a_model(message: AIMessage) -> bool:
    """A model replaces the id that a message is born with. Middleware leaves it."""
    id = message.id or LC_AUTO_PREFIX
    return id.startswith(LC_ID_PREFIX) or not id.startswith(LC_AUTO_PREFIX)


def _handoff_output(request: ToolCallRequest, result: object) -> str | None:
    """A tool that jumps to the parent graph ends the agent, and `after_agent` never runs."""
    results = result if isinstance(result, list) else [result]
    if not any(isinstance(one, Command) and one.graph == Command.PARENT for one in results):
        return None
    said = _latest_message(request.state)
    return handed_over(said.text if said else None, request.tool_call["args"])


def _latest_message(state: Any) -> AIMessage | None:
    return next((one for one in reversed(state["messages"]) if isinstance(one, AIMessage)), None)
