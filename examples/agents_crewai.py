"""Two CrewAI agents share a finding, with a scripted model. Needs the crewai extra."""

import os

os.environ.update(
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_VERSION_CHECK="true",
    CREWAI_TESTING="true",
    CREWAI_TRACING_ENABLED="false",
)

from crewai import Agent, BaseLLM, Crew, Task

import tracefield
from tracefield.interfaces.frameworks.crewai import Tracefield, tools

replies = [
    "Final Answer: Sessions never expire.",
    'Action: field_query\nAction Input: {"text": "session lifetime"}',
    "Final Answer: Give sessions a lifetime.",
]


class Scripted(BaseLLM):
    def call(self, messages, *_, **__):
        for message in messages:
            if message["role"] == "assistant":
                print(message["content"])
        return replies.pop(0)


llm = Scripted(model="scripted")

mission = tracefield.connect().start("Audit the login service")
agents = [
    Agent(role=role, goal="Audit", backstory="", llm=llm, tools=tools(mission, role))
    for role in ("scout", "writer")
]
tasks = [Task(description="Do your part.", expected_output="Text", agent=a) for a in agents]
Crew(agents=agents, tasks=tasks, task_callback=Tracefield(mission)).kickoff()
