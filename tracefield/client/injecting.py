"""From texts to inject events. Everything is checked and embedded before the first append."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from tracefield.client.calls import Call
from tracefield.client.handles import Draft, LogHandle
from tracefield.client.patterns import Entry, Pattern, find_pattern
from tracefield.core import checks
from tracefield.core.arrays import to_bytes
from tracefield.core.errors import Conflict, InvalidInput, MissionClosed, TracefieldError
from tracefield.core.events import Injected, pattern_number
from tracefield.core.outcome import Outcome
from tracefield.core.payloads import PatternPayload, content_of
from tracefield.core.state import State
from tracefield.core.terms import terms_of
from tracefield.embedding import Encoder
from tracefield.log.stream import IS_COMPLETE
from tracefield.transport.steps import Steps, work

# One append holds at most this much, so that it never keeps Redis from other agents for long.
_BATCH_TEXTS = 256
_BATCH_CHARACTERS = 2**20
_QUICK_CHARACTERS = 2**15


@dataclass(slots=True)
class Injection:
    key: str | None
    text: str
    event: Injected
    # Its passages and vectors, if another mission has made them already.
    payload: PatternPayload | None = None


def checked_defaults(
    agent_id: str, strength: float, tags: Iterable[str]
) -> tuple[str, float, list[str]]:
    """What a call gives each of its entries."""
    return checks.name("agent_id", agent_id), check_strength(strength), checks.names("tags", tags)


def checked_at(place: str, entry: Entry, *defaults: Any) -> Injection:
    """As `checked`, for one entry of many: an error says which."""
    try:
        return checked(entry, *defaults)
    except InvalidInput as error:
        raise type(error)(f"{place}: {error}") from None


def checked(entry: Entry, agent_id: str, strength: float, tags: list[str]) -> Injection:
    """`agent_id`, `strength` and `tags` are the call's, and have been checked."""
    text = checks.text("text", entry.text)
    key = None if entry.key is None else checks.name("key", entry.key)
    own_tags = checks.names("tags", entry.tags)
    event = Injected(
        agent_id if entry.agent_id is None else checks.name("agent_id", entry.agent_id),
        hashlib.sha256(content_of(key, text).encode()).digest(),
        strength if entry.strength is None else check_strength(entry.strength),
        checks.names("tags", tags + own_tags) if own_tags else tags,
        [],
        None if entry.origin is None else checks.name("origin", entry.origin),
    )
    return Injection(key, text, event)


def check_strength(strength: float) -> float:
    return checks.number("strength", strength, 0, 1, above=True)


def is_short(text: object) -> bool:
    """Whether checking `text` is quick enough for an event loop."""
    return not isinstance(text, str) or len(text) < _QUICK_CHARACTERS


def embed(encoder: Encoder, injections: Sequence[Injection]) -> list[PatternPayload]:
    contents = [content_of(injection.key, injection.text) for injection in injections]
    spans = [encoder.passages(content) for content in contents]
    passages = [
        [content[start:end] for start, end in cuts]
        for content, cuts in zip(contents, spans, strict=True)
    ]
    vectors = encoder.vectors([passage for own in passages for passage in own])
    payloads, first = [], 0
    for injection, cuts, own in zip(injections, spans, passages, strict=True):
        own_vectors, first = to_bytes(vectors[first : first + len(own)]), first + len(own)
        terms = [terms_of(passage) for passage in own]
        payloads.append(PatternPayload(injection.key, injection.text, cuts, own_vectors, terms))
    return payloads


def inject(
    handle: LogHandle, call: Call, injections: list[Injection], supersedes: list[str]
) -> Steps[list[Pattern]]:
    def unstored(state: State) -> list[Injection]:
        if state.completed and not call.is_keyed:
            raise MissionClosed(f"{handle.name} {IS_COMPLETE}")
        field = state.field
        if supersedes:
            injections[0].event.supersedes = [
                find_pattern(field, id, handle.name) for id in supersedes
            ]
        first_of_each: dict[bytes, Injection] = {}
        for injection in injections:
            row = field.rows.get(pattern_number(injection.event.content_hash))
            if row is None or not field.patterns[row].payloads:
                first_of_each.setdefault(injection.event.content_hash, injection)
        return list(first_of_each.values())

    yield from handle.catch_up()
    new = yield from handle.view(unstored, slow=len(injections) > _BATCH_TEXTS)
    payloads = yield from _embedded(handle, new)
    patterns: list[Pattern] = []
    try:
        for number, batch in enumerate(batches(injections)):
            patterns += yield from _append(handle, call, 2 * number, batch, payloads)
    except TracefieldError as error:
        if patterns:
            stored = f"the first {len(patterns):,} of {len(injections):,} texts were stored"
            error.args = (f"{stored}, and then: {error}",)
        raise
    return patterns


def _embedded(handle: LogHandle, injections: list[Injection]) -> Steps[dict[bytes, PatternPayload]]:
    def run(batch: list[Injection]) -> list[PatternPayload]:
        return embed(handle.models.encoder(), batch)

    payloads = {one.event.content_hash: one.payload for one in injections if one.payload}
    for batch in batches([one for one in injections if not one.payload]):
        brief = len(batch) == 1 and handle.models.is_brief(content_of(batch[0].key, batch[0].text))
        embedded = yield from work(partial(run, batch), brief=brief)
        for injection, payload in zip(batch, embedded, strict=True):
            payloads[injection.event.content_hash] = payload
    return payloads


def _append(
    handle: LogHandle,
    call: Call,
    part: int,
    batch: list[Injection],
    payloads: dict[bytes, PatternPayload],
) -> Steps[list[Pattern]]:
    """Each payload goes with the first inject of its content, and the others go without."""
    drafts: list[Draft] = [
        (injection.event, payloads.pop(injection.event.content_hash, None)) for injection in batch
    ]
    slow = len(batch) > 16 or not is_short(batch[0].text)
    receipt = yield from handle.write(call, drafts, part=part, slow=slow)
    seqs = range(receipt.seq, receipt.seq + len(batch))
    outcomes = yield from handle.view(lambda state: [state.outcome(seq) for seq in seqs])
    refused = [one for one, got in zip(batch, outcomes, strict=True) if got is Outcome.REFUSED]
    resent: Iterator[Pattern] = iter(())
    if refused:
        if part % 2:
            raise Conflict(
                f"the text {checks.shown(refused[0].text)} has the id of another pattern in "
                f"{handle.name}; change it slightly"
            )
        # The stored copy that these relied on was erased in the meantime.
        whole = yield from _embedded(handle, refused)
        resent = iter((yield from _append(handle, call, part + 1, refused, whole)))
    return [
        next(resent) if outcome is Outcome.REFUSED else _pattern(injection, seq, outcome)
        for injection, seq, outcome in zip(batch, seqs, outcomes, strict=True)
    ]


def _pattern(injection: Injection, seq: int, outcome: Outcome) -> Pattern:
    content_hash = injection.event.content_hash.hex()
    return Pattern(content_hash[:16], content_hash, seq, outcome is Outcome.DEDUPLICATED)


def batches(injections: list[Injection]) -> Iterator[list[Injection]]:
    """Cut by the texts alone, so that a repeated call is cut in the same places."""
    batch: list[Injection] = []
    characters = 0
    for injection in injections:
        batch.append(injection)
        characters += len(injection.text)
        if len(batch) == _BATCH_TEXTS or characters >= _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch
