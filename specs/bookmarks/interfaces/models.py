"""What the API accepts and returns."""

from enum import StrEnum
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, computed_field, field_validator

from .normalize import normalize_tags, normalize_url


class Draft(BaseModel):
    """A bookmark as a user submits it."""

    url: str
    title: str = ""
    tags: list[str] = []

    @field_validator("url")
    @classmethod
    def clean_url(cls, url: str) -> str:
        """The normalized URL."""
        ...

    @field_validator("tags")
    @classmethod
    def clean_tags(cls, tags: list[str]) -> list[str]:
        """The normalized tags. Raise ValueError if there are more than 10 of those."""
        ...


class Bookmark(Draft):
    """A stored bookmark."""

    id: int

    @computed_field
    @property
    def site(self) -> str:
        """The URL's host, without a port or a leading "www.".

        >>> Bookmark(id=1, url="https://www.example.org:8443/a").site
        'example.org'
        """
        ...


class Order(StrEnum):
    NEWEST = "newest"
    TITLE = "title"


class Search(BaseModel):
    text: str = ""
    tag: str = ""
    order: Order = Order.NEWEST
    limit: int = Field(default=20, ge=1, le=100)
    offset: int = Field(default=0, ge=0, le=1_000_000)


class Page(BaseModel):
    items: list[Bookmark]
    total: int


class ImportReport(BaseModel):
    added: int
    duplicates: int
