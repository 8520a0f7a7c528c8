from collections import Counter

import pytest

from tests.faults.simulation import simulate
from tests.faults.world import ClockedScripts
from tracefield.core.claims import ClaimsState


def test_the_invariants_hold_through_every_kind_of_fault(url):
    scripts = ClockedScripts()
    totals = sum((simulate(url, seed, scripts)[1] for seed in range(20)), Counter())
    assert set(totals) == {"events", "dropped", "refused", "late", "outage", "crash", "backwards"}


def test_a_seed_replays_to_the_same_log(url):
    first, again, other = (simulate(url, seed, ClockedScripts()) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("line", "broken", "complaint"),
    [
        (b"redis.call('HGET', CALLS, request.call)", b"nil", "were repeated"),
        (b"math.max(now, at + 1)", b"clock()", "out of order|ran backwards|no longer holds"),
        (b"ticked_to + due * tick_length", b"now", "passed twice, or not at all"),
    ],
)
def test_a_broken_script_is_noticed(url, line, broken, complaint):
    scripts = ClockedScripts(lambda source: source.replace(line, broken))
    with pytest.raises(Exception, match=complaint):
        [simulate(url, seed, scripts) for seed in range(10)]


def test_a_fold_that_grants_a_held_claim_is_noticed(url, monkeypatch):
    monkeypatch.setattr(
        ClaimsState, "is_free", lambda claims, name, at: name not in claims.finished
    )
    with pytest.raises(AssertionError, match="at once"):
        [simulate(url, seed, ClockedScripts()) for seed in range(10)]
