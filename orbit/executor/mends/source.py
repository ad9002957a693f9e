"""Ways to look at Python source that may be broken, cut off or mixed with prose."""

import ast
import builtins
import re
import symtable
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache

from orbit.core.text import opened_brackets
from orbit.languages.python.definitions import definitions as qualified
from orbit.languages.python.names import mentions
from orbit.languages.python.newer import lazy_names, lowered
from orbit.languages.python.source import Definition, Function, syntax_tree

MAX_DEPTH = 200
"""Of a syntax tree. Deeper code overflows the stack of the tools that handle it later."""

# Every branch matches wherever it starts, closed or not, so that no input makes the search backtrack.
_LITERAL = re.compile(
    r"""
      (?P<comment>\#[^\n]*)
    | (?<=[a-zI])(?<!\b[rbuf])(?<!\b[rbf][rbf])'(?:s|t|ll|re|ve|d|m)\b  # an apostrophe in prose
    | (?P<long>\"\"\"(?:[^"\\]+|\\.?|"(?!""))*(?:\"\"\")? | '''(?:[^'\\]+|\\.?|'(?!''))*(?:''')?)
    | "(?:[^"\\\n]+|\\.)*(?P<double>")?
    | '(?:[^'\\\n]+|\\.)*(?P<single>')?
    """,
    re.VERBOSE | re.DOTALL,
)
_WARNINGS = threading.Lock()


def mask(text: str) -> str:
    """The text at the same offsets, with each string made all `"` and each comment all `#`.

    Newlines inside a string are masked too, so a line of the result never starts inside one.
    """

    def blank(match: re.Match[str]) -> str:
        if match.lastgroup is None:
            return match[0]
        return ("#" if match.lastgroup == "comment" else '"') * len(match[0])

    return _LITERAL.sub(blank, text)


def lines_of(text: str) -> Iterator[tuple[str, str]]:
    """Each line with its masked twin. A string of several lines counts as part of one."""
    start = 0
    for masked in mask(text).split("\n"):
        end = start + len(masked) + 1
        if line := text[start:end]:
            yield line, masked
        start = end


def replace_outside_strings(pattern: re.Pattern[str], text: str, table: dict[str, str]) -> str:
    masked = mask(text)
    return pattern.sub(lambda m: table[m[0]] if masked.startswith(m[0], m.start()) else m[0], text)


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


def is_code(masked_line: str) -> bool:
    return masked_line.lstrip()[:1] not in ("", "#")


def depth_after(depth: int, masked_line: str) -> int:
    """How many brackets are open after a line."""
    return max(0, depth + opened_brackets(masked_line))


def opens_block(masked_line: str) -> bool:
    return masked_line.rstrip(" #").endswith(":")


def expand_tabs(text: str) -> str:
    """In the indentation alone."""
    return "".join(
        line[: indent_of(line)].expandtabs(4) + line[indent_of(line) :] for line, _ in lines_of(text)
    )


def shift(text: str, by: int) -> str:
    """Move code right or left without changing what its strings hold."""
    return "".join(
        " " * by + line[min(max(-by, 0), indent_of(line)) :] if masked.strip() else line
        for line, masked in lines_of(text)
    )


@contextmanager
def _quietly() -> Iterator[None]:
    """Keep the compiler's warnings about a model's code off the terminal. The filters are process-wide."""
    with _WARNINGS, warnings.catch_warnings(action="ignore"):
        yield


@lru_cache(maxsize=16)
def parse(code: str) -> ast.Module | SyntaxError:
    """The tree, or the reason why there is none. Callers share the tree, so none may change it."""
    try:
        with _quietly():
            tree = syntax_tree(code)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError) as error:
        return SyntaxError(str(error) or "the code is nested too deeply")
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH):
        if not (level := [child for node in level for child in ast.iter_child_nodes(node)]):
            return tree
    return SyntaxError("the code is nested too deeply")


def parses(code: str) -> bool:
    return isinstance(parse(code), ast.Module)


def tree_of(code: str) -> ast.Module:
    """The tree, which is empty if the code does not parse."""
    tree = parse(code)
    return tree if isinstance(tree, ast.Module) else ast.Module([], [])


def _scopes(code: str) -> list[symtable.SymbolTable]:
    scopes = []
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), _quietly():
        try:
            scopes.append(symtable.symtable(code, "<reply>", "exec"))
        except SyntaxError:
            scopes.append(symtable.symtable(lowered(code), "<reply>", "exec"))
    for scope in scopes:
        scopes.extend(scope.get_children())
    return scopes


@lru_cache(maxsize=16)
def global_names(code: str) -> tuple[frozenset[str], frozenset[str]]:
    """The module-level names that the code binds, and those that it reads but nothing binds."""
    bound, read = set(), set()
    for index, scope in enumerate(_scopes(code)):
        for symbol in scope.get_symbols():
            if index == 0 or symbol.is_declared_global() or (symbol.is_global() and not symbol.is_local()):
                if symbol.is_assigned() or symbol.is_imported():
                    bound.add(symbol.get_name())
                elif symbol.is_referenced():
                    read.add(symbol.get_name())
    if unbound := read - bound - vars(builtins).keys():
        unbound -= lazy_names(tree_of(code))
    return frozenset(bound), frozenset(unbound)


def definitions(node: ast.Module | Definition) -> list[tuple[str, Definition]]:
    """Return the functions, classes and members in a node's body, each with its qualified name."""
    return [(found.name, found.node) for found in qualified(node.body)]


def is_stub(function: Function) -> bool:
    return all(
        isinstance(statement, ast.Pass)
        or (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))
        or (isinstance(statement, ast.Raise) and "NotImplementedError" in mentions(statement))
        for statement in function.body
    )


def line_range(node: ast.stmt) -> slice:
    """The lines of a statement, with its decorators, as a slice of `code.split("\\n")`."""
    first = node.decorator_list[0] if isinstance(node, Definition) and node.decorator_list else node
    return slice(first.lineno - 1, node.end_lineno)


def replace_statements(code: str, changes: Sequence[tuple[ast.stmt, str]]) -> str:
    """Put text in the place of statements that have their lines to themselves."""
    lines = code.split("\n")
    for node, text in sorted(changes, key=lambda change: -change[0].lineno):
        lines[line_range(node)] = [" " * node.col_offset + text] if text else []
    return "\n".join(lines)
