"""Stores a mission in the current format, for later versions to be tested against.

Run `python -m tests.audit.freeze` once for each new format. It never replaces a stored mission.
"""

import json
import time
from pathlib import Path
from unittest import mock

import tracefield
from tests.support.embedders import WordEmbedder
from tests.support.missions import act_out
from tests.support.servers import RedisServer
from tracefield.core.events import FORMAT


def freeze(folder):
    with RedisServer() as server, tracefield.connect(server.url, WordEmbedder()) as client:
        mission = act_out(client.start("Review the shop", id="stored", tick_seconds=1))
        time.sleep(1)  # For a scheduled tick.
        mission.tools("writer")["field_read"](mission.field.patterns()[0].id)
        with mock.patch("tracefield.log.replica.SNAPSHOT_EFFORT", 1):
            mission.replay(20)
        mission.complete()
        folder.mkdir(parents=True)
        export = mission.export(folder / "mission.tracefield")
        digests = [mission.replay(seq).digest() for seq in range(1, export.seq + 1)]
        write(folder / "expected.json", {"head": export.head, "digests": digests})
        write(folder / "redis.json", list(commands(server.redis())))


def commands(connection):
    """The commands that make every key again, with bytes as Latin-1."""
    for key in sorted(connection.keys()):
        match connection.type(key):
            case b"hash":
                listed = [[b"HSET", key, *pair] for pair in connection.hgetall(key).items()]
            case b"set":
                listed = [[b"SADD", key, member] for member in connection.smembers(key)]
            case b"stream":
                listed = [
                    [b"XADD", key, id, b"e", entry[b"e"]] for id, entry in connection.xrange(key)
                ]
        yield from ([word.decode("latin-1") for word in command] for command in listed)


def write(path, value):
    path.write_text(json.dumps(value, indent=0) + "\n")


if __name__ == "__main__":
    freeze(Path(__file__).with_name("stored") / f"format_{FORMAT}")
