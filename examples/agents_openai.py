"""A finding outlasts a handoff, with a scripted model. Needs the openai-agents extra."""

from agents import Agent, Runner, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

import tracefield
from tracefield.interfaces.frameworks.openai_agents import Tracefield, tools

set_tracing_disabled(True)
hand_off = function_call("transfer_to_writer", {}, call_id="call_1")
search = function_call("field_query", {"text": "session lifetime"}, call_id="call_2")
model = ScriptedModel(
    [
        [assistant_message("Sessions never expire."), hand_off],
        [search],
        [assistant_message("Give them a lifetime.")],
    ]
)

mission = tracefield.connect().start("Audit the login service")
writer = Agent(name="writer", model=model, tools=tools(mission))
scout = Agent(name="scout", model=model, tools=tools(mission), handoffs=[writer])
result = Runner.run_sync(scout, "Look for weaknesses.", hooks=Tracefield(mission))

for item in result.new_items:
    if item.type == "tool_call_output_item":
        print(item.output)
