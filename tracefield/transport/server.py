"""A Redis that is safe to keep a log in, and commands that outlast its restart."""

import contextlib
import logging
import re
import time
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from redis import exceptions

from tracefield import embedded
from tracefield.core.errors import InvalidInput, ServerError, TracefieldError, Unavailable
from tracefield.transport.failures import explain, is_migrating, may_pass
from tracefield.transport.links import Link, NotSent
from tracefield.transport.scripts import Script
from tracefield.transport.slots import SlotMap
from tracefield.transport.steps import Argument, Command, Node, Pause, Steps, work

PATIENCE_SECONDS = 10.0
# A server that says it is loading its data is on its way back, however large that is.
_LOADING_SECONDS = 300.0
_LONGEST_PAUSE_SECONDS = 0.25
_FAILURES = (NotSent, exceptions.RedisError, OSError)
_MOST_REDIRECTS = 4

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
        must_be_safe: bool = True,
    ) -> None:
        self.home = embedded.home() if url is None else None
        self.address = "the embedded server" if url is None else _without_secrets(url)
        self.patience_seconds = patience_seconds
        self.closed = False
        self._client_name = client_name
        self._must_be_safe = must_be_safe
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
        command = Command(link, (script.by_sha, script.sha, len(keys), *keys, *arguments))
        return (yield from self._send(command, script))

    def describe(self) -> Steps[list[dict[str, str]]]:
        """What INFO says, for each master."""
        return [_parse_info(reply) for reply in (yield from self.call_everywhere(b"INFO"))]

    def call_everywhere(self, *arguments: Argument) -> Steps[list[Any]]:
        """Each master's reply to a command that has no key."""
        link, replies = (yield from self.link()), []
        for node in list[Node | None](link.slots.masters if link.slots else [None]):
            replies.append((yield from self._send(Command(link, arguments, node=node))))
        return replies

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
        link, is_pinned, redirects = command.link, command.node is not None, 0
        while True:
            if link.slots and not is_pinned and not command.asking:
                command.node = link.slots.node_for(command.arguments)
            try:
                return (yield command)
            except _FAILURES as failure:
                error = failure.__cause__ if isinstance(failure, NotSent) else failure
                if script and isinstance(error, exceptions.NoScriptError):
                    command.arguments = (script.by_source, script.source, *command.arguments[2:])
                    continue
                if link.slots and not is_pinned:
                    redirects += 1
                    may_ask = not (script and script.finds_keys)
                    is_sent_on = yield from self._redirect(command, error, may_ask)
                    if is_sent_on and redirects <= _MOST_REDIRECTS:
                        continue
                    command.asking, redirects = False, 0
                may_have_landed |= not isinstance(failure, NotSent | exceptions.ResponseError)
                first_failure = first_failure or time.monotonic()
                waited = max(paused, time.monotonic() - first_failure)
                if not may_pass(error) or waited >= self._patience_for(error):
                    where = f"Redis at {self.address}" if self.home is None else self.address
                    raise explain(error, where, may_have_landed) from error
                not_running = isinstance(failure, NotSent)
            if self.home is not None and not_running:
                try:
                    yield from work(lambda: embedded.ensure_running(self.home))
                except TracefieldError as error:
                    raise Unavailable(str(error), may_have_landed) from error
            yield Pause(pause)
            paused, pause = paused + pause, min(2 * pause or 0.01, _LONGEST_PAUSE_SECONDS)

    def _redirect(
        self, command: Command, error: BaseException | None, may_ask: bool
    ) -> Steps[bool]:
        """Take note of what a cluster's refusal says. Returns whether to send again at once."""
        command.asking = False
        if isinstance(error, exceptions.AskError):  # Of which MOVED is a kind.
            node = error.host or (command.node or ("",))[0], error.port
            if isinstance(error, exceptions.MovedError):
                yield from self._map_slots(command.link, node)
                return True
            command.node, command.asking = node, may_ask
            return may_ask
        if may_pass(error) and not is_migrating(error):
            yield from self._map_slots(command.link)  # A replica may have taken over.
        return False

    def _patience_for(self, error: BaseException | None) -> float:
        if isinstance(error, exceptions.BusyLoadingError):
            return _LOADING_SECONDS
        if self._checked or self.patience_seconds > PATIENCE_SECONDS:
            return self.patience_seconds
        # A server that was never reached is more likely a wrong URL than a restart.
        return min(self.patience_seconds, 1.0)

    def _map_slots(self, link: Link, likeliest: Node | None = None) -> Steps[None]:
        """Learn the cluster's layout from the first node that answers."""
        known = link.slots.masters if link.slots else []
        for node in dict.fromkeys([likeliest, *known, None]):
            with contextlib.suppress(*_FAILURES):
                if reply := (yield Command(link, (b"CLUSTER", b"SLOTS"), node=node)):
                    link.slots = SlotMap(reply, node[0] if node else link.host or "")
                    return

    def _check(self, link: Link) -> Steps[None]:
        first = _parse_info((yield from self._send(Command(link, (b"INFO",)))))
        if int(first["redis_version"].partition(".")[0]) < 7:
            raise ServerError(
                f"Redis at {self.address} is version {first['redis_version']}; use 7 or later"
            )
        described = [first]
        if first.get("cluster_enabled") == "1":
            yield from self._join_cluster(link)
            described = []
            for node in link.slots.masters if link.slots else []:
                # A master that is down must not keep the others' missions from being used.
                with contextlib.suppress(*_FAILURES):
                    described.append(_parse_info((yield Command(link, (b"INFO",), node=node))))
        for info in described if self._must_be_safe else []:
            if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
                raise ServerError(
                    f"Redis at {self.address} has the eviction policy {policy}, which can drop a "
                    "mission's log; set its maxmemory-policy to noeviction"
                )
            is_volatile = info.get("aof_enabled") == "0" and not is_loading(info)
            if is_volatile and self.address not in _warned:
                _warned.add(self.address)
                logger.warning(
                    "Redis at %s does not persist each write, so a restart can lose events; "
                    "set appendonly yes and appendfsync always",
                    self.address,
                )

    def _join_cluster(self, link: Link) -> Steps[None]:
        if link.host is None:
            raise ServerError(
                f"Redis at {self.address} is part of a cluster; give a node's redis://host:port"
            )
        yield from self._map_slots(link)
        if link.slots is None:
            raise Unavailable(
                f"the cluster at {self.address} names no masters; create it with "
                "`redis-cli --cluster create`, and allow this login CLUSTER SLOTS"
            )

    def _link_to(self, url: str) -> Link:
        try:
            _check_login(url)
            link = Link(url, self._client_name)
            link.connection()
        except (ValueError, TypeError, exceptions.RedisError):
            # The cause is left out because it may quote a password.
            raise InvalidInput(
                f"the URL {self.address!r} is not valid; write redis://host:port/db, rediss://... "
                "or unix:///path, and percent-encode a password's special characters"
            ) from None
        return link


def is_loading(info: dict[str, str]) -> bool:
    """While it is, a server reports that it has no append-only file."""
    return info.get("loading") == "1"


def _parse_info(reply: bytes) -> dict[str, str]:
    pairs = (line.partition(":") for line in reply.decode(errors="replace").splitlines())
    return {name: value for name, colon, value in pairs if colon}


def _check_login(url: str) -> None:
    """A /, ? or # ends a password early. Its rest would be connected to, and shown in errors."""
    parts = urlsplit(url)
    # A socket's path and an option's value may have an @ of their own.
    end = "@/" if parts.scheme == "unix" else "@"
    options = re.sub(r"=[^&]*", "", parts.query)
    if parts.netloc and any(end in rest for rest in (parts.path, options, parts.fragment)):
        raise ValueError("the login ends past the start of the address")


def _without_secrets(url: str) -> str:
    """A URL less its login and options, even one too malformed to parse."""
    url = re.sub(r"[?&]\w*password=.*", "", url, flags=re.DOTALL)
    return re.sub(r"^(\w+://)?.*@", r"\1", url, flags=re.DOTALL).partition("?")[0]
