import httpx
import pytest
from httpx import Response

from fetcher.cache import Cache
from fetcher.client import Client
from fetcher.errors import NetworkError, StatusError
from fetcher.ratelimit import RateLimiter

URL = "https://api.test/items"


@pytest.fixture
def cached(server, clock):
    return Client(server.http, cache=Cache(8, clock), clock=clock)


@pytest.mark.parametrize("status", [302, 304, 404, 503])
async def test_send_raises_for_a_status_that_is_no_success(server, status):
    server.replies = [Response(status, headers={"Retry-After": "3"})]
    with pytest.raises(StatusError) as caught:
        await Client(server.http).send(URL)
    assert (caught.value.status, caught.value.url, caught.value.retry_after) == (status, URL, 3)


async def test_send_wraps_a_transport_error(server):
    server.replies = [httpx.ReadTimeout("too slow")]
    with pytest.raises(NetworkError):
        await Client(server.http).send(URL)


async def test_every_retry_takes_a_token(server, clock):
    server.replies = [Response(503), Response(203, json={"id": 1})]
    client = Client(server.http, limiter=RateLimiter(0.5, 1, clock), clock=clock)
    assert await client.json(URL) == {"id": 1}
    assert clock.sleeps == [0.5, 1.5]


async def test_a_fresh_response_costs_no_request(server, cached):
    server.replies = [Response(200, json=1, headers={"Cache-Control": "max-age=60"}), Response(200, json=2)]
    assert [await cached.json(URL), await cached.json(URL), await cached.json(f"{URL}/2")] == [1, 1, 2]


@pytest.mark.parametrize(("headers", "seconds"), [({}, 10), ({"Cache-Control": "max-age=99"}, 99)])
async def test_a_304_renews_the_entry(server, clock, cached, headers, seconds):
    first = Response(200, json=1, headers={"Cache-Control": "max-age=10", "ETag": '"v1"'})
    server.replies = [first, Response(304, headers=headers)]
    await cached.get(URL)
    clock.time += 10
    assert await cached.json(URL) == 1
    assert [request.headers.get("If-None-Match") for request in server.requests] == [None, '"v1"']
    assert cached.cache.get(URL).expires == clock.now() + seconds


async def test_a_changed_response_replaces_the_entry(server, cached):
    server.replies = [Response(200, json=n, headers={"ETag": f'"v{n}"'}) for n in (1, 2)] + [Response(304)]
    assert [await cached.json(URL) for _ in range(3)] == [1, 2, 2]


async def test_items_retries_a_page(server, clock):
    first = Response(200, json=[1, 2], headers={"Link": '<?page=2>; rel="next"'})
    server.replies = [first, Response(502), Response(200, json=[3])]
    assert [item async for item in Client(server.http, clock=clock).items(URL)] == [1, 2, 3]
