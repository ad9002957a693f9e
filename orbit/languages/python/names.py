"""Which module-level names a statement binds, reads and changes, and whether it does so at import."""

import ast
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from orbit.languages.python.source import Definition, Function, Import, Unparsable, parse

_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def alias_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def last_name(node: ast.expr) -> str:
    """`c` for `a.b.c`, `a.b.c(1)` and `a.b.c[T]`."""
    while isinstance(node, ast.Call | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def root_name(node: ast.expr) -> str:
    """`a` for `a.b[0].c()`."""
    while isinstance(node, ast.Call | ast.Subscript | ast.Attribute):
        node = node.func if isinstance(node, ast.Call) else node.value
    return getattr(node, "id", "")


def parameters(arguments: ast.arguments) -> list[ast.arg]:
    starred = [arg for arg in (arguments.vararg, arguments.kwarg) if arg]
    return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, *starred]


def in_scope(body: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes of one scope. Functions and classes in it are given, but not entered."""
    stack = list(body)
    while stack:
        node = stack.pop()
        yield node
        if isinstance(node, ast.comprehension):
            stack += [node.iter, *node.ifs]
        elif not isinstance(node, Definition | ast.Lambda):
            stack.extend(ast.iter_child_nodes(node))


def bound(body: Iterable[ast.AST]) -> set[str]:
    """The names that these statements bind or annotate in their own scope."""
    names = set()
    for node in in_scope(body):
        if isinstance(node, ast.Name):
            if isinstance(node.ctx, ast.Store):
                names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(alias_name(node))
        elif isinstance(node, Definition | ast.ExceptHandler | ast.MatchAs | ast.MatchStar) and node.name:
            names.add(node.name)
        elif isinstance(node, ast.MatchMapping) and node.rest:
            names.add(node.rest)
    return names


def declared_global(tree: ast.AST) -> set[str]:
    return {name for node in ast.walk(tree) if isinstance(node, ast.Global) for name in node.names}


def listed_in_all(body: list[ast.stmt]) -> set[str]:
    lists = [node for node in body if not isinstance(node, Definition) and "__all__" in bound([node])]
    found = (child for node in lists for child in ast.walk(node) if isinstance(child, ast.Constant))
    return {child.value for child in found if isinstance(child.value, str)}


def is_main_guard(node: ast.stmt) -> bool:
    if not isinstance(node, ast.If) or not isinstance(node.test, ast.Compare):
        return False
    return any(
        getattr(side, "value", None) == "__main__" for side in (node.test.left, *node.test.comparators)
    )


def is_type_checking(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and last_name(node.test) == "TYPE_CHECKING"


def binds_unseen_names(tree: ast.Module) -> bool:
    """Whether the module makes globals in a way that reading it cannot follow."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id in ("globals", "exec"):
            return True
        if isinstance(node, ast.Attribute) and node.attr in ("global_enum", "_convert_"):
            return True
        if (
            isinstance(node, ast.Subscript)
            and last_name(node.value) == "modules"
            and root_name(node) == "sys"
        ):
            return True
    calls = (node for node in in_scope(tree.body) if isinstance(node, ast.Call) and not node.args)
    return any(last_name(call) in ("vars", "locals") for call in calls)


def absolute(node: ast.ImportFrom, package: str) -> str | None:
    """The module that an import names, or None if its dots climb out of `package`."""
    parts = package.split(".") if package else []
    if node.level > len(parts):
        return None
    start = parts[: len(parts) - node.level + 1] if node.level else []
    return ".".join([*start, *filter(None, [node.module])])


def is_standard(node: ast.stmt) -> bool:
    """Whether it imports from the standard library."""
    if isinstance(node, ast.ImportFrom):
        return not node.level and (node.module or "").partition(".")[0] in sys.stdlib_module_names
    return isinstance(node, ast.Import) and node.names[0].name.partition(".")[0] in sys.stdlib_module_names


def imported_as(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, str]]:
    """Yield each name that an import among these nodes binds, with the dotted name that it stands for."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((alias_name(x), x.name if x.asname else alias_name(x)) for x in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((alias_name(x), f"{node.module or ''}.{x.name}") for x in node.names)


def import_targets(node: Import, package: str) -> list[str]:
    """One absolute dotted name for each alias."""
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    module = absolute(node, package)
    return [f"{module}.{alias.name}".removesuffix(".*") for alias in node.names] if module else []


@dataclass
class Usage:
    binds: set[str] = field(default_factory=set)
    reads: set[str] = field(default_factory=set)
    reads_now: set[str] = field(default_factory=set)
    """Read when the statement itself runs, and not later in a function that it defines."""
    calls: set[str] = field(default_factory=set)
    """The last names of all that is called or used as a decorator."""
    calls_now: set[str] = field(default_factory=set)
    changes: set[str] = field(default_factory=set)
    changes_now: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)


_Visit = tuple[ast.AST, frozenset[str], bool]
"""A node, the local names that hide globals from it, and whether it runs with the statement."""


def usage(*body: ast.stmt) -> Usage:
    found = Usage(binds=bound(body))
    stack: list[_Visit] = [(node, frozenset(), True) for node in body]
    while stack:
        node, hidden, now = stack.pop()
        if isinstance(node, ast.Name):
            if node.id not in hidden and not (now and isinstance(node.ctx, ast.Store)):
                _note(node.id, found.reads, found.reads_now, now)
                if not isinstance(node.ctx, ast.Load):
                    _note(node.id, found.changes, found.changes_now, now)
            continue
        if isinstance(node, ast.Attribute):
            found.attributes.add(node.attr)
        for callee in _called(node):
            _note(last_name(callee), found.calls, found.calls_now, now)
        for target in _changed(node):
            if (name := root_name(target)) and name not in hidden:
                _note(name, found.changes, found.changes_now, now)
                _note(name, found.reads, found.reads_now, now)
        stack.extend(_children(node, hidden, now))
    return found


def _note(name: str, ever: set[str], at_once: set[str], now: bool) -> None:
    ever.add(name)
    if now:
        at_once.add(name)


def _called(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.Call):
        return [node.func]
    if isinstance(node, ast.ClassDef):
        return [*node.decorator_list, *(keyword.value for keyword in node.keywords)]
    return node.decorator_list if isinstance(node, Function) else []


def _changed(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.Attribute | ast.Subscript):
        return [] if isinstance(node.ctx, ast.Load) else [node]
    if isinstance(node, ast.AugAssign):
        return [node.target]
    if isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
        # A call whose result is thrown away is there to change its receiver or its first argument.
        if isinstance(call.func, ast.Attribute):
            return [call.func, *(arg for arg in call.args[:1] if isinstance(arg, ast.Name))]
        return [arg for arg in call.args[:1] if isinstance(arg, ast.Name) and last_name(call) != "print"]
    return []


def _children(node: ast.AST, hidden: frozenset[str], now: bool) -> Iterator[_Visit]:
    annotation = getattr(node, "annotation", None) or getattr(node, "returns", None)
    if annotation:
        yield from ((quoted, hidden, False) for quoted in _quoted(annotation))
    if isinstance(node, Function | ast.Lambda):
        body: list[ast.AST] = [node.body] if isinstance(node, ast.Lambda) else list(node.body)
        shared = {name for child in in_scope(body) if isinstance(child, ast.Global) for name in child.names}
        local = (hidden | bound(body) | {arg.arg for arg in parameters(node.args)}) - shared
        for child in ast.iter_child_nodes(node):
            yield (child, local, False) if child in body else (child, hidden, now)
        return
    if isinstance(node, _Comprehension):
        yield node.generators[0].iter, hidden, now
        hidden |= bound(loop.target for loop in node.generators)
    yield from ((child, hidden, now) for child in ast.iter_child_nodes(node))


def _quoted(annotation: ast.expr) -> Iterator[ast.AST]:
    """The forward references in an annotation."""
    for node in ast.walk(annotation):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            with suppress(Unparsable):
                yield from parse(node.value).body


def mentions(node: ast.AST) -> set[str]:
    """Return the names and attributes that are used anywhere inside a node."""
    return {
        child.id if isinstance(child, ast.Name) else child.attr
        for child in ast.walk(node)
        if isinstance(child, ast.Name | ast.Attribute)
    }


def positional(function: Function) -> list[str]:
    return [argument.arg for argument in (*function.args.posonlyargs, *function.args.args)]


def reads_by_name(groups: Iterable[Sequence[Usage]]) -> dict[str, set[str]]:
    """Return what using each name may read. A group is a statement, and then the new code inside it."""
    found: dict[str, set[str]] = {}
    for group in groups:
        for name in group[0].binds:
            found.setdefault(name, set()).update(*(each.reads for each in group))
    return found


def read_through(called: Iterable[str], reads: Mapping[str, set[str]]) -> set[str]:
    """Return all that calling these names may read, directly or not. `reads` is from `reads_by_name`."""
    found, waiting = set[str](), list(called)
    while waiting:
        new = reads.get(waiting.pop(), set()) - found
        found |= new
        waiting += new
    return found
