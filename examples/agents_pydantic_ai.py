"""Two Pydantic AI agents share a finding, with a scripted model. Needs the pydantic-ai extra."""

from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

import tracefield
from tracefield.interfaces.frameworks.pydantic_ai import Tracefield

replies = [
    TextPart("Sessions never expire."),
    ToolCallPart("field_query", {"text": "session lifetime"}),
    TextPart("Give sessions a lifetime."),
]
model = FunctionModel(lambda messages, info: ModelResponse([replies.pop(0)]))

with tracefield.connect() as client:
    mission = client.start("Audit the login service")
    for name in ("scout", "writer"):
        agent = Agent(model, capabilities=[Tracefield(mission, name)])
        for message in agent.run_sync("Do your part.").all_messages():
            if message.parts[0].part_kind == "tool-return":
                print(message.parts[0].content)
