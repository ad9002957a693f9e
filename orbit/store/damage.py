"""Finds the rows of `state.db` that cannot be read, and moves them to its `damaged` table."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, Json, StrictBytes, TypeAdapter, ValidationError
from sqlite_utils import Database

from orbit.core.records import Entry, TaskSummary
from orbit.core.text import encodable
from orbit.languages.base import HoleId, Support
from orbit.models.base import Reply
from orbit.store.amendments import Amendment, FailedDesign
from orbit.store.edits import EditRecord
from orbit.store.fills import StoredHint


class _Arguments(BaseModel):
    spec: str
    out: str


_COLUMNS: tuple[tuple[str, str, Any, str | None, str], ...] = (
    # table, column, its type, what takes its place (None: the row goes), which rows
    ("plans", "spec", Json[dict[str, Any]], "{}", "true"),
    ("runs", "arguments", Json[_Arguments] | Literal[""], "", "true"),
    ("runs", "tasks_before", Json[list[TaskSummary]], "[]", "true"),
    ("runs", "failed_before", Json[list[str]], "[]", "true"),
    ("runs", "notes", Json[list[str]], "[]", "true"),
    ("tasks", "summary", Json[TaskSummary], None, "true"),
    ("replies", "asked", Json[list[HoleId]], None, "true"),
    ("replies", "reply", Json[Reply], None, "true"),
    ("fills", "inputs", Annotated[str, Field(pattern=r"^\w+\.\w+\.\w+$")], None, "true"),
    ("fills", "code", str, None, "true"),
    ("fills", "support", Json[list[Support]], None, "true"),
    ("snapshots", "content", StrictBytes | None, None, "true"),
    ("snapshots", "mode", int | None, None, "true"),
    ("ledger", "entry", Json[Entry], None, "true"),
    ("amendments", "amendment", Json[Amendment], None, "true"),
    ("edits", "record", Json[EditRecord], None, "true"),
    ("paid", "answer", Json[object], None, "true"),
    ("paid", "answer", Json[list[StoredHint]], None, "key LIKE 'hints:%'"),
    ("paid", "answer", Json[FailedDesign], None, "key LIKE 'misfire:%'"),
)


def set_aside(db: Database) -> list[str]:
    """Return the table of each row that was moved. Every other row stays as it is."""
    db.conn.text_factory = lambda data: data.decode(errors="surrogateescape")
    with db.atomic():
        if tables := [*_unreadable(db), *_misshapen(db)]:
            db.execute("UPDATE runs SET fingerprint = NULL")  # so that the next build tests everything
    return tables


def _unreadable(db: Database) -> Iterator[str]:
    """Move the rows with a text that is not UTF-8, or that is stored as something else."""
    for table in {table for table, *_ in _COLUMNS} | {"written"}:
        for column in (column.name for column in db.table(table).columns if column.type == "TEXT"):
            rows = db.execute(f"SELECT rowid, {column} FROM {table} WHERE {column} IS NOT NULL").fetchall()
            for rowid, value in rows:
                if not isinstance(value, str) or encodable(value) != value:
                    blanks = (blank for *place, _, blank, _ in _COLUMNS if place == [table, column])
                    yield _move(db, table, rowid, column, next(blanks, "" if table == "runs" else None))


def _misshapen(db: Database) -> Iterator[str]:
    for table, column, shape, blank, which in _COLUMNS:
        adapter = TypeAdapter(shape)
        for (rowid,) in db.execute(f"SELECT rowid FROM {table} WHERE {which}").fetchall():
            (value,) = db.execute(f"SELECT {column} FROM {table} WHERE rowid = ?", [rowid]).fetchone()
            try:
                adapter.validate_python(value)
            except ValidationError:
                yield _move(db, table, rowid, column, blank)


def _move(db: Database, table: str, rowid: int, column: str, blank: str | None) -> str:
    row = db.execute(f"SELECT * FROM {table} WHERE rowid = ?", [rowid]).fetchone()
    db.table("damaged").insert({"source": table, "row": ascii(row)})
    if blank is None:
        db.execute(f"DELETE FROM {table} WHERE rowid = ?", [rowid])
    else:
        db.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", [blank, rowid])
    return table
