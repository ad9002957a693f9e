"""Where a post is published."""

from datetime import date

from blog.slugs import slugify, unique


def address(title: str, day: date, taken: set[str]) -> str:
    return f"/{day:%Y/%m}/{unique(slugify(title), taken)}"
