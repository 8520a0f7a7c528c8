"""What `verify` reports."""

from dataclasses import dataclass
from typing import Literal

ProblemKind = Literal["missing", "changed", "head", "payload", "query", "snapshot", "meta"]
_MOST_PROBLEMS = 100


@dataclass(slots=True)
class Problem:
    """Something is wrong in the events from `first` to `last`."""

    kind: ProblemKind
    first: int
    last: int
    message: str

    def __str__(self) -> str:
        alone = self.first == self.last
        where = f"event {self.first}" if alone else f"events {self.first} to {self.last}"
        return f"{where}: {self.message}"


@dataclass(frozen=True, slots=True)
class Verification:
    """`seq` and `head` are the end of the log as it was checked. `note` says what that proves."""

    ok: bool
    problems: list[Problem]
    seq: int
    head: str
    # The last event that a later event's head, or the expected head, vouches for.
    anchored_to: int
    queries_checked: int
    # Queries that were erased, or were ranked against text that has been.
    queries_unverifiable: int
    payloads_checked: int
    payloads_erased: int
    snapshots_checked: int
    # Snapshots that fail their checksum or are of another version. No reader uses them.
    snapshots_ignored: int
    note: str

    def __bool__(self) -> bool:
        return self.ok


class Problems(list[Problem]):
    """Joins a run of events with the same fault, and stops growing when the point is made."""

    @property
    def is_full(self) -> bool:
        return len(self) >= _MOST_PROBLEMS

    def add(self, kind: ProblemKind, first: int, last: int, message: str) -> None:
        if self and (self[-1].last + 1, self[-1].message) == (first, message):
            self[-1].last = last
        elif not self.is_full or all(problem.kind != kind for problem in self):
            self.append(Problem(kind, first, last, message))
