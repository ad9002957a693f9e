"""Restores what a change leaves out of a file, and names what it cannot restore."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from orbit.core.text import some_names
from orbit.languages.python.roots import is_python
from orbit.languages.python.source import line_ending, margin
from orbit.languages.structure import (
    Item,
    flattened,
    is_prose,
    is_sound,
    is_source,
    lost_exports,
    needs_preamble,
    outline,
    without_imports,
)
from orbit.safety.lines import Gap, closed, ended_lines, gaps, lines_of, removed_lines

LINES = "lines"
"""`DELETE lines` confirms the loss of text that has no name."""

_FEW_LINES = 10

_RECEIVERS = ("@staticmethod", "@classmethod")
"""These go with a method's first parameter, which the reply may have changed."""

_Splice = tuple[int, int, list[str]]
"""The first and last line to replace, and their replacement."""


@dataclass(frozen=True)
class Kept:
    text: str
    definitions: tuple[str, ...] = ()
    """Those that were put back."""
    gaps: tuple[Gap, ...] = ()
    """Those whose old lines were put back."""
    is_excerpt: bool = False
    """The new text was plainly the changed definitions alone."""
    losses: tuple[str, ...] = ()
    """What is gone all the same, worded for a model."""

    @property
    def restored(self) -> list[str]:
        return [*self.definitions, *(f"line {gap.lost[0].number}" for gap in self.gaps)]

    @property
    def doubts(self) -> dict[str, str]:
        """Returns, by what was put back, the words for a model that may have meant it to go."""
        names = () if self.is_excerpt else self.definitions
        found = dict.fromkeys(names, _left_out(names))
        return found | {f"line {gap.lost[0].number}": _stands_in(gap) for gap in self.gaps}


@lru_cache(maxsize=8)
def keep(path: str, before: str, after: str, deleted: frozenset[str] = frozenset()) -> Kept:
    """Returns `after` without what is `deleted`, and with all else that it leaves out of `before`.

    `deleted` has names of definitions, imports of one name, `LINES`, or comments that explain a removal.
    """
    has_open_end = not after.endswith(("\n", "\r"))
    owners = tuple(f"{name}." for name in deleted)
    deleted |= {name for name in defined(path, before) if name.startswith(owners)} if deleted else set()
    before, after = _without(path, before, deleted), _without(path, after, deleted)
    definitions, is_excerpt = list[str](), False
    if is_sound(path, before) and is_sound(path, after):
        merger = _Merger(path, before, after, deleted)
        is_excerpt = merger.is_excerpt
        is_partial = is_excerpt and (bool(merger.missing) or _lacks_statements(path, before, after))
        merged = merger.text(
            excerpt=not is_python(path) and (is_partial or _lacks_imports(path, before, after))
        )
        # A change to nothing but comments is meant.
        after = after if merged == before and _code(path, after) == _code(path, before) else merged
        definitions = [name for name in merger.missing if name not in deleted]
    found = _unexplained(path, before, after, deleted)
    if found:
        after = closed(before, after, found)
    losses = [*map(_stands_in, _unexplained(path, before, after, deleted) if found else ())]
    losses = losses or [*_losses(path, before, after, deleted)][:1]
    after = after.rstrip("\r\n") if has_open_end else after
    return Kept(after, tuple(definitions), tuple(found), is_excerpt, tuple(losses))


def defined(path: str, text: str) -> set[str]:
    """Returns the qualified names of a text's definitions, or of its sections."""
    return {name for item in flattened(outline(path, text)) for name in item.names}


def _code(path: str, text: str) -> list[str]:
    return [token for line in lines_of(path, text) for token in line.tokens]


def _unexplained(path: str, before: str, after: str, deleted: Collection[str]) -> list[Gap]:
    def is_meant(gap: Gap) -> bool:
        """Whether the removal is confirmed, is of lines that use what is deleted, or is a new signature."""
        header = re.match(r"\s*(?:async )?def \w+\(", gap.lost[0].text)
        return bool(header and header[0].strip() in after) or not {gap.comment.note, LINES}.union(
            *(line.words for line in gap.lost)
        ).isdisjoint(deleted)

    return [gap for gap in gaps(path, before, after) if gap.is_abridged or not is_meant(gap)]


def _lacks_statements(path: str, before: str, after: str) -> bool:
    """Whether the old text does more than define things, as a server adds routes, and the new does not."""
    old, new = ([x for x in outline(path, text) if not (x.names or x.imported)] for text in (before, after))
    acts = any("exports" not in item.role for item in old) or bool(lost_exports(path, before, after))
    return bool(old) and not new and acts


def _lacks_imports(path: str, before: str, after: str) -> bool:
    """Whether the new text has no imports at all, and uses one of the old ones or needs a package clause."""
    old, new = ({name for x in outline(path, text) for name in x.imported} for text in (before, after))
    needed = old.intersection(_code(path, after)) - defined(path, after)
    return bool(old) and not new and (bool(needed) or needs_preamble(path))


def _losses(path: str, before: str, after: str, deleted: Collection[str]) -> Iterator[str]:
    if is_source(path):
        # Where a grammar fails, a name that is still mentioned may well be defined.
        words = set() if is_sound(path, after) else set(_code(path, after))
        gone = _missing(outline(path, before), outline(path, after))
        if gone := [x for x in gone if x not in deleted and x.rpartition(".")[2] not in words]:
            yield _left_out(gone)
        short = words | {name.rpartition(".")[2] for name in deleted}
        if gone := sorted(lost_exports(path, before, after) - short):
            yield (
                f"{path} no longer exports {some_names(gone)}. Export it as before; "
                f"or, if that is meant, add the line `DELETE exports.{gone[0]}`."
            )
    elif LINES not in deleted and (gone := [*_lost_sections(path, before, after, deleted)]):
        yield _left_out(gone)
    if LINES not in deleted and not is_python(path) and _has_shrunk(path, before, after, deleted):
        yield (
            f"Much of {path} is missing. Write the whole file, with the lines that do not change; "
            f"or, if they are meant to go, add the line `DELETE {LINES}`."
        )


def _lost_sections(path: str, before: str, after: str, deleted: Collection[str]) -> Iterator[str]:
    """Yields those that have lost their title and most of their text. One with a new title is not lost."""
    titles, sections = defined(path, after), outline(path, before)
    absent = [item for item in sections if item.names[0] not in titles and item.names[0] not in deleted]
    if not absent:
        return
    old, new = lines_of(path, before), lines_of(path, after)
    was, now = {line.text for line in old}, {line.tokens for line in new}
    removed, is_retitled = set(removed_lines(path, before, after)), bool(titles - defined(path, before))
    excused = {n for x in sections if x.names[0] in deleted for n in range(x.first, x.last + 1)}
    written = [] if is_prose(path) else [line for line in new if line.text not in was]
    for item in (item for item in absent if item.first not in excused):
        name, depth = item.names[0], old[item.first - 1].depth
        if any(x.depth == depth and x.words.issuperset(re.findall(r"\w+", name)) for x in written):
            continue  # it is laid out in another way, such as on one line
        body = [line for line in old[item.first : item.last] if line.words]
        # With no new title to stand under, a line that only resembles one of its own is another section's.
        gone = [x for x in body if x.number in removed or not (is_retitled or x.tokens in now)]
        if len(gone) * 2 > len(body):
            yield name


def _has_shrunk(path: str, before: str, after: str, deleted: Collection[str]) -> bool:
    """Whether a third of a text is gone, half of a short one, or two thirds of source that is parsed."""
    going = (x for x in flattened(outline(path, before)) if not set(x.names).isdisjoint(deleted))
    excused = {number for item in going for number in range(item.first, item.last + 1)}
    old = [line for line in lines_of(path, before) if line.tokens and line.number not in excused]
    was, now = (sum(len(line.tokens) for line in lines) for lines in (old, lines_of(path, after)))
    if len(old) < _FEW_LINES:
        return len(old) > 2 and now * 2 < was and not is_source(path)
    return now * 3 < was * (1 if is_source(path) else 2)


def _left_out(names: Collection[str]) -> str:
    return (
        f"The reply leaves out {some_names(names)}. Write each; or, for one that must go, add `DELETE name`."
    )


def _stands_in(gap: Gap) -> str:
    more = f" and {len(gap.lost) - 1} more" * (len(gap.lost) > 1)
    return (
        f"`{gap.comment.note[:80]}` stands where the line `{gap.lost[0].text.strip()[:80]}`{more} was. "
        "Write the old code out; or, if it must go, leave no comment in its place."
    )


def _without(path: str, text: str, names: Collection[str]) -> str:
    """Returns the text without those of these definitions and decorators that share no line."""
    if not names:
        return text
    text = without_imports(path, text, names)
    lines = ended_lines(text)

    def goes(item: Item) -> bool:
        if item.is_scope and not item.names:  # as a Rust `impl`, which is nothing without its members
            return bool(item.members) and all(map(goes, item.members))
        return bool(item.names) and not item.is_shared and all(name in names for name in item.names)

    def cuts(items: Sequence[Item]) -> Iterator[_Splice]:
        going = list(filter(goes, items))
        for item in items:
            if item not in going:
                yield from ((x.first, x.last, [""]) for x in item.decorators if x.names[0] in names)
                yield from cuts(item.members)
            elif item.filler and len(going) == len(items) and item is going[0]:
                yield item.lead, item.last, [item.filler + line_ending(lines[0])]
            else:
                yield item.lead, item.last, []

    for first, last, filler in sorted(cuts(outline(path, text)), reverse=True):
        if not filler:
            first, last = _with_spacing(lines, first, last)
        lines[first - 1 : last] = filler
    return text if lines == ended_lines(text) else "".join(lines)


def _with_spacing(lines: list[str], first: int, last: int) -> tuple[int, int]:
    """Returns the range widened by the blank lines that would be left over without it."""
    above, below = _blanks(lines[: first - 1][::-1]), _blanks(lines[last:])
    following = lines[last + below :][:1]
    if not following or len(margin(following[0])) < len(margin(lines[first - 1])) or 0 < above < below:
        return first - above, last
    opens_block = first == 1 or lines[first - 2].rstrip().endswith((":", "{"))
    return first, last + below * bool(above or opens_block)


def _blanks(lines: Sequence[str]) -> int:
    return next((count for count, line in enumerate(lines) if line.strip()), len(lines))


def _missing(old: Sequence[Item], new: Sequence[Item]) -> list[str]:
    """Returns the names that `old` defines and `new` does not. Of a class that is gone, the class alone."""
    present = {(name, item.role) for item in flattened(new) for name in item.names}
    present |= {(name, role) for name, was in present for role in ("", "get") if was in ("", "get")}

    def gone(items: Sequence[Item]) -> Iterator[str]:
        for item in items:
            own = [name for name in item.names if (name, item.role) not in present]
            yield from own or gone(item.members)

    return list(dict.fromkeys(gone(old)))


class _Merger:
    """Writes a new text with all that it left out of the old one.

    A module or a class that lacks a definition is read as a list of changes: its old text stays, but for the
    items that the new one has too. In any other, only decorators and documentation are put back.
    """

    def __init__(self, path: str, before: str, after: str, deleted: Collection[str]) -> None:
        self._old, self._new = ended_lines(before), ended_lines(after)
        self._outlines = outline(path, before), outline(path, after)
        self._after, self._deleted = after, deleted
        self.missing = _missing(*self._outlines)

    @property
    def is_excerpt(self) -> bool:
        """Whether the new text repeats no definition as it was, and so is plainly the changes alone."""
        old, new = (
            {self._text(lines, item) for item in flattened(items) if item.names and not item.is_scope}
            for lines, items in zip((self._old, self._new), self._outlines, strict=True)
        )
        return old.isdisjoint(new)

    def text(self, *, excerpt: bool) -> str:
        """With `excerpt`, the module is read as a list of changes even if it lacks no definition."""
        old, new = self._outlines
        if not (old and new):
            return self._after
        if (excerpt or self._lacks(old)) and _can_merge(old, new):
            lines = _spliced(self._old, 1, len(self._old), self._changes(old, new))
        else:
            lines = _spliced(self._new, 1, len(self._new), self._completions(old, new))
        return self._after if lines == self._new else "".join(lines)

    def _lacks(self, old: Sequence[Item]) -> bool:
        gone = set(self.missing)
        return any(gone.intersection(x.names) or (not x.names and self._lacks(x.members)) for x in old)

    def _completions(self, old: Sequence[Item], new: Sequence[Item]) -> Iterator[_Splice]:
        for item, twin in _twins(old, new).items():
            if not (item.is_shared or twin.is_shared):
                yield (
                    item.lead,
                    item.last,
                    self._completed(twin, item, self._new[item.lead - 1 : item.first - 1]),
                )

    def _completed(self, old: Item, new: Item, comments: list[str]) -> list[str]:
        """Returns the lines of a new item, with what it left out of its old version."""
        if not (old.is_scope and new.is_scope):
            body = self._new[new.first - 1 : new.last]
        elif old.members and self._lacks(old.members) and _can_merge(old.members, new.members):
            start, stop = old.members[0].lead, old.members[-1].last
            members = _spliced(self._old, start, stop, self._changes(old.members, new.members))
            opening = self._new[new.first - 1 : new.members[0].lead - 1] if new.members else None
            while opening and (not opening[-1].strip() or opening[-1].lstrip().startswith(("#", "//", "/*"))):
                opening.pop()
            spacing = start - 1 - _blanks(self._old[: start - 1][::-1])
            head = (
                [*opening, *self._old[spacing : start - 1]]
                if opening
                else self._old[old.first - 1 : start - 1]
            )
            body = [*head, *members, *self._old[stop : old.last]]
        else:
            body = _spliced(self._new, new.first, new.last, self._completions(old.members, new.members))
        documentation = self._old[old.lead - 1 : old.first - 1] if old.names else []
        return [*(comments or documentation), *self._with(self._dropped(old, new), old, new, body)]

    def _dropped(self, old: Item, new: Item) -> list[Item]:
        """Returns the decorators that are gone, unless others take their place or they are to go."""
        was, now = ({x.names[0] for x in item.decorators} for item in (old, new))
        gone = {name for name in was - now if name[name.index("@") :] not in (*self._deleted, *_RECEIVERS)}
        return [x for x in old.decorators if x.names[0] in gone] if now <= was else []

    def _with(self, dropped: Sequence[Item], old: Item, new: Item, body: list[str]) -> list[str]:
        """Returns the lines of `new` with these decorators, each below the one that it was below."""
        body = list(body)
        for decorator in reversed(dropped):
            above = {x.names for x in old.decorators if x.first < decorator.first}
            at = max((x.last - new.first + 1 for x in new.decorators if x.names in above), default=0)
            body[at:at] = self._old[decorator.first - 1 : decorator.last]
        return body

    def _changes(self, old: Sequence[Item], new: Sequence[Item]) -> Iterator[_Splice]:
        """Yields the splices that bring the new items into the old text."""
        twins, blank = _twins(old, new), [line_ending(self._old[0])]
        imports = [item for item in old if item.imported]
        named = [item for item in old if item.names] or old
        for index, item in enumerate(new):
            comments = self._own_comments(item)
            if not item.imported and (twin := twins.get(item)):
                kept = comments or self._old[twin.lead - 1 : twin.first - 1]
                yield twin.lead, twin.last, self._completed(twin, item, kept)
                continue
            lines = [*comments, *self._new[item.first - 1 : item.last]]
            following = next((twins[x] for x in new[index:] if x in twins and x.names), None)
            if item.filler and not item.names and not item.members:
                continue
            if item.imported:
                if any(item.imported <= other.imported for other in imports):
                    continue
                covered = [other for other in imports if other.imported <= item.imported]
                yield from ((other.first, other.last, []) for other in covered)
                at = (covered or imports)[-1].last if imports else old[0].lead - 1
                yield at + 1, at, lines
            elif following:
                yield following.lead, following.lead - 1, lines + blank
            else:
                at = (named if item.names else old)[-1].last
                yield at + 1, at, blank + lines

    def _own_comments(self, item: Item) -> list[str]:
        """Returns the comments above an item if they are about it, and not about what was left out."""
        comments = self._new[item.lead - 1 : item.first - 1]
        for index, line in enumerate(comments):
            words = re.findall(r"\w+", line)
            names_it = any(name.rpartition(".")[2] in words for name in item.names)
            if names_it or line.lstrip().startswith(("/**", "///")) or line in self._old:
                return comments[index:]
        return []

    @staticmethod
    def _text(lines: list[str], item: Item) -> str:
        return "".join("".join(lines[item.first - 1 : item.last]).split())


def _twins(old: Sequence[Item], new: Sequence[Item]) -> dict[Item, Item]:
    """Returns, by new item, the old one that it is a version of."""

    def numbered(items: Sequence[Item]) -> Iterator[tuple[object, Item]]:
        seen = Counter[object]()
        for item in items:
            seen[item.key] += 1
            yield (item.key, seen[item.key]), item

    known = dict(numbered(old))
    return {item: known[key] for key, item in numbered(new) if key in known}


def _can_merge(old: Sequence[Item], new: Sequence[Item]) -> bool:
    """Whether each item has its lines to itself, and each new one surely has one old version or none."""
    was, now = Counter(item.key for item in old), Counter(item.key for item in new)
    taken = {name for item in old for name in item.names}
    is_clear = all(
        now[x.key] >= was[x.key] if x.key in was else x.role or taken.isdisjoint(x.names)
        for x in new
        if not x.imported
    )
    olds, news = ([x.imported for x in items if x.imported] for items in (old, new))
    is_clear &= all(a <= b or b <= a or a.isdisjoint(b) for a in olds for b in news)
    return is_clear and not any(item.is_shared for item in (*old, *new))


def _spliced(lines: list[str], first: int, last: int, splices: Iterator[_Splice]) -> list[str]:
    found, done = list[str](), first - 1
    for start, stop, text in sorted(splices, key=lambda splice: splice[:2]):
        found += [*lines[done : start - 1], *text]
        done = max(done, stop)
    return found + lines[done:last]
