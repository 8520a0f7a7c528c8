import asyncio
import dataclasses

import pytest

pytest.importorskip("pydantic_ai")

from pydantic import BaseModel
from pydantic_ai import Agent, DeferredToolRequests, ModelResponse, TextPart, Tool, ToolCallPart
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.test import TestModel as FakeModel

from tracefield.interfaces.frameworks.pydantic_ai import Tracefield


def calling(name, **arguments):
    return ToolCallPart(name, arguments, tool_call_id="call_0")


def agent(mission, name, *script, **options):
    parts = iter(TextPart(step) if isinstance(step, str) else step for step in script)
    model = FunctionModel(lambda messages, info: ModelResponse([next(parts)]))
    return Agent(model, capabilities=[Tracefield(mission, name)], **options)


def run(agent):
    parts = [p for message in asyncio.run(agent.run("go")).all_messages() for p in message.parts]
    return [part.content for part in parts if part.part_kind == "tool-return"]


def test_one_agent_finds_what_another_finished_with(mission, injected):
    run(agent(mission, "scout", "the cache is stale"))
    (found,) = run(agent(mission, "writer", calling("field_query", text="cache"), "report"))
    assert 'by "scout"' in found
    assert injected() == [("scout", "the cache is stale"), ("writer", "report")]


def test_an_output_is_injected_as_the_other_capabilities_leave_it(mission, injected):
    class Censor(AbstractCapability):
        async def after_run(self, ctx, *, result):
            return dataclasses.replace(result, output="withheld")

    model = FakeModel(call_tools=[], custom_output_text="a secret")
    run(Agent(model, capabilities=[Censor(), Tracefield(mission, "a")]))
    assert injected() == [("a", "withheld")]


def test_every_tool_can_be_called_from_its_schema_and_output_is_json(mission, injected):
    class Verdict(BaseModel):
        safe: bool

    results = run(Agent(FakeModel(), output_type=Verdict, capabilities=[Tracefield(mission, "a")]))
    assert len(results) > len(mission.tools("a"))
    assert injected()[-1] == ("a", '{"safe":false}')


def test_errors_never_end_the_run_or_change_the_agent(mission, injected):
    wrong = [
        calling("field_inject", **{extra: "boss"}) for extra in ("agent_id", "self", "context")
    ]
    errors = run(agent(mission, "a", *wrong, "done"))
    assert ["has no argument" in error for error in errors] == [True] * 3
    assert injected() == [("a", "done")]


def test_a_call_id_that_comes_again_in_another_run_is_a_new_call(mission):
    mission.medium.add_node("n")
    for _ in range(2):
        run(agent(mission, "a", calling("medium_deposit", node_id="n"), "done"))
    assert mission.medium.sense("n") == {"n": 2.0}


def test_both_sides_of_a_delegation_are_injected(mission, injected):
    async def ask_scout() -> str:
        return (await agent(mission, "scout", "it leaks").run("look")).output

    run(agent(mission, "lead", calling("ask_scout"), "fix it", tools=[ask_scout]))
    assert injected() == [("scout", "it leaks"), ("lead", "fix it")]


def test_a_run_that_waits_for_approval_injects_nothing(mission, injected):
    deploy = Tool(lambda: "ok", name="deploy", requires_approval=True)
    outputs = [str, DeferredToolRequests]
    run(agent(mission, "a", calling("deploy"), tools=[deploy], output_type=outputs))
    assert injected() == []
