from fastapi.testclient import TestClient

from bookmarks.app import create_app


def test_changes_survive_a_restart_and_a_second_import(database, export):
    client = TestClient(create_app(database))
    client.post("/import", json={"html": export})
    client.put("/bookmarks/3", json={"url": "https://www.example.com", "title": "Daily", "tags": ["News"]})
    client.delete("/bookmarks/1")

    client = TestClient(create_app(database))
    assert client.get("/tags").json() == {"news": 1, "reference": 1}
    assert client.post("/import", json={"html": export}).json() == {"added": 1, "duplicates": 3}
    items = client.get("/bookmarks?order=title").json()["items"]
    assert [item["title"] for item in items] == ["Daily", "Q&A", "SQL syntax"]


def test_bad_input_is_a_422(database):
    client = TestClient(create_app(database))
    assert client.post("/bookmarks", json={"url": "not a URL"}).status_code == 422
    assert client.get("/bookmarks?limit=0").status_code == 422
