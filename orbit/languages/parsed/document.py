"""The `Document` of a source file in a language that has a grammar: its declarations and syntax errors."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from orbit.core.text import some_names
from orbit.languages.base import HOLE_ERROR, Detail
from orbit.languages.parsed.base import ANY_NAME, SIGNATURES, Language, field, line_of, parse, text_of, walk
from orbit.languages.parsed.stub import Stub
from orbit.languages.whole import OPEN_BODY, Wanted, WholeFile

if TYPE_CHECKING:
    from tree_sitter import Node

_MOST_FAULTS = 2
_TO_DO = re.compile(r"\{\W*?(todo|implement|\.\.\.)", re.IGNORECASE)
_NOT_TO_BE_WRITTEN = {"ambient_declaration", "foreign_mod_item", "interface_declaration", "trait_item"}
_CLOSERS = {"(": ")", "[": "]", "{": "}", "${": "}", "{|": "|}"}
_NEEDS_OPERAND = {"=", "+", "-", "/", "%", "==", "===", "!=", "!==", "&&", "+=", "-=", ":=", "=>"}
_END = re.compile(rb"\s*([;)}]|\Z)")
_LONGEST_QUOTE = 120


class SourceFile(WholeFile):
    """An interface with a function left open is an outline, and a reply must keep its declared names."""

    def __init__(self, wanted: Wanted, language: Language) -> None:
        super().__init__(wanted)
        self._syntax = language

    @property
    def language(self) -> str:
        return self._syntax.fence

    @cached_property
    def imports(self) -> frozenset[str]:
        """Paths, not dotted names: all that the imports may stand for, whether or not they exist."""
        roots = (parse_outline(self._syntax, text)[0] for text in (self._interface, self._old) if text)
        return frozenset(path for root in roots for path in self._syntax.imports(root, self.path))

    def names(self, text: str) -> frozenset[str] | None:
        root, _ = parse_outline(self._syntax, text)
        found = frozenset(name for name in self._syntax.exported(root) if re.fullmatch(r"[\w$.*]+", name))
        return None if root.has_error or ANY_NAME in found else found

    def stub(self, text: str, detail: Detail, used: Collection[str]) -> str:
        return Stub(*parse_outline(self._syntax, text), self._syntax, detail, used).text()

    def _declarations(self, text: str) -> list[Declaration]:
        return list(declarations(parse_outline(self._syntax, text)[0], self._syntax))

    @cached_property
    def _open(self) -> set[str]:
        """The functions that the interface leaves to the model. Overloads have one body between them."""
        found, lines = self._declarations(self._interface), self._interface.split("\n")
        done = {d.name for d in found if d.body == "written" or "orbit: keep" in lines[d.line - 1]}
        done |= {d.name for d in found if d.body == "empty" and d.name.endswith(".constructor")}
        return {d.name for d in found} - done

    def _is_outline(self) -> bool:
        if re.search(r"\.d\.[cm]?ts$", self.path):
            return False
        return bool(self._open) or parse_outline(self._syntax, self._interface)[1] != self._interface

    def _placeholder(self) -> str:
        """No language can load this, and each names the file or quotes the line when it fails to."""
        return f"@@ {HOLE_ERROR} {self.path} @@\n"

    def _breaches(self, text: str) -> Iterator[str]:
        if found := self._faults(text):
            yield from (self._explained(fault) for fault in found[:_MOST_FAULTS])
            return
        exports = {*self._wanted.exports, *(self.names(self._interface) or ())}
        if lacking := self._lacking(text, exports):
            yield f"{self.path} must export {some_names(lacking)}. {self._syntax.how_to_export}"
        elif not parse(self._syntax.grammar, text).has_error:
            promised, kept = ({d.name for d in self._declarations(t)} for t in (self._interface, text))
            if lost := sorted(promised - kept - exports):
                yield f"{self.path} must define {some_names(lost)}, as its outline does."

    def _lacking(self, text: str, names: Collection[str]) -> list[str]:
        """Where the file's names cannot be listed, a name that it mentions or may pass on will do."""
        offered = set(self._syntax.exported(root := parse(self._syntax.grammar, text)))
        if root.has_error:
            offered |= {name for name in names if name.rpartition(".")[2] in text}
        return [] if ANY_NAME in offered else sorted(set(names) - offered)

    def _faults(self, text: str) -> list[Fault]:
        """Those that no compiler will rule on, and that the user's own text does not have."""

        def of(text: str) -> list[Fault]:
            return faults(parse(self._syntax.grammar, text), text, self._syntax)

        outline = parse_outline(self._syntax, self._interface)[1]
        own = {fault.source for known in (self._old, outline) for fault in of(known) if not fault.certain}
        was_sound = not any(fault.certain for fault in of(self._old))
        found = of(text)
        if certain := [fault for fault in found if fault.certain and was_sound]:
            return certain
        return [] if self._wanted.checked else [f for f in found if not f.certain and f.source not in own]

    def _explained(self, fault: Fault) -> str:
        advice = "" if fault.certain else "\nIf this is new syntax, write it in an older form."
        return f"{self.path} is not valid {self._syntax.title}: {fault}{advice}"

    def _shortcuts(self, text: str) -> Iterator[str]:
        if self._faults(text):
            return
        yield from super()._shortcuts(text)
        yield from self._exits(text)
        before = {d.name for d in self._declarations(self._old) if d.body == "stand-in"}
        for found in self._declarations(text):
            # A method that only throws is how JavaScript writes an abstract one.
            due = found.name in self._open or "." not in found.name
            if (
                found.body == "stand-in"
                and due
                and found.name not in before
                and not self._is_kept(found.name)
            ):
                yield f"`{found.name}`, on line {found.line}, has only a stand-in for a body. Write it."

    def _is_kept(self, name: str) -> bool:
        return name not in self._open and any(d.name == name for d in self._declarations(self._interface))

    def _exits(self, text: str) -> Iterator[str]:
        def calls(text: str) -> dict[str, int]:
            return {
                text_of(call): line_of(call)
                for call in self._syntax.exits(parse_outline(self._syntax, text)[0])
            }

        own = calls(self._old) | calls(self._interface)
        for call, line in calls(text).items():
            if call not in own:
                yield (
                    f"Line {line}, `{call[:60]}`, ends the process as soon as {self.path} is loaded, so no "
                    "test could run. Remove it, or call it only when the file is run as a program."
                )


@dataclass(frozen=True)
class Declaration:
    name: str
    """A member's is qualified by its owner's."""
    line: int
    body: Literal["written", "empty", "stand-in", "absent"]
    """Whatever is not a function counts as written."""


def parse_outline(language: Language, text: str) -> tuple[Node, str]:
    """An interface's tree, and the text that it is of: there, a body of `...` is a comment."""
    root = parse(language.grammar, text)
    if root.has_error:
        text = OPEN_BODY.sub("/* ... */", text)
        root = parse(language.outline_grammar or language.grammar, text)
    return root, text


def declarations(root: Node, language: Language, owner: str = "") -> Iterator[Declaration]:
    for node in root.named_children:
        names = list(language.declared(node))
        parts = list(walk(node, lambda part: _is_heading(part, language)))
        function = next((p for p in parts if p.type in language.functions or p.type in SIGNATURES), None)
        exempt = any(part.type in _NOT_TO_BE_WRITTEN for part in parts)
        body = _body(function, language) if function and not exempt else "written"
        yield from (Declaration(owner + name, line_of(node), body) for name in names)
        for part in () if exempt or owner else parts:
            if part.type in language.members:
                own = names[0] if names else field(node, "type").partition("<")[0]
                yield from declarations(part, language, f"{own}.")


def _is_heading(node: Node, language: Language) -> bool:
    """A function in a call's arguments or in a literal is a value, and declares nothing."""
    return not (
        node.type in language.functions
        or node.type in language.members
        or node.type in ("object", "array", "object_type", "arguments", "literal_value", "argument_list")
        or node.type.endswith(("parameters", "binary_expression"))
    )


def _body(function: Node, language: Language) -> Literal["written", "empty", "stand-in", "absent"]:
    body = function.child_by_field_name("body")
    if body is None:
        return "absent"
    if not body.type.endswith("block"):
        return "written"
    code = [text_of(child) for child in body.named_children if not child.type.endswith("comment")]
    if not code:
        return "stand-in" if _TO_DO.match(text_of(body)) else "empty"
    return "stand-in" if re.match(language.unfinished, code[0], re.IGNORECASE) else "written"


@dataclass(frozen=True)
class Fault:
    line: int
    source: str
    """That line, without its indentation."""
    what: str
    certain: bool
    """No version of the language could accept it."""

    def __str__(self) -> str:
        return f"line {self.line}: {self.what}\n    {self.source[:_LONGEST_QUOTE]}"


def faults(root: Node, text: str, language: Language) -> list[Fault]:
    """The certain ones first. Those that are known to be the grammar's own are left out."""
    if not root.has_error:
        return []
    lines = text.split("\n")

    def fault(node: Node, what: str, *, certain: bool) -> Fault:
        return Fault(line_of(node), lines[line_of(node) - 1].strip(), what, certain)

    found = []
    for node in walk(root, lambda node: node.has_error):
        if node.is_missing:
            what = node.type.replace("_", " ") if node.is_named else f"`{node.type}`"
            found.append(fault(node, f"{what} is missing", certain=False))
        elif node.is_error and not any(child.has_error for child in node.children if child.child_count):
            start = text_of(node).partition("\n")[0][:40]
            found.append(fault(node, f"`{start}` cannot stand here", certain=False))
    doubtful = [each for each in found if not re.search(language.gaps, each.source)]
    tokens = [node for node in walk(root, _has_code) if not (node.child_count or node.is_missing)]
    sure = [*_dangling(tokens, text.encode(errors="replace"))] if doubtful else []
    # After an error a grammar may take a string or a comment for code, so the plain count must agree.
    if any(text.count(opener) != text.count(closer) for opener, closer in ("()", "[]", "{}")):
        sure += _unbalanced(tokens)
    if doubtful and not any(token.type in _CLOSERS or token.type in ("=", ";") for token in tokens):
        sure.append((root, "this is not code"))
    return [*(fault(node, what, certain=True) for node, what in sure), *doubtful]


def _has_code(node: Node) -> bool:
    return not node.type.endswith(("comment", "string_literal", "regex"))


def _dangling(tokens: list[Node], source: bytes) -> Iterator[tuple[Node, str]]:
    for token in tokens:
        if token.type in _NEEDS_OPERAND and _END.match(source, token.end_byte):
            in_macro = token.parent and token.parent.type.startswith("token_")
            repeats = source.startswith(b")+", token.start_byte - 1)  # as in Rust's `$($item)+`
            if not (in_macro or repeats):
                yield token, f"nothing follows `{token.type}`"


def _unbalanced(tokens: list[Node]) -> Iterator[tuple[Node, str]]:
    opened: list[Node] = []
    for token in tokens:
        if token.type in _CLOSERS:
            opened.append(token)
        elif token.type in _CLOSERS.values():
            if not opened:
                yield token, f"this `{token.type}` closes nothing"
                return
            if _CLOSERS[(last := opened.pop()).type] != token.type:
                yield last, f"this `{last.type}` is still open at the `{token.type}` of line {line_of(token)}"
                return
    if opened:
        yield opened[-1], f"this `{opened[-1].type}` is never closed"
