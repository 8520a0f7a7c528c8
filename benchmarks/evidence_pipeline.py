"""How much evidence reaches the last agent of a pipeline? docs/evidence.md has the method."""

import json
import math
from collections import defaultdict
from functools import partial
from statistics import fmean

import numpy as np

from benchmarks import evidence, report
from benchmarks import evidence_baselines as baselines
from benchmarks.timing import data_folder
from tracefield import FieldConfig
from tracefield.core import checks
from tracefield.embedding import encoder_for

# (agents, tokens of context)
SETTINGS = [(3, 1500), (5, 1500), (8, 1500), (5, 6000)]
ARMS = {
    "messages": evidence.GREY,
    "messages, told all questions": evidence.SKY,
    "messages, rerun for each question": evidence.PINK,
    "vector search": evidence.GREEN,
    "classic field": evidence.ORANGE,
    "default field": evidence.BLUE,
}


def run_pipeline(port, documents, questions, agents, budget, **context_options):
    """For each question, the share of its relevant documents that the last agent is shown."""
    texts = list(documents.values())
    context = port.create_context("Answer questions on what the team reads", **context_options)
    for position, text in enumerate(texts):
        port.inject(context, text, f"reader-{position * (agents - 1) // len(texts)}")
    top_k = math.ceil(budget / fmean(map(baselines.cost, texts)))
    shares = []
    for question in questions:
        hits = port.query(context, question["text"], "last", top_k)
        shown = set(baselines.within_budget([hit.text for hit in hits], budget))
        shares.append(fmean(documents[id] in shown for id in question["relevant"]))
    port.destroy_context(context)
    return shares


def measure(client, encoder, documents, questions):
    """{(agents, budget): a mean share for each of the arms}"""
    texts = list(documents.values())
    index = baselines.Cosines(encoder, texts)
    cosines = np.array([index.to(question["text"]) for question in questions]).T
    field, results = client.shared_context(), {}
    for agents, budget in SETTINGS:
        run = partial(run_pipeline, documents=documents, agents=agents, budget=budget)

        def told(columns, per_token=False, budget=budget):
            known = dict(zip(texts, cosines[:, columns], strict=True))
            summarise = partial(
                baselines.focused_summary, budget=budget, cosines=known, per_token=per_token
            )
            return baselines.MessagePassing(summarise)

        untold = baselines.MessagePassing(partial(baselines.covering_summary, budget=budget))
        shares = [
            run(untold, questions=questions),
            # Neither way to count votes is better on all data, so the baseline gets its best.
            max(
                (run(told(slice(None), way), questions=questions) for way in (False, True)), key=sum
            ),
            [run(told([n]), questions=[one])[0] for n, one in enumerate(questions)],
            run(baselines.VectorSearch(encoder), questions=questions),
            run(field, questions=questions, field=FieldConfig.classic(), auto_tick=False),
            run(field, questions=questions, auto_tick=False),
        ]
        results[agents, budget] = [100 * fmean(one) for one in shares]
    return results


def main():
    folder, model = data_folder(__doc__), evidence.RememberingModel()
    by_row = defaultdict(list)
    with evidence.redis_and_client(model) as (_, client):
        for path in sorted((folder / "retrieval").glob("*.json")):
            data = json.loads(path.read_bytes())
            # Numbered files of one source, such as locomo-26, are averaged.
            corpus = path.stem.rstrip("0123456789").rstrip("-")
            documents = {id: checks.text(id, text) for id, text in data["documents"].items()}
            results = measure(client, encoder_for(model), documents, data["questions"])
            for setting, shares in results.items():
                by_row[corpus, *setting].append(shares)
    means = {row: np.mean(files, axis=0) for row, files in by_row.items()}
    report.table(
        "pipeline",
        ["data", "agents", "tokens", *ARMS, "default ÷ messages"],
        [
            [*row, *(f"{share:.1f}%" for share in shares), f"{shares[-1] / shares[0]:.1f}"]
            for row, shares in means.items()
        ],
    )
    rows = [row for row in means if row[1] == 5]
    evidence.bar_chart(
        "pipeline",
        "Evidence that reaches the last of five agents",
        "% of relevant documents",
        [f"{corpus}\n{budget:,} tokens" for corpus, _, budget in rows],
        [(*arm, [means[row][n] for row in rows]) for n, arm in enumerate(ARMS.items())],
    )


if __name__ == "__main__":
    main()
