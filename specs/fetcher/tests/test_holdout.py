import asyncio

import pytest
from httpx import Response

from fetcher import Cache, Client, RateLimiter, RetryPolicy, StatusError

URL = "https://api.test/items"


async def test_an_outage_does_not_cost_the_cached_response(server, clock):
    first = Response(200, json="kept", headers={"ETag": 'W/"7"'})
    server.replies = [first, Response(500), Response(504), Response(304)]
    client = Client(server.http, RetryPolicy(attempts=2), cache=Cache(1, clock), clock=clock)
    await client.get(URL)
    with pytest.raises(StatusError, match="HTTP 504"):
        await client.get(URL)
    assert await client.json(URL) == "kept"
    assert [request.headers["If-None-Match"] for request in server.requests[1:]] == ['W/"7"'] * 3


async def test_clients_can_share_a_limiter(server, clock):
    server.replies = [Response(204) for _ in range(10)]
    limiter = RateLimiter(rate=3, burst=4, clock=clock)
    await asyncio.gather(*(Client(server.http, limiter=limiter, clock=clock).get(URL) for _ in range(10)))
    assert clock.now() == pytest.approx(102)
