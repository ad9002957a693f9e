"""A reply's version of some code, written with the old text of all that it does not change.

A reply that copies the rest faithfully is taken at its word, comments and all. One that restyles what it
copies, or loses comments, counts only for what it means.
"""

import ast
import io
import re
import tokenize
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise, takewhile
from typing import NamedTuple

from orbit.languages.python.newer import tokenizable, unparse
from orbit.languages.python.source import (
    Definition,
    Function,
    Unparsable,
    is_text,
    margin,
    parse,
    read,
    split_lines,
)

_SETTINGS = (
    "{}",
    "{} pass",
    "if 0: pass\n{}",
    "if 0: pass\n{} pass",
    "try: pass\n{}",
    "try: pass\n{} pass",
    "{}\nfinally: pass",
    "{} pass\nfinally: pass",
    "{}\ndef _(): pass",
    "{}\n case _: pass",
    "match 0:\n {}",
    "match 0:\n {} pass",
)
"""Around any one logical line, one of these makes a program."""
_SIMPLE_STRING = re.compile(r"""([A-Za-z]*)(["'])([^"']*)\2""")
_STRING = re.compile(r"""[A-Za-z]*["']""")

_ALIKE = 0.4
"""The share of words that two lines have in common if one is the other, changed."""
_MOST_COMPARED = 2500
_BRACKETS = {"(", ")"}


class Style(NamedTuple):
    unit: str = "    "
    """One level of indentation."""
    quote: str = ""
    """Empty if the file has no clear habit."""


class Word(NamedTuple):
    before: str
    """The space, line breaks and comments since the last word. A trailing comma counts as space."""
    text: str

    @property
    def is_string(self) -> bool:
        return bool(_STRING.match(self.text))

    @property
    def quote(self) -> str:
        """Of a string that could as well have the other."""
        found = _SIMPLE_STRING.fullmatch(self.text)
        return found[2] if found else ""

    @property
    def key(self) -> str:
        return meaning(self.text) if self.is_string else self.text

    def quoted(self, quote: str) -> "Word":
        found = _SIMPLE_STRING.fullmatch(self.text) if quote else None
        return Word(self.before, found[1] + quote + found[3] + quote) if found else self


@dataclass(frozen=True, eq=False)
class Line:
    gap: tuple[str, ...]
    """The blank lines and comments above it."""
    indent: str
    depth: int
    words: tuple[Word, ...]
    """Empty for the line that only carries the closing comments."""
    trailer: str
    """From its last word to its end."""
    is_docstring: bool = False

    @cached_property
    def code(self) -> str:
        return "".join(word.before + word.text for word in self.words)

    @cached_property
    def key(self) -> str:
        if self.is_docstring:
            return " ".join(str(ast.literal_eval(self.code)).split()) + "\0"
        return meaning(self.code)

    @property
    def spelling(self) -> list[str]:
        return [line.strip() for line in self.code.split("\n")]

    @property
    def defines(self) -> str:
        texts = [word.text for word in self.words[:3] if word.text != "async"]
        return texts[1] if texts[:1] in (["def"], ["class"]) else ""

    @property
    def is_decorator(self) -> bool:
        return self.code.startswith("@")

    @property
    def notes_above(self) -> list[str]:
        return [line.strip() for line in self.gap if line.strip()]

    @property
    def notes_within(self) -> list[str]:
        space = "".join(word.before for word in self.words) + self.trailer
        return [note.strip() for note in re.findall(r"#.*", space)]

    def text(self) -> str:
        return "".join(self.gap) + self.indent + self.code + self.trailer

    def moved(self, indent: str, unit: str = "") -> "Line":
        """At another indentation. With a `unit`, that stands for each four spaces of a hanging indent."""
        if indent == self.indent and not unit:
            return self
        hanging = unit and re.match(r".*[(\[{]\s*(#.*)?\n", self.code)

        def move(space: str, convert: bool) -> str:
            rest = space.removeprefix(self.indent)
            if not space.startswith(self.indent):
                return space
            return indent + (rest.replace("    ", unit) if convert else rest)

        def before(word: Word) -> str:
            return re.sub(r"(?<=\n)[ \t]*(?![\s])", lambda found: move(found[0], bool(hanging)), word.before)

        gap = (move(margin(x), bool(unit)) + x.lstrip(" \t") if x.strip() else x for x in self.gap)
        words = tuple(Word(before(word), word.text) for word in self.words)
        return replace(self, gap=tuple(gap), indent=indent, words=words)


@lru_cache(maxsize=4096)
def meaning(code: str) -> str:
    """Equal for two logical lines that differ only in quotes, brackets, wrapping and comments."""
    for setting in _SETTINGS:
        with suppress(Unparsable):
            tree = parse(setting.replace("{}", code) + "\n")
            # Without its setting, `try:` would mean the same as `finally:`.
            return setting + ast.dump(tree).replace(", kind='u'", "")
    return code


def lines_of(code: str) -> list[Line]:
    """Of code that parses and starts at the left margin. Their texts, joined, are that code."""
    found: list[Line] = []
    words: list[Word] = []
    depth = done = 0
    lead = ""
    for kind, first, last in _tokens(code):
        if kind in (tokenize.INDENT, tokenize.DEDENT):
            depth += 1 if kind == tokenize.INDENT else -1
        elif kind == tokenize.NEWLINE and words:
            indent = lead.rpartition("\n")[2]
            gap = tuple(split_lines(lead[: len(lead) - len(indent)]))
            line = Line(gap, indent, depth, tuple(words), code[done:last])
            found.append(replace(line, is_docstring=_is_docstring(line, found)))
            words, done = [], last
        elif kind not in (tokenize.COMMENT, tokenize.NL, tokenize.NEWLINE, tokenize.ENDMARKER):
            before, text, done = code[done:first], code[first:last], last
            if not words:
                lead, before = before, ""
            elif text in (")", "]", "}") and words[-1].text == ",":
                before = "".join(words.pop()) + before
            words.append(Word(before, text))
    return [*found, Line(tuple(split_lines(code[done:])), "", 0, (), "")]


def _is_docstring(line: Line, above: list[Line]) -> bool:
    opens = bool(above) and bool(above[-1].defines) and line.depth > above[-1].depth
    return opens and len(line.words) == 1 and bool(re.match(r"""[rRuU]?["']""", line.code))


def _tokens(code: str) -> Iterator[tuple[int, int, int]]:
    """The kind and both offsets of each. An f-string is one token, as it was before Python 3.12."""
    starts = [0, *accumulate(map(len, split_lines(code)))]
    for token in tokenize.generate_tokens(io.StringIO(tokenizable(code)).readline):
        first, last = (starts[min(row, len(starts)) - 1] + column for row, column in (token.start, token.end))
        yield token.type, first, last


def kept(old: str, new: str, style: Style, place: str = "") -> str:
    """Both stand at the left margin, and belong at the indentation `place`. `old` is empty for new code."""
    if new == old:
        return old
    before = lines_of(old)
    text = _Merger(before, completed(before, lines_of(_unfolded(new, old, style))), style, place).text()
    return old if _program(text) == _program(old) else text


def _unfolded(new: str, old: str, style: Style) -> str:
    """A function on one line has no room for the docstring that it had."""
    source, was = read(new), read(old).tree.body
    node = source.tree.body[0]
    documented = bool(was) and isinstance(was[0], Function) and is_text(was[0].body[0])
    if not (documented and isinstance(node, Function)) or source.stands_alone(node.body[0]):
        return new
    body = (f"{style.unit}{source.segment(child)}\n" for child in node.body)
    return "".join([source.header(node), "\n", *body])


def _program(code: str) -> str:
    tree = parse(code)
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant):
            node.kind = None
        elif isinstance(node, Definition) and is_text(node.body[0]):
            node.body[0] = ast.Expr(ast.Constant((ast.get_docstring(node) or "").strip()))
    return ast.dump(tree)


def _step(lines: list[Line]) -> str:
    return next((line.indent for line in lines if line.depth == 1), "")


def _notes(lines: Iterable[Line]) -> Counter[str]:
    return Counter(note for line in lines for note in (*line.notes_above, *line.notes_within))


def _quotes(lines: Iterable[Line]) -> set[str]:
    return {word.quote for line in lines for word in line.words} - {""}


class _Merger:
    def __init__(self, old: list[Line], new: list[Line], style: Style, place: str) -> None:
        self._old, self._new, self._style, self._place = old, new, style, place
        self._unit = _step(old) or style.unit
        self._pairs = paired(old, new, place)
        self._same = {b for b, a in self._pairs.items() if is_same(a, b, place) or _lost_only_types(a, b)}
        self._above = {below: above for lines in (old, new) for above, below in pairwise(lines)}
        self._lost, self._fresh = _notes(old) - _notes(new), _notes(new) - _notes(old)
        self._keeps_notes = bool(_notes(old) & _notes(new))
        self._spellings = [line.spelling for line in old]

    def text(self) -> str:
        indents, parts = [""], []
        for line in self._new:
            if line.depth == len(indents):
                indents.append(self._block_indent(line, indents[-1]))
            del indents[line.depth + 1 :]
            parts.append(self._written(line, indents[-1]).text())
        return "".join(parts)

    @cached_property
    def _careless(self) -> bool:
        spaced = [any(not text.strip() for x in lines for text in x.gap) for lines in (self._old, self._new)]
        blanks_went = spaced == [True, False] and any(
            self._follows(b) and a.gap and not b.gap for b, a in self._pairs.items()
        )
        return blanks_went or self._has_other_quotes() or any(map(self._is_restyled, self._pairs))

    def _has_other_quotes(self) -> bool:
        """The reply has one habit, and the file and the old code have the other."""
        own = {self._style.quote}
        if not self._style.quote or not _quotes(self._new) or _quotes(self._new) & own:
            return False
        if len(self._old) == 1:
            return True
        strings = {word.key for line in self._old for word in line.words if word.quote}
        restated = any(word.quote and word.key in strings for line in self._new for word in line.words)
        return restated and _quotes(self._old) == own

    def _is_restyled(self, new: Line) -> bool:
        old, same = self._pairs[new], new in self._same
        if same and not new.is_docstring and new.spelling not in self._spellings:
            return True
        places = ((old.notes_above, new.notes_above), (old.notes_within, new.notes_within))
        dropped = any(self._lost.keys() & was and not self._fresh.keys() & now for was, now in places)
        # Who keeps the other comments has a reason to drop the one on a line that changes.
        return dropped and (same or not self._keeps_notes)

    def _follows(self, new: Line) -> bool:
        """Whether the line above it is the one that was above it."""
        above = self._above.get(new)
        return above in self._pairs and self._pairs[above] is self._above.get(self._pairs[new])

    def _skips(self, new: Line) -> bool:
        """Whether the line that was above it is gone, so that a comment there may stand in for it."""
        above = self._above.get(self._pairs[new])
        return above is not None and all(self._pairs[line] is not above for line in self._same)

    def _block_indent(self, first: Line, outer: str) -> str:
        old = self._pairs.get(first)
        if old and old.depth == first.depth and old.indent.startswith(outer) and old.indent != outer:
            return old.indent
        if _step(self._new) == self._unit:
            return outer + (first.indent.removeprefix(self._above[first].indent) or self._unit)
        return outer + self._unit

    def _written(self, line: Line, indent: str) -> Line:
        converts = _step(self._new) == "    " != self._unit
        new = line.moved(indent, self._unit if converts else "")
        old = self._pairs[line].moved(indent) if line in self._pairs else None
        if old and line in self._same:
            own_notes = not self._careless and new.notes_within != old.notes_within
            other = not (self._careless or line.is_docstring) and new.spelling != old.spelling
            written = new if own_notes or other else old
        elif line.is_docstring:
            written = with_margin(new, old if old and old.is_docstring else None, self._place)
        elif not self._careless or self._fresh.keys() & new.notes_within:
            written = new
        else:
            written = reworded(old, new, self._style.quote) if old else requoted(new, self._style.quote)
        return replace(written, gap=self._gap(line, old, new) if old else new.gap)

    def _gap(self, line: Line, old: Line, new: Line) -> tuple[str, ...]:
        follows, same = self._follows(line), line in self._same
        if follows and old.notes_above == new.notes_above:
            untouched = same and self._above[line] in self._same
            return old.gap if untouched or self._careless or len(old.gap) == len(new.gap) else new.gap
        if not self._careless or ((not same or self._skips(line)) and self._fresh.keys() & new.notes_above):
            return new.gap
        above = self._above.get(line)
        if above and above not in self._pairs and above.depth >= line.depth and not (above.gap or new.gap):
            return old.gap  # what was put in above it joins the paragraph before
        inserted = (x for x in self._new if x not in self._pairs)
        if _notes(inserted).keys() & old.notes_above or not (follows or old.notes_above):
            return tuple(text for text in new.gap if text.strip() not in self._fresh)
        opens_block = line in self._above and self._above[line].depth < line.depth and not follows
        return tuple(text for text in old.gap if text.strip() or not opens_block)


def _lost_only_types(old: Line, new: Line) -> bool:
    """Whether a signature is the old one without its annotations."""
    if not new.defines or new.defines != old.defines or not old.code.endswith(":"):
        return False
    node = parse(f"{old.code} pass\n").body[0]
    if not isinstance(node, Function):
        return False
    node.returns = None
    for argument in (child for child in ast.walk(node) if isinstance(child, ast.arg)):
        argument.annotation = None
    return meaning(unparse(node).rpartition("\n")[0]) == new.key


def paired(old: Sequence[Line], new: Sequence[Line], place: str) -> dict[Line, Line]:
    """By new line. `place` is the indentation at which the code stands in its file."""
    matcher = SequenceMatcher(None, [x.key for x in old], [x.key for x in new], autojunk=False)
    runs = [(tag, old[i:j], new[k:m]) for tag, i, j, k, m in matcher.get_opcodes()]
    pairs = {b: a for tag, olds, news in runs if tag == "equal" for a, b in zip(olds, news, strict=True)}
    taken = set(pairs.values())
    free = [line for line in old if line not in taken]
    for line in (line for line in new if line not in pairs):
        if moved := next((other for other in free if is_same(other, line, place)), None):
            pairs[line] = moved
            free.remove(moved)
    for _, olds, news in runs:
        pairs |= _changed([x for x in olds if x in free], [x for x in news if x not in pairs])
    return pairs


def is_same(old: Line, new: Line, place: str) -> bool:
    """A method that is copied to the left margin line by line takes its long strings along."""
    if old.key == new.key:
        return True
    return bool(place) and "\n" in old.code and meaning(old.code.replace(f"\n{place}", "\n")) == new.key


def _changed(old: list[Line], new: list[Line]) -> dict[Line, Line]:
    if len(old) == len(new):
        return dict(zip(new, old, strict=True))
    if not (old and new):
        return {}
    if len(old) * len(new) > _MOST_COMPARED:
        return {new[0]: old[0]}
    score, i, k = max((_likeness(a, b), -i, -k) for i, a in enumerate(old) for k, b in enumerate(new))
    if score < _ALIKE:
        return {new[0]: old[0]}
    return {new[-k]: old[-i], **_changed(old[:-i], new[:-k]), **_changed(old[1 - i :], new[1 - k :])}


def _likeness(old: Line, new: Line) -> float:
    return SequenceMatcher(None, [x.key for x in old.words], [x.key for x in new.words]).quick_ratio()


def completed(old: Sequence[Line], new: Sequence[Line]) -> list[Line]:
    """Returns the reply with the decorators and docstrings that it dropped.

    A docstring may be cut to its summary by a reply that changes no code.
    """
    same_code = [x.key for x in old if not x.is_docstring] == [x.key for x in new if not x.is_docstring]
    headers = _headers(old)
    lines = list(new)
    for key, index in reversed(_headers(new).items()):
        if (at := headers.get(key)) is None:
            continue
        header, below, docstring = new[index], new[index + 1], old[at + 1]
        if docstring.is_docstring and below.depth > header.depth:
            restored = replace(docstring.moved(below.indent), depth=below.depth)
            if not below.is_docstring:
                lines.insert(index + 1, restored)
            elif _is_summary(below, docstring) and not same_code:
                lines[index + 1] = restored
        decorators = [*takewhile(lambda line: line.is_decorator, reversed(old[:at]))][::-1]
        if not (index and new[index - 1].is_decorator):
            kept = [x for x in decorators if _still_applies(x, header)]
            group = [replace(line.moved(header.indent), depth=header.depth) for line in kept]
            if group:
                lines[index : index + 1] = [
                    replace(group[0], gap=header.gap),
                    *group[1:],
                    replace(header, gap=()),
                ]
    return lines


def _is_summary(new: Line, old: Line) -> bool:
    """Whether a docstring was cut down to its first paragraph, as models do to copy less."""
    first = re.split(r"\n\s*\n", ast.literal_eval(old.code).strip())[0]
    return bool(ast.literal_eval(new.code).split() == first.split())


def _still_applies(decorator: Line, header: Line) -> bool:
    name = decorator.code.partition("(")[0].rpartition(".")[2].lstrip("@")
    takes_self = any(word.text == "self" for word in header.words[3:5])
    return name not in ("staticmethod", "classmethod") or not takes_self


def _headers(lines: Sequence[Line]) -> dict[tuple[str, int], int]:
    """The index of each definition, by its qualified name and how many of that name precede it."""
    found: dict[tuple[str, int], int] = {}
    scope: list[Line] = []
    for index, line in enumerate(lines):
        scope = [outer for outer in scope if outer.depth < line.depth]
        if line.defines:
            scope.append(line)
            name = ".".join(outer.defines for outer in scope)
            found[name, sum(other == name for other, _ in found)] = index
    return found


def reworded(old: Line, new: Line, quote: str) -> Line:
    """What `new` says, in the wrapping and quotes of `old` and with its comments. Both have one indent."""
    trailer = new.trailer if "#" in new.trailer else old.trailer
    for own_brackets in (True, False):
        line = replace(new, words=tuple(_words(old, new, quote, own_brackets)), trailer=trailer)
        if line.words and not line.words[0].before and _is_sound(line, new):
            return line
    return replace(requoted(new, quote), trailer=trailer)


def requoted(line: Line, quote: str) -> Line:
    return replace(line, words=tuple(word.quoted(quote) for word in line.words))


def with_margin(docstring: Line, old: Line | None, place: str) -> Line:
    """A docstring whose later lines stayed behind when its first one was moved, brought along."""
    have, wanted = _margin(docstring), place + docstring.indent
    if have is None or have.startswith(wanted) or (old and _margin(old) == have):
        return docstring
    text = re.sub(rf"\n{have}(?![ \t]*\n)", f"\n{wanted}", docstring.code)
    return replace(docstring, words=(Word("", text),))


def _margin(docstring: Line) -> str | None:
    return min((margin(x) for x in docstring.code.split("\n")[1:] if x.strip()), key=len, default=None)


def _is_sound(line: Line, new: Line) -> bool:
    """Outside brackets, a line break that was carried over would end the statement."""
    depth = 0
    for word in line.words:
        if not depth and re.search(r"(?<!\\)\n", word.before):
            return False
        depth += (word.text in ("(", "[", "{")) - (word.text in (")", "]", "}"))
    return line.key == new.key


def _words(old: Line, new: Line, quote: str, own_brackets: bool) -> Iterator[Word]:
    """With `own_brackets`, parentheses that only one side has are taken to be there for wrapping."""
    matcher = SequenceMatcher(None, [x.key for x in old.words], [x.key for x in new.words], autojunk=False)
    in_step = True
    for tag, i, j, k, m in matcher.get_opcodes():
        gone, come = old.words[i:j], [word.quoted(quote) for word in new.words[k:m]]
        if tag == "equal":
            keeps_space = in_step or "\n" in gone[0].before
            yield gone[0] if keeps_space else Word(come[0].before, gone[0].text)
            yield from gone[1:]
        elif own_brackets and all(word.text in _BRACKETS for word in (*gone, *come)):
            yield from gone
            continue
        elif gone and come and "\n" in gone[0].before:
            yield from (Word(gone[0].before, come[0].text), *come[1:])
        else:
            yield from come
        in_step = tag == "equal"
