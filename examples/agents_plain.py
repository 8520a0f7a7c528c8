"""A tool loop with no framework. The model is scripted, so this runs offline."""

import tracefield

# What the Anthropic API would send back, given `tools=tools.anthropic()`.
SCRIPT = {
    "scout": {"id": "toolu_1", "name": "field_inject", "input": {"text": "Sessions never expire."}},
    "writer": {"id": "toolu_2", "name": "field_query", "input": {"text": "session lifetime"}},
}

with tracefield.connect() as client:
    mission = client.start("Audit the login service")
    for agent_id, use in SCRIPT.items():
        tools = mission.tools(agent_id)
        print(tools.call(use["name"], use["input"], call_id=use["id"]))
