"""The short forms of code that stubs and views share."""

import ast
import copy

from orbit.languages.python import names
from orbit.languages.python.newer import unparse
from orbit.languages.python.source import Definition, Function, Source, end, is_text, statements, without_body

SHORT = 160
"""The most characters of a constant that is still shown."""


def header(source: Source, node: Definition, indent: str) -> str:
    """Decorators and signature, each on one line, up to the colon."""
    lines = [f"@{_one_line(source, decorator)}" for decorator in node.decorator_list]
    written = source.header(node).split("\n")[node.lineno - source.first(node) :]
    lines.append(written[0].strip() if len(written) == 1 else without_body(node, decorated=False))
    return "\n".join(indent + line for line in lines)


def _one_line(source: Source, node: ast.expr | ast.stmt) -> str:
    return source.segment(node) if node.lineno == end(node) else unparse(node)


def docstring(source: Source, node: Definition | ast.Module, indent: str) -> str:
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
