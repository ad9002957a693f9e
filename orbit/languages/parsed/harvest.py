"""Takes from a reply's code a fill for each part of a source file that it rewrites, and what it adds."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from orbit.languages.base import ADDITIONS, Fill, Harvest, HoleId, Support, Surroundings
from orbit.languages.parsed.base import Language, parse, text_of
from orbit.languages.parsed.importing import bindings
from orbit.languages.parsed.parts import Part, Parts, parts_of
from orbit.languages.parsed.splicing import indented, words_of
from orbit.languages.symbols import LONG_DOC

_SIMILAR = 0.6
"""The share of its text that a statement must keep to count as a new version of an old one."""


@dataclass(frozen=True)
class Slots:
    """The text that fills go into, and where."""

    path: str
    language: Language
    text: str
    parts: Parts
    holes: Mapping[Part, HoleId]
    absent: Sequence[HoleId]
    """The holes for names that the text lacks."""

    def owner_of(self, name: str) -> str:
        """Return the label of the part in which a new member of this name belongs; else nothing."""
        owner = name.rpartition(".")[0]
        holders = (x for x in self.parts.all if x.body and x.body.type in self.language.members)
        named = (x for x in holders if x.name == owner or (x.is_grouping and owner in words_of(x.name)))
        return next((x.label for x in named if owner), "")


def as_written(code: str, language: Language) -> tuple[str, bool]:
    """Return the code as it parses, and whether it had to be put into a class or an object for that."""
    forms = [code, *(wrapper % code.strip("\n") for wrapper in language.wrappers)]
    if any(x.type == "labeled_statement" for x in parse(language.grammar, code).children):
        forms.reverse()  # `name: value` is an entry of an object
    sound = next((form for form in forms if not parse(language.grammar, form).has_error), code)
    return sound, sound != code


class Harvester:
    def __init__(self, slots: Slots, code: str, is_wrapped: bool, around: Surroundings) -> None:
        self._slots, self._old, self._code = slots, slots.parts, code
        self._new = parts_of(slots.path, code)
        self._is_wrapped = is_wrapped
        self._asked = [part for part, hole in slots.holes.items() if hole in around.asked]
        self._deleted = around.deleted
        self._fills: dict[HoleId, Fill] = {}
        self._additions: dict[Support, set[str]] = {}
        """Each with the names that it defines."""
        self._taken: set[Part] = set()
        self._mends: list[str] = []

    def harvest(self) -> Harvest:
        old = {(x.name, x.module, x.member) for x in bindings(self._slots.text, self._slots.language)}
        for each in bindings(self._code, self._slots.language):
            if (each.name, each.module, each.member) not in old:
                self._additions[Support(each.code)] = {each.name}
        for part in self._new.top[0].children if self._is_wrapped else self._new.top:
            self._take(part, None)
        return Harvest(tuple(self._with_support()), (), tuple(self._mends))

    def _take(self, part: Part, holder: Part | None) -> None:
        """`holder` is the old version of what holds the part."""
        twin = self._twin(part, holder)
        hole = self._slots.holes.get(twin) if twin else None
        if (twin or part).is_test and not hole and not self._absent(part):
            if not (twin and _squeezed(self._old.code(twin)) == _squeezed(self._new.code(part))):
                self._mends.append(f"dropped the test code `{part.name}`, which is the user's to change")
            if not any(x.is_test for x in self._slots.holes):
                return
        if twin is None and not (part.children and any(map(self._twin, part.children))):
            self._add(part, holder)
            return
        self._taken.update(filter(None, [twin]))
        code = self._version(part, twin) if twin else ""
        if twin and hole and code:
            self._fills[hole] = Fill(hole, code)
        elif twin and code and not (twin.children or twin.is_test) and code != self._old.code(twin):
            self._mends.append(f"dropped the new `{part.name}`, since the interface fixes it")
        is_whole = bool(hole and code) and self._is_complete(part, twin)
        for child in part.children:
            if not is_whole or self._twin(child, twin):
                self._take(child, twin)

    def _twin(self, part: Part, holder: Part | None = None) -> Part | None:
        """Return the part of the file of which this is a version."""
        if part.kind == "statement" and not part.children:
            statements = [x for x in self._old.top if x.kind == "statement" and self._may_replace(x, part)]
            found = [x for x in statements if x.label == part.label or self._likeness(x, part) > _SIMILAR]
        elif holder:
            beside = (x for x in self._old.all if x.parent and x.parent.label == holder.label)
            found = [x for x in beside if (x.word, x.role) == (part.word, part.role)]
        else:
            found = [x for x in self._old.all if x.label == part.label] or self._members_like(part)
        if part.parent and part.kind != "statement":  # a module may repeat a type of the file
            found += (x for x in self._members_like(part) if x in self._asked and x not in found)
        # Of overloads, or of the blocks of one `impl`, the reply may have any.
        return (
            max(found, key=lambda x: self._rank(x, part), default=None)
            if found[1:]
            else next(iter(found), None)
        )

    def _rank(self, old: Part, new: Part) -> tuple[float, ...]:
        is_free = old not in self._taken
        return (
            is_free,
            old.node.type == new.node.type,
            old in self._asked or old.parent in self._asked,
            self._likeness(old, new),
        )

    def _members_like(self, part: Part) -> list[Part]:
        """Return what a member may stand for that is written alone, or under a shortened header."""
        members = [x for x in self._old.all if x.parent and x.word == part.word and x.role in (part.role, "")]
        holder = None if self._is_wrapped else part.parent
        if holder:
            members = [x for x in members if f".{x.name}".endswith(f".{part.name}")]
            members = [
                x for x in members if x.parent and (holder.is_grouping or x.parent.word == holder.word)
            ]
        is_clear = len(members) == 1 and (self._is_wrapped or holder is not None)
        return [x for x in members if x in self._asked or is_clear]

    def _may_replace(self, old: Part, new: Part) -> bool:
        """A statement has no name, so it is replaced only if it is asked for or the reply has the rest."""
        if old in self._taken or old.node.type != new.node.type:
            return False
        written = {_squeezed(text_of(x.node)) for x in self._new.top}
        if _squeezed(text_of(old.node)) in written:
            return _squeezed(text_of(old.node)) == _squeezed(text_of(new.node))
        return old in self._asked or all(
            x.key in self._new.by_key for x in self._old.top if x.kind != "statement"
        )

    def _likeness(self, old: Part, new: Part) -> float:
        before, after = (re.findall(r"\w+|\S", text_of(x.node))[:400] for x in (old, new))
        return SequenceMatcher(None, before, after).ratio()

    def _is_complete(self, part: Part, twin: Part | None) -> bool:
        return twin is not None and {x.word for x in twin.children} <= {x.word for x in part.children}

    def _version(self, part: Part, twin: Part) -> str:
        """Return the new code of a part. It is empty for a class of which only members change."""
        old, new, margin = self._old, self._new, self._old.margin(twin.lead)
        if twin.children:
            rest, was = (_frame(parts, x) for parts, x in ((new, part), (old, twin)))
            if not self._is_complete(part, twin):
                return self._reheaded(part, twin)
            if rest == was and twin not in self._asked:
                return ""
        comments, own = old.text(twin.lead, twin.start), new.text(part.lead, part.start)
        is_doc = own.startswith(("/**", "///", f"// {part.word} ")) or _squeezed(own) == _squeezed(comments)
        if own and is_doc and comments.count("\n") <= LONG_DOC:
            code = indented(new, part.lead, part, margin, self._slots.text)
        else:
            code = margin + comments + indented(new, part.start, part, margin, self._slots.text).lstrip()
        code = self._exported_as(twin, part, code)
        lines, before = ([line.rstrip() for line in text.split("\n")] for text in (code, old.code(twin)))
        return old.code(twin) if lines == before else code

    def _exported_as(self, twin: Part, part: Part, code: str) -> str:
        """Put back an `export` that the reply leaves out, and neither deletes nor makes in another way."""
        inner, language = twin.node.child_by_field_name("declaration"), self._slots.language
        if not inner or part.node.type == twin.node.type:
            return code
        words = self._old.text(twin.node.start_byte, inner.start_byte)
        name = "default" if "default" in words.split() else twin.name
        if f"exports.{name}" in self._deleted or name in language.exported(
            parse(language.grammar, self._code)
        ):
            return code
        opening = re.escape(re.split(r"[{\n]", text_of(part.node))[0])
        self._mends.append(f"restored the `{words.strip()}` of `{twin.name}`")
        return re.sub(rf"(?m)^( *)(?={opening})", lambda found: found[1] + words, code, count=1)

    def _reheaded(self, part: Part, twin: Part) -> str:
        """Return the old class under the reply's header, if that says more than the old one."""
        if not (part.body and twin.body):
            return ""
        old, header = self._old, self._new.text(part.start, part.body.start_byte)
        if words_of(header) <= words_of(old.text(twin.start, twin.body.start_byte)):
            return old.code(twin) * (twin in self._asked)
        comments, body = old.text(twin.lead, twin.start), old.text(twin.body.start_byte, twin.end)
        return self._exported_as(twin, part, old.margin(twin.lead) + comments + header + body)

    def _absent(self, part: Part) -> HoleId | None:
        return next(
            (x for x in self._slots.absent if f".{x.name}".endswith(f".{part.name.removeprefix('$.')}")), None
        )

    def _add(self, part: Part, holder: Part | None) -> None:
        slots, hole = self._slots, self._absent(part)
        if part.is_test and not hole:
            return
        if self._is_wrapped and not holder:
            holder = next((x.parent for x in self._asked if x.parent), None)
        if hole and not holder:
            holder = self._old.by_key.get((slots.owner_of(hole.name), 0))
        margin = ""
        if holder:
            inner = holder.children[0].lead if holder.children else holder.lead
            margin = self._old.margin(inner) + "    " * (not holder.children)
        code = indented(self._new, part.lead, part, margin, slots.text)
        code += ";" * (bool(holder) and part.kind == "variable" and self._new.source[part.end :][:1] == b";")
        if hole:
            self._fills[hole] = Fill(hole, code)
        elif any(map(self._absent, part.children)):  # a new block for a member that was asked for
            for hole in filter(None, map(self._absent, part.children)):
                self._fills[hole] = Fill(hole, code)
        else:
            self._additions[Support(code, holder.label if holder else "")] = {
                part.word,
                *(x.word for x in part.children),
            }

    def _with_support(self) -> Iterator[Fill]:
        """Give each changed fill the additions that it uses. The rest are a fill of their own."""
        old = {hole: self._old.code(part) for part, hole in self._slots.holes.items()}
        left = dict(self._additions)
        for fill in self._fills.values():
            words, used = words_of(fill.code) if fill.code != old.get(fill.hole) else set(), set[Support]()
            while more := {x for x, names in self._additions.items() if x not in used and names & words}:
                used |= more
                words.update(*(words_of(x.code) for x in more))
            left = {x: names for x, names in left.items() if x not in used}
            yield replace(fill, support=tuple(x for x in self._additions if x in used))
        if left:
            words = words_of(" ".join(x.code for x in left))
            needed = (x for x, names in self._additions.items() if x in left or names & words)
            yield Fill(HoleId(self._slots.path, ADDITIONS), "", tuple(needed))


def _frame(parts: Parts, part: Part) -> str:
    """Return what a part has besides its members."""
    return re.sub(r"[\s,;]", "", "".join(parts.text(*gap) for gap in parts.gaps(part)))


def _squeezed(text: str) -> str:
    return "".join(text.split())
