"""Makes one text of a skeleton and its fills, with each added statement where the file can be imported."""

import ast
import bisect
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property

from orbit.languages.base import Fills, HoleId, Rendered, Span
from orbit.languages.python import names
from orbit.languages.python.formatter import formatted, with_sorted_imports
from orbit.languages.python.merge import Merged, Shared, merge
from orbit.languages.python.piece import Piece, continued, pieces
from orbit.languages.python.placeholder import placeholder, prelude
from orbit.languages.python.skeleton import Skeleton
from orbit.languages.python.source import (
    Definition,
    Edit,
    Function,
    Import,
    Source,
    Unparsable,
    after_docstring,
    end,
    indented,
    is_dots,
    is_text,
    read,
    spliced,
    statements,
)


def _before(line: int, text: str, holes: Iterable[HoleId] = ()) -> Edit:
    return Edit(line, line - 1, text, tuple(dict.fromkeys(holes)))


def top_line(skeleton: Skeleton) -> int:
    """The first line on which any statement may stand: below the docstring and `__future__` imports."""
    line = 0
    for index, node in enumerate(skeleton.body):
        if not (index == 0 and is_text(node)) and getattr(node, "module", None) != "__future__":
            return line + 1 if line else skeleton.source.lead(node)
        line = end(node)
    return line + 1


def place(skeleton: Skeleton, merged: Merged) -> list[Edit]:
    """The insertions for all shared statements. Those at one line are in the order that they must keep."""
    module = [entry for entry in merged.shared if not entry.piece.owner]
    parts = []
    if len(skeleton.body) == 1 and module and is_text(module[0].piece.node):
        docstring = module.pop(0)
        parts.append(_before(top_line(skeleton), docstring.piece.code, docstring.holes))
    hoisted = _hoisted(module)
    parts += _imports(skeleton, hoisted)
    parts += _Order(skeleton, merged, [entry for entry in module if entry not in hoisted]).parts()
    members = sorted((entry for entry in merged.shared if entry.piece.owner), key=_is_method)
    owners = dict.fromkeys(skeleton.classes[entry.piece.owner].node for entry in members)
    parts += [_unfolded(skeleton.source, x) for x in owners if not skeleton.source.stands_alone(x.body[0])]
    return parts + [_member(skeleton, entry, members) for entry in members]


def _unfolded(source: Source, node: Definition) -> Edit:
    """A class that was written on one line, with room for more members."""
    body = (indented(source.code(child), source.body_indent(node)) for child in after_docstring(node))
    return Edit(source.first(node), source.last(node), source.opening(node) + "".join(body))


def _hoisted(module: list[Shared]) -> list[Shared]:
    """The imports that go to the top. In a module's own code, one below other statements stays there."""
    found, below_code = [], False
    for entry in module:
        piece = entry.piece
        stays = piece.is_late or (entry.is_fill and below_code and len(entry.holes) == 1)
        if (piece.is_import and not stays) or (not entry.is_fill and names.is_type_checking(piece.node)):
            found.append(entry)
        else:
            below_code |= entry.is_fill
    return found


def _imports(skeleton: Skeleton, entries: list[Shared]) -> Iterator[Edit]:
    leading = []
    for node in after_docstring(skeleton.source.tree):
        if not isinstance(node, Import):
            break
        leading.append(node)
    top = top_line(skeleton)
    standard_line = max([top, *(end(node) + 1 for node in leading if names.is_standard(node))])
    other_line = max([top, *(end(node) + 1 for node in leading)])
    future = [entry for entry in entries if entry.piece.is_future]
    standard = [entry for entry in entries if names.is_standard(entry.piece.node) and entry not in future]
    standard.sort(key=lambda entry: (isinstance(entry.piece.node, ast.ImportFrom), entry.piece.code))
    others = [entry for entry in entries if entry.piece.is_import and not names.is_standard(entry.piece.node)]
    from_lines = [
        x.lineno
        for x in leading
        if isinstance(x, ast.ImportFrom) and names.is_standard(x) and x.lineno >= top
    ]
    plain = [entry for entry in standard if from_lines and isinstance(entry.piece.node, ast.Import)]
    standard = standard[len(plain) :]
    for line, group, joins in (
        (top, future, False),
        (min(from_lines, default=top), plain, True),
        (standard_line, standard, standard_line > top),
        (other_line, others, other_line > standard_line),
    ):
        if group and not joins:
            yield _before(line, "\n")
        yield from _import_lines(line, group)
        if group and line < other_line and not joins:
            yield _before(line, "\n")
    previous = None
    for entry in (entry for entry in entries if not entry.piece.is_import):
        yield _before(other_line, continued(previous, entry.piece) or "\n" + entry.piece.code, entry.holes)
        previous = entry.piece


def _import_lines(line: int, entries: list[Shared]) -> Iterator[Edit]:
    """One statement for all the names that come from one module."""
    groups: dict[object, list[Shared]] = {}
    for entry in entries:
        node = entry.piece.node
        plain = "#" not in entry.piece.code and "*" not in entry.piece.code
        groups.setdefault(
            (node.level, node.module) if isinstance(node, ast.ImportFrom) and plain else entry, []
        ).append(entry)
    for first, *rest in groups.values():
        more = "".join(
            f", {ast.unparse(alias)}" for entry in rest for alias in getattr(entry.piece.node, "names", ())
        )
        holes = (hole for entry in (first, *rest) for hole in entry.holes)
        yield _before(line, f"{first.piece.code.strip()}{more}\n", holes)


def _is_method(entry: Shared) -> bool:
    return isinstance(entry.piece.node, Function)


def _member(skeleton: Skeleton, entry: Shared, members: list[Shared]) -> Edit:
    """Attributes and constructors go above the class's first method, and all else at its end."""
    source, piece = skeleton.source, entry.piece
    owner = skeleton.classes[piece.owner].node
    methods = [node for node in owner.body if isinstance(node, Function)]
    text = indented(piece.code, source.body_indent(owner))
    added = {name for other in members if _is_method(other) for name in other.piece.usage.binds}
    uses_methods = piece.usage.reads_now & (added | {node.name for node in methods})
    is_early = getattr(piece.node, "name", "__init__") == "__init__" and not uses_methods
    if methods and is_early:
        return _before(source.lead(methods[0]), text, entry.holes)
    return Edit(
        source.last(owner) + 1, source.last(owner), text, tuple(entry.holes), _rank(entry, uses_methods)
    )


def _rank(entry: Shared, uses_methods: set[str]) -> int:
    """Where several classes end on one line, the innermost is closed first."""
    return -2 * (entry.piece.owner.count(".") + 1) + bool(uses_methods and not _is_method(entry))


class _Order:
    """Positions are indexes into the skeleton's statements: 3 means just before the fourth."""

    def __init__(self, skeleton: Skeleton, merged: Merged, entries: list[Shared]) -> None:
        self._skeleton, self._merged, self._entries = skeleton, merged, entries

    @cached_property
    def _usages(self) -> list[list[names.Usage]]:
        """For each statement of the skeleton, its usage and that of the fills in it."""
        found = [[usage] for usage in self._skeleton.usages]
        for slot, code in self._merged.definitions.items():
            found[slot.top] += [piece.usage for piece in pieces(code)]
        for entry in self._merged.shared:
            if entry.piece.owner:
                found[self._skeleton.classes[entry.piece.owner].top].append(entry.piece.usage)
        return found

    @cached_property
    def _reads(self) -> dict[str, set[str]]:
        """What using each name may read."""
        return names.reads_by_name([*self._usages, *([entry.piece.usage] for entry in self._entries)])

    def _reached(self, usage: names.Usage) -> set[str]:
        """All that running a statement may read, through the functions that it calls."""
        return usage.reads_now | names.read_through(usage.reads_now if usage.calls_now else (), self._reads)

    @cached_property
    def _needed_by(self) -> list[set[str]]:
        """For each statement of the skeleton, the names that must exist before it runs."""
        found = [set[str]().union(*map(self._reached, usages)) for usages in self._usages]
        for needed in found:
            for entry in reversed(self._entries):
                if _subjects(entry.piece) & needed:
                    needed |= entry.piece.usage.reads_now
        return found

    def parts(self) -> Iterator[Edit]:
        skeleton, size = self._skeleton, len(self._skeleton.body)
        ready: dict[str, int] = {}
        for top, usage in enumerate(skeleton.usages if self._entries else ()):
            for name in usage.binds:
                ready.setdefault(name, top + 1)
        for entry in self._in_order():
            piece = entry.piece
            must = max((ready.get(name, 0) for name in piece.usage.reads_now), default=0)
            should = max((ready.get(name, 0) for name in self._reached(piece.usage)), default=0)
            goes_last = (piece.is_late and not entry.is_fill) or names.is_main_guard(piece.node)
            wish = size if goes_last else max(entry.top, should)
            users = (top for top in range(must, wish) if _subjects(piece) & self._needed_by[top])
            position = max(must, next(users, wish))
            ready.update(dict.fromkeys(_subjects(piece), position))
            yield _before(self._line(position), piece.code, entry.holes)

    def _in_order(self) -> list[Shared]:
        """As they came, except that a statement waits for a variable that another fill provides."""
        waiting, ordered = list(self._entries), list[Shared]()
        made = set[str]()
        later = {name for entry in waiting if entry.is_fill for name in entry.piece.usage.binds}
        later &= self._skeleton.names

        def is_ready(entry: Shared) -> bool:
            return not (self._reached(entry.piece.usage) & later) - made - entry.piece.usage.binds

        while later and waiting:
            entry = next(filter(is_ready, waiting), waiting[0])
            waiting.remove(entry)
            ordered.append(entry)
            made |= entry.piece.usage.binds
        return ordered + waiting

    def _line(self, position: int) -> int:
        skeleton = self._skeleton
        if position == len(skeleton.body):
            return len(skeleton.source.lines) + 1
        node = skeleton.body[position]
        # The comments above a variable or a module hole are about its fill, and stay above it.
        is_hole = is_dots(node) or any(slot.node is node and not slot.defined for slot in skeleton.slots)
        return max(top_line(skeleton), node.lineno if is_hole else skeleton.source.lead(node))


def _subjects(piece: Piece) -> set[str]:
    return piece.usage.binds | piece.usage.changes_now


def render(skeleton: Skeleton, fills: Fills, own: Collection[str], *, placeholders: bool) -> Rendered:
    merged = merge(skeleton, fills)
    parts = [*place(skeleton, merged), *_holes(skeleton, fills, merged, placeholders)]
    if placeholders and any(slot.id not in fills for slot in skeleton.slots):
        line = top_line(skeleton)
        futures = [part for part in parts if part.first == line and part.text.startswith("from __future__")]
        after = parts.index(futures[-1]) + 1 if futures else 0
        parts.insert(after, Edit(line, line - 1, prelude(skeleton.path)))
    rough = spliced(skeleton.source.lines, parts)
    filled = [slot.id in fills for slot in skeleton.slots]
    if not any(filled):
        return rough
    # Imports that are the interface's alone stay in its order.
    codes = (code for fill in fills.values() for code in (fill.code, *(x.code for x in fill.support)))
    adds_imports = any(piece.is_import for code in codes if "import" in code for piece in pieces(code))
    text = with_sorted_imports(rough.text, own) if all(filled) and adds_imports else rough.text
    return _laid_out(rough, formatted(text, "preserve"))


def _holes(skeleton: Skeleton, fills: Fills, merged: Merged, placeholders: bool) -> Iterator[Edit]:
    source = skeleton.source
    for slot in skeleton.slots:
        first, last = source.first(slot.node), source.last(slot.node)
        if slot in merged.definitions:
            yield Edit(first, last, indented(merged.definitions[slot], source.indent(slot.node)), (slot.id,))
        elif slot.id in fills:  # its statements are placed one by one, since each may need a later name
            comments = source.comments_in(first, last) if slot.hole.kind == "module" else []
            yield Edit(first, first - 1, "".join(f"{comment}\n" for comment in comments), rank=-1)
            yield Edit(first, last, "")
        elif placeholders:
            yield Edit(first, last, placeholder(skeleton, slot))


def _laid_out(rough: Rendered, text: str) -> Rendered:
    """Ruff keeps the order of all statements but imports, so spans follow those, and the imported names."""
    try:
        before, after = Source(rough.text), read(text)
    except Unparsable:
        return rough
    old, new = ([x for x in statements(s.tree.body) if not isinstance(x, Import)] for s in (before, after))
    old_imports, new_imports = (
        [x for x in statements(s.tree.body) if isinstance(x, Import)] for s in (before, after)
    )
    if len(old) != len(new):
        return rough
    starts = [node.lineno for node in old]
    spans = []
    for span in rough.spans:
        inside: list[ast.stmt] = new[
            bisect.bisect_left(starts, span.first) : bisect.bisect_right(starts, span.last)
        ]
        if inside:
            spans.append(Span(span.hole, after.first(inside[0]), max(map(end, inside))))
        covered = range(spans[-1].first, spans[-1].last + 1) if inside else ()
        taken = {each for x in old_imports if span.first <= x.lineno <= span.last for each in _imported(x)}
        moved = (x for x in new_imports if taken & _imported(x) and x.lineno not in covered)
        spans += (Span(span.hole, x.lineno, end(x)) for x in moved)
    return Rendered(after.text, tuple(dict.fromkeys(spans)))


def _imported(node: Import) -> set[object]:
    return {(node.col_offset, getattr(node, "module", ""), x.name, x.asname) for x in node.names}
