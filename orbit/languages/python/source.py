"""Python text with its syntax tree, and the lines on which each statement stands."""

import ast
import copy
import io
import re
import threading
import tokenize
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

from orbit.languages.base import HoleId, Rendered, Span
from orbit.languages.python.newer import lowered, parse_newer, tokenizable, unparse

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Import = ast.Import | ast.ImportFrom

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_FILENAME = "<orbit>"
# A stray backslash in a model's string is no reason to write to the user's terminal.
warnings.filterwarnings("ignore", module=_FILENAME)
# Before 3.11.8, two threads that build trees at once can corrupt the parser's depth count.
_PARSING = threading.RLock()


class Unparsable(Exception):
    def __init__(self, line: int, reason: str) -> None:
        super().__init__(f"line {line}: {reason}")
        self.line = line
        self.reason = reason


def syntax_tree(text: str, *, compiled: bool = False) -> ast.Module:
    """Returns the tree of code for any Python up to 3.14. Raises as `ast.parse` does."""

    def native(code: str) -> ast.Module:
        return ast.parse(code, _FILENAME)

    with _PARSING:
        try:
            tree, older = native(text), text
        except SyntaxError:
            if (older := lowered(text)) == text:
                raise
            try:
                tree = parse_newer(text, native)
            except SyntaxError as error:
                error.text = "".join(split_lines(text)[(error.lineno or 1) - 1 :][:1])
                raise
        if compiled:
            compile(older, _FILENAME, "exec", dont_inherit=True)
        return tree


def parse(text: str, *, compiled: bool = False) -> ast.Module:
    """With `compiled`, also find what only the compiler sees, such as `await` in a plain function."""
    if stray := re.search("[\0\ud800-\udfff]", text):
        raise Unparsable(text.count("\n", 0, stray.start()) + 1, f"{stray[0]!a} cannot stand in source code")
    try:
        return syntax_tree(text, compiled=compiled)
    except SyntaxError as error:
        raise Unparsable(error.lineno or 1, error.msg) from None
    except (RecursionError, MemoryError):
        raise Unparsable(1, "the code is nested too deeply") from None
    except ValueError as error:
        raise Unparsable(1, str(error)) from None


def normalised(text: str) -> str:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return text if not text or text.endswith("\n") else text + "\n"


def split_lines(text: str) -> list[str]:
    """Unlike `str.splitlines`, this breaks only where Python does."""
    return io.StringIO(text).readlines()


def raw_lines(text: str) -> list[str]:
    """Return the lines, each with its own ending."""
    return _LINE.findall(text)


def line_ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


def margin(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def end(node: ast.stmt | ast.expr) -> int:
    return node.end_lineno or node.lineno


def colon(lines: list[str], line: int) -> tuple[int, int]:
    """The line and column just after the colon of the header that starts on `line`."""
    rest = (lines[index] for index in range(line - 1, len(lines)))
    depth = 0
    for token in tokenize.generate_tokens(lambda: next(rest, "")):
        if token.type == tokenize.OP:
            depth += (token.string in "([{") - (token.string in ")]}")
            if token.string == ":" and depth == 0:
                return line + token.end[0] - 1, token.end[1]
    raise Unparsable(line, "expected ':'")


def blocks(node: ast.stmt) -> list[list[ast.stmt]]:
    """The statement lists directly inside a statement."""
    clauses = [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    found = [getattr(node, "body", []), *(clause.body for clause in clauses)]
    return [block for block in (*found, getattr(node, "orelse", []), getattr(node, "finalbody", [])) if block]


def statements(body: list[ast.stmt], *, enter: bool = True) -> Iterator[ast.stmt]:
    """Every statement in source order; those inside functions and classes only with `enter`."""
    stack = body[::-1]
    while stack:
        node = stack.pop()
        yield node
        if enter or not isinstance(node, Definition):
            stack.extend(child for block in blocks(node)[::-1] for child in block[::-1])


def is_text(node: ast.stmt) -> bool:
    return (
        isinstance(node, ast.Expr)
        and isinstance(node.value, ast.Constant)
        and isinstance(node.value.value, str)
    )


def is_dots(node: ast.AST | None) -> bool:
    value = node.value if isinstance(node, ast.Expr) else node
    return isinstance(value, ast.Constant) and value.value is ...


def without_body(node: Definition, *, decorated: bool = True) -> str:
    """Return a definition's header on one line, below its decorators, up to the colon."""
    bare = copy.copy(node)
    bare.decorator_list, bare.body = node.decorator_list if decorated else [], [ast.Pass()]
    return unparse(bare).rpartition("\n")[0]


def after_docstring(node: Definition | ast.Module) -> list[ast.stmt]:
    return node.body[1:] if node.body and is_text(node.body[0]) else node.body


@dataclass(frozen=True)
class Edit:
    """Replaces lines `first` to `last`. With `last == first - 1` it inserts before `first`."""

    first: int
    last: int
    text: str
    holes: tuple[HoleId, ...] = ()
    """Those whose code it is."""
    rank: int = 0
    """Orders the insertions at one line. Those of one rank keep their order."""


def spliced(lines: Sequence[str], edits: Iterable[Edit]) -> Rendered:
    """Return the lines with these edits made, and where each hole's code then stands."""
    written: list[str] = []
    spans: list[Span] = []
    done = 0
    for edit in sorted(edits, key=lambda edit: (edit.first, edit.last, edit.rank)):
        written += lines[done : edit.first - 1]
        new = raw_lines(edit.text)
        spans += (Span(hole, len(written) + 1, len(written) + len(new)) for hole in edit.holes)
        written += new
        done = max(done, edit.last)
    return Rendered("".join([*written, *lines[done:]]), tuple(spans))


class Source:
    def __init__(self, text: str) -> None:
        self.text = normalised(text)
        self.tree = parse(self.text)
        self.lines = split_lines(self.text)

    @cached_property
    def comments(self) -> dict[int, str]:
        found: dict[int, str] = {}
        if "#" in self.text:
            with suppress(tokenize.TokenError, SyntaxError):
                for token in tokenize.generate_tokens(io.StringIO(tokenizable(self.text)).readline):
                    if token.type == tokenize.COMMENT:
                        found[token.start[0]] = token.string.rstrip()
        return found

    @cached_property
    def _inside_strings(self) -> frozenset[int]:
        """Lines whose leading space is part of a string's value."""
        found: set[int] = set()
        signs = ('"""', "'''", "\\\n")
        if any(sign in self.text for sign in signs):
            for node in ast.walk(self.tree):
                if isinstance(node, ast.Constant | ast.JoinedStr) and end(node) > node.lineno:
                    text = self.between(node.lineno, end(node))
                    if any(sign in text for sign in signs):
                        found.update(range(node.lineno + 1, end(node) + 1))
        return frozenset(found)

    def between(self, first: int, last: int) -> str:
        return "".join(self.lines[first - 1 : last])

    def comments_in(self, first: int, last: int) -> list[str]:
        return [self.comments[line] for line in range(first, last + 1) if line in self.comments]

    def indent(self, node: ast.stmt) -> str:
        return margin(self.lines[node.lineno - 1])

    def first(self, node: ast.stmt) -> int:
        """The statement's first line, decorators included."""
        if not isinstance(node, Definition) or not node.decorator_list:
            return node.lineno
        line = node.decorator_list[0].lineno
        while line > 1 and not self.lines[line - 1].lstrip().startswith("@"):
            line -= 1
        return line

    def lead(self, node: ast.stmt) -> int:
        """Its first line, with the comments that stand directly above it."""
        line, start = self.first(node), self.indent(node) + "#"
        while line > 1 and self.lines[line - 2].startswith(start) and line - 1 in self.comments:
            if line <= 3 and re.match(r"#!|#.*coding[:=]", self.lines[line - 2]):
                break
            line -= 1
        return line

    def last(self, node: ast.stmt) -> int:
        """Its last line, with the comments that close its block."""
        last, depth = end(node), len(self.indent(node))
        for index in range(last, len(self.lines) if blocks(node) else last):
            line = self.lines[index]
            if line.strip():
                if not line.lstrip().startswith("#") or len(margin(line)) <= depth:
                    break
                last = index + 1
        return last

    def stands_alone(self, node: ast.stmt) -> bool:
        """Whether no other statement shares its lines."""
        before = self.lines[node.lineno - 1].encode()[: node.col_offset]
        after = self.lines[end(node) - 1].encode()[node.end_col_offset :].strip(b" \t\n;")
        return not before.strip() and (not after or after.startswith(b"#"))

    def segment(self, node: ast.stmt | ast.expr) -> str:
        lines = [line.encode() for line in self.lines[node.lineno - 1 : end(node)]]
        lines[-1] = lines[-1][: node.end_col_offset]
        lines[0] = lines[0][node.col_offset :]
        return b"".join(lines).decode()

    def moved(self, first: int, last: int, old: str, new: str) -> str:
        """These lines at another indentation, with the value of every string unchanged."""
        if old == new:
            return self.between(first, last)
        return "".join(
            line if number in self._inside_strings or not line.strip() else new + line.removeprefix(old)
            for number, line in enumerate(self.lines[first - 1 : last], first)
        )

    def code(self, node: ast.stmt) -> str:
        """The statement as it would stand at the left margin."""
        if not self.stands_alone(node):
            return self.segment(node) + "\n"
        return self.moved(self.first(node), self.last(node), self.indent(node), "")

    def header(self, node: Definition) -> str:
        """Decorators and signature as written, up to the colon."""
        line, column = colon(self.lines, node.lineno)
        return self.between(self.first(node), line - 1) + self.lines[line - 1][:column]

    def body_indent(self, node: Definition) -> str:
        outer, inner = self.indent(node), node.body[0]
        inline = self.lines[inner.lineno - 1].encode()[: inner.col_offset].strip()
        return outer + ("\t" if "\t" in outer else "    ") if inline else self.indent(inner)

    def opening(self, node: Definition) -> str:
        """Header and docstring, on lines of their own, so that a body can follow."""
        line, _ = colon(self.lines, node.lineno)
        first = node.body[0]
        if is_text(first) and first.lineno > line and self.stands_alone(first):
            return self.between(self.first(node), end(first))
        comment = f"  {self.comments[line]}" if line in self.comments else ""
        docstring = f"{self.body_indent(node)}{self.segment(first)}\n" if is_text(first) else ""
        return f"{self.header(node)}{comment}\n{docstring}"

    def edited(self, edits: Iterable[Edit]) -> str:
        return spliced(self.lines, edits).text


@lru_cache(maxsize=64)
def read(text: str) -> Source:
    """A shared, parsed text. Its tree must not be changed."""
    return Source(text)


@lru_cache(maxsize=4096)
def indented(code: str, indent: str) -> str:
    if not indent:
        return code
    source = Source(code)
    return source.moved(1, len(source.lines), "", indent)
