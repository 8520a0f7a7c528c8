"""What the benchmarks share: their arguments, a server and interleaved timing."""

import argparse
import contextlib
import os
import statistics
import tempfile
import time
from pathlib import Path
from unittest import mock

from tracefield import embedded


def data_folder(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="see docs/benchmarks.md")
    return parser.parse_args().data


@contextlib.contextmanager
def embedded_server():
    """The URL of what a user gets by default: Redis with an fsync on each write, and a worker."""
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, TRACEFIELD_HOME=home):
        os.environ.pop("TRACEFIELD_URL", None)
        try:
            yield embedded.ensure_running()
        finally:
            embedded.stop()


def seconds(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def interleaved(calls, inputs, rounds=5, rest_seconds=0.0):
    """Each call's median in ms over the same inputs. They take turns, so drift hits all alike.

    `rest_seconds` lets one side's background work and spinning threads end before the next's turn.
    """
    inputs, times = list(inputs), {name: [] for name in calls}
    for turn in range(rounds):
        for name, call in calls.items():
            time.sleep(rest_seconds)
            times[name] += [seconds(call, given) for given in inputs[turn::rounds]]
    return {name: 1000 * statistics.median(taken) for name, taken in times.items()}
