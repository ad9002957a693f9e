"""Writes the interface of one file from a model's declarations. Every function in it is a hole."""

import ast
import builtins
import copy
import re
import sys
import textwrap
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from orbit.drafting import shapes
from orbit.drafting.prompts import PYTHON
from orbit.drafting.signatures import (
    Function,
    class_head,
    declaration,
    docstring,
    dotted,
    function_of,
    function_source,
    header,
    is_value,
    parsed,
    prose,
)
from orbit.executor.mends.imports import ALIASES, HOMES, SUBMODULES

MAX_LINES = 200
_LINES_PER_BODY = 6
_ENUMS = {"Enum", "IntEnum", "StrEnum", "IntFlag"}


@dataclass(frozen=True)
class Context:
    """What the rest of the draft means for one file."""

    homes: Mapping[str, str]
    """The module of each name that the file may import from the project."""
    headers: Collection[str]
    """Those of the functions and classes that are drafted already."""
    packages: Collection[str]
    owed: Collection[str]
    """The names that the user's tests take from the file."""
    command: bool
    models: Collection[str] = ()
    """The drafted classes that a library's base gives their constructor, and that so are no dataclasses."""


@dataclass(frozen=True)
class Written:
    source: str
    headers: Mapping[str, str]
    """By top-level name. Empty if the answer only repeated other files."""
    testable: tuple[str, ...]
    """The top-level names that have a hole."""
    problems: tuple[str, ...]
    models: frozenset[str] = frozenset()


def written(interface: shapes.Interface, context: Context) -> Written:
    return _Writer(interface, context).written()


class _Writer:
    def __init__(self, interface: shapes.Interface, context: Context) -> None:
        self._context = context
        self._problems: list[str] = []
        self._testable: dict[str, None] = {}
        self._headers: dict[str, str] = {}
        self._holes = 0
        self._gave_nothing = not (interface.classes or interface.functions or interface.constants)
        self._models = set(context.models)
        imported = self._imports(interface.imports)
        outside = (
            x for x, (module, _) in imported.items() if module.split(".")[0] not in sys.stdlib_module_names
        )
        given_names = (*(class_head(x.name).name for x in interface.classes), *context.homes)
        self._makers = {
            *outside,
            *context.packages,
            *given_names,
            *(declaration(x)[0] for x in interface.constants),
        }
        self._constants = [declaration(text, self._makers) for text in interface.constants]
        self._calls = [
            x.value for text in interface.constants for x in parsed(text)[:1] if isinstance(x, ast.Expr)
        ]
        self._classes: dict[str, shapes.Class] = {}
        for given in interface.classes:
            if name := class_head(given.name).name:
                self._classes.setdefault(name, given)
            elif given.name:
                self._problems.append(f"`{given.name}` is not the name of a class.")
        self._classes = {n: c for n, c in self._classes.items() if f"class {n}" not in context.headers}
        self._functions = [
            (node, doc) for node, doc in self._read(interface.functions) if node.name not in self._classes
        ]
        constants = (name for name, kind, value in self._constants if value or kind)
        own = {*self._classes, *constants, *(node.name for node, _ in self._functions)}
        self._names = Namespace(context.homes, context.packages, own, imported)

    def _imports(self, lines: Iterable[str]) -> dict[str, tuple[str, str]]:
        """Return the module and the member of each name. The project's own are found without these."""
        own = {module.partition(".")[0] for module in self._context.homes.values()}
        found: dict[str, tuple[str, str]] = {}
        for node in (node for line in lines for node in parsed(line.strip())):
            if isinstance(node, ast.Import):
                found |= {x.asname or x.name.partition(".")[0]: (x.name, "") for x in node.names}
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                found |= {x.asname or x.name: (node.module, x.name) for x in node.names if x.name != "*"}
        known = (x for x in found.items() if x[1][0].partition(".")[0] not in {*own, "__future__"})
        return {
            x: at
            for x, at in known
            if self._context.packages or at[0].split(".")[0] in sys.stdlib_module_names
        }

    def written(self) -> Written:
        constants = "".join(self._constant_lines())
        classes = [self._class(name) for name in self._in_order()]
        functions = []
        for (
            node,
            doc,
        ) in self._functions:  # a decorator may need a constant that is made of an earlier function
            functions += ["".join(self._constant_lines()), self._top_level(node, doc)]
        calls = (
            self._names.value(x) for x in self._calls if isinstance(x, ast.Call) and is_value(x, self._makers)
        )
        last = "".join([*self._constant_lines(holes=True), *(f"{ast.unparse(x)}\n" for x in calls if x)])
        for name in sorted(set(self._context.owed) - self._headers.keys()):
            if name in self._context.homes:
                self._headers[self._names.need(name)] = ""
            else:
                self._problems.append(f"The tests import `{name}` from this file. Define it.")
        if self._context.command and "main" not in self._headers:
            self._problems.append(f'Add `{PYTHON.main}` to "functions".')
        elif self._gave_nothing and not self._headers:
            self._problems.append("It defines nothing. Give at least one function or class.")
        top = "\n\n".join(filter(None, [self._names.imports(), constants.rstrip()]))
        source = "\n\n".join(filter(None, [top and f"{top}\n", *classes, *functions, last]))
        if source.count("\n") + _LINES_PER_BODY * self._holes > MAX_LINES:
            self._problems.append(
                f"That is too much for a file of {MAX_LINES} lines. Keep what is essential."
            )
        return Written(
            source, self._headers, tuple(self._testable), tuple(self._problems), frozenset(self._models)
        )

    def _read(self, functions: Iterable[shapes.Function]) -> list[tuple[Function, str]]:
        """The first of each name, so that a model that repeats itself does no harm."""
        found: dict[tuple[str, bool], tuple[Function, str]] = {}
        for given in filter(lambda each: each.signature, functions):
            try:
                node = function_of(given.signature, self._makers)
            except ValueError as error:
                self._problems.append(str(error))
            else:
                found.setdefault((node.name, ".setter" in header(node)), (node, given.doc))
        return list(found.values())

    def _constant_lines(self, *, holes: bool = False) -> Iterator[str]:
        """Yield those whose names are defined by now. With `holes`, also those that have only a type."""
        for name, kind, given in self._constants:
            taken = {*self._headers, *self._classes, *(node.name for node, _ in self._functions)}
            if name not in taken and ((value := given and self._names.value(given)) or (holes and kind)):
                self._define(name, "")
                typed = f": {ast.unparse(self._names.type(kind))}" if kind else ""
                yield f"{name}{typed} = {ast.unparse(value)}\n" if value else f"{name}{typed}\n"

    def _needed(self, node: ast.expr, user: str) -> ast.expr | None:
        """Return a base or a decorator. Without it the code would mean something else, so none is dropped."""
        if not (found := self._names.value(node)) and dotted(node) != user:
            self._problems.append(
                f'`{user}` has `{ast.unparse(node)[:60]}`, which is unknown. Add it to "imports".'
            )
        return found

    def _in_order(self) -> list[str]:
        """A base comes before its subclasses, and an enum before the classes whose defaults may use it."""

        def depth(name: str, seen: tuple[str, ...] = ()) -> int:
            bases = {dotted(base).rpartition(".")[2] for base in class_head(self._classes[name].name).bases}
            own = (depth(base, (*seen, name)) for base in bases - {*seen, name} if base in self._classes)
            return -1 if bases & _ENUMS else 1 + max(own, default=0)

        return sorted(self._classes, key=depth)

    def _class(self, name: str) -> str:
        given = self._classes[name]
        head = class_head(given.name, self._makers)
        resolved = [self._needed(base, name) for base in head.bases]
        bases = list(
            dict.fromkeys(ast.unparse(base) for base in resolved if base and dotted(base) != "object")
        )
        if not bases and name.endswith(("Error", "Exception")):
            bases = ["Exception"]
        methods = self._read(given.methods)
        taken = {"", "self", *(node.name for node, _ in methods)}
        fields = {
            each[0]: each
            for each in (declaration(x, self._makers) for x in given.fields)
            if each[0] not in taken
        }
        is_plain = all(base in self._classes or base in self._context.homes for base in bases)
        is_plain = (is_plain or all(x.startswith("Generic[") for x in bases)) and self._models.isdisjoint(
            bases
        )
        self._models.update([name] * (not is_plain))
        decorators = [ast.unparse(x) for each in head.decorators if (x := self._needed(each, name))]
        is_data = bool(fields) and is_plain and "__init__" not in taken and not name.endswith("Error")
        if _ENUMS.intersection(bases):
            lines = [self._member(each, value, "str" in bases) for each, _, value in fields.values()]
        else:
            lines = [self._field(*each, is_data, is_model=not is_plain) for each in fields.values()]
            lines.sort(key=lambda line: is_data and " = " in line)
        parts = [docstring(given.doc), "".join(f"{line}\n" for line in lines)]
        parts += [self._method(name, node, doc) for node, doc in methods]
        self._define(name, f"class {name}")
        self._names.defined.update(f"{name}.{line.split()[0].rstrip(':')}" for line in lines if " = " in line)
        decorators = decorators or ([self._names.need("dataclass")] if is_data else [])
        decorator = "".join(f"@{each}\n" for each in decorators)
        bases += (f"{x.arg}={value}" for x in head.keywords if (value := self._value(x.value)))
        body = textwrap.indent("\n".join(filter(None, parts)) or "pass\n", "    ")
        inherits = f"({', '.join(bases)})" if bases else ""
        return f"{decorator}class {name}{inherits}:\n{body}"

    def _value(self, node: ast.expr | None) -> str:
        resolved = node and self._names.value(node)
        return ast.unparse(resolved) if resolved else ""

    def _member(self, name: str, value: ast.expr | None, is_text: bool) -> str:
        spelled = self._value(value) or (repr(name.lower()) if is_text else f"{self._names.need('auto')}()")
        return f"{name} = {spelled}"

    def _field(
        self, name: str, kind: ast.expr | None, default: ast.expr | None, is_data: bool, *, is_model: bool
    ) -> str:
        if is_model and (value := self._value(default)):
            return f"{name}: {ast.unparse(self._names.type(kind))} = {value}" if kind else f"{name} = {value}"
        declared = f"{name}: {ast.unparse(self._names.type(kind or ast.Name('Any')))}"
        if isinstance(default, ast.Call) and dotted(default.func).endswith("field"):
            plain = (each.value for each in default.keywords if each.arg == "default")
            default = next(plain, default if is_data else None)
        value = self._value(default)
        if value.startswith(("[", "{", "list(", "dict(", "set(")) and "ClassVar" not in declared:
            factory = {"[]": "list", "{}": "dict", "set()": "set"}.get(value, f"{value}.copy")
            value = f"{self._names.need('field')}(default_factory={factory})" if is_data else ""
        return f"{declared} = {value}" if value else declared

    def _method(self, owner: str, node: Function, doc: str) -> str:
        decorators = set(map(dotted, node.decorator_list))
        parameters = node.args.posonlyargs or node.args.args
        if "staticmethod" not in decorators and {"self", "cls"}.isdisjoint(each.arg for each in parameters):
            parameters.insert(0, ast.arg("cls" if "classmethod" in decorators else "self"))
        elif parameters and parameters[0].arg == "cls" and not decorators:
            node.decorator_list = [ast.Name("classmethod")]
        self._testable[owner] = None
        return self._function(node, doc)

    def _top_level(self, node: Function, doc: str) -> str:
        is_plain_main = node.name == "main" and not node.decorator_list
        if is_plain_main and self._context.command and "main" not in self._context.owed:
            node = function_of(PYTHON.main)
        elif (
            node.args.args
            and node.args.args[0].arg == "self"
            and len(node.args.defaults) < len(node.args.args)
        ):
            del node.args.args[0]
        signature = header(node)
        if signature in self._context.headers and node.name != "main":
            return ""
        source = self._function(node, doc)
        self._define(node.name, signature)
        self._testable[node.name] = None
        return source

    def _function(self, node: Function, doc: str) -> str:
        if not (prose(doc) or node.name.startswith("__")):
            self._problems.append(f'`{node.name}` has no "doc". Say in words what it returns and raises.')
        self._holes += 1
        arguments = node.args
        named = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
        arguments.defaults = list(map(self._default, arguments.defaults))
        arguments.kw_defaults = [each and self._default(each) for each in arguments.kw_defaults]
        for each in (*named, *filter(None, [arguments.vararg, arguments.kwarg])):
            each.annotation = each.annotation and self._names.type(each.annotation)
        node.returns = node.returns and self._names.type(node.returns)
        node.decorator_list = [
            kept
            for each in node.decorator_list
            if (kept := each if dotted(each) == f"{node.name}.setter" else self._needed(each, node.name))
        ]
        source = function_source(node, doc)
        if any(re.match(r"[\w.]+\.group\b", ast.unparse(each)) for each in node.decorator_list) and not named:
            source = source.removesuffix("    ...\n").replace(
                f"{header(node)}:", f"{header(node)}:  # orbit: keep"
            )
        return source

    def _default(self, node: ast.expr) -> ast.expr:
        return self._names.value(node) or ast.Constant(None)

    def _define(self, name: str, signature: str) -> None:
        self._headers[name] = signature
        self._names.defined.add(name)


class Namespace:
    def __init__(
        self,
        homes: Mapping[str, str],
        packages: Collection[str],
        own: Collection[str],
        imported: Mapping[str, tuple[str, str]],
    ) -> None:
        """`homes` gives the project's module for each name that it offers; `own` are this file's names."""
        self._homes = {**HOMES, "BinaryIO": "typing", "IO": "typing", "Namespace": "argparse", **homes}
        self._project = set(homes.values())
        self._packages = {*sys.stdlib_module_names, *packages}
        self._own, self._imported = own, {x: at for x, at in imported.items() if x not in homes}
        self.defined: set[str] = set()
        """Those of its own names, and of their attributes, that come before the present line."""
        self._modules: set[str] = set()
        self._members: dict[str, set[str]] = {}

    def type(self, node: ast.expr) -> ast.expr:
        """The annotation, with `Any` for each name that is nowhere to be found."""
        match node:
            case ast.Subscript(generic, ast.Tuple([kind, *notes])) if dotted(generic).endswith("Annotated"):
                known = list(filter(None, map(self.value, notes)))
                return (
                    ast.Subscript(self.type(generic), ast.Tuple([self.type(kind), *known]))
                    if known
                    else self.type(kind)
                )
            case ast.Constant(str(text)):
                inner = [each.value for each in parsed(text) if isinstance(each, ast.Expr)]
                return self.type(inner[0]) if inner else self._any()
            case ast.Subscript(generic, inner_types):
                outer = self.type(generic)
                if dotted(outer) == "Any":
                    return outer
                return ast.Subscript(
                    outer, inner_types if dotted(outer) == "Literal" else self.type(inner_types)
                )
            case ast.BinOp(left, operator, right):
                return ast.BinOp(self.type(left), operator, self.type(right))
            case ast.Tuple(items) | ast.List(items):
                return type(node)(list(map(self.type, items)))
            case ast.Constant():
                return node
        name = self._resolved(dotted(node), self._own)
        return ast.Name(name) if name else self._any()

    def value(self, node: ast.expr) -> ast.expr | None:
        """An expression that is evaluated on import; None if that would fail for want of a name."""
        known = True

        def resolve(name: ast.expr) -> ast.expr:
            nonlocal known
            found = self._resolved(dotted(name), self.defined)
            known &= bool(found)
            return ast.Name(found)

        resolver = ast.NodeTransformer()
        vars(resolver).update(visit_Name=resolve, visit_Attribute=resolve)
        resolved: ast.expr = resolver.visit(copy.deepcopy(node))
        return resolved if known else None

    def need(self, name: str) -> str:
        self._members.setdefault(self._homes[name], set()).add(name)
        return name

    def imports(self) -> str:
        """Annotations are not evaluated, so their order in the file does not matter."""
        future = ["from __future__ import annotations"] * bool(self._own)
        members = (
            f"from {x} import {', '.join(sorted(names))}" for x, names in sorted(self._members.items())
        )
        return "\n".join([*future, *(f"import {module}" for module in sorted(self._modules)), *members])

    def _any(self) -> ast.expr:
        return ast.Name(self.need("Any"))

    def _resolved(self, name: str, own: Collection[str]) -> str:
        """How this file spells a dotted name, once the import is noted; empty if it is unknown."""
        root = name.partition(".")[0]
        module, _, last = name.rpartition(".")
        if root in self._own:
            is_object = root in own and not root[0].isupper()  # such as `app` in `app.get`
            return name if name in own or is_object else ""
        if root in self._imported:
            source, member = self._imported[root]
            alias = f" as {root}" * (root != (member or source.partition(".")[0]))
            (self._members.setdefault(source, set()) if member else self._modules).add(
                (member or source) + alias
            )
            return name
        if module and f".{self._homes.get(last)}".endswith(f".{module}") and last not in self._own:
            return self.need(last)
        if root in self._homes and (self._homes[root] in self._project or not hasattr(builtins, root)):
            self.need(root)
        elif module and root in ALIASES and ALIASES[root].partition(".")[0] in self._packages:
            self._modules.add(f"{ALIASES[root]} as {root}")
        elif module and root in self._packages:
            self._modules.add(module if module in SUBMODULES else root)
        elif not (root and hasattr(builtins, root)):
            return ""
        return name
