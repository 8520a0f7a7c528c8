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
scripts = {
    "scout": ["Sessions never expire."],
    "writer": [AIMessage("", tool_calls=[search]), "Give sessions a lifetime."],
}

with tracefield.connect() as client:
    mission = client.start("Audit the login service")
    for name, script in scripts.items():
        agent = create_agent(
            Scripted(messages=iter(script)), middleware=[Tracefield(mission, name)]
        )
        for message in agent.invoke({"messages": "Do your part."})["messages"]:
            if message.type == "tool":
                print(message.content)
