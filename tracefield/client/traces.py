"""A trace as users see it, and the checks on a deposit."""

import hashlib
from dataclasses import dataclass

from tracefield.client.handles import Handle
from tracefield.core import checks, limits
from tracefield.core.errors import InvalidInput
from tracefield.core.events import Deposited, TraceType
from tracefield.core.medium import ATTRACTING
from tracefield.core.payloads import Payload, TracePayload
from tracefield.core.traces import TraceState
from tracefield.transport.steps import Steps, work


@dataclass(frozen=True, slots=True)
class Trace:
    """`created_at` and `deadline` are mission time. When read back, `intensity` has faded."""

    node_id: str
    depositor: str
    intensity: float = 1.0
    trace_type: TraceType = TraceType.PHEROMONE
    created_at: float = 0.0
    deadline: float | None = None
    urgency_alpha: float = 1.0
    urgency_beta: float = 2.0
    confidence_stake: float | None = None
    proposition: str | None = None
    pattern_signature: str | None = None
    seq: int = 0

    @property
    def agent_id(self) -> str:
        return self.depositor


def trace_of(stored: TraceState, intensity: float, payload: Payload | None) -> Trace:
    deposit = stored.deposit
    text = payload if isinstance(payload, TracePayload) else TracePayload(None, None)
    return Trace(
        deposit.node_id,
        deposit.agent_id or "",
        intensity,
        deposit.trace_type,
        stored.created_at,
        deposit.deadline,
        deposit.urgency_alpha,
        deposit.urgency_beta,
        deposit.confidence_stake,
        text.proposition,
        text.pattern_signature,
        stored.seq,
    )


def with_text(handle: Handle, faded: list[tuple[TraceState, float]]) -> Steps[list[Trace]]:
    """Traces and their intensities now, joined with their payloads."""
    refs = [(trace.seq, trace.payload_digest) for trace, _ in faded if trace.payload_digest]
    payloads = dict(zip((seq for seq, _ in refs), (yield from handle.payloads(refs)), strict=True))
    return (
        yield from work(
            lambda: [trace_of(trace, left, payloads.get(trace.seq)) for trace, left in faded],
            quick=len(faded) < 256,
        )
    )


def signature_hash(pattern_signature: str) -> bytes:
    """Events hold only this, since a signature is free text and must be erasable."""
    return hashlib.sha256(checks.text("pattern_signature", pattern_signature).encode()).digest()


def default_type(proposition: object, pattern_signature: object) -> TraceType:
    """A pheromone, unless a text suggests a type: `beliefs` and `check_antibody` would miss it."""
    if proposition is not None:
        raise InvalidInput('a proposition needs a trace_type; for a belief, give "belief"')
    if pattern_signature is not None:
        raise InvalidInput('a pattern_signature needs a trace_type; for a warning, give "antibody"')
    return TraceType.PHEROMONE


def check_trace_type(value: object) -> TraceType:
    if isinstance(value, str) and (found := TraceType.__members__.get(value.upper())):
        return found
    raise InvalidInput(
        f"trace_type must be one of {', '.join(TraceType)}, not {checks.shown(value)}"
    )


def check_deposit(event: Deposited) -> None:
    """The rules that join a deposit's arguments."""
    if event.deadline is not None and event.trace_type not in ATTRACTING:
        raise InvalidInput(
            f"a trace of type {event.trace_type} attracts no one, so it cannot take the deadline "
            f"{event.deadline:g}; use a pheromone, a belief or a preference"
        )
    if event.trace_type is TraceType.ANTIBODY and event.signature_hash is None:
        raise InvalidInput("an antibody needs a pattern_signature, which says what to avoid")


def check_deadline(deadline: float | None, time: float) -> None:
    if deadline is not None and deadline - time > limits.DEADLINE_UNITS_AHEAD:
        raise InvalidInput(
            f"deadline must be at most {limits.DEADLINE_UNITS_AHEAD:,.0f} units after mission "
            f"time, now {time:g}, not {deadline!r}; it is mission time, not a Unix timestamp"
        )
