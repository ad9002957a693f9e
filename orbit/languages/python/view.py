"""The file as the model sees it: the holes that it is asked for in full, and the rest in short."""

import ast
import re
from collections.abc import Collection, Iterator

from orbit.languages.base import Detail, Fills, HoleId
from orbit.languages.python import names, outline
from orbit.languages.python.definitions import CONSTRUCTORS, DEFINE_HERE, LATER, WRITTEN
from orbit.languages.python.piece import Piece, pieces
from orbit.languages.python.skeleton import Skeleton, Slot
from orbit.languages.python.source import (
    Definition,
    Function,
    Import,
    Source,
    after_docstring,
    blocks,
    end,
    indented,
    is_text,
    statements,
)
from orbit.languages.testfiles import is_for_tests

_SHORT_BODY = 12
"""The most lines of a constructor or a given function that is still shown when space is short."""
_OUTLINE = 3000
"""The most characters of sibling signatures at the last level of detail."""


def opening(skeleton: Skeleton, slot: Slot) -> str:
    if slot.defined is None or slot.hole.kind != "function":
        return ""
    source, node = skeleton.source, slot.defined.node
    owners, parent = list[Definition](), slot.defined.parent
    while parent:
        owners.insert(0, parent.node)
        parent = parent.parent
    if not slot.defined.branch:
        classes = (
            outline.header(source, owner, source.indent(owner)).rpartition("\n")[2] for owner in owners
        )
        return "".join(f"{line}\n" for line in classes) + source.opening(node)
    # Without the `if` or `try` around it, the function stands further left.
    lines = [
        outline.header(source, x, "    " * depth).rpartition("\n")[2] + "\n" for depth, x in enumerate(owners)
    ]
    indent = "    " * len(owners)
    docstring = outline.docstring(source, node, indent + "    ")
    return "".join(lines) + f"{outline.header(source, node, indent)}\n{docstring}"


class View:
    def __init__(self, skeleton: Skeleton, fills: Fills, asked: Collection[HoleId], detail: Detail) -> None:
        self._skeleton, self._source, self._fills, self._detail = skeleton, skeleton.source, fills, detail
        self._slots = {slot.node: slot for slot in skeleton.slots}
        self._asked = [slot for slot in skeleton.slots if slot.id in asked]
        self._words = {word for slot in self._asked for word in re.findall(r"\w+", slot.hole.declaration)}
        kept = (fills[slot.id] for slot in skeleton.slots if slot.id in fills and slot.id not in asked)
        support = (piece for fill in kept for item in fill.support for piece in pieces(item.code, item.owner))
        self._support = list({piece.key: piece for piece in support}.values())

    def text(self) -> str:
        body = self._skeleton.body
        split = next(
            (i for i, x in enumerate(body) if not isinstance(x, Import) and not is_text(x)), len(body)
        )
        state = self._state("", "") if self._detail < Detail.MINIMAL else ""
        text = (
            self._block(body[:split], 1)
            + state
            + self._block(body[split:], end(body[split - 1]) + 1 if split else 1)
        )
        return text.strip("\n") + "\n" if text.strip() else ""

    def _holds_asked(self, node: ast.stmt) -> bool:
        return any(node.lineno <= slot.node.lineno <= end(node) for slot in self._asked)

    def _block(self, body: list[ast.stmt], line: int, hidden: Collection[ast.stmt] = ()) -> str:
        """These statements, with the comments between them from `line` on while there is room for those."""
        source, parts = self._source, []
        for node in body:
            text = "" if node in hidden else self._statement(node)
            in_full = self._holds_asked(node) or node not in self._slots
            if text and in_full and (self._detail < Detail.NO_DOCSTRINGS or node in self._slots):
                above = source.lines[
                    (line if self._detail == Detail.FULL else source.lead(node)) - 1 : source.first(node) - 1
                ]
                text = "".join(each for each in above if each.strip()) + text
            spaced = text and node.lineno > 1 and not source.lines[source.lead(node) - 2].strip()
            parts.append("\n" + text if spaced and self._holds_asked(node) else text)
            line = source.last(node) + 1
        return "".join(parts)

    def _statement(self, node: ast.stmt) -> str:
        source, detail = self._source, self._detail
        slot = self._slots.get(node)
        written = source.between(source.first(node), source.last(node))
        if slot in self._asked:
            assert slot
            return self._asked_hole(slot, written)
        if isinstance(node, Import):
            return written
        if detail == Detail.MINIMAL and not source.indent(node) and not self._holds_asked(node):
            only_imports = all(
                isinstance(x, Import | ast.If | ast.Try | ast.Pass) for x in statements([node])
            )
            return written if only_imports else ""
        if slot:
            return self._other_hole(slot)
        if isinstance(node, Function):
            return min(written, self._given_function(node, written), key=len)
        if not all(source.stands_alone(child) for block in blocks(node) for child in block):
            return written
        if isinstance(node, ast.ClassDef):
            return self._class(node)
        if blocks(node) and any(isinstance(child, Definition) for child in statements([node])):
            return self._compound(node)
        return self._simple(node, written)

    def _asked_hole(self, slot: Slot, written: str) -> str:
        skeleton = self._skeleton
        if slot.defined:
            return f"{skeleton.head(slot.defined.node)}{self._source.body_indent(slot.defined.node)}...\n"
        if slot.hole.kind == "variable":
            comments = self._source.comments_in(slot.node.lineno, end(slot.node))
            return "  ".join([f"{self._source.segment(slot.node)} = ...", *comments]) + "\n"
        if skeleton.owed and slot is skeleton.module_slots[-1]:
            return f"{DEFINE_HERE}{', '.join(skeleton.owed)}\n{written}"
        return written if len(skeleton.body) > 1 or skeleton.source.comments else ""

    def _other_hole(self, slot: Slot) -> str:
        indent, fill = self._source.indent(slot.node), self._fills.get(slot.id)
        if fill is None:
            if slot.defined:
                return f"{outline.header(self._source, slot.defined.node, indent)} ...  {LATER}\n"
            return f"{self._source.segment(slot.node)}  {LATER}\n" if slot.hole.kind == "variable" else ""
        in_view = bool(slot.defined and slot.defined.parent and self._holds_asked(slot.defined.parent.node))
        return "".join(self._written(piece, indent, in_view) for piece in pieces(fill.code))

    def _written(self, piece: Piece, indent: str, in_view: bool) -> str:
        """A model's earlier code, in short. A constructor shows which attributes there are."""
        source = Source(piece.code)
        node = source.tree.body[0]
        if isinstance(node, ast.Assign | ast.AnnAssign):
            return f"{indent}{outline.assignment(source, node)}  {WRITTEN}\n"
        if not isinstance(node, Definition):
            return indented(piece.code.lstrip("\n"), indent) if piece.is_import else ""
        header = outline.header(source, node, indent)
        if isinstance(node, ast.ClassDef) and self._detail < Detail.MINIMAL:
            members = [x for x in node.body if isinstance(x, Function | ast.Assign | ast.AnnAssign)]
            shown = (self._written(pieces(source.code(x))[0], indent + "    ", False) for x in members)
            if text := "".join(shown).replace(f"  {WRITTEN}", ""):
                return f"{header}  {WRITTEN}\n{text}"
        if isinstance(node, Function) and in_view and node.name in CONSTRUCTORS:
            return _constructor(source, node, indent)
        return f"{header} ...  {WRITTEN}\n"

    def _state(self, owner: str, indent: str) -> str:
        """The variables and constructors of other fills, and the helpers of tests, which holes may share."""
        found = (piece for piece in self._support if piece.owner == owner and not piece.is_import)
        if not is_for_tests(self._skeleton.path):
            found = (
                x
                for x in found
                if isinstance(x.node, ast.Assign | ast.AnnAssign) or "__init__" in x.usage.binds
            )
        return "".join(self._written(piece, indent, True) for piece in found)

    def _given_function(self, node: Function, written: str) -> str:
        source, indent = self._source, self._source.indent(node)
        if self._detail == Detail.FULL:
            return written
        owner = next(x.parent for x in self._skeleton.definitions if x.node is node)
        if node.name in CONSTRUCTORS and owner and self._holds_asked(owner.node):
            return _constructor(source, node, indent)
        header = outline.header(source, node, indent)
        if self._detail == Detail.IN_USE and node.name in self._words:
            if written.count("\n") <= _SHORT_BODY:
                return written
            if docstring := outline.docstring(source, node, source.body_indent(node)):
                return f"{header}  {WRITTEN}\n{docstring}"
        return f"{header} ...  {WRITTEN}\n"

    def _class(self, node: ast.ClassDef) -> str:
        source, indent = self._source, self._source.body_indent(node)
        own = self._holds_asked(node)
        last = Detail.NO_DOCSTRINGS if own else Detail.IN_USE if node.name in self._words else Detail.FULL
        documented = self._detail <= last
        header = outline.header(source, node, source.indent(node))
        name = next(found.name for found in self._skeleton.definitions if found.node is node)
        body = after_docstring(node)
        start = end(node.body[0]) + 1 if body != node.body else node.lineno + 1
        start = max(start, source.first(node) + source.header(node).count("\n") + 1)
        text = outline.docstring(source, node, indent) if documented else ""
        text += self._state(name, indent) if own else ""
        text += self._block(body, start, self._crowded_out(body) if self._detail == Detail.MINIMAL else ())
        return f"{header}\n{text}" if text.strip() else f"{header} pass\n"

    def _crowded_out(self, body: list[ast.stmt]) -> list[ast.stmt]:
        """The members of a large class for which there is no room: those not named, and furthest away."""

        def distance(node: ast.stmt) -> tuple[bool, int]:
            named = bool(names.bound([node]) & (self._words | {*CONSTRUCTORS}))
            apart = min((abs(node.lineno - slot.node.lineno) for slot in self._asked), default=0)
            return isinstance(node, Definition) and not named, apart

        room, left_out = _OUTLINE, []
        for node in sorted((node for node in body if not self._holds_asked(node)), key=distance):
            room -= len(self._statement(node))
            if room < 0:
                left_out.append(node)
        return left_out

    def _compound(self, node: ast.stmt) -> str:
        """An `if` or `try` with definitions in it."""
        source, line, parts = self._source, node.lineno, []
        for block in blocks(node):
            first = source.lead(block[0])
            is_elif = source.indent(block[0]) == source.indent(node)
            text = self._compound(block[0]) if is_elif else self._block(block, first)
            parts += [source.between(line, (block[0].lineno if is_elif else first) - 1)]
            parts += [text or f"{source.indent(block[0])}pass\n"]
            line = source.last(block[-1]) + 1
        return "".join(parts)

    def _simple(self, node: ast.stmt, written: str) -> str:
        if self._detail == Detail.FULL:
            return written
        if is_text(node):
            return written if self._detail == Detail.IN_USE else ""
        if isinstance(node, ast.Assign | ast.AnnAssign):
            named = self._detail == Detail.IN_USE and names.bound([node]) & self._words
            if named or len(written) <= outline.SHORT:
                return written
            return min(
                written, f"{self._source.indent(node)}{outline.without_value(node)}  {WRITTEN}\n", key=len
            )
        return written if names.bound([node]) and len(written) <= 2 * outline.SHORT else ""


def _constructor(source: Source, node: Function, indent: str) -> str:
    header, body = outline.header(source, node, indent), after_docstring(node)
    if body and end(node) - body[0].lineno < _SHORT_BODY:
        lines: Iterator[str] = (source.code(child) for child in body)
    else:
        lines = (f"self.{text}\n" for text in outline.instance_attributes([node]).values())
    text = "".join(indented(line, indent + "    ") for line in lines)
    return f"{header}  {WRITTEN}\n{text}" if text else f"{header} ...  {WRITTEN}\n"
