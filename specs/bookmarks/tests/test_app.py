from fastapi.testclient import TestClient

from bookmarks.app import create_app

DRAFT = {"url": "https://a.test"}


def test_the_repositorys_errors_become_responses(database):
    client = TestClient(create_app(database))
    client.post("/bookmarks", json=DRAFT)
    responses = [client.get("/bookmarks/9"), client.post("/bookmarks", json=DRAFT)]
    assert [response.status_code for response in responses] == [404, 409]
    assert all(response.json()["detail"] for response in responses)


def test_each_application_has_its_own_database(database):
    default, chosen = create_app(), create_app(database)
    assert (str(default.state.database), str(chosen.state.database)) == ("bookmarks.db", str(database))
