"""The HTTP API. The repository's errors pass through to the application's handlers."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import APIRouter, Body, Depends, Path, Query, Request, Response

from .browser import read_export
from .db import connect
from .models import Bookmark, Draft, ImportReport, Page, Search
from .repository import DuplicateError, Repository

router = APIRouter()


def open_repository(request: Request) -> Iterator[Repository]:
    """Yield a Repository on a new connection to `request.app.state.database`, and always close that."""
    connection = connect(request.app.state.database)
    try:
        yield Repository(connection)
    finally:
        connection.close()


Store = Annotated[Repository, Depends(open_repository)]
Id = Annotated[int, Path(ge=1, lt=2**63)]


@router.post("/bookmarks", status_code=201)
def create(draft: Draft, store: Store, response: Response) -> Bookmark:
    """Add a bookmark, and set the Location header to /bookmarks/<id>."""
    bookmark = store.add(draft)
    response.headers["Location"] = f"/bookmarks/{bookmark.id}"
    return bookmark


@router.get("/bookmarks")
def find(search: Annotated[Search, Query()], store: Store) -> Page:
    """Search the bookmarks."""
    return store.search(search)


@router.get("/bookmarks/{bookmark_id}")
def read(bookmark_id: Id, store: Store) -> Bookmark:
    """Get one bookmark."""
    return store.get(bookmark_id)


@router.put("/bookmarks/{bookmark_id}")
def replace(bookmark_id: Id, draft: Draft, store: Store) -> Bookmark:
    """Replace one bookmark."""
    return store.replace(bookmark_id, draft)


@router.delete("/bookmarks/{bookmark_id}", status_code=204)
def delete(bookmark_id: Id, store: Store) -> None:
    """Delete one bookmark."""
    store.delete(bookmark_id)


@router.get("/tags")
def tags(store: Store) -> dict[str, int]:
    """Count the bookmarks of each tag."""
    return store.tag_counts()


@router.post("/import")
def import_export(html: Annotated[str, Body(embed=True)], store: Store) -> ImportReport:
    """Add each bookmark of a browser's export. One whose URL is already stored is only counted."""
    report = ImportReport(added=0, duplicates=0)
    for draft in read_export(html):
        try:
            store.add(draft)
        except DuplicateError:
            report.duplicates += 1
        else:
            report.added += 1
    return report
