"""Filling a field in bulk, from files or from an earlier mission.

Both leave out what the field has had already, so they are harmless to repeat after an
interruption, and a repeat never undoes a retraction or an erasure.
"""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from tracefield.client import injecting
from tracefield.client.calls import ANONYMOUS, Call
from tracefield.client.handles import LogHandle
from tracefield.client.injecting import Injection
from tracefield.client.patterns import Entry
from tracefield.core import checks
from tracefield.core.errors import InvalidInput
from tracefield.core.events import Injected, pattern_number
from tracefield.core.field import GOAL_ROW
from tracefield.core.forks import fork_guard
from tracefield.core.payloads import PatternPayload, PayloadRef
from tracefield.core.state import State
from tracefield.transport.modes import Bound, Mode, operation
from tracefield.transport.steps import Steps, work

if TYPE_CHECKING:
    from tracefield.client.past import Recorded

Progress = Callable[[int, int], None]
StrPath = str | os.PathLike[str]


@dataclass(frozen=True, slots=True)
class Seeded:
    """`known` counts the texts that the field had already. `skipped` says what was not read."""

    injected: int
    known: int
    skipped: list[str]


class Seeding(Bound[Mode]):
    _handle: LogHandle

    @operation
    def inject_files(
        self,
        paths: StrPath | Iterable[StrPath],
        agent_id: str = ANONYMOUS,
        strength: float = 1.0,
        tags: Iterable[str] = (),
        *,
        encoding: str | None = None,
        progress: Progress | None = None,
    ) -> Steps[Seeded]:
        """Inject text and Markdown files, folders of them, and JSON Lines.

        Everything is read and checked first. `progress(done, total)` counts the new texts.
        """
        defaults = injecting.checked_defaults(agent_id, strength, tags)
        paths = checks.drawn("paths", paths)

        def read() -> tuple[list[Injection], list[str]]:
            with fork_guard:
                from tracefield.texts import read_texts

            texts, injections = read_texts(paths, encoding=encoding), []
            for text in texts:
                entry = Entry(
                    text.text, text.key, text.tags, text.strength, text.agent_id, text.origin
                )
                injections.append(injecting.checked_at(text.place, entry, *defaults))
            return injections, texts.skipped

        injections, skipped = yield from work(read)
        injected = yield from self._inject_new(injections, progress)
        return Seeded(injected, len(injections) - injected, skipped)

    @operation
    def seed(
        self,
        source: "Recorded[Any]",
        tags: Iterable[str] = (),
        *,
        progress: Progress | None = None,
    ) -> Steps[Seeded]:
        """Inject the live patterns of another mission, a replay or a loaded export, less its goal.

        Each keeps its author, key, tags and injected strength, starts fresh, and has the `origin`
        "mission/pattern". Vectors are copied if both missions have the same embedder.
        """
        handle, extra_tags = getattr(source, "_handle", None), checks.names("tags", tags)
        if not isinstance(handle, LogHandle):
            raise InvalidInput(
                "source must be a mission, a replay or what tracefield.load gives, "
                f"not {checks.shown(source)}"
            )
        listing = partial(_live_patterns, handle.source.mission_id, extra_tags)
        patterns = yield from handle.read(listing, slow=True)
        payloads = yield from handle.payloads([ref for _, ref in patterns])
        ours, theirs = self._handle.models, handle.models
        same_model = (ours.name, ours.dim) == (theirs.name, theirs.dim)
        injections = [
            Injection(payload.key, payload.text, event, payload if same_model else None)
            for (event, _), payload in zip(patterns, payloads, strict=True)
            if isinstance(payload, PatternPayload)
        ]
        injected = yield from self._inject_new(injections, progress)
        erased = len(patterns) - len(injections)
        skipped = [f"Skipped the patterns erased since: {erased:,}."] if erased else []
        return Seeded(injected, len(injections) - injected, skipped)

    def _inject_new(self, injections: list[Injection], progress: Progress | None) -> Steps[int]:
        new = yield from self._handle.read(partial(_new_among, injections), slow=True)
        done = 0
        for batch in injecting.batches(new):
            if progress is not None:
                progress(done, len(new))
            yield from injecting.inject(self._handle, Call(None, None), batch, [])
            done += len(batch)
        if progress is not None:
            progress(done, len(new))
        return done


def _new_among(injections: list[Injection], state: State) -> list[Injection]:
    """Those that add a pattern, or a contributor or a tag to a live one."""
    field, new = state.field, {}
    for injection in injections:
        event = injection.event
        if (row := field.rows.get(pattern_number(event.content_hash))) is not None:
            pattern = field.patterns[row]
            has_all = event.agent_id in pattern.contributors and {*event.tags} <= {*pattern.tags}
            if has_all or not field.source[row]:
                continue
        new[event.content_hash, event.agent_id, frozenset(event.tags)] = injection
    return list(new.values())


def _live_patterns(
    mission_id: str, extra_tags: list[str], state: State
) -> list[tuple[Injected, PayloadRef]]:
    field, found = state.field, []
    for row, pattern in enumerate(field.patterns):
        if row != GOAL_ROW and field.source[row] and field.injected_strength[row]:
            event = Injected(
                pattern.contributors[0],
                pattern.content_hash,
                field.injected_strength.item(row),
                list(dict.fromkeys([*pattern.tags, *extra_tags])),
                [],
                f"{mission_id}/{pattern.content_hash.hex()[:16]}",
            )
            found.append((event, pattern.payloads[-1]))
    return found
