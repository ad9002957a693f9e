from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from bookmarks.db import connect, transaction

INSERT = "INSERT INTO bookmarks (url, title) VALUES ('a', 'A')"


@pytest.fixture
def db(database):
    with closing(connect(database)) as connection:
        yield connection


def test_a_connection_is_set_up(db):
    assert db.execute("PRAGMA foreign_keys").fetchone()["foreign_keys"] == 1
    assert db.isolation_level is None


def test_a_connection_can_move_to_another_thread(db):
    with ThreadPoolExecutor() as pool:
        assert pool.submit(db.execute, INSERT).result().rowcount == 1


def test_a_transaction_is_visible_only_when_it_ends(db, database):
    with closing(connect(database)) as other:
        with transaction(db):
            db.execute(INSERT)
            assert other.execute("SELECT * FROM bookmarks").fetchall() == []
        assert len(other.execute("SELECT * FROM bookmarks").fetchall()) == 1


def test_a_transaction_that_raises_is_rolled_back(db):
    with pytest.raises(KeyError), transaction(db):
        db.execute(INSERT)
        raise KeyError
    assert db.execute("SELECT * FROM bookmarks").fetchall() == []
