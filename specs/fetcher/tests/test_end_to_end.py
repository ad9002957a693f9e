import httpx
from httpx import Response

from fetcher import Cache, Client, RateLimiter

URL = "https://api.test/items"


async def test_a_flaky_collection_is_read_once_and_then_from_the_cache(server, clock):
    keep = {"Cache-Control": "max-age=600"}
    server.replies = [
        httpx.ConnectError("refused"),
        Response(200, json=["a", "b"], headers={**keep, "Link": '<?page=2>; rel="next"'}),
        Response(429, headers={"Retry-After": "7"}),
        Response(200, json=["c"], headers=keep),
    ]
    client = Client(server.http, limiter=RateLimiter(1, 1, clock), cache=Cache(8, clock), clock=clock)
    for _ in range(2):
        assert [item async for item in client.items(URL)] == ["a", "b", "c"]
        assert clock.sleeps == [0.5, 0.5, 1, 7]
