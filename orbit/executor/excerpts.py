"""Shows parts of a project's files: whole definitions, or outlines, under their classes and imports."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Self

from orbit.languages.symbols import LONG_DOC, STATEMENT, Symbol, comment_for
from orbit.repo.index import Definition, Index

UNCHANGED = "... unchanged"
"""As a comment of its own, it stands for lines of a long definition, in a prompt and in a reply."""

_LONG_TEST = 36
_LONG_LINE = 400
_ASSERTION = re.compile(r"\s*(self\.)?assert")


class Form(Enum):
    FULL = auto()
    CODE = auto()
    """In full, but for its docstring."""
    OUTLINE = auto()
    """Its signature and the start of its docstring. Of a long value, the rows with these words."""
    SIGNATURE = auto()
    SETTING = auto()
    """Its signature, and the statements that set these attributes, or any."""
    MENTIONS = auto()
    """Its signature, and the lines that have these words."""
    TEST = auto()
    """In full, but for a long list of parameters, and for lines far from the one that failed."""


@dataclass(frozen=True)
class Excerpt:
    definition: Definition
    form: Form
    words: Collection[str] = ()
    line: int = 0
    required: bool = False
    """No prompt is sent without it."""
    wanted: bool = False
    """The model asked for it or must choose among such, so it may take more than the context's share."""
    is_narrow: bool = False
    """Of a run of assertions, only the one at `line` and the two before it are shown."""

    @classmethod
    def around(cls, path: str, line: int, reach: int = 12) -> Self:
        """Return the lines near one, for a file whose definitions are not known."""
        place = Symbol(STATEMENT, "statement", max(line - reach, 1), line + reach)
        return cls(Definition(path, place), Form.FULL)


@dataclass(frozen=True)
class Shown:
    files: Mapping[str, str] = field(default_factory=dict)
    whole: frozenset[Definition] = frozenset()
    """The definitions of which every line of code is shown."""
    left_out: tuple[str, ...] = ()
    """What there was no room for."""


def show(index: Index, excerpts: Iterable[Excerpt], share: int, most: int) -> Shown:
    """Take excerpts while they fit in `share` characters. Those that the model wants may use `most`."""
    chosen, gaps = defaultdict[str, set[int]](set), defaultdict[str, set[int]](set)
    left_out: dict[str, None] = {}
    for excerpt in excerpts:
        path, symbol = excerpt.definition
        lines = index.lines(path)
        numbers = {n for n in _lines_of(index, excerpt) if n <= len(lines)}
        if excerpt.is_narrow and excerpt.line:
            numbers -= _other_assertions(lines, numbers, excerpt.line)
        numbers.update(_headers(index, excerpt.definition))
        size = sum(min(len(lines[n - 1]), _LONG_LINE) + 1 for n in numbers - chosen[path])
        if excerpt.required or size <= (most if excerpt.wanted else share):
            chosen[path] |= numbers
            gaps[path].update(_long_doc(symbol) if excerpt.form is Form.FULL else ())
            most -= size * (not excerpt.required)
            share = min(most, share - size * (not excerpt.required and not excerpt.wanted))
        else:
            left_out[str(excerpt.definition)] = None
    whole = frozenset(
        each
        for path, numbers in chosen.items()
        for each in index.definitions(path)
        if each.symbol.first in numbers
        if all(
            n in numbers or n in gaps[path] or not index.lines(path)[n - 1].strip()
            for n in _span(each.symbol)
        )
    )
    files = {
        path: _text(index, path, numbers, gaps[path], whole) for path, numbers in chosen.items() if numbers
    }
    return Shown(files, whole, tuple(left_out))


def _other_assertions(lines: Sequence[str], numbers: set[int], failed: int) -> set[int]:
    """Return the lines after the failing assertion, and the one-line assertions long before it."""
    end = next((n for n in sorted(numbers) if n > failed and _ASSERTION.match(lines[n - 1])), None)
    before = [n for n in sorted(numbers) if n < failed and _ASSERTION.match(lines[n - 1])]
    whole = {
        n for n in before[:-2] if sum(map(lines[n - 1].count, "([{")) == sum(map(lines[n - 1].count, ")]}"))
    }
    return whole | {n for n in numbers if end and n >= end}


def _span(symbol: Symbol) -> range:
    return range(symbol.first, symbol.last + 1)


def _long_doc(symbol: Symbol) -> range:
    """Return the lines in the middle of a long docstring."""
    first, last = symbol.doc or (0, 0)
    is_long = last - first > LONG_DOC and symbol.first < first <= symbol.last
    return range(first + LONG_DOC // 2, last - 2) if is_long else range(0)


def _lines_of(index: Index, excerpt: Excerpt) -> Iterable[int]:
    (path, symbol), form = excerpt.definition, excerpt.form
    lines, span = index.lines(path), _span(symbol)
    doc = range(symbol.doc[0], symbol.doc[1] + 1) if symbol.doc else range(0)
    body = range(symbol.body[0], symbol.body[1] + 1) if symbol.body else range(0)
    if form is Form.FULL or (form is Form.TEST and len(span) <= _LONG_TEST):
        longest = LONG_DOC if excerpt.required or symbol.kind == "function" else 4
        above = doc if doc and doc[-1] < symbol.first and len(doc) <= longest else ()
        return {*above, *span}.difference(_long_doc(symbol))
    if form is Form.CODE:
        return [n for n in span if n not in doc]
    header = [n for n in span if n not in body and n not in doc]
    if form is Form.TEST:
        end = excerpt.line + 3 if excerpt.line in body else body.start + _LONG_TEST
        near = body[:8], range(max(end - _LONG_TEST, body.start), min(end, body.stop))
        rows = (
            header if len(header) <= _LONG_TEST else [*header[:12], *_naming(lines, header, excerpt.words, 8)]
        )
        return {*rows, *header[-4:], *near[0], *near[1]}
    if not body and symbol.kind != "function":
        named = (m for n in _naming(lines, span, excerpt.words, 2) for m in span[n - span.start :][:8])
        return span if len(span) <= 8 else [*span[:4], *named, span[-1]]
    if form is Form.SETTING:
        sets = (x for x in symbol.sets if not excerpt.words or x[0] in excerpt.words)
        return [*header, *(n for _, first, last in sets for n in range(first, min(last, first + 4) + 1))]
    if form is Form.MENTIONS:
        return [*header, *_naming(lines, body, excerpt.words, 3)]
    return [*header, *(doc if form is Form.OUTLINE and len(doc) <= 3 else ())]


def _naming(lines: Sequence[str], numbers: Iterable[int], words: Collection[str], most: int) -> list[int]:
    """Return those of these lines that have one of the words. A word that many have counts little."""
    found = {n: {*re.findall(r"\w+", lines[n - 1])}.intersection(words) for n in numbers}
    holders = Counter(word for each in found.values() for word in each)
    return sorted((n for n in found if found[n]), key=lambda n: -sum(holders[x] ** -2 for x in found[n]))[
        :most
    ]


def _headers(index: Index, definition: Definition) -> Iterator[int]:
    """Yield the lines that open the classes and the conditions around a definition."""
    path, symbol = definition
    yield from symbol.guards
    for owner in index.named(path, symbol.owner) if symbol.owner else ():
        if symbol.first in _span(owner.symbol):
            yield from _lines_of(index, Excerpt(owner, Form.SIGNATURE))
            yield from _headers(index, owner)


def _text(index: Index, path: str, numbers: set[int], gaps: set[int], whole: Collection[Definition]) -> str:
    lines, symbols = index.lines(path), index.symbols(path)
    begun = [each for each in symbols.symbols if each.first in numbers]
    partial = (x for x in begun if x.kind != "class" and Definition(path, x) not in whole)
    omitted = {n for x in partial for n in _span(x) if n not in numbers and lines[n - 1].strip()}
    omitted -= {n for x in begun if x.doc and x.last in numbers for n in range(x.doc[0], x.doc[1] + 1)}
    bare = (
        x.body
        for x in begun
        if x.kind == "class" and x.body and numbers.isdisjoint(range(x.body[0], x.last + 1))
    )
    omitted |= {next(n for n in range(first, last + 1) if lines[n - 1].strip()) for first, last in bare}
    starts, text = {each.first for each in begun if each.first < each.last}, list[str]()
    last = 0
    for n in sorted(numbers | omitted | gaps):
        line = lines[n - 1]
        margin = line.removesuffix(line.lstrip())
        if n in numbers:
            is_apart = n > last + 1 and text and text[-1] and (n in starts or not margin)
            text += [""] * bool(is_apart) + [
                line if len(line) <= _LONG_LINE or _is_in(whole, path, n) else f"{line[:_LONG_LINE]}..."
            ]
        elif last in numbers:
            text.append(margin + (f"{comment_for(path)} {UNCHANGED}" if n in gaps else "..."))
        last = n
    code = "\n".join(text).strip("\n")
    words = set(re.findall(r"\w+", code))
    used = (x for x in symbols.imports if x.first and x.first not in numbers and x.name in {"*", *words})
    imports = defaultdict[str, dict[str, None]](dict)
    for each in used:
        statement = each.code or "\n".join(lines[each.first - 1 : each.last])
        head, _, name = statement.rpartition(" import ") if _is_joinable(each.code) else ("", "", "")
        imports[f"{head} import " if head else statement][name * bool(head)] = None
    heading = "\n".join(start + ", ".join(names) for start, names in imports.items())
    return "\n\n".join(filter(None, [heading, code])) + "\n"


def _is_joinable(statement: str) -> bool:
    return statement.startswith("from ") and not statement.endswith("*")


def _is_in(whole: Collection[Definition], path: str, line: int) -> bool:
    return any(each.path == path and line in _span(each.symbol) for each in whole)
