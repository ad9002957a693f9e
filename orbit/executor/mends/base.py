"""What a mend is given, and what it gives back."""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from orbit.executor.mends.source import definitions, global_names, tree_of
from orbit.languages.base import Document, Hole, HoleId, Surroundings
from orbit.languages.python.source import Definition, Function


@dataclass(frozen=True)
class Target:
    """The file that a reply is for, and what was asked of it."""

    document: Document
    asked_ids: Sequence[HoleId]
    around: Surroundings
    mending: bool = True

    @cached_property
    def asked(self) -> tuple[Hole, ...]:
        holes = self.document.holes
        return tuple(hole for hole in holes if hole.id in self.asked_ids) or holes

    @cached_property
    def skeleton(self) -> str:
        return self.document.render({}, placeholders=False).text

    @cached_property
    def tree(self) -> ast.Module:
        return tree_of(self.skeleton)

    @cached_property
    def declared(self) -> Mapping[str, Definition]:
        return dict(definitions(self.tree))

    @cached_property
    def functions(self) -> Mapping[str, Function]:
        """The skeleton's functions that are holes."""
        holes = {hole.id.name for hole in self.document.holes}
        return {name: n for name, n in self.declared.items() if name in holes and isinstance(n, Function)}

    @cached_property
    def bound(self) -> frozenset[str]:
        """The module-level names that the skeleton defines or imports."""
        return global_names(self.skeleton)[0]

    @cached_property
    def is_edit(self) -> bool:
        return bool(self.document.originals)

    @cached_property
    def unbound(self) -> frozenset[str]:
        """The names that existing code reads without binding them. They are no fault of the reply."""
        return global_names(self.skeleton)[1] if self.is_edit else frozenset()

    @cached_property
    def imports(self) -> frozenset[str]:
        """The import statements of existing code, which are right as they are."""
        nodes = ast.walk(self.tree) if self.is_edit else ()
        return frozenset(ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom))

    @cached_property
    def module(self) -> str:
        """The dotted path of the file, which may start with a source folder such as `src`."""
        return self.document.path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")

    @cached_property
    def exports(self) -> frozenset[str]:
        """The words in what is said of the module-level holes, among them the names they must define."""
        said = " ".join(hole.declaration for hole in self.document.holes if hole.kind == "module")
        return frozenset(re.findall(r"\w+", said))

    def is_own_module(self, dotted: str) -> bool:
        return f".{self.module}.".endswith(f".{dotted}.")

    def providers(self, name: str) -> list[str]:
        """The dependencies that define a name."""
        return [m for m in self.around.dependencies if name in (self.around.modules.get(m) or ())]


@dataclass(frozen=True)
class Draft:
    """Code from a reply that parses, and what was done to get it."""

    code: str
    notes: tuple[str, ...] = ()
    lost: frozenset[str] = frozenset()
    """Names whose definitions were broken or cut off. No mend puts something else in their place."""

    @cached_property
    def tree(self) -> ast.Module:
        return tree_of(self.code)

    def mended(self, code: str, *notes: str) -> "Draft":
        """The changed draft; or this one, if the change is none or does not parse."""
        if code == self.code:
            return self
        changed = Draft(code, (*self.notes, *notes), self.lost)
        return changed if changed.tree.body else self


Mend = Callable[[Draft, Target], Draft]
