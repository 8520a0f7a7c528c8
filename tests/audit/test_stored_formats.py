"""Missions that earlier versions stored. If this fails, mend the code and not the files."""

import json
from pathlib import Path

import pytest

import tracefield
from tests.support.missions import FINDINGS
from tracefield.core.events import FORMAT

STORED = Path(__file__).with_name("stored")


@pytest.fixture(params=range(1, FORMAT + 1))
def folder(request):
    return STORED / f"format_{request.param}"


@pytest.fixture(params=["redis", "file", "import"])
def stored(request, folder, client, raw, embedder):
    if request.param == "file":
        return tracefield.load(folder / "mission.tracefield", embedder)
    if request.param == "import":
        return client.import_(folder / "mission.tracefield")
    for name, *words in json.loads((folder / "redis.json").read_text()):
        raw.execute_command(name, *(word.encode("latin-1") for word in words))
    return client.open("stored")


def test_a_stored_mission_replays_to_its_digests_and_verifies(stored, folder):
    expected = json.loads((folder / "expected.json").read_text())
    digests = [stored.replay(event.seq).digest() for event in stored.events()]
    assert digests == expected["digests"]
    report = stored.verify(expected["head"])
    assert (report.problems, report.queries_checked) == ([], 2)
    assert stored.replay().field.query("session cookies")[0].text == FINDINGS[1]
    assert stored.claims.get("session").evidence == "the flag is set in the cookie middleware"


def test_the_first_format_has_every_kind_of_its_events():
    events = tracefield.load(STORED / "format_1" / "mission.tracefield").events()
    assert len({event.kind for event in events}) == 17
    assert {event.data["scheduled"] for event in events if event.kind == "tick"} == {True, False}
