"""Divides a reply: into its answer and its thinking, and at its fences or the tags in their place."""

import re
from dataclasses import dataclass, replace

from orbit.executor.mends.source import indent_of, mask

MAX_BLOCKS = 400

_TAGS = r"pre|code|python|answer|solution|output|content|file|path|parameter|arg_value|function|tool_call"
_MARK = re.compile(
    rf"""
      (?P<fence>`{{3,}}|^[ \t]*~{{3,}}(?=[\w ]*$))
      (?:[ ]?(?:python3?|py)[ ](?=(?:def|class|import|from)[ ])  # code on the fence's own line
        | (?=(?:def|class|import|from|return)[ ])
        | (?P<info>[^\n`]*)\n?)
    | (?P<open>(?:^[ \t]*|(?<=>))(?:<(?:{_TAGS})(?:[ =][^<>\n]{{0,200}})?>|<!\[CDATA\[)
        | ^[ \t]*\[(?:PYTHON|PY|CODE|ANSWER|SOLUTION|TESTS?)\])\n?
    | (?:\]\]>)?</(?:{_TAGS})> | \[/(?:PYTHON|PY|CODE|ANSWER|SOLUTION|TESTS?)\]
    """,
    re.VERBOSE | re.MULTILINE,
)
_FILE = re.compile(r"(?<![\w./-])[\w./-]{1,200}\.(?:py|pyi|js|ts|json|toml|ya?ml|md|txt|sh|html|css|csv)\b")
_PROSE = re.compile(r"\s*(?:[A-Z][a-z']*[,!]?(?: [A-Za-z`'][^=\n]*|[:.!,])|\*\*.*|#{2,} .*)$")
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
class Block:
    text: str
    fenced: bool = True
    language: str = ""
    heading: str = ""
    """The words that introduce it, which may name a file."""
    cut: bool = False
    is_open: bool = False
    """No fence closes it."""

    @property
    def files(self) -> list[str]:
        return [name.removeprefix("./") for name in _FILE.findall(self.heading)]

    @property
    def is_titled(self) -> bool:
        """The heading is a file's name, not a sentence that mentions one."""
        return bool(self.files) and len(re.findall(r"[A-Za-z]+", _FILE.sub("", self.heading))) <= 2


def is_prose(line: str) -> bool:
    return bool(_PROSE.match(line[:300]))


def first_line(text: str) -> str:
    return next((line for line in text.split("\n") if line.strip()), "")


def split_blocks(text: str, masked: str, *, inside: bool, cut: bool) -> list[Block]:
    """Every stretch between two marks, prose included: with a fence missing, the code may be in any.

    Marks are looked for in `masked`, which hides those that are part of the code.
    """
    blocks: list[Block] = []
    pending, start, margin = Block("", fenced=inside), 0, 0
    for mark in _MARK.finditer(masked):
        if len(blocks) >= MAX_BLOCKS:
            return blocks
        _add(blocks, replace(pending, text=_dedent(text[start : mark.start()], margin)))
        info = text[slice(*mark.span("info"))].strip() if mark["info"] else ""
        opens = bool(mark["open"] or (mark["fence"] and (info or not pending.fenced)))
        title = text[slice(*mark.span("open"))] if mark["open"] else info
        language = re.split(r"[^\w+]", info.lower())[0]
        heading = title if _FILE.search(title) else _heading(blocks) if opens else ""
        pending, start = Block("", opens, language, heading), mark.end()
        margin = _margin(text, mark) if opens else 0
    _add(blocks, replace(pending, text=_dedent(text[start:], margin), cut=cut))
    return blocks


def _add(blocks: list[Block], block: Block) -> None:
    if not block.text.strip():
        return
    comment = Block("", heading=first_line(block.text)[:300])
    if block.fenced and comment.heading.startswith("#") and comment.is_titled:
        block = replace(block, heading=comment.heading)
    blocks.append(block)


def _heading(blocks: list[Block]) -> str:
    if not blocks:
        return ""
    above, _, line = blocks[-1].text.strip().rpartition("\n")
    return "" if above and blocks[-1].fenced else line[-300:]


def _margin(text: str, mark: re.Match[str]) -> int:
    before = text[max(0, mark.start() - 40) : mark.start()].rpartition("\n")[2]
    return 0 if before.strip() else len(before) + indent_of(mark[0])


def _dedent(text: str, margin: int) -> str:
    """Under an indented fence, as in a list item, the lines of a string are indented too."""
    lines = text.split("\n")
    if not margin or any(line[:margin].strip() for line in lines):
        return text
    return "\n".join(line[margin:] for line in lines)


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


def is_same_file(name: str, path: str) -> bool:
    """Whether one path ends in the other, as when a model leaves out the folders above."""
    return f"/{path}".endswith(f"/{name}") or name.endswith(f"/{path}")
