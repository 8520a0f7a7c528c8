"""Shared memory, attention and claims for teams of LLM agents, on a log that can be replayed."""

import importlib
import os
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from tracefield._public import *  # noqa: F403
else:
    # The names load on first use, so that `tracefield --help` waits for neither numpy nor Redis.
    def __getattr__(name: str) -> object:
        if name == "__all__" or not (name.startswith("_") or name in _subpackages()):
            public = importlib.import_module("tracefield._public")
            if hasattr(public, name):
                return globals().setdefault(name, getattr(public, name))
        raise AttributeError(f"module 'tracefield' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __getattr__("__all__")

    def _subpackages() -> list[str]:
        return os.listdir(os.path.dirname(__file__))
