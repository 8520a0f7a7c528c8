"""The client's operations as endpoints. Only the path and who may call it are declared here."""

import dataclasses
import typing
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from tracefield.client.claims import Claim, Claims
from tracefield.client.client import BaseClient
from tracefield.client.field import Field
from tracefield.client.history import microseconds
from tracefield.client.medium import MissionMedium
from tracefield.client.mission import Mission
from tracefield.client.past import Recorded
from tracefield.client.patterns import Hit, Hits
from tracefield.core import checks
from tracefield.core.errors import InvalidInput
from tracefield.interfaces.http.access import Access
from tracefield.interfaces.http.arguments import KEY_ARGUMENT, alternatives, records_in
from tracefield.interfaces.http.endpoints import MISSION, Argument, Endpoint, Visit, signature_of
from tracefield.interfaces.http.paging import paged
from tracefield.transport.modes import Async

# A list of what is routed, not of what is not, so that no new operation is exposed unseen.
ROUTED: dict[str, tuple[type, dict[Access, str]]] = {
    "field": (
        Field,
        {
            Access.ACT: "query inject inject_many brief retract",
            Access.READ: "measure patterns get config",
            Access.OWN: "erase",
        },
    ),
    "medium": (
        MissionMedium,
        {
            Access.ACT: "deposit revoke_antibody",
            Access.READ: "sense gradient hotspots check_antibody beliefs preference_field "
            "global_uncertainty_map deviation_from_baseline snapshot time config",
            Access.OWN: "tick freeze_baseline add_node add_nodes add_edge add_edges remove_node "
            "remove_nodes remove_edge remove_edges",
        },
    ),
    "claims": (
        Claims,
        {Access.ACT: "acquire acquire_next renew release finish", Access.READ: "get all"},
    ),
    "": (
        Mission,
        {
            Access.READ: "events digest head changes explain rerank verify",
            Access.OWN: "erase complete",
        },
    ),
}
_PAGED = ("patterns", "all", "events")
_MOMENT = {"as_of": Argument(int | None, None), "as_of_time": Argument(float | str | None, None)}


@dataclass(slots=True)
class Answer:
    """`seq` is the query's event. `archived` counts matches held back because they have faded."""

    hits: list[Hit]
    seq: int | None
    archived: int

    @classmethod
    def of(cls, hits: Hits) -> "Answer":
        return cls(list(hits), hits.seq, hits.archived)


@dataclass(slots=True)
class Lease:
    """Send `resource` and `token` to renew, release or finish it."""

    resource: str
    agent_id: str
    token: int
    expires_at: float

    @classmethod
    def of(cls, claim: Claim[Any] | None) -> "Lease | None":
        if claim is None:
            return None
        return cls(claim.resource, claim.agent_id or "", claim.token, claim.expires_at)


@dataclass(slots=True)
class Started:
    id: str


# Results that are more than data in Python: their type in JSON, and the way to it.
_AS_DATA: dict[Any, tuple[Any, Callable[[Any], Any]]] = {
    Hits: (Answer, Answer.of),
    Claim: (Lease | None, Lease.of),
}


def operation_endpoints() -> Iterator[Endpoint]:
    for part, (owner, by_access) in ROUTED.items():
        for access, names in by_access.items():
            for name in names.split():
                routed = _of_mission(part, name, getattr(owner, name).steps, access)
                yield paged(routed) if name in _PAGED else routed
    signature = dataclasses.replace(signature_of(BaseClient.start.steps), result=Started)
    yield Endpoint("POST", "/v1/missions", Access.OWN, signature, _start)


def _check_moment(seq: Any, at: Any) -> None:
    """Under the names that the caller used, which are not `replay`'s."""
    if seq is not None and at is not None:
        raise InvalidInput("give as_of or as_of_time, not both")
    if seq is not None:
        checks.integer("as_of", seq, 1)
    if at is not None:
        microseconds("as_of_time", at)


async def _start(visit: Visit, **arguments: Any) -> Started:
    return Started((await visit.service.client.start(**arguments)).id)


def _of_mission(part: str, name: str, steps: Callable[..., Any], access: Access) -> Endpoint:
    signature = signature_of(steps)
    is_write = KEY_ARGUMENT in signature.arguments
    # A URL has no way to spell a record, such as a config.
    takes_record = any(any(records_in(one.annotation)) for one in signature.arguments.values())
    kind = alternatives(signature.result)[0]
    result, as_data = _AS_DATA.get(typing.get_origin(kind) or kind, (signature.result, None))

    async def run(visit: Visit, **arguments: Any) -> Any:
        mission: Recorded[Async] = visit.opened.writable() if is_write else visit.opened.mission
        seq, at = arguments.pop("as_of", None), arguments.pop("as_of_time", None)
        if seq is not None or at is not None:
            _check_moment(seq, at)
            mission = await visit.opened.lookout.past(seq, at)
        elif name == "config":
            await visit.opened.check()
        value = await mission._mode.run(
            steps(getattr(mission, part) if part else mission, **arguments)
        )
        return as_data(value) if as_data else value

    return Endpoint(
        "POST" if is_write or takes_record else "GET",
        "/".join(filter(None, (MISSION, part, name))),
        access,
        dataclasses.replace(
            signature, arguments=signature.arguments | ({} if is_write else _MOMENT), result=result
        ),
        run,
    )
