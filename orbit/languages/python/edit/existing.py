"""A file that exists, read: the places that may change, and the habits that new code should follow."""

import ast
import io
import re
import tokenize
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal

from orbit.core.errors import UsageError
from orbit.core.text import digest, suggestion
from orbit.languages.base import ADDITIONS, Change, Fill, Hole, HoleId, Rendered
from orbit.languages.python import names
from orbit.languages.python.definitions import Defined, is_stub
from orbit.languages.python.edit.keeping import Style
from orbit.languages.python.skeleton import Skeleton
from orbit.languages.python.source import (
    Definition,
    Edit,
    Function,
    Source,
    is_text,
    line_ending,
    raw_lines,
    spliced,
    statements,
)

Assignment = ast.Assign | ast.AnnAssign
Kind = Literal["function", "class", "variable"]

_USUAL = 0.9
"""The share of a file's strings that makes their quote its habit."""


@dataclass(frozen=True, eq=False)
class Slot:
    """A hole, and the statement that stands there now; none for a name that is to be added."""

    hole: Hole
    node: ast.stmt | None = None
    defined: Defined | None = None
    code: str = ""

    @property
    def id(self) -> HoleId:
        return self.hole.id

    @property
    def is_stub(self) -> bool:
        return self.defined is not None and is_stub(self.defined)

    @property
    def owner(self) -> str:
        return self.id.name.rpartition(".")[0]

    @property
    def name(self) -> str:
        return self.id.name.rpartition(".")[2]


def assignments(body: list[ast.stmt], name: str) -> list[ast.stmt]:
    found = (node for node in statements(body, enter=False) if isinstance(node, Assignment))
    return [node for node in found if name in names.bound([node])]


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


class Existing:
    """Raises `Unparsable`, or `UsageError` for a name that has no place."""

    def __init__(self, path: str, module: str, change: Change) -> None:
        self.saved = Saved(change.content)
        self.skeleton = Skeleton(path, module, self.saved.text, (), given=True)
        self.source: Source = self.skeleton.source
        self.removed = frozenset(change.remove)
        self.slots = tuple(self._slots(change))
        written = (x for x in self.slots if x.node and not (x.is_stub and x.id.name in change.edit))
        self.originals = {slot.id: Fill(slot.id, slot.code) for slot in written}
        gone = (
            slot.id for slot in self.slots if not slot.node and slot.id.name in {ADDITIONS, *self.removed}
        )
        self.originals |= {hole: Fill(hole, "") for hole in gone}

    def body_of(self, owner: str) -> list[ast.stmt]:
        return self.skeleton.classes[owner].node.body if owner else self.skeleton.body

    def has(self, name: str) -> bool:
        owner, _, last = name.rpartition(".")
        return last in (self.skeleton.members.get(owner, ()) if owner else self.skeleton.names)

    @cached_property
    def style(self) -> Style:
        source, nodes = self.source, list(statements(self.skeleton.body))
        nested = (
            node for node in nodes if isinstance(node, Definition) and source.stands_alone(node.body[0])
        )
        steps = Counter(source.indent(node.body[0]).removeprefix(source.indent(node)) for node in nested)
        docstrings = {node.lineno for node in nodes if is_text(node)}
        quotes = Counter(
            found[1]
            for number, line in enumerate(source.lines, 1)
            if number not in docstrings
            for found in re.finditer(r"""(?<![\w"'])[rbf]?(["'])[^"'\n]+\1""", line.partition("#")[0])
        )
        usual = [quote for quote, number in quotes.items() if number >= _USUAL * quotes.total()]
        return Style(max(steps, key=steps.__getitem__, default="") or "    ", "".join(usual))

    def spacing(self, owner: str) -> int:
        """How many blank lines part two definitions, in a class or at the top."""
        bodies = [x.node.body for x in self.skeleton.classes.values()] if owner else [self.skeleton.body]
        gaps = Counter(
            self.blank_lines_after(self.source.last(above))
            for body in bodies
            for above, below in pairwise(body)
            if isinstance(above, Definition) and isinstance(below, Definition)
        )
        return max(gaps, key=gaps.__getitem__, default=1 if owner else 2)

    def blank_lines_after(self, line: int) -> int:
        rest = self.source.lines[line:]
        return next((index for index, text in enumerate(rest) if text.strip()), len(rest))

    def _slots(self, change: Change) -> Iterator[Slot]:
        wanted = dict.fromkeys([*change.edit, *filter(self._lacks, change.needed), *change.remove])
        outermost = [name for name in wanted if not self._is_covered(name, wanted)]
        found: dict[ast.stmt, tuple[str, Defined | None]] = {}
        for each in self.skeleton.definitions:
            is_function = isinstance(each.node, Function)
            chosen = each.name in outermost or (is_function and not self._is_covered(each.name, wanted))
            if chosen and each.role != "overload":
                found[each.node] = each.name, each
        present = [name for name in outermost if self.has(name) and not self._has_moved(name)]
        for name in present:
            if all(name != other for other, _ in found.values()):
                found |= {node: (name, None) for node in self._assignments(name) if node not in found}
        for owner in (x for x in ("", *self.skeleton.classes) if not self._is_covered(f"{x}.", wanted)):
            for node in statements(self.body_of(owner), enter=False):
                bound = names.bound([node]) if isinstance(node, Assignment) else ()
                if bound and node not in found and self.source.stands_alone(node):
                    found[node] = f"{owner}.{min(bound)}".lstrip("."), None
        seen: Counter[str] = Counter()
        for node, (name, defined) in sorted(found.items(), key=lambda item: item[0].lineno):
            kind: Kind = "function" if isinstance(node, Function) else "class" if defined else "variable"
            code = self.source.code(node)
            yield Slot(Hole(HoleId(self.skeleton.path, name, seen[name]), kind, code), node, defined, code)
            seen[name] += 1
        for name in (name for name in outermost if name not in present):
            if name not in self.removed:
                self._check_owner(name)
            yield Slot(Hole(HoleId(self.skeleton.path, name), _likely_kind(name), f"# new: {name}"))
        yield Slot(Hole(HoleId(self.skeleton.path, ADDITIONS), "additions", digest(self.saved.text)))

    def _has_moved(self, name: str) -> bool:
        """Whether a name that is to be removed is only imported."""
        is_defined = any(x.name == name for x in self.skeleton.definitions)
        return name in self.removed and not (is_defined or "." in name or assignments(self.body_of(""), name))

    def _lacks(self, name: str) -> bool:
        owner = name.rpartition(".")[0]
        return not self.has(name) and (not owner or owner in self.skeleton.classes)

    def _is_covered(self, name: str, wanted: dict[str, None]) -> bool:
        """Whether what holds it is rewritten or added as a whole."""
        return any(name[:at] in wanted for at, letter in enumerate(name) if letter == ".")

    def _assignments(self, name: str) -> list[ast.stmt]:
        owner, _, last = name.rpartition(".")
        overloads = [x.node for x in self.skeleton.definitions if x.name == name]
        nodes = assignments(self.body_of(owner), last) or [*overloads]
        if not nodes:
            raise UsageError(
                f'"{name}" is imported or bound in passing here, not defined. '
                "List the file that defines it, or name the function that uses it."
            )
        if shared := [node for node in nodes if not self.source.stands_alone(node)]:
            raise UsageError(f'"{name}" shares line {shared[0].lineno} with other code. Give it its own.')
        return nodes

    def _check_owner(self, name: str) -> None:
        owner = name.rpartition(".")[0]
        if not owner or owner in self.skeleton.classes:
            return
        functions = [x.name for x in self.skeleton.definitions if isinstance(x.node, Function)]
        if outer := [other for other in functions if name.startswith(f"{other}.")]:
            raise UsageError(f'"{name}" is local to a function. Name "{outer[0]}" in "edit" instead.')
        near = suggestion(owner, self.skeleton.classes) or suggestion(name, functions)
        fix = near or f' To add it, name "{owner}" in "edit".'
        raise UsageError(f'"{name}" needs the class "{owner}", which the file does not define.{fix}')


def _likely_kind(name: str) -> Kind:
    """By its spelling. A reply may define it as any kind."""
    last = name.rpartition(".")[2]
    if (last.isupper() and len(last) > 1) or last in ("__all__", "__version__", "__slots__"):
        return "variable"
    return "class" if last.lstrip("_")[:1].isupper() else "function"
