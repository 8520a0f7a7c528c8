"""A mission's constants. Its first event stores them all, so new defaults never change it."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from tracefield.core import checks, limits
from tracefield.core.errors import InvalidInput

Config = TypeVar("Config", bound="FieldConfig | MediumConfig")

_SHARE = (0.0, 1.0)
_RATE = (0.0, limits.FACTOR)
_CAP = (1.0, limits.FACTOR)


def _check(config: object, **bounds: tuple[float, float]) -> None:
    """Check each named constant, and store it as a plain int or float, as its bounds are."""
    for constant, (low, high) in bounds.items():
        value = getattr(config, constant)
        if isinstance(low, int):
            value = checks.integer(constant, value, low, int(high))
        else:
            value = checks.number(constant, value, low, high)
        object.__setattr__(config, constant, value)


def changed(config: Config, changes: Mapping[str, Any]) -> Config:
    known = [constant.name for constant in dataclasses.fields(config)]
    for name in changes:
        if name not in known:
            raise InvalidInput(
                f"{type(config).__name__} has no constant {checks.shown(name)}; use one of "
                f"{', '.join(known)}"
            )
    return dataclasses.replace(config, **changes)


@dataclass(frozen=True, kw_only=True)
class FieldConfig:
    """How a field ranks, reinforces and forgets. `docs/concepts.md` has the formulas."""

    lexical_weight: float = 0.4
    decay_per_hour: float = 0.6931471805599453 / 24  # A half-life of one day.
    access_bonus: float = 0.01
    access_cap: float = 1.15
    co_access_bonus: float = 0.005
    co_access_cap: float = 1.05
    reinforce_ratio: float = 0.9
    reinforce_floor: float = 0.2
    archival_threshold: float = 0.05
    permeability: float = 1.0
    agent_permeability: Mapping[str, float] = dataclasses.field(default_factory=dict)
    over_fetch: int = 10

    def __post_init__(self) -> None:
        _check(
            self,
            lexical_weight=_SHARE,
            decay_per_hour=_RATE,
            access_bonus=_RATE,
            access_cap=_CAP,
            co_access_bonus=_RATE,
            co_access_cap=_CAP,
            reinforce_ratio=_SHARE,
            reinforce_floor=_SHARE,
            archival_threshold=_RATE,
            permeability=_SHARE,
            over_fetch=(1, 1000),
        )
        if not isinstance(self.agent_permeability, Mapping):
            raise InvalidInput(
                "agent_permeability must map agent ids to numbers, "
                f"not {checks.shown(self.agent_permeability)}"
            )
        by_agent = {
            checks.name("each agent in agent_permeability", agent): checks.number(
                f"agent_permeability[{checks.shown(agent)}]", share, *_SHARE
            )
            for agent, share in self.agent_permeability.items()
        }
        object.__setattr__(self, "agent_permeability", dict(sorted(by_agent.items())))

    @classmethod
    def classic(cls, **changes: Any) -> Self:
        """The published resonance constants, under which early hits crowd out later ones."""
        published = cls(
            lexical_weight=0.0,
            decay_per_hour=0.1,
            access_bonus=0.05,
            access_cap=2.0,
            co_access_bonus=0.02,
            co_access_cap=2.0,
            reinforce_ratio=0.0,
            reinforce_floor=0.0,
            over_fetch=3,
        )
        return changed(published, changes)


@dataclass(frozen=True, kw_only=True)
class MediumConfig:
    """How traces decay and spread. Rates are per unit of mission time."""

    decay_rate: float = 0.01
    diffusion_rate: float = 0.005
    resolution_damping: float = 0.5
    rng_seed: int = 42
    max_substeps: int = 32
    distress_threshold: float = 1.0

    def __post_init__(self) -> None:
        _check(
            self,
            decay_rate=_RATE,
            diffusion_rate=_RATE,
            resolution_damping=_RATE,
            rng_seed=(0, 2**64 - 1),
            max_substeps=(1, limits.SUBSTEPS),
            distress_threshold=(0.0, limits.INTENSITY),
        )
