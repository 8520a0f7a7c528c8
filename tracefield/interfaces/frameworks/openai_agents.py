"""The OpenAI Agents SDK: `Agent(tools=tools(mission))`, and `hooks=Tracefield(mission)` on a run.

An agent's id in the mission is its `name`.
"""

import asyncio
import uuid
import weakref
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from agents import (
    Agent,
    FunctionTool,
    Handoff,
    ItemHelpers,
    ModelResponse,
    RunContextWrapper,
    RunHooks,
    Tool,
)
from agents.run_internal import guardrails
from agents.tool_context import ToolContext

from tracefield.core.errors import InvalidInput
from tracefield.interfaces.frameworks.outbox import Outbox, handed_over
from tracefield.tools.toolset import Options, Toolset

if TYPE_CHECKING:
    from tracefield.client.mission import Mission


# A context's id and an agent's name. An agent that is a tool may run several times at once.
_Speaker = tuple[int, str]


@dataclass
class _Run:
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    # An agent's latest words and the arguments of its handoff: `on_handoff` is told neither.
    said: dict[_Speaker, str] = field(default_factory=dict)
    handoff_arguments: dict[_Speaker, str] = field(default_factory=dict)


_runs: dict[int, _Run] = {}


def _run_of(context: RunContextWrapper[Any]) -> _Run:
    """A run has no id, but all its contexts share one usage object, which ends with it."""
    key = id(context.usage)
    if key not in _runs:
        _runs[key] = _Run()
        weakref.finalize(context.usage, _runs.pop, key, None)
    return _runs[key]


def tools(mission: "Mission[Any]", **options: Any) -> list[Tool]:
    """One list serves every agent. `options` are those of `mission.tools`."""
    checked = Options(**options)

    async def invoke(context: ToolContext[Any], arguments: str) -> str:
        if context.agent is None:
            raise InvalidInput(f"{context.tool_name} needs an agent; call it through a Runner")
        toolset = Toolset(mission, context.agent.name, checked)
        call = context.tool_name, arguments, context.tool_call_id, _run_of(context).id
        return str(await toolset.call_async(*call))

    return [
        FunctionTool(tool.name, tool.description, tool.schema(), invoke, strict_json_schema=False)
        for tool in checked.tools.values()
    ]


class Tracefield(RunHooks[Any]):
    """Injects each agent's output when it finishes or hands off."""

    def __init__(self, mission: "Mission[Any]") -> None:
        self.outbox = Outbox(mission)

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        run, speaker = _run_of(context), (id(context), agent.name)
        if text := "\n\n".join(filter(None, map(ItemHelpers.extract_text, response.output))):
            run.said[speaker] = text
        handoffs = {one.tool_name for one in agent.handoffs if isinstance(one, Handoff)}
        for item in response.output:
            if item.type == "function_call" and item.name in handoffs and item.arguments != "{}":
                run.handoff_arguments[speaker] = item.arguments

    async def on_handoff(
        self, context: RunContextWrapper[Any], from_agent: Agent[Any], to_agent: Agent[Any]
    ) -> None:
        run, speaker = _run_of(context), (id(context), from_agent.name)
        output = handed_over(run.said.pop(speaker, None), run.handoff_arguments.pop(speaker, None))
        await self._share(from_agent.name, output)

    async def on_agent_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], output: Any
    ) -> None:
        # The SDK asks the guardrails only after this hook, when a blocked output would be shared.
        for guardrail in agent.output_guardrails:
            if (await guardrail.run(context, agent, output)).output.tripwire_triggered:
                return
        await self._share(agent.name, output)

    async def _share(self, name: str, output: object) -> None:
        # Input guardrails run beside the first turn, and no public hook waits for their verdict.
        gate = guardrails._input_guardrail_tool_gate.get()
        if gate is not None and gate.task is not None:
            await asyncio.wait([gate.task])
            if gate.task.cancelled() or gate.task.exception() or gate.rejection:
                return
        await self.outbox.share_async(name, output)
