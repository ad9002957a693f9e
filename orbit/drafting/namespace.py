"""Finds the imports that a drafted interface needs, so that no model is asked for them."""

import ast
import builtins
import sys
from collections.abc import Collection, Mapping

from orbit.drafting.signatures import dotted, parsed
from orbit.executor.mends.known_names import ALIASES, HOMES, SUBMODULES


class Namespace:
    def __init__(self, homes: Mapping[str, str], packages: Collection[str], own: Collection[str]) -> None:
        """`homes` gives the project's module for each name that it offers; `own` are this file's names."""
        self._homes = {**HOMES, "BinaryIO": "typing", "IO": "typing", "Namespace": "argparse", **homes}
        self._project = set(homes.values())
        self._packages = {*sys.stdlib_module_names, *packages}
        self._own = own
        self.defined: set[str] = set()
        """Those of its own names, and of their attributes, that come before the present line."""
        self._modules: set[str] = set()
        self._members: dict[str, set[str]] = {}

    def type(self, node: ast.expr) -> ast.expr:
        """The annotation, with `Any` for each name that is nowhere to be found."""
        match node:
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
        resolved: ast.expr = resolver.visit(node)
        return resolved if known else None

    def need(self, name: str) -> str:
        self._members.setdefault(self._homes[name], set()).add(name)
        return name

    def imports(self) -> str:
        """In the usual groups. Annotations are not evaluated, so their order in the file does not matter."""
        lines = {module: f"import {module}" for module in sorted(self._modules)}
        members = {
            f"{module} ": f"from {module} import {', '.join(sorted(names))}"
            for module, names in sorted(self._members.items())
        }
        groups: list[list[str]] = [["from __future__ import annotations"] * bool(self._own), [], [], []]
        for key, line in (lines | members).items():
            module = key.split()[0]
            standard = module.partition(".")[0] in sys.stdlib_module_names
            groups[3 if module in self._project else 1 if standard else 2].append(line)
        return "\n\n".join("\n".join(group) for group in groups if group)

    def _any(self) -> ast.expr:
        return ast.Name(self.need("Any"))

    def _resolved(self, name: str, own: Collection[str]) -> str:
        """How this file spells a dotted name, once the import is noted; empty if it is unknown."""
        root = name.partition(".")[0]
        module, _, last = name.rpartition(".")
        if root in self._own:
            return name if name in own else ""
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
