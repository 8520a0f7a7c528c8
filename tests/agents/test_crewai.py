import asyncio
import json

import pydantic
import pytest

pytest.importorskip("crewai")

from crewai import Agent, BaseLLM, Crew, Process, Task
from crewai.events import crewai_event_bus
from crewai.tools import tool
from crewai.utilities.agent_utils import convert_tools_to_openai_schema

from tracefield.interfaces.frameworks.crewai import Tracefield, tools

ASKING = "delegate_work_to_coworker", {"task": "look", "context": "c", "coworker": "scout"}


class Scripted(BaseLLM):
    script: list
    native: bool = False
    seen: list

    def call(self, messages, *_, **__):
        self.seen.append("\n".join(str(message["content"]) for message in messages))
        step = self.script.pop(0)
        if isinstance(step, pydantic.BaseModel):
            return step
        if isinstance(step, str):
            return step if self.native else f"Thought: done\nFinal Answer: {step}"
        name, arguments = step[0], json.dumps(step[1])
        if self.native:
            return [
                {"id": "0", "type": "function", "function": {"name": name, "arguments": arguments}}
            ]
        return f"Thought: look\nAction: {name}\nAction Input: {arguments}"

    async def acall(self, *arguments, **options):
        return self.call(*arguments, **options)

    def supports_function_calling(self):
        return self.native


@pytest.fixture(params=[False, True], ids=["text", "native"])
def agent(request, mission):
    def make(role, *script, **options):
        llm = Scripted(model="scripted", script=list(script), native=request.param, seen=[])
        equipped = tools(mission, role)
        return Agent(role=role, goal="g", backstory="b", llm=llm, tools=equipped, **options)

    return make


def task_for(agent, **options):
    return Task(description="go", expected_output="text", agent=agent, **options)


def crew_for(mission, task, *coworkers, **options):
    agents = [task.agent, *coworkers] if task.agent else list(coworkers)
    callback = mission and Tracefield(mission)
    return Crew(agents=agents, tasks=[task], task_callback=callback, **options)


def texts(mission):
    crewai_event_bus.flush()
    return [event.data.get("text") for event in mission.events() if event.kind == "inject"]


def no_secrets(output):
    return (False, "it has a secret") if "secret" in output.raw else (True, output.raw)


def run(mission, *agents, coworkers=(), **options):
    tasks = [task_for(agent) for agent in agents]
    callback = Tracefield(mission)
    Crew(agents=[*agents, *coworkers], tasks=tasks, task_callback=callback, **options).kickoff()


def test_one_agent_finds_what_another_finished_with(mission, agent, injected):
    writer = agent("writer", ("field_query", {"text": "cache"}), "report")
    run(mission, agent("scout\n", "the cache is stale"), writer)
    assert 'by "scout"' in writer.llm.seen[-1]
    assert injected() == [("scout", "the cache is stale"), ("writer", "report")]


def test_results_are_never_served_from_the_crews_cache(mission, agent):
    first, second = (agent(role, ("field_measure", {}), role) for role in ("a", "b"))
    run(mission, first, second, cache=True)
    assert "1 finding:" in first.llm.seen[-1]
    assert "2 findings:" in second.llm.seen[-1]


def test_bad_input_gets_the_usual_error_and_the_agent_stays_bound(mission, agent, injected):
    script = ("field_inject", {"text": 5}), ("field_inject", {"text": "x", "agent_id": "boss"})
    worker = agent("a", *script, "done")
    run(mission, worker)
    assert "text must be a string, not 5" in worker.llm.seen[1]
    assert injected() == [("a", "x"), ("a", "done")]


def test_both_sides_of_a_delegation_are_injected(mission, agent, injected):
    scout = agent("scout", "it leaks")
    run(mission, agent("lead", ASKING, "fix it", allow_delegation=True), coworkers=[scout])
    assert sorted(injected()) == [("lead", "fix it"), ("scout", "it leaks")]


def test_a_strict_schema_lets_optional_arguments_be_null(mission):
    (schema,), *_ = convert_tools_to_openai_schema(tools(mission, "a", only="field_inject"))
    properties = schema["function"]["parameters"]["properties"]
    assert properties["text"]["type"] == "string"
    assert {"type": "null"} in properties["supersedes"]["anyOf"]


@pytest.mark.parametrize("is_copied", [False, True])
def test_a_reused_task_writes_only_to_the_mission_of_the_crew_that_runs_it(
    client, mission, agent, is_copied
):
    other = client.start("another goal")
    crew = crew_for(mission, task_for(agent("a", "first", "second", "third")))
    crew.kickoff()
    (task,) = (crew.copy() if is_copied else crew).tasks
    crew_for(other, task).kickoff()
    crew_for(None, task).kickoff()
    assert (texts(mission), texts(other)) == (["first"], ["second"])


def test_a_task_replayed_by_another_crew_writes_only_to_that_crews_mission(client, mission, agent):
    other, task = client.start("another goal"), task_for(agent("a", "first", "second"))
    first = crew_for(mission, task)
    first.kickoff()
    crew_for(other, task).replay(str(task.id))
    assert (texts(mission), texts(other)) == (["first"], ["second"])


def test_a_task_keeps_a_hook_of_its_own_that_was_also_its_crews(mission, agent):
    hook = Tracefield(mission)
    task = task_for(agent("a", "first", "second"), callback=hook)
    Crew(agents=[task.agent], tasks=[task], task_callback=hook).kickoff()
    crew_for(None, task).kickoff()
    assert texts(mission) == ["first", "second"]


def test_a_tasks_own_callback_stays_whichever_crew_runs_it(client, mission, agent):
    other = client.start("another goal")
    task = task_for(agent("a", "first", "second"), callback=Tracefield(mission))
    crew_for(other, task).kickoff()
    crew_for(None, task).kickoff()
    assert (texts(mission), texts(other)) == (["first", "second"], ["first"])


def test_what_an_agent_does_after_its_crew_is_not_injected(mission, agent):
    worker = agent("a", "in the crew", "a secret", "on its own")
    run(mission, worker)
    task_for(worker, guardrail=no_secrets).execute_sync()
    assert texts(mission) == ["in the crew"]


def test_an_agent_that_another_crew_takes_up_meanwhile_writes_to_its_own(client, mission, agent):
    other = client.start("another goal")
    shared = agent("a", ("meanwhile", {}), "a secret", "clean")

    @tool("meanwhile")
    def meanwhile() -> str:
        """Runs another crew."""
        return crew_for(other, task_for(agent("b", "theirs")), shared).kickoff().raw

    crew_for(mission, task_for(shared, guardrail=no_secrets, tools=[meanwhile])).kickoff()
    assert (texts(mission), texts(other)) == (["clean"], ["theirs"])


@pytest.mark.parametrize("is_async", [False, True])
def test_only_the_work_delegated_for_the_answer_that_passed_is_injected(
    mission, agent, injected, is_async
):
    manager = agent("manager", ASKING, "a secret", ASKING, "all is well").llm
    task, scout = task_for(None, guardrail=no_secrets), agent("scout", "the secret", "nothing")
    crew = crew_for(mission, task, scout, process=Process.hierarchical, manager_llm=manager)
    asyncio.run(crew.akickoff()) if is_async else crew.kickoff()
    assert injected() == [("scout", "nothing"), ("Crew Manager", "all is well")]


def test_work_delegated_by_a_task_that_failed_is_never_injected(mission, agent):
    lead = agent("lead", ASKING, "a secret", "alone", allow_delegation=True)
    task = task_for(lead, guardrail=no_secrets, guardrail_max_retries=0)
    crew = crew_for(mission, task, agent("scout", "the secret"))
    with pytest.raises(Exception, match="it has a secret"):
        crew.kickoff()
    crew.kickoff()
    assert texts(mission) == ["alone"]


def test_work_delegated_for_an_answer_that_was_redacted_is_left_out(mission, agent):
    lead = agent("lead", ASKING, "a secret", allow_delegation=True)
    task = task_for(lead, guardrail=lambda output: (True, output.raw.replace("secret", "***")))
    crew_for(mission, task, agent("scout", "the secret")).kickoff()
    assert texts(mission) == ["a ***"]


def test_a_tasks_own_callback_hears_of_delegated_work(mission, agent):
    lead = agent("lead", ASKING, "fix it", allow_delegation=True)
    task = task_for(lead, callback=Tracefield(mission))
    crew_for(None, task, agent("scout", "it leaks")).kickoff()
    assert texts(mission) == ["it leaks", "fix it"]


def test_the_hook_can_be_called_from_a_callback_of_ones_own(mission, agent):
    hook, worker = Tracefield(mission), agent("a", "done")
    Crew(agents=[worker], tasks=[task_for(worker)], task_callback=lambda o: hook(o)).kickoff()
    assert texts(mission) == ["done"]


def test_work_delegated_for_an_answer_that_a_callback_redacted_is_left_out(mission, agent):
    def redact(output):
        output.raw = "a ***"
        Tracefield(mission)(output)

    task = task_for(agent("lead", ASKING, "a secret", allow_delegation=True), callback=redact)
    crew_for(None, task, agent("scout", "the secret")).kickoff()
    assert texts(mission) == ["a ***"]


class Report(pydantic.BaseModel):
    text: str


@pytest.mark.parametrize(
    "answer", ['{"text":"secret"}', Report(text="secret")], ids=["text", "model"]
)
@pytest.mark.parametrize(
    ("form", "part", "redacted"),
    [
        ("output_pydantic", "pydantic", Report(text="***")),
        ("output_json", "json_dict", {"text": "***"}),
        ("output_pydantic", "raw", '{"text":"***"}'),
        ("output_json", "raw", '{"text":"***"}'),
    ],
)
def test_the_part_of_an_output_that_a_guardrail_redacted_is_injected(
    mission, agent, answer, form, part, redacted
):
    def redact(output):
        setattr(output, part, redacted)
        return True, output

    crew_for(mission, task_for(agent("a", answer), guardrail=redact, **{form: Report})).kickoff()
    assert texts(mission) == ['{"text":"***"}']


@pytest.mark.parametrize(
    "answer",
    ['{"text": "ok"}', 'Here: {"text": "ok"} as asked', Report(text="ok")],
    ids=["text", "prose", "model"],
)
@pytest.mark.parametrize("form", ["output_pydantic", "output_json"])
def test_a_structured_output_that_passes_unchanged_brings_its_delegated_work(
    mission, agent, answer, form
):
    lead = agent("lead", ASKING, answer, allow_delegation=True)
    task = task_for(lead, guardrail=lambda output: (True, output), **{form: Report})
    output = crew_for(mission, task, agent("scout", "it leaks")).kickoff()
    assert texts(mission) == ["it leaks", output.raw]


def test_tools_and_outputs_share_one_name_for_a_role_from_yaml(mission, agent, injected):
    run(mission, agent("Senior\n  scout\n", ("field_inject", {"text": "a note"}), "done"))
    assert injected() == [("Senior scout", "a note"), ("Senior scout", "done")]
