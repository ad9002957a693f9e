"""Attributes that a reply sets in an `__init__` which the interface has already written."""

import ast
import copy
from collections.abc import Mapping

from orbit.executor.mends.base import Draft, Target
from orbit.executor.mends.source import definitions, shift
from orbit.languages.python.names import mentions
from orbit.languages.python.source import Definition, Function

_VOLATILE = frozenset({"time", "datetime", "date", "random", "uuid", "perf_counter", "monotonic", "open"})
"""What reads these has another value later."""


def keep_added_attributes(draft: Draft, target: Target) -> Draft:
    """The given `__init__` stays as written, so what the reply added to it becomes a cached property.

    That computes it at its first use instead, which is done only where the value cannot have changed.
    """
    for name, node in definitions(draft.tree):
        given, declared = target.declared.get(f"{name}.__init__"), target.declared.get(name)
        if not (declared and isinstance(node, ast.ClassDef) and isinstance(given, Function)):
            continue
        rewritten = [hole.id.name for hole in target.asked] if target.is_edit else target.functions
        if f"{name}.__init__" in rewritten or "." in name or "__slots__" in mentions(declared):
            continue
        if added := _added(node, declared, given):
            members = "".join(
                f"@cached_property\ndef {attribute}(self):\n    return {ast.unparse(value)}\n"
                for attribute, value in added.items()
            )
            notes = (f"kept `self.{attribute}` from `__init__` as a cached property" for attribute in added)
            draft = draft.mended(f"{draft.code}\nclass {name}:\n{shift(members, 4)}", *notes)
    return draft


def _added(offered: ast.ClassDef, declared: Definition, given: Function) -> dict[str, ast.expr]:
    methods = {node.name: node for node in offered.body if isinstance(node, Function)}
    if not (init := methods.pop("__init__", None)):
        return {}
    others = [child for method in methods.values() for child in ast.walk(method)]
    known = mentions(declared) | dict(definitions(declared)).keys() | methods.keys()
    stores = [_attribute(n) for n in ast.walk(init) if isinstance(getattr(n, "ctx", None), ast.Store)]
    stored = {value.id: name for name, value in _assignments(given).items() if isinstance(value, ast.Name)}
    local = {node.arg for node in ast.walk(init) if isinstance(node, ast.arg)} - {"self"}
    local |= {n.id for n in ast.walk(init) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    later = set(ast.walk(declared)) - set(ast.walk(given))
    changed = {_changed(node) for node in (*others, *later)}
    # Other statements may fill in what an assignment only started.
    touched = {name for s in init.body if not _assigned(s) for name in mentions(s)}
    added: dict[str, ast.expr] = {}
    for name, value in _assignments(init).items():
        value = _FromAttributes(stored).visit(copy.deepcopy(value))
        inputs = {_attribute(node) for node in ast.walk(value)} - {""} - added.keys()
        names = {node.id for node in ast.walk(value) if isinstance(node, ast.Name)}
        stable = inputs <= _assignments(given).keys() - changed and not names & (local | _VOLATILE)
        if stable and name not in known | touched and stores.count(name) == 1:
            added[name] = value
    return added if added.keys() & map(_attribute, others) else {}


def _attribute(node: ast.AST) -> str:
    """The `x` of `self.x`."""
    return node.attr if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "self" else ""


def _changed(node: ast.AST) -> str:
    """The attribute that a node assigns, or may change in place."""
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        return _attribute(node.func.value)
    if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
        while not _attribute(node) and isinstance(node, ast.Attribute | ast.Subscript):
            node = node.value
        return _attribute(node)
    return ""


def _assigned(statement: ast.stmt) -> dict[str, ast.expr]:
    match statement:
        case ast.Assign(targets=[to], value=value) | ast.AnnAssign(target=to, value=ast.expr() as value):
            return {_attribute(to): value} if _attribute(to) else {}
    return {}


def _assignments(function: Function) -> dict[str, ast.expr]:
    return {name: value for statement in function.body for name, value in _assigned(statement).items()}


class _FromAttributes(ast.NodeTransformer):
    """Reads a parameter from the attribute that holds it."""

    def __init__(self, stored: Mapping[str, str]) -> None:
        self._stored = stored

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self._stored and isinstance(node.ctx, ast.Load):
            return ast.Attribute(ast.Name("self", ast.Load()), self._stored[node.id], ast.Load())
        return node
