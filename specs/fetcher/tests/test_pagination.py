import httpx
import pytest

from fetcher.errors import PaginationError
from fetcher.pagination import next_url, paginate

URL = "https://api.test/v1/items"


def page(body, link=None):
    headers = {"Link": f'<{URL}?page=9>; rel="last"' + (f', <{link}>; rel="next"' if link else "")}
    return httpx.Response(200, json=body, headers=headers, request=httpx.Request("GET", URL))


@pytest.mark.parametrize("link", ["?page=2", "/v1/items?page=2", f"{URL}?page=2"])
def test_a_link_is_made_absolute(link):
    url = next_url(page([], link))
    assert isinstance(url, str)
    assert url == f"{URL}?page=2"


@pytest.mark.parametrize("link", ["https://other.test/", "http://api.test/", "https://api.test:8443/"])
def test_a_link_to_another_site_is_refused(link):
    with pytest.raises(PaginationError):
        next_url(page([], link))


async def test_pages_are_fetched_as_they_are_needed(server):
    server.replies = [page([1, 2], "?page=2"), page([], "?page=3"), page([3])]
    seen = [(item, len(server.requests)) async for item in paginate(server.http.get, URL)]
    assert seen == [(1, 1), (2, 1), (3, 3)]
    assert [request.url for request in server.requests] == [URL, f"{URL}?page=2", f"{URL}?page=3"]


@pytest.mark.parametrize("second", [page([2], URL), page([2], "?page=2"), page({"error": "oops"})])
async def test_a_loop_or_a_body_that_is_no_list_is_an_error(server, second):
    server.replies = [page([1], "?page=2"), second]
    with pytest.raises(PaginationError):
        _ = [item async for item in paginate(server.http.get, URL)]
