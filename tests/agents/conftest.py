import os

import pytest

# Set before any framework is imported, since some read these only then.
os.environ.update(
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_TRACKING="true",
    CREWAI_DISABLE_VERSION_CHECK="true",
    CREWAI_TESTING="true",
    CREWAI_TRACING_ENABLED="false",
    LANGSMITH_TRACING="false",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    OTEL_SDK_DISABLED="true",
)


@pytest.fixture
def injected(mission):
    """Gives the (agent, text) of each inject so far."""

    def listed():
        injects = [event for event in mission.events() if event.kind == "inject"]
        texts = {e.data["pattern"]: e.data["text"] for e in injects if "text" in e.data}
        return [(event.agent_id, texts[event.data["pattern"]]) for event in injects]

    return listed
