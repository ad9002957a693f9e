"""The `Document` of a file that is written whole: one hole, checked by a parser where there is one."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from orbit.core.text import digest
from orbit.languages.base import (
    HOLE_ERROR,
    WHOLE,
    Change,
    Detail,
    Doctest,
    Fill,
    Fills,
    Harvest,
    Hole,
    HoleId,
    Problem,
    Rendered,
    Span,
    Surroundings,
)
from orbit.languages.formats import PARSERS
from orbit.languages.saved import Saved

OPEN_BODY = re.compile(r"(?<=\{)[ \t]*\.\.\.[ \t]*(?=\})|^[ \t]*\.\.\.[ \t]*$", re.MULTILINE)
"""How an interface says that a part is left to the model."""

_FENCE_WORDS = {"ipynb": "json", "md": "markdown", "yml": "yaml", "txt": "text"}
_DATA = {"markdown", "rst", "adoc", "text", *PARSERS, "yaml", "csv", "xml"}
_STUB_CHARACTERS = {Detail.FULL: 4000, Detail.IN_USE: 2000, Detail.NO_DOCSTRINGS: 800, Detail.MINIMAL: 240}


@dataclass(frozen=True)
class Wanted:
    """What the spec says of one file."""

    path: str
    interface: str | None
    exports: tuple[str, ...]
    given: bool
    old: Saved | None
    checked: bool
    """Commands gate the file, so its own compiler will read it."""
    change: Change | None


class WholeFile:
    """An interface with nothing left open is the file. Otherwise the model writes all of it."""

    doctests: tuple[Doctest, ...] = ()

    def __init__(self, wanted: Wanted) -> None:
        self.path, self.change = wanted.path, wanted.change
        self._wanted = wanted
        self._suffix = PurePosixPath(wanted.path).suffix.lstrip(".").lower()
        self._interface = wanted.interface or ""
        self._old = wanted.old.text if wanted.old else ""
        self._id = HoleId(wanted.path, WHOLE)

    @property
    def language(self) -> str:
        return _FENCE_WORDS.get(self._suffix, self._suffix) or "text"

    @cached_property
    def holes(self) -> tuple[Hole, ...]:
        wanted = self._wanted
        if wanted.given or (wanted.interface is not None and not self._is_outline()):
            return ()
        # A reply to an older text of the file would undo all that has changed in it since.
        shown = [digest(self._interface, self._old)] if self._interface or self._old else []
        return (Hole(self._id, "file", ", ".join([*wanted.exports, *shown])),)

    @property
    def imports(self) -> frozenset[str]:
        return frozenset()

    @property
    def originals(self) -> Fills:
        return {self._id: Fill(self._id, self._old)} if self.holes and self._wanted.old else {}

    def encode(self, text: str) -> bytes:
        return self._wanted.old.encode(text) if self._wanted.old else text.encode()

    def harvest(self, code: str, around: Surroundings) -> Harvest:
        if not self.holes:
            return Harvest()
        if code.strip() in ("", "..."):
            return Harvest.refusal(f"{self.path} is empty. Write the whole file.", self._id)
        if re.search("[\0\ud800-\udfff]", code):
            return Harvest.refusal("The reply holds characters that are not text.", self._id)
        code = code.strip("\r\n") + "\n"
        return Harvest((Fill(self._id, self._wanted.old.aligned(code) if self._wanted.old else code),))

    def render(self, fills: Fills, *, placeholders: bool = True) -> Rendered:
        if not self.holes:
            return Rendered(self._interface)
        if fill := fills.get(self._id) or self.originals.get(self._id):
            return self._whole(fill.code)
        return Rendered(self._placeholder() if placeholders else self._interface)

    def validate(self, rendered: Rendered, around: Surroundings) -> tuple[Problem, ...]:
        text = rendered.text
        if not rendered.spans or (self._wanted.old and text == self._old):
            return ()
        messages = [*self._breaches(text), *self._shortcuts(text)]
        return tuple(Problem(self._id, message) for message in messages)

    def adopt(self, text: str) -> tuple[Rendered, tuple[Problem, ...]]:
        if not self.holes:
            return Rendered(text), ()
        return self._whole(text), tuple(Problem(self._id, message) for message in self._breaches(text))

    def names(self, text: str) -> frozenset[str] | None:
        return None

    def stub(self, text: str, detail: Detail, used: Collection[str]) -> str:
        limit, mark = _STUB_CHARACTERS[min(detail, Detail.MINIMAL)], "\n...\n"
        if len(text) <= limit:
            return text
        start = text[: limit - len(mark)]
        return (start.rpartition("\n")[0] or start) + mark

    def view(self, fills: Fills, asked: Collection[HoleId], detail: Detail) -> str:
        """Never shortened: what the model does not see, it cannot write back."""
        return self._old or self._interface

    def opening(self, hole: HoleId) -> str:
        return ""

    def stand_ins(self, value: str) -> Fills:
        return {}

    def _whole(self, text: str) -> Rendered:
        return Rendered(text, (Span(self._id, 1, text.rstrip("\n").count("\n") + 1),))

    def _is_outline(self) -> bool:
        return self.language not in _DATA and bool(OPEN_BODY.search(self._interface))

    def _placeholder(self) -> str:
        return f"# {HOLE_ERROR}: this file is not written yet.\n"

    def _breaches(self, text: str) -> Iterator[str]:
        """What is wrong with the file, whoever wrote it."""
        yield from (f"{self.path} must define `{name}`." for name in self._wanted.exports if name not in text)
        # An old file that the parser refuses is in a dialect, such as JSON with comments.
        if (error := self._syntax_error(text)) and not (self._old.strip() and self._syntax_error(self._old)):
            yield f"{self.path} is not valid {self.language.upper()}: {error}"

    def _syntax_error(self, text: str) -> str:
        try:
            PARSERS.get(self._suffix, str)(text)
        except (ValueError, RecursionError) as error:
            return str(error)
        return ""

    def _shortcuts(self, text: str) -> Iterator[str]:
        """What is wrong with the file if a model wrote it."""
        for number in self._wanted.old.unwritable(text)[:3] if self._wanted.old else ():
            yield f"{self.path} is not saved as UTF-8, so a changed line must be ASCII. Line {number} is not."
