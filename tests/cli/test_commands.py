import importlib
import json
import pkgutil
import re
import shlex
import subprocess
import sys

import pytest

from tracefield.interfaces.cli import app, commands

ESCAPES = "\x1b]0;title\x07 \x9b31m [bold]alarm[/bold] \u202eevil\rover"


@pytest.fixture
def run(cli):
    """A command on the mission `m`, with its JSON parsed."""
    assert cli("start", "m", "Review the login code", "--no-auto-tick").stdout == "m\n"
    return lambda name, *rest, **options: json.loads(
        cli(*name.split(), "m", *rest, "--json", **options).stdout
    )


def test_the_field_from_a_shell(cli, run):
    stale = run("inject", "Passwords are hashed with MD5", "--agent", "a", "--tag", "auth")
    piped = "\ufeffPasswords are hashed with bcrypt\r\n"
    fresh = run("inject", "--supersedes", stale["id"], "--tag", "auth", input=piped)
    answer = run("query", "-", "--tag", "auth", input="how are passwords stored?")
    assert [hit["text"] for hit in answer["hits"]] == ["Passwords are hashed with bcrypt"]
    assert fresh["id"] in cli("query", "m", "passwords").stdout
    run("retract", fresh["id"])
    assert run("measure")["pattern_count"] == 1
    assert run("complete")["seq"] == 7
    assert "complete" in cli("missions").stdout
    run("delete")
    assert json.loads(cli("--json", "missions").stdout) == []


def test_the_medium_and_claims_from_a_shell(cli, run, tmp_path):
    (tmp_path / "g.csv").write_text("from;to\na;b\nb;c\n")
    assert run("graph import", tmp_path / "g.csv")["edges"] == 2
    run("graph add", "--node", "d", "--edge", "c", "e")
    run("graph remove", "--node", "c")
    run("deposit", "a", "--intensity", "4", "--type", "belief", "--proposition", "leaks")
    assert "needs a trace_type" in cli("deposit", "m", "a", "--signature", "x", status=1).stderr
    assert run("sense", "b") == {"b": 0, "a": 4}
    assert run("tick", "--dt", "2")["time"] == 2
    assert [spot["node"] for spot in run("hotspots")] == ["a", "b"]
    token = run("claim", "a", "--agent", "x")["token"]
    assert "'a' is held by 'x'" in cli("claim", "m", "a", status=1).stderr
    run("claim", "a", "--finish", token, "--evidence", "patched")
    assert run("claim", "--list")[0]["evidence"] == "patched"
    run("graph export", tmp_path / "out.json")
    assert len(json.loads((tmp_path / "out.json").read_text())["nodes"]) == 4


def test_files_are_injected_in_bulk_and_a_mistyped_path_is_not_taken_for_text(cli, run, tmp_path):
    (tmp_path / "a.md").write_text("# Deploys\nThey run on Fridays.")
    (tmp_path / "b.jsonl").write_text('{"text": "one"}\n"two"\n')
    assert [run("inject", tmp_path)["injected"] for _ in range(2)] == [3, 0]
    assert "no file or folder" in cli("inject", "m", tmp_path / "typo.md", status=1).stderr
    assert run("inject", "--text", tmp_path / "a.md")["seq"] == 5
    cli("start", "next goal", "--id", "heir")
    assert json.loads(cli("seed", "heir", "m", "--json").stdout)["injected"] == 4


def test_stored_escapes_never_reach_a_terminal(cli, run):
    run("inject", input=ESCAPES)
    cli("start", "-", input=ESCAPES)
    run("claim", "r", "--finish", run("claim", "r")["token"], "--evidence", ESCAPES)
    for command in ("query m alarm", "missions", "claim m --list", "log m", "query m alarm --json"):
        printed = cli(*command.split()).stdout
        assert "[bold]alarm[/bold]" in printed
        assert printed.replace("\n", "").isprintable()


def test_errors_are_one_message_and_a_non_zero_exit(cli, run):
    for command, given, message in [
        ("query nope hello", "", "no mission 'nope'"),
        ("inject m", "  ", "text must not be blank"),
        ("inject m", b"caf\xe9", "not UTF-8"),
        ("inject m", "x" * 5_000_000, "past the limit"),
        ("tick m --dt nan", "", "dt must be from 0"),
        ("sense m ghost", "", "no node 'ghost'"),
        ("graph import m missing.csv", "", "missing.csv"),
        ("inject m notes/report.pdf", "", "no file or folder"),
        ("start m again", "", "exists already"),
        ("missions --url nonsense", "", "is not valid"),
    ]:
        done = cli(*command.split(), input=given, status=1)
        assert (done.stdout, message in done.stderr) == ("", True), done.stderr
    assert "could be an id or a goal" in cli("start", "review-7", input="goal", status=2).stderr
    assert [info["seq"] for info in json.loads(cli("missions", "--json").stdout)] == [1]


def test_the_help_lists_every_command_whole(cli):
    listed = re.findall(r"^  ([a-z]+)  ", printed := cli("--help").stdout, re.MULTILINE)
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}")
    assert sorted(listed) == sorted(app.cli.commands)
    assert "..." not in printed.partition("Options:")[2]


def test_a_dead_end_names_the_way_on(cli, run):
    assert "tracefield graph" in cli("claim", "m", status=1).stderr
    assert "no file 'typo.tracefield'" in cli("log", "typo.tracefield", status=1).stderr
    run("complete")
    assert "replay m --query" in cli("query", "m", "login", status=1).stderr


def test_a_change_to_the_graph_is_made_once_for_its_key(cli, run):
    for _ in range(2):
        run("graph add", "--edge", "a", "b", "--idempotency-key", "add")
        run("graph remove", "--node", "a", "--idempotency-key", "remove")
    assert len(cli("log", "m", "--json").stdout.splitlines()) == 3


def test_the_demo_reviews_a_tree_and_the_commands_that_it_offers_work(cli, client, tmp_path):
    (tmp_path / "config.py").write_text("def load(text):\n    return eval(text)\n")
    (tmp_path / "broken.py").write_text("def (:\n")
    (tmp_path / "app.py").write_text(
        "import config\ntry:\n    run()\nexcept Exception:\n    pass\n"
    )
    printed = cli("demo", tmp_path).stdout
    assert "3 modules, 1 import." in printed
    assert printed.count("equals the live state's") == 2
    answer = printed.partition("What could run untrusted input as code?")[2].splitlines()[1]
    assert "config.py: load() calls eval on line 2" in answer
    offered = printed.partition("Explore the mission:\n")[2].partition("\n\n")[0].splitlines()
    assert len(offered) == 6
    for line in offered:
        words = shlex.split(line)
        assert cli(*words[words.index("demo") - 1 :]).stdout


@pytest.mark.parametrize("command", ["inject m text", "missions"])
def test_a_closed_standard_output_is_no_failure(run, url, command):
    line = f"{shlex.quote(sys.executable)} -m tracefield --url {url} {command} >&-"
    done = subprocess.run(["sh", "-c", line], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
