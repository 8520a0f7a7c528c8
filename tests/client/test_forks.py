"""A fork while another thread imports a library would leave the child that import's lock."""

import subprocess
import sys

import pytest

FORK_DURING_IMPORT = """
import os, signal, sys, threading
import numpy as np
from tracefield import Medium
from tracefield.core import nearest, terms, vectors

def medium():
    medium = Medium()
    medium.add_edges((str(n), str(n + 1)) for n in range(20_000))
    medium.deposit("0")
    return medium

def cosines():
    store = vectors.VectorStore(4)
    store.add(np.full((vectors.FEWEST_ROWS, 4), 0.5, np.float32))
    store.cosines(store.matrix[0])

def use():
    {use}

importing, forking = threading.Event(), threading.Event()
os.register_at_fork(before=forking.set)

def pause(event, arguments):
    # The library's lock is held while it imports a part of itself, or loads as a binary.
    if event == "import" and not importing.is_set():
        name, binary = arguments[:2]
        if name.startswith("{library}.") or (name == "{library}" and binary):
            importing.set()
            forking.wait()

sys.addaudithook(pause)
threading.Thread(target=use, daemon=True).start()
assert importing.wait(20)
if os.fork() == 0:
    signal.alarm(20)
    use()
    os._exit(0)
assert os.wait()[1] == 0, "the child hung"
"""


@pytest.mark.parametrize(
    ("library", "use"),
    [
        ("scipy.sparse", "medium().tick()"),
        ("scipy.sparse.csgraph", "medium().sense('0', 20_000)"),
        ("rapidfuzz", "nearest.suggestion('a', ['b'], '')"),
        ("Stemmer", "terms.terms_of('a')"),
        ("numkong", "cosines()"),
        ("tracefield.graphs", "import networkx; Medium().import_graph(networkx.Graph(['ab']))"),
    ],
)
def test_a_child_forked_during_another_threads_import_can_use_that_library(library, use):
    code = FORK_DURING_IMPORT.format(library=library, use=use)
    # Python 3.12 warns of any fork beside a thread.
    command = [sys.executable, "-W", "ignore:This process:DeprecationWarning", "-c", code]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
