"""Cuts an answer down to a budget, keeping whole paragraphs and code blocks where it can."""

import math
import re

from orbit.knowledge.words import keywords, stem

# Prose runs at about 4 bytes a token and code at about 3, so this errs on the side of too few.
BYTES_PER_TOKEN = 3
_HEADING_CHARS = 30
_GAP = "[...]"
_BLOCK = re.compile(r"^(`{3,}).*?(?:^\1[ \t]*$|\Z)|^[^\n]*\S[^\n]*(?:\n(?!```)[^\n]*\S[^\n]*)*", re.M | re.S)
_FENCE = re.compile("`{3,}")


def estimate_tokens(text: str) -> int:
    return math.ceil(_size(text) / BYTES_PER_TOKEN)


def shorten(answer: str, query: str, max_tokens: int) -> str:
    """The opening, which usually names the cause, then the first code, then what is nearest the query."""
    room = max_tokens * BYTES_PER_TOKEN
    blocks = [found[0].rstrip() for found in _BLOCK.finditer(answer) if found[0].strip("-*= ")]
    if _size(whole := "\n\n".join(blocks)) <= room:
        return whole
    wanted = set(map(stem, keywords(query)))
    code = next((index for index, block in enumerate(blocks) if _FENCE.match(block)), 0)
    by_worth = sorted(
        range(len(blocks)), key=lambda index: -len(wanted & set(map(stem, keywords(blocks[index]))))
    )
    is_heading = len(blocks) > 1 and len(blocks[0]) < _HEADING_CHARS
    kept = {0: _cut(blocks[0], (room * 2 // 3 if code else room) - len(_GAP) - 2)}
    for index in dict.fromkeys([1, code, *by_worth] if is_heading else [code, *by_worth]):
        left = room - _size(_joined(kept, len(blocks))) - len(_GAP) - 4
        if index not in kept and (_size(blocks[index]) <= left or (index == code and left > 80)):
            kept[index] = _cut(blocks[index], left)
    return _joined(kept, len(blocks))


def _joined(kept: dict[int, str], total: int) -> str:
    parts = []
    for index in sorted(kept):
        parts.append(kept[index])
        if index + 1 < total and index + 1 not in kept and not kept[index].endswith(_GAP):
            parts.append(_GAP)
    return "\n\n".join(parts)


def _cut(block: str, room: int) -> str:
    """Prose ends at a word and code at a line, with its fence closed."""
    if _size(block) <= room:
        return block
    fence = _FENCE.match(block)
    ending, boundary = (f"\n{_GAP}\n{fence[0]}", "\n") if fence else (f" {_GAP}", " ")
    start = block.encode()[: max(0, room - len(ending))].decode(errors="ignore")
    return (start.rpartition(boundary)[0] or start) + ending


def _size(text: str) -> int:
    return len(text.encode())
