"""What `tracefield doctor` looks at. Each finding that is not "ok" carries its remedy."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from tracefield.core.errors import EmbeddingError, NotFound, ServerError, TracefieldError
from tracefield.embedding import DEFAULT_MODEL, encoder_for
from tracefield.log import catalogue
from tracefield.log.stream import Stream
from tracefield.projections.store import Progress, read_progress
from tracefield.projections.vectors import has_vector_sets
from tracefield.transport.modes import Sync
from tracefield.transport.server import Server, is_loading
from tracefield.transport.steps import Pause, Steps
from tracefield.workers.leases import live_workers

Status = Literal["ok", "warning", "failed"]
_NEARLY_FULL = 0.9
# How long a worker is given to come up, or to take a mission that is behind any further.
_WORKER_SECONDS = 10.0
_PROGRESS_SECONDS = 2.0
_POLL_SECONDS = 0.1
_NAMED_MISSIONS = 5


@dataclass(frozen=True, slots=True)
class Finding:
    check: str
    status: Status
    detail: str
    remedy: str | None = None


def diagnose(url: str | None) -> list[Finding]:
    findings: list[Finding] = []
    try:
        server = Server(url or os.environ.get("TRACEFIELD_URL") or None, must_be_safe=False)
        try:
            Sync().run(_examine(server, findings))
        finally:
            server.close()
    except TracefieldError as error:
        findings.append(_from_error("redis", error))
    return [*dict.fromkeys(findings), _model()]


def _examine(server: Server, findings: list[Finding]) -> Steps[None]:
    described = yield from server.describe()
    masters = f", a cluster of {len(described)} masters" if len(described) > 1 else ""
    findings.append(Finding("redis", "ok", server.address + masters))
    findings.append(_version(described[0], (yield from has_vector_sets(server))))
    try:
        replies = yield from server.call_everywhere(
            b"CONFIG", b"GET", b"appendfsync", b"aof-load-truncated"
        )
    except ServerError:  # Hosted servers often refuse CONFIG.
        replies = [[]] * len(described)
    for info, reply in zip(described, replies, strict=True):
        words = [word.decode() for word in reply]
        findings += _persistence(info, dict(zip(words[::2], words[1::2], strict=True)))
        findings += _eviction(info), _memory(info)
    findings.append((yield from _workers(server)))
    findings.append((yield from _lag(server)))


def _version(info: dict[str, str], vector_sets: bool) -> Finding:
    name = "Valkey" if "valkey_version" in info else "Redis"
    version = f"{name} {info.get('valkey_version', info['redis_version'])}"
    if vector_sets:
        return Finding("version", "ok", version)
    detail = f"{version} has no vector sets, so searches and `indexed` read every pattern"
    return Finding("version", "warning", detail, "use Redis 8")


def _persistence(info: dict[str, str], config: dict[str, str]) -> Iterator[Finding]:
    def found(status: Status, detail: str, remedy: str | None = None) -> Finding:
        return Finding("persistence", status, detail, remedy)

    durable = "set appendonly yes and appendfsync always"
    if is_loading(info):
        yield found("warning", "Redis is still loading its data", "ask again when it has finished")
    elif info.get("aof_enabled") != "1":
        yield found("warning", "a restart loses every event since the last snapshot", durable)
    elif info.get("aof_last_write_status") != "ok":
        yield found("failed", "Redis cannot write to its disk", "free some space on it")
    elif not config:
        remedy = f"{durable}, and aof-load-truncated no"
        yield found("warning", "this login may not read the server's settings", remedy)
    else:
        if config["appendfsync"] == "always":
            yield found("ok", "every event is on disk before it is acknowledged")
        else:
            detail = f"with appendfsync {config['appendfsync']}, a power cut loses recent events"
            yield found("warning", detail, durable)
        if config["aof-load-truncated"] == "yes":
            yield found(
                "warning",
                "after a crash in the middle of a write, Redis can lose all later writes",
                "set aof-load-truncated no; if Redis then refuses to start, run "
                "redis-check-aof --fix on its last file",
            )


def _eviction(info: dict[str, str]) -> Finding:
    policy = info.get("maxmemory_policy", "not reported")
    if policy.startswith("allkeys"):
        detail = f"{policy} can drop a mission's log, so clients refuse this server"
        return Finding("eviction", "failed", detail, "set maxmemory-policy noeviction")
    return Finding("eviction", "ok", policy)


def _memory(info: dict[str, str]) -> Finding:
    used = int(info["used_memory"])
    most = int(info.get("maxmemory", 0)) or int(info.get("total_system_memory", 0))
    detail = f"{used / 2**20:,.0f} MiB used" + (f" of {most / 2**20:,.0f}" if most else "")
    if not most or used < _NEARLY_FULL * most:
        return Finding("memory", "ok", detail)
    remedy = "give Redis more memory, or export and delete finished missions"
    return Finding("memory", "failed" if used >= most else "warning", detail, remedy)


def _workers(server: Server) -> Steps[Finding]:
    # The embedded server may have been started only just now, for this check.
    polls = 0 if server.home is None else round(_WORKER_SECONDS / _POLL_SECONDS)
    while not (names := (yield from live_workers(server))) and polls:
        polls -= 1
        yield Pause(_POLL_SECONDS)
    if names:
        return Finding("workers", "ok", f"{len(names)} running: {', '.join(names)}")
    remedy = "run `tracefield worker`"
    if server.home is not None:
        remedy = f"read worker.log under {server.home}, then run `tracefield stop` to start afresh"
    return Finding("workers", "warning", "none is running, so projections stand still", remedy)


def _lag(server: Server) -> Steps[Finding]:
    first = behind = yield from _behind(server, (yield from catalogue.mission_ids(server)))
    worst = max((progress.lag for progress in first.values()), default=0)
    for _ in range(round(_PROGRESS_SECONDS / _POLL_SECONDS)):
        if behind:
            yield Pause(_POLL_SECONDS)
            now = yield from _behind(server, list(behind))
            behind = {id: p for id, p in now.items() if p.checkpoints == first[id].checkpoints}
    if not behind:
        return Finding("lag", "ok", f"projections are at most {worst:,} events behind")
    named = sorted(behind, key=lambda id: -behind[id].lag)[:_NAMED_MISSIONS]
    return Finding(
        "lag",
        "warning",
        f"projections are not catching up in {len(behind):,} of the missions: "
        + ", ".join(f"{id} ({behind[id].lag:,} behind)" for id in named),
        "start a worker, or read its log; `tracefield verify MISSION` finds damage",
    )


def _behind(server: Server, mission_ids: list[str]) -> Steps[dict[str, Progress]]:
    found = {}
    for id in mission_ids:
        if (meta := (yield from catalogue.read_meta(server, id))) and meta.seq:
            with contextlib.suppress(NotFound):  # Deleted in the meantime.
                found[id] = yield from read_progress(Stream(server, id, meta.incarnation))
    return {id: progress for id, progress in found.items() if progress.lag}


def _model() -> Finding:
    try:
        dimensions = len(encoder_for(None).query_vector("a check"))
    except EmbeddingError as error:
        return _from_error("model", error)
    return Finding("model", "ok", f"{DEFAULT_MODEL}, {dimensions} dimensions")


def _from_error(check: str, error: TracefieldError) -> Finding:
    """An error's message ends with its remedy."""
    detail, _, remedy = str(error).partition("; ")
    return Finding(check, "failed", detail, remedy or "see docs/operations.md")
