"""What a model sees of a new file: the `View` of its own, and the `Stub` of one that it depends on."""

import ast
import copy
import re
from collections.abc import Collection, Iterator

from orbit.languages.base import Detail, Fills, HoleId
from orbit.languages.python import names
from orbit.languages.python.definitions import CONSTRUCTORS, DEFINE_HERE, LATER, WRITTEN
from orbit.languages.python.newer import unparse
from orbit.languages.python.piece import Piece, pieces
from orbit.languages.python.placeholder import REACH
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
    is_dots,
    is_text,
    statements,
    without_body,
)
from orbit.languages.testfiles import is_for_tests

_INDENT = "    "
_ON_DEMAND = 1500
"""The most characters of such a stub."""

_SHORT_BODY = 12
"""The most lines of a constructor or a given function that is still shown when space is short."""
_OUTLINE = 3000
"""The most characters of sibling signatures at the last level of detail."""

SHORT = 160
"""The most characters of a constant that is still shown."""


def offered_names(skeleton: Skeleton, source: Source) -> frozenset[str] | None:
    tree = source.tree
    found = names.bound(tree.body) | names.declared_global(tree)
    unfinished = any(
        isinstance(node, ast.Expr) and (names.last_name(node.value) == REACH or is_dots(node))
        for node in tree.body
    )
    if (
        (unfinished and skeleton.module_slots)
        or found & {"*", "__getattr__"}
        or names.binds_unseen_names(tree)
    ):
        return None
    return frozenset(found - {REACH})


def _flat(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements of one scope. Of the arms of an `if` or `try`, the first to bind a name has it."""
    for node in body:
        if not isinstance(node, ast.If | ast.Try):
            yield node
        elif not names.is_main_guard(node):
            seen: set[str] = set()
            for block in blocks(node):
                yield from (child for child in _flat(block) if not names.bound([child]) & seen)
                seen |= names.bound(block)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


class Stub:
    def __init__(self, skeleton: Skeleton, source: Source, detail: Detail, used: Collection[str]) -> None:
        self._skeleton, self._source, self._detail = skeleton, source, detail
        self._used = {word for name in used for word in name.split(".")}
        self._body = list(_flat(source.tree.body))
        self._listed = {*skeleton.exports, *names.listed_in_all(source.tree.body)}
        self._whole = {slot.id.name for slot in skeleton.slots if slot.hole.kind == "class"}

    def text(self) -> str:
        own = [node for node in self._body if not isinstance(node, Import) and self._is_offered(node)]
        imported = {name for node in self._body if isinstance(node, Import) for name in self._passed_on(node)}
        if self._detail == Detail.ON_DEMAND:
            return self._on_demand(own)
        if self._detail >= Detail.IN_USE:
            in_use = [node for node in own if self._is_used(node)]
            if in_use or imported & self._used:
                own, imported = in_use, imported & (self._used | {"*"})
        shown = self._with_their_types(own)
        mentioned = self._mentioned(own) | self._mentioned(list(shown))
        lines = [docstring_of(self._source, self._source.tree, "") if self._detail == Detail.FULL else ""]
        for node in self._body:
            lines.append(
                self._import(node, imported, mentioned) if isinstance(node, Import) else shown.get(node, "")
            )
        missing = [name for name in self._skeleton.owed if name not in names.bound(self._body)]
        return "".join(lines) + (f"# also defines: {', '.join(missing)}\n" if missing else "")

    def _on_demand(self, own: list[ast.stmt]) -> str:
        named = (node for node in own if names.bound([node]) & self._used)
        text = "".join(self._short(node, "", "", documented=False) for node in named)
        return text if len(text) <= _ON_DEMAND else text[:_ON_DEMAND].rpartition("\n")[0] + "\n# and more\n"

    def _is_offered(self, node: ast.stmt) -> bool:
        skeleton = self._skeleton
        if (
            not isinstance(node, Definition | ast.Assign | ast.AnnAssign)
            and type(node).__name__ != "TypeAlias"
        ):
            return False
        for name in names.bound([node]) - {REACH, "__all__"}:
            if name in self._listed or (name in skeleton.names and name in self._used):
                return True
            free = skeleton.given or (skeleton.open_ended and bool(skeleton.module_slots))
            if not name.startswith("_") and (name in skeleton.names or free):
                return True
        return False

    def _passed_on(self, node: Import) -> set[str]:
        """The names that an import is there to offer."""
        binds = names.bound([node])
        is_own = isinstance(node, ast.ImportFrom) and not names.is_standard(node)
        return binds if self._skeleton.is_package and is_own else binds & self._listed

    def _is_used(self, node: ast.stmt) -> bool:
        members = names.bound(node.body) if isinstance(node, ast.ClassDef) else set()
        public = {name for name in members if not name.startswith("_")}
        return bool((names.bound([node]) | public) & self._used)

    def _mentioned(self, nodes: list[ast.stmt]) -> set[str]:
        return {word for node in nodes for word in _words(self._short(node, "", "", documented=False))}

    def _with_their_types(self, own: list[ast.stmt]) -> dict[ast.stmt, str]:
        """A signature is of no use without the classes and aliases that it names."""
        chosen, new = list(own), own
        while new:
            mentioned = self._mentioned(new)
            new = [
                node
                for node in self._body
                if node not in chosen
                and names.bound([node]) & mentioned
                and not isinstance(node, Function)
                and (self._is_offered(node) or self._is_added_type(node))
            ]
            chosen += new
        return {
            node: self._short(node, "", "", documented=self._detail < Detail.NO_DOCSTRINGS) for node in chosen
        }

    def _is_added_type(self, node: ast.stmt) -> bool:
        return isinstance(node, ast.ClassDef) and (
            bool(self._skeleton.module_slots) or node.name in self._skeleton.names
        )

    def _import(self, node: Import, passed_on: set[str], mentioned: set[str]) -> str:
        explains = not names.is_standard(node) and self._detail < Detail.MINIMAL
        kept = copy.copy(node)
        kept.names = [
            x for x in node.names if names.alias_name(x) in passed_on | (mentioned if explains else set())
        ]
        return unparse(kept) + "\n" if kept.names else ""

    def _short(self, node: ast.stmt, owner: str, indent: str, *, documented: bool) -> str:
        source = self._source
        if isinstance(node, ast.Assign | ast.AnnAssign):
            if node.value and names.last_name(node.value) == REACH:
                return f"{indent}{without_value(node)}\n"
            limit = 60 if self._detail >= Detail.MINIMAL else SHORT
            comments = source.comments_in(node.lineno, node.lineno) if documented else []
            return indent + "  ".join([assignment(source, node, limit), *comments]) + "\n"
        if not isinstance(node, Definition):
            return f"{indent}{unparse(node)}\n"
        inner = indent + _INDENT
        body = docstring_of(source, node, inner) if documented else ""
        if isinstance(node, ast.ClassDef):
            body += self._members(node, f"{owner}.{node.name}".lstrip("."), inner, documented)
        return header_of(source, node, indent) + (f"\n{body}" if body else " ...\n")

    def _members(self, node: ast.ClassDef, name: str, indent: str, documented: bool) -> str:
        body = [
            child for child in _flat(node.body) if isinstance(child, Definition | ast.Assign | ast.AnnAssign)
        ]
        shown = [child for child in body if any(self._is_member(name, each) for each in names.bound([child]))]
        if self._detail == Detail.ON_DEMAND or (
            self._detail == Detail.MINIMAL and any(map(self._is_used, shown))
        ):
            shown = [
                x for x in shown if not isinstance(x, Function) or x.name == "__init__" or self._is_used(x)
            ]
        attributes = instance_attributes([child for child in body if isinstance(child, Function)])
        declared = names.bound(body)
        fields = [text for key, text in attributes.items() if not key.startswith("_") and key not in declared]
        if self._detail == Detail.ON_DEMAND:
            fields = [text for text in fields if _words(text) & self._used & attributes.keys()]
        lines = [f"{indent}{text}\n" for text in fields]
        return "".join(lines + [self._short(child, name, indent, documented=documented) for child in shown])

    def _is_member(self, owner: str, name: str) -> bool:
        declared = None if owner in self._whole else self._skeleton.members.get(owner)
        if declared is not None and name not in declared:
            return name == "__init__"
        return (
            not name.startswith("_") or (names.is_dunder(name) and name != "__slots__") or name in self._used
        )


def opening(skeleton: Skeleton, slot: Slot) -> str:
    if slot.defined is None or slot.hole.kind != "function":
        return ""
    source, node = skeleton.source, slot.defined.node
    owners, parent = list[Definition](), slot.defined.parent
    while parent:
        owners.insert(0, parent.node)
        parent = parent.parent
    if not slot.defined.branch:
        classes = (header_of(source, owner, source.indent(owner)).rpartition("\n")[2] for owner in owners)
        return "".join(f"{line}\n" for line in classes) + source.opening(node)
    # Without the `if` or `try` around it, the function stands further left.
    lines = [
        header_of(source, x, "    " * depth).rpartition("\n")[2] + "\n" for depth, x in enumerate(owners)
    ]
    indent = "    " * len(owners)
    docstring = docstring_of(source, node, indent + "    ")
    return "".join(lines) + f"{header_of(source, node, indent)}\n{docstring}"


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
                return f"{header_of(self._source, slot.defined.node, indent)} ...  {LATER}\n"
            return f"{self._source.segment(slot.node)}  {LATER}\n" if slot.hole.kind == "variable" else ""
        in_view = bool(slot.defined and slot.defined.parent and self._holds_asked(slot.defined.parent.node))
        return "".join(self._written(piece, indent, in_view) for piece in pieces(fill.code))

    def _written(self, piece: Piece, indent: str, in_view: bool) -> str:
        """A model's earlier code, in short. A constructor shows which attributes there are."""
        source = Source(piece.code)
        node = source.tree.body[0]
        if isinstance(node, ast.Assign | ast.AnnAssign):
            return f"{indent}{assignment(source, node)}  {WRITTEN}\n"
        if not isinstance(node, Definition):
            return indented(piece.code.lstrip("\n"), indent) if piece.is_import else ""
        header = header_of(source, node, indent)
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
        header = header_of(source, node, indent)
        if self._detail == Detail.IN_USE and node.name in self._words:
            if written.count("\n") <= _SHORT_BODY:
                return written
            if docstring := docstring_of(source, node, source.body_indent(node)):
                return f"{header}  {WRITTEN}\n{docstring}"
        return f"{header} ...  {WRITTEN}\n"

    def _class(self, node: ast.ClassDef) -> str:
        source, indent = self._source, self._source.body_indent(node)
        own = self._holds_asked(node)
        last = Detail.NO_DOCSTRINGS if own else Detail.IN_USE if node.name in self._words else Detail.FULL
        documented = self._detail <= last
        header = header_of(source, node, source.indent(node))
        name = next(found.name for found in self._skeleton.definitions if found.node is node)
        body = after_docstring(node)
        start = end(node.body[0]) + 1 if body != node.body else node.lineno + 1
        start = max(start, source.first(node) + source.header(node).count("\n") + 1)
        text = docstring_of(source, node, indent) if documented else ""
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
            if named or len(written) <= SHORT:
                return written
            return min(written, f"{self._source.indent(node)}{without_value(node)}  {WRITTEN}\n", key=len)
        return written if names.bound([node]) and len(written) <= 2 * SHORT else ""


def _constructor(source: Source, node: Function, indent: str) -> str:
    header, body = header_of(source, node, indent), after_docstring(node)
    if body and end(node) - body[0].lineno < _SHORT_BODY:
        lines: Iterator[str] = (source.code(child) for child in body)
    else:
        lines = (f"self.{text}\n" for text in instance_attributes([node]).values())
    text = "".join(indented(line, indent + "    ") for line in lines)
    return f"{header}  {WRITTEN}\n{text}" if text else f"{header} ...  {WRITTEN}\n"


def header_of(source: Source, node: Definition, indent: str) -> str:
    """Decorators and signature, each on one line, up to the colon."""
    lines = [f"@{_one_line(source, decorator)}" for decorator in node.decorator_list]
    written = source.header(node).split("\n")[node.lineno - source.first(node) :]
    lines.append(written[0].strip() if len(written) == 1 else without_body(node, decorated=False))
    return "\n".join(indent + line for line in lines)


def _one_line(source: Source, node: ast.expr | ast.stmt) -> str:
    return source.segment(node) if node.lineno == end(node) else unparse(node)


def docstring_of(source: Source, node: Definition | ast.Module, indent: str) -> str:
    return f"{indent}{source.segment(node.body[0])}\n" if node.body and is_text(node.body[0]) else ""


def assignment(source: Source, node: ast.Assign | ast.AnnAssign, limit: int = SHORT) -> str:
    """The statement on one line, with `...` for a value that is long or is code."""
    text = _one_line(source, node)
    if node.value is None or (
        len(text) <= limit and not any(isinstance(x, ast.Lambda) for x in ast.walk(node))
    ):
        return text
    return without_value(node)


def without_value(node: ast.Assign | ast.AnnAssign) -> str:
    bare = copy.copy(node)
    bare.value = ast.Constant(...)
    return unparse(bare)


def instance_attributes(methods: list[Function]) -> dict[str, str]:
    """What these methods assign on `self`, each as a declaration with its type where the code shows one."""
    found: dict[str, str] = {}
    for method in methods:
        types = {arg.arg: arg.annotation for arg in names.parameters(method.args)}
        for node in statements(method.body, enter=False):
            if not isinstance(node, ast.Assign | ast.AnnAssign):
                continue
            annotation = getattr(node, "annotation", None) or types.get(getattr(node.value, "id", ""))
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                for each in getattr(target, "elts", [target]):
                    if isinstance(each, ast.Attribute) and getattr(each.value, "id", "") == "self":
                        known = f": {unparse(annotation)}" if annotation and each is target else " = ..."
                        found.setdefault(each.attr, each.attr + known)
    return found
