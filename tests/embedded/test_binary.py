"""Fetching is tested on a channel in a local folder; the other tests run conda-forge's build."""

import hashlib
import io
import json
import tarfile

import pytest

from tests.embedded.processes import python
from tracefield import embedded
from tracefield.core.errors import ServerError

PROGRAM = b"#!/bin/sh\necho fetched\n"
RECORD = {"name": "redis-server", "version": "8.2.0", "build": "0", "build_number": 0}


@pytest.fixture(autouse=True)
def package(tmp_path, monkeypatch):
    archive = tmp_path / "channel" / "noarch" / "redis-server-8.2.0-0.tar.bz2"
    archive.parent.mkdir(parents=True)
    record = RECORD | {"subdir": "noarch", "depends": []}
    paths = {"paths_version": 1, "paths": [{"_path": "bin/redis-server", "path_type": "hardlink"}]}
    with tarfile.open(archive, "w:bz2") as tar:
        for name, content in {
            "bin/redis-server": PROGRAM,
            "info/index.json": json.dumps(record).encode(),
            "info/paths.json": json.dumps(paths).encode(),
        }.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755
            tar.addfile(member, io.BytesIO(content))
    record["sha256"] = hashlib.sha256(archive.read_bytes()).hexdigest()
    index = {"packages": {archive.name: record}}
    archive.with_name("repodata.json").write_text(json.dumps(index))

    monkeypatch.delenv("TRACEFIELD_REDIS_SERVER", raising=False)
    monkeypatch.setenv("TRACEFIELD_CONDA_CHANNEL", (tmp_path / "channel").as_uri())
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache é"))
    return archive


def test_processes_that_ask_at_once_fetch_once_and_keep_off_standard_output(package):
    askers = [python("from tracefield import embedded; embedded.redis_server()") for _ in range(4)]
    outputs, errors = zip(*(asker.communicate() for asker in askers), strict=True)
    assert [asker.returncode for asker in askers] == [0] * 4
    assert "".join(outputs) == ""
    assert "".join(errors).count("Fetching Redis") == 1
    package.unlink()
    assert embedded.redis_server().read_bytes() == PROGRAM


def test_a_cut_download_says_what_to_do_and_does_not_spoil_the_next(package):
    whole = package.read_bytes()
    package.write_bytes(whole[:100])
    with pytest.raises(ServerError, match=r"(?s)cannot fetch.*set TRACEFIELD_REDIS_SERVER"):
        embedded.redis_server()
    package.write_bytes(whole)
    assert embedded.redis_server().read_bytes() == PROGRAM


def test_a_half_written_binary_is_fetched_again():
    binary = embedded.redis_server()
    binary.write_bytes(PROGRAM[:5])
    (binary.parents[1] / "complete").unlink()
    assert embedded.redis_server().read_bytes() == PROGRAM


def test_a_named_binary_is_used_without_fetching(tmp_path, monkeypatch):
    (tmp_path / "mine").touch(mode=0o700)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRACEFIELD_REDIS_SERVER", "./mine")
    assert embedded.redis_server() == tmp_path / "mine"
    assert not (tmp_path / "cache é").exists()


def test_a_named_binary_that_is_missing_is_reported(monkeypatch):
    monkeypatch.setenv("TRACEFIELD_REDIS_SERVER", "/no/such/redis-server")
    with pytest.raises(ServerError, match="'/no/such/redis-server', which is not a program"):
        embedded.redis_server()
