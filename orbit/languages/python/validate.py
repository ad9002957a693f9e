"""The static checks of a rendered file: its names and its imports. Only what lies in a fill is judged."""

import ast
import difflib
import re
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from pyflakes import checker, messages

from orbit.languages.base import HoleId, Problem, Rendered, Surroundings
from orbit.languages.python import names
from orbit.languages.python.newer import lazy_names
from orbit.languages.python.skeleton import Skeleton
from orbit.languages.python.source import (
    Definition,
    Function,
    Import,
    Source,
    Unparsable,
    parse,
    read,
    split_lines,
    statements,
)

_PLATFORM = re.compile(
    r"""(?i:_*(is_?)?(py(thon)?_?\d+k?|pypy|jython|ironpython|(ms)?windows|win(32)?|posix|linux|macos))
    |(?i:.*(version_info|py(thon)?_?version|hexversion|platform|python_implementation).*)
    |_*HA(S|VE)_\w+|\w+_AVAILABLE|TYPE_CHECKING|hasattr|find_spec""",
    re.VERBOSE,
)
_CATCH_ALL = frozenset({"Exception", "BaseException"})
MAY_IMPORT = "# orbit: may import "
"""In an interface, allows packages that a body imports for itself."""

_IMPORT_ERRORS = ("ImportError", "ModuleNotFoundError")
_MOST_SEARCHED = 50
"""With more modules, a name that is not where a reply says is sought in the dependencies alone."""
_WAIVER = re.compile(r"noqa(?!:)|F821|name-defined")
_UNDEFINED = (messages.UndefinedName, messages.ImportStarUsage, messages.UndefinedExport)


class Context:
    def __init__(self, tree: ast.Module) -> None:
        self._parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}

    def parent(self, node: ast.AST) -> ast.AST | None:
        return self._parents.get(node)

    def ancestors(self, node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
        """Each enclosing node, innermost first, with its child that leads to `node`."""
        while parent := self._parents.get(node):
            yield parent, node
            node = parent

    def is_conditional(self, node: ast.AST) -> bool:
        """Whether it runs only on some versions or platforms, which need not be this one."""
        for parent, child in self.ancestors(node):
            if (
                isinstance(parent, ast.If | ast.IfExp)
                and child is not parent.test
                and _tests_availability(parent.test)
            ):
                return True
            if isinstance(parent, ast.BoolOp) and any(
                map(_tests_availability, parent.values[: _index(parent, child)])
            ):
                return True
        return False

    def expects(self, node: ast.AST, *errors: str, or_any: bool = False) -> bool:
        """Whether it stands in a `try` or `suppress` that is ready for one of these errors."""
        wanted = {*errors, *(_CATCH_ALL if or_any else ())}
        for parent, _ in self.ancestors(node):
            if isinstance(parent, ast.Try):
                kinds = [handler.type for handler in parent.handlers]
                if (or_any and None in kinds) or any(
                    kind and names.mentions(kind) & wanted for kind in kinds
                ):
                    return True
            elif isinstance(parent, ast.With) and any(
                names.mentions(x.context_expr) & wanted for x in parent.items
            ):
                return True
        return False

    def is_annotation(self, node: ast.AST) -> bool:
        return any(
            child in (getattr(parent, "annotation", None), getattr(parent, "returns", None))
            for parent, child in self.ancestors(node)
        )

    def function(self, node: ast.AST) -> Function | None:
        """The innermost function in whose body it stands."""
        found = (parent for parent, child in self.ancestors(node) if isinstance(child, ast.stmt))
        return next((parent for parent in found if isinstance(parent, Function)), None)

    def is_set_in_loop(self, node: ast.Name) -> bool:
        """Whether an earlier turn of a loop around it may have bound it."""
        loops = (parent for parent, _ in self.ancestors(node) if isinstance(parent, ast.For | ast.While))
        branches = any(
            isinstance(x, ast.If | ast.IfExp | ast.Try | ast.BoolOp) for x, _ in self.ancestors(node)
        )
        return branches and any(node.id in names.bound(loop.body) for loop in loops)


def _index(parent: ast.BoolOp, child: ast.AST) -> int:
    return next((index for index, value in enumerate(parent.values) if value is child), 0)


def _tests_availability(test: ast.expr) -> bool:
    words = names.mentions(test)
    pairs = ({"os", "name"}, {"sys", "version"}, {"sys", "implementation"})
    return (
        any(pair <= words for pair in pairs)
        or words == {"str", "bytes"}
        or any(map(_PLATFORM.fullmatch, words))
    )


@dataclass(frozen=True)
class Finding:
    line: int
    message: str
    name: str = ""
    """On a line that several fills share, only those that use this name are at fault."""


def nearest(name: str, options: Collection[str]) -> str:
    close = difflib.get_close_matches(name, sorted(options), n=1, cutoff=0.75)
    return f" Did you mean `{close[0]}`?" if close else ""


class ImportCheck:
    def __init__(self, skeleton: Skeleton, source: Source, context: Context, around: Surroundings) -> None:
        self._skeleton, self._source, self._context = skeleton, source, context
        self._around = around
        self._own = {skeleton.module} - {""}
        known = {*around.modules, *self._own}
        self._modules = {module.rsplit(".", up)[0] for module in known for up in range(module.count(".") + 1)}
        noted = re.findall(rf"{MAY_IMPORT}(.+)", skeleton.source.text)
        declared = {*skeleton.imports, *(name for line in noted for name in re.findall(r"[\w.]+", line))}
        self._packages = {name.partition(".")[0] for name in declared} | around.packages
        self._imports = [node for node in statements(source.tree.body) if isinstance(node, Import)]

    def findings(self) -> Iterator[Finding]:
        for node in self._imports:
            if not self._context.expects(node, *_IMPORT_ERRORS) and not self._context.is_conditional(node):
                for alias in node.names:
                    if message := self._fault(node, alias):
                        yield Finding(node.lineno, message, names.alias_name(alias))
        yield from self._attributes()

    def starred(self) -> frozenset[str] | None:
        """The names that star imports bring, or None if they cannot be known."""
        found: frozenset[str] = frozenset()
        for node in self._imports:
            if isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
                offered = self._offered(names.absolute(node, self._skeleton.package) or "", None)
                if offered is None:
                    return None
                found |= offered
        return found

    def _offered(self, module: str, absent: frozenset[str] | None = frozenset()) -> frozenset[str] | None:
        """Looking a module up parses it, so this is done only for those that the file names."""
        return None if module in self._own else self._around.modules.get(module, absent)

    def _fault(self, node: Import, alias: ast.alias) -> str | None:
        if isinstance(node, ast.Import):
            return self._module_fault(alias.name, node)
        module = names.absolute(node, self._skeleton.package)
        if module is None:
            wanted = node.module or alias.name
            return f"`{ast.unparse(node)}` reaches outside the package.{nearest(wanted, self._modules)}"
        return self._module_fault(module, node) or self._name_fault(module, alias.name)

    def _module_fault(self, module: str, node: Import) -> str | None:
        root = module.partition(".")[0]
        if module in self._modules or any(f"{x}.".startswith(f"{module}.") for x in self._skeleton.imports):
            return None
        if root in sys.stdlib_module_names or root == "__main__":
            return None
        if root in self._modules:
            return f"The project has no module `{module}`.{nearest(module, self._modules)}"
        if root in self._packages or self._context.expects(node, or_any=True):
            return None
        same = sorted(name for name in self._modules if name.endswith(f".{module}"))
        hint = f" Did you mean `{same[0]}`?" if same else nearest(module, self._modules)
        allowed = ", ".join(sorted(self._packages - sys.stdlib_module_names - self._modules))
        return (
            f"`{module}` cannot be imported. Use only the standard library"
            f"{f', {allowed}' if allowed else ''} and the project's own modules.{hint}"
        )

    def _name_fault(self, module: str, name: str) -> str | None:
        if module not in self._modules or name == "*" or f"{module}.{name}" in self._modules:
            return None
        offered = self._offered(module)
        if offered is None or name in offered or name in _MODULE_ATTRIBUTES:
            return None
        if f"{module}.{name}" in self._skeleton.imports:
            return None
        around = self._around
        searched = around.modules if len(around.modules) <= _MOST_SEARCHED else around.dependencies
        homes = sorted(other for other in searched if name in (self._offered(other) or ()))
        public = sorted(each for each in offered if not each.startswith("_"))
        hint = nearest(name, offered) or (f" It is in `{homes[0]}`." if homes else "")
        listing = f" It has: {', '.join(public[:20])}." if public else ""
        return f"`{module}` has no `{name}`.{hint or listing}"

    def _aliases(self, nodes: list[ast.AST]) -> dict[str, str]:
        """The names that stand for a planned module wherever the file uses them."""
        meanings: dict[str, set[str]] = {}
        for node in self._imports:
            for alias, target in zip(
                node.names, names.import_targets(node, self._skeleton.package), strict=False
            ):
                parent, _, last = target.rpartition(".")
                if isinstance(node, ast.Import):
                    target = target if alias.asname else names.alias_name(alias)
                elif (offered := self._offered(parent)) is None or last in offered:
                    target = ""  # the package may bind this name to something other than its submodule
                meanings.setdefault(names.alias_name(alias), set()).add(target)
        rebound = {
            node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }
        rebound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        rebound |= {
            node.name for node in nodes if isinstance(node, Definition | ast.ExceptHandler) and node.name
        }
        single = {name: min(targets) for name, targets in meanings.items() if len(targets) == 1}
        return {
            name: module for name, module in single.items() if module in self._modules and name not in rebound
        }

    def _attributes(self) -> Iterator[Finding]:
        nodes = list(ast.walk(self._source.tree))
        aliases = self._aliases(nodes)
        assigned = {x.attr for x in nodes if isinstance(x, ast.Attribute) and not isinstance(x.ctx, ast.Load)}
        for node in nodes:
            if not isinstance(node, ast.Name) or node.id not in aliases:
                continue
            module, access = aliases[node.id], self._context.parent(node)
            while isinstance(access, ast.Attribute) and access.attr not in assigned:
                message = self._name_fault(module, access.attr)
                if message and not self._is_excused(access):
                    yield Finding(access.lineno, message)
                if access.attr in (self._offered(module) or ()):
                    break
                module, access = f"{module}.{access.attr}", self._context.parent(access)

    def _is_excused(self, node: ast.AST) -> bool:
        return self._context.expects(node, "AttributeError") or self._context.is_conditional(node)


_MODULE_ATTRIBUTES = frozenset(
    {"__name__", "__doc__", "__file__", "__path__", "__package__", "__spec__", "__loader__", "__dict__"}
)


def validate(skeleton: Skeleton, rendered: Rendered, around: Surroundings) -> tuple[Problem, ...]:
    try:
        tree = parse(rendered.text, compiled=True)
    except Unparsable as error:
        line = "".join(split_lines(rendered.text)[error.line - 1 : error.line]).strip()
        holes: list[HoleId | None] = [*sorted(rendered.holes_at(error.line))]
        return tuple(
            Problem(hole, f"Syntax error, {error.reason}: `{line[:120]}`") for hole in holes or [None]
        )
    filled = {span.hole for span in rendered.spans}
    if not filled:
        return ()
    source = read(rendered.text)
    context = Context(source.tree)
    imports = ImportCheck(skeleton, source, context, around)
    findings = list(imports.findings())
    starred = imports.starred()
    anything_may_come = skeleton.open_ended and any(slot.id not in filled for slot in skeleton.module_slots)
    if starred is not None and not anything_may_come:
        findings += undefined(skeleton, source, tree, context, starred)
    problems = [
        Problem(hole, finding.message)
        for finding in sorted(findings, key=lambda finding: finding.line)
        for hole in _at_fault(rendered, source, finding)
    ]
    if skeleton.module_slots and skeleton.module_slots[-1].id in filled:
        problems += missing_exports(skeleton, tree, starred)
    return tuple(dict.fromkeys(problems))


def missing_exports(skeleton: Skeleton, tree: ast.Module, starred: frozenset[str] | None) -> list[Problem]:
    defined = names.bound(tree.body) | names.declared_global(tree)
    if starred is None or "__getattr__" in defined:
        return []
    missing = [name for name in skeleton.owed if name not in defined | starred]
    return [Problem(skeleton.module_slots[-1].id, f"The file must define `{name}`.") for name in missing]


def _at_fault(rendered: Rendered, source: Source, finding: Finding) -> list[HoleId]:
    holes = sorted(rendered.holes_at(finding.line))
    if len(holes) < 2 or not finding.name:
        return holes
    word = re.compile(rf"\b{re.escape(finding.name)}\b")
    elsewhere = (span for span in rendered.spans if not span.first <= finding.line <= span.last)
    users = {span.hole for span in elsewhere if word.search(source.between(span.first, span.last))}
    return [hole for hole in holes if hole in users] or holes


def undefined(
    skeleton: Skeleton, source: Source, scratch: ast.Module, context: Context, starred: frozenset[str]
) -> Iterator[Finding]:
    """The names that are used and not defined. pyflakes writes on a tree, so it gets a `scratch` copy."""
    builtins = ["WindowsError", *lazy_names(scratch)]
    try:
        reports = checker.Checker(scratch, skeleton.path, builtins=builtins).messages
    except RecursionError:
        return
    suspects = [report for report in reports if isinstance(report, (*_UNDEFINED, messages.UndefinedLocal))]
    if not suspects or names.binds_unseen_names(source.tree):
        return
    uses = {(x.lineno, x.col_offset): x for x in ast.walk(source.tree) if isinstance(x, ast.Name)}
    module_names = names.bound(source.tree.body)
    probed = {node.id for node in uses.values() if _is_probe(node, context)}
    for report in suspects:
        name = str(next(iter(report.message_args)))
        node = uses.get((report.lineno, report.col))
        if name in {*starred, *probed, *skeleton.owed} or _WAIVER.search(
            source.comments.get(report.lineno, "")
        ):
            continue
        if isinstance(report, messages.UndefinedExport):
            if "__getattr__" not in module_names:
                yield Finding(report.lineno, f"`__all__` lists `{name}`, which is not defined.")
        elif node is None or node.id != name or _is_excused(node, context):
            continue  # with no node of its own, the name is in a quoted annotation, which never runs
        elif "__future__.annotations" in skeleton.imports and context.is_annotation(node):
            continue
        elif isinstance(report, messages.UndefinedLocal):
            yield Finding(
                report.lineno, f"`{name}` is read before the function assigns it. Is `global` missing?"
            )
        elif not (name in module_names and (context.function(node) or name in skeleton.names)):
            function = context.function(node)
            local = (
                names.bound(function.body) | {x.arg for x in names.parameters(function.args)}
                if function
                else ()
            )
            hint = nearest(name, {*module_names, *local} - {name})
            yield Finding(report.lineno, f"`{name}` is not defined. Define or import it.{hint}")


def _is_probe(node: ast.Name, context: Context) -> bool:
    """Whether it stands alone in a `try` that asks if the name exists."""
    return isinstance(context.parent(node), ast.Expr) and context.expects(node, "NameError")


def _is_excused(node: ast.Name, context: Context) -> bool:
    return context.is_conditional(node) or context.expects(node, "NameError") or context.is_set_in_loop(node)
