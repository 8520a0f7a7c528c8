"""CrewAI: `Agent(tools=tools(mission, role))`, and `Crew(task_callback=Tracefield(mission))`."""

import contextlib
import weakref
from typing import TYPE_CHECKING, Annotated, Any

import pydantic
from crewai.events import CrewKickoffStartedEvent, crewai_event_bus
from crewai.tools import BaseTool

from tracefield.client.tasks import text_of
from tracefield.interfaces.frameworks.crewai_attempts import Attempt, last_attempt
from tracefield.interfaces.frameworks.outbox import Outbox
from tracefield.tools.declaring import Tool

if TYPE_CHECKING:
    from tracefield.client.mission import Mission

# By task id, the crew that last set out to run it.
_crew_of_task = weakref.WeakValueDictionary[object, Any]()


def _one_line(role: str) -> str:
    """A role that comes from a YAML file ends in a line break. Other types are refused later."""
    return " ".join(role.split()) if isinstance(role, str) else role


def _never_cache(*_: object) -> bool:
    """Other agents change the mission, so the same call does not give the same result."""
    return False


class _Tool(BaseTool):  # type: ignore[misc, unused-ignore]
    _toolset: Any = pydantic.PrivateAttr()

    def _run(self, **arguments: Any) -> str:
        return str(self._toolset.call_blocking(self.name, arguments))


def tools(mission: "Mission[Any]", agent_id: str, **options: Any) -> list[Any]:
    """Give the agent's role as `agent_id`. `options` are those of `mission.tools`."""
    toolset = mission.tools(_one_line(agent_id), **options)
    made = []
    for tool in toolset.declared.values():
        one = _Tool(
            name=tool.name,
            description=tool.description,
            args_schema=_arguments_model(tool),
            cache_function=_never_cache,
        )
        one._toolset = toolset
        made.append(one)
    return made


class Tracefield:
    """As a crew's or a task's callback, injects each agent's finished output under its role."""

    def __init__(self, mission: "Mission[Any]") -> None:
        self.outbox = Outbox(mission)

    def __call__(self, output: Any) -> None:
        attempt = last_attempt()
        if attempt and self._is_stray(attempt.task):
            return
        rewritten = _rewritten(output, attempt) if attempt else None
        # What a guardrail took out of the answer may have come from a coworker.
        if attempt and rewritten is None:
            for answer in attempt.delegated:
                self.share(answer.role, answer.text)
        self.share(output.agent, output.raw if rewritten is None else rewritten)

    def share(self, role: str, text: str) -> None:
        self.outbox.share(_one_line(role), text)

    def _is_stray(self, task: Any) -> bool:
        """CrewAI also calls the callback of the agent's latest crew, whoever's the task is."""
        crew = task.agent.crew
        return (
            getattr(crew, "task_callback", None) is self
            and task.callback != self
            and _crew_of_task.get(task.id) is not crew
        )


def _rewritten(output: Any, attempt: Attempt) -> str | None:
    """What a guardrail or a callback made of the answer, or None if it was left as it was.

    One may change the raw text or the structured form, and CrewAI leaves the other as it is.
    """
    task, raw, parsed = attempt.task, str(output.raw), None
    if model := task.output_pydantic or task.output_json or task.response_model:
        with contextlib.suppress(pydantic.ValidationError):
            # As CrewAI does, look past a fence or prose around the object.
            parsed = model.model_validate_json(raw[raw.find("{") : raw.rfind("}") + 1])
    # An answer that came as an object is known only as it prints.
    if attempt.answer.strip() not in (raw.strip(), parsed and str(parsed).strip()):
        return raw
    # Without a guardrail, a structured form that differs is the work of CrewAI's converter.
    if not (task.guardrail or task.guardrails):
        return None
    if output.pydantic is not None and output.pydantic != parsed:
        return str(output.pydantic.model_dump_json())
    dumps = (parsed.model_dump(), parsed.model_dump(mode="json")) if parsed else ()
    if output.json_dict is not None and output.json_dict not in dumps:
        return text_of(output.json_dict)
    return None


class _Lent:
    """A crew's hook as one task's callback, marked so that the next crew can take it away."""

    def __init__(self, hook: Tracefield) -> None:
        self.hook = hook

    def __call__(self, output: Any) -> None:
        self.hook(output)

    def __eq__(self, other: object) -> bool:
        """CrewAI calls the crew's callback as well, unless the two are equal."""
        return other is self or other is self.hook

    def __hash__(self) -> int:
        return hash(self.hook)


def _lend_hook(crew: Any, _: object) -> None:
    """CrewAI would copy the crew's callback into each task that has none, and leave it there."""
    hook = crew.task_callback
    lent = _Lent(hook) if isinstance(hook, Tracefield) else None
    for task in crew.tasks:
        _crew_of_task[task.id] = crew
        if task.callback is None or isinstance(task.callback, _Lent):
            task.callback = lent


# A kickoff waits for this event's handlers before it copies the callback.
crewai_event_bus.on(CrewKickoffStartedEvent)(_lend_hook)


def _arguments_model(tool: Tool) -> type[pydantic.BaseModel]:
    """It lets any value through, so that a wrong one gets the same error as everywhere else."""
    schema = tool.schema()
    fields: dict[str, Any] = {}
    for name, described in schema["properties"].items():
        is_required = name in schema["required"]
        if not is_required:
            # CrewAI asks for strict schemas, where null is the only way to leave an argument out.
            kind = {key: described.pop(key) for key in ("type", "enum") if key in described}
            described["anyOf"] = [kind, {"type": "null"}]
        default = ... if is_required else tool.parameters[name].default
        fields[name] = Annotated[Any, pydantic.WithJsonSchema(described)], default
    return pydantic.create_model(tool.name, **fields)
