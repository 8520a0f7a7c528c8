import subprocess
import sys

import pytest

INTERRUPTED = """
import signal
from tracefield.transport.links import _packed
from tracefield.transport.steps import Command

def interrupt(*_):
    raise KeyboardInterrupt

signal.signal(signal.SIGALRM, interrupt)
command = Command(None, (b"HMGET", *[{number}] * 2000))
for _ in range(100):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.001)
        while True:
            _packed(command)
    except KeyboardInterrupt:
        pass
"""


@pytest.mark.parametrize("number", [12345, 1.5])
def test_an_interrupt_while_a_number_is_packed_does_not_crash_the_process(number):
    assert subprocess.call([sys.executable, "-c", INTERRUPTED.format(number=number)]) == 0
