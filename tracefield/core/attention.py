"""Where to work next: the hottest nodes, and the choice that `acquire_next` makes."""

import random
from itertools import chain

import numpy as np

from tracefield.core.arrays import Floats, Mask, Rows
from tracefield.core.state import State

# Agents that only climb gradients crowd together, so some choices are made blind.
_EXPLORING_SHARE = 0.1
# Where levels do not decide, the choice is the most promising of this many draws.
_DRAWS = 32


def hottest(levels: Floats, count: int) -> Rows:
    """The rows of the `count` highest levels above 0, highest first, earlier rows first on ties."""
    rows = np.flatnonzero(levels > 0)
    if 0 < count < len(rows):
        warm = levels[rows]
        rows = rows[warm >= np.partition(warm, -count)[-count]]
    return rows[np.argsort(-levels[rows], kind="stable")[:count]]


def choose_node(state: State, agent_id: str, at: int, near: int | None) -> str | None:
    """A free, unfinished node for `agent_id` to claim at time `at`, if there is one."""
    graph, claims = state.graph, state.claims
    free = ~state.finished_nodes()
    for resource in claims.leases:
        if resource in graph.rows and not claims.is_free(resource, at):
            free[graph.rows[resource]] = False
    rows = np.flatnonzero(free) if near is None else _nearest(state, free, near)
    if not len(rows):
        return None
    # With the agent in the seed, agents that choose at the same instant draw different nodes.
    draw = random.Random(f"{state.settings.medium.rng_seed}:{state.seq}:{agent_id}")
    is_blind = draw.random() < _EXPLORING_SHARE
    if not is_blind:
        levels = state.medium.damped(rows)
        rows = rows[levels == levels.max()]
    if len(rows) == 1:
        return graph.nodes[int(rows[0])]
    drawn = rows[list(dict.fromkeys(draw.choices(range(len(rows)), k=_DRAWS)))].tolist()
    return graph.nodes[_most_promising(state, drawn, free, is_blind)]


def _most_promising(state: State, rows: list[int], free: Mask, is_blind: bool) -> int:
    """By the traces that are about to reach it, and then by the open work that its own would."""
    neighbours = list(map(state.graph.neighbours, rows))
    around = np.fromiter(chain.from_iterable(neighbours), np.intp)
    owners = np.arange(len(rows)).repeat(list(map(len, neighbours)))
    keys = [free[around]] if is_blind else [free[around], state.medium.pheromone[around]]
    return rows[np.lexsort([-np.bincount(owners, key, len(rows)) for key in keys]).item(0)]


def _nearest(state: State, free: Mask, near: int) -> Rows:
    """The free nodes within 1, 2, 4... edges of `near`; if its component has none, all others."""
    radius, reached = 1, 0
    while len(rows := np.array(state.graph.within(near, radius))) > reached:
        if free[rows].any():
            return np.sort(rows[free[rows]])
        radius, reached = radius * 2, len(rows)
    return np.flatnonzero(free)
