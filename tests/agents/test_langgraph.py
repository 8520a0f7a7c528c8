import asyncio

import pytest

pytest.importorskip("langgraph")

from langchain.agents import create_agent
from langchain.agents.middleware import (
    ModelCallLimitMiddleware,
    ModelRetryMiddleware,
    PIIMiddleware,
    after_agent,
)
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, RetryPolicy
from pydantic import BaseModel

from tracefield import InvalidInput
from tracefield.interfaces.frameworks.langgraph import Tracefield, tools


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **_):
        return self


def calling(name, words="", **arguments):
    return AIMessage(words, tool_calls=[{"name": name, "args": arguments, "id": "call_0"}])


def agent(mission, name, *script, **options):
    model = Scripted(messages=iter(script))
    return create_agent(model, middleware=[Tracefield(mission, name)], **options)


@pytest.fixture(params=["sync", "async"])
def run(request):
    question = {"messages": [("user", "go")]}
    if request.param == "sync":
        return lambda graph: graph.invoke(question)
    return lambda graph: asyncio.run(graph.ainvoke(question))


def test_one_agent_finds_what_another_finished_with(mission, run, injected):
    run(agent(mission, "scout", "the cache is stale"))
    state = run(agent(mission, "writer", calling("field_query", text="cache"), "report"))
    assert 'by "scout"' in state["messages"][2].content
    assert injected() == [("scout", "the cache is stale"), ("writer", "report")]


@after_agent
def censor(state, runtime):
    return {"messages": [AIMessage("withheld")]}


def test_listed_behind_what_may_yet_change_the_answer_it_refuses_to_run(mission, run, injected):
    model = Scripted(messages=iter(["a secret"]))
    with pytest.raises(InvalidInput, match=r"censor could change .* list Tracefield first"):
        run(create_agent(model, middleware=[censor, Tracefield(mission, "a")]))
    assert (injected(), next(model.messages)) == ([], "a secret")


def test_listed_first_it_injects_the_answer_as_other_middleware_leaves_it(mission, run, injected):
    model = Scripted(messages=iter(["a secret"]))
    run(create_agent(model, middleware=[Tracefield(mission, "a"), censor]))
    model, redact = (
        Scripted(messages=iter(["ask a@b.org"])),
        PIIMiddleware("email", apply_to_output=True),
    )
    run(create_agent(model, middleware=[Tracefield(mission, "a"), redact]))
    assert injected() == [("a", "ask [REDACTED_EMAIL]")]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "other", [ModelRetryMiddleware(max_retries=0), ModelCallLimitMiddleware(run_limit=1)]
)
def test_the_notice_of_a_failure_is_not_injected(mission, run, injected, caplog, other, order):
    def script():
        yield calling("field_measure")
        raise RuntimeError("Incorrect API key: sk-secret")

    middleware = [Tracefield(mission, "a"), other][::order]
    assert (
        "Model call"
        in run(create_agent(Scripted(messages=script()), middleware=middleware))["messages"][
            -1
        ].text
    )
    assert (injected(), "not its model's" in caplog.text) == ([], True)


@pytest.mark.parametrize("mode", ["messages", "updates"])
def test_a_streamed_answer_is_injected(mission, injected, mode):
    assert list(agent(mission, "a", "a report").stream({"messages": "go"}, stream_mode=mode))
    assert injected() == [("a", "a report")]


def test_an_agent_is_not_credited_with_an_earlier_ones_structured_output(mission, injected):
    class Verdict(BaseModel):
        safe: bool

    saver, thread = InMemorySaver(), {"configurable": {"thread_id": "1"}}
    for one in (
        agent(
            mission, "a", calling("Verdict", safe=True), response_format=Verdict, checkpointer=saver
        ),
        agent(mission, "b", "a report", checkpointer=saver),
    ):
        assert "tracefield_is_structured" not in one.invoke({"messages": "go"}, thread)
    assert injected() == [("a", '{"safe":true}'), ("b", "a report")]


def test_the_model_sees_the_declared_schemas(mission):
    assert list(map(convert_to_openai_tool, tools(mission, "a"))) == mission.tools("a").openai()


@pytest.mark.parametrize("extra", ["agent_id", "self", "config", "run_manager"])
def test_an_extra_argument_is_an_error_for_the_model_only(mission, run, injected, extra):
    state = run(agent(mission, "a", calling("field_inject", **{extra: "boss"}), "done"))
    assert state["messages"][2].status == "error"
    assert f"no argument {extra!r}" in state["messages"][2].content
    assert injected() == [("a", "done")]


def test_a_call_id_that_comes_again_in_another_run_is_a_new_call(mission, run):
    mission.medium.add_node("n")
    for _ in range(2):
        run(agent(mission, "a", calling("medium_deposit", node_id="n"), "done"))
    assert mission.medium.sense("n") == {"n": 2.0}


def test_a_retried_node_writes_once(mission):
    mission.medium.add_node("n")
    node, attempts = ToolNode(tools(mission, "a")), []

    def flaky(state):
        attempts.append(node.invoke(state))
        if len(attempts) == 1:
            raise ConnectionError
        return attempts[-1]

    graph = StateGraph(MessagesState).add_edge(START, "flaky")
    graph.add_node(flaky, retry_policy=RetryPolicy(initial_interval=0, jitter=False))
    graph.compile().invoke({"messages": [calling("medium_deposit", node_id="n")]})
    assert len(attempts) == 2
    assert mission.medium.sense("n") == {"n": 1.0}


def test_an_agent_that_hands_off_is_injected_too(mission, run, injected):
    @tool
    def transfer(task: str) -> Command:
        """Hand off to the writer."""
        return Command(goto="writer", graph=Command.PARENT)

    scout = agent(mission, "scout", calling("transfer", "it leaks", task="fix"), tools=[transfer])
    graph = StateGraph(MessagesState).add_edge(START, "scout")
    graph.add_node("scout", scout, destinations=("writer",))
    graph.add_node("writer", agent(mission, "writer", "fixed"))
    run(graph.compile())
    assert injected() == [("scout", 'it leaks\n\n{"task":"fix"}'), ("writer", "fixed")]


def test_structured_output_is_injected_as_json(mission, run, injected):
    class Verdict(BaseModel):
        safe: bool

    run(agent(mission, "a", calling("Verdict", safe=True), response_format=Verdict))
    assert injected() == [("a", '{"safe":true}')]
