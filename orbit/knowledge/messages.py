"""Finds error messages in text, and judges whether two of them report the same problem.

A message is wording with values filled in. Some values say what is wrong, such as the missing module or
the built-in type: these subjects must agree. The others are names from one person's program, and may differ.
"""

import builtins
import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

from orbit.knowledge.words import keywords, stem, tokens

_MARK = re.compile(r"(?:Error|Exception|Warning|error|ERROR)[*`]* ?:[ *`]*\S")
_LINES_KEPT = 6
_LINE_CHARS = 240
_WORDS_COMPARED = 12
_ALIKE = 0.8
_LONG_RUN = 7

_KIND = re.compile(r"\b(\w*(?:Error|Exception|Warning)|error|ERROR)[*`]* ?:")
# Any class can be raised, but only the start of a line shows that a name such as `DoesNotExist` is one.
_OTHER_KIND = re.compile(r"^(?:[\w.]+\.([A-Za-z]\w+)|([A-Z][a-z]+[A-Z]\w+)): ")
_PLAIN_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
# Older posts know these errors by the names that Python once gave them.
_RENAMED = {"modulenotfounderror": "importerror", "ioerror": "oserror", "filenotfounderror": "oserror"}
_NOISE = re.compile(
    r"""\.? Did\ you\ (?:mean|forget).* | \[(?:Errno|WinError)\ -?\d+\] | \(unknown\ location\)
    | (?<![\w>])(?:[A-Za-z]:\\|https?://|~?\.*/)[\w.\\/-]*\w[\w.\\/-]*""",
    re.VERBOSE,
)
_VALUE = re.compile(
    r"""(?<!\w) b? (?P<quote>['"`])  # up to three words: more than that is a message in its own right
        (?P<quoted> (?:(?!(?P=quote))\S)* (?:\ (?:(?!(?P=quote))\S)+){0,2} ) (?P=quote) (?!\w)
    | (?<![\w.])(?P<called>[\w.<>]+)\(\)
    | (?<=named\ )(?P<bare>[\w.]*\w)""",
    re.VERBOSE,
)
_BEFORE_SUBJECT = ("named ", "attribute ", "import name ", "keyword argument ", "module ", "from ")
_AFTER_SUBJECT = (" object has no attribute", " is not defined", " codec")
_OPERATOR = re.compile(r"(?<= for )[-+*/%@&|^<>]+(?==?:)")
_DOTTED = re.compile(r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+")
_WHOLE_NAME = re.compile(r"\w+(?:[.-]\w+)*")
_TYPES = frozenset(
    {name for name, value in vars(builtins).items() if isinstance(value, type) and name.islower()}
    | {"nonetype", "function", "method", "module", "generator", "coroutine", "builtin_function_or_method"}
    | {"dict_keys", "dict_values", "dict_items", "self", "cls"}
)
# Unquoted, only these are surely types: "object", "type", "range" and "set" are also plain English.
_BARE_TYPES = frozenset({"nonetype", "int", "str", "float", "bool", "bytes", "list", "tuple", "dict"})


@dataclass(frozen=True)
class Message:
    kind: str | None
    wording: tuple[str, ...]
    subjects: tuple[str, ...]
    names: tuple[str, ...]
    operator: str | None
    text: str

    @cached_property
    def stems(self) -> list[str]:
        return [stem(word) for word in self.wording]

    def mentions(self, value: str) -> bool:
        """A whole name only: a missing `torch` is not a missing `torch.utils.tensorboard`."""
        return value in (self._whole_names if _WHOLE_NAME.fullmatch(value) else self.text)

    @cached_property
    def _whole_names(self) -> set[str]:
        return set(_WHOLE_NAME.findall(self.text))


def error_lines(text: str) -> str:
    """The distinct error messages that a post quotes, one on each line, for the index."""
    found: dict[str, None] = {}
    for mark in _MARK.finditer(text):
        start = mark.start()
        while start and text[start - 1].isalnum():
            start -= 1
        if not text.endswith("except ", 0, start):
            found[text[start : start + _LINE_CHARS].partition("\n")[0].replace("\\_", "_")] = None
            if len(found) == _LINES_KEPT:
                break
    return "\n".join(found)


def parse(line: str) -> Message:
    line = line.replace("\\_", "_").translate(_PLAIN_QUOTES)
    kind, text = _split_kind(line)
    text = _NOISE.sub(" ", text[: 2 * _LINE_CHARS]).strip()
    subjects: list[str] = []
    names: list[str] = []

    def set_aside(found: re.Match[str]) -> str:
        value = (found["quoted"] or found["called"] or found["bare"] or "").lower()
        if tokens(value):
            (subjects if _is_subject(found, value) else names).append(value)
        return " "

    wording = keywords(_VALUE.sub(set_aside, text))
    whole = _WHOLE_NAME.findall(text.lower())
    subjects += [word for word in wording[:_WORDS_COMPARED] if word in _BARE_TYPES and word in whole]
    operator = _OPERATOR.search(text)
    return Message(
        kind, tuple(wording), tuple(subjects), tuple(names), operator and operator[0], text.lower()
    )


def likeness(asked: Message, quoted: Message) -> float:
    """0 for different problems; otherwise about 1, and more for each detail that agrees."""
    wanted = asked.stems[:_WORDS_COMPARED]
    if not all(map(quoted.mentions, asked.subjects)) or _differ(asked.operator, quoted.operator):
        return 0
    blocks = SequenceMatcher(None, wanted, quoted.stems, autojunk=False).get_matching_blocks()[:-1]
    if not blocks:
        return 0
    # A post's own prose often surrounds the message, so only the stretch that lines up with it counts.
    first, last = blocks[0], blocks[-1]
    stretch = quoted.stems[max(0, first.b - first.a) : last.b + len(wanted) - last.a]
    shared = sum(block.size for block in blocks)
    overlap = 2 * shared / (len(wanted) + len(stretch))
    if overlap < _ALIKE and max(block.size for block in blocks) < _LONG_RUN:
        return 0
    if not _is_enough(asked, quoted, shared, len(wanted)) or _has_other_subject(asked, quoted):
        return 0
    same_names = sum(map(quoted.mentions, asked.names)) / (len(asked.names) or 1)
    return overlap * (0.5 + 0.5 * shared / len(wanted)) + 0.1 * (asked.kind == quoted.kind) + 0.2 * same_names


def _is_enough(asked: Message, quoted: Message, shared: int, wanted: int) -> bool:
    """The fewer words a message has, the more else must agree."""
    if shared >= 3:
        return True
    if shared < wanted or _differ(asked.kind, quoted.kind):
        return False
    is_all_it_says = asked.kind == quoted.kind and len(quoted.stems) == wanted
    if wanted == 1:
        return is_all_it_says and "_" in asked.wording[0]
    spoken = _spoken(asked)
    return (is_all_it_says and asked.kind is not None) or (
        spoken.count(" ") >= 2 and spoken in _spoken(quoted)
    )


def _spoken(message: Message) -> str:
    """The wording with its small words, which the index leaves out."""
    return " ".join(tokens(_VALUE.sub(" ", message.text)))


def _has_other_subject(asked: Message, quoted: Message) -> bool:
    """Whether the post has a subject where the query has a name of its own: `'NoneType'` for `'Task'`."""
    if not asked.names:
        return False
    return not all(map(asked.mentions, quoted.subjects[: len(asked.subjects) + 1]))


def _differ(one: str | None, other: str | None) -> bool:
    return bool(one and other and one != other)


def _split_kind(line: str) -> tuple[str | None, str]:
    marks = list(_KIND.finditer(line, 0, 2 * _LINE_CHARS))
    # In "Python Error: ValueError: ...", the class is the kind.
    for mark in marks:
        if mark[1].lower() not in ("error", "warning"):
            return _RENAMED.get(mark[1].lower(), mark[1].lower()), line[mark.end() :]
    if other := _OTHER_KIND.match(line):
        return (other[1] or other[2]).lower(), line[other.end() :]
    return None, line[marks[0].end() :] if marks else line


def _is_subject(found: re.Match[str], value: str) -> bool:
    if found["called"]:
        return hasattr(builtins, value) and not value.startswith("_")
    before, after = found.string[: found.start()], found.string[found.end() :]
    if value in _TYPES or before.endswith(_BEFORE_SUBJECT) or after.startswith(_AFTER_SUBJECT):
        return True
    # A dotted type belongs to a library. After a closing colon stands data, such as a file's name.
    return bool(_DOTTED.fullmatch(value)) and not (before.endswith(": ") and not after.strip())
