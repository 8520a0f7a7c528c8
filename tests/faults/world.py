"""A seeded world in which many processes share one real Redis, a request at a time.

Every operation is a generator of requests, so one thread can interleave them all, and decide what
becomes of each command. Redis's clock is the world's: each script is given the time as an argument.
"""

import gc
from dataclasses import dataclass, field

import redis

from tracefield.transport.links import NotSent
from tracefield.transport.scripts import Script
from tracefield.transport.steps import Command, Work

_CLOCK = b"local NOW = tonumber(table.remove(ARGV))\n"
_SECONDS_AND_MICROSECONDS = b"({math.floor(NOW / 1000000), NOW % 1000000})"


class ClockedScripts:
    """`edit` changes each script's source further, to show that a broken one is noticed."""

    def __init__(self, edit=lambda source: source):
        self._edit, self._loaded = edit, {}

    def send(self, command, now):
        if command.arguments[0] not in (b"EVALSHA", b"EVALSHA_RO"):
            return command.link.send(command)
        _, sha, *arguments = command.arguments
        if sha not in self._loaded:
            (script, *_) = (s for s in gc.get_objects() if type(s) is Script and s.sha == sha)
            shebang, _, body = self._edit(script.source).partition(b"\n")
            body = body.replace(b"redis.call('TIME')", _SECONDS_AND_MICROSECONDS)
            loading = Command(command.link, (b"SCRIPT", b"LOAD", shebang + b"\n" + _CLOCK + body))
            self._loaded[sha] = command.link.send(loading)
        return command.link.send(
            Command(command.link, (b"EVALSHA", self._loaded[sha], *arguments, now))
        )


@dataclass
class Thread:
    steps: object
    request: object = None
    wakes_at: float = 0.0


@dataclass
class Process:
    """`start` makes its threads' generators, at first and after each crash."""

    start: object
    threads: list = field(default_factory=list)


class World:
    def __init__(self, draw, scripts):
        self.draw, self._scripts = draw, scripts
        self.now = self.latest = 1_800_000_000_000_000
        self.elapsed = 0.0
        self.faults = dict.fromkeys(
            ("dropped", "refused", "late", "outage", "crash", "backwards"), 0
        )
        self._trouble = draw.choice([0.3, 1, 3])
        self._down_until = 0.0
        self._late = []

    def run(self, processes, turns):
        for process in processes:
            self._restart(process)
        for _ in range(turns):
            self._pass_time(processes)
            if self._happens("crash", 0.003):
                self._restart(self.draw.choice(processes))
            if self._late and self.draw.random() < 0.1:
                self._deliver_late()
            ready = [t for p in processes for t in p.threads if t.wakes_at <= self.elapsed]
            self._advance(self.draw.choice(ready or processes[0].threads))
        while self._late:
            self._deliver_late()

    def monotonic(self):
        return 1 + self.elapsed

    def perform(self, request):
        """Carry out a request with no fault."""
        if isinstance(request, Command):
            return self._scripts.send(request, self.now)
        return request() if isinstance(request, Work) else None

    def _restart(self, process):
        for thread in process.threads:
            thread.steps.close()
        process.threads = [Thread(steps, next(steps)) for steps in process.start()]

    def _advance(self, thread):
        """Run a thread up to and through one command or pause."""
        while True:
            request = thread.request
            if not isinstance(request, Command | Work):
                thread.wakes_at = self.elapsed + request.seconds
            try:
                reply = (
                    self._send(request) if isinstance(request, Command) else self.perform(request)
                )
            except Exception as error:
                thread.request = thread.steps.throw(error)
            else:
                thread.request = thread.steps.send(reply)
            if not isinstance(request, Work) or self.draw.random() < 0.3:
                return

    def _send(self, command):
        if self._happens("outage", 0.001):
            self._down_until = self.elapsed + self.draw.choice([0.3, 1.5])
        if self.elapsed < self._down_until or self._happens("refused", 0.02):
            raise NotSent from redis.ConnectionError("refused")
        if self._happens("late", 0.01):
            self._late.append(Command(command.link, command.arguments))
            raise redis.TimeoutError("no reply yet")
        reply = self.perform(command)
        if self._happens("dropped", 0.03):
            raise redis.ConnectionError("reply dropped")
        return reply

    def _deliver_late(self):
        self.perform(self._late.pop(self.draw.randrange(len(self._late))))

    def _pass_time(self, processes):
        waking = min(thread.wakes_at for process in processes for thread in process.threads)
        seconds = max(self.draw.expovariate(200), waking - self.elapsed)
        self.elapsed += seconds
        self.now += round(seconds * 1e6)
        if self._happens("backwards", 0.003):
            self.now -= round(self.draw.choice([0.01, 0.3, 2]) * 1e6)
        self.latest = max(self.latest, self.now)

    def _happens(self, fault, chance):
        happens = self.draw.random() < chance * self._trouble
        self.faults[fault] += happens
        return happens
