"""What the dashboard asks for. These may change with it, from one version to the next."""

import asyncio
from collections import Counter
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from tracefield.client import history
from tracefield.client.claims import ClaimStatus
from tracefield.client.history import Event, list_events
from tracefield.client.patterns import Hit
from tracefield.core import checks
from tracefield.core.field import Measure
from tracefield.core.outcome import Outcome
from tracefield.core.ranking import lexical_weight_for
from tracefield.interfaces.dashboard.chronicle import Chronicle, History, Lesson
from tracefield.interfaces.dashboard.frames import Frame, excerpt
from tracefield.interfaces.http.access import Access
from tracefield.interfaces.http.endpoints import MISSION, Visit, endpoint

_VIEWS = f"{MISSION}/views"
_RECENT_EVENTS = 1000
_ACTIVITY_BINS = 40
_LISTED_EVENTS = 200
_FOUND_NODES = 12
_MATCHES = 20


@dataclass(slots=True)
class Summary:
    """`agents` (busiest first) and `activity` (over wall-clock time) are of the latest events."""

    measure: Measure
    lag: int | None
    agents: list[str]
    activity: list[int]


@dataclass(slots=True)
class Matches:
    hits: list[Hit]
    lexical_weight: float


@dataclass(slots=True)
class NodeHistory:
    levels: list[tuple[int, float]]
    events: list[Event]
    claim: ClaimStatus | None


@endpoint("GET", f"{_VIEWS}/summary", Access.READ)
async def summary(visit: Visit) -> Summary:
    """A mission's line in the list of missions."""
    lookout, mission = visit.opened.lookout, visit.opened.mission
    after = max(0, await lookout.last_seq() - _RECENT_EVENTS)
    reading = history.read_records(mission._handle.source, after, _RECENT_EVENTS)
    acts = [
        one for one in (await mission._mode.run(reading))[0] if one.event.agent_id and one.seq > 1
    ]
    agents = Counter(one.event.agent_id or "" for one in acts)
    activity = np.histogram([one.at - acts[0].at for one in acts], _ACTIVITY_BINS)[0]
    busiest = [agent_id for agent_id, _ in agents.most_common()]
    return Summary(await lookout.measure(), await lookout.lag(), busiest, activity.tolist())


@endpoint("GET", f"{_VIEWS}/frame", Access.READ)
async def frame(visit: Visit, as_of: int | None = None, node_id: str | None = None) -> Frame:
    """The medium and the field at one moment. A large graph's part includes `node_id`."""
    return await visit.opened.lookout.frame(as_of, node_id)


@endpoint("GET", f"{_VIEWS}/search", Access.READ)
async def matches(visit: Visit, text: str, as_of: int | None = None) -> Matches:
    """A search's hits, with the share of their similarity that terms account for."""
    lookout, models = visit.opened.lookout, visit.opened.mission._handle.models
    hits = await lookout.search(as_of, text, _MATCHES)
    for hit in hits:
        hit.text = excerpt(hit.text)
    readable = await asyncio.to_thread(lambda: models.encoder().readable_share(text))
    return Matches(list(hits), lexical_weight_for((await lookout.settings()).field, readable))


@endpoint("GET", f"{_VIEWS}/history", Access.READ)
async def whole_history(visit: Visit) -> History:
    """Each agent's activity, and the field's stability, over the whole log."""
    return await visit.opened.lookout.consult(Chronicle.history)


@endpoint("GET", f"{_VIEWS}/lessons", Access.READ)
async def lessons(visit: Visit, as_of: int | None = None) -> list[Lesson]:
    """Who learned from whom."""
    seq = await _moment(visit, as_of)
    return await visit.opened.lookout.consult(lambda chronicle: chronicle.lessons(seq))


@endpoint("GET", f"{_VIEWS}/events", Access.READ)
async def latest_events(
    visit: Visit,
    as_of: int | None = None,
    agent_id: str | None = None,
    kinds: list[str] | None = None,
    limit: int = 50,
) -> list[Event]:
    """The latest events up to a moment, newest first, with long texts cut short.

    `refused` marks one that lost a race, such as a claim on what was held.
    """
    seq, limit = await _moment(visit, as_of), checks.integer("limit", limit, 1, _LISTED_EVENTS)
    seqs = await visit.opened.lookout.consult(
        lambda chronicle: chronicle.latest(seq, agent_id, kinds, limit)
    )
    return await _events(visit, seqs)


@endpoint("GET", f"{_VIEWS}/node", Access.READ)
async def node(visit: Visit, node_id: str, as_of: int | None = None) -> NodeHistory:
    """A node's level over the whole log, and its events and claim up to a moment."""
    lookout, seq = visit.opened.lookout, await _moment(visit, as_of)
    claim = await (await lookout.moment(as_of)).claims.get(checks.name("node_id", node_id))
    levels, seqs = await lookout.consult(
        lambda chronicle: (chronicle.node_levels(node_id), chronicle.node_events(node_id, seq))
    )
    if claim:
        claim.evidence = excerpt(claim.evidence)
    return NodeHistory(levels, await _events(visit, seqs[::-1][:30]), claim)


@endpoint("GET", f"{_VIEWS}/nodes", Access.READ)
async def find_nodes(visit: Visit, text: str) -> list[str]:
    """The shortest node ids that contain `text`, in any case."""
    text = checks.name("text", text)
    return await visit.opened.lookout.consult(lambda one: one.find_nodes(text, _FOUND_NODES))


async def _moment(visit: Visit, as_of: int | None) -> int:
    last = await visit.opened.lookout.last_seq()
    return last if as_of is None else checks.integer("as_of", as_of, 1, last)


async def _events(visit: Visit, seqs: list[int]) -> list[Event]:
    """`seqs` fall, and each run of neighbours among them takes one read."""
    events: list[Event] = []
    source, mode = visit.opened.mission._handle.source, visit.opened.mission._mode
    for _, run in groupby(enumerate(seqs), key=sum):
        own = [seq for _, seq in run]
        events += reversed(await mode.run(list_events(source, own[-1] - 1, None, own[0])))
    refused = await visit.opened.lookout.consult(
        lambda chronicle: {seq for seq in seqs if chronicle.state.outcome(seq) is Outcome.REFUSED}
    )
    for event in events:
        event.data["refused"] = event.seq in refused
        event.data.update({name: excerpt(value) for name, value in event.data.items()})
    return events


ENDPOINTS = [summary, frame, matches, whole_history, lessons, latest_events, node, find_nodes]
