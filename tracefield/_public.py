"""The names that `tracefield` offers."""

from tracefield.audit.exporting import Export
from tracefield.audit.findings import Problem, Verification
from tracefield.audit.query_explanation import NearMiss, QueryExplanation, ScoreParts
from tracefield.client.claims import Claim, ClaimStatus
from tracefield.client.client import AsyncClient, Client, MissionInfo, connect, connect_async
from tracefield.client.comparing import Changes
from tracefield.client.explaining import NodeExplanation, PatternExplanation
from tracefield.client.history import Event
from tracefield.client.importing import load, load_async
from tracefield.client.medium import Medium
from tracefield.client.mission import Completion, Mission
from tracefield.client.past import Past
from tracefield.client.patterns import Entry, Hit, Hits, Pattern, StoredPattern
from tracefield.client.port import SharedContextPort
from tracefield.client.projection import Projection
from tracefield.client.seeding import Seeded
from tracefield.client.topology import GraphImport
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
from tracefield.tools.calling import ToolResult
from tracefield.tools.toolset import Toolset
from tracefield.transport.modes import Async, Sync

__all__ = [
    "Async",
    "AsyncClient",
    "Changes",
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
    "Export",
    "FieldConfig",
    "GraphImport",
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
    "NearMiss",
    "NodeExplanation",
    "NotFound",
    "Past",
    "Pattern",
    "PatternExplanation",
    "Problem",
    "Projection",
    "QueryExplanation",
    "ScoreParts",
    "Seeded",
    "ServerError",
    "SharedContextPort",
    "StoredPattern",
    "Sync",
    "ToolResult",
    "Toolset",
    "Trace",
    "TraceType",
    "TracefieldError",
    "Unavailable",
    "Verification",
    "connect",
    "connect_async",
    "load",
    "load_async",
]
