import pytest

from tests.support.serving import ThreadServer
from tracefield.interfaces.http.tokens import Tokens


@pytest.fixture
def server(url, embedder):
    with ThreadServer(url, embedder) as server:
        yield server


@pytest.fixture
def api(server):
    return server.api


@pytest.fixture
def tokens(client):
    return Tokens(client)
