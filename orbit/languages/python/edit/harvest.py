"""Takes from a reply the new version of each definition that may change, with what that needs."""

import ast
import copy
from collections.abc import Collection, Iterator
from contextlib import suppress

from orbit.languages.base import HEADER, Fill, Harvest, HoleId, Problem, Support
from orbit.languages.python import names
from orbit.languages.python.definitions import (
    WRITTEN,
    Defined,
    candidates,
    definitions,
    header_comments,
    is_empty,
    is_idle,
    promises_more,
)
from orbit.languages.python.edit.existing import Assignment, Existing, Slot, assignments
from orbit.languages.python.edit.keeping import kept
from orbit.languages.python.newer import unparse
from orbit.languages.python.piece import Piece, essence, single_imports
from orbit.languages.python.reply import Refused, first_usable
from orbit.languages.python.source import (
    Definition,
    Function,
    Import,
    Source,
    Unparsable,
    after_docstring,
    is_dots,
    parse,
    statements,
)
from orbit.languages.python.support import is_demo


class Harvester:
    def __init__(self, existing: Existing, reply: Source, asked: Collection[HoleId]) -> None:
        self._existing, self._reply, self._asked = existing, reply, asked
        self._offered = definitions(reply.tree.body)
        self._names = {found.name for found in self._offered}
        self._additions = Additions(existing, reply, self._offered)

    def result(self) -> Harvest:
        fills, problems, used = [], [], set[Piece]()
        *slots, rest = self._existing.slots
        for slot in slots:
            try:
                if code := self._code(slot):
                    needs = self._additions.needs(code, slot)
                    fills.append(self._savable(Fill(slot.id, code, tuple(map(self._support, needs)))))
                    used.update(needs)
            except Refused as refusal:
                problems.append(Problem(slot.id, f"`{slot.id.name}` {refusal}"))
            except Unparsable as error:
                problems.append(Problem(slot.id, f"`{slot.id.name}` cannot be used: {error.reason}."))
        spare, replaced = self._additions.spare(used)
        headers = list(self._headers())
        imports = (x for each in headers for x in self._additions.needs(each.code, rest))
        if support := (*map(self._support, dict.fromkeys([*imports, *spare])), *headers):
            with suppress(Refused):
                fills.append(self._savable(Fill(rest.id, "", support, replaced)))
        return Harvest(tuple(fills), tuple(problems))

    def _headers(self) -> Iterator[Support]:
        """Yield each class's new bases and decorators. A reply that gives none leaves them as they are."""
        holes = {slot.node for slot in self._existing.slots}
        for found in self._offered:
            old = self._existing.skeleton.classes.get(found.name)
            if not (old and isinstance(found.node, ast.ClassDef)) or old.node in holes:
                continue
            before = copy.copy(old.node)
            before.body = [ast.Pass()]
            after = copy.copy(before)
            for field in ("decorator_list", "bases", "keywords"):
                setattr(after, field, getattr(found.node, field) or getattr(before, field))
            if ast.dump(after) != ast.dump(before) and self._existing.source.stands_alone(old.node.body[0]):
                yield Support(self._styled(unparse(after) + "\n", ""), HEADER + found.name)

    def _rewritten(self, slot: Slot, node: ast.stmt) -> str:
        assert slot.node
        code = self._reply.code(node)
        if code != slot.code:
            self._check(node, slot)
        return kept(slot.code, code, self._existing.style, self._existing.source.indent(slot.node))

    def _code(self, slot: Slot) -> str | None:
        if not slot.node:
            return self._added(slot)
        return first_usable(self._versions(slot), lambda node: self._rewritten(slot, node))

    def _versions(self, slot: Slot) -> list[ast.stmt]:
        if slot.defined is None:
            nodes = [x for body in self._bodies(slot.owner) for x in assignments(body, slot.name)]
            if not nodes:
                return []
            twins = [other for other in self._existing.slots if other.id.name == slot.id.name]
            return nodes[twins.index(slot) :: len(twins)][::-1] if len(nodes) % len(twins) == 0 else []
        if slot.id.name not in self._names or self._answers_a_twin(slot, slot.defined):
            return []
        offers = candidates(slot.defined, self._existing.skeleton.definitions, self._offered)
        return [x.node for x in offers if WRITTEN not in header_comments(self._reply, x.node)]

    def _answers_a_twin(self, slot: Slot, defined: Defined) -> bool:
        """Whether the reply's one version is for an asked namesake, as in another arm of an `if`."""
        if slot.id in self._asked:
            return False
        alike = (x for x in self._existing.slots if x.id in self._asked and x.id.name == slot.id.name)
        offers = [x for x in self._offered if (x.name, x.role) == (defined.name, defined.role)]
        is_unplaced = len(offers) == 1 and not offers[0].branch
        return is_unplaced and any(x.defined and x.defined.role == defined.role for x in alike)

    def _added(self, slot: Slot) -> str:
        """A property may come with its setter, and a function with its overloads."""
        named = [found for found in self._offered if found.name == slot.id.name]
        parts = {found.role if found.role != "overload" else str(found.node.lineno): found for found in named}
        nodes: list[ast.stmt] = [found.node for found in parts.values()]
        for body in [] if nodes else self._bodies(slot.owner):
            nodes = assignments(body, slot.name)[-1:] or nodes
        if not nodes:
            return next(self._imports_of(slot), "")
        for node in nodes:
            self._check(node, slot)
        codes = [with_comments(self._reply, node, self._existing) for node in nodes]
        return self._styled(("\n" * self._existing.spacing(slot.owner)).join(codes), slot.owner)

    def _imports_of(self, slot: Slot) -> Iterator[str]:
        """A name may be added by importing it, as a package passes one on."""
        for node in (x for x in self._reply.tree.body if isinstance(x, Import) and not slot.owner):
            for alias, code in zip(node.names, single_imports(node), strict=True):
                is_own = self._existing.skeleton.module == getattr(node, "module", None)
                if names.alias_name(alias) == slot.name and not is_own:
                    yield code + "\n"

    def _bodies(self, owner: str) -> list[list[ast.stmt]]:
        classes = [x.node.body for x in self._offered if x.name == owner and x.role == "class"]
        return classes if owner else [self._reply.tree.body]

    def _support(self, piece: Piece) -> Support:
        return Support(self._styled(piece.code, piece.owner), piece.owner)

    def _styled(self, code: str, owner: str) -> str:
        existing = self._existing
        place = existing.source.body_indent(existing.skeleton.classes[owner].node) if owner else ""
        return kept("", code, existing.style, place)

    def _savable(self, fill: Fill) -> Fill:
        saved = self._existing.saved
        for code in (fill.code, *(item.code for item in fill.support)):
            escaped = saved.encode(code).decode(saved.encoding)
            if escaped != code and ast.dump(parse(escaped)) != ast.dump(parse(code)):
                raise Refused(
                    f"has characters that the file's encoding, {saved.encoding}, lacks. Escape them."
                )
        return fill

    def _check(self, node: ast.stmt, slot: Slot) -> None:
        found = next((x for x in self._offered if x.node is node), None)
        if found and found.is_declaration and not slot.node:
            return
        if _dots(node) > _dots(slot.node) or (not found and is_sketch(node) and "..." not in slot.code):
            raise Refused("leaves code out (`...`). Write all of it.")
        if found and isinstance(node, Function) and is_empty(node) and not self._may_be_empty(found, slot):
            raise Refused("has no implementation. Write its body.")

    def _may_be_empty(self, found: Defined, slot: Slot) -> bool:
        if slot.defined and is_empty(slot.defined.node):
            return True
        if isinstance(found.node.body[-1], ast.Raise) and (slot.node or slot.owner):
            return not promises_more(self._reply, found.node)  # as a method that subclasses write
        return is_idle(self._reply, slot.defined or found, found)


def _dots(node: ast.stmt | None) -> int:
    """How many `...` statements it has, but for those that declare an overload or a protocol's member."""
    if node is None:
        return 0
    declared = {x for found in definitions([node]) if found.is_declaration for x in found.node.body}
    return sum(is_dots(child) and child not in declared for child in statements([node]))


def is_sketch(node: ast.stmt) -> bool:
    """Whether it only repeats the short form of something, as a view shows it."""
    if isinstance(node, Assignment):
        return is_dots(node.value)
    return isinstance(node, Function) and is_empty(node) and any(map(is_dots, node.body))


def with_comments(reply: Source, node: ast.stmt, existing: Existing) -> str:
    above = reply.comments_in(reply.lead(node), reply.first(node) - 1) if reply.stands_alone(node) else []
    titles = f"# {existing.skeleton.path}"
    return "".join(f"{text}\n" for text in above if not text.startswith(titles)) + reply.code(node)


class Additions:
    def __init__(self, existing: Existing, reply: Source, offered: list[Defined]) -> None:
        self._existing, self._reply = existing, reply
        self._holes = {slot.id.name for slot in existing.slots if not slot.node}
        self.pieces = [*self._of_module(), *self._of_classes(offered)]

    def needs(self, code: str, slot: Slot) -> list[Piece]:
        """In the reply's order."""
        if not self.pieces:
            return []
        used = names.usage(*parse(code).body)
        if "*" in self._existing.skeleton.names and slot.node:
            used.reads -= names.usage(slot.node).reads  # a star import may be what gives them
        needed: set[Piece] = set()
        while more := [x for x in self.pieces if x not in needed and _is_needed(x, used, needed, slot)]:
            needed.update(more)
            for piece in more:
                used.reads |= piece.usage.reads
                used.attributes |= piece.usage.attributes
        return [piece for piece in self.pieces if piece in needed]

    def spare(self, used: set[Piece]) -> tuple[list[Piece], tuple[str, ...]]:
        """Return what no fill needs, less any demo, and the old imports of the names that it binds anew."""
        skeleton = self._existing.skeleton
        known = {essence(node) for node in skeleton.body if not isinstance(node, Definition)}
        shown = {name for x in self.pieces if is_demo(x) for name in x.usage.reads}

        def is_meant(piece: Piece) -> bool:
            if isinstance(piece.node, Definition) or piece.owner:
                return not any(name.startswith("test_") for name in piece.usage.binds)
            if piece.is_import or names.is_type_checking(piece.node):
                return skeleton.is_package
            is_call = isinstance(piece.node, ast.Expr) and not piece.usage.changes_now
            return not (
                is_call or is_demo(piece) or piece.usage.binds & shown or essence(piece.node) in known
            )

        rebound = dict(self._rebound())
        new = [*rebound, *(x for x in self.pieces if x not in used and is_meant(x))]
        reads = {name for piece in new for name in piece.usage.reads}
        imports = [x for x in self.pieces if x not in new and x.is_import and x.usage.binds & reads]
        return [*imports, *new] if new else [], tuple(rebound.values())

    def _rebound(self) -> Iterator[tuple[Piece, str]]:
        """Yield what gives a name that the file imports another meaning, each with that import."""
        skeleton = self._existing.skeleton
        old = {
            names.alias_name(alias): code
            for node in skeleton.body
            if isinstance(node, Import)
            for alias, code in zip(node.names, single_imports(node), strict=True)
            if "." not in alias.name
        }
        for node in self._reply.tree.body:
            codes = single_imports(node) if isinstance(node, Import) else []
            if isinstance(node, Definition) and not is_sketch(node) and not is_empty(node):
                codes = [with_comments(self._reply, node, self._existing)]
            for code in codes:
                piece = Piece(code.rstrip("\n") + "\n", "", parse(code).body[0])
                if (name := min(piece.usage.binds, default="")) in old and old[name] != code:
                    yield piece, old[name]

    def _of_module(self) -> Iterator[Piece]:
        skeleton = self._existing.skeleton
        defined = skeleton.names | self._holes
        for node in after_docstring(self._reply.tree):
            if isinstance(node, Import):
                yield from self._imports(node, "{}\n", skeleton.runtime_names - self._existing.removed)
            elif isinstance(node, ast.If) and names.is_type_checking(node):
                for child in (child for child in node.body if isinstance(child, Import)):
                    yield from self._imports(
                        child, f"if {ast.unparse(node.test)}:\n    {{}}\n", skeleton.names
                    )
            elif not (names.bound([node]) & defined or names.is_main_guard(node) or is_sketch(node)):
                yield Piece(with_comments(self._reply, node, self._existing), "", node)

    def _imports(self, node: Import, form: str, taken: frozenset[str]) -> Iterator[Piece]:
        skeleton = self._existing.skeleton
        for alias, code in zip(node.names, single_imports(node), strict=True):
            name = names.alias_name(alias)
            is_submodule = "." in alias.name and not alias.asname and alias.name not in skeleton.imports
            if name != "*" and name not in self._holes and (name not in taken or is_submodule):
                yield Piece(form.format(code), "", parse(form.format(code)).body[0])

    def _of_classes(self, offered: list[Defined]) -> Iterator[Piece]:
        skeleton = self._existing.skeleton
        whole = tuple(f"{slot.id.name}." for slot in self._existing.slots if slot.hole.kind == "class")
        for found in offered:
            if found.name not in skeleton.classes or f"{found.name}.".startswith(whole):
                continue
            for node in after_docstring(found.node) if found.role == "class" else ():
                piece = Piece(with_comments(self._reply, node, self._existing), found.name, node)
                bound = {f"{found.name}.{name}" for name in piece.usage.binds}
                if not bound or bound & self._holes or is_sketch(node):
                    continue
                is_accessor = piece.accessor and skeleton.lacks_accessor(min(bound), piece.accessor)
                if is_accessor or not any(map(self._existing.has, bound)):
                    yield piece


def _is_needed(piece: Piece, used: names.Usage, needed: set[Piece], slot: Slot) -> bool:
    binds = piece.usage.binds
    if piece.owner:
        own = used.reads | ({slot.name} if piece.accessor else set()) if piece.owner == slot.owner else set()
        return bool(binds & (used.attributes | own))
    if isinstance(piece.node, ast.Import) and "." in (alias := piece.node.names[0]).name and not alias.asname:
        return bool(binds & used.reads) and alias.name.split(".")[1] in used.attributes
    added = {name for x in needed if not x.owner and not x.is_import for name in x.usage.binds}
    added |= set() if slot.node or slot.hole.kind != "variable" else {slot.name}
    is_demo = "print" in piece.usage.calls_now or slot.name in piece.usage.calls_now
    return bool(binds & used.reads or (piece.usage.changes_now & added and not is_demo))
