"""When a prefilled reply is complete, so that the stream can be closed."""

import ast
import re
import sys
from collections.abc import Collection, Set

from orbit.executor.mends.source import (
    definitions,
    depth_after,
    global_names,
    indent_of,
    is_code,
    lines_of,
    tree_of,
)
from orbit.languages.python.source import Definition

_DEF = re.compile(r"\s*(?:async\s+)?def\s+(\w+)")
_BINDS = re.compile(r"\s*(?:(?:async\s+)?def\s+(\w+)\W|class\s+(\w+)\W|(\w+)\s*(?::|=[^=]))")
_IMPORT = re.compile(r"\s*(?:import|from)\s")
_DEMO = re.compile(r"print\(|assert |if __name__|def test_")


def file_ended(text: str, functions: Collection[str] | None, known: Set[str] = frozenset()) -> bool:
    """Whether a reply that began inside a fence has closed it, or has gone on to try its code out.

    `functions` are the qualified names that were asked for. None if more than functions is.
    """
    code, fence, _ = text.rpartition("\n```\n")
    if fence and code.count('"""') % 2 == 0 and code.count("'''") % 2 == 0:
        return True
    code, _, line = text.rpartition("\n")
    if functions is None or not _DEMO.match(line):
        return False
    tree = tree_of(code)  # empty inside a string or brackets
    defined = [name for name, _ in definitions(tree)]
    is_whole = all(defined.count(name) >= list(functions).count(name) for name in functions)
    is_test = line.startswith("def") and any(name.startswith("test") for name in defined)
    return is_whole and not is_test and not _lacking(code, known)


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
    wanted = _lacking(code, known)
    if not wanted and not _is_setting_up(tree):
        return True
    if not line.endswith("\n"):
        return False
    if wanted:  # other definitions may come before the one that is lacking
        return not (_BINDS.match(masked) or _IMPORT.match(masked) or masked.lstrip().startswith("@"))
    first_word = re.findall(r"\w+|$", masked)[0]
    return first_word not in ("for", "while") and first_word not in _assigned(tree)


def _lacking(code: str, known: Set[str]) -> frozenset[str]:
    return (global_names(code)[1] | _missing_members(tree_of(code))) - known - sys.stdlib_module_names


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
