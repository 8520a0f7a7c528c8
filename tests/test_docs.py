"""The manual is true: its examples run, its links lead somewhere, and it has every limit."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from benchmarks import report
from tests.support.workers import running_worker
from tracefield.core import limits

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(?:<!-- ([\w ]+): ([^\n]+) -->\n)?```(\w*)\n(.*?)^```", re.M | re.DOTALL)
PRINTED = re.compile(r"^```\n\n```text\n(.*?)^```", re.M | re.DOTALL)
RUN_HERE = {"", "run in CI only"} if os.environ.get("CI") else {""}


class Block(NamedTuple):
    marker: str
    detail: str
    language: str
    code: str


def blocks_of(page):
    return [Block(*found) for found in BLOCK.findall(page.read_text("utf-8"))]


def marked(marker):
    return [(page, block) for page in PAGES for block in blocks_of(page) if block.marker == marker]


def program_of(page):
    lines = ["import subprocess"]
    for marker, _, language, code in blocks_of(page):
        if marker in RUN_HERE and language == "python":
            lines.append(code)
        elif marker in RUN_HERE and language == "sh":
            lines.append(
                f"subprocess.run(['bash', '-euo', 'pipefail', '-c', {code!r}], check=True)"
            )
    return "\n".join(lines) if len(lines) > 1 else None


def output_of(command, folder, url):
    environment = {"TRACEFIELD_URL": url, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.check_output(command, cwd=folder, env=os.environ | environment, text=True)


@pytest.mark.parametrize("page", [*filter(program_of, PAGES)], ids=lambda page: page.name)
def test_the_examples_run(page, url, tmp_path):
    (tmp_path / "page.py").write_text(program_of(page), "utf-8")
    with running_worker(url):
        printed = output_of([sys.executable, "page.py"], tmp_path, url)
    for promised in PRINTED.findall(page.read_text("utf-8")):
        assert without_ages(promised) in without_ages(printed)


def without_ages(text):
    return re.sub(r"\d+ s ago", "", text)


def test_the_readmes_two_commands_work(url):
    commands = blocks_of(ROOT / "README.md")[0].code.splitlines()
    demo, test = (command.partition("#")[0].strip() for command in commands)
    assert test in (ROOT / ".ci/run").read_text().splitlines()
    # In this environment, rather than one that make would install.
    printed = output_of([*demo.split(), "--old-file=.venv/.product", f"BIN={BIN}"], ROOT, url)
    assert "equals the live state's" in printed


def test_an_excerpt_is_what_its_example_says():
    assert marked("from")
    for _, block in marked("from"):
        assert block.detail.startswith("examples/")
        for paragraph in block.code.strip().split("\n\n"):
            assert f"\n{paragraph}\n" in (ROOT / block.detail).read_text("utf-8"), block.detail


def test_only_dockers_commands_go_unrun():
    assert [block.detail for _, block in marked("not run")] == ["needs a Docker engine"]
    for page, block in marked("run by"):
        assert page.name in (ROOT / block.detail).read_text("utf-8")
    for page in PAGES:
        for block in blocks_of(page):
            if block.marker:
                assert block.marker in ("from", "run by", "run in CI only", "not run")
            else:
                assert block.language in ("python", "sh", "text", "mermaid"), page.name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text("utf-8"))
    for target, section in re.findall(r"\]\(([^):#]+)(?:#([^)]+))?\)", prose):
        assert (page.parent / target).exists(), target
        if section:
            headings = re.findall(r"^#+ (.+)", (page.parent / target).read_text("utf-8"), re.M)
            assert section in [
                re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
            ]


def test_the_page_of_limits_has_every_limit():
    page = (ROOT / "docs/limits.md").read_text("utf-8")
    for name, value in vars(limits).items():
        if name.isupper():
            forms = [f"{value:,g}", f"{value:,.0f}", f"{value / 86_400:g} days"]
            forms += [f"{value / 2**20:g} MiB", f"{value / 2**30:g} GiB"]
            forms += [{1e6: "10⁶", 1e9: "10⁹"}.get(value, forms[0])]
            assert any(re.search(rf"(?<![\d,.]){re.escape(f)}(?!,?\d)", page) for f in forms), name


def test_every_benchmarks_result_has_its_place_in_the_docs(monkeypatch, tmp_path):
    pages = [Path(shutil.copy(page, tmp_path)) for page in report.PAGES]
    monkeypatch.setattr(report, "PAGES", pages)
    source = "".join(path.read_text("utf-8") for path in (ROOT / "benchmarks").glob("*.py"))
    tables = re.findall(r'report\.table\(\s*"([^"]+)"', source)
    targets = re.findall(r'report\.target\(\s*"([^"]+)"', source)
    for _ in range(2):
        for name in tables:
            report.table(name, ["a heading"], [["a cell"]])
        for name in targets:
            report.target(name, "a figure", is_met=False)
    written = "".join(page.read_text("utf-8") for page in pages)
    assert written.count("-->\n| a heading |\n|---|\n| a cell |\n\n") == len(tables) > 10
    assert written.count("| a figure | **missed** |\n") == len(targets) > 5
