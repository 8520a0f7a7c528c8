"""One agent of the demo, in its own process. It knows the others only through the mission."""

import json
import os
import sys
from pathlib import Path

import tracefield
from tracefield import Entry, Mission, Sync, TraceType
from tracefield.demo.inspection import inspect_module

_FINDINGS_PER_MODULE = 6


def review(mission: Mission[Sync], agent_id: str, folder: Path) -> None:
    """Claim modules until none is free, and report each on standard output."""
    field, medium = mission.field, mission.medium
    while claim := mission.claims.acquire_next(agent_id):
        module = claim.resource
        findings = inspect_module(folder / module)[:_FINDINGS_PER_MODULE]
        if findings:
            gravest = findings[0]
            alike = field.query(gravest.text, agent_id, top_k=3, tags=[gravest.topic])
            field.inject_many(
                (Entry(found.text, module, [found.topic], found.severity) for found in findings),
                agent_id,
            )
            # Trouble spreads along imports, so the neighbours of this module become attractive.
            medium.deposit(module, agent_id, sum(found.severity for found in findings))
            if alike:
                belief = f"Like {alike[0].key}, this has a problem of the kind: {gravest.topic}."
                stake = alike[0].similarity
                medium.deposit(
                    module,
                    agent_id,
                    1,
                    TraceType.BELIEF,
                    proposition=belief,
                    confidence_stake=stake,
                )
        claim.finish(evidence=f"Findings: {len(findings)}.")
        medium.tick()
        # One write a line, since the agents share one pipe.
        os.write(sys.stdout.fileno(), f"{json.dumps([agent_id, len(findings)])}\n".encode())


if __name__ == "__main__":
    mission_id, agent, source_folder = sys.argv[1:]
    try:
        with tracefield.connect() as client:
            review(client.open(mission_id), agent, Path(source_folder))
    except tracefield.TracefieldError as error:
        sys.exit(f"{agent}: {error}")
    except (KeyboardInterrupt, BrokenPipeError):
        sys.exit(130)
