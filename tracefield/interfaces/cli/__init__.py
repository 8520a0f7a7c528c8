"""The `tracefield` command."""

import atexit
import gc
import importlib
import os
import pkgutil
import sys

from tracefield.interfaces.cli import commands
from tracefield.interfaces.cli.app import cli


def main() -> None:
    # Collecting cycles among the libraries' objects, most of all at exit, took a quarter of a run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if sys.stdout is None:  # As for a service that was started with it closed.
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}")
    cli(prog_name="tracefield")
