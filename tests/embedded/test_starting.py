import os
import shutil
import signal
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import redis

from tests.embedded.processes import START, command, processes_in, python, redis_process
from tracefield import embedded
from tracefield.core.errors import InvalidInput, ServerError
from tracefield.embedded import folder


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def shortcuts(home, monkeypatch):
    monkeypatch.setattr(folder, "SHORTCUTS_PARENT", home.parent)
    return home.parent / f"tracefield-{os.geteuid()}"


def test_the_server_is_private_and_durable(home):
    umask = os.umask(0)
    try:
        config = command("CONFIG GET", "*")
    finally:
        os.umask(umask)
    assert config["appendonly"] == "yes"
    assert config["appendfsync"] == "always"
    assert config["maxmemory-policy"] == "noeviction"
    assert {each.family.name for each in redis_process().net_connections("all")} == {"AF_UNIX"}
    assert [path for path in [home, *home.rglob("*")] if mode(path) & 0o077] == []


@pytest.mark.parametrize("name", ["a b%20#?&é中\"'\n", "long" * 60, "../beside"])
def test_any_home_has_a_url_that_outlasts_a_restart(home, monkeypatch, name):
    home.mkdir()
    monkeypatch.chdir(home)
    monkeypatch.setenv("TRACEFIELD_HOME", name)
    url = embedded.ensure_running()
    command("SET", "fact", "kept")
    assert embedded.stop()

    monkeypatch.chdir("/")
    monkeypatch.setenv("TMPDIR", str(home))
    assert embedded.ensure_running(home / name) == url
    with redis.Redis.from_url(url) as client:
        assert client.get("fact") == b"kept"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_home_may_have_a_name_that_is_not_utf8(home):
    with redis.Redis.from_url(embedded.ensure_running(home / os.fsdecode(b"\xff"))) as client:
        assert client.ping()


def test_a_shortcut_that_was_cleaned_away_is_made_again(home, monkeypatch):
    monkeypatch.setenv("TRACEFIELD_HOME", str(home / ("long" * 30)))
    before = redis_process()
    Path(embedded.ensure_running().removeprefix("unix://")).parent.unlink()
    assert redis_process() == before


def test_shortcuts_to_deleted_homes_do_not_pile_up(home, shortcuts):
    first, second = (folder.ServerFolder(home / (letter * 120)) for letter in "ab")
    first.prepare()
    shutil.rmtree(first.path)
    second.prepare()
    assert [shortcut.readlink() for shortcut in shortcuts.iterdir()] == [second.path]
    assert mode(shortcuts) == 0o700


def test_a_link_in_place_of_the_shortcuts_folder_is_refused(home, shortcuts):
    shortcuts.symlink_to(home.parent)
    with pytest.raises(ServerError, match="not a folder that you own"):
        embedded.ensure_running(home / ("long" * 30))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_another_users_shortcuts_folder_is_refused(home, shortcuts):
    shortcuts.mkdir(mode=0o700)
    os.chown(shortcuts, 12345, 12345)
    with pytest.raises(ServerError, match="not a folder that you own"):
        embedded.ensure_running(home / ("long" * 30))


def test_processes_that_start_at_once_share_one_server(home):
    code = (
        "import redis, tracefield.embedded; print(flush=True); input()\n"
        f"{START}; client = redis.Redis.from_url(url)\n"
        "client.incr('arrived'); print(client.info()['run_id'])"
    )
    starters = [python(code) for _ in range(8)]
    for starter in starters:
        starter.stdout.readline()
    for starter in starters:
        print(file=starter.stdin, flush=True)
    assert {starter.communicate() for starter in starters} == {
        (command("INFO")["run_id"] + "\n", "")
    }
    assert command("GET", "arrived") == b"8"
    assert [process.name() for process in processes_in(home)].count("redis-server") == 1


def test_threads_that_start_at_once_share_one_server(home):
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: redis_process().pid, range(8)))) == 1


def test_the_server_keeps_nothing_of_its_starter(home, tmp_path):
    workplace = tmp_path / "workplace"
    workplace.mkdir()
    reader, writer = os.pipe()
    starter = python(START, cwd=workplace, pass_fds=[writer])
    os.close(writer)
    assert starter.communicate(timeout=60) == ("", "")
    with open(reader) as inherited:
        assert inherited.read() == ""
    assert processes_in(workplace) == []
    assert embedded.status().running


def test_ctrl_c_on_the_starters_terminal_spares_the_server(home):
    starter = python(f"{START}; print(flush=True); input()", start_new_session=True)
    starter.stdout.readline()
    before = redis_process()
    os.killpg(starter.pid, signal.SIGINT)
    assert "KeyboardInterrupt" in starter.communicate()[1]
    assert redis_process() == before
    assert all(os.getsid(process.pid) != starter.pid for process in processes_in(home))


def test_a_starters_signal_settings_are_not_inherited(home):
    python(
        "import signal; signal.signal(signal.SIGCHLD, signal.SIG_IGN)\n"
        f"signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM]); {START}"
    ).communicate()
    assert embedded.stop()
    assert "Received SIGTERM" in (embedded.status().folder / "redis.log").read_text()


def test_a_failure_to_start_gives_redis_own_reason_and_is_not_remembered(home):
    command("SET", "fact", "kept")
    embedded.stop()
    [part] = home.rglob("*.incr.aof")
    whole = part.read_bytes()
    part.write_bytes(b"damage\r\n" + whole)
    with pytest.raises(ServerError, match="Bad file format reading the append only file"):
        embedded.ensure_running()
    assert not embedded.status().running
    part.write_bytes(whole)
    assert command("GET", "fact") == b"kept"


def test_a_binary_that_cannot_run_is_reported(home, tmp_path, monkeypatch):
    binary = tmp_path / "redis-server"
    binary.write_bytes(b"\0 built for another machine")
    binary.chmod(0o700)
    monkeypatch.setenv("TRACEFIELD_REDIS_SERVER", str(binary))
    with pytest.raises(ServerError, match="Exec format error"):
        embedded.ensure_running()


def test_a_home_that_is_a_file_is_reported(home):
    home.touch()
    with pytest.raises(ServerError, match="set TRACEFIELD_HOME"):
        embedded.ensure_running()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TRACEFIELD_IDLE_SECONDS", "soon"),
        ("TRACEFIELD_IDLE_SECONDS", "nan"),
        ("TRACEFIELD_IDLE_SECONDS", "-1"),
        ("TRACEFIELD_WORKER_COMMAND", "'unclosed"),
    ],
)
def test_a_bad_setting_is_named(home, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(InvalidInput, match=name):
        embedded.ensure_running()


def test_windows_is_told_to_give_a_url(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(ServerError, match="set TRACEFIELD_URL"):
        embedded.ensure_running()


def test_looking_at_an_unused_home_creates_nothing(home):
    assert embedded.home() == home
    assert not embedded.status().running
    assert not embedded.stop()
    embedded.scrub()
    assert not home.exists()
