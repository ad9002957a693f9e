"""The answer, apart from the thinking and the chat-template tokens around it."""

import re
from dataclasses import dataclass

from orbit.executor.mends.source import mask

_WORDS = r"(?:[a-z]+:)?(?:think|thinking|thought|thoughts|reasoning|reflection|analysis|scratchpad)"
_OPENS = (
    rf"<{_WORDS}>|\[(?-i:THINK|INST)\]|\u25c1think\u25b7|<\|channel>thought|<\|begin_of_thought\|>"
    r"|<\|START_THINKING\|>|(?:<\|start\|>assistant)?<\|channel\|>analysis"
)
_CLOSES = (
    rf"</{_WORDS}>|\[/(?-i:THINK|INST)\]|\u25c1/think\u25b7|<channel\|>|<\|end_of_thought\|>"
    r"|<\|END_THINKING\|>|<\|channel\|>(?:final|commentary)[^\n]{0,80}?<\|message\|>|assistantfinal"
)
_OPEN = re.compile(rf"^[ \t]*(?:<s>[ ]?)?(?:{_OPENS})", re.IGNORECASE | re.MULTILINE)
_CLOSE = re.compile(rf"(?<!`)(?:{_CLOSES})(?!`[^`])", re.IGNORECASE)
_TOKEN = re.compile(
    r"(?<!`)(?:<[|\uff5c][\w\u2581 ]{1,30}[|\uff5c]>|</?s>|<(?:start|end)_of_turn>|<\|turn>|<turn\|>|<[be]os>"
    r"|\[end of text\])(?:(?P<role>system|user|assistant|model)\b(?:<\|end_header_id\|>)?)?"
    r"|(?<=```)(?:<[|\uff5c][\w\u2581 ]{1,30}[|\uff5c]>|</s>|<end_of_turn>)"
)
_ASKER = re.compile(r"user|system", re.IGNORECASE)
_CODE_AHEAD = re.compile(r"```|^[ \t]*(?:def|class|return) ", re.MULTILINE)
_MAX_THOUGHTS = 16
_MAX_TURNS = 4


@dataclass(frozen=True)
class Turn:
    text: str
    cut: bool
    """The model was stopped here, and would have gone on."""


def starts_with_thinking(text: str) -> bool:
    return bool(_OPEN.match(text.lstrip()))


def end_of_thought(text: str, start: int = 0) -> int | None:
    """Where the first closing tag ends. One in quotes counts only if there is no other."""
    rest = text[start:]
    tag = _CLOSE.search(mask(rest)) or _CLOSE.search(rest)
    return start + tag.end() if tag else None


def without_thinking(text: str) -> str:
    """Tags in a string or a comment belong to the code, and stay."""
    kept = ""
    for _ in range(_MAX_THOUGHTS):
        if not (_OPEN.search(text) or _CLOSE.search(text)):
            break
        masked = mask(text)
        opening = _OPEN.search(masked)
        lone = _CLOSE.search(masked, 0, opening.start() if opening else len(masked))
        if lone and _ends_a_draft(text, lone):
            # The template put the opening tag in the prompt.
            kept, text = "", text[lone.end() :]
        elif opening:
            kept += text[: opening.start()]
            text = text[end_of_thought(text, opening.end()) or len(text) :]
        else:
            break
    return kept + text


def _ends_a_draft(text: str, tag: re.Match[str]) -> bool:
    """Otherwise it is a sentence about the tag, after the code."""
    ends_line = not text[tag.end() :].partition("\n")[0].strip()
    return ends_line or bool(_CODE_AHEAD.search(text, tag.end()))


def turns(text: str, cut: bool) -> list[Turn]:
    """What the assistant says. A model that runs past its end token goes on to invent both sides."""
    found, start, speaking = [], 0, True
    for token in _TOKEN.finditer(mask(text)) if _TOKEN.search(text) else ():
        if speaking:
            found.append(Turn(text[start : token.start()], cut=False))
        start, speaking = token.end(), not _ASKER.search(token[0])
    if speaking:
        found.append(Turn(text[start:], cut))
    return [turn for turn in found if turn.text.strip()][:_MAX_TURNS]
