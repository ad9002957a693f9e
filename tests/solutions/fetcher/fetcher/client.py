"""The client, which puts the other parts together."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

import httpx

from .cache import Cache
from .clock import Clock, SystemClock
from .errors import NetworkError, StatusError
from .headers import retry_after
from .pagination import paginate
from .ratelimit import RateLimiter
from .retry import RetryPolicy, retrying


@dataclass
class Client:
    """Reads a JSON API through `http`, which the caller opens and closes. URLs are absolute."""

    http: httpx.AsyncClient
    policy: RetryPolicy = field(default_factory=RetryPolicy)
    limiter: RateLimiter | None = None
    cache: Cache | None = None
    clock: Clock = field(default_factory=SystemClock)

    async def send(self, url: str, etag: str | None = None) -> httpx.Response:
        """One GET, after taking a token from the limiter if there is one. `etag` goes in If-None-Match.

        Return a 2xx response, or a 304 if `etag` was given. Any other status raises StatusError, with the
        seconds of the Retry-After header. An httpx.TransportError becomes a NetworkError.
        """
        if self.limiter is not None:
            await self.limiter.acquire()
        try:
            response = await self.http.get(url, headers={"If-None-Match": etag} if etag else {})
        except httpx.TransportError as error:
            raise NetworkError(f"no response from {url}: {error}") from error
        if response.is_success or (etag and response.status_code == 304):
            return response
        raise StatusError(response.status_code, url, retry_after(response.headers.get("Retry-After")))

    async def get(self, url: str) -> httpx.Response:
        """`send` with `retrying`, through the cache if there is one.

        A fresh entry's response is returned with no request. A stale entry's ETag is sent, and on a 304 the
        entry's response is the result. Put the result in the cache with the Cache-Control header of the reply
        just received or, if that has none, of the result.
        """
        entry = self.cache.get(url) if self.cache is not None else None
        if entry and self.cache.is_fresh(entry):
            return entry.response
        reply = await retrying(self.policy, self.clock)(self.send)(url, entry.etag if entry else None)
        result = entry.response if reply.status_code == 304 else reply
        if self.cache is not None:
            cache_control = reply.headers.get("Cache-Control", result.headers.get("Cache-Control"))
            self.cache.put(url, result, cache_control)
        return result

    async def json(self, url: str) -> Any:
        """The decoded body of `get`."""
        return (await self.get(url)).json()

    async def items(self, url: str) -> AsyncIterator[Any]:
        """Yield the items of a paginated collection, fetching each page with `get`."""
        async for item in paginate(self.get, url):
            yield item
