"""The `Document` of a source file whose definitions are written one at a time: an edit, or an interface."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

from orbit.core.text import digest
from orbit.languages.base import (
    ADDITIONS,
    Detail,
    Fill,
    Fills,
    Harvest,
    Hole,
    HoleId,
    Problem,
    Rendered,
    Span,
    Support,
    Surroundings,
)
from orbit.languages.parsed.base import SIGNATURES, Language, parse, text_of, walk
from orbit.languages.parsed.document import SourceFile, faults, parse_outline
from orbit.languages.parsed.harvest import Harvester, Slots, as_written
from orbit.languages.parsed.importing import bindings, unused, with_imports, without_imports
from orbit.languages.parsed.parts import Part, Parts, parts_of
from orbit.languages.parsed.splicing import extended, replaced
from orbit.languages.testfiles import is_for_tests
from orbit.languages.whole import Wanted

_OPEN = "/* ... */"
_SCRIPT_SHARE = 0.25
"""A file with more of its text in statements that define nothing is a script, and is written whole."""
_UNREAD_SHARE = 0.1
"""A grammar lags behind its language. What it cannot read stays as it is."""
_DECLARES = re.compile(r"(\s*(//|/?\*|#\[).*\n)*(import|use|impl|export|module\.exports|func \()")
_MODIFIERS = re.compile(r"\b(export( default)?|pub(\([^)]*\))?|async|mut|public)\b|[\s,;]")


def source_document(wanted: Wanted, language: Language, *, whole: bool) -> SourceFile:
    """Return the file in parts, unless it is to be `whole` or has none that are worth asking for."""
    plain = SourceFile(wanted, language)
    if whole or not plain.holes or not (wanted.old or wanted.interface):
        return plain
    slotted = SlottedSource(wanted, language)
    return slotted if slotted.is_divisible else plain


class SlottedSource(SourceFile):
    """In an edit each part is a hole that has its old code. In an interface, each open function is."""

    def __init__(self, wanted: Wanted, language: Language) -> None:
        super().__init__(wanted, language)
        self._text = self._old or _opened(self._interface, language)
        self._parts = parts_of(self.path, self._text)
        self._new = HoleId(self.path, ADDITIONS)
        change = self.change
        self._named = tuple(dict.fromkeys([*change.edit, *change.needed] if change else wanted.exports))

    @property
    def is_divisible(self) -> bool:
        parts, root = self._parts, parse(self._syntax.grammar, self._text)
        unread = sum(node.end_byte - node.start_byte for node in (root, *root.children) if node.is_error)
        if unread > _UNREAD_SHARE * len(parts.source):
            return False
        if not self.change:
            rest = (
                parts.text(*gap) for x in parts.all if x not in self._slots.holes for gap in parts.gaps(x)
            )
            loose = (x for x in root.children if text_of(x) == _OPEN)
            is_open = any(loose) or any(_OPEN in text for text in rest) or any(map(_is_blank_type, parts.all))
            return bool(self._slots.holes) and not (is_open or root.has_error or self._slots.absent)
        if self.change.edit or self.change.remove:
            return True
        statements = (x for x in parts.top if x.kind == "statement" and not x.children)
        scripted = sum(x.end - x.start for x in statements if x.node.type != "export_statement")
        return (
            bool(parts.top) and scripted < _SCRIPT_SHARE * len(parts.source) and not is_for_tests(self.path)
        )

    @cached_property
    def _slots(self) -> Slots:
        turns, holes = Counter[str](), {}
        for part in self._parts.all:
            if self.change:
                is_hole = not part.is_grouping and (not part.is_test or part.name in self._named)
            else:
                is_hole = part.kind == "function" and part.name in self._open and bool(part.body)
            if is_hole:
                holes[part] = HoleId(self.path, part.name, turns[part.name])
                turns[part.name] += 1
        present = {x for part in self._parts.all for x in (part.name, part.word)}
        present.update(self._syntax.exported(parse(self._syntax.grammar, self._text)))
        edit = self.change.edit if self.change else ()
        absent = [x for x in self._named if (x not in turns if x in edit else x not in present)]
        ids = [HoleId(self.path, name) for name in absent]
        return Slots(self.path, self._syntax, self._text, self._parts, holes, ids)

    @cached_property
    def holes(self) -> tuple[Hole, ...]:
        slots = self._slots
        found = [
            Hole(hole, "variable" if part.kind == "statement" else part.kind, self._parts.code(part))
            for part, hole in slots.holes.items()
        ]
        found += (Hole(hole, "function", f"new: {hole.name}") for hole in slots.absent)
        return (*found, *[Hole(self._new, "additions", digest(self._text))] * bool(self.change))

    @cached_property
    def originals(self) -> Fills:
        if not self.change:
            return {}
        old = {hole: Fill(hole, self._parts.code(part)) for part, hole in self._slots.holes.items()}
        return {**old, self._new: Fill(self._new, "")}

    def harvest(self, code: str, around: Surroundings) -> Harvest:
        if re.search("[\0\ud800-\udfff]", code):
            return Harvest(problems=(Problem(None, "The reply holds characters that are not text."),))
        code, is_wrapped = as_written(code, self._syntax)
        if found := self._faults(code):
            return Harvest(problems=(Problem(None, self._explained(found[0])),))
        harvest = Harvester(self._slots, code, is_wrapped, around).harvest()
        if not harvest.fills and (found := faults(parse(self._syntax.grammar, code), code, self._syntax)):
            return Harvest(problems=(Problem(None, self._explained(found[0])),))
        return harvest if self.change else self._held_to_interface(harvest)

    def _held_to_interface(self, harvest: Harvest) -> Harvest:
        """A function keeps the interface's signature. Of what no body uses, a demo is left out."""
        parts = {hole: part for part, hole in self._slots.holes.items()}
        spare = (x for fill in harvest.fills if fill.hole == self._new for x in fill.support)
        rest = tuple(x for x in spare if x.owner or _DECLARES.match(x.code))
        fills, problems = list[Fill](), []
        for fill in (x for x in harvest.fills if x.hole != self._new):
            part = parts[fill.hole]
            written = parts_of(self.path, replaced(self.path, self._text, {part: fill.code}))
            old, new = _header(self._parts, part), _header(written, written.by_key.get(part.key))
            if _MODIFIERS.sub("", old) != _MODIFIERS.sub("", new):
                problems.append(
                    Problem(fill.hole, f"`{part.name}` must keep its signature: `{old.strip()}`.")
                )
                continue
            code = fill.code if "async" in new or "mut" in new else fill.code.replace(new, old, 1)
            fills.append(Fill(fill.hole, code, tuple(dict.fromkeys([*fill.support, *rest * (not fills)]))))
        return replace(harvest, fills=tuple(fills), problems=tuple(problems))

    def render(self, fills: Fills, *, placeholders: bool = True) -> Rendered:
        slots, language = self._slots, self._syntax
        new = [fill for hole, fill in fills.items() if fill != self.originals.get(hole)]
        codes = {part: fills[hole].code for part, hole in slots.holes.items() if fills.get(hole) in new}
        asked = (x for x in new if x.hole in slots.absent and x.code)
        added = {Support(x.code, slots.owner_of(x.hole.name) * x.code[0].isspace()): x.hole for x in asked}
        added |= {each: fill.hole for fill in reversed(new) for each in fill.support}
        imports = [x.code for x in added if not x.owner and bindings(x.code, language)]
        text = replaced(self.path, self._text, codes)
        text = extended(self.path, text, _distinct(self.path, [x for x in added if x.code not in imports]))
        text = with_imports(text, imports, language)
        going = {name for fill in new for name in fill.deletes}
        is_open = not self.change and any(hole not in fills for hole in slots.holes.values())
        if language.refuses_unused_imports and new and not is_open:
            going |= unused(text, language) - unused(self._old, language)
        text = without_imports(text, going, language)
        spans = self._spans(text, added)
        if is_open and placeholders:
            moved = (Span(x.hole, x.first + 1, x.last + 1) for x in spans if x.hole in fills)
            return Rendered(self._placeholder() + text, tuple(moved))
        return Rendered(text.replace(_OPEN, "...") if is_open else text, tuple(spans))

    def _spans(self, text: str, added: dict[Support, HoleId]) -> Iterator[Span]:
        """A class has only the lines that are not its members'."""
        parts, holes = parts_of(self.path, text), {x.key: hole for x, hole in self._slots.holes.items()}
        owners: dict[Part | None, HoleId | None] = {}
        for part in parts.all:
            code = "" if part.key in self._parts.by_key else parts.text(part.start, part.end)
            adders = (hole for each, hole in added.items() if code in each.code)
            hole = owners[part] = next(adders, owners.get(part.parent)) if code else holes.get(part.key)
            for start, end in parts.gaps(part) if hole else ():
                piece = parts.source[start:end]
                if hole and piece.strip(b" \t\n,;"):
                    start, end = end - len(piece.lstrip(b" \t\n,;")), start + len(piece.rstrip())
                    yield Span(hole, parts.line(start), parts.line(end - 1))

    def validate(self, rendered: Rendered, around: Surroundings) -> tuple[Problem, ...]:
        text = rendered.text.removeprefix(self._placeholder())
        if text == self._text:
            return ()
        written = {span.hole.name: span.hole for span in rendered.spans}
        open_names = {hole.name for hole in self._slots.holes.values()} - written.keys()
        problems = []
        for message in (*self._breaches(text), *self._shortcuts(text)):
            name = "".join(re.findall(r"^`([^`]+)`, on line", message))
            if name not in open_names:
                problems.append(Problem(written.get(name), message))
        return tuple(problems)

    def adopt(self, text: str) -> tuple[Rendered, tuple[Problem, ...]]:
        problems = tuple(Problem(None, message) for message in self._breaches(text))
        return Rendered(text, tuple(self._spans(text, {}))), problems

    def view(self, fills: Fills, asked: Collection[HoleId], detail: Detail) -> str:
        """An edit's prompt takes the old code from the index instead, with its context."""
        holes = self._slots.holes
        if self.change:
            return "\n".join(self._parts.code(part) for part, hole in holes.items() if hole in asked)
        others = {x: "" for x, hole in holes.items() if hole not in asked and detail >= Detail.MINIMAL}
        text = replaced(self.path, self._text, others).replace(_OPEN, "...")
        return re.sub(r"\n(\s*\n)+", "\n\n", text)


def _opened(interface: str, language: Language) -> str:
    """Return an interface that parses: a function with no body gets one that is left open."""
    root, text = parse_outline(language, interface.strip("\n") + "\n")
    source = text.encode(errors="replace")
    signatures = [x for x in walk(root) if x.type in SIGNATURES or x.type in language.functions]
    written = Counter(text_of(x.child_by_field_name("name")) for x in signatures)
    for node in reversed(signatures):
        is_member = node.parent and node.parent.type in ("interface_body", "object_type")
        is_declared = node.parent and node.parent.parent and node.parent.parent.type == "trait_item"
        is_alone = (
            written[text_of(node.child_by_field_name("name"))] == 1 or node.type == "method_declaration"
        )
        if not (node.child_by_field_name("body") or is_member or is_declared) and is_alone:
            head, rest = (
                source[: node.end_byte].removesuffix(b";"),
                source[node.end_byte :].removeprefix(b";"),
            )
            source = b"%b { %b }%b" % (head, _OPEN.encode(), rest)
    return source.decode().replace(f"{{{_OPEN}}}", f"{{ {_OPEN} }}")


def _is_blank_type(part: Part) -> bool:
    """Whether a type has no fields yet, which whoever writes its functions must choose."""
    code = re.sub(r"//.*|/\*.*?\*/", "", text_of(part.node))
    return part.kind == "class" and re.search(r"\bstruct\b[^{(]*(\{\s*\}|;)\s*$", code) is not None


def _header(parts: Parts, part: Part | None) -> str:
    return parts.text(part.node.start_byte, part.body.start_byte) if part and part.body else ""


def _distinct(path: str, additions: list[Support]) -> list[Support]:
    """Two fills may each bring a helper of one name. The last stands for both."""

    def key(each: Support) -> object:
        names = [x.name for x in parts_of(path, each.code).top if x.kind != "statement"]
        return each.owner, tuple(names) or each.code.strip().partition("\n")[0] * bool(
            each.owner
        ) or each.code

    return list({key(each): each for each in additions}.values())
