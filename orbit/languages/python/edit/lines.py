"""A Python file as it is saved, and as logical lines, each with what it means apart from its layout."""

import ast
import io
import re
import tokenize
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple

from orbit.core.errors import UsageError
from orbit.languages.base import Rendered
from orbit.languages.python.newer import tokenizable
from orbit.languages.python.source import (
    Edit,
    Unparsable,
    line_ending,
    margin,
    parse,
    raw_lines,
    spliced,
    split_lines,
)

_SETTINGS = (
    "{}",
    "{} pass",
    "if 0: pass\n{}",
    "if 0: pass\n{} pass",
    "try: pass\n{}",
    "try: pass\n{} pass",
    "{}\nfinally: pass",
    "{} pass\nfinally: pass",
    "{}\ndef _(): pass",
    "{}\n case _: pass",
    "match 0:\n {}",
    "match 0:\n {} pass",
)
"""Around any one logical line, one of these makes a program."""
_SIMPLE_STRING = re.compile(r"""([A-Za-z]*)(["'])([^"']*)\2""")
_STRING = re.compile(r"""[A-Za-z]*["']""")


@dataclass(frozen=True)
class Splice(Edit):
    is_raw: bool = False
    """Its line endings are already the file's."""


class Saved:
    def __init__(self, content: bytes) -> None:
        try:
            self.encoding = tokenize.detect_encoding(io.BytesIO(content).readline)[0]
            self.text = content.decode(self.encoding)
        except (SyntaxError, UnicodeDecodeError) as error:
            raise UsageError(f"it cannot be decoded ({error}). Save it as UTF-8.") from None
        if self.encode(self.text) != content:
            raise UsageError(f"saving it as {self.encoding} would change other lines. Save it as UTF-8.")
        self.lines = raw_lines(self.text)
        endings = Counter(line_ending(line) for line in self.lines if line[-1] in "\r\n")
        self.newline = max(endings, key=endings.__getitem__, default="\n")
        self._unended = bool(self.lines) and self.lines[-1][-1] not in "\r\n"
        if self._unended:
            self.lines[-1] += self.newline

    def encode(self, text: str) -> bytes:
        """In a string or a comment, an escape stands for a character that the encoding lacks."""
        return text.encode(self.encoding, errors="backslashreplace")

    def spliced(self, splices: Iterable[Splice]) -> Rendered:
        edits = (x if x.is_raw else replace(x, text=x.text.replace("\n", self.newline)) for x in splices)
        done = spliced(self.lines, edits)
        return replace(done, text=done.text.removesuffix("\n").removesuffix("\r")) if self._unended else done


class Style(NamedTuple):
    unit: str = "    "
    """One level of indentation."""
    quote: str = ""
    """Empty if the file has no clear habit."""


class Word(NamedTuple):
    before: str
    """The space, line breaks and comments since the last word. A trailing comma counts as space."""
    text: str

    @property
    def is_string(self) -> bool:
        return bool(_STRING.match(self.text))

    @property
    def quote(self) -> str:
        """Of a string that could as well have the other."""
        found = _SIMPLE_STRING.fullmatch(self.text)
        return found[2] if found else ""

    @property
    def key(self) -> str:
        return meaning(self.text) if self.is_string else self.text

    def quoted(self, quote: str) -> "Word":
        found = _SIMPLE_STRING.fullmatch(self.text) if quote else None
        return Word(self.before, found[1] + quote + found[3] + quote) if found else self


@dataclass(frozen=True, eq=False)
class Line:
    gap: tuple[str, ...]
    """The blank lines and comments above it."""
    indent: str
    depth: int
    words: tuple[Word, ...]
    """Empty for the line that only carries the closing comments."""
    trailer: str
    """From its last word to its end."""
    is_docstring: bool = False

    @cached_property
    def code(self) -> str:
        return "".join(word.before + word.text for word in self.words)

    @cached_property
    def key(self) -> str:
        if self.is_docstring:
            return " ".join(str(ast.literal_eval(self.code)).split()) + "\0"
        return meaning(self.code)

    @property
    def spelling(self) -> list[str]:
        return [line.strip() for line in self.code.split("\n")]

    @property
    def defines(self) -> str:
        texts = [word.text for word in self.words[:3] if word.text != "async"]
        return texts[1] if texts[:1] in (["def"], ["class"]) else ""

    @property
    def is_decorator(self) -> bool:
        return self.code.startswith("@")

    @property
    def notes_above(self) -> list[str]:
        return [line.strip() for line in self.gap if line.strip()]

    @property
    def notes_within(self) -> list[str]:
        space = "".join(word.before for word in self.words) + self.trailer
        return [note.strip() for note in re.findall(r"#.*", space)]

    def text(self) -> str:
        return "".join(self.gap) + self.indent + self.code + self.trailer

    def moved(self, indent: str, unit: str = "") -> "Line":
        """At another indentation. With a `unit`, that stands for each four spaces of a hanging indent."""
        if indent == self.indent and not unit:
            return self
        hanging = unit and re.match(r".*[(\[{]\s*(#.*)?\n", self.code)

        def move(space: str, convert: bool) -> str:
            rest = space.removeprefix(self.indent)
            if not space.startswith(self.indent):
                return space
            return indent + (rest.replace("    ", unit) if convert else rest)

        def before(word: Word) -> str:
            return re.sub(r"(?<=\n)[ \t]*(?![\s])", lambda found: move(found[0], bool(hanging)), word.before)

        gap = (move(margin(x), bool(unit)) + x.lstrip(" \t") if x.strip() else x for x in self.gap)
        words = tuple(Word(before(word), word.text) for word in self.words)
        return replace(self, gap=tuple(gap), indent=indent, words=words)


@lru_cache(maxsize=4096)
def meaning(code: str) -> str:
    """Equal for two logical lines that differ only in quotes, brackets, wrapping and comments."""
    for setting in _SETTINGS:
        with suppress(Unparsable):
            tree = parse(setting.replace("{}", code) + "\n")
            # Without its setting, `try:` would mean the same as `finally:`.
            return setting + ast.dump(tree).replace(", kind='u'", "")
    return code


def lines_of(code: str) -> list[Line]:
    """Of code that parses and starts at the left margin. Their texts, joined, are that code."""
    found: list[Line] = []
    words: list[Word] = []
    depth = done = 0
    lead = ""
    for kind, first, last in _tokens(code):
        if kind in (tokenize.INDENT, tokenize.DEDENT):
            depth += 1 if kind == tokenize.INDENT else -1
        elif kind == tokenize.NEWLINE and words:
            indent = lead.rpartition("\n")[2]
            gap = tuple(split_lines(lead[: len(lead) - len(indent)]))
            line = Line(gap, indent, depth, tuple(words), code[done:last])
            found.append(replace(line, is_docstring=_is_docstring(line, found)))
            words, done = [], last
        elif kind not in (tokenize.COMMENT, tokenize.NL, tokenize.NEWLINE, tokenize.ENDMARKER):
            before, text, done = code[done:first], code[first:last], last
            if not words:
                lead, before = before, ""
            elif text in (")", "]", "}") and words[-1].text == ",":
                before = "".join(words.pop()) + before
            words.append(Word(before, text))
    return [*found, Line(tuple(split_lines(code[done:])), "", 0, (), "")]


def _is_docstring(line: Line, above: list[Line]) -> bool:
    opens = bool(above) and bool(above[-1].defines) and line.depth > above[-1].depth
    return opens and len(line.words) == 1 and bool(re.match(r"""[rRuU]?["']""", line.code))


def _tokens(code: str) -> Iterator[tuple[int, int, int]]:
    """The kind and both offsets of each. An f-string is one token, as it was before Python 3.12."""
    starts = [0, *accumulate(map(len, split_lines(code)))]
    for token in tokenize.generate_tokens(io.StringIO(tokenizable(code)).readline):
        first, last = (starts[min(row, len(starts)) - 1] + column for row, column in (token.start, token.end))
        yield token.type, first, last
