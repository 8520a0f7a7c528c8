"""Retrieval quality: recall@10 and hit@1, for plain cosine, the classic field and the default one.

Each file in DATA/retrieval is one mission: `{"documents": {id: text}, "questions": [{"text",
"relevant": [id]}]}`. Its documents are injected, then its questions asked in order, so each query
meets the reinforcement that the earlier ones left. Files whose names differ only in a trailing
number are pooled, and each question counts once.
"""

import argparse
import json
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

import tracefield
from benchmarks import report
from tests.support.servers import RedisServer
from tracefield import FieldConfig

SETUPS = {
    "plain cosine, no reinforcement": (FieldConfig(lexical_weight=0), False),
    "classic": (FieldConfig.classic(), True),
    "default": (FieldConfig(), True),
}


def outcomes(client, data, config, reinforce):
    """(recall@10, hit@1) for each question."""
    mission = client.start("Answer questions on the documents.", field=config, auto_tick=False)
    patterns = mission.field.inject_many(data["documents"].values(), "reader")
    pattern_of = {id: pattern.id for id, pattern in zip(data["documents"], patterns, strict=True)}
    for question in data["questions"]:
        hits = mission.field.query(
            question["text"], "asker", from_agents=["reader"], reinforce=reinforce
        )
        found = [hit.id for hit in hits]
        relevant = [pattern_of.get(id) for id in question["relevant"]]
        yield np.mean([id in found for id in relevant]), bool(found) and found[0] in relevant
    client.delete(mission.id)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    folder = parser.parse_args().data
    folder = folder / "retrieval" if (folder / "retrieval").is_dir() else folder
    sets = defaultdict(list)
    for path in sorted(folder.glob("*.json")):
        sets[re.sub(r"-\d+$", "", path.stem)].append(json.loads(path.read_bytes()))
    if not sets:
        parser.error(f"no .json file in {folder}")

    rows = []
    with RedisServer() as server, tracefield.connect(server.url) as client:
        for name, setup in SETUPS.items():
            means = (
                np.mean([one for data in files for one in outcomes(client, data, *setup)], axis=0)
                for files in sets.values()
            )
            rows.append([name, *(f"{recall:.3f}, {hit:.3f}" for recall, hit in means)])
    report.table("retrieval", ("recall@10, hit@1", *sets), rows)


if __name__ == "__main__":
    main()
