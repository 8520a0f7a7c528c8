"""Tools for where to look next. They show damped levels, and leave finished nodes out."""

from collections.abc import Callable
from typing import Annotated, Literal

from tracefield.client.medium import MissionMedium
from tracefield.core import checks, limits
from tracefield.core.errors import InvalidInput
from tracefield.core.state import State
from tracefield.texts.names import counted
from tracefield.tools.declaring import Binding, tool
from tracefield.tools.wording import label, most_that_fit, quoted
from tracefield.transport.steps import Steps

NodeId = Annotated[str, "A node of the mission's graph, such as a file or a task."]
Offset = Annotated[int, "How many of the highest nodes to skip."]
Levels = list[tuple[str, float]]


@tool(writes=False)
def medium_sense(bound: Binding, node_id: NodeId, offset: Offset = 0) -> Steps[str]:
    """Look around a node of the mission's graph. Gives its level (how much attention the team
    wants there) and each unfinished neighbour's level and gradient. A positive gradient means
    that the neighbour needs more attention than this node."""
    offset = checks.integer("offset", offset, 0, limits.GRAPH_NODES)
    levels = yield from MissionMedium.sense.steps(bound.mission.medium, node_id)
    here = levels.pop(node_id)

    def described(state: State) -> str:
        finished = state.claims.finished
        around = [(node, level) for node, level in levels.items() if node not in finished]
        around.sort(key=lambda pair: -pair[1])
        own = "finished" if node_id in finished else f"level {here:.3g}"
        heading = (
            f"{label(node_id)}: {own}{_holder(bound, state, node_id)}. "
            f"{counted(len(around), 'unfinished neighbour')}, highest first."
        )
        return _listing(
            bound, state, heading, around, offset, lambda level: f", gradient {level - here:+.3g}"
        )

    return (yield from bound.mission._handle.view(described, slow=len(levels) > 1000))


@tool(writes=False)
def medium_hotspots(
    bound: Binding, n: Annotated[int, "The most nodes to list."] = 5, offset: Offset = 0
) -> Steps[str]:
    """List the unfinished nodes of the mission's graph that most need attention, highest level
    first. To take one on, use claim_acquire."""
    n = checks.integer("n", n, 1, limits.TOP_K)
    offset = checks.integer("offset", offset, 0, limits.GRAPH_NODES - n)
    levels = yield from MissionMedium.hotspots.steps(
        bound.mission.medium, offset + n, damped=True, unfinished=True
    )
    if len(levels) <= offset:
        others = " other" if levels else ""
        return f"No{others} unfinished node has a trace. claim_acquire still gives any free node."
    heading = "Unfinished nodes, highest first."
    return (
        yield from bound.mission._handle.view(
            lambda state: _listing(bound, state, heading, levels, offset, lambda _: "")
        )
    )


@tool(writes=True)
def medium_deposit(
    bound: Binding,
    node_id: NodeId,
    intensity: Annotated[float, "How strong a signal: 1 is usual, 5 is pressing."] = 1.0,
    trace_type: Annotated[
        Literal["pheromone", "resolution", "antibody"],
        "pheromone draws agents here and nearby; resolution calms this node; antibody warns "
        "against the approach named in pattern_signature.",
    ] = "pheromone",
    pattern_signature: Annotated[
        str | None, "For an antibody: a short, exact name for the approach that failed."
    ] = None,
) -> Steps[str]:
    """Leave a trace on a node of the mission's graph, to steer the other agents. Do so where you
    find a problem, since its neighbours may have one too. Traces fade with time."""
    if pattern_signature is not None and trace_type in ("pheromone", "resolution"):
        raise InvalidInput(
            f"a {trace_type} has no pattern_signature; to warn against that approach, give the "
            'trace_type "antibody", and otherwise leave it out'
        )
    trace = yield from MissionMedium.deposit.steps(
        bound.mission.medium,
        node_id,
        bound.agent_id,
        intensity,
        trace_type,
        pattern_signature=pattern_signature,
        idempotency_key=bound.idempotency_key,
    )
    return f"Deposited {trace.trace_type} of intensity {trace.intensity:g} on {label(node_id)}."


@tool(writes=False)
def medium_check_antibody(
    bound: Binding,
    pattern_signature: Annotated[str, "The approach's short name. It must match exactly."],
) -> Steps[str]:
    """Before you try an approach, check whether another agent has marked it as failed."""
    if (yield from MissionMedium.check_antibody.steps(bound.mission.medium, pattern_signature)):
        return f"Yes: {label(pattern_signature)} is marked as failed. Try another approach."
    return f"No: nobody has marked {label(pattern_signature)} as failed."


def _listing(
    bound: Binding,
    state: State,
    heading: str,
    levels: Levels,
    offset: int,
    remark: Callable[[float], str],
) -> str:
    def render(count: int, name: Callable[[str], str] = quoted) -> str:
        end = offset + count
        lines = [
            f"{name(node)}: level {level:.3g}{remark(level)}{_holder(bound, state, node)}"
            for node, level in levels[offset:end]
        ]
        if end < len(levels):
            lines.append(f"{len(levels) - end:,} more did not fit; call again with offset {end}.")
        return "\n".join([heading, *lines])

    count = most_that_fit(max(0, len(levels) - offset), render, bound.max_tokens)
    # A node whose id alone is past the budget is shortened, so that the offset always moves on.
    return render(count) if count else render(1, label)


def _holder(bound: Binding, state: State, node_id: str) -> str:
    lease = state.claims.leases.get(node_id)
    if lease is None or state.claims.is_free(node_id, bound.mission._handle.now(state)):
        return ""
    return f", claimed by {label(lease.agent_id)}"
