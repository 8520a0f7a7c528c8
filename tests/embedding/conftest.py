import os
import subprocess
import sys

import pytest

# Forks while another thread is embedding. The alarm ends a child that hangs.
FORKING = """
import os, signal, sys, threading
import numpy as np
from tracefield.embedding import encoder_for

encoder = encoder_for(sys.argv[1])
texts = [f"Worker {n} restarted after its disk filled up overnight. " * 8 for n in range(10)]
expected = encoder.vectors(texts)
done = threading.Event()

def keep_busy():
    while not done.is_set():
        encoder.vectors(texts)

threading.Thread(target=keep_busy).start()
try:
    for _ in range(5):
        if (child := os.fork()) == 0:
            signal.alarm(60)
            encoder.passages(" ".join(texts))
            os._exit(0 if np.allclose(encoder.vectors(texts), expected, atol=1e-5) else 1)
        assert os.waitpid(child, 0)[1] == 0
finally:
    done.set()
"""


@pytest.fixture
def run_python():
    """Runs code in a new process, where nothing is loaded yet."""

    def run(code, *arguments, **settings):
        return subprocess.run(
            [sys.executable, "-c", code, *arguments],
            env=os.environ | {name: str(value) for name, value in settings.items()},
            capture_output=True,
            text=True,
        )

    return run


@pytest.fixture
def fork_while_embedding(run_python):
    if not hasattr(os, "fork"):
        pytest.skip("this platform cannot fork")
    return lambda model: run_python(FORKING, model)
