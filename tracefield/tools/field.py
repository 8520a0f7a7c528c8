"""Tools for what the team knows."""

from typing import Annotated, Any

from tracefield.client import injecting, querying
from tracefield.client.calls import Call
from tracefield.client.field import Field
from tracefield.core import checks
from tracefield.texts.names import counted
from tracefield.tools import briefing
from tracefield.tools.declaring import Binding, tool
from tracefield.tools.wording import label, most_that_fit, quoted
from tracefield.transport.steps import Steps, work


@tool(writes=True)
def field_query(
    bound: Binding,
    text: Annotated[str, "One question or topic, with the exact names and terms that matter."],
    top_k: Annotated[int, "The most hits to return."] = 5,
    include_archived: Annotated[bool, "Also search old findings that have faded."] = False,
) -> Steps[str]:
    """Search your team's shared memory. Use it before you start on something, to learn what
    other agents have found. Gives the best passages, each with its id, author and age."""
    query = yield from work(
        lambda: querying.checked(text, bound.agent_id, top_k, include_archived=include_archived),
        quick=injecting.is_short(text),
    )
    handle, key = bound.mission._handle, bound.idempotency_key
    return (yield from briefing.brief(handle, query, bound.max_tokens, key, has_tools=True))


@tool(writes=True)
def field_inject(
    bound: Binding,
    text: Annotated[str, "The finding, written so that it makes sense with no other context."],
    key: Annotated[str | None, "A short title, searched together with the text."] = None,
    strength: Annotated[float, "How sure you are: above 0, at most 1."] = 1.0,
    supersedes: Annotated[str | None, "The id of a finding that this one corrects."] = None,
) -> Steps[str]:
    """Save a finding, decision or result to your team's shared memory, where every agent can
    search for it. To correct an earlier finding, pass its id as supersedes: it is then no longer
    shown to anyone."""
    pattern = yield from Field.inject.steps(
        bound.mission.field,
        text,
        bound.agent_id,
        key,
        strength,
        supersedes=_bare(supersedes),
        idempotency_key=bound.idempotency_key,
    )
    saved = "The team knew this already, as" if pattern.deduplicated else "Saved as"
    return f"{saved} [{pattern.id}]." + (" It replaces what it supersedes." if supersedes else "")


@tool(writes=True)
def field_read(
    bound: Binding,
    id: Annotated[str, "The id of a finding, as field_query shows it in brackets."],
    offset: Annotated[int, "The character to start from."] = 0,
) -> Steps[str]:
    """Read the whole text of one finding, when field_query showed only an excerpt or had no room
    for it. A long text comes in parts."""
    id = _bare(id)
    pattern = yield from Field.get.steps(bound.mission.field, id)
    text = pattern.text
    start = checks.integer("offset", offset, 0, len(text) - 1)

    def render(length: int) -> str:
        end = start + length
        rest = f"\nFor the rest, call field_read with offset {end}." if end < len(text) else ""
        return (
            f"[{pattern.id}] by {label(pattern.agent_id)}, characters {start} to {end} of "
            f"{len(text)}. {briefing.QUOTED_DATA}\n{quoted(text[start:end])}{rest}"
        )

    length = yield from work(lambda: most_that_fit(len(text) - start, render, bound.max_tokens))
    call = Call(bound.agent_id, bound.idempotency_key, "read", id, start, length)
    yield from briefing.record_read(bound.mission._handle, call, id, start, start + length)
    return render(length)


@tool(writes=False)
def field_measure(bound: Binding) -> Steps[str]:
    """See how much is in your team's shared memory, and how settled it is."""
    measure = yield from Field.measure.steps(bound.mission.field)
    return (
        f"{counted(measure.pattern_count, 'finding')}: {measure.active:,} active, "
        f"{measure.archived:,} faded. Stability {measure.stability:.2f}, from 0 (faded or uneven) "
        f"to 1 (fresh and even); mean strength {measure.mean_strength:.2f}, organization "
        f"{measure.organization:.2f}."
    )


def _bare(id: Any) -> Any:
    """An id without the brackets in which results show it."""
    return id.removeprefix("[").removesuffix("]") if isinstance(id, str) else id
