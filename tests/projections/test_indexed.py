import zlib

import numpy as np
import pytest

import tracefield
from tests.support.workers import project
from tracefield import Entry


class ScatterEmbedder:
    """Gives each text its own direction. All are a little alike, so each is a possible hit."""

    name = "scatter"
    dim = 8

    def embed(self, texts):
        return np.array([np.random.default_rng(zlib.crc32(t.encode())).random(8) for t in texts])


@pytest.fixture
def indexed(client, mission):
    mission.field.inject_many(f"filler word{n} group{n % 7}" for n in range(500))
    project(client, "m")
    return client.open("m", "indexed")


def test_indexed_holds_no_vectors_and_scores_as_exact_does(indexed, mission):
    for text in ("word17", "group3 word3", "filler"):
        hits = indexed.field.query(text, top_k=3, reinforce=False)
        assert hits == mission.field.query(text, top_k=3, reinforce=False)
    assert indexed._handle.replica.index.vectors.size == 0
    assert mission.events()[-2].data["backend"] == "indexed"
    assert mission.verify().ok


def test_indexed_sees_every_write_with_the_worker_stopped(client):
    # With no weight on terms, nothing but its vector can make a pattern a candidate.
    config = tracefield.FieldConfig.classic(access_bonus=0, co_access_bonus=0)
    client.start("the goal", id="m", field=config, auto_tick=False)
    field = client.open("m", "indexed").field
    field.inject_many(f"filler word{n}" for n in range(500))
    revived = field.inject("retracted and revived", strength=0.9)
    field.retract(revived.id)
    project(client, "m")
    field.inject("retracted and revived", strength=0.9)
    fresh = field.inject("written just now", strength=0.9)
    assert field.query("retracted and revived", top_k=1)[0].id == revived.id
    assert field.query("written just now", top_k=1)[0].id == fresh.id
    field.erase(fresh.id)
    assert fresh.id not in [hit.id for hit in field.query("written just now")]


def test_indexed_widens_past_archived_patterns_and_counts_them(indexed, client, mission):
    mission.medium.tick(1_000_000)
    mission.field.inject_many(f"filler recent{n} with more words in it" for n in range(100))
    project(client, "m")
    hits = indexed.field.query("filler", top_k=2, reinforce=False)
    assert hits == mission.field.query("filler", top_k=2, reinforce=False)
    assert hits.archived > 0


def test_a_filter_that_5_of_50_000_patterns_match_gives_a_full_top_k(url):
    with tracefield.connect(url, ScatterEmbedder()) as client:
        mission = client.start("the goal", id="m", auto_tick=False)
        mission.field.inject_many(
            Entry(f"t{n}", tags=["rare"] if n % 10_000 == 7 else ()) for n in range(50_000)
        )
        project(client, "m")
        hits = client.open("m", "indexed").field.query("q", top_k=5, tags=["rare"])
    assert {hit.text for hit in hits} == {f"t{n}" for n in range(7, 50_000, 10_000)}
