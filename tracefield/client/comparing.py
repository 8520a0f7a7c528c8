"""What differs between two moments of a mission."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tracefield.client.claims import Claims, ClaimStatus
from tracefield.client.handles import LogHandle
from tracefield.core.events import pattern_id
from tracefield.core.payloads import PatternPayload, PayloadRef
from tracefield.core.state import State
from tracefield.transport.modes import Sync
from tracefield.transport.steps import Steps, work

Change = Literal["added", "reinforced", "retracted", "erased"]


@dataclass(slots=True)
class PatternChange:
    """A weight is None at a moment when the pattern was not live, and `text` once erased."""

    id: str
    change: Change
    agent_id: str
    text: str | None
    weight_before: float | None
    weight_after: float | None


@dataclass(slots=True)
class LevelChange:
    node_id: str
    before: float
    after: float


@dataclass(slots=True)
class ClaimChange:
    resource: str
    before: ClaimStatus | None
    after: ClaimStatus | None


@dataclass(slots=True)
class Changes:
    """From just after event `since` to just after `seq`. `levels` are damped, by size of move."""

    since: int
    seq: int
    time_passed: float
    patterns: list[PatternChange]
    nodes_added: list[str]
    nodes_removed: list[str]
    edges_added: list[tuple[str, str]]
    edges_removed: list[tuple[str, str]]
    levels: list[LevelChange]
    claims: list[ClaimChange]


def compare(earlier: LogHandle, later: LogHandle) -> Steps[Changes]:
    """Both handles are of the past and the caller's own, so their states hold still."""
    before = yield from earlier.view(lambda state: state)
    after = yield from later.view(lambda state: state)
    changes, refs = yield from work(lambda: _differences(before, after))
    for position, payload in zip(refs, (yield from later.payloads([*refs.values()])), strict=True):
        if isinstance(payload, PatternPayload):
            changes.patterns[position].text = payload.text
    was = {
        claim.resource: claim for claim in (yield from Claims.all.steps(Claims(earlier, Sync())))
    }
    now = {claim.resource: claim for claim in (yield from Claims.all.steps(Claims(later, Sync())))}
    changes.claims = [
        ClaimChange(resource, was.get(resource), now.get(resource))
        for resource in was | now
        if was.get(resource) != now.get(resource)
    ]
    return changes


def _differences(before: State, after: State) -> tuple[Changes, dict[int, PayloadRef]]:
    patterns, refs = _patterns(before, after)
    was, now = _levels(before), _levels(after)
    levels = [
        LevelChange(node_id, was.get(node_id, 0.0), now.get(node_id, 0.0))
        for node_id in was | now
        if was.get(node_id) != now.get(node_id)
    ]
    levels.sort(key=lambda level: -abs(level.after - level.before))
    is_same_graph = before.graph.image() == after.graph.image()
    old_edges, new_edges = (set(), set()) if is_same_graph else (_edges(before), _edges(after))
    changes = Changes(
        before.seq,
        after.seq,
        after.time - before.time,
        patterns,
        [node_id for node_id in after.graph.nodes if node_id not in before.graph.rows],
        [node_id for node_id in before.graph.nodes if node_id not in after.graph.rows],
        sorted(new_edges - old_edges),
        sorted(old_edges - new_edges),
        levels,
        [],
    )
    return changes, refs


def _patterns(before: State, after: State) -> tuple[list[PatternChange], dict[int, PayloadRef]]:
    """The changes, and by their positions, where their texts are."""
    old, new = before.field, after.field
    old_weights, new_weights = old.weights(before.time), new.weights(after.time)
    changes: list[PatternChange] = []
    refs = {}
    for number, row in new.rows.items():
        pattern, was_live, is_live = new.patterns[row], old.is_live(number), new.is_live(number)
        is_new = pattern.seq > before.seq
        change: Change
        if not pattern.payloads and (is_new or old.patterns[row].payloads):
            change = "erased"
        elif not is_live and (is_new or was_live):
            change = "retracted"
        elif is_new:
            change = "added"
        elif new.access_count[row] > old.access_count[row]:
            change = "reinforced"
        else:
            continue
        if pattern.payloads:
            refs[len(changes)] = pattern.payloads[-1]
        weight_before = old_weights.item(row) if was_live else None
        weight_after = new_weights.item(row) if is_live else None
        author = pattern.contributors[0]
        changes.append(
            PatternChange(pattern_id(number), change, author, None, weight_before, weight_after)
        )
    return changes, refs


def _levels(state: State) -> dict[str, float]:
    damped = state.medium.damped()
    return {state.graph.nodes[row]: damped.item(row) for row in np.flatnonzero(damped).tolist()}


def _edges(state: State) -> set[tuple[str, str]]:
    nodes = state.graph.nodes
    pairs = ((nodes[a], nodes[b]) for a, b in state.graph.edges().tolist())
    return {(a, b) if a < b else (b, a) for a, b in pairs}
