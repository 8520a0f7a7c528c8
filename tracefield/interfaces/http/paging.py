"""Long lists, a page at a time."""

import dataclasses
import typing
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Generic, TypeVar

from starlette.datastructures import URL

from tracefield.core import checks, limits
from tracefield.interfaces.http.endpoints import Argument, Endpoint, Visit

T = TypeVar("T")
DEFAULT_ITEMS = 100


@dataclass(slots=True)
class Page(Generic[T]):
    """`next` is the path and query of the following page, or null on the last."""

    items: list[T]
    next: str | None


def paged(whole: Endpoint, place_of: Callable[[Any], object] = attrgetter("seq")) -> Endpoint:
    """An endpoint that gives a list, made to page by its own `after` or `offset` if it has one.

    `place_of` an item is the `after` that gives the items which follow it.
    """
    own = whole.signature.arguments
    added = {"limit": Argument(int, DEFAULT_ITEMS)}
    if "after" not in own:
        added["offset"] = Argument(int, 0)
    moves = "as_of" in own and "after" not in own

    async def fetch(visit: Visit, offset: int, count: int, arguments: dict[str, Any]) -> Any:
        if "limit" in own:
            return await whole.run(visit, limit=count, **arguments)
        unpaged = {name: value for name, value in arguments.items() if name != "offset"}
        return (await whole.run(visit, **unpaged))[offset : offset + count]

    async def run(visit: Visit, limit: int = DEFAULT_ITEMS, **arguments: Any) -> Page[Any]:
        limit = checks.integer("limit", limit, 1, limits.PAGE_ITEMS)
        offset = checks.integer("offset", arguments.get("offset", 0), 0)
        # Writes move the items that an offset counts, so all pages must be of one moment.
        is_live = moves and arguments.keys().isdisjoint(("as_of", "as_of_time"))
        seq = await visit.opened.lookout.last_seq() if is_live else None
        # One more than is given shows whether there is a further page.
        items = await fetch(visit, offset, limit + 1, arguments)
        if len(items) <= limit:
            return Page(items, None)
        if "after" in own:
            side = "before" if arguments.get("newest_first") else "after"
            cursor = {side: place_of(items[limit - 1])}
        else:
            cursor = {"offset": offset + limit}
        if seq is not None:
            if seq != await visit.opened.lookout.last_seq():
                items = await fetch(visit, offset, limit, arguments | {"as_of": seq})
            cursor["as_of"] = seq
        following = URL(scope=visit.request.scope).include_query_params(**cursor)
        return Page(items[:limit], f"{following.path}?{following.query}")

    (item,) = typing.get_args(whole.signature.result)
    page: Any = Page
    signature = dataclasses.replace(whole.signature, arguments=own | added, result=page[item])
    return dataclasses.replace(whole, signature=signature, run=run)
