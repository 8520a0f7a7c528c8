"""Agents, projectors, schedulers and an auditor in a `World`, and what must hold afterwards.

`python -m tests.faults.simulation 0 1000` runs those seeds, and `... 17 18` replays seed 17.
"""

import contextlib
import itertools
import random
import sys
from collections import Counter
from functools import partial
from unittest import mock

import tracefield
from tests.faults.ledger import Ledger
from tests.faults.world import ClockedScripts, Process, World
from tests.support.activity import WORDS, assert_shows_the_fold
from tests.support.embedders import WordEmbedder
from tests.support.servers import RedisServer
from tracefield import ClaimLost, Unavailable
from tracefield.projections.projector import Projector
from tracefield.transport.modes import Sync
from tracefield.transport.steps import Pause

NODES = [f"n{number}" for number in range(8)]
TICK_SECONDS = 0.2


def steps_of(method, *arguments, **options):
    """The generator behind a call of a bound operation."""
    return method.__wrapped__(*arguments, **options)


def patiently(make_steps):
    """Repeat a call until Redis answers, as the error says to."""
    while True:
        try:
            return (yield from make_steps())
        except Unavailable:
            yield Pause(0.05)


class Simulation:
    def __init__(self, client, world):
        self.client, self.world, self.draw, self.ledger = client, world, world.draw, Ledger()
        self.mission = client.start("the goal", id="m", tick_seconds=TICK_SECONDS)
        self.mission.medium.add_edges(itertools.pairwise(NODES))
        self.handles = {}
        self._marks = itertools.count(3)
        self._unanswered = {}  # By agent. After a crash, it makes that call again.
        self._erasable = []

    def run(self, turns):
        teams = [Process(partial(self._team, name)) for name in "abc"]
        workers = [Process(lambda: [self._projector(), self._scheduler()]) for _ in range(2)]
        self.world.run([*teams, *workers, Process(lambda: [self._auditor()])], turns)

    def check(self):
        mission, world = self.mission, self.world
        # Claims are listed as of now, so every reader must be given the same now.
        world.now = world.latest = world.latest + 1_000_000
        mission._mode.run(mission._handle.stream.tick())
        digest = self.ledger.check(mission)
        assert {handle.digest() for handle in self.handles.values()} == {digest}, "live ≠ replay"
        assert not (problems := mission.verify().problems), problems
        mission._mode.run(Projector(mission._handle.stream).catch_up())
        assert_shows_the_fold(self.client.projection("m"), mission)
        ticks = [
            tick.data["units"] for tick in mission.events(kind="tick") if tick.data["scheduled"]
        ]
        due = (world.latest - round(mission.events(limit=1)[0].at * 1e6)) // round(
            TICK_SECONDS * 1e6
        )
        assert sum(ticks) == due, "a unit of time passed twice, or not at all"

    def _team(self, name):
        """Two agents that share a handle, as threads do."""
        handle = self.handles[name] = self.client.open("m", "indexed" if name == "c" else "exact")
        return [self._agent(handle, f"{name}{number}") for number in range(2)]

    def _agent(self, mission, agent):
        while True:
            yield Pause(0.0)
            if agent not in self._unanswered or self.draw.random() < 0.2:
                jobs = [self._inject] * 3 + [self._query, self._deposit, self._claim] * 2
                job = self.draw.choice([*jobs, self._tick, self._remove])
                self._unanswered[agent] = job, next(self._marks)
            job, mark = self._unanswered[agent]
            yield from patiently(partial(job, mission, agent, mark))
            del self._unanswered[agent]

    def _inject(self, mission, agent, mark):
        text = " ".join(random.Random(mark).sample(WORDS[:6], 2))
        inject = mission.field.inject
        pattern = yield from steps_of(
            inject, text, agent, tags=[str(mark)], idempotency_key=str(mark)
        )
        self.ledger.writes[mark] = pattern.seq
        self._erasable.append(pattern.id)

    def _query(self, mission, agent, mark):
        text = WORDS[mark % 6]
        hits = yield from steps_of(
            mission.field.query, text, agent, mark, idempotency_key=str(mark)
        )
        self.ledger.writes[mark] = hits.seq

    def _deposit(self, mission, agent, mark):
        options = {"deadline": 20.0 if mark % 4 == 0 else None, "idempotency_key": str(mark)}
        trace = yield from steps_of(
            mission.medium.deposit, NODES[mark % 8], agent, mark / 1000, **options
        )
        self.ledger.writes[mark] = trace.seq

    def _tick(self, mission, agent, mark):
        yield from steps_of(mission.medium.tick, mark / 1000, idempotency_key=str(mark))
        self.ledger.writes[mark] = None

    def _remove(self, mission, agent, mark):
        if self._erasable:
            remove = mission.field.erase if mark % 3 == 0 else mission.field.retract
            yield from steps_of(remove, self.draw.choice(self._erasable), agent)

    def _claim(self, mission, agent, mark):
        claims, leases, draw = mission.claims, self.ledger.leases, random.Random(mark)
        acquire = partial(steps_of, claims.acquire_next)
        if draw.random() < 0.6:
            acquire = partial(steps_of, claims.acquire, draw.choice([*NODES[:2], "task"]))
        claim = yield from acquire(agent, ttl=draw.choice([0.05, 0.5]), idempotency_key=str(mark))
        if claim is None:
            return
        leases.setdefault(claim.token, (claim.resource, claim.expires_at))
        with contextlib.suppress(ClaimLost):
            if draw.random() < 0.4:
                ends = yield from steps_of(claim.renew, 0.6, idempotency_key=f"{mark} renew")
                leases[claim.token] = claim.resource, ends
            if (roll := draw.random()) < 0.15:
                seq = yield from steps_of(claim.finish, "done", idempotency_key=f"{mark} finish")
                self.ledger.finishes.append((claim.resource, seq))
            elif roll < 0.6:
                yield from steps_of(claim.release, idempotency_key=f"{mark} release")

    def _projector(self):
        projector = Projector(self.mission._handle.stream, vector_sets=True)
        while True:
            yield Pause(0.05)
            yield from patiently(projector.step)

    def _scheduler(self):
        while True:
            yield Pause(0.15)
            yield from patiently(self.mission._handle.stream.tick)

    def _auditor(self):
        """A log that is being written to and erased from must verify at every moment."""
        auditor = self.client.open("m")

        def audits():
            while True:
                yield Pause(0.5)
                report = yield from patiently(partial(steps_of, auditor.verify))
                assert not report.problems, report.problems

        return audits()


def simulate(url, seed, scripts, turns=900):
    """Returns the log's head, and how many events and faults there were."""
    draw = random.Random(seed)
    world = World(draw, scripts)
    with (
        mock.patch.object(Sync, "perform", lambda _, request: world.perform(request)),
        mock.patch("time.monotonic", world.monotonic),
        mock.patch("os.urandom", draw.randbytes),
        mock.patch("tracefield.log.replica.SNAPSHOT_EFFORT", 12),
        tracefield.connect(url, WordEmbedder(), patience_seconds=1) as client,
    ):
        try:
            simulation = Simulation(client, world)
            simulation.run(turns)
            simulation.check()
            mission = simulation.mission
            return mission.head(), Counter(world.faults, events=mission.seq)
        except Exception as error:
            error.add_note(f"replay with: python -m tests.faults.simulation {seed} {seed + 1}")
            raise
        finally:
            client.delete("m")


if __name__ == "__main__":
    seeds, totals, clocked = range(*map(int, sys.argv[1:])), Counter(), ClockedScripts()
    with RedisServer(appendonly="no") as server:
        for each in seeds:
            totals += simulate(server.url, each, clocked)[1]
    print(f"{len(seeds)} seeds passed: {dict(totals)}")
