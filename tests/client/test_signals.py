import subprocess
import sys

import pytest

# Printing a number runs pending signal handlers, so a `__repr__` that raises stands for Ctrl-C.
INTERRUPTED = """
import sys
from tracefield.transport.links import Link
from tracefield.transport.steps import Command

class Interrupted({kind}):
    def __repr__(self):
        raise KeyboardInterrupt

link = Link(sys.argv[1], "test")
try:
    link.send(Command(link, (b"ECHO", Interrupted(7))))
except KeyboardInterrupt:
    print(link.send(Command(link, (b"ECHO", {kind}(7)))).decode())
"""


@pytest.mark.parametrize(("kind", "echo"), [("int", "7"), ("float", "7.0")])
def test_an_interrupt_while_a_number_is_packed_is_only_an_exception(url, kind, echo):
    command = [sys.executable, "-c", INTERRUPTED.format(kind=kind), url]
    assert subprocess.check_output(command, text=True).strip() == echo
