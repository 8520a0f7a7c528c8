"""A Redis that is safe to keep a log in, and commands that outlast its restart."""

import logging
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from redis import exceptions

from tracefield import embedded
from tracefield.core.errors import InvalidInput, ServerError, TracefieldError, Unavailable
from tracefield.transport.links import Link, NotSent
from tracefield.transport.scripts import Script
from tracefield.transport.steps import Argument, Command, Pause, Steps, work

PATIENCE_SECONDS = 10.0
# A server that says it is loading its data is on its way back, however large that is.
_LOADING_SECONDS = 300.0
_LONGEST_PAUSE_SECONDS = 0.25
_FAILURES = (NotSent, exceptions.RedisError, exceptions.RedisClusterException, OSError)
_INFO = Script(Path(__file__).with_name("info.lua"), flags="no-writes")

logger = logging.getLogger("tracefield")
_warned: set[str] = set()


class Server:
    """With no URL, this is the embedded server, which is started whenever it is found down."""

    def __init__(
        self,
        url: str | None,
        *,
        patience_seconds: float = PATIENCE_SECONDS,
        client_name: str = "tracefield",
    ) -> None:
        self.home = embedded.home() if url is None else None
        self.address = "the embedded server" if url is None else _without_secrets(url)
        self.patience_seconds = patience_seconds
        self.closed = False
        self._client_name = client_name
        self._link = None if url is None else self._link_to(url)
        self._checked = False

    def link(self) -> Steps[Link]:
        """The link, once the server has been started if need be, and found safe."""
        if self.closed:
            raise ServerError("this client is closed; connect again")
        if self._link is None:
            url = yield from work(lambda: embedded.ensure_running(self.home))
            self._link = self._link or self._link_to(url)
        if not self._checked:
            if self.home is None:
                yield from self._check(self._link)
            self._checked = True
        return self._link

    def call(self, *arguments: Argument, block_seconds: float = 0.0) -> Steps[Any]:
        link = yield from self.link()
        return (yield from self._send(Command(link, arguments, block_seconds)))

    def run(self, script: Script, keys: Sequence[Argument], *arguments: Argument) -> Steps[Any]:
        link = yield from self.link()
        command = Command(link, (b"EVALSHA", script.sha, len(keys), *keys, *arguments))
        return (yield from self._send(command, script))

    def describe(self) -> Steps[list[dict[str, str]]]:
        """What INFO says, for each master."""
        return (yield from self._describe((yield from self.link())))

    def scrub(self) -> Steps[None]:
        """Rid the embedded server's files of deleted data. Another server's are out of reach."""
        if self.home is not None:
            yield from work(lambda: embedded.scrub(self.home))

    def close(self) -> None:
        self.closed = True
        if self._link is not None:
            self._link.close()

    async def close_async(self) -> None:
        self.closed = True
        if self._link is not None:
            await self._link.close_async()

    def _send(self, command: Command, script: Script | None = None) -> Steps[Any]:
        may_have_landed, first_failure, paused, pause = False, None, 0.0, 0.0
        while True:
            try:
                return (yield command)
            except _FAILURES as failure:
                error = failure.__cause__ if isinstance(failure, NotSent) else failure
                if script and isinstance(error, exceptions.NoScriptError):
                    command.arguments = (b"EVAL", script.source, *command.arguments[2:])
                    continue
                may_have_landed |= not isinstance(failure, NotSent | exceptions.ResponseError)
                first_failure = first_failure or time.monotonic()
                waited = max(paused, time.monotonic() - first_failure)
                if not _may_pass(error) or waited >= self._patience_for(error):
                    raise self._explain(error, may_have_landed) from error
                not_running = isinstance(failure, NotSent)
            if self.home is not None and not_running:
                try:
                    yield from work(lambda: embedded.ensure_running(self.home))
                except TracefieldError as error:
                    raise Unavailable(str(error), may_have_landed) from error
            yield Pause(pause)
            paused, pause = paused + pause, min(2 * pause or 0.01, _LONGEST_PAUSE_SECONDS)

    def _patience_for(self, error: BaseException | None) -> float:
        if isinstance(error, exceptions.BusyLoadingError):
            return _LOADING_SECONDS
        # A server that was never reached is more likely a wrong URL than a restart.
        return self.patience_seconds if self._checked else min(self.patience_seconds, 1.0)

    def _explain(self, error: BaseException | None, may_have_landed: bool) -> ServerError:
        where = f"Redis at {self.address}" if self.home is None else self.address
        if isinstance(error, exceptions.OutOfMemoryError):
            return Unavailable(
                f"{where} is out of memory; raise its maxmemory, or export and delete finished "
                "missions",
                may_have_landed,
            )
        if str(error).startswith("MISCONF"):
            return Unavailable(
                f"{where} cannot write to its disk, which may be full: {error}", may_have_landed
            )
        if isinstance(error, exceptions.AuthenticationError):
            return ServerError(f"{where} refused the login; check the URL's user and password")
        if _may_pass(error):
            return Unavailable(
                f"{where} is out of reach ({str(error).rstrip('.')}); check the URL, and that "
                "the server runs and has disk space",
                may_have_landed,
            )
        return ServerError(f"{where} refused a command: {error}")

    def _describe(self, link: Link) -> Steps[list[dict[str, str]]]:
        # Through a script, since the cluster client would parse a plain INFO in its own way.
        command = Command(link, (b"EVAL", _INFO.source, 0), everywhere=True)
        return [_parse_info(reply) for reply in (yield from self._send(command))]

    def _check(self, link: Link) -> Steps[None]:
        first = _parse_info((yield from self._send(Command(link, (b"INFO",)))))
        if int(first["redis_version"].partition(".")[0]) < 7:
            raise ServerError(
                f"Redis at {self.address} is version {first['redis_version']}; use 7 or later"
            )
        link.is_cluster = first.get("cluster_enabled") == "1"
        for info in (yield from self._describe(link)) if link.is_cluster else [first]:
            if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
                raise ServerError(
                    f"Redis at {self.address} has the eviction policy {policy}, which can drop a "
                    "mission's log; set its maxmemory-policy to noeviction"
                )
            if info.get("aof_enabled") == "0" and self.address not in _warned:
                _warned.add(self.address)
                logger.warning(
                    "Redis at %s does not persist each write, so a restart can lose events; "
                    "set appendonly yes and appendfsync always",
                    self.address,
                )

    def _link_to(self, url: str) -> Link:
        try:
            link = Link(url, self._client_name)
            link.connection()
        except (ValueError, TypeError, exceptions.RedisError):
            # The cause is left out because it may quote a password.
            raise InvalidInput(
                f"the URL {self.address!r} is not valid; write redis://host:port/db, rediss://... "
                "or unix:///path, and percent-encode a password's special characters"
            ) from None
        return link


def _may_pass(error: BaseException | None) -> bool:
    if isinstance(error, exceptions.AuthenticationError | exceptions.AuthorizationError):
        return False
    passing = (
        exceptions.ConnectionError,
        exceptions.TimeoutError,
        exceptions.ClusterError,
        exceptions.RedisClusterException,
        exceptions.TryAgainError,
        exceptions.ReadOnlyError,
        OSError,
    )
    return isinstance(error, passing) or str(error).startswith("BUSY ")


def _parse_info(reply: bytes) -> dict[str, str]:
    pairs = (line.partition(":") for line in reply.decode(errors="replace").splitlines())
    return {name: value for name, colon, value in pairs if colon}


def _without_secrets(url: str) -> str:
    """A URL less its login and options, even one too malformed to parse."""
    url = re.sub(r"[?&]password=.*", "", url, flags=re.DOTALL)
    return re.sub(r"^(\w+://)?.*@", r"\1", url, flags=re.DOTALL).partition("?")[0]
