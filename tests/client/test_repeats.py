"""Each write lands once, however often it is sent."""

import math

import pytest
import redis

import tracefield
from tracefield import Conflict, MissionClosed, NotFound, Sync
from tracefield.transport.steps import Command


class Meddling(Sync):
    """Hands each append to `meddle`, with a function that really sends it."""

    def __init__(self, meddle):
        self.meddle = meddle

    def perform(self, request):
        if isinstance(request, Command) and any(
            b"\xa4call" in a for a in request.arguments if isinstance(a, bytes)
        ):
            return self.meddle(lambda: request.link.send(request))
        return super().perform(request)


def meddled_with(url, embedder, meddle):
    client = tracefield.connect(url, embedder)
    client._mode = Meddling(meddle)
    return client


WRITES = {
    "inject": lambda m, **key: m.field.inject("fact", "a", **key),
    "inject_many": lambda m, **key: m.field.inject_many(["one"], "a", **key),
    "query": lambda m, **key: m.field.query("the goal", "a", **key),
    "deposit": lambda m, **key: m.medium.deposit("n", "a", **key),
    "tick": lambda m, **key: m.medium.tick(**key),
    "add_edge": lambda m, **key: m.medium.add_edge("n", "o", **key),
    "remove_node": lambda m, **key: m.medium.remove_node("spare", **key),
    "freeze_baseline": lambda m, **key: m.medium.freeze_baseline(**key),
    "revoke_antibody": lambda m, **key: m.medium.revoke_antibody("s", "a", **key),
    "acquire": lambda m, **key: m.claims.acquire("r", "a", **key).token,
    "acquire_next": lambda m, **key: m.claims.acquire_next("a", **key).resource,
    "renew": lambda m, **key: m.claims.renew("held", 3, **key),
    "finish": lambda m, **key: m.claims.finish("held", 3, "done", **key),
}


@pytest.fixture
def prepared(mission):
    mission.medium.add_nodes(["n", "spare"])
    mission.claims.acquire("held", "a")
    return mission


@pytest.mark.parametrize("write", WRITES)
def test_a_dropped_reply_makes_one_event(url, embedder, prepared, write):
    sent = []

    def drop_the_first_two(send):
        sent.append(send())
        if len(sent) <= 2:
            raise redis.ConnectionError("reset")
        return sent[-1]

    WRITES[write](meddled_with(url, embedder, drop_the_first_two).open(prepared.id))
    assert (len(sent), prepared.seq) == (3, 4)


@pytest.mark.parametrize("write", WRITES)
def test_a_repeated_key_gives_the_first_answer_whatever_happened_since(client, prepared, write):
    first = WRITES[write](prepared, idempotency_key="k")
    prepared.field.inject("the goal and a fact", "b")
    prepared.medium.deposit("n", "b")
    prepared.medium.tick(7)
    assert WRITES[write](client.open(prepared.id), idempotency_key="k") == first
    assert prepared.seq == 7


def test_a_key_belongs_to_one_agent_and_one_set_of_arguments(mission):
    mission.field.inject("one", "a", idempotency_key="k")
    mission.field.inject("two", "b", idempotency_key="k")
    for reuse in (
        lambda: mission.field.inject("two", "a", idempotency_key="k"),
        lambda: mission.field.inject("one", "a", strength=0.5, idempotency_key="k"),
        lambda: mission.claims.acquire("one", "a", idempotency_key="k"),
    ):
        with pytest.raises(Conflict, match="'k' was used for event 2 with other arguments"):
            reuse()
    assert mission.seq == 3


def test_calls_without_a_key_are_never_taken_for_repeats(prepared):
    for _ in range(3):
        prepared.medium.deposit("n", "a")
    assert prepared.medium.sense("n") == {"n": 3}


@pytest.mark.parametrize("removal", ["retract", "erase"])
def test_an_inject_that_skips_the_model_survives_its_texts_removal(url, embedder, mission, removal):
    id = mission.field.inject("fact", "a").id
    pending = [lambda: getattr(mission.field, removal)(id)]

    def remove_first(send):
        if pending:
            pending.pop()()
        return send()

    late = meddled_with(url, embedder, remove_first).open(mission.id).field.inject("fact", "b")
    (hit, *_) = mission.field.query("fact")
    assert (late.deduplicated, hit.text, hit.agent_id) == (False, "fact", "b")


def test_a_repeated_query_never_shows_what_was_erased_since(client, mission):
    secret = mission.field.inject("secret alpha")
    quiet = client.open(mission.id)
    for _ in range(2):
        quiet.field.query("warm", reinforce=False)
    assert mission.field.query("alpha", "q", idempotency_key="k")[0].id == secret.id
    mission.field.erase(secret.id)
    assert secret.id not in [hit.id for hit in quiet.field.query("alpha", "q", idempotency_key="k")]


def test_a_set_is_the_same_argument_in_whatever_order_it_iterates(mission):
    class Backwards(set):
        def __iter__(self):
            return reversed([*super().__iter__()])

    for key, write, values in (
        ("texts", mission.field.inject_many, {"one", tracefield.Entry("two")}),
        ("nodes", mission.medium.add_nodes, {"a", "b"}),
        ("edges", mission.medium.add_edges, {("a", "b"), ("b", "c")}),
    ):
        assert write(values, idempotency_key=key) == write(Backwards(values), idempotency_key=key)
    assert mission.seq == 5


def test_a_repeated_renewal_gives_its_own_end_whatever_became_of_the_lease(mission):
    claim = mission.claims.acquire("r", "a", ttl=60)
    first = claim.renew(idempotency_key="k")
    assert first == mission.claims.get("r").expires_at
    for change in (lambda: claim.renew(ttl=600), claim.release):
        change()
        assert claim.renew(idempotency_key="k") == first


def test_a_repeated_acquire_next_needs_no_node_to_be_near(mission):
    mission.medium.add_edge("a", "b")
    first = mission.claims.acquire_next("x", near="a", idempotency_key="k")
    mission.medium.remove_node("a")
    again = mission.claims.acquire_next("x", near="a", idempotency_key="k")
    assert (again.resource, again.token) == (first.resource, first.token)
    with pytest.raises(NotFound, match="no node 'a'"):
        mission.claims.acquire_next("x", near="a", idempotency_key="new")


def test_an_inject_many_that_is_stopped_says_how_many_texts_were_stored(url, embedder, mission):
    def complete_afterwards(send):
        reply = send()
        mission.complete()
        return reply

    field = meddled_with(url, embedder, complete_afterwards).open(mission.id).field
    with pytest.raises(MissionClosed, match=r"first 256 of 600 texts were stored.*is complete"):
        field.inject_many(map(str, range(600)))
    assert mission.field.measure().pattern_count == 1 + 256


def test_a_tick_reports_its_own_levels_though_its_handle_has_folded_later_ones(
    url, embedder, prepared
):
    prepared.medium.deposit("n", "a", 8)
    later = [lambda: medium.tick(50)]

    def tick_again(send):
        reply = send()
        if later:
            later.pop()()
        return reply

    medium = meddled_with(url, embedder, tick_again).open(prepared.id).medium
    report = medium.tick()
    assert (report["time"], report["max_pheromone"]) == (1, pytest.approx(8 * math.exp(-0.01)))
    assert medium.time == 51


@pytest.mark.parametrize("in_memory", [False, True])
def test_a_tick_repeated_on_its_own_handle_gives_its_first_report(mission, in_memory):
    medium = tracefield.Medium() if in_memory else mission.medium
    medium.add_node("n")
    medium.deposit("n", "a", 8)
    first = medium.tick(idempotency_key="k")
    medium.tick(50)
    assert medium.tick(idempotency_key="k") == first
