"""The claims' projection: a hash for each resource that is leased or finished."""

from tracefield.core import events
from tracefield.core.events import Record
from tracefield.core.state import State
from tracefield.projections.models import ClaimModel
from tracefield.projections.store import Batch, StateWriter

# Leases sort before finishes. Past any seq, and still exact in a sorted set's float64.
_LEASES_FIRST = 2**52


class ClaimsWriter(StateWriter):
    name = "claims"

    def write(self, state: State, records: list[Record], batch: Batch) -> None:
        order = self.prefix + "order"
        resources = dict.fromkeys(
            record.event.resource
            for record in records
            if isinstance(record.event, events.Acquired | events.HolderEvent)
        )
        for resource in resources:
            key = ClaimModel.key_in(self.stream.keys, resource)
            if lease := state.claims.leases.get(resource):
                claim = ClaimModel(pk=resource, agent_id=lease.agent_id, token=lease.token)
                batch.set(key, claim.stored() | {"expires_at": lease.expires_at / 1e6})
                batch.add("ZADD", order, -_LEASES_FIRST - lease.token, resource)
            elif finish := state.claims.finished.get(resource):
                claim = ClaimModel(
                    pk=resource,
                    agent_id=finish.agent_id,
                    token=finish.token,
                    finished_seq=finish.seq,
                    evidence_digest=finish.payload_digest.hex() if finish.payload_digest else None,
                )
                batch.set(key, claim.stored())
                batch.add("HDEL", key, "expires_at")
                batch.add("ZADD", order, -finish.seq, resource)
            else:
                batch.drop(key)
                batch.add("ZREM", order, resource)
