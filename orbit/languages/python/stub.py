"""What a dependent sees of a file: its names and signatures, and never a body."""

import ast
import copy
import re
from collections.abc import Collection, Iterator

from orbit.languages.base import Detail
from orbit.languages.python import names, outline
from orbit.languages.python.newer import unparse
from orbit.languages.python.placeholder import REACH
from orbit.languages.python.skeleton import Skeleton
from orbit.languages.python.source import Definition, Function, Import, Source, blocks, is_dots

_INDENT = "    "
_ON_DEMAND = 1500
"""The most characters of such a stub."""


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
        lines = [
            outline.docstring(self._source, self._source.tree, "") if self._detail == Detail.FULL else ""
        ]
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
                return f"{indent}{outline.without_value(node)}\n"
            limit = 60 if self._detail >= Detail.MINIMAL else outline.SHORT
            comments = source.comments_in(node.lineno, node.lineno) if documented else []
            return indent + "  ".join([outline.assignment(source, node, limit), *comments]) + "\n"
        if not isinstance(node, Definition):
            return f"{indent}{unparse(node)}\n"
        inner = indent + _INDENT
        body = outline.docstring(source, node, inner) if documented else ""
        if isinstance(node, ast.ClassDef):
            body += self._members(node, f"{owner}.{node.name}".lstrip("."), inner, documented)
        return outline.header(source, node, indent) + (f"\n{body}" if body else " ...\n")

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
        attributes = outline.instance_attributes([child for child in body if isinstance(child, Function)])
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
