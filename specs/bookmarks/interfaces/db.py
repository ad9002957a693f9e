"""Connections and transactions."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SCHEMA = Path(__file__).with_name("schema.sql")


def connect(path: str | Path) -> sqlite3.Connection:
    """Open a database, switch foreign keys on and run the script in SCHEMA.

    The connection has `isolation_level=None`, `check_same_thread=False`, and sqlite3.Row for rows.
    """
    ...


@contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[None]:
    """BEGIN IMMEDIATE, then commit after the block. If the block raises, roll back and re-raise."""
    ...
