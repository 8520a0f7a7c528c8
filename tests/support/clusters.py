"""A real Redis Cluster on loopback, and a server that has no vector sets."""

import contextlib
import os
import shutil

import pytest
from redis.crc import key_slot

from tests.support.servers import RedisServer, free_port
from tests.support.workers import eventually

SLOTS = 16_384


def server_without_vector_sets():
    """Valkey or Redis 7: $TRACEFIELD_TEST_OLD_SERVER, else valkey-server on the PATH."""
    binary = os.environ.get("TRACEFIELD_TEST_OLD_SERVER") or shutil.which("valkey-server")
    if not binary:
        pytest.skip("install valkey-server, or set TRACEFIELD_TEST_OLD_SERVER")
    return RedisServer(binary=binary)


class RedisCluster:
    """Three masters that share the slots evenly."""

    def __enter__(self):
        self._stack = contextlib.ExitStack()
        self.nodes = []
        self.masters = [self._add_node() for _ in range(3)]
        for number, master in enumerate(self.masters):
            first, after = number * SLOTS // 3, (number + 1) * SLOTS // 3
            self.call(master, "ADDSLOTSRANGE", first, after - 1)
        eventually(lambda: all(self._is_ready(node) for node in self.nodes))
        self.url = self.masters[0].url
        return self

    def __exit__(self, *_):
        self._stack.close()

    def call(self, node, *arguments):
        with node.redis(decode_responses=True, protocol=2) as connection:
            return connection.execute_command("CLUSTER", *arguments)

    def owner_of(self, mission_id):
        slot = key_slot(mission_id.encode())
        for first, last, (_, port, *_), *_ in self.call(self.masters[-1], "SLOTS"):
            if first <= slot <= last:
                return next(node for node in self.nodes if node.port == port)
        raise LookupError(slot)

    def migrate(self, mission_id, after_each_key=lambda: None, before_the_end=lambda: None):
        """Move a mission's slot to the next master a key at a time, as redis-cli does."""
        slot, source = key_slot(mission_id.encode()), self.owner_of(mission_id)
        target = self.masters[(self.masters.index(source) + 1) % 3]
        source_id, target_id = self.call(source, "MYID"), self.call(target, "MYID")
        self.call(target, "SETSLOT", slot, "IMPORTING", source_id)
        self.call(source, "SETSLOT", slot, "MIGRATING", target_id)
        with source.redis() as connection:
            while keys := self.call(source, "GETKEYSINSLOT", slot, 1):
                connection.migrate("127.0.0.1", target.port, keys, 0, 60_000)
                after_each_key()
        before_the_end()
        for node in dict.fromkeys([target, source, *self.masters]):
            self.call(node, "SETSLOT", slot, "NODE", target_id)

    def add_replica_of(self, master):
        replica, master_id = self._add_node(), self.call(master, "MYID")
        eventually(lambda: master_id in self.call(replica, "NODES") and self._is_ready(replica))
        self.call(replica, "REPLICATE", master_id)
        eventually(lambda: replica.redis().info().get("master_link_status") == "up")
        return replica

    def _add_node(self):
        bus = free_port()
        options = {"cluster_enabled": "yes", "cluster_port": bus, "repl_diskless_sync_delay": 0}
        node = self._stack.enter_context(RedisServer(tcp=True, **options))
        self.call(node, "SET-CONFIG-EPOCH", len(self.nodes) + 1)
        for other in self.nodes:
            self.call(other, "MEET", "127.0.0.1", node.port, bus)
        self.nodes.append(node)
        return node

    def _is_ready(self, node):
        return "cluster_state:ok" in self.call(node, "INFO")
