"""An interface, read: its holes and the names that it defines."""

import ast
import copy
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from orbit.languages.base import Doctest, Hole, HoleId
from orbit.languages.python import names
from orbit.languages.python.definitions import Defined, definitions, is_kept, looks_like_hole
from orbit.languages.python.newer import unparse
from orbit.languages.python.source import (
    Definition,
    Edit,
    Function,
    Import,
    Source,
    Unparsable,
    after_docstring,
    colon,
    end,
    is_dots,
    is_text,
    margin,
    normalised,
    split_lines,
    statements,
)

MODULE = "<module>"

_NO_BODY = re.compile(r"expected an indented block after (?:function|class) definition on line (\d+)")
_RUN_WITH_CLASS = ("__init_subclass__", "__set_name__", "__class_getitem__")
_RUN_WITH_CALL = ("__new__", "__init__", "__post_init__", "__call__", "__prepare__")


@dataclass(frozen=True, eq=False)
class Slot:
    """A hole and its place in the skeleton."""

    hole: Hole
    node: ast.stmt
    top: int
    defined: Defined | None = None

    @property
    def id(self) -> HoleId:
        return self.hole.id


def _with_bodies(text: str) -> Source:
    """Read an interface, giving `...` to each definition that has nothing after its colon."""
    lines, added = split_lines(normalised(text)), 0
    while True:
        try:
            return Source("".join(lines))
        except Unparsable as error:
            bare = _NO_BODY.match(error.reason)
            if not bare:
                raise Unparsable(error.line - added, error.reason) from None
        outer = margin(lines[int(bare[1]) - 1])
        line, inner = colon(lines, int(bare[1]))[0], outer + "    "
        while line < len(lines) and re.match(rf"{outer}[ \t]+#", lines[line]):
            line, inner = line + 1, margin(lines[line])
        lines.insert(line, f"{inner}...\n")
        added += 1


def _one_statement_a_line(source: Source) -> Source:
    """Part the module's statements that share a line, so that each can be replaced alone."""
    groups: list[list[ast.stmt]] = []
    for node in source.tree.body:
        if groups and end(groups[-1][-1]) == node.lineno:
            groups[-1].append(node)
        else:
            groups.append([node])
    edits = []
    for group in (group for group in groups if len(group) > 1):
        last = end(group[-1])
        comment = "".join(f"  {text}" for text in source.comments_in(last, last))
        edits.append(Edit(group[0].lineno, last, "\n".join(map(source.segment, group)) + comment + "\n"))
    return Source(source.edited(edits)) if edits else source


def unassigned(tree: ast.Module) -> list[ast.AnnAssign]:
    """The module's annotations of names that it assigns nowhere."""
    bare: dict[str, ast.AnnAssign] = {}
    rest = []
    for node in tree.body:
        if isinstance(node, ast.AnnAssign) and node.value is None and isinstance(node.target, ast.Name):
            bare.setdefault(node.target.id, node)
        else:
            rest.append(node)
    assigned = names.bound(rest) | names.declared_global(tree) if bare else set()
    return [node for name, node in bare.items() if name not in assigned]


class Skeleton:
    def __init__(
        self, path: str, module: str, interface: str | None, exports: Sequence[str], *, given: bool
    ) -> None:
        self.path = path
        self.module = module
        self.is_package = path.rpartition("/")[2] == "__init__.py"
        self.package = module if self.is_package else module.rpartition(".")[0]
        self.exports = tuple(dict.fromkeys(name.partition(".")[0] for name in exports))
        self.given = given
        if given:
            self.source = Source(interface or "")
        else:
            self.source = _one_statement_a_line(_with_bodies(interface or ""))
        self.names = frozenset(names.bound(self.body))
        self.owed = () if given else tuple(name for name in self.exports if name not in self.names)
        """The exports that the last module hole must define."""
        self.open_ended = not given and (any(map(self._is_module_hole, self.body)) or not self.owed)
        """Whether a module hole is free to define more than the exports."""
        wanted = self.owed or (interface is None and not given)
        if wanted and not any(map(self._is_module_hole, self.body)):
            self.source = Source(self.source.text + ("\n\n...\n" if self.body else "...\n"))

    @property
    def body(self) -> list[ast.stmt]:
        return self.source.tree.body

    @cached_property
    def definitions(self) -> list[Defined]:
        return definitions(self.body)

    @cached_property
    def classes(self) -> dict[str, Defined]:
        return {found.name: found for found in self.definitions if isinstance(found.node, ast.ClassDef)}

    @cached_property
    def members(self) -> dict[str, set[str]]:
        """The names that each class of the interface binds."""
        found: dict[str, set[str]] = {}
        for each in self.definitions:
            if isinstance(each.node, ast.ClassDef):
                found.setdefault(each.name, set()).update(names.bound(each.node.body))
        return found

    @cached_property
    def usages(self) -> list[names.Usage]:
        return [names.usage(node) for node in self.body]

    @cached_property
    def runtime_names(self) -> frozenset[str]:
        """Its names, less those that only a type checker sees."""
        run = (
            [*getattr(node, "orelse", ())] if names.is_type_checking(node) else [node] for node in self.body
        )
        return frozenset(names.bound(node for nodes in run for node in nodes))

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        if self.given:
            return ()
        seen: Counter[str] = Counter()
        slots = []
        for kind, name, node, top, defined in sorted(self._holes(), key=lambda hole: hole[2].lineno):
            early = kind != "function" or self._runs_at_import(defined)
            hole = Hole(HoleId(self.path, name, seen[name]), kind, self._declaration(node, defined), early)
            slots.append(Slot(hole, node, top, defined))
            seen[name] += 1
        return tuple(slots)

    @cached_property
    def module_slots(self) -> tuple[Slot, ...]:
        return tuple(slot for slot in self.slots if slot.hole.kind == "module")

    @cached_property
    def variables(self) -> frozenset[str]:
        return frozenset(slot.id.name for slot in self.slots if slot.hole.kind == "variable")

    @cached_property
    def is_blank(self) -> bool:
        """Whether the file is one module hole, with at most a docstring and imports."""
        rest = [node for node in after_docstring(self.source.tree) if not isinstance(node, Import)]
        return len(rest) == 1 and bool(self.module_slots)

    @cached_property
    def imports(self) -> frozenset[str]:
        found = (node for node in statements(self.body) if isinstance(node, Import))
        return frozenset(target for node in found for target in names.import_targets(node, self.package))

    @cached_property
    def doctests(self) -> tuple[Doctest, ...]:
        owners: list[tuple[str, Definition | ast.Module]] = [(MODULE, self.source.tree)]
        owners += [(found.name, found.node) for found in self.definitions]
        seen: Counter[str] = Counter()
        found = []
        for name, node in owners:
            text = ast.get_docstring(node) or ""
            if re.search(r"^\s*>>>", text, re.MULTILINE):
                seen[name] += 1
                found.append(Doctest(name if seen[name] == 1 else f"{name}#{seen[name]}", text))
        return tuple(found)

    def lacks_accessor(self, name: str, role: str) -> bool:
        """Whether it declares the property `name` without this setter or deleter."""
        parts = [found for found in self.definitions if found.name == name]
        return any("property" in x.decorators for x in parts) and all(x.role != role for x in parts)

    def head(self, node: Definition) -> str:
        """A hole's header, docstring and comments: all that stands before its body."""
        source = self.source
        after = colon(source.lines, node.lineno)[0]
        if is_text(node.body[0]) and source.stands_alone(node.body[0]):
            after = end(node.body[0])
        comments = source.comments_in(after + 1, source.last(node))
        return source.opening(node) + "".join(f"{source.body_indent(node)}{text}\n" for text in comments)

    def _is_module_hole(self, node: ast.stmt) -> bool:
        return is_dots(node) and not is_kept(self.source, node)

    def _holes(
        self,
    ) -> Iterator[
        tuple[Literal["function", "class", "variable", "module"], str, ast.stmt, int, Defined | None]
    ]:
        for found in self.definitions:
            if looks_like_hole(found) and not is_kept(self.source, found.node):
                is_function = isinstance(found.node, Function)
                yield "function" if is_function else "class", found.name, found.node, found.top, found
        variables = unassigned(self.source.tree)
        for top, node in enumerate(self.body):
            if self._is_module_hole(node):
                yield "module", MODULE, node, top, None
            elif isinstance(node, ast.AnnAssign) and node in variables and not is_kept(self.source, node):
                yield "variable", names.last_name(node.target), node, top, None

    def _declaration(self, node: ast.stmt, defined: Defined | None) -> str:
        source = self.source
        comments = source.comments_in(source.first(node) if defined else source.lead(node), source.last(node))
        if defined:
            bare = copy.copy(defined.node)
            docstring = ast.get_docstring(bare)
            bare.body = [ast.Expr(ast.Constant(...))]
            if docstring:
                bare.body.insert(0, ast.Expr(ast.Constant(re.sub(r"[ \t]+\n", "\n", docstring).strip())))
            node = bare
        elif self.owed and node is [each for each in self.body if self._is_module_hole(each)][-1]:
            comments.append(f"# must define: {', '.join(self.owed)}")
        return "\n".join([*comments, unparse(node)])

    @cached_property
    def _called_at_import(self) -> set[str]:
        running = (self.usages[top] for top, node in enumerate(self.body) if not names.is_main_guard(node))
        called = {name for usage in running for name in usage.calls_now}
        waiting = list(self.definitions)
        while reached := [found for found in waiting if self._is_called(found, called)]:
            waiting = [found for found in waiting if found not in reached]
            called.update(*(names.usage(found.node).calls for found in reached))
        return called

    def _is_called(self, found: Defined, called: set[str]) -> bool:
        if not isinstance(found.node, Function):
            return False
        if found.parent and found.node.name in _RUN_WITH_CALL:
            enum = any(base.endswith("Enum") for base in found.parent.bases)
            return enum or bool(self._family(found.parent.node.name) & called)
        return found.node.name in called or found.node.name in _RUN_WITH_CLASS

    def _family(self, name: str) -> set[str]:
        """A class and those of the interface that derive from it."""
        family = {name}
        for found in self.classes.values():
            if family.intersection(found.bases):
                family.add(found.node.name)
        return family

    def _runs_at_import(self, found: Defined | None) -> bool:
        return found is not None and self._is_called(found, self._called_at_import)
