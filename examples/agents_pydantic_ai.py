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

mission = tracefield.connect().start("Audit the login service")
scout = Agent(model, capabilities=[Tracefield(mission, "scout")])
writer = Agent(model, capabilities=[Tracefield(mission, "writer")])
scout.run_sync("Look for weaknesses.")
result = writer.run_sync("Propose a fix.")

for message in result.all_messages():
    if message.parts[0].part_kind == "tool-return":
        print(message.parts[0].content)
