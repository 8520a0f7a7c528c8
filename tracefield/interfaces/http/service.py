"""What one server's requests share."""

from collections import Counter

from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector

from tracefield.client.client import AsyncClient
from tracefield.embedding import Embedder
from tracefield.interfaces.http.access import Gate
from tracefield.interfaces.http.feeds import Feed
from tracefield.interfaces.http.missions import OpenMissions
from tracefield.interfaces.http.problems import Refused
from tracefield.interfaces.http.tokens import Tokens

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5)


class Service:
    """With no client, it shows files and nothing else."""

    def __init__(
        self, client: AsyncClient | None, owner_token: str, embedder: str | Embedder | None = None
    ) -> None:
        self.embedder = embedder
        self.redis_client = client
        if client is not None:
            client._mode.owns_loop = True
        self.gate = Gate(owner_token, None if client is None else Tokens(client))
        self.missions = OpenMissions(client)
        # Each open event stream's feed, even of a mission that is no longer held open.
        self.streams: Counter[Feed] = Counter()
        self.metrics = CollectorRegistry()
        self.request_seconds = Histogram(
            "tracefield_http_request_seconds",
            "Time until a reply begins.",
            ("method", "route", "status"),
            buckets=_SECONDS,
            registry=self.metrics,
        )
        self._add_gauges()

    @property
    def client(self) -> AsyncClient:
        if self.redis_client is None:
            raise Refused(409, "this server only shows files; run `tracefield serve` without any")
        return self.redis_client

    def end_streams(self) -> None:
        for feed in self.streams:
            feed.close()

    async def close(self) -> None:
        for opened in list(self.missions.files.values()):
            self.missions.close_file(opened)
        if self.redis_client is not None:
            await self.redis_client.close()

    def _add_gauges(self) -> None:
        live = self.missions.live
        ProcessCollector(registry=self.metrics)
        for name, meaning, read in (
            ("open_missions", "Missions held open.", lambda: len(live)),
            (
                "open_missions_bytes",
                "Their estimated memory.",
                lambda: sum(opened.size() for opened in live.values()),
            ),
            ("event_streams", "Open event streams.", self.streams.total),
        ):
            Gauge(f"tracefield_http_{name}", meaning, registry=self.metrics).set_function(read)
