"""Small helpers for text that goes to a person, a model or a hash."""

import difflib
import hashlib
import re
from collections.abc import Iterable

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out control characters, so that a spec or a reply cannot drive a terminal."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def without_controls(text: str) -> str:
    """Remove control characters. Colour codes go whole, or their remains would stick to the next word."""
    return re.sub(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f]", "", text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(items: Iterable[str], most: int = 4) -> str:
    """Return the first few items, and how many more there are."""
    listed = list(items)
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def some_names(names: Iterable[str]) -> str:
    """Return the first few names in backticks, for a model."""
    return some((f"`{name}`" for name in names), 8)


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return a sentence naming the nearest known word, with a space before it; empty if none is near."""
    nearest = difflib.get_close_matches(word, list(known), n=1)
    return f' Did you mean "{nearest[0]}"?' if nearest else ""


def digest(*parts: str | bytes) -> str:
    hasher = hashlib.sha256()
    for part in parts:
        data = part.encode() if isinstance(part, str) else part
        hasher.update(b"%d:%b" % (len(data), data))
    return hasher.hexdigest()[:32]


def decode(content: bytes) -> str:
    """Return a file's or a program's bytes as text to read. It is not for text that is written back."""
    return content.decode("utf-8-sig", "replace")


def encodable(text: str) -> str:
    """Return the text with `?` for each half of a character, as a cut stream or JSON may leave."""
    return text.encode(errors="replace").decode()


def opened_brackets(code: str) -> int:
    """Return how many more brackets it opens than it closes."""
    return sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))
