"""The `tracefield` command."""

import importlib
import pkgutil

from tracefield.interfaces.cli import commands
from tracefield.interfaces.cli.app import cli


def main() -> None:
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}")
    cli(prog_name="tracefield")
