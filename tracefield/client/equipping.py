"""`mission.tools`: a mission in a model's hands."""

from collections.abc import Iterable
from typing import Any

from tracefield.tools.briefing import DEFAULT_TOKENS
from tracefield.tools.toolset import DEFAULT_TTL_SECONDS, Options, Toolset
from tracefield.transport.modes import Bound, Mode


class Equipping(Bound[Mode]):
    def tools(
        self,
        agent_id: str,
        *,
        max_tokens: int = DEFAULT_TOKENS,
        ttl: float = DEFAULT_TTL_SECONDS,
        only: Iterable[str] | None = None,
    ) -> Toolset[Mode]:
        """Tools that act as `agent_id`, with results of at most `max_tokens`.

        Claims last `ttl` seconds. `only` names tools, or the families field, medium and claim.
        """
        mission: Any = self
        return Toolset(mission, agent_id, Options(max_tokens, ttl, only))
