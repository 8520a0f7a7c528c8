"""Do real agent runs go through the tools, and does their boilerplate bury their findings?

docs/evidence.md has the method.
"""

import json
import re
from collections import Counter, defaultdict
from statistics import fmean

from benchmarks import evidence, report
from benchmarks.evidence_baselines import VectorSearch
from benchmarks.timing import data_folder
from tracefield import FieldConfig
from tracefield.core import checks
from tracefield.embedding import encoder_for
from tracefield.tools.briefing import DEFAULT_TOKENS
from tracefield.tools.wording import count_tokens

TOP_K = 5
QUESTION_CHARACTERS = 300
ARMS = {
    "vector search": evidence.GREEN,
    "classic field": evidence.ORANGE,
    "default field": evidence.BLUE,
    "default field, boilerplate removed": evidence.GREY,
}
_ID = re.compile(r"(?:^| as )\[([0-9a-f]{16})\]", re.MULTILINE)


def boilerplate_in(messages):
    """Texts that come twice, and texts whose first line opens three or more of the messages."""
    texts = Counter(message["text"] for message in messages)
    openings = Counter(text.partition("\n")[0] for text in texts.elements())
    return {text for text in texts if texts[text] > 1 or openings[text.partition("\n")[0]] > 2}


def probes_for(messages, boilerplate):
    """(kind, question, the finding that should be among its hits)"""
    findings = [message["text"] for message in messages if message["text"] not in boilerplate]
    for before, finding in zip([None, *findings], findings, strict=False):
        words = finding.split()
        middle = max(0, len(words) // 2 - 6)
        yield "twelve words of it", " ".join(words[middle : middle + 12]), finding
        if before:
            yield "the finding before it", before[:QUESTION_CHARACTERS], finding


class ThroughTools:
    """Before it speaks, each agent claims its turn and asks about the last thing said."""

    def __init__(self, client, goal, messages, config, tally):
        self.mission, self._tally = client.start(goal, field=config, auto_tick=False), tally
        self._texts, last = {}, goal
        for turn, message in enumerate(messages):
            agent, resource = message["agent"], f"turn {turn}"
            self._call(agent, "claim_acquire", resource=resource)
            self._call(agent, "field_query", text=last[:QUESTION_CHARACTERS])
            saved = self._call(agent, "field_inject", text=message["text"])
            self._call(agent, "claim_finish", resource=resource)
            self.mission.medium.tick()
            last = self._texts[_ID.search(saved)[1]] = message["text"]

    def ask(self, question):
        result = self._call("reader", "field_query", text=question, top_k=TOP_K)
        return [self._texts.get(id) for id in _ID.findall(result)]

    def _call(self, agent, name, **arguments):
        self._tally["tool calls"] += 1
        call_id = f"call_{self._tally['tool calls']}"
        result = self.mission.tools(agent).call(name, json.dumps(arguments), call_id)
        self._tally["errors"] += result.is_error
        self._tally["results over budget"] += count_tokens(result) > DEFAULT_TOKENS
        return result


def vector_search(encoder, goal, messages):
    port = VectorSearch(encoder)
    context = port.create_context(goal)
    for text in (goal, *(message["text"] for message in messages)):
        port.inject(context, text)
    return lambda question: [hit.text for hit in port.query(context, question, top_k=TOP_K)]


def main():
    folder, model = data_folder(__doc__), evidence.RememberingModel()
    tally, found = Counter(), defaultdict(lambda: defaultdict(list))
    with evidence.redis_and_client(model) as (_, client):
        for path in sorted((folder / "agent-runs").glob("*.json")):
            run = json.loads(path.read_bytes())
            goal, messages = run["goal"], run["messages"]
            for message in messages:
                message["text"] = checks.text("a message", message["text"])
            boilerplate = boilerplate_in(messages)
            findings = [message for message in messages if message["text"] not in boilerplate]
            whole = ThroughTools(client, goal, messages, FieldConfig(), tally)
            arms = [
                vector_search(encoder_for(model), goal, messages),
                ThroughTools(client, goal, messages, FieldConfig.classic(), Counter()).ask,
                whole.ask,
                ThroughTools(client, goal, findings, FieldConfig(), Counter()).ask,
            ]
            for kind, question, finding in probes_for(messages, boilerplate):
                for arm, ask in zip(ARMS, arms, strict=True):
                    found[kind][arm].append(100 * (finding in ask(question)))
            whole.mission.complete()
            tally.update(runs=1, messages=len(messages), boilerplate=len(messages) - len(findings))
            tally["runs that verify"] += whole.mission.verify().ok
    report.table("runs", list(tally), [[f"{count:,}" for count in tally.values()]])
    report.table(
        "findings",
        ["asked with", "questions", *ARMS],
        [
            [kind, len(arms["default field"]), *(f"{fmean(arms[arm]):.1f}%" for arm in ARMS)]
            for kind, arms in found.items()
        ],
    )
    evidence.bar_chart(
        "runs",
        f"Findings of real agent runs that are among the top {TOP_K} hits",
        "% of findings",
        [f"asked with {kind}" for kind in found],
        [(arm, ARMS[arm], [fmean(arms[arm]) for arms in found.values()]) for arm in ARMS],
    )


if __name__ == "__main__":
    main()
