"""What CrewAI's task callback is not told: which task has finished, and how it got its answer.

Events say so, but their handlers run on a pool of threads, in no order. They only take notes,
which the callback reads once the bus is idle.
"""

import threading
import weakref
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from crewai.context import get_current_task_id
from crewai.events import AgentExecutionCompletedEvent, AgentExecutionStartedEvent, crewai_event_bus
from crewai.utilities.i18n import I18N_DEFAULT


@dataclass(frozen=True, slots=True, order=True)
class Answer:
    at: datetime
    role: str
    text: str


@dataclass(frozen=True, slots=True)
class Attempt:
    """A task's last try, which is the one that its guardrails have passed."""

    task: Any
    answer: str  # As the agent gave it, before any guardrail.
    delegated: list[Answer]


@dataclass(slots=True)
class _Notes:
    task: weakref.ref[Any] | None = None
    started_at: datetime | None = None
    answer: Answer | None = None
    delegated: list[Answer] = field(default_factory=list)


_notes = defaultdict[str, _Notes](_Notes)  # By task id, for as long as the task exists.
_lock = threading.Lock()


def last_attempt() -> Attempt | None:
    """Of the task whose callback is running. None outside a task."""
    if (task_id := get_current_task_id()) is None:
        return None
    crewai_event_bus.flush()
    with _lock:
        notes = _notes.get(task_id)
        if not (notes and notes.task and notes.started_at and notes.answer):
            return None
        delegated = sorted(answer for answer in notes.delegated if answer.at >= notes.started_at)
        return Attempt(notes.task(), notes.answer.text, delegated)


def _note_start(_: object, event: Any) -> None:
    task_id = get_current_task_id()
    if task_id is None or task_id != str(event.task.id):
        return
    with _lock:
        notes = _notes[task_id]
        notes.task = weakref.ref(event.task, lambda _: _notes.pop(task_id, None))
        notes.started_at = max(event.timestamp, notes.started_at or event.timestamp)
        notes.delegated = [answer for answer in notes.delegated if answer.at >= notes.started_at]


def _note_answer(_: object, event: Any) -> None:
    if (task_id := get_current_task_id()) is None:
        return
    answer = Answer(event.timestamp, event.agent.role, event.output)
    with _lock:
        notes = _notes[task_id]
        if task_id == str(event.task.id):
            notes.answer = max(answer, notes.answer or answer)
        # The delegation tools make a task with this text, and run it as part of the current one.
        elif event.task.expected_output == I18N_DEFAULT.slice("manager_request"):
            notes.delegated.append(answer)


crewai_event_bus.on(AgentExecutionStartedEvent)(_note_start)
crewai_event_bus.on(AgentExecutionCompletedEvent)(_note_answer)
