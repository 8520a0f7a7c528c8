"""Pydantic AI: `Agent(model, capabilities=[Tracefield(mission, "name")])`."""

from typing import TYPE_CHECKING, Any

from pydantic_ai import (
    AgentRunResult,
    BinaryContent,
    DeferredToolRequests,
    FunctionToolset,
    RunContext,
    Tool,
)
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import ToolFailed

from tracefield.interfaces.frameworks.outbox import Outbox

if TYPE_CHECKING:
    from tracefield.client.mission import Mission


class Tracefield(AbstractCapability[Any]):
    """Gives an agent the tools, and injects the output of each of its runs.

    `options` are those of `mission.tools`.
    """

    def __init__(self, mission: "Mission[Any]", agent_id: str, **options: Any) -> None:
        self._toolset = mission.tools(agent_id, **options)
        self.outbox = Outbox(mission)

    @classmethod
    def get_serialization_name(cls) -> None:
        """An agent's spec file cannot hold an open mission."""

    def get_ordering(self) -> CapabilityOrdering:
        """So that it sees an output only after every other capability has changed or refused it."""
        return CapabilityOrdering(position="outermost")

    def get_toolset(self) -> FunctionToolset[Any]:
        return FunctionToolset(
            [
                Tool.from_schema(
                    self._call, tool.name, tool.description, tool.schema(), takes_ctx=True
                )
                for tool in self._toolset.declared.values()
            ]
        )

    async def after_run(
        self, ctx: RunContext[Any], *, result: AgentRunResult[Any]
    ) -> AgentRunResult[Any]:
        # A run that stops for an approval has not finished, and an image has no words.
        if not isinstance(result.output, DeferredToolRequests | BinaryContent):
            await self.outbox.share_async(self._toolset.agent_id, result.output)
        return result

    async def _call(self, context: RunContext[Any], /, **arguments: Any) -> str:
        result = await self._toolset.call_async(
            context.tool_name or "", arguments, context.tool_call_id, context.run_id
        )
        if result.is_error:
            # Not ModelRetry, which ends the run once a tool's retries are spent.
            raise ToolFailed(str(result))
        return str(result)
