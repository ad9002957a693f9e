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
    ...


async def paginate(get: Callable[[str], Awaitable[httpx.Response]], url: str) -> AsyncIterator[Any]:
    """Yield the items of every page, starting with `await get(url)`. Each page's body is a JSON list.

    Fetch a page only when the items before it have been consumed. Raise PaginationError if a body is JSON
    but not a list, or instead of fetching a URL for the second time.
    """
    ...
