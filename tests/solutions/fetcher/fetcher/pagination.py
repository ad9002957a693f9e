"""Follow Link headers through the pages of a collection."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import httpx

from .errors import PaginationError


def next_url(response: httpx.Response) -> str | None:
    """The absolute URL of the next page, or None if there is no such link.

    The link is `response.links["next"]["url"]`, and may be relative to `response.url`. Raise PaginationError
    if it leads to another scheme, host or port, since the client's credentials would go there too.
    """
    if "next" not in response.links:
        return None
    here = response.url
    there = here.join(response.links["next"]["url"])
    if (there.scheme, there.host, there.port) != (here.scheme, here.host, here.port):
        raise PaginationError(f"the page after {here} is on another site: {there}")
    return str(there)


async def paginate(get: Callable[[str], Awaitable[httpx.Response]], url: str) -> AsyncIterator[Any]:
    """Yield the items of every page, starting with `await get(url)`. Each page's body is a JSON list.

    Fetch a page only when the items before it have been consumed. Raise PaginationError if a body is JSON
    but not a list, or instead of fetching a URL for the second time.
    """
    seen = set()
    page: str | None = url
    while page is not None:
        if page in seen:
            raise PaginationError(f"the pages loop back to {page}")
        seen.add(page)
        response = await get(page)
        items = response.json()
        if not isinstance(items, list):
            raise PaginationError(f"{page} is not a list")
        for item in items:
            yield item
        page = next_url(response)
