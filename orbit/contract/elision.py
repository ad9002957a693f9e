"""The ways in which a model leaves part of a file out."""

import re
from collections import Counter
from collections.abc import Iterator

_DOTS = r"(?:\.\.\.|\u2026)"
_OPENER = r"(?:\{?/\*+|//+|\#+|--|;+|<!--)"
_CLOSER = r"(?:\*/\}?|-->)"
_PART = r"(?:code|file|contents?|implementation|logic|(?:function|method|import|line|section|setting|test)s?)"
_NOTE = re.compile(
    # Outside a comment the dots need a space after them, since `...rest` is code.
    rf"""(?:{_OPENER}\s*{_DOTS}\s*|[\[(]?{_DOTS}\s+)\(?(?:the\s+)?
        (?:rest\ of|(?:remaining|existing|previous|other|more)\s+(?:\w+\s+)?{_PART}
          |same\ as|unchanged|omitted)\b.*
    |(?:{_OPENER}|\[)\s*\(?(?:the\s+)?
        (?:rest\ of\ (?:the\ |your\ )?(?:code|file|implementation)
          |(?:rest\ of|remaining|existing|previous|(?:all\ )?other|keep)\s+(?:\w+\s+){{0,2}}{_PART}
           (?:\s*{_DOTS}|(?:\s+(?:is|are|remains?|stays?|goes|go))?
                         \s+\(?(?:unchanged|the\ same|as\ before|as\ is|here|omitted)))
        [\s.)\]\u2026]*{_CLOSER}?
    |{_OPENER}\s*(?:your\s+|add\s+)?{_PART}\s+(?:goes\s+)?here[\s.]*{_CLOSER}?
    |{_OPENER}.{{0,60}}\b(?:omitted|truncated)\ for\ brevity\b.*""",
    re.IGNORECASE | re.VERBOSE,
)
_BARE = re.compile(rf"{_OPENER}?\s?{_DOTS}\s*{_CLOSER}?")
_REMOVAL = re.compile(
    r"\b(remov|delet|drop|renam|replac|rewrit|mov(e|ing)\b|split|merg|extract|inlin|shorten|trim|translat|convert)",
    re.IGNORECASE,
)
_FEW_LINES = 10

OPEN_BODY = re.compile(r"(?<=\{)[ \t]*\.\.\.[ \t]*(?=\})|^[ \t]*\.\.\.[ \t]*$", re.MULTILINE)
"""How an interface says that a part is left to the model."""


def elisions(text: str, old: str, *, bare: bool) -> Iterator[tuple[int, str]]:
    """The lines, not in `old`, that only stand for code. `bare`: so do three dots with no words."""
    known = Counter(line.strip() for line in old.split("\n"))
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if len(line) < 200 and (_NOTE.fullmatch(line) or (bare and _BARE.fullmatch(line))):
            known[line] -= 1
            if known[line] < 0:
                yield number, line


def asks_for_removal(purpose: str) -> bool:
    """A purpose in another language may ask for anything."""
    return bool(_REMOVAL.search(purpose)) or sum(not c.isascii() for c in purpose) * 4 > len(purpose)


def is_fragment(text: str, old: str) -> bool:
    """Far shorter than the text that it replaces, as when a reply holds only the part that changed."""
    lines = len(old.strip().split("\n"))
    return lines >= _FEW_LINES and len(text.strip().split("\n")) * 3 < lines
