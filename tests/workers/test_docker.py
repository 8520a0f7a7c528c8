"""No engine is needed: Compose checks the file, and Redis's start script is run directly."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import redis

import tracefield
from tests.support.servers import free_port
from tests.support.workers import eventually
from tracefield import embedded
from tracefield.embedded import aof
from tracefield.workers.diagnosis import diagnose

DOCKER = Path(__file__).parents[2] / "docker"


def test_compose_needs_a_password_and_publishes_only_the_server_on_loopback(cli):
    compose = shutil.which("docker-compose") or pytest.skip("install docker-compose")
    command = [compose, "-f", DOCKER / "compose.yaml", "config", "--format", "json"]
    refused = subprocess.run(command, env=os.environ | {"REDIS_PASSWORD": ""}, capture_output=True)
    assert refused.returncode
    assert b"set REDIS_PASSWORD" in refused.stderr
    printed = subprocess.check_output(command, env=os.environ | {"REDIS_PASSWORD": "pw"})
    services = json.loads(printed)["services"]
    published = {
        name: port["host_ip"]
        for name, service in services.items()
        for port in service.get("ports", [])
    }
    assert published == {"serve": "127.0.0.1"}
    for name in ("worker", "serve"):
        assert services[name]["environment"]["TRACEFIELD_URL"] == "redis://:pw@redis:6379"
        cli(*services[name]["command"], "--help")


@contextlib.contextmanager
def started_redis(folder):
    port = free_port()
    environment = os.environ | {
        "REDIS_PASSWORD": "pw",
        "PATH": f"{embedded.redis_server().parent}{os.pathsep}{os.environ['PATH']}",
    }
    image = folder / "image"
    image.mkdir(exist_ok=True)
    for file in (DOCKER / "redis.conf", DOCKER / "start_redis.py", aof.__file__):
        shutil.copy(file, image)
    command = [sys.executable, image / "start_redis.py", "--bind", "127.0.0.1", "--port", str(port)]
    process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)

    def is_up():
        assert process.poll() is None
        with contextlib.suppress(redis.ConnectionError):
            return redis.Redis.from_url(f"redis://:pw@127.0.0.1:{port}").ping()

    try:
        eventually(is_up)
        yield f"redis://:pw@127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


def test_redis_starts_safe_and_loses_nothing_after_a_crash_inside_a_write(tmp_path, embedder):
    with started_redis(tmp_path) as url, tracefield.connect(url, embedder) as client:
        assert [f.check for f in diagnose(url) if f.status != "ok"] == ["workers"]
        with pytest.raises(tracefield.ServerError, match="refused the login"):
            tracefield.connect(url.replace(":pw@", ""))
        client.start("the goal", id="m", auto_tick=False).field.inject("cut short")
    part = aof.parts(tmp_path)[-1]
    os.truncate(part, part.stat().st_size - 40)
    with started_redis(tmp_path) as url, tracefield.connect(url, embedder) as client:
        assert client.open("m").field.inject("acknowledged").seq == 2
    with started_redis(tmp_path) as url, tracefield.connect(url, embedder) as client:
        assert client.open("m").events()[-1].data["text"] == "acknowledged"
