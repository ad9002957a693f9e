import pytest
from fastapi.testclient import TestClient

from bookmarks.app import create_app


@pytest.fixture
def client(database):
    return TestClient(create_app(database))


def test_pages_cover_every_match_once(client):
    for number in range(12):
        draft = {"url": f"https://a.test/{number}", "title": "same", "tags": ["all", f"r{number % 2}"]}
        client.post("/bookmarks", json=draft)
    pages = [client.get(f"/bookmarks?tag=R1&order=title&limit=4&offset={offset}").json() for offset in (0, 4)]
    assert [[item["id"] for item in page["items"]] for page in pages] == [[2, 4, 6, 8], [10, 12]]
    assert [page["total"] for page in pages] == [6, 6]


def test_another_spelling_of_a_url_is_a_duplicate(client):
    client.post("/bookmarks", json={"url": "https://a.test/?p=1"})
    assert client.post("/bookmarks", json={"url": "HTTPS://A.TEST?p=1&utm_term=x#end"}).status_code == 409


def test_punctuation_is_only_text(client):
    text = 'o\'brien\\"a,b";--'
    client.post("/bookmarks", json={"url": "https://a.test", "title": text, "tags": [text]})
    (item,) = client.get("/bookmarks", params={"text": text, "tag": text}).json()["items"]
    assert (item["title"], item["tags"]) == (text, [text])
