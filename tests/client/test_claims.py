import time

import pytest

from tracefield import ClaimLost, MediumConfig

BRIEF = 1e-6


def test_a_lease_excludes_everyone_even_its_holder_until_it_is_released(mission):
    claims = mission.claims
    first = claims.acquire("report", "a")
    assert first.token == mission.seq
    assert first.expires_at == pytest.approx(time.time() + 60, abs=30)
    assert claims.acquire("report", "b") is claims.acquire("report", "a") is None
    first.release()
    first.release()
    assert claims.acquire("report", "b").token > first.token


def test_an_expired_holder_may_go_on_until_someone_else_acquires(mission):
    slow = mission.claims.acquire("report", "a", ttl=BRIEF)
    assert mission.claims.get("report").status == "expired"
    slow.renew()
    assert mission.claims.acquire("report", "b", ttl=BRIEF)
    for act in (slow.renew, slow.release, slow.finish):
        with pytest.raises(ClaimLost, match="'b' holds it now"):
            act()


def test_a_stale_release_does_nothing_once_the_resource_is_free_again(mission):
    slow = mission.claims.acquire("report", "a", ttl=BRIEF)
    mission.claims.acquire("report", "b").release()
    slow.release()
    assert mission.claims.get("report") is None
    for act in (slow.renew, slow.finish):
        with pytest.raises(ClaimLost, match="nobody holds it"):
            act()


def test_renewing_keeps_others_out(mission):
    claim = mission.claims.acquire("report", "a", ttl=BRIEF)
    assert claim.renew(ttl=600) == claim.expires_at == mission.claims.get("report").expires_at
    assert mission.claims.acquire("report", "b") is None


def test_a_finish_is_for_good_and_keeps_its_evidence(client, mission):
    token = mission.claims.acquire("report", "a", ttl=BRIEF).token
    client.open(mission.id).claims.finish("report", token, evidence="sent at noon")
    assert mission.claims.acquire("report", "b") is None
    with pytest.raises(ClaimLost, match="has finished it"):
        mission.claims.finish("report", token, evidence="something else")
    (status,) = mission.claims.all()
    assert (status.status, status.agent_id, status.evidence) == ("finished", "a", "sent at noon")


def test_a_token_serves_only_its_own_resource_and_agent(mission):
    claim = mission.claims.acquire("one", "a")
    mission.claims.acquire("two", "a")
    for resource, token, agent_id in [
        ("two", claim.token, None),
        ("one", 999, None),
        ("one", claim.token, "b"),
    ]:
        with pytest.raises(ClaimLost):
            mission.claims.release(resource, token, agent_id)
    assert [status.status for status in mission.claims.all()] == ["held", "held"]


@pytest.mark.parametrize("damping", [0.5, 0.3, 49.0, 0.013])
def test_finishing_a_node_brings_its_damped_level_to_zero_and_ends_its_urgency(client, damping):
    config = MediumConfig(resolution_damping=damping)
    mission = client.start("goal", medium=config, auto_tick=False)
    mission.medium.add_node("n")
    mission.medium.deposit("n", "a", 5, deadline=1)
    mission.claims.acquire("n", "a").finish()
    assert mission.medium.sense("n") == {"n": 0}
    assert mission.medium.tick()["max_pheromone"] < 5
    assert mission.medium.hotspots(unfinished=True) == []


def test_acquire_next_mostly_takes_the_hottest_free_node_and_sometimes_explores(mission):
    mission.medium.add_nodes(map(str, range(50)))
    mission.medium.deposit("7", "a", 9)
    mission.medium.deposit("8", "a", 5)
    mission.claims.acquire("7", "other")
    chosen = []
    for _ in range(200):
        claim = mission.claims.acquire_next("a")
        chosen.append(claim.resource)
        claim.release()
    assert "7" not in chosen
    assert 165 <= chosen.count("8") <= 195


def test_a_tie_goes_to_the_warmest_neighbours_and_then_to_the_most_free_ones(mission):
    stars = {"large": 6, "small": 4}
    mission.medium.add_edges((hub, f"{hub}-{n}") for hub in stars for n in range(stars[hub]))

    def favourite():
        chosen = []
        for _ in range(40):
            claim = mission.claims.acquire_next("a")
            chosen.append(claim.resource)
            claim.release()
        return max(stars, key=chosen.count), max(map(chosen.count, stars)) >= 30

    assert favourite() == ("large", True)
    mission.claims.acquire("large-0", "b")
    for leaf in ("large-1", "large-2"):
        mission.claims.acquire(leaf, "b").finish()
    assert favourite() == ("small", True)
    mission.medium.deposit("large-1", "b")
    assert favourite() == ("large", True)


def test_acquire_next_hands_out_each_node_once_and_then_a_crashed_agents(mission):
    mission.medium.add_nodes("abcde"[n] for n in range(5))
    claims = [mission.claims.acquire_next("a", idempotency_key=f"k{n}") for n in range(5)]
    assert sorted(claim.resource for claim in claims) == list("abcde")
    assert mission.claims.acquire_next("a") is None
    again = mission.claims.acquire_next("a", idempotency_key="k2")
    assert (again.resource, again.token) == (claims[2].resource, claims[2].token)
    claims[0].renew(BRIEF)
    assert mission.claims.acquire_next("b").resource == claims[0].resource


def test_near_starts_with_the_closest_nodes_and_widens(mission):
    mission.medium.add_edges([("a", "b"), ("b", "c"), ("far", "far")])
    mission.medium.deposit("far", "x", 100)
    order = [mission.claims.acquire_next("x", near="a").resource for _ in range(4)]
    assert (sorted(order[:2]), order[2:]) == (["a", "b"], ["c", "far"])
