"""Reads the syntax of Python 3.12 to 3.14 on an interpreter that lacks it.

Each new form is swapped for an old one that ends at the same line and column, so a tree of the swapped text
locates code in the real one. The project's own interpreter rules on whether it can run that code.
"""

import ast
import copy
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

_LEXEME = re.compile(
    r"""\#.*
    | (?<!\w)(?P<prefix>[rRbBuUfFtT]{0,2})(?P<quote>\"\"\"|'''|"|') | (?P<bare>\"\"\"|'''|"|')
    | [][(){}:!]""",
    re.VERBOSE,
)
_GENERIC = re.compile(r"\b(?:def|class)[ \t]+(?P<name>\w+[ \t]*)(?=\[)")
_ALIAS = re.compile(r"(?:^|[;:])[ \t]*(?P<name>type[ \t]+(?P<word>[^\W\d]\w*)[ \t]*)(?=[=\[])", re.MULTILINE)
_EXCEPT = re.compile(r"^[ \t]*except\b[ \t*]*(?P<types>[\w. \t]+,[\w., \t]*):", re.MULTILINE)
_PARAMETER = re.compile(r"[\[,]\s*\**(\w+)")

_Range = tuple[int, int]
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


@dataclass(frozen=True)
class _Form:
    kind: Literal["string", "generic", "alias", "except"]
    start: int
    end: int
    swap: str
    fields: tuple[_Range, ...] = ()
    """The expressions inside a string."""


class _Verbatim(bytes):
    """The value of a string that `ast.unparse` writes as it was written. It is never a docstring."""

    def __repr__(self) -> str:
        return self.decode()


def lowered(text: str) -> str:
    """Returns the text in older syntax, for tools that report rows and bytes."""
    return _swapped(text, _forms(text))


def tokenizable(text: str) -> str:
    """Returns the text with its f-strings and t-strings blanked, at the same rows and columns."""
    return _swapped(text, [x for x in _forms(text, wide=False) if x.kind == "string"])


def parse_newer(text: str, parse: Callable[[str], ast.Module]) -> ast.Module:
    """Returns the tree of `text`, given a `parse` that knows only older syntax. Raises what that raises."""
    forms = _forms(text)
    tree = parse(_swapped(text, forms))
    lines = text.split("\n")
    waiting: dict[int, list[tuple[int, _Form]]] = {}
    row = done = 0
    for form in forms:
        row, done = row + text.count("\n", done, form.start), form.start
        column = len(text[text.rfind("\n", 0, done) + 1 : done].encode())
        waiting.setdefault(row + 1, []).append((column, form))
    for node in list(ast.walk(tree)):
        for row in range(getattr(node, "lineno", 1), getattr(node, "end_lineno", 0) + 1):
            if row > node.__dict__["lineno"] and not isinstance(node, ast.Constant):
                break
            for column, form in waiting.get(row, ()):
                _restore(node, form, text, lines, (row, column), parse)
    return tree


def unparse(node: ast.AST) -> str:
    """Returns what `ast.unparse` does, with the type parameters and `type` keywords that were swapped out."""
    if any(hasattr(each, "spelled") for each in ast.walk(node)):
        node = copy.deepcopy(node)
        for each in (each for each in ast.walk(node) if hasattr(each, "spelled")):
            setattr(each, "id" if isinstance(each, ast.Name) else "name", vars(each)["spelled"])
    return ast.unparse(node)


def lazy_names(tree: ast.AST) -> set[str]:
    """Returns the names that only look undefined: type parameters, and what a `type` may precede."""
    spelled = [node for node in ast.walk(tree) if hasattr(node, "spelled")]
    found = {name for node in spelled for name in _PARAMETER.findall(vars(node)["spelled"])}
    if aliases := {node.id for node in spelled if isinstance(node, ast.Name)}:
        found |= aliases | {node.name for node in ast.walk(tree) if isinstance(node, ast.ClassDef)}
    return found


def _restore(
    node: ast.AST, form: _Form, text: str, lines: list[str], at: _Range, parse: Callable[[str], ast.Module]
) -> None:
    written = text[form.start : form.end]
    if form.kind == "except" and isinstance(node, ast.ExceptHandler):
        node.type = _expression(written.rstrip(", \t"), at, parse)
    elif form.kind == "string" and isinstance(node, ast.Constant):
        first, last = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
        if first <= at < last:
            whole = "\n".join(lines[first[0] - 1 : last[0]]).encode()
            tail = len(lines[last[0] - 1].encode()) - last[1]
            literal = whole[first[1] : len(whole) - tail]
            node.value = _Verbatim(b"(%b)" % literal if b"\n" in literal else literal)
            inner = [_expression(text[start:end], at, parse) for start, end in form.fields]
            _extend(node, "parts", [*getattr(node, "parts", ()), *inner])
    elif (form.kind == "generic" and isinstance(node, _Definition)) or (
        form.kind == "alias" and isinstance(node, ast.Name) and node.col_offset == at[1]
    ):
        _extend(node, "spelled", _one_line(written))
        _extend(node, "parts", _bounds(written, at, parse))


def _extend(node: ast.AST, field: str, value: object) -> None:
    """Adds a field that `ast.walk` and `ast.dump` see."""
    vars(node).update({field: value, "_fields": tuple(dict.fromkeys([*node._fields, field]))})


def _one_line(header: str) -> str:
    return " ".join(re.sub("#.*", "", header).split())


def _bounds(header: str, at: _Range, parse: Callable[[str], ast.Module]) -> list[ast.expr]:
    """Returns the bounds and defaults of type parameters, read as the slices of a subscript."""
    if "[" not in header:
        return []
    slices = _one_line(header).partition("[")[2].replace("=", ":").replace("*", "")
    return [_expression(f"tuple[{slices}", at, parse)]


def _expression(code: str, at: _Range, parse: Callable[[str], ast.Module]) -> ast.expr:
    """Returns the tree of an expression, with every node placed `at` the form that holds it."""
    try:
        statement = parse_newer(f"({code}\n,)", parse).body[0]
    except SyntaxError as error:
        error.lineno = at[0]
        raise
    assert isinstance(statement, ast.Expr)
    for node in ast.walk(statement):
        if hasattr(node, "lineno"):
            vars(node).update(lineno=at[0], end_lineno=at[0], col_offset=at[1], end_col_offset=at[1])
    assert isinstance(statement.value, ast.Tuple)
    return statement.value


def _swapped(text: str, forms: list[_Form]) -> str:
    parts, done = [], 0
    for form in forms:
        parts += [text[done : form.start], form.swap]
        done = form.end
    return "".join([*parts, text[done:]])


def _forms(text: str, *, wide: bool = True) -> list[_Form]:
    """Returns the forms in order. With `wide` a swap is as long in bytes, and otherwise in characters."""
    forms, code, position = [], list[str](), 0
    while found := _LEXEME.search(text, position):
        fields: list[_Range] = []
        end = _lexeme_end(text, found, fields)
        literal = text[found.start() : end]
        is_code = not (found["quote"] or found["bare"] or literal.startswith("#"))
        code += [text[position : found.start()], literal if is_code else re.sub(".", " ", literal)]
        if _is_template(found) and found.end() < end <= len(text) and literal.endswith(found["quote"]):
            rows = ["_" * len(row.encode() if wide else row) for row in literal[1:-1].split("\n")]
            swap = '"' + "\\\n".join(rows) + '"'
            forms.append(_Form("string", found.start(), end, swap, tuple(fields)))
        position = end
    forms += _statements(text, "".join([*code, text[position:]]))
    ordered: list[_Form] = []
    for form in sorted(forms, key=lambda form: form.start):
        if not ordered or form.start >= ordered[-1].end:
            ordered.append(form)
    return ordered


def _statements(text: str, code: str) -> Iterator[_Form]:
    """`code` is the text with its strings and comments blanked."""

    def padded(kind: Literal["generic", "alias"], found: re.Match[str], name: str) -> _Form:
        start, end = found.start("name"), _closed(code, found.end("name"))
        first, *rest = (len(row.encode()) for row in text[start:end].split("\n"))
        rows = [name + " " * (first - len(name.encode())), *(" " * width for width in rest)]
        return _Form(kind, start, end, "\\\n".join(rows))

    yield from (padded("generic", found, found["name"]) for found in _GENERIC.finditer(code))
    yield from (padded("alias", found, found["word"]) for found in _ALIAS.finditer(code))
    for found in _EXCEPT.finditer(code):
        if not re.search(r"\bas\b", found["types"]):
            yield _Form("except", *found.span("types"), "_" * len(found["types"].encode()))


def _closed(code: str, start: int) -> int:
    """Returns where the square bracket at `start` closes, or `start` if there is none."""
    depth = 0
    for found in re.compile(r"[][]").finditer(code, start) if code.startswith("[", start) else ():
        depth += 1 if found[0] == "[" else -1
        if not depth:
            return found.end()
    return start


def _is_template(found: re.Match[str]) -> bool:
    return bool({"f", "t"}.intersection((found["prefix"] or "").lower()))


def _lexeme_end(text: str, found: re.Match[str], fields: list[_Range]) -> int:
    """Returns where a lexeme ends, and adds the expressions of a template to `fields`."""
    if not (quote := found["quote"] or found["bare"]):
        return found.end()
    named = "" if "r" in (found["prefix"] or "").lower() else r"\\N\{[^}\n]*\}|"
    marks = re.compile(rf"{named}\\[^{{}}]|\{{\{{|\}}\}}|[{{}}\n]|{quote}")
    position = found.end()
    while mark := marks.search(text, position):
        position = mark.end()
        if mark[0] == quote or (mark[0] == "\n" and len(quote) == 1):
            return position
        if mark[0] == "{" and _is_template(found):
            position = _field_end(text, position, fields)
        elif mark[0] == "}" and _is_template(found):  # no Python allows it alone
            break
    return len(text) + 1


def _field_end(text: str, start: int, fields: list[_Range]) -> int:
    """Returns where the replacement field that opens before `start` closes."""
    position, depth = start, 0
    while found := _LEXEME.search(text, position):
        position = _lexeme_end(text, found, [])
        if not depth and found[0] in "}:!" and not text.startswith("!=", found.start()):
            fields.append((start, start + len(text[start : found.start()].rstrip().removesuffix("="))))
            position = found.start()
            while (mark := re.compile("[{}]").search(text, position)) and mark[0] == "{":
                position = _field_end(text, mark.end(), fields)
            return mark.end() if mark else len(text)
        depth += (found[0] in "([{") - (found[0] in ")]}")
    return len(text)
