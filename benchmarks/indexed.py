"""The `indexed` backend beside `exact`: recall@10 and time a query, on each set in DATA/retrieval.

Each backend gets its own mission with the default model. The documents are injected and projected,
then the questions asked in order, so each query meets the reinforcement of the earlier ones.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np

import tracefield
from benchmarks import report
from tests.support.servers import RedisServer
from tests.support.workers import project


def measure(client, data, backend):
    """Mean recall@10, and the median milliseconds of a query."""
    id = client.start("Answer questions on the documents.", auto_tick=False).id
    field = client.open(id, backend).field
    patterns = field.inject_many(data["documents"].values(), "reader")
    pattern_of = {name: p.id for name, p in zip(data["documents"], patterns, strict=True)}
    project(client, id)
    recalls, seconds = [], []
    for question in data["questions"]:
        started = time.perf_counter()
        found = [hit.id for hit in field.query(question["text"], "asker")]
        seconds.append(time.perf_counter() - started)
        recalls.append(np.mean([pattern_of.get(name) in found for name in question["relevant"]]))
    client.delete(id)
    return np.mean(recalls), 1000 * np.median(seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    paths = sorted(parser.parse_args().data.glob("retrieval/*.json"))
    if not paths:
        parser.error("no .json file in DATA/retrieval")
    rows = []
    with RedisServer(appendfsync="always") as server, tracefield.connect(server.url) as client:
        for path in paths:
            data = json.loads(path.read_bytes())
            exact, indexed = (measure(client, data, backend) for backend in ("exact", "indexed"))
            rows.append((path.stem, f"{exact[0]:.3f}", f"{indexed[0]:.3f}", exact[1], indexed[1]))
    columns = "set", "`exact`, recall@10", "`indexed`, recall@10", "`exact`, ms", "`indexed`, ms"
    report.table("indexed", columns, rows)


if __name__ == "__main__":
    main()
