"""Connections to one Redis, or to a cluster's nodes. A link sends a command once; `server` retries.

It keeps redis-py's connections itself, because redis-py's clients repeat commands silently and
reshape replies by protocol.
"""

import asyncio
import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import redis
import redis.asyncio
from hiredis import pack_command
from redis.exceptions import ResponseError

from tracefield.transport.polling import Polling
from tracefield.transport.slots import SlotMap
from tracefield.transport.steps import Command, Node

REPLY_SECONDS = 15.0
_CONNECT_SECONDS = 5.0
_NUMBERS = int, float

# Connections that are free, by node. None stands for the server that the URL names.
_Idle = defaultdict[Node | None, list[Any]]


class NotSent(Exception):
    """Connecting failed, so the command certainly did not run. The cause says why."""


class Link:
    def __init__(self, url: str, client_name: str) -> None:
        self.url = url
        # Only a cluster has one.
        self.slots: SlotMap | None = None
        options: dict[str, Any] = {
            "socket_timeout": REPLY_SECONDS,
            "socket_connect_timeout": _CONNECT_SECONDS,
            "client_name": client_name,
            # Looking up the library's version for CLIENT SETINFO costs every new connection.
            "driver_info": None,
        }
        self._pool = redis.ConnectionPool.from_url(url, **options)
        self._reply_seconds = self._pool.connection_kwargs["socket_timeout"]
        self._async_pool = redis.asyncio.ConnectionPool.from_url(url, **options)
        self._polling = Polling()
        self._pid = os.getpid()
        self._idle: _Idle = defaultdict(list)
        self._by_loop: dict[asyncio.AbstractEventLoop, _Idle] = {}

    @property
    def host(self) -> str | None:
        """The URL's host. None for a unix socket."""
        options = self._pool.connection_kwargs
        return None if "path" in options else str(options.get("host", "localhost"))

    def connection(self) -> Any:
        """A new redis-py connection that the caller owns, as for a subscription."""
        return _connection(self._pool, self.slots.any_master() if self.slots else None)

    def send(self, command: Command) -> Any:
        connection, idle = self._take(command.node)
        try:
            if command.asking:
                connection.send_command(b"ASKING")
                connection.read_response()
            connection.send_packed_command(_packed(command), False)
            reply = self._polling.read(connection)
        except BaseException as error:
            if _is_reusable_after(error):
                idle.append(connection)
            else:
                # The others are as likely to be dead, and each would cost a retry.
                connection.disconnect()
                _disconnect(idle)
            raise
        idle.append(connection)
        return reply

    def send_all(self, commands: Sequence[Command]) -> list[Any]:
        """Send commands for one node in one round trip. Gives each its reply, or its error."""
        replies: list[Any] = []
        try:
            connection, idle = self._take(commands[0].node)
        except NotSent as error:
            return [error] * len(commands)
        try:
            connection.send_packed_command([b"".join(_packed(c)[0] for c in commands)], False)
            for _ in commands:
                try:
                    replies.append(connection.read_response())
                except ResponseError as error:
                    if not _is_reusable_after(error):
                        raise
                    replies.append(error)
        except (redis.RedisError, OSError) as error:
            connection.disconnect()
            _disconnect(idle)
            return replies + [error] * (len(commands) - len(replies))
        idle.append(connection)
        return replies

    async def send_async(self, command: Command) -> Any:
        idle = self._idle_in_this_loop()[command.node]
        if idle:
            connection = idle.pop()
        else:
            connection = _connection(self._async_pool, command.node)
            try:
                await connection.connect()
            except redis.RedisError as error:
                raise NotSent from error
            # With this, redis-py would start a task and two timers for each command.
            connection.socket_timeout = None
        try:
            async with asyncio.timeout(self._reply_seconds):
                if command.asking:
                    await connection.send_command(b"ASKING")
                    await connection.read_response()
                await connection.send_packed_command(_packed(command), False)
                reply = await self._polling.read_async(connection.read_response)
        except BaseException as error:
            if _is_reusable_after(error):
                idle.append(connection)
            else:
                await connection.disconnect(nowait=True)
                while isinstance(error, Exception) and idle:
                    await idle.pop().disconnect(nowait=True)
            raise
        idle.append(connection)
        return reply

    def close(self) -> None:
        for idle in list(self._idle.values()):
            _disconnect(idle)

    async def close_async(self) -> None:
        self.close()
        for idle in list(self._by_loop.pop(asyncio.get_running_loop(), defaultdict()).values()):
            while idle:
                await idle.pop().disconnect()

    def _take(self, node: Node | None) -> tuple[Any, list[Any]]:
        """A connection, and the list to put it back on."""
        if self._pid != os.getpid():
            # A forked child must never read from its parent's sockets.
            self._pid, self._idle = os.getpid(), defaultdict(list)
        idle = self._idle[node]
        try:
            return idle.pop(), idle
        except IndexError:
            connection = _connection(self._pool, node)
        try:
            connection.connect()
        except redis.RedisError as error:
            raise NotSent from error
        return connection, idle

    def _idle_in_this_loop(self) -> _Idle:
        """A socket belongs to the event loop that opened it, and a client may outlive its loop."""
        loop = asyncio.get_running_loop()
        if loop not in self._by_loop:
            for closed in [other for other in list(self._by_loop) if other.is_closed()]:
                self._by_loop.pop(closed, None)
            self._by_loop[loop] = defaultdict(list)
        return self._by_loop[loop]


def _connection(pool: Any, node: Node | None) -> Any:
    """The pool's kind of connection, whatever the URL says of protocol and decoding."""
    options = {**pool.connection_kwargs, "protocol": 2, "decode_responses": False}
    for maintenance in [option for option in options if option.startswith("maint_")]:
        del options[maintenance]
    if node is not None:
        options["host"], options["port"] = node
    return pool.connection_class(**options)


def _packed(command: Command) -> list[bytes]:
    # hiredis crashes if a signal handler raises while it prints a number, so it is given none.
    words = [
        word if type(word) is bytes or not isinstance(word, _NUMBERS) else repr(word)
        for word in command.arguments
    ]
    # redis-py's packing is slower. hiredis's stub allows only one word.
    return [pack_command(tuple(words))]  # type: ignore[arg-type]


def _disconnect(idle: list[Any]) -> None:
    while idle:
        try:
            idle.pop().disconnect()
        except IndexError:  # Another thread took the last one.
            break


def _is_reusable_after(error: BaseException) -> bool:
    # After READONLY the server is a replica, and a new connection may reach the new master.
    return isinstance(error, ResponseError) and not isinstance(error, redis.ReadOnlyError)
