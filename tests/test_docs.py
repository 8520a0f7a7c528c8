"""Each page's Python and shell blocks run, top to bottom, in an empty folder on an empty Redis."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.workers import running_worker
from tracefield.core import limits

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run: .+ -->\n)?```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def program_of(page):
    lines = ["import subprocess"]
    for skipped, language, code in BLOCK.findall(page.read_text("utf-8")):
        if not skipped and language == "python":
            lines.append(code)
        elif not skipped and language == "sh":
            lines.append(
                f"subprocess.run(['bash', '-euo', 'pipefail', '-c', {code!r}], check=True)"
            )
    return "\n".join(lines) if len(lines) > 1 else None


@pytest.mark.parametrize("page", [*filter(program_of, PAGES)], ids=lambda page: page.name)
def test_the_examples_run(page, url, tmp_path):
    (tmp_path / "page.py").write_text(program_of(page), "utf-8")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"TRACEFIELD_URL": url, "PATH": path}
    with running_worker(url):
        subprocess.run([sys.executable, "page.py"], cwd=tmp_path, env=environment, check=True)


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
