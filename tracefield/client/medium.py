"""`mission.medium`: where to look next. `Medium` is the same in memory, with no Redis."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterable
from typing import Any, TypedDict, TypeVar

import numpy as np

from tracefield.client import traces
from tracefield.client.calls import ANONYMOUS, Call
from tracefield.client.handles import LiveHandle, MemoryHandle
from tracefield.client.topology import Topology, find_node
from tracefield.client.traces import Trace
from tracefield.core import checks, events, limits
from tracefield.core.arrays import Floats
from tracefield.core.attention import hottest
from tracefield.core.config import FieldConfig, MediumConfig, changed
from tracefield.core.errors import InvalidInput, NotFound, ServerError
from tracefield.core.events import Deposited, Settings, TraceType
from tracefield.core.forks import fork_guard
from tracefield.core.medium import MediumState
from tracefield.core.outcome import Outcome
from tracefield.core.payloads import TracePayload
from tracefield.core.state import State
from tracefield.core.traces import TraceState
from tracefield.log.stream import Request
from tracefield.transport.modes import Mode, Sync, live_property, operation
from tracefield.transport.steps import Steps, work

T = TypeVar("T")


class TickReport(TypedDict):
    time: float
    total_pheromone: float
    max_pheromone: float
    distress_nodes: int
    diffused_dt: float


class MissionMedium(Topology[Mode]):
    @live_property
    def config(self) -> Steps[MediumConfig]:
        return self._handle.view(lambda state: state.settings.medium)

    @live_property
    def time(self) -> Steps[float]:
        """Mission time, which only ticks move."""
        handle = self._handle
        if (yield from handle.read(lambda s: s.settings.auto_tick)) and isinstance(
            handle, LiveHandle
        ):
            # With no worker, a deadline reckoned from the last tick could be born overdue. A full
            # server or a read-only login takes no tick, and then no deadline either.
            with contextlib.suppress(ServerError):
                yield from handle.wake()
        return (yield from handle.view(lambda state: state.time))

    @operation
    def deposit(
        self,
        node_id: str,
        agent_id: str = ANONYMOUS,
        intensity: float = 1.0,
        trace_type: TraceType | str | None = None,
        *,
        deadline: float | None = None,
        urgency_alpha: float = 1.0,
        urgency_beta: float = 2.0,
        confidence_stake: float | None = None,
        proposition: str | None = None,
        pattern_signature: str | None = None,
        idempotency_key: str | None = None,
    ) -> Steps[Trace]:
        """Leave a trace on a node. One with a `deadline`, in mission time, grows as that nears.

        Without a `trace_type` it is a pheromone, and takes no `proposition` or `pattern_signature`.
        """
        if trace_type is None:
            trace_type = traces.default_type(proposition, pattern_signature)
        event = Deposited(
            checks.name("agent_id", agent_id),
            checks.name("node_id", node_id),
            traces.check_trace_type(trace_type),
            checks.number("intensity", intensity, 0, limits.INTENSITY),
            None if deadline is None else checks.number("deadline", deadline, 0, 1e18),
            checks.number("urgency_alpha", urgency_alpha, 0, limits.FACTOR),
            checks.number("urgency_beta", urgency_beta, 0, limits.FACTOR),
            None
            if confidence_stake is None
            else checks.number("confidence_stake", confidence_stake, 0, limits.FACTOR),
            None if pattern_signature is None else traces.signature_hash(pattern_signature),
        )
        traces.check_deposit(event)
        payload = None
        if proposition is not None or pattern_signature is not None:
            payload = TracePayload(
                None if proposition is None else checks.text("proposition", proposition),
                pattern_signature and checks.text("pattern_signature", pattern_signature),
            )
        handle, call = self._handle, Call(event.agent_id, idempotency_key, event, payload)

        def check(state: State) -> None:
            find_node(state.graph, event.node_id, handle.name)
            traces.check_deadline(event.deadline, state.time)

        def seems_sound(state: State) -> bool:
            ahead = (event.deadline or 0.0) - state.time
            return event.node_id in state.graph.rows and ahead <= limits.DEADLINE_UNITS_AHEAD

        # Only a deposit that looks wrong needs a round trip to be sure.
        if not (yield from handle.view(seems_sound)) and not (yield from handle.has_made(call)):
            yield from handle.read(check, slow=True)
        request = Request(deadline=event.deadline)
        seq = (yield from handle.write(call, [(event, payload)], request)).seq
        outcome, time = yield from handle.view(lambda s: (s.outcome(seq), s.time_at(seq)))
        if outcome is Outcome.REFUSED:
            raise NotFound(f"node {checks.shown(node_id)} has been removed from {handle.name}")
        return traces.trace_of(TraceState(seq, event, time, None), event.intensity, payload)

    @operation
    def revoke_antibody(
        self, pattern_signature: str, agent_id: str = ANONYMOUS, idempotency_key: str | None = None
    ) -> Steps[None]:
        """End every antibody with this signature, as when the approach turns out to work."""
        event = events.AntibodyRevoked(
            checks.name("agent_id", agent_id), traces.signature_hash(pattern_signature)
        )
        yield from self._handle.write(Call(event.agent_id, idempotency_key, event), [(event, None)])

    @operation
    def freeze_baseline(self, idempotency_key: str | None = None) -> Steps[None]:
        """Remember the levels now, for `deviation_from_baseline`."""
        event = events.BaselineFrozen(None)
        yield from self._handle.write(Call(None, idempotency_key, event), [(event, None)])

    @operation
    def tick(self, dt: float = 1.0, idempotency_key: str | None = None) -> Steps[TickReport]:
        """Let `dt` units of mission time pass, for the field as well as the medium."""
        event = events.Ticked(None, checks.number("dt", dt, 0, limits.TICK_UNITS), False)

        def report(medium: MediumState) -> TickReport:
            count, length = medium.substeps(event.units)
            return TickReport(
                time=medium.time,
                total_pheromone=float(medium.pheromone.sum()),
                max_pheromone=float(medium.pheromone.max(initial=0.0)),
                distress_nodes=medium.count_distressed(),
                diffused_dt=count * length,
            )

        return self._handle.tick(Call(None, idempotency_key, event), event, report)

    @operation
    def sense(self, node_id: str, radius: int = 1) -> Steps[dict[str, float]]:
        """The damped level of a node, and of each node up to `radius` edges from it."""
        radius = checks.integer("radius", radius, 0, limits.GRAPH_NODES)

        def around(medium: MediumState, row: int) -> dict[str, float]:
            rows = medium.graph.within(row, radius)
            return _by_node(medium, rows, medium.damped(np.array(rows)))

        return self._at(node_id, around, slow=radius > 2)

    @operation
    def gradient(self, node_id: str, damped: bool = False) -> Steps[dict[str, float]]:
        """How much higher each neighbour's level is than this node's."""
        checks.flag("damped", damped)

        def slopes(medium: MediumState, row: int) -> dict[str, float]:
            neighbours: list[int] = medium.graph.neighbours(row)
            rows = np.array([row, *neighbours])
            levels = medium.damped(rows) if damped else medium.pheromone[rows]
            return _by_node(medium, neighbours, levels[1:] - levels[0])

        return self._at(node_id, slopes)

    @operation
    def hotspots(
        self, n: int = 5, damped: bool = False, unfinished: bool = False
    ) -> Steps[list[tuple[str, float]]]:
        """Up to `n` nodes with the highest levels above 0, highest first.

        With `unfinished`, nodes whose claim has been finished are left out.
        """
        n = checks.integer("n", n, 0, limits.GRAPH_NODES)
        checks.flag("damped", damped)
        checks.flag("unfinished", unfinished)

        def top(state: State) -> list[tuple[str, float]]:
            medium = state.medium
            levels = medium.damped() if damped else medium.pheromone
            if unfinished:
                levels = levels * ~state.finished_nodes()
            rows = hottest(levels, n)
            return list(_by_node(medium, rows.tolist(), levels[rows]).items())

        return self._handle.read(top, slow=n > 1000)

    @operation
    def check_antibody(self, pattern_signature: str) -> Steps[bool]:
        """Whether a live antibody warns against this signature."""
        signature = traces.signature_hash(pattern_signature)
        return self._handle.read(lambda state: any(state.medium.kept.antibodies(signature)))

    @operation
    def beliefs(self, node_id: str) -> Steps[list[Trace]]:
        """The live beliefs on a node, oldest first, with their faded intensities."""
        faded = yield from self._at(
            node_id, lambda medium, _: _faded(medium, medium.kept.beliefs(node_id))
        )
        return (yield from traces.with_text(self._handle, faded))

    @operation
    def preference_field(self) -> Steps[dict[str, float]]:
        """The summed, faded intensity of the preferences on each node that has any."""

        def summed(state: State) -> dict[str, float]:
            totals: dict[str, float] = {}
            for trace, intensity in _faded(state.medium, state.medium.kept.preferences()):
                totals[trace.deposit.node_id] = totals.get(trace.deposit.node_id, 0.0) + intensity
            return totals

        return self._handle.read(summed, slow=True)

    @operation
    def global_uncertainty_map(self) -> Steps[dict[str, float]]:
        """For every node, 1 where nobody has been, falling toward 0 as traces gather."""

        def uncertainty(state: State) -> dict[str, float]:
            medium = state.medium
            return _everywhere(medium, 1 / (1 + medium.pheromone + medium.resolution))

        return self._handle.read(uncertainty, slow=True)

    @operation
    def deviation_from_baseline(self, node_id: str) -> Steps[float]:
        """How far a node's level has risen since `freeze_baseline`."""
        return self._at(
            node_id,
            lambda medium, row: max(0.0, float(medium.pheromone[row] - medium.baseline[row])),
        )

    @operation
    def snapshot(self) -> Steps[dict[str, Any]]:
        """The graph, its levels and its remembered traces, ready for JSON."""

        def whole(state: State) -> tuple[dict[str, Any], list[tuple[TraceState, float]]]:
            medium, nodes = state.medium, state.graph.nodes
            remembered = sorted({**medium.urgent.by_seq, **medium.kept.by_seq}.items())
            graph = {
                "time": state.time,
                "nodes": list(nodes),
                "edges": [[nodes[a], nodes[b]] for a, b in state.graph.edges().tolist()],
                "pheromone": _everywhere(medium, medium.pheromone),
                "resolution": _everywhere(medium, medium.resolution),
            }
            return graph, _faded(medium, (trace for _, trace in remembered))

        graph, faded = yield from self._handle.read(whole, slow=True)
        remembered = yield from traces.with_text(self._handle, faded)
        return graph | {
            "traces": [
                dataclasses.asdict(trace) | {"trace_type": trace.trace_type.value}
                for trace in remembered
            ]
        }

    @operation
    def export_graph(self, path: str | os.PathLike[str], format: str | None = None) -> Steps[None]:
        """Write the graph and its levels as GraphML or node-link JSON, by the path's suffix."""
        snapshot = yield from MissionMedium.snapshot.steps(self)

        def write() -> None:
            with fork_guard:
                from tracefield.graphs import write_graph

            write_graph(snapshot, path, format)

        yield from work(write)

    def _at(
        self, node_id: str, look: Callable[[MediumState, int], T], *, slow: bool = False
    ) -> Steps[T]:
        node_id, handle = checks.name("node_id", node_id), self._handle
        return handle.read(
            lambda state: look(state.medium, find_node(state.graph, node_id, handle.name)),
            slow=slow,
        )


class Medium(MissionMedium[Sync]):
    """A medium in memory. It takes a `MediumConfig`, or that class's arguments."""

    def __init__(self, config: MediumConfig | None = None, **constants: Any) -> None:
        if config is not None and not isinstance(config, MediumConfig):
            raise InvalidInput(
                f"config must be a MediumConfig, not {checks.shown(config)}; name each constant, "
                "as in Medium(decay_rate=0.1)"
            )
        medium = changed(config or MediumConfig(), constants)
        settings = Settings(events.FORMAT, FieldConfig(), medium, False, 1.0, "", 0, False)
        super().__init__(MemoryHandle(settings), Sync())


def _by_node(medium: MediumState, rows: list[int], values: Floats) -> dict[str, float]:
    return dict(zip(map(medium.graph.nodes.__getitem__, rows), values.tolist(), strict=True))


def _everywhere(medium: MediumState, values: Floats) -> dict[str, float]:
    return dict(zip(medium.graph.nodes, values.tolist(), strict=True))


def _faded(medium: MediumState, stored: Iterable[TraceState]) -> list[tuple[TraceState, float]]:
    return [(trace, trace.intensity_at(medium.time, medium.config.decay_rate)) for trace in stored]
