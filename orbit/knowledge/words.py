"""Splits text into the words that the index knows, and quotes them for FTS5."""

import re
from collections.abc import Iterable
from functools import lru_cache

_WORD = re.compile(r"\w+")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|(?<!s)s)$")
# Left out of queries: they tell no two messages apart, and are the slowest words to look up.
_COMMON = frozenset(
    "a about an and any are as at be been being but by can cannot could did do does doesn don for from got "  # noqa: SIM905
    "had has have how i if in into is isn it its me my no not of on or s should so t than that the their "
    "then there these this to use using was way we were what when where which while who why will with would "
    "you your".split()
)


def tokens(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def keywords(text: str) -> list[str]:
    """The words that carry meaning. Numbers, such as a line or an address, differ between any two runs."""
    return [word for word in tokens(text) if word not in _COMMON and not word[0].isdigit()]


@lru_cache(maxsize=8192)
def stem(word: str) -> str:
    return _ENDING.sub("", word)


def phrase(text: str) -> str:
    """The only way from text to FTS5. Nothing but word characters gets through, so any text is safe."""
    return '"' + " ".join(tokens(text)) + '"'


def terms(match: str) -> list[str]:
    """The words of an FTS5 query that was built here."""
    return " ".join(match.split('"')[1::2]).split()


def all_of(parts: Iterable[str]) -> str:
    return "(" + " AND ".join(dict.fromkeys(map(phrase, parts))) + ")"


def near(parts: Iterable[str], distance: int) -> str:
    return f"NEAR({' '.join(dict.fromkeys(map(phrase, parts)))}, {distance})"
