"""The file with its fills. Every line that no fill changes is the very line that was there."""

import ast
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from itertools import takewhile

from orbit.languages.base import HEADER, Fills, HoleId, Rendered
from orbit.languages.python import names
from orbit.languages.python.definitions import definitions
from orbit.languages.python.edit.existing import Assignment, Existing, Slot, Splice
from orbit.languages.python.piece import essence
from orbit.languages.python.placeholder import prelude, reach
from orbit.languages.python.source import (
    Definition,
    Import,
    end,
    indented,
    is_dots,
    is_text,
    line_ending,
    parse,
    read,
    split_lines,
)

_WIDTH = 88
"""The longest line that an import may grow to, unless the file has longer ones."""

Wanted = Mapping[str, tuple[HoleId, ...]]
"""Statements that import one name each, with the holes that need them."""


@dataclass(frozen=True, eq=False)
class Addition:
    code: str
    owner: str
    holes: tuple[HoleId, ...] = ()
    serves: ast.stmt | None = None
    """The statement of the file that needs it."""

    @cached_property
    def nodes(self) -> list[ast.stmt]:
        return read(self.code).tree.body

    @cached_property
    def usage(self) -> names.Usage:
        return names.usage(*self.nodes)

    @property
    def is_definition(self) -> bool:
        return isinstance(self.nodes[0], Definition)


def placed(
    existing: Existing, owner: str, additions: Sequence[Addition], changed: Mapping[ast.stmt, str]
) -> Iterator[Splice]:
    """`changed` has the new code of the statements that are rewritten."""
    scope = _Scope(existing, owner, additions, changed)
    positions = scope.positions()
    for position in sorted(set(positions.values())):
        yield from scope.splices(position, [each for each in positions if positions[each] == position])


def _holds(outer: ast.stmt, inner: ast.stmt | None) -> bool:
    return inner is not None and outer.lineno <= inner.lineno <= end(outer)


class _Scope:
    """A position is the index of the statement before which something goes."""

    def __init__(
        self, existing: Existing, owner: str, additions: Sequence[Addition], changed: Mapping[ast.stmt, str]
    ) -> None:
        self._existing, self._source = existing, existing.source
        self._owner, self._additions = owner, additions
        self._body = body = existing.body_of(owner)
        self._end = next((index for index, x in enumerate(body) if names.is_main_guard(x)), len(body))
        old = [names.usage(node) for node in body] if owner else existing.skeleton.usages
        self._binds = [usage.binds for usage in old]
        parts = [
            [usage, *(names.usage(*read(code).tree.body) for x, code in changed.items() if _holds(node, x))]
            for node, usage in zip(body, old, strict=True)
        ]
        self._reads = names.reads_by_name([*parts, *([each.usage] for each in additions)])
        self._early = [
            {name for usage in group for name in self._read_at_once(node, usage)}
            for node, group in zip(body, parts, strict=True)
        ]

    def positions(self) -> dict[Addition, int]:
        """In an order in which each comes after those that it needs in order to be defined."""
        found: dict[Addition, int] = {}

        def visit(each: Addition, waiting: frozenset[Addition]) -> int:
            if each not in found:
                early = self._read_at_once(each.nodes[0], each.usage)
                needs = [x for x in self._additions if x not in waiting and x.usage.binds & early]
                floors = [visit(other, waiting | {other}) for other in needs]
                floors += (i + 1 for i, binds in enumerate(self._binds[: self._end]) if binds & early)
                uses = [index for index, reads in enumerate(self._early) if reads & each.usage.binds]
                found[each] = max([min([self._usual(each), *uses]), *floors])
            return found[each]

        for addition in sorted(self._additions, key=lambda each: each.is_definition):
            visit(addition, frozenset([addition]))
        return found

    def splices(self, position: int, group: list[Addition]) -> Iterator[Splice]:
        source, body = self._source, self._body
        holder = self._existing.skeleton.classes[self._owner].node if self._owner else None
        above = body[position - 1] if position else None
        line = source.last(above) if above else source.lead(body[0]) - 1 if body else len(source.lines)
        indent = source.body_indent(holder) if holder else ""
        if holder and not source.stands_alone(body[0]):  # `class Empty: pass` has no line for a member
            line, above = end(holder), body[-1]
            rest = [x for x in body if not (is_text(x) or _is_filler(x))]
            text = source.opening(holder) + "".join(f"{indent}{source.segment(x)}\n" for x in rest)
            yield Splice(source.first(holder), line, text)
            above = above if rest or is_text(body[0]) else None
        elif holder and _is_filler(body[-1]) and len(body) == 1 + is_text(body[0]):
            line, above = (
                body[-1].lineno,
                None if source.lines[body[-1].lineno - 2].strip() == "" else body[0],
            )
            above = above if above and is_text(above) else None
            yield Splice(line, line, "")
        for each in group:
            yield Splice(line + 1, line, "\n" * self._gap(above, each.nodes[0]))
            yield Splice(line + 1, line, indented(each.code, indent), each.holes)
            above = each.nodes[-1]
        if position < len(body) and not _is_filler(body[position]):
            lacking = self._gap(above, body[position]) - self._existing.blank_lines_after(line)
            yield Splice(line + 1, line, "\n" * lacking)

    def _gap(self, above: ast.stmt | None, below: ast.stmt) -> int:
        if above is None:
            return 0
        if isinstance(above, Definition) or isinstance(below, Definition):
            return self._existing.spacing(self._owner)
        return int(not (isinstance(above, Assignment) and isinstance(below, Assignment)))

    def _usual(self, each: Addition) -> int:
        body = self._body[: self._end]
        definitions = [index for index, node in enumerate(body) if isinstance(node, Definition)]
        if not each.is_definition:
            preamble = body[: min(definitions, default=len(body))]
            settings = (i for i, x in enumerate(preamble) if isinstance(x, Assignment) or _is_heading(x))
            return max(settings, default=-1) + 1
        user = next((index for index, node in enumerate(body) if _holds(node, each.serves)), None)
        if user is not None:
            return user + bool(self._owner)
        return definitions[-1] + 1 if definitions else len(body)

    def _read_at_once(self, node: ast.stmt, usage: names.Usage) -> set[str]:
        """The names that must be bound when a statement runs, also for the functions that it may call."""
        called = usage.reads_now & usage.calls_now if isinstance(node, Definition) else usage.reads_now
        return usage.reads_now | names.read_through(called if usage.calls_now else (), self._reads)


def _is_filler(node: ast.stmt) -> bool:
    return isinstance(node, ast.Pass) or is_dots(node)


def _is_heading(node: ast.stmt) -> bool:
    return is_text(node) or any(isinstance(child, Import) for child in ast.walk(node))


def render(existing: Existing, fills: Fills, *, placeholders: bool) -> Rendered:
    splices, changed = [], dict[ast.stmt, str]()
    for slot in existing.slots:
        if slot.node:
            code = fills[slot.id].code if slot.id in fills else slot.code
            if placeholders and slot.id not in fills and slot.id not in existing.originals:
                stub = read(slot.code)
                opening = stub.opening(definitions(stub.tree.body)[0].node)
                code = f"{opening}{existing.style.unit}{reach(slot.id)}\n"
            splices.append(_in_place(existing, slot.node, slot, code))
            changed |= {slot.node: code} if code != slot.code else {}
    additions = _additions(existing, fills)
    for each in [x for x in additions if x.owner.startswith(HEADER)]:
        additions.remove(each)
        node, source = existing.skeleton.classes[each.owner.removeprefix(HEADER)].node, existing.source
        above = range(source.first(node.body[0]) - 1, node.lineno - 1, -1)
        last = next(n for n in above if source.lines[n - 1].strip()[:1] not in ("", "#"))
        header = indented(each.code.rpartition(":\n")[0] + ":\n", source.indent(node))
        splices.append(Splice(source.first(node), last, header, each.holes))
        changed[node] = each.code
    if placeholders:
        additions += _placeholders(
            existing, [x for x in existing.slots if x.id not in fills and x.id not in existing.originals]
        )
    imports, others = _imports(existing, additions)
    # Where the end of a class is also the place for something outside it, the inner comes first.
    for owner in sorted({each.owner for each in others} - {""}, key=len, reverse=True):
        splices += placed(existing, owner, [each for each in others if each.owner == owner], changed)
    splices += imports
    if top := [each for each in others if not each.owner]:
        if imports and not existing.skeleton.body:
            splices.append(replace(imports[-1], text="\n" * existing.spacing(""), holes=()))
        splices += placed(existing, "", top, changed)
    return existing.saved.spliced(splices)


def _in_place(existing: Existing, node: ast.stmt, slot: Slot, code: str) -> Splice:
    """A line that stays keeps its ending, and any indentation that the left margin could not show."""
    source, saved = existing.source, existing.saved
    first, last = source.first(node), source.last(node)
    raw = saved.lines[first - 1 : last]
    if code == slot.code:
        return Splice(first, last, "".join(raw), (slot.id,), is_raw=True)
    old, new = (split_lines(indented(text, source.indent(node))) for text in (slot.code, code))
    lines = []
    for tag, i, j, k, m in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        endings = [line_ending(line) for line in raw[i:j] or raw[max(i - 1, 0) :][:1]]
        written = [x[:-1] + endings[min(n, len(endings) - 1)] for n, x in enumerate(new[k:m])]
        lines += raw[i:j] if tag == "equal" else written
    return Splice(first, last, "".join(lines), (slot.id,), is_raw=True)


def _additions(existing: Existing, fills: Fills) -> list[Addition]:
    """What several fills bring is there once. Of two helpers with one name, the first stays."""
    found: dict[tuple[str, str], Addition] = {}
    for slot in sorted(
        (x for x in existing.slots if x.id in fills), key=lambda x: x.hole.kind != "additions"
    ):
        fill = fills[slot.id]
        brought = [Addition(item.code, item.owner, (slot.id,), slot.node) for item in fill.support]
        for each in [
            *brought,
            *([] if slot.node or not fill.code else [Addition(fill.code, slot.owner, (slot.id,))]),
        ]:
            node = each.nodes[0]
            decorators = [
                ast.unparse(x) for x in getattr(node, "decorator_list", ()) if "." in ast.unparse(x)
            ]
            key = each.owner, " ".join([node.name, *decorators]) if hasattr(node, "name") else essence(node)
            first = found.get(key)
            found[key] = replace(first, holes=(*first.holes, slot.id)) if first else each
    return list(found.values())


def _imports(existing: Existing, additions: list[Addition]) -> tuple[list[Splice], list[Addition]]:
    """The splices for those that are imports, and the others."""
    block = next(
        (x for x in existing.skeleton.body if isinstance(x, ast.If) and names.is_type_checking(x)), None
    )
    plain: dict[str, tuple[HoleId, ...]] = {}
    typing: dict[str, tuple[HoleId, ...]] = {}
    others = []
    for each in additions:
        node = each.nodes[0]
        if isinstance(node, Import) and not each.owner:
            plain[each.code] = each.holes
        elif block and isinstance(node, ast.If) and names.is_type_checking(node):
            typing[ast.unparse(node.body[0])] = each.holes
        else:
            others.append(each)
    splices = [*imported(existing, plain)] if plain else []
    return splices + ([*imported_for_types(existing, block, typing)] if block and typing else []), others


def _placeholders(existing: Existing, slots: list[Slot]) -> Iterator[Addition]:
    """A function can wait for its call. Any other name is noticed when an importer asks for it."""
    unit, on_demand = existing.style.unit, ""
    if slots:
        yield Addition(prelude(existing.skeleton.path), "")
    for slot in (x for x in slots if not x.node):
        call = reach(slot.id)
        if slot.hole.kind == "function":
            yield Addition(f"def {slot.name}(*args, **kwargs):\n{unit}{call}\n", slot.owner)
        elif not slot.owner:
            on_demand += f"    if name == {slot.name!r}:\n        {call}\n"
    if on_demand and not existing.has("__getattr__"):
        yield Addition(f"def __getattr__(name):\n{on_demand}    raise AttributeError(name)\n", "")


def imported(existing: Existing, wanted: Wanted) -> Iterator[Splice]:
    importer = _Importer(existing, existing.skeleton.body)
    return importer.splices(wanted)


def imported_for_types(existing: Existing, block: ast.If, wanted: Wanted) -> Iterator[Splice]:
    return _Importer(existing, block.body).splices(wanted)


class _Importer:
    def __init__(self, existing: Existing, body: list[ast.stmt]) -> None:
        self._existing, self._source, self._body = existing, existing.source, body
        self._package = existing.skeleton.package
        # Imports further down are there to close a cycle, and no example to follow.
        heading = takewhile(lambda node: not isinstance(node, Definition), body)
        self._old = [x for x in heading if isinstance(x, Import) and self._source.stands_alone(x)]
        self._indent = self._source.indent(body[0]) if body else ""

    def splices(self, wanted: Wanted) -> Iterator[Splice]:
        joining: dict[ast.ImportFrom, dict[ast.alias, tuple[HoleId, ...]]] = {}
        lines: dict[Import, tuple[HoleId, ...]] = {}
        for code, holes in wanted.items():
            node = self._restyled(code)
            if host := self._host(node, joining):
                joining.setdefault(host, {})[node.names[0]] = holes
            elif twin := next((x for x in lines if self._joins and self._same_module(x, node)), None):
                twin.names = sorted([*twin.names, *node.names], key=_rank)
                lines[twin] += holes
            else:
                lines[node] = holes
        for host, aliases in joining.items():
            yield from self._joined(host, aliases)
        yield from self._inserted(lines)

    def _restyled(self, code: str) -> Import:
        """Relative, if that is how the file imports from its own package."""
        node = parse(code).body[0]
        assert isinstance(node, Import)
        own = [x for x in self._old if self._group(x) == 3]
        if isinstance(node, ast.ImportFrom) and own and all(getattr(x, "level", 0) for x in own):
            parts, here = self._module(node).split("."), self._package.split(".")
            shared = len([*takewhile(lambda pair: pair[0] == pair[1], zip(parts, here, strict=False))])
            if shared:
                node.level, node.module = len(here) - shared + 1, ".".join(parts[shared:]) or None
        return node

    def _module(self, node: Import) -> str:
        return (
            node.names[0].name if isinstance(node, ast.Import) else names.absolute(node, self._package) or ""
        )

    def _group(self, node: Import) -> int:
        """`__future__`, the standard library, other packages, the project."""
        root = self._module(node).partition(".")[0]
        if getattr(node, "level", 0) or root == self._existing.skeleton.module.partition(".")[0]:
            return 3
        return 0 if root == "__future__" else 1 if root in sys.stdlib_module_names else 2

    def _order(self, node: Import) -> tuple[int, bool, int, str, tuple[int, str]]:
        level = getattr(node, "level", 0)
        is_from = isinstance(node, ast.ImportFrom)
        return (
            self._group(node),
            is_from,
            level and 99 - level,
            self._module(node).lower(),
            _rank(node.names[0]),
        )

    def _same_module(self, one: Import, other: Import) -> bool:
        both = isinstance(one, ast.ImportFrom) and isinstance(other, ast.ImportFrom)
        return both and self._module(one) == self._module(other)

    @property
    def _joins(self) -> bool:
        """Whether the file lets one statement import several names."""
        froms = [x for x in self._old if isinstance(x, ast.ImportFrom)]
        repeats = any(number > 1 for number in Counter(map(self._module, froms)).values())
        return any(len(x.names) > 1 for x in froms) or not repeats

    def _host(
        self, node: Import, joining: Mapping[ast.ImportFrom, Mapping[ast.alias, object]]
    ) -> ast.ImportFrom | None:
        """A statement that can take the name without being wrapped anew."""
        width = max(_WIDTH, *(len(line) - 1 for line in self._source.lines), 0)
        for old in self._old if self._joins else ():
            if isinstance(old, ast.ImportFrom) and self._same_module(old, node) and old.names[0].name != "*":
                added = sum(len(ast.unparse(x)) + 2 for x in (*joining.get(old, ()), *node.names))
                fits = old.lineno == end(old) and len(self._source.lines[old.lineno - 1]) + added <= width
                if fits or self._is_a_column(old):
                    return old
        return None

    def _is_a_column(self, node: ast.ImportFrom) -> bool:
        lines = (self._source.lines[alias.lineno - 1].partition("#")[0].strip() for alias in node.names)
        return all(line == f"{ast.unparse(x)}," for line, x in zip(lines, node.names, strict=True))

    def _joined(
        self, host: ast.ImportFrom, aliases: Mapping[ast.alias, tuple[HoleId, ...]]
    ) -> Iterator[Splice]:
        source = self._source
        nexts = {
            alias: next((x for x in host.names if _rank(x) > _rank(alias)), None)
            for alias in sorted(aliases, key=_rank)
        }
        if host.lineno < end(host):
            first = source.lines[host.names[0].lineno - 1]
            for alias, after in nexts.items():
                line = after.lineno if after else host.names[-1].lineno + 1
                text = f"{first[: host.names[0].col_offset]}{ast.unparse(alias)},\n"
                yield Splice(line, line - 1, text, aliases[alias])
            return
        data = source.lines[host.lineno - 1].encode()
        for alias, after in reversed(nexts.items()):
            at = after.col_offset if after else host.names[-1].end_col_offset
            word = f"{ast.unparse(alias)}, " if after else f", {ast.unparse(alias)}"
            data = data[:at] + word.encode() + data[at:]
        holes = tuple(dict.fromkeys(hole for group in aliases.values() for hole in group))
        ending = self._existing.saved.lines[host.lineno - 1][len(source.lines[host.lineno - 1]) - 1 :]
        yield Splice(host.lineno, host.lineno, data.decode().removesuffix("\n") + ending, holes, is_raw=True)

    def _inserted(self, lines: Mapping[Import, tuple[HoleId, ...]]) -> Iterator[Splice]:
        at: dict[int, list[Import]] = {}
        for node in sorted(lines, key=self._order):
            at.setdefault(self._line_for(node), []).append(node)
        for line, nodes in at.items():
            above = next((x for x in self._body if self._source.last(x) == line), None)
            if self._old and not isinstance(above, Import):
                above = None  # it takes the place of the first import, and the space above that
            for node in nodes:
                yield Splice(line + 1, line, "\n" * self._gap(above, node))
                yield Splice(line + 1, line, f"{self._indent}{ast.unparse(node)}\n", lines[node])
                above = node
            if below := next((x for x in self._body if x.lineno > line), None):
                lacking = self._gap(nodes[-1], below) - self._existing.blank_lines_after(line)
                yield Splice(line + 1, line, "\n" * lacking)

    def _gap(self, above: ast.stmt | None, below: ast.stmt) -> int:
        if isinstance(above, Import) and isinstance(below, Import):
            return int(self._group(above) != self._group(below))
        return 0 if above is None else self._existing.spacing("") if isinstance(below, Definition) else 1

    def _line_for(self, node: Import) -> int:
        """The line after which it goes."""
        source = self._source
        peers = [x for x in self._old if self._group(x) == self._group(node)]
        if earlier := [x for x in peers or self._old if self._order(x) <= self._order(node)]:
            return end(earlier[-1])
        if peers or self._old:
            return source.first((peers or self._old)[0]) - 1
        if not self._body:
            return len(source.lines)
        first = self._body[0]
        return end(first) if is_text(first) else source.lead(first) - 1


def _rank(alias: ast.alias) -> tuple[int, str]:
    """As isort has them: constants, classes, then the rest."""
    name = alias.name
    return 0 if name.isupper() and len(name) > 1 else 1 if name[:1].isupper() else 2, name.lower()
