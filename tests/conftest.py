import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

import tracefield
from tests.support.embedders import WordEmbedder
from tests.support.servers import RedisServer

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_users_own_data(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("TRACEFIELD_URL", raising=False)
        patch.setenv("TRACEFIELD_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session")
def shared_server():
    with RedisServer() as server:
        yield server


@pytest.fixture
def url(shared_server):
    """An empty Redis. The test fails if deleting its missions leaves any of their keys behind."""
    yield shared_server.url
    with shared_server.redis() as connection, tracefield.connect(shared_server.url) as client:
        try:
            for info in client.missions():
                client.delete(info.id)
            assert connection.keys("tracefield:{*") == []
        finally:
            connection.flushall()


@pytest.fixture
def raw(url, shared_server):
    """A plain redis-py client on the same server."""
    with shared_server.redis() as connection:
        yield connection


@pytest.fixture
def embedder():
    return WordEmbedder()


@pytest.fixture
def client(url, embedder):
    with tracefield.connect(url, embedder) as client:
        yield client


@pytest.fixture
def mission(client):
    return client.start("the goal", id="m", auto_tick=False)


@pytest.fixture
def cli(url):
    """Runs the real command against the test's Redis, and checks its exit status."""

    def run(*arguments, input=b"", status=0):
        done = subprocess.run(
            [sys.executable, "-m", "tracefield", *map(str, arguments)],
            input=input.encode() if isinstance(input, str) else input,
            capture_output=True,
            env=os.environ | {"TRACEFIELD_URL": url},
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run


def pytest_sessionfinish(session):
    """CI has everything installed, so a skip there means that something was never tested."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter.stats.get("skipped"):
        reporter.write_line("\nA test was skipped, and CI allows none.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
