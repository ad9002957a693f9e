"""When a prefilled function is complete, so that the stream can be closed."""

import ast
import re
import sys
from collections.abc import Set

from orbit.executor.mends.source import (
    Definition,
    depth_after,
    global_names,
    indent_of,
    is_code,
    lines_of,
    tree_of,
)

_DEF = re.compile(r"\s*(?:async\s+)?def\s+(\w+)")
_BINDS = re.compile(r"\s*(?:(?:async\s+)?def\s+(\w+)\W|class\s+(\w+)\W|(\w+)\s*(?::|=[^=]))")
_IMPORT = re.compile(r"\s*(?:import|from)\s")


def function_ended(prefill: str, text: str, known: Set[str] = frozenset()) -> bool:
    """Whether `text` has left the function that `prefill` opens, and has defined the helpers it needs.

    `known` are the words of the prompt: what the function takes from there needs no definition.
    It is never true of a reply that starts afresh, which must be read to its end.
    """
    code = prefill.partition("\n")[2]
    headers = [header for _, masked in lines_of(code) if (header := _DEF.match(masked))]
    if not headers:
        return False
    margin = indent_of(headers[-1][0])
    depth, started, joined = 0, False, False
    for line, masked in lines_of(text.replace("\r\n", "\n")):
        if is_code(masked):
            fence = masked.lstrip().startswith("```")
            if not started and (
                fence or indent_of(masked) <= margin + 1 or _starts_file(masked, headers[-1][1])
            ):
                return False
            if fence:
                return True
            outside = not depth and not joined and indent_of(masked) <= margin
            if outside and _is_needless(line, masked, code, known):
                return True
            depth = depth_after(depth, masked)
            started, joined = True, masked.endswith("\\")
        code += line
    return False


def _starts_file(masked: str, name: str) -> bool:
    """Thinking or the function itself, only indented."""
    return bool(re.match(rf"\s*(?:<|(?:async\s+)?def\s+{name}\b)", masked))


def _is_needless(line: str, masked: str, code: str, known: Set[str]) -> bool:
    """Whether a statement after the function, which may still be arriving, defines nothing that it lacks."""
    tree = tree_of(code)
    if not tree.body:
        # Between a decorator and its function, or else broken whatever follows.
        return not any(above.lstrip().startswith("@") for above in code.rstrip().split("\n")[-1:])
    wanted = (global_names(code)[1] | _missing_members(tree)) - known - sys.stdlib_module_names
    if not wanted and not _is_setting_up(tree):
        return True
    if not line.endswith("\n"):
        return False
    if wanted:  # other definitions may come before the one that is lacking
        return not (_BINDS.match(masked) or _IMPORT.match(masked) or masked.lstrip().startswith("@"))
    first_word = re.findall(r"\w+|$", masked)[0]
    return first_word not in ("for", "while") and first_word not in _assigned(tree)


def _is_setting_up(tree: ast.Module) -> bool:
    """After `TABLE = {}`, the statements that fill it may still be to come."""
    return not isinstance(tree.body[-1], Definition) and bool(_assigned(tree))


def _assigned(tree: ast.Module) -> set[str]:
    assignments = (node for node in tree.body if isinstance(node, ast.Assign | ast.AnnAssign))
    return {name for node in assignments for name in global_names(ast.unparse(node))[0]}


def _missing_members(tree: ast.Module) -> set[str]:
    nodes = list(ast.walk(tree))
    used = {
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Load)
        and isinstance(node.value, ast.Name)
        and (node.value.id in ("self", "cls") or node.value.id == getattr(tree.body[0], "name", None))
    }
    return used - {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
