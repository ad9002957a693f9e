import sqlite3
from types import SimpleNamespace

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from bookmarks.repository import NotFoundError
from bookmarks.routes import open_repository, router


@pytest.fixture
def client(database):
    app = FastAPI()
    app.state.database = database
    app.include_router(router)
    return TestClient(app)


def test_the_connection_is_closed_after_an_error(client):
    dependency = open_repository(SimpleNamespace(app=client.app))
    store = next(dependency)
    with pytest.raises(KeyError):
        dependency.throw(KeyError())
    with pytest.raises(sqlite3.ProgrammingError, match="closed"):
        store.connection.execute("SELECT 1")


def test_the_life_of_a_bookmark(client):
    created = client.post("/bookmarks", json={"url": "https://a.test", "title": "A"})
    assert (created.status_code, created.headers["Location"]) == (201, "/bookmarks/1")
    assert created.json() == {"id": 1, "url": "https://a.test/", "title": "A", "tags": [], "site": "a.test"}
    replaced = client.put("/bookmarks/1", json={"url": "https://b.test"})
    assert replaced.json()["site"] == "b.test"
    assert client.get("/bookmarks/1").json() == replaced.json()
    assert client.delete("/bookmarks/1").status_code == 204
    with pytest.raises(NotFoundError):
        client.get("/bookmarks/1")


def test_an_import_can_be_searched(client, export):
    assert client.post("/import", json={"html": export}).json() == {"added": 3, "duplicates": 1}
    assert client.get("/tags").json() == {"reference": 2, "sql": 1}
    page = client.get("/bookmarks?tag=reference&limit=1").json()
    assert ([item["title"] for item in page["items"]], page["total"]) == (["Q&A"], 2)
