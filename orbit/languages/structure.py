"""Reads the definitions, comments and exports of a text and their lines, in one shape for every language."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from orbit.languages.parsed import language_of
from orbit.languages.parsed.base import ANY_NAME, Language, field, line_of, parse, text_of, walk
from orbit.languages.python import names
from orbit.languages.python.definitions import definitions
from orbit.languages.python.piece import single_imports
from orbit.languages.python.source import (
    Definition,
    Source,
    Unparsable,
    blocks,
    end,
    is_text,
    normalised,
    raw_lines,
    read,
    split_lines,
    statements,
)

if TYPE_CHECKING:
    from tree_sitter import Node

_PROSE = (".md", ".markdown", ".mdx", ".rst", ".adoc", ".txt")
_ENCLOSED = r"/\*.*\*/|<!--.*-->|\{#.*#\}"
_ABRIDGED = r"""["'(\[*_ -]*(?:\.\.\.|\u2026)(?!\w+,?$).*"""
_COMMENT = re.compile(rf"#(?![a-z!\[])(?!\S*\s*\{{).*|(?://|--\s|;\s|%\s).*|{_ENCLOSED}|{_ABRIDGED}")
_ASIDE = re.compile(rf"[*_> ]*(?:\[[^]]{{4,}}\]|\([^)]{{4,}}\))[*_.]*|{_ENCLOSED}|{_ABRIDGED}")
FILLER = re.compile(r"pass|\.\.\.[,;]?|raise NotImplementedError\b.*")
"""A statement that does nothing, and so may stand in for code as a comment does."""
_HEADING = re.compile(
    r"""#!|#!\[|["']use \w+["']|(import|package|use|extern crate)\b|(const|let|var)\b[^=]*=\s*require\("""
)
_HANDLER = re.compile(r"""([\w$.]+)\(\s*["'`]([^"'`\n]+)["'`]\s*,.*(=>|\bfunction\b)""")
"""A test, a route or a listener, which its string names."""
_FIELDS = ("field_declaration_list", "interface_body", "interface_type", "enum_body", "enum_variant_list")
_MARKDOWN = r"(?P<level>#{1,6}) +(?P<name>.*[^\s#])[\s#]*"
_TABLE = r"(?P<level>)\[+(?P<name>[^]]+)\]+\s*(#.*)?"
_KEY = r"""(?P<level> {0,4}|\t?)["']?(?P<name>[\w./@-]+)["']?: *[{\[]?\s*(#.*)?"""
_FUNCTION = (
    r"(?P<level> {0,8}|\t{0,2})(?!(return|else|new|throw|await|if|for|while|switch|case|guard|try|do)\b)"
    r"\w[\w<>\[\],*&:? ]*[ *&:](?P<name>\w+)\([^;]*"
)
_SECTIONS = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), _MARKDOWN),
    **dict.fromkeys((".toml", ".ini", ".cfg"), _TABLE),
    **dict.fromkeys((".yml", ".yaml", ".json"), _KEY),
    **dict.fromkeys((".sh", ".bash"), r"(?P<level>)(function +)?(?P<name>[\w-]+) *\(\) *\{?\s*"),
    **dict.fromkeys((".css", ".scss", ".less"), r"(?P<level>)(?P<name>[^\s{}/][^{}]*?) *\{.*\s*"),
    **dict.fromkeys((".java", ".kt", ".cs", ".c", ".cc", ".cpp", ".php", ".swift"), _FUNCTION),
    ".rb": r"(?P<level> *)def +(self\.)?(?P<name>\w+[?!]?).*\s*",
    **dict.fromkeys(("makefile", ".mk"), r"(?P<level>)(?P<name>\w[\w./-]*):(?!=).*\s*"),
}


@dataclass(frozen=True, eq=False)
class Item:
    """A statement, a member of a class, a decorator, or a section of a document."""

    names: tuple[str, ...]
    """The qualified names that it defines. A decorator's is `owner@decorator`."""
    lead: int
    """Its first line, with the comments above it."""
    first: int
    """Its first line, with its decorators."""
    last: int
    role: str = ""
    """What tells it from others of its name, such as a setter; or from others with no name."""
    members: tuple[Item, ...] = ()
    decorators: tuple[Item, ...] = ()
    is_scope: bool = False
    """Its members are all that it holds, so one can be put between them."""
    imported: frozenset[str] = frozenset()
    """The names that it brings in, if it is an import or another part of a file's preamble."""
    is_shared: bool = False
    """Other code stands on its lines."""
    filler: str = ""
    """What must take its place if its block is left empty."""
    node: Node | None = None
    """In a language that has a grammar."""

    @property
    def key(self) -> tuple[tuple[str, ...], str]:
        return self.names, self.role


def flattened(items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        yield item
        yield from flattened(item.members)


def is_sound(path: str, text: str) -> bool:
    """Whether it is source that parses without error, so that its outline is complete."""
    if language := language_of(path):
        return not parse(language.grammar, text).has_error
    return path.endswith(".py") and bool(outline(path, text))


def is_source(path: str) -> bool:
    return path.endswith(".py") or language_of(path) is not None


def is_prose(path: str) -> bool:
    return path.lower().endswith(_PROSE)


def has_ellipsis(path: str) -> bool:
    """Return whether a line of only `...` is valid in this kind of file."""
    return path.endswith((".py", ".pyi", ".yml", ".yaml"))


def needs_preamble(path: str) -> bool:
    """Return whether no file of this kind is whole without one, as with Go's package clause."""
    return path.endswith(".go")


def lost_exports(path: str, before: str, after: str) -> set[str]:
    """Return the names that `before` exports and `after` does not, where a language has exports."""
    if not (language := language_of(path)):
        return set()
    old, new = (set(language.exported(parse(language.grammar, text))) for text in (before, after))
    return set() if ANY_NAME in new - old else {name for name in old - new if name.isidentifier()}


def comments(path: str, lines: list[str]) -> dict[int, str]:
    """Returns the comments by line. A line of documentation, which never stands in for code, has ""."""
    if path.endswith(".py"):
        with suppress(Unparsable):
            return _python_comments("".join(lines))
    if language := language_of(path):
        found = {}
        root = parse(language.grammar, "".join(lines))
        for node in walk(root, lambda node: not _is_comment(node)):
            if _is_comment(node):
                rows = text_of(node).rstrip("\n").split("\n")
                is_doc = rows[0].startswith(("/**", "///", "//!"))
                for number, row in enumerate(rows, node.start_point[0] + 1):
                    found[number] = "" if is_doc and row.strip() == lines[number - 1].strip() else row.strip()
        strings = (x for x in walk(root) if x.type.endswith(("string", "string_literal")))
        quoted = {row for x in strings for row in range(x.start_point[0] + 2, x.end_point[0] + 1)}
        return found | {row: "" for row in quoted if FILLER.fullmatch(lines[row - 1].strip())}
    pattern = _ASIDE if is_prose(path) else _COMMENT
    return {n: line for n, line in enumerate(map(str.strip, lines), 1) if pattern.fullmatch(line)}


def _python_comments(text: str) -> dict[int, str]:
    source = read(text)
    found, nodes = dict(source.comments), list(statements(source.tree.body))
    docstrings = {*source.tree.body[:1], *(node.body[0] for node in nodes if isinstance(node, Definition))}
    for node in (node for node in nodes if is_text(node) and source.stands_alone(node)):
        for number in range(node.lineno, end(node) + 1):
            found[number] = "" if node in docstrings else source.lines[number - 1].strip()
    return found


@lru_cache(maxsize=16)
def outline(path: str, text: str) -> tuple[Item, ...]:
    """Returns the top-level items. Python that does not parse has none."""
    if path.endswith(".py"):
        try:
            source = read(text)
        except Unparsable:
            return ()
        return tuple(_python_item(source, node, "") for node in source.tree.body)
    if language := language_of(path):
        return tuple(_items(parse(language.grammar, text), language, ""))
    file = PurePosixPath(path.lower())
    pattern = _SECTIONS.get(file.suffix or file.name)
    return _sections(re.compile(pattern), split_lines(normalised(text))) if pattern else ()


def without_imports(path: str, text: str, statements: Collection[str]) -> str:
    """Return the text without the names that these statements, of one name each, import."""
    going = [code for code in statements if "import " in code]
    if not (going and path.endswith(".py") and is_sound(path, text)):
        return text
    lines = raw_lines(text)
    for node in reversed([x for x in read(text).tree.body if isinstance(x, ast.Import | ast.ImportFrom)]):
        gone = [x for x, code in zip(node.names, single_imports(node), strict=True) if code in going]
        head, word, listed = "".join(lines[node.lineno - 1 : end(node)]).partition("import ")
        for name in (r"\s+".join(map(re.escape, ast.unparse(alias).split())) for alias in gone):
            forms = rf"^[ \t]+{name},?[ \t]*(#.*)?\r?\n|(?<![\w.]){name}, *|, *{name}(?![\w.])"
            listed = re.sub(forms, "", listed, count=1, flags=re.MULTILINE)
        if gone:
            lines[node.lineno - 1 : end(node)] = [head + word + listed] * (len(gone) < len(node.names))
    return "".join(lines)


def uses(path: str, text: str, name: str) -> list[int]:
    """Returns the lines that surely refer to the top-level `name`, and not to a local of that name."""
    if name not in text:
        return []
    if path.endswith(".py"):
        try:
            return sorted(set(_python_uses(read(text).tree.body, name)))
        except Unparsable:
            return []
    language = language_of(path)
    nodes = walk(parse(language.grammar, text)) if language else ()
    found = [x for x in nodes if x.type.endswith("identifier") and text_of(x) == name and not _is_member(x)]
    return [] if any(map(_is_bound, found)) else [line_of(node) for node in found]


def _python_uses(body: list[ast.stmt], name: str) -> Iterator[int]:
    if name in names.bound(body):
        return
    for node in body:
        if name in names.listed_in_all([node]):
            yield node.lineno
        elif name in names.usage(node).reads:
            yield from (x.lineno for x in ast.walk(node) if isinstance(x, ast.Name) and x.id == name)


def _is_member(node: Node) -> bool:
    return node.type in ("property_identifier", "field_identifier") or bool(
        node.parent and node.parent.type.startswith(("scoped_", "qualified_"))
    )


def _is_bound(node: Node) -> bool:
    parent = node.parent
    if parent is None or parent.type == "export_specifier":
        return False
    binders = ("parameters", "parameter", "_pattern", "expression_list", "import_clause")
    places = (parent.child_by_field_name(place) for place in ("name", "pattern", "parameter", "alias"))
    return parent.type.endswith(binders) or node in places


def _python_item(source: Source, node: ast.stmt, owner: str) -> Item:
    item = Item(
        (),
        source.lead(node),
        source.first(node),
        source.last(node),
        source.lines[node.lineno - 1].strip(),
        is_shared=not source.stands_alone(node),
        filler=f"{source.indent(node)}pass" if node.col_offset else "",
    )
    if isinstance(node, ast.Assign | ast.AnnAssign) and (bound := names.bound([node])):
        return replace(item, names=tuple(owner + name for name in sorted(bound)), role="")
    if not isinstance(node, Definition):
        inner = (_python_item(source, child, owner) for block in blocks(node) for child in block)
        return replace(item, members=tuple(inner))
    name = owner + node.name
    decorators = (
        Item((f"{name}@{names.last_name(x)}",), x.lineno, x.lineno, end(x)) for x in node.decorator_list
    )
    body = node.body if isinstance(node, ast.ClassDef) else []
    role = definitions([node])[0].role
    return replace(
        item,
        names=(name,),
        role="" if role == "class" else role,
        members=tuple(_python_item(source, child, f"{name}.") for child in body),
        decorators=tuple(decorators),
        is_scope=bool(body),
    )


def _items(parent: Node, language: Language, owner: str) -> Iterator[Item]:
    above: list[Node] = []
    ended = -1 if parent.parent is None else line_of(parent)
    children = parent.named_children
    for index, node in enumerate(children):
        if above and _is_comment(above[-1]) and line_of(node) > _last_line(above[-1]) + 1:
            above = []
        if _is_comment(node) or _is_decorator(node):
            above += [node] * (line_of(node) > ended)
            continue
        following = next((x for x in children[index + 1 : index + 3] if not _is_comment(x)), None)
        limit = line_of(following) if following else _last_line(parent) if parent.parent else 0
        is_shared = line_of(node) <= ended or limit == _last_line(node)
        yield replace(_item(node, above, language, owner), is_shared=is_shared)
        above, ended = [], _last_line(node)


def _item(node: Node, above: list[Node], language: Language, owner: str) -> Item:
    scopes = (*language.members, *_FIELDS)
    ends = (*language.functions, *scopes, "arguments", "object", "literal_value")
    heading = [] if node.type in language.functions else list(walk(node, lambda part: part.type not in ends))
    marks = list(filter(_is_decorator, [*above, *node.children]))
    text = text_of(node)
    is_import = bool(_HEADING.match(text))
    found = [] if is_import else _names(node, language)
    name = owner + (found[0] if found else field(node, "type").partition("<")[0])
    if trait := re.findall(r"\w+", field(node, "trait").rpartition("::")[2]):
        found = [f"{name.removeprefix(owner)}.{'_'.join(trait)}"]
    scope = next((part for part in heading if part.type in scopes and len(found) < 2), None)
    members: Iterable[Item]
    if scope and name != owner:
        members = _items(scope, language, f"{name}.")
    else:
        members = _functions(node, language, f"{name}." if found else owner)
    accessor = next((x.type for x in node.children if x.type in ("get", "set")), "")
    start = re.match(r"""[^"'`={\n]*(["'`][^"'`\n]*)?""", text)
    role = accessor if found else " ".join((start[0] if start else "").split())
    return Item(
        tuple(owner + each for each in found),
        line_of([*above, node][0]),
        min(map(line_of, [*marks, node])),
        _last_line(node),
        role if found or role else text,
        tuple(members),
        tuple(_decorator(mark, name) for mark in marks if _last_line(mark) < _header_line(node)),
        bool(scope and name != owner),
        frozenset(_imported(node) if is_import else ()),
        node=node,
    )


def _imported(node: Node) -> Iterator[str]:
    code = text_of(node)
    parts = (x for x in walk(node) if x.type.endswith(("identifier", "identifier_pattern", "string_literal")))
    yield from [x for x in map(text_of, parts) if x != "require" and f"{x}::" not in code] or [code]


def _header_line(node: Node) -> int:
    return line_of(next((x for x in node.children if not (_is_decorator(x) or _is_comment(x))), node))


def _decorator(node: Node, owner: str) -> Item:
    name = re.findall(r"\w+|$", text_of(node).partition("(")[0].partition("=")[0].rpartition(".")[2])[0]
    return Item((f"{owner}@{name}",), line_of(node), line_of(node), _last_line(node))


def _names(node: Node, language: Language) -> list[str]:
    if (
        re.match(r"([\w.]+ *= *)+(void 0|[A-Za-z_$][\w$]*);?$", text_of(node))
        and node.type == "expression_statement"
    ):
        return []  # it only exports what is defined elsewhere
    if node.type == "property_identifier":
        return [text_of(node)]
    if handler := _HANDLER.match(text_of(node)):
        return [f"{handler[1]} {handler[2]}"]
    found = [name for name in language.declared(node) if name != "_"] or [field(node, "property")]
    return [name for name in found if "." in name] or list(filter(None, found))


def _functions(node: Node, language: Language, owner: str) -> Iterator[Item]:
    """Yields the functions of an object or a wrapper, such as `(() => { ... })()`."""

    def name_of(part: Node) -> str:
        value = part.child_by_field_name("value")
        if part.type == "expression_statement" and part != node:
            return "".join(_names(part, language)[:1]) if _HANDLER.match(text_of(part)) else ""
        if value and value.type in language.functions:
            return field(part, "key")
        return field(part, "name") if part.type in language.functions else ""

    def is_wrapper(part: Node) -> bool:
        is_argument = part.parent and part.parent.type in ("arguments", "parenthesized_expression")
        return part.type not in language.functions or bool(is_argument)

    for part in walk(node, is_wrapper) if not name_of(node) else ():
        if part.parent and part.parent.type in ("object", "statement_block") and (name := name_of(part)):
            yield Item(
                (name if " " in name else owner + name,),
                line_of(part),
                line_of(part),
                _last_line(part),
                is_shared=True,
                node=part,
            )


def _is_comment(node: Node) -> bool:
    return node.type.endswith("comment")


def _is_decorator(node: Node) -> bool:
    return node.type in ("decorator", "attribute_item")


def _last_line(node: Node) -> int:
    row, column = node.end_point
    return row + (column > 0)


def _sections(pattern: re.Pattern[str], lines: list[str]) -> tuple[Item, ...]:
    """Returns a flat list, in which a section spans those below its level."""
    found: list[Item] = []
    unfinished: list[tuple[int, str, int]] = []
    in_fence = False

    def close(level: int, last: int) -> None:
        while unfinished and unfinished[-1][0] >= level:
            _, name, first = unfinished.pop()
            found.append(Item((name,), first, first, last, is_shared=True))

    for number, line in enumerate(lines, 1):
        in_fence ^= line.lstrip().startswith("```")
        if not in_fence and (title := pattern.fullmatch(line)):
            close(len(title["level"]), number - 1)
            unfinished.append((len(title["level"]), title["name"], number))
        elif pattern.pattern == _KEY and line.strip():
            close(len(line) - len(line.lstrip()), number - 1)
    close(0, len(lines))
    return tuple(sorted(found, key=lambda item: item.first))


def is_empty_constructor(code: str) -> bool:
    """Whether this is a bare `__init__(self)` that only passes. One with a docstring may have a job to do."""
    return re.fullmatch(r"\s*def __init__\(self\)[^:]*:\s*pass\s*", code) is not None
