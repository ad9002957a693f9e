import sqlite3
from contextlib import closing

import pytest


@pytest.fixture
def db(root):
    script = (root / "bookmarks/schema.sql").read_text(encoding="utf-8")
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("PRAGMA foreign_keys = ON")
        connection.executescript(script)
        connection.execute("INSERT INTO bookmarks (url, title) VALUES ('a', 'A')")
        connection.execute("INSERT INTO tags (bookmark_id, name) VALUES (1, 'x'), (1, 'y')")
        connection.executescript(script)  # It runs on every connection, and must keep the data.
        yield connection


@pytest.mark.parametrize(
    "row",
    [
        "bookmarks (url, title) VALUES ('a', 'again')",
        "bookmarks (url, title) VALUES (NULL, 'B')",
        "bookmarks (url, title) VALUES ('b', NULL)",
        "tags (bookmark_id, name) VALUES (1, 'x')",
        "tags (bookmark_id, name) VALUES (1, NULL)",
        "tags (bookmark_id, name) VALUES (NULL, 'x')",
        "tags (bookmark_id, name) VALUES (2, 'x')",
    ],
)
def test_a_bad_row_is_refused(db, row):
    with pytest.raises(sqlite3.IntegrityError):
        db.execute(f"INSERT INTO {row}")


def test_a_deleted_bookmark_takes_its_tags_and_its_id_with_it(db):
    db.execute("DELETE FROM bookmarks")
    assert db.execute("SELECT * FROM tags").fetchall() == []
    assert db.execute("INSERT INTO bookmarks (url, title) VALUES ('b', 'B')").lastrowid == 2
