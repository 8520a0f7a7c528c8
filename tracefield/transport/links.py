"""Connections to one Redis, or to a cluster. A link sends a command once; `server` retries.

It keeps redis-py's connections itself, because redis-py's clients repeat commands silently and
reshape replies by protocol.
"""

import asyncio
import os
from dataclasses import dataclass, field
from typing import Any

import redis
import redis.asyncio
from redis.backoff import NoBackoff
from redis.exceptions import ResponseError

from tracefield.transport.steps import Command

REPLY_SECONDS = 15.0
_CONNECT_SECONDS = 5.0


class NotSent(Exception):
    """Connecting failed, so the command certainly did not run. The cause says why."""


@dataclass
class _LoopConnections:
    idle: list[Any] = field(default_factory=list)
    cluster: Any = None


class Link:
    def __init__(self, url: str, client_name: str) -> None:
        self.url = url
        self.is_cluster = False
        self._options: dict[str, Any] = {
            "socket_timeout": REPLY_SECONDS,
            "socket_connect_timeout": _CONNECT_SECONDS,
            "client_name": client_name,
            # Looking up the library's version for CLIENT SETINFO costs every new connection.
            "driver_info": None,
        }
        self._factory = self._raw(redis.ConnectionPool.from_url(url, **self._options))
        self._async_factory = self._raw(redis.asyncio.ConnectionPool.from_url(url, **self._options))
        self._pid = os.getpid()
        self._idle: list[Any] = []
        self._cluster: Any = None
        self._by_loop: dict[asyncio.AbstractEventLoop, _LoopConnections] = {}

    def connection(self) -> Any:
        """A new redis-py connection that the caller owns, as for a subscription."""
        return self._factory()

    def send(self, command: Command) -> Any:
        if self._pid != os.getpid():
            # A forked child must never read from its parent's sockets.
            self._pid, self._idle, self._cluster = os.getpid(), [], None
        if self.is_cluster:
            return self._send_to_cluster(command)
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._factory()
            try:
                connection.connect()
            except redis.RedisError as error:
                raise NotSent from error
        try:
            connection.send_packed_command(connection.pack_command(*command.arguments), False)
            reply = connection.read_response()
        except BaseException as error:
            if _is_reusable_after(error):
                self._idle.append(connection)
            else:
                # The others are as likely to be dead, and each would cost a retry.
                connection.disconnect()
                self.close()
            raise
        self._idle.append(connection)
        return [reply] if command.everywhere else reply

    async def send_async(self, command: Command) -> Any:
        connections = self._connections()
        if self.is_cluster:
            if connections.cluster is None:
                connections.cluster = self._cluster_client(redis.asyncio)
            client = connections.cluster
            reply = await client.execute_command(*command.arguments, **_routing(command))
            return _gathered(command, reply)
        if connections.idle:
            connection = connections.idle.pop()
        else:
            connection = self._async_factory()
            try:
                await connection.connect()
            except redis.RedisError as error:
                raise NotSent from error
        try:
            await connection.send_packed_command(connection.pack_command(*command.arguments), False)
            reply = await connection.read_response()
        except BaseException as error:
            if _is_reusable_after(error):
                connections.idle.append(connection)
            else:
                await connection.disconnect(nowait=True)
                while isinstance(error, Exception) and connections.idle:
                    await connections.idle.pop().disconnect(nowait=True)
            raise
        connections.idle.append(connection)
        return [reply] if command.everywhere else reply

    def close(self) -> None:
        idle, self._idle, cluster, self._cluster = self._idle, [], self._cluster, None
        while idle:
            try:
                idle.pop().disconnect()
            except IndexError:  # Another thread took the last one.
                break
        if cluster is not None:
            cluster.close()

    async def close_async(self) -> None:
        self.close()
        connections = self._by_loop.pop(asyncio.get_running_loop(), _LoopConnections())
        for connection in connections.idle:
            await connection.disconnect()
        if connections.cluster is not None:
            await connections.cluster.aclose()

    def _connections(self) -> _LoopConnections:
        """A socket belongs to the event loop that opened it, and a client may outlive its loop."""
        loop = asyncio.get_running_loop()
        if loop not in self._by_loop:
            for closed in [other for other in list(self._by_loop) if other.is_closed()]:
                self._by_loop.pop(closed, None)
            self._by_loop[loop] = _LoopConnections()
        return self._by_loop[loop]

    def _send_to_cluster(self, command: Command) -> Any:
        if self._cluster is None:
            self._cluster = self._cluster_client(redis)
        reply = self._cluster.execute_command(*command.arguments, **_routing(command))
        return _gathered(command, reply)

    def _cluster_client(self, library: Any) -> Any:
        retry = library.retry.Retry(NoBackoff(), 0)
        return library.RedisCluster.from_url(self.url, protocol=2, retry=retry, **self._options)

    @staticmethod
    def _raw(pool: Any) -> Any:
        """Makes the pool's kind of connection, whatever the URL says of protocol and decoding."""
        options = {**pool.connection_kwargs, "protocol": 2, "decode_responses": False}
        for maintenance in [option for option in options if option.startswith("maint_")]:
            del options[maintenance]
        return lambda: pool.connection_class(**options)


def _is_reusable_after(error: BaseException) -> bool:
    # After READONLY the server is a replica, and a new connection may reach the new master.
    return isinstance(error, ResponseError) and not isinstance(error, redis.ReadOnlyError)


def _routing(command: Command) -> dict[str, str]:
    return {"target_nodes": redis.RedisCluster.PRIMARIES} if command.everywhere else {}


def _gathered(command: Command, reply: Any) -> Any:
    if not command.everywhere:
        return reply
    return list(reply.values()) if isinstance(reply, dict) else [reply]
