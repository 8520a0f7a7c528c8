"""Two LangGraph agents share a finding, with a scripted model. Needs the langgraph extra."""

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

import tracefield
from tracefield.interfaces.frameworks.langgraph import Tracefield


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **_):
        return self


search = {"name": "field_query", "args": {"text": "session lifetime"}, "id": "call_1"}
replies = ["Sessions never expire.", AIMessage("", tool_calls=[search]), "Give them a lifetime."]
model = Scripted(messages=iter(replies))

mission = tracefield.connect().start("Audit the login service")
scout = create_agent(model, middleware=[Tracefield(mission, "scout")])
writer = create_agent(model, middleware=[Tracefield(mission, "writer")])
scout.invoke({"messages": "Look for weaknesses."})
result = writer.invoke({"messages": "Propose a fix."})

for message in result["messages"]:
    if message.type == "tool":
        print(message.content)
