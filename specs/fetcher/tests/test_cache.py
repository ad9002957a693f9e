import httpx

from fetcher.cache import Cache, Entry

RESPONSE = httpx.Response(200)


def test_an_entry_knows_its_etag():
    assert Entry(httpx.Response(200, headers={"etag": '"v1"'}), 0).etag == '"v1"'
    assert Entry(RESPONSE, 0).etag is None


def test_an_entry_goes_stale_but_stays(clock):
    cache = Cache(2, clock)
    cache.put("a", RESPONSE, "max-age=10")
    clock.time += 9
    assert cache.is_fresh(cache.get("a"))
    clock.time += 1
    assert not cache.is_fresh(cache.get("a"))
    assert cache.get("a") == Entry(RESPONSE, 110)


def test_no_store_removes_an_entry(clock):
    cache = Cache(2, clock)
    cache.put("a", RESPONSE, "max-age=10")
    cache.put("a", RESPONSE, "no-store")
    cache.put("b", RESPONSE, "no-store")
    assert (cache.get("a"), cache.get("b")) == (None, None)


def test_reading_and_replacing_both_count_as_use(clock):
    cache = Cache(3, clock)
    for url in "abc":
        cache.put(url, RESPONSE, None)
    cache.get("a")
    cache.put("b", RESPONSE, None)
    cache.put("d", RESPONSE, None)
    assert [url for url in "abcd" if cache.get(url)] == ["a", "b", "d"]
