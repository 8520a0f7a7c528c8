"""Long lists, a page at a time."""

import dataclasses
import typing
from dataclasses import dataclass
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


def paged(whole: Endpoint) -> Endpoint:
    """An endpoint that gives a list, made to page by its own `after` or `offset` if it has one."""
    own = whole.signature.arguments
    added = {"limit": Argument(int, DEFAULT_ITEMS)}
    if "after" not in own:
        added["offset"] = Argument(int, 0)

    async def run(visit: Visit, limit: int = DEFAULT_ITEMS, **arguments: Any) -> Page[Any]:
        limit = checks.integer("limit", limit, 1, limits.PAGE_ITEMS)
        offset = checks.integer("offset", arguments.get("offset", 0), 0)
        # One more than is given shows whether there is a further page.
        if "limit" in own:
            items = await whole.run(visit, limit=limit + 1, **arguments)
        else:
            arguments.pop("offset", None)
            items = (await whole.run(visit, **arguments))[offset : offset + limit + 1]
        if len(items) <= limit:
            return Page(items, None)
        if "after" in own:
            cursor = {"before" if arguments.get("newest_first") else "after": items[limit - 1].seq}
        else:
            cursor = {"offset": offset + limit}
        following = URL(scope=visit.request.scope).include_query_params(**cursor)
        return Page(items[:limit], f"{following.path}?{following.query}")

    (item,) = typing.get_args(whole.signature.result)
    page: Any = Page
    signature = dataclasses.replace(whole.signature, arguments=own | added, result=page[item])
    return dataclasses.replace(whole, signature=signature, run=run)
