import pytest

from tests.support.embedders import WordEmbedder
from tests.support.logs import BusyMission
from tests.support.missions import act_out
from tests.support.tampering import Tampering


@pytest.fixture
def story(mission):
    """A mission with every kind of event."""
    return act_out(mission)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.tracefield"


@pytest.fixture
def tamper(raw):
    return Tampering(raw, "m")


@pytest.fixture(scope="session")
def long_file(tmp_path_factory):
    busy = BusyMission(WordEmbedder(), nodes=50, query_share=0.005)
    return busy.write(tmp_path_factory.mktemp("long") / "m.tracefield", 32_000, 100)


@pytest.fixture
def long_mission(client, long_file):
    """Long enough for several snapshots."""
    return client.import_(long_file)
