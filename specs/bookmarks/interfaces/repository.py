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


@dataclass(frozen=True)
class Repository:
    """Works on the tables bookmarks(id, url UNIQUE, title) and tags(bookmark_id, name).

    Each change is one `transaction`, so a call that raises changes nothing.
    """

    connection: sqlite3.Connection

    def get(self, bookmark_id: int) -> Bookmark:
        """The bookmark with its tags. Raises NotFoundError."""
        ...

    def add(self, draft: Draft) -> Bookmark:
        """Store a bookmark with its tags, and return it. Raises DuplicateError."""
        ...

    def replace(self, bookmark_id: int, draft: Draft) -> Bookmark:
        """Set the URL, title and all tags, and return the result. Raises NotFoundError, DuplicateError."""
        ...

    def delete(self, bookmark_id: int) -> None:
        """Remove a bookmark; its tags go by cascade. Raises NotFoundError."""
        ...

    def search(self, search: Search) -> Page:
        """The matches from `offset`, at most `limit` of them, with the `total` number of matches.

        A match has `text` somewhere in its title or URL, ignoring ASCII case; % and _ are ordinary
        characters. It also has `tag`, normalized, unless that is blank.
        NEWEST orders by falling id. TITLE orders by title, ignoring ASCII case, then by rising id.
        """
        ...

    def tag_counts(self) -> dict[str, int]:
        """How many bookmarks have each tag. The most used tag is first, and ties are in order of name."""
        ...
