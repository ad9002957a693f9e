"""The `Document` of a new Python file."""

import ast
import copy
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence

from orbit.core.errors import UsageError
from orbit.languages.base import (
    Detail,
    Doctest,
    Fill,
    Fills,
    Harvest,
    HoleId,
    Problem,
    Rendered,
    Span,
    Surroundings,
)
from orbit.languages.python import names
from orbit.languages.python.definitions import (
    Defined,
    candidates,
    complaint,
    definitions,
    is_empty,
    is_idle,
    is_kept,
    narrowing,
)
from orbit.languages.python.newer import unparse
from orbit.languages.python.render import render
from orbit.languages.python.reply import Reply, read_reply
from orbit.languages.python.skeleton import Skeleton, Slot, unassigned
from orbit.languages.python.source import (
    Function,
    Source,
    Unparsable,
    end,
    normalised,
    parse,
    read,
    split_lines,
)
from orbit.languages.python.validate import missing_exports, validate
from orbit.languages.python.view import Stub, View, offered_names, opening


class PythonFile(ABC):
    """What a new file and an edited one have in common."""

    language = "python"
    _skeleton: Skeleton

    @property
    def imports(self) -> frozenset[str]:
        return self._skeleton.imports

    def names(self, text: str) -> frozenset[str] | None:
        try:
            return offered_names(self._skeleton, read(text))
        except Unparsable:
            return None

    def stub(self, text: str, detail: Detail, used: Collection[str]) -> str:
        try:
            source = read(text)
        except Unparsable:
            source = self._skeleton.source
        return Stub(self._skeleton, source, detail, used).text()

    def harvest(self, code: str, around: Surroundings) -> Harvest:
        try:
            return self._harvest(code, around)
        except Unparsable as error:
            line = "".join(split_lines(normalised(code))[error.line - 1 : error.line]).strip()[:120]
            shown = f": `{line}`" if line and line.isprintable() else ""
            return Harvest.refusal(f"Syntax error on line {error.line}, {error.reason}{shown}")
        except RecursionError:
            return Harvest.refusal("The code is nested too deeply.")

    @abstractmethod
    def _harvest(self, code: str, around: Surroundings) -> Harvest: ...


class NewPython(PythonFile):
    change = None

    def __init__(
        self,
        path: str,
        module: str,
        interface: str | None,
        exports: Sequence[str] = (),
        *,
        given: bool = False,
        own: Collection[str] = (),
    ) -> None:
        self.path, self._own = path, own
        self._interface = interface or ""
        try:
            self._skeleton = Skeleton(path, module, interface, exports, given=given)
            self.holes = tuple(slot.hole for slot in self._skeleton.slots)
        except Unparsable as error:
            raise UsageError(str(error)) from None
        except RecursionError:
            raise UsageError("line 1: the code is nested too deeply") from None

    @property
    def doctests(self) -> tuple[Doctest, ...]:
        return self._skeleton.doctests

    @property
    def originals(self) -> Fills:
        return {}

    def encode(self, text: str) -> bytes:
        return text.encode()

    def _harvest(self, code: str, around: Surroundings) -> Harvest:
        from orbit.languages.python.harvest import harvest  # it imports libcst, which planning can do without

        return harvest(Reply(read_reply(code, self._skeleton, around), self._skeleton, around))

    def render(self, fills: Fills, *, placeholders: bool = True) -> Rendered:
        if not self.holes:
            return Rendered(self._interface)
        return render(self._skeleton, fills, self._own, placeholders=placeholders)

    def validate(self, rendered: Rendered, around: Surroundings) -> tuple[Problem, ...]:
        return validate(self._skeleton, rendered, around)

    def adopt(self, text: str) -> tuple[Rendered, tuple[Problem, ...]]:
        return adopt(self._skeleton, text)

    def view(self, fills: Fills, asked: Collection[HoleId], detail: Detail) -> str:
        # A mark can be longer than the code that it stands for, so a level may fall back on an earlier one.
        levels = (Detail(level) for level in range(min(detail, Detail.MINIMAL), -1, -1))
        return min((View(self._skeleton, fills, asked, level).text() for level in levels), key=len)

    def opening(self, hole: HoleId) -> str:
        return next((opening(self._skeleton, slot) for slot in self._skeleton.slots if slot.id == hole), "")

    def stand_ins(self, value: str) -> Fills:
        return stand_ins(self._skeleton, value)


def adopt(skeleton: Skeleton, text: str) -> tuple[Rendered, tuple[Problem, ...]]:
    try:
        source = Source(text)
        parse(source.text, compiled=True)
    except Unparsable as error:
        return Rendered(text), (Problem(None, f"Syntax error on line {error.line}, {error.reason}"),)
    offered = definitions(source.tree.body)
    slots = {slot.defined: slot for slot in skeleton.slots if slot.defined}
    defined = names.bound(source.tree.body)
    spans, problems = [], []
    for wanted in skeleton.definitions:
        hole = slots[wanted].id if wanted in slots else None
        found = next(iter(candidates(wanted, skeleton.definitions, offered)), None)
        if found is None:
            if wanted.role != "overload" and (wanted.parent or wanted.name not in defined):
                problems.append(Problem(hole, f"`{wanted.name}` is not defined."))
            continue
        if hole:
            spans.append(Span(hole, source.first(found.node), end(found.node)))
        if fault := _fault(source, wanted, found, is_hole=hole is not None):
            problems.append(Problem(hole, fault))
    defined -= {names.last_name(node.target) for node in unassigned(source.tree)}
    for slot in (slot for slot in skeleton.slots if not slot.defined):
        spans += _statements(skeleton, source, slot)
        if slot.hole.kind == "variable" and slot.id.name not in defined:
            problems.append(Problem(slot.id, f"`{slot.id.name}` is not assigned."))
    problems += missing_exports(skeleton, source.tree, None if "*" in defined else frozenset())
    return Rendered(text, tuple(spans)), tuple(problems)


def _fault(source: Source, wanted: Defined, found: Defined, *, is_hole: bool) -> str | None:
    if not isinstance(wanted.node, Function) or not isinstance(found.node, Function):
        return None
    if reason := narrowing(wanted.node, found.node):
        return complaint(wanted.name, wanted.node, reason)
    meant = is_kept(source, found.node) or is_idle(source, wanted, found)
    return (
        f"`{wanted.name}` has no implementation." if is_hole and is_empty(found.node) and not meant else None
    )


def _statements(skeleton: Skeleton, source: Source, slot: Slot) -> Iterator[Span]:
    body: list[ast.stmt] = source.tree.body
    for node in body:
        usage = names.usage(node)
        if slot.hole.kind == "variable":
            belongs = slot.id.name in usage.binds | usage.changes_now
        else:
            belongs = not usage.binds & skeleton.names
        if belongs:
            yield Span(slot.id, source.first(node), end(node))


def stand_ins(skeleton: Skeleton, value: str) -> Fills:
    slots = (slot for slot in skeleton.slots if slot.hole.kind != "module")
    return {slot.id: Fill(slot.id, stand_in(slot.node, value)) for slot in slots}


def stand_in(node: ast.stmt, value: str) -> str:
    """For a function, a class or an annotated name."""
    node = copy.copy(node)
    if isinstance(node, Function):
        node.body = ast.parse("pass" if node.name == "__init__" else f"return {value}").body
    elif isinstance(node, ast.ClassDef):
        node.body = [ast.Pass()]
    elif isinstance(node, ast.AnnAssign):
        node.value = ast.parse(value, mode="eval").body
    return unparse(node) + "\n"
