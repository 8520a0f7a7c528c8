"""Sets the demo's mission up, runs its agents, and then questions and replays it."""

import json
import os
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tracefield import Client, Conflict, Hit, MediumConfig, Mission, Sync, TracefieldError
from tracefield.texts.names import counted

_STANDARD_PACKAGES = ("asyncio", "concurrent", "email", "http", "json", "logging", "urllib")
_AGENTS = ("reviewer-1", "reviewer-2", "reviewer-3", "reviewer-4")
_QUESTIONS = (
    "Where are errors silently swallowed?",
    "What could run untrusted input as code?",
    "Which functions are the most complex?",
    "What work is marked as unfinished?",
)


@dataclass
class AgentWork:
    agent_id: str
    modules: int = 0
    findings: int = 0
    queries: int = 0


@dataclass
class Answer:
    question: str
    seq: int | None
    hits: list[Hit]


@dataclass
class ReplayCheck:
    seq: int
    live: str
    replayed: str
    matches: bool


@dataclass
class Review:
    mission: str
    modules: int
    agents: list[AgentWork]
    answers: list[Answer]
    replays: list[ReplayCheck]


def run_review(
    client: Client,
    url: str | None,
    folder: Path | None,
    announce: Callable[[str], None],
    progress: Callable[[int, int], None],
) -> Review:
    if folder is None:
        folder, include = Path(sysconfig.get_path("stdlib")), _STANDARD_PACKAGES
        subject = f"the standard library's {', '.join(_STANDARD_PACKAGES)}"
    else:
        include, subject = None, repr(folder.resolve().name)

    mission = _start(client, f"Review the Python code of {subject}.")
    try:
        graph = mission.medium.import_graph(folder, format="python", include=include)
    except TracefieldError:
        client.delete(mission.id)
        raise
    announce(f"Mission {mission.id}: review {subject}.")
    size = f"{counted(graph.nodes, 'module')}, {counted(graph.edges, 'import')}"
    announce(f"Its medium is the import graph: {size}.")
    announce(f"{len(_AGENTS)} agents, each a process, claim modules and share what they find...")

    agents = {agent_id: AgentWork(agent_id) for agent_id in _AGENTS}
    live_digests = []
    for done, (agent_id, findings) in enumerate(_reviews(mission.id, url, folder), 1):
        agents[agent_id].modules += 1
        agents[agent_id].findings += findings
        agents[agent_id].queries += findings > 0
        progress(done, graph.nodes)
        if done == (graph.nodes + 1) // 2:
            live_digests.append(_live_digest(mission))

    answers = []
    for question in _QUESTIONS:
        hits = mission.field.query(question, "writer", top_k=3, from_agents=_AGENTS)
        answers.append(Answer(question, hits.seq, list(hits)))
    live_digests.append(_live_digest(mission))

    replays = []
    for seq, live in live_digests:
        replayed = mission.replay(seq).digest()
        replays.append(ReplayCheck(seq, live, replayed, live == replayed))
    return Review(mission.id, graph.nodes, list(agents.values()), answers, replays)


def _live_digest(mission: Mission[Sync]) -> tuple[int, str]:
    """The handle's own digest and the event that it stands at, in one look: agents are writing."""
    return Sync().run(mission._handle.read(lambda state: (state.seq, state.digest())))


def _start(client: Client, goal: str) -> Mission[Sync]:
    # The agents tick once a module. Faster diffusion than the default suits so short a mission.
    medium = MediumConfig(diffusion_rate=0.02)
    id, number = "demo", 1
    while True:
        try:
            return client.start(goal, id, medium=medium, auto_tick=False)
        except Conflict:
            number += 1
            id = f"demo-{number}"


def _reviews(mission_id: str, url: str | None, folder: Path) -> Iterator[tuple[str, int]]:
    """Run the agents, and yield (agent, findings) for each module as it is finished."""
    # The URL may hold a password, which a command line would show to other users.
    environment = os.environ | ({"TRACEFIELD_URL": url} if url else {})
    # -P keeps the folder under review, if it is the current one, from shadowing any module.
    command = [sys.executable, "-P", "-m", "tracefield.demo.reviewer", mission_id]
    reading, writing = os.pipe()
    processes = [
        subprocess.Popen([*command, agent_id, str(folder)], stdout=writing, env=environment)
        for agent_id in _AGENTS
    ]
    os.close(writing)
    try:
        with open(reading) as reports:
            yield from map(json.loads, reports)
        if failed := [name for name, run in zip(_AGENTS, processes, strict=True) if run.wait()]:
            raise TracefieldError(f"the demo's {', '.join(failed)} failed, as shown above")
    finally:
        for process in processes:
            process.kill()
            process.wait()
