"""Every query of the service."""

import sqlite3
from dataclasses import dataclass

from .db import transaction
from .models import Bookmark, Draft, Order, Page, Search
from .normalize import normalize_tags


class NotFoundError(Exception):
    """No bookmark has this id."""


class DuplicateError(Exception):
    """Another bookmark has this URL."""


def _set_tags(connection: sqlite3.Connection, bookmark_id: int, tags: list[str]) -> None:
    connection.execute("DELETE FROM tags WHERE bookmark_id = ?", [bookmark_id])
    connection.executemany("INSERT INTO tags VALUES (?, ?)", [(bookmark_id, name) for name in tags])


@dataclass(frozen=True)
class Repository:
    """Works on the tables bookmarks(id, url UNIQUE, title) and tags(bookmark_id, name).

    Each change is one `transaction`, so a call that raises changes nothing.
    """

    connection: sqlite3.Connection

    def get(self, bookmark_id: int) -> Bookmark:
        """The bookmark with its tags. Raises NotFoundError."""
        row = self.connection.execute("SELECT * FROM bookmarks WHERE id = ?", [bookmark_id]).fetchone()
        if row is None:
            raise NotFoundError(f"no bookmark has the id {bookmark_id}")
        tags = self.connection.execute("SELECT name FROM tags WHERE bookmark_id = ?", [bookmark_id])
        return Bookmark(**row, tags=[name for (name,) in tags])

    def add(self, draft: Draft) -> Bookmark:
        """Store a bookmark with its tags, and return it. Raises DuplicateError."""
        try:
            with transaction(self.connection):
                sql = "INSERT INTO bookmarks (url, title) VALUES (?, ?)"
                bookmark_id = self.connection.execute(sql, [draft.url, draft.title]).lastrowid
                _set_tags(self.connection, bookmark_id, draft.tags)
                return self.get(bookmark_id)
        except sqlite3.IntegrityError as error:
            raise DuplicateError(f"{draft.url} is already bookmarked") from error

    def replace(self, bookmark_id: int, draft: Draft) -> Bookmark:
        """Set the URL, title and all tags, and return the result. Raises NotFoundError, DuplicateError."""
        try:
            with transaction(self.connection):
                self.get(bookmark_id)
                sql = "UPDATE bookmarks SET url = ?, title = ? WHERE id = ?"
                self.connection.execute(sql, [draft.url, draft.title, bookmark_id])
                _set_tags(self.connection, bookmark_id, draft.tags)
                return self.get(bookmark_id)
        except sqlite3.IntegrityError as error:
            raise DuplicateError(f"{draft.url} is already bookmarked") from error

    def delete(self, bookmark_id: int) -> None:
        """Remove a bookmark; its tags go by cascade. Raises NotFoundError."""
        with transaction(self.connection):
            self.get(bookmark_id)
            self.connection.execute("DELETE FROM bookmarks WHERE id = ?", [bookmark_id])

    def search(self, search: Search) -> Page:
        """The matches from `offset`, at most `limit` of them, with the `total` number of matches.

        A match has `text` somewhere in its title or URL, ignoring ASCII case; % and _ are ordinary
        characters. It also has `tag`, normalized, unless that is blank.
        NEWEST orders by falling id. TITLE orders by title, ignoring ASCII case, then by rising id.
        """
        where = "(instr(lower(title), lower(?)) OR instr(lower(url), lower(?)))"
        values = [search.text, search.text]
        for tag in normalize_tags([search.tag]):
            where += " AND id IN (SELECT bookmark_id FROM tags WHERE name = ?)"
            values.append(tag)
        order = "id DESC" if search.order is Order.NEWEST else "lower(title), id"
        (total,) = self.connection.execute(f"SELECT count(*) FROM bookmarks WHERE {where}", values).fetchone()
        sql = f"SELECT id FROM bookmarks WHERE {where} ORDER BY {order} LIMIT ? OFFSET ?"
        rows = self.connection.execute(sql, [*values, search.limit, search.offset])
        return Page(items=[self.get(row["id"]) for row in rows], total=total)

    def tag_counts(self) -> dict[str, int]:
        """How many bookmarks have each tag. The most used tag is first, and ties are in order of name."""
        sql = "SELECT name, count(*) AS uses FROM tags GROUP BY name ORDER BY uses DESC, name"
        return {row["name"]: row["uses"] for row in self.connection.execute(sql)}
