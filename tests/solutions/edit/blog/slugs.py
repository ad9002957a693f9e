"""The part of an address that names a post."""

import re

MAX_WORDS = 6  # longer addresses get cut in mail


def slugify(title: str) -> str:
    """The first words of a title, in lower case and joined by hyphens."""
    # Only what is safe in an address counts as part of a word.
    words = re.findall(r"[a-z0-9]+", title.lower())
    if not words:
        return "untitled"
    return "-".join(words[:MAX_WORDS])


def unique(slug: str, taken: set[str]) -> str:
    """The slug, numbered if another post has it."""
    candidate, number = slug, 1
    while candidate in taken:
        number += 1
        candidate = f"{slug}-{number}"
    return candidate
