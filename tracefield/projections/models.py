"""The redis-om read models: the schema of the hashes that workers write and dashboards read.

They are written in the projector's own batch, never by `save`, so each moves with its checkpoint.
"""

import types
from typing import Any, ClassVar, TypeVar

from redis_om import HashModel  # type: ignore[import-untyped]

from tracefield.core import checks
from tracefield.log.keys import Keys
from tracefield.transport.steps import Argument

SUMMARY_PK = "mission"


class ReadModel(HashModel):  # type: ignore[misc]
    # A row's key is the mission's prefix, then this, a colon and the row's `pk`.
    path: ClassVar[str]

    @classmethod
    def key_in(cls, keys: Keys, pk: str = "") -> str:
        return f"{keys.prefix}{cls.path}:{pk}"

    def stored(self) -> dict[str, Argument]:
        return {name: value for name, value in vars(self).items() if value is not None}


class SummaryModel(ReadModel):
    path = "activity:summary"

    status: str
    seq: int
    time: float
    tick_seconds: float
    updated_at: float
    patterns: int
    leases: int
    finished: int


class AgentModel(ReadModel):
    """`pk` is the agent's id. `claims` and `finishes` count only those that took effect."""

    path = "activity:agent"

    last_seq: int
    last_at: float
    last_kind: str
    events: int = 0
    injects: int = 0
    queries: int = 0
    deposits: int = 0
    claims: int = 0
    finishes: int = 0


class PatternModel(ReadModel):
    """`pk` is a live pattern's id. Its text is the payload of event `payload_seq`."""

    path = "field:pattern"

    row: int
    content_hash: str
    seq: int
    created_at: float
    contributors: str  # A JSON list, as `tags` is: a hash holds no lists.
    tags: str
    origin: str | None = None
    payload_seq: int
    payload_digest: str
    strength: float
    access_count: int
    accessed_at: float


class ClaimModel(ReadModel):
    """`pk` is the resource. It has `expires_at` while leased, and `finished_seq` once finished."""

    path = "claims:claim"

    agent_id: str
    token: int
    expires_at: float | None = None
    finished_seq: int | None = None
    evidence_digest: str | None = None


Model = TypeVar("Model", bound=ReadModel)


def bind(model: type[Model], database: Any, mission_id: str) -> type[Model]:
    """`model` for one mission on a redis-py client, so that its `get` and `all_pks` work."""
    prefix = Keys(checks.mission_id(mission_id)).prefix
    options = {"database": database, "global_key_prefix": prefix, "model_key_prefix": model.path}
    body = {"Meta": type("Meta", (), options), "__module__": __name__}
    return types.new_class(model.__name__, (model,), {"index": True}, lambda ns: ns.update(body))
