"""Adapters for agent frameworks. Each module needs the extra of its name."""

from tracefield.interfaces.frameworks.outbox import Outbox

__all__ = ["Outbox"]
