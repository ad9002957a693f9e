from contextlib import closing

import pytest

from bookmarks.db import connect
from bookmarks.models import Bookmark, Draft, Search
from bookmarks.repository import DuplicateError, NotFoundError, Repository

DRAFTS = [
    Draft(url="https://a.test/sql", title="beta", tags=["db", "to-read"]),
    Draft(url="https://b.test/", title="It's 100% SQL", tags=["to-read", "art"]),
    Draft(url="https://c.test/", title="Beta"),
]


@pytest.fixture
def store(database):
    with closing(connect(database)) as connection:
        repository = Repository(connection)
        for draft in DRAFTS:
            repository.add(draft)
        yield repository


def test_an_added_bookmark_can_be_read(store):
    fields = {"url": "https://d.test/", "title": "D", "tags": ["x", "y"]}
    assert store.add(Draft(**fields)) == store.get(4) == Bookmark(id=4, **fields)


@pytest.mark.parametrize("url", [DRAFTS[0].url, "https://new.test/"])
def test_replacing_changes_one_bookmark(store, url):
    fields = {"url": url, "title": "New", "tags": ["db", "new"]}
    assert store.replace(1, Draft(**fields)) == store.get(1) == Bookmark(id=1, **fields)
    assert store.get(2) == Bookmark(id=2, **DRAFTS[1].model_dump())


def test_a_duplicate_url_changes_nothing(store):
    before = store.search(Search())
    with pytest.raises(DuplicateError, match=r"\w"):
        store.add(DRAFTS[1])
    with pytest.raises(DuplicateError):
        store.replace(1, DRAFTS[1])
    assert store.search(Search()) == before


def test_a_deleted_bookmark_is_not_found(store):
    store.delete(1)
    for action in [store.get, store.delete, lambda missing: store.replace(missing, DRAFTS[0])]:
        with pytest.raises(NotFoundError, match=r"\w"):
            action(1)
    assert store.tag_counts() == {"art": 1, "to-read": 1}


@pytest.mark.parametrize(
    ("fields", "ids", "total"),
    [
        ({}, [3, 2, 1], 3),
        ({"order": "title"}, [1, 3, 2], 3),
        ({"limit": 1, "offset": 1}, [2], 3),
        ({"offset": 9}, [], 3),
        ({"text": "Sql"}, [2, 1], 2),
        ({"text": "%"}, [2], 1),
        ({"text": "b_ta"}, [], 0),
        ({"text": "it's"}, [2], 1),
        ({"tag": "To Read"}, [2, 1], 2),
        ({"tag": " "}, [3, 2, 1], 3),
        ({"tag": "db", "text": "beta"}, [1], 1),
    ],
)
def test_search(store, fields, ids, total):
    page = store.search(Search(**fields))
    assert (page.items, page.total) == ([store.get(found) for found in ids], total)


def test_the_most_used_tag_is_first(store):
    assert list(store.tag_counts().items()) == [("to-read", 2), ("art", 1), ("db", 1)]
