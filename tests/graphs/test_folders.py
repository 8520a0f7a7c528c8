import pytest

from tracefield.core.errors import InvalidInput
from tracefield.graphs import read_graph

PACKAGE = {
    "__init__.py": "",
    "a.py": "import json, redis\nfrom shop.sub import b\nfrom . import NAME",
    "json.py": "",
    "redis.py": "",
    "sub/__init__.py": "",
    "sub/b.py": "def f():\n  try: pass\n  except Exception:\n    from ..json import x",
}


def test_a_src_layout_with_tests(folder, links):
    files = {f"src/shop/{name}": code for name, code in PACKAGE.items()}
    graph = read_graph(folder({**files, "tests/test_a.py": "import shop.a", "README.md": ""}))
    assert (graph.format, len(graph.nodes)) == ("python", 7)
    assert links(graph) == {
        "src/shop/__init__.py~src/shop/a.py",
        "src/shop/a.py~src/shop/sub/b.py",
        "src/shop/json.py~src/shop/sub/b.py",
        "src/shop/a.py~tests/test_a.py",
    }


def test_a_folder_that_is_itself_a_package(folder, links):
    graph = read_graph(folder(PACKAGE, "shop"))
    assert links(graph) == {"__init__.py~a.py", "a.py~sub/b.py", "json.py~sub/b.py"}


def test_namespace_packages_scripts_and_sibling_projects(folder, links):
    files = {
        "one/src/acme/x/a.py": "from acme.y import b",
        "two/src/acme/y/b.py": "",
        "tools/run.py": "import common, types, acme.x.a",
        "tools/common.py": "",
        "tools/types.py": "",
    }
    assert links(read_graph(folder(files))) == {
        "one/src/acme/x/a.py~two/src/acme/y/b.py",
        "one/src/acme/x/a.py~tools/run.py",
        "tools/common.py~tools/run.py",
    }


@pytest.mark.parametrize("above", ["", "repo/"])
def test_a_package_that_nothing_imports_is_a_folder_of_scripts(folder, links, above):
    files = {
        "__init__.py": "",
        "manage.py": "import settings",
        "settings.py": "",
        "shop/__init__.py": "",
        "shop/models.py": "import jwt",
        "shop/jwt.py": "",
        "users/__init__.py": "",
        "users/views.py": "from shop.models import Cart",
    }
    graph = read_graph(folder({above + name: code for name, code in files.items()}, "backend"))
    assert {link.replace(above, "") for link in links(graph)} == {
        "manage.py~settings.py",
        "shop/models.py~users/views.py",
    }


def test_projects_with_one_package_name_each_import_their_own(folder, links):
    files = {"app/__init__.py": "", "app/db.py": "", "app/main.py": "import app.db"}
    projects = {f"{project}/{name}": code for project in "ab" for name, code in files.items()}
    assert links(read_graph(folder({**projects, "run.py": "import app.db"}))) == {
        "a/app/db.py~a/app/main.py",
        "b/app/db.py~b/app/main.py",
    }


def test_no_code_runs_and_broken_files_are_reported(folder, links, tmp_path):
    marker = tmp_path / "ran"
    files = {
        "a.py": f"open({str(marker)!r}, 'w')\nimport bad",
        "bad.py": "\ndef (",
        "deep.py": "x = " + "-" * 50_000 + "1",
        "nul.py": "\0",
    }
    graph = read_graph(folder(files))
    assert (len(graph.nodes), links(graph)) == (4, {"a.py~bad.py"})
    assert [problem.split()[0] for problem in graph.problems] == ["bad.py", "deep.py", "nul.py"]
    assert "line 2" in graph.problems[0]
    assert not marker.exists()


def test_ignored_hidden_and_installed_files_are_left_out(folder):
    names = ["a.py", "build/b.py", "sub/x_gen.py", "sub/keep_gen.py", ".tox/c.py", "env/d.py"]
    rules = {".gitignore": "build/\n*_gen.py\n!\n\\\n", "sub/.gitignore": "!keep_gen.py"}
    root = folder({**dict.fromkeys(names, ""), **rules, "env/pyvenv.cfg": "", ".git/HEAD": ""})
    (root / "loop").symlink_to(root)
    assert read_graph(root).nodes == ["a.py", "sub/keep_gen.py"]
    assert read_graph(root / "sub").nodes == ["keep_gen.py"]
    assert read_graph(root / "build").nodes == ["b.py"]


def test_include_takes_sub_paths(folder, links):
    root = folder({"p/q/a.py": "import b, c", "p/z.py": "", "b.py": "", "c.py": ""})
    graph = read_graph(root, include=["p/q", "b.py"])
    assert (graph.nodes, links(graph)) == (["b.py", "p/q/a.py"], {"b.py~p/q/a.py"})
    for include in (["nope"], [".."], "p", 3):
        with pytest.raises(InvalidInput, match="include"):
            read_graph(root, include=include)


def test_a_folder_without_python_is_a_tree(folder, links):
    root = folder({"docs/a.md": "", "b.txt": ""})
    assert links(read_graph(root)) == {".~b.txt", ".~docs", "docs~docs/a.md"}
    (root / "c.py").touch()
    assert ".~c.py" in links(read_graph(root, format="tree"))
