import asyncio
import gc

import pytest

pytest.importorskip("agents.testing")

from agents import (
    Agent,
    GuardrailFunctionOutput,
    InputGuardrail,
    InputGuardrailTripwireTriggered,
    OutputGuardrail,
    OutputGuardrailTripwireTriggered,
    Runner,
    handoff,
)
from agents.testing import ScriptedModel, assistant_message, function_call
from pydantic import BaseModel

from tracefield.interfaces.frameworks import openai_agents
from tracefield.interfaces.frameworks.openai_agents import Tracefield, tools


class Note(BaseModel):
    reason: str


def calling(name, **arguments):
    return function_call(name, arguments, call_id=f"call_{name}")


def agent(mission, name, *script, **options):
    return Agent(name=name, model=ScriptedModel(script), tools=tools(mission), **options)


def run(mission, first):
    result = asyncio.run(Runner.run(first, "go", hooks=Tracefield(mission)))
    return [item.output for item in result.new_items if item.type == "tool_call_output_item"]


def test_the_next_agent_finds_what_was_said_at_a_handoff(mission, injected):
    script = [calling("field_query", text="cache")], [assistant_message("report")]
    writer = agent(mission, "writer", *script)
    leaving = [assistant_message("the cache is stale"), calling("transfer_to_writer")]
    (found,) = run(mission, agent(mission, "scout", leaving, handoffs=[writer]))
    assert 'by "scout"' in found
    assert injected() == [("scout", "the cache is stale"), ("writer", "report")]
    assert [e.agent_id for e in mission.events() if e.kind == "query"] == ["writer"]


def test_earlier_words_and_the_handoffs_arguments_are_injected(mission, injected):
    writer = agent(mission, "writer", [assistant_message('{"reason": "ok"}')], output_type=Note)
    script = (
        [assistant_message("it leaks"), calling("field_measure")],
        [calling("transfer_to_writer", reason="fix")],
    )
    to_writer = handoff(writer, on_handoff=lambda context, note: None, input_type=Note)
    run(mission, agent(mission, "scout", *script, handoffs=[to_writer]))
    assert injected() == [("scout", 'it leaks\n\n{"reason":"fix"}'), ("writer", '{"reason":"ok"}')]


def test_a_silent_handoff_injects_nothing(mission, injected):
    writer = agent(mission, "writer", [assistant_message("report")])
    run(mission, agent(mission, "router", [calling("transfer_to_writer")], handoffs=[writer]))
    assert injected() == [("writer", "report")]


def test_the_model_cannot_choose_its_agent(mission, injected):
    script = [calling("field_inject", text="x", agent_id="boss")], [assistant_message("done")]
    (error,) = run(mission, agent(mission, "a", *script))
    assert "no argument 'agent_id'" in error
    assert injected() == [("a", "done")]


def test_a_call_id_that_comes_again_in_another_run_is_a_new_call(mission):
    mission.medium.add_node("n")
    for _ in range(2):
        script = [calling("medium_deposit", node_id="n")], [assistant_message("done")]
        run(mission, agent(mission, "a", *script))
    assert mission.medium.sense("n") == {"n": 2.0}
    gc.collect()
    assert openai_agents._runs == {}


def test_an_output_that_a_guardrail_blocks_is_not_injected(mission, injected):
    rules = [OutputGuardrail(lambda _, __, text: GuardrailFunctionOutput(None, "secret" in text))]
    with pytest.raises(OutputGuardrailTripwireTriggered):
        run(mission, agent(mission, "a", [assistant_message("a secret")], output_guardrails=rules))
    run(mission, agent(mission, "a", [assistant_message("a report")], output_guardrails=rules))
    assert injected() == [("a", "a report")]


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("hands_off", [False, True])
def test_nothing_is_injected_before_a_slow_input_guardrail_has_passed(
    mission, injected, streams, hands_off
):
    async def check(context, agent, input):
        await asyncio.sleep(0.3)
        return GuardrailFunctionOutput(None, "jailbreak" in str(input))

    async def answer(question):
        said = [assistant_message(question)] + [calling("transfer_to_b")] * hands_off
        others = [agent(mission, "b", [assistant_message(question)])]
        first = agent(mission, "a", said, input_guardrails=[InputGuardrail(check)], handoffs=others)
        if not streams:
            return await Runner.run(first, question, hooks=Tracefield(mission))
        result = Runner.run_streamed(first, question, hooks=Tracefield(mission))
        return [event async for event in result.stream_events()]

    with pytest.raises(InputGuardrailTripwireTriggered):
        asyncio.run(answer("a jailbreak"))
    assert injected() == []
    asyncio.run(answer("a question"))
    assert injected()[0] == ("a", "a question")


def test_two_runs_of_one_agent_at_once_each_hand_their_words_over(mission, injected):
    leaving = [[assistant_message(text), calling("transfer_to_b")] for text in ("one", "two")]
    last = agent(mission, "b", *[[assistant_message("done")]] * 2)
    helper = agent(mission, "a", *leaving, handoffs=[last])
    asking = [function_call("ask", {"input": "go"}, call_id=id) for id in "xy"]
    tool = helper.as_tool("ask", "Ask.", hooks=Tracefield(mission))
    run(
        mission,
        Agent("boss", model=ScriptedModel([asking, [assistant_message("end")]]), tools=[tool]),
    )
    assert {text for name, text in injected() if name == "a"} == {"one", "two"}


def test_a_streamed_run_is_injected(mission, injected):
    writer = agent(mission, "writer", [assistant_message("report")])
    leaving = [assistant_message("it leaks"), calling("transfer_to_writer")]
    scout = agent(mission, "scout", leaving, handoffs=[writer])

    async def stream():
        async for _ in Runner.run_streamed(scout, "go", hooks=Tracefield(mission)).stream_events():
            pass

    asyncio.run(stream())
    assert injected() == [("scout", "it leaks"), ("writer", "report")]
