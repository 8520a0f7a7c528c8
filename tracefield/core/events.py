"""What a log holds. `docs/storage.md` describes the bytes.

Events are msgpack arrays, so the order of fields is the format: add only at the end, with a
default. No event holds free text or vectors. Those are its payload, which can be erased.
"""

import enum
import hashlib
from typing import Any

import msgspec

from tracefield.core.config import FieldConfig, MediumConfig
from tracefield.core.errors import DamagedLog

FORMAT = 1
EMPTY_HEAD = bytes(32)


class TraceType(enum.StrEnum):
    PHEROMONE = "pheromone"
    BELIEF = "belief"
    PREFERENCE = "preference"
    ANTIBODY = "antibody"
    RESOLUTION = "resolution"


class Packed(msgspec.Struct, array_like=True, gc=False):
    """A value stored as a msgpack array."""


class Settings(msgspec.Struct, frozen=True):
    format: int
    field: FieldConfig
    medium: MediumConfig
    auto_tick: bool
    tick_seconds: float
    embedder: str
    dim: int
    # False for a user's own object, whose name must never be looked up on a model hub.
    embedder_by_name: bool


class Event(Packed):
    agent_id: str | None

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class Injected(Event, tag="inject"):
    """Has no payload when its writer saw the content stored already."""

    content_hash: bytes
    strength: float
    tags: list[str]
    supersedes: list[int]
    origin: str | None


class Started(Injected, tag="start"):
    """The first event, which also injects the goal."""

    settings: Settings


class Queried(Event, tag="query"):
    ranked_at: int
    hits: list[int]
    reinforced: list[int]
    lexical_weight: float
    top_k: int
    tags: list[str]
    from_agents: list[str]
    include_archived: bool
    archived: int
    backend: str
    # Hits that ranked after `hits` but did not fit the caller's budget, and so were not shown.
    left_out: int


class Read(Event, tag="read"):
    """An agent was shown characters `start` to `end` of a pattern's text. It changes nothing."""

    pattern: int
    start: int
    end: int


class Retracted(Event, tag="retract"):
    pattern: int


class Erased(Event, tag="erase"):
    """Erases every payload of `pattern`, or else the payload of event `target`."""

    pattern: int | None
    target: int | None


class GraphAdded(Event, tag="add_graph"):
    """`edges` is pairs of little-endian int32 positions in `nodes`."""

    nodes: list[str]
    edges: bytes


class GraphRemoved(Event, tag="remove_graph"):
    nodes: list[str]
    edges: list[tuple[str, str]]


class Deposited(Event, tag="deposit"):
    node_id: str
    trace_type: TraceType
    intensity: float
    deadline: float | None
    urgency_alpha: float
    urgency_beta: float
    confidence_stake: float | None
    signature_hash: bytes | None


class AntibodyRevoked(Event, tag="revoke_antibody"):
    signature_hash: bytes


class BaselineFrozen(Event, tag="freeze_baseline"):
    pass


class Ticked(Event, tag="tick"):
    """One step of `units`, or if `scheduled`, that many steps of one unit."""

    units: float
    scheduled: bool


class Acquired(Event, tag="acquire"):
    resource: str
    ttl_seconds: float


class HolderEvent(Event):
    resource: str
    token: int


class Renewed(HolderEvent, tag="renew"):
    ttl_seconds: float | None


class Released(HolderEvent, tag="release"):
    pass


class Finished(HolderEvent, tag="finish"):
    pass


class Completed(Event, tag="complete"):
    purge: bool


AnyEvent = (
    Started
    | Injected
    | Queried
    | Read
    | Retracted
    | Erased
    | GraphAdded
    | GraphRemoved
    | Deposited
    | AntibodyRevoked
    | BaselineFrozen
    | Ticked
    | Acquired
    | Renewed
    | Released
    | Finished
    | Completed
)


class Record(Packed):
    """An event in its place in the log. Redis fills in `seq` and `at`, and the writer the rest."""

    seq: int
    at: int  # Microseconds since the Unix epoch.
    event: AnyEvent
    # Digests of the idempotency key (16 bytes) and the arguments (8). Empty on scheduled ticks.
    call: bytes
    # The last event that the writer had seen, and the chain's head there. 0 and empty for none.
    seen_seq: int
    seen_head: bytes
    payload_digest: bytes | None


encode = msgspec.msgpack.Encoder().encode
_decode_record = msgspec.msgpack.Decoder(Record).decode
# What msgspec raises for bytes that are not the value asked for.
UNDECODABLE: tuple[type[Exception], ...] = (msgspec.DecodeError, ValueError, RecursionError)


def decode_record(raw: Any, seq: int) -> Record:
    """Decode the bytes that stand at position `seq` of a log."""
    try:
        record = _decode_record(raw)
    except UNDECODABLE as error:
        raise DamagedLog(f"event {seq} cannot be decoded ({error}); run verify") from None
    if record.seq != seq:
        raise DamagedLog(f"event {record.seq} stands where event {seq} should; run verify")
    return record


def next_head(head: bytes, raw: bytes) -> bytes:
    """One link of the hash chain."""
    return hashlib.sha256(head + raw).digest()


def pattern_number(content_hash: bytes) -> int:
    """A pattern's id, as events hold it. Users see it as 16 hex digits."""
    return int.from_bytes(content_hash[:8])


def pattern_id(number: int) -> str:
    return f"{number:016x}"
