"""A function's body with no `def` above it: the rest of a prefill, or all that the model gave."""

import ast
import re
from dataclasses import replace

from orbit.contract.base import HoleId
from orbit.executor.mends import Target
from orbit.executor.mends.source import (
    Definition,
    Function,
    definitions,
    indent_of,
    is_code,
    lines_of,
    mentions,
    parses,
    positional,
    shift,
    tree_of,
)
from orbit.executor.reading.blocks import Block, is_prose

_STARTS_FILE = re.compile(r"\s*(?:@|(?:async def|def|class|import|from) )")


def with_opening(block: Block, hole: HoleId, target: Target, *, prefilled: bool) -> Block | None:
    """The block under the hole's own `def`, if it is a body."""
    opening = target.contract.opening(hole)
    lines = list(lines_of(block.text.rstrip() + "\n"))
    start = next((i for i, (_, masked) in enumerate(lines) if is_code(masked) and not is_prose(masked)), None)
    function = target.functions.get(hole.name)
    if start is None or not opening or function is None:
        return None
    column = _body_column(opening)
    first = lines[start][1]
    if prefilled and indent_of(first) >= column and not _restates(lines[start:], function.name):
        start = 0 if not any(is_code(masked) for _, masked in lines[:start]) else start
    else:
        prefilled = False
    for margin in _margins(lines[start:], column):
        body, rest = _divide(lines[start:], margin)
        body = shift(body, column - margin)
        if _is_body(body, function, indented=margin > 1):
            return replace(block, text=opening + body + rest, fenced=True)
    # What follows a prefill is its body even if it is broken, and the error should say so.
    return replace(block, text=opening + block.text, fenced=True) if prefilled else None


def _body_column(opening: str) -> int:
    last = [masked for _, masked in lines_of(opening) if is_code(masked)][-1]
    return indent_of(last) + (4 if last.rstrip(" #").endswith(":") else 0)


def _restates(lines: list[tuple[str, str]], name: str) -> bool:
    return any(re.match(rf"\s*(?:async )?def {name}\b", masked) for _, masked in lines)


def _margins(lines: list[tuple[str, str]], column: int) -> list[int]:
    """Where the body's statements may start. Some servers strip the spaces from the first line alone."""
    first, *others = [masked for _, masked in lines if is_code(masked)]
    if indent_of(first) > 1 or not others:
        return [indent_of(first)]
    second = indent_of(others[0]) - (4 if first.rstrip(" #").endswith(":") else 0)
    stripped = second > 1 and not (_STARTS_FILE.match(first) and first.rstrip(" #").endswith(":"))
    return list(dict.fromkeys([second, column, 0] if stripped else [0]))


def _divide(lines: list[tuple[str, str]], margin: int) -> tuple[str, str]:
    """The body, and whatever follows it further left."""
    body: list[str] = []
    depth, started = 0, False
    for index, (line, masked) in enumerate(lines):
        if is_code(masked):
            if not started:
                line, started = " " * margin + line.lstrip(" \t"), True
            elif not depth and (indent_of(masked) < margin or (not indent_of(masked) and is_prose(masked))):
                return "".join(body), "".join(line for line, _ in lines[index:])
            depth = max(0, depth + sum(map(masked.count, "([{")) - sum(map(masked.count, ")]}")))
        body.append(
            line[: indent_of(line)].replace("\t", " " * 4 if margin > 1 else "\t") + line[indent_of(line) :]
        )
    return "".join(body), ""


def _is_body(body: str, function: Function, *, indented: bool) -> bool:
    """Tell a body from an example of use, and from a file that is merely indented."""
    code = "async def _():\n" + body
    if not parses(code):
        return False
    wrapper = tree_of(code).body[0]
    assert isinstance(wrapper, Function)
    own = [statement for statement in wrapper.body if not isinstance(statement, Definition)]
    nested = {child for _, node in definitions(wrapper) for child in ast.walk(node)}
    nodes = [child for statement in own for child in ast.walk(statement) if child not in nested]
    restated = any(name.rpartition(".")[2] == function.name for name, _ in definitions(wrapper))
    if any(isinstance(node, ast.Return | ast.Yield | ast.YieldFrom) for node in nodes):
        return indented or not restated
    used = {name for statement in own for name in mentions(statement)}
    assigned = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    acts = any(isinstance(node, ast.Call | ast.Assign | ast.AugAssign | ast.Delete) for node in nodes)
    return (
        acts
        and not restated
        and function.name not in used
        and bool(used & set(positional(function)) - assigned)
    )
