"""Repairs for text that does not parse. One is kept only if the text parses afterwards."""

import html
import re
from collections.abc import Callable

from orbit.executor.mends.source import (
    expand_tabs,
    global_names,
    indent_of,
    is_code,
    lines_of,
    mask,
    parse,
    parses,
    replace_outside_strings,
    shift,
)

_ENTITIES = {"&lt;": "<", "&gt;": ">", "&amp;": "&"}
_ESCAPES = {"\\" + mark: mark for mark in "_*[]<>#"}
_TYPOGRAPHY = {
    **dict.fromkeys("\u201c\u201d", '"'),
    **dict.fromkeys("\u2018\u2019", "'"),
    **dict.fromkeys("\u00a0\u202f\u3000", " "),
    **dict.fromkeys("\u200b\ufeff", ""),
    "\u2212": "-",
    "\u2264": "<=",
    "\u2265": ">=",
    "\u2260": "!=",
}
_HEADER = re.compile(r"\s*(?:async\s+def|def|class)\s")
_MAX_SNAPS = 20


def _replacer(table: dict[str, str]) -> Callable[[str], str]:
    pattern = re.compile("|".join(map(re.escape, table)))
    return lambda text: replace_outside_strings(pattern, text, table) if pattern.search(text) else text


_decode_operators = _replacer(_ENTITIES)


def _decode_quotes(text: str) -> str:
    """Where the quotes themselves are entities, the strings were escaped along with the rest."""
    return html.unescape(text) if re.search(r"&(?:quot|apos);|&#", mask(text)) else text


def _indent_flat_body(text: str) -> str:
    """A function whose whole body starts in the column of its `def`."""
    lines = list(lines_of(text))
    headers = [i for i, (_, masked) in enumerate(lines) if _HEADER.match(masked)]
    if len(headers) != 1:
        return text
    body = lines[headers[0] + 1 :]
    if not (code := [masked for _, masked in body if is_code(masked)]) or indent_of(code[0]):
        return text
    last = next((i for i, (_, masked) in enumerate(body) if re.match(r"return\b", masked)), len(body))
    before, inside, after = lines[: headers[0] + 1], body[: last + 1], body[last + 1 :]
    head, middle, tail = ("".join(line for line, _ in part) for part in (before, inside, after))
    return head + shift(middle, 4) + tail


def _snap_indentation(text: str) -> str:
    """Move lines that are one column off a level in use, and near no other."""
    for _ in range(_MAX_SNAPS):
        error = parse(text)
        if not isinstance(error, IndentationError) or not error.lineno:
            break
        lines = text.split("\n")
        *above, line = lines[: error.lineno]
        levels = {indent_of(masked) for _, masked in lines_of("\n".join(above)) if is_code(masked)}
        near = [level for level in levels if abs(level - indent_of(line)) == 1]
        if len(near) != 1:
            break
        lines[len(above)] = " " * near[0] + line.lstrip()
        text = "\n".join(lines)
    return text


REPAIRS: tuple[tuple[str, Callable[[str], str]], ...] = (
    ("decoded HTML entities", _decode_quotes),
    ("decoded HTML entities", _decode_operators),
    ("removed Markdown escapes", _replacer(_ESCAPES)),
    ("decoded escaped line breaks", _replacer({"\\n": "\n", "\\t": "\t"})),
    ("replaced typographic characters", _replacer(_TYPOGRAPHY)),
    ("corrected the indentation", expand_tabs),
    ("corrected the indentation", _indent_flat_body),
    ("corrected the indentation", _snap_indentation),
)


def _parses_by_accident(text: str) -> bool:
    """`return a &lt; b` is two valid statements, which read a name that nothing defines."""
    return any(entity in text and entity[1:-1] in global_names(text)[1] for entity in _ENTITIES)


def repair(text: str) -> tuple[str, tuple[str, ...]] | None:
    """Text that parses, with a note for each repair that it took; None if they do not suffice."""
    if parses(text) and not _parses_by_accident(text):
        return text, ()
    notes = []
    for note, step in REPAIRS:
        if (changed := step(text)) != text:
            text = changed
            notes.append(note)
            if parses(text):
                return text, tuple(notes)
    return None
