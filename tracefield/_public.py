"""The names that `tracefield` offers."""

from tracefield.client.claims import Claim, ClaimStatus
from tracefield.client.client import AsyncClient, Client, MissionInfo, connect, connect_async
from tracefield.client.history import Event
from tracefield.client.medium import Medium
from tracefield.client.mission import Completion, Mission
from tracefield.client.past import Past
from tracefield.client.patterns import Entry, Hit, Hits, Pattern, StoredPattern
from tracefield.client.traces import Trace
from tracefield.core.config import FieldConfig, MediumConfig
from tracefield.core.errors import (
    ClaimLost,
    Conflict,
    DamagedLog,
    EmbeddingError,
    InvalidInput,
    LimitExceeded,
    MissionClosed,
    NotFound,
    ServerError,
    TracefieldError,
    Unavailable,
)
from tracefield.core.events import TraceType
from tracefield.core.field import Measure
from tracefield.embedding import Embedder
from tracefield.transport.modes import Async, Sync

__all__ = [
    "Async",
    "AsyncClient",
    "Claim",
    "ClaimLost",
    "ClaimStatus",
    "Client",
    "Completion",
    "Conflict",
    "DamagedLog",
    "Embedder",
    "EmbeddingError",
    "Entry",
    "Event",
    "FieldConfig",
    "Hit",
    "Hits",
    "InvalidInput",
    "LimitExceeded",
    "Measure",
    "Medium",
    "MediumConfig",
    "Mission",
    "MissionClosed",
    "MissionInfo",
    "NotFound",
    "Past",
    "Pattern",
    "ServerError",
    "StoredPattern",
    "Sync",
    "Trace",
    "TraceType",
    "TracefieldError",
    "Unavailable",
    "connect",
    "connect_async",
]
