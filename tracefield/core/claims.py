"""Who holds which resource, and which are finished. Log order settles every race."""

from tracefield.core.events import Acquired, Finished, HolderEvent, Packed, Released, Renewed
from tracefield.core.outcome import Outcome


class Lease(Packed):
    agent_id: str
    token: int
    ttl_seconds: float
    expires_at: int  # Microseconds, like a record's `at`.


class Finish(Packed):
    resource: str
    agent_id: str
    token: int
    seq: int
    payload_digest: bytes | None


class ClaimsImage(Packed):
    leases: dict[str, Lease]
    finishes: list[Finish]


def expiry(at: int, ttl_seconds: float) -> int:
    return at + round(ttl_seconds * 1e6)


class ClaimsState:
    def __init__(self) -> None:
        # An expired lease stays until someone else acquires, since its holder may still use it.
        self.leases: dict[str, Lease] = {}
        self.finishes: list[Finish] = []
        self.finished: dict[str, Finish] = {}

    def is_free(self, resource: str, at: int) -> bool:
        lease = self.leases.get(resource)
        return resource not in self.finished and (lease is None or lease.expires_at <= at)

    def acquire(self, event: Acquired, seq: int, at: int) -> Outcome:
        if not self.is_free(event.resource, at):
            return Outcome.REFUSED
        ttl = event.ttl_seconds
        self.leases[event.resource] = Lease(event.agent_id or "", seq, ttl, expiry(at, ttl))
        return Outcome.APPLIED

    def renew(self, event: Renewed, at: int) -> Outcome:
        if (lease := self._held(event)) is None:
            return Outcome.REFUSED
        lease.ttl_seconds = event.ttl_seconds or lease.ttl_seconds
        lease.expires_at = expiry(at, lease.ttl_seconds)
        return Outcome.APPLIED

    def release(self, event: Released) -> Outcome:
        if self._held(event):
            del self.leases[event.resource]
            return Outcome.APPLIED
        # Releasing in a `finally`, after one's own release or finish, is harmless.
        owner = self.leases.get(event.resource) or self.finished.get(event.resource)
        if owner is None or (owner.token, owner.agent_id) == (event.token, event.agent_id):
            return Outcome.DEDUPLICATED
        return Outcome.REFUSED

    def finish(self, event: Finished, seq: int, payload_digest: bytes | None) -> Outcome:
        if (lease := self._held(event)) is None:
            return Outcome.REFUSED
        del self.leases[event.resource]
        finish = Finish(event.resource, lease.agent_id, lease.token, seq, payload_digest)
        self.finishes.append(finish)
        self.finished[event.resource] = finish
        return Outcome.APPLIED

    def image(self) -> ClaimsImage:
        return ClaimsImage(self.leases, self.finishes)

    def restore(self, image: ClaimsImage) -> None:
        self.leases, self.finishes = image.leases, image.finishes
        self.finished = {finish.resource: finish for finish in image.finishes}

    def _held(self, event: HolderEvent) -> Lease | None:
        lease = self.leases.get(event.resource)
        if lease and (lease.token, lease.agent_id) == (event.token, event.agent_id):
            return lease
        return None
