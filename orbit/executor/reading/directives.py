"""A reply's lines that are no code: `NEED`, `DELETE` and `# ... unchanged`.

The first two count outside the code, and as comments of their own in it.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from orbit.executor.excerpts import UNCHANGED
from orbit.executor.mends.base import Target
from orbit.executor.reading.blocks import without_thinking
from orbit.languages.base import ADDITIONS, WHOLE, Fill, Fills, Harvest, HoleId
from orbit.languages.structure import is_prose
from orbit.safety.keeping import LINES, defined

_DIRECTIVE = (
    r"^[ \t]*(?:(?P<comment>\#+|//+|--|;|/\*|<!--)[ ]*|[-*][ ])?[*`]*%s:?[ ]+(?P<names>\S.{0,300}?)"
    r"[*`.;]*[ ]*(?:\*/|-->)?[ ]*(?:\n|\Z)"
)
_NEED, _DELETE = (re.compile(_DIRECTIVE % word, re.MULTILINE) for word in ("NEED", "DELETE"))
_NEEDED = re.compile(r"[\w$#@./:-]{1,200}")
_NAME = re.compile(r"@?[\w$#.]+")

LONG = 30
"""A definition of more lines may be given in part."""

_MARK = re.compile(rf"\s*(#|//) *{re.escape(UNCHANGED)}\b.*")


def split_needs(text: str, old: str = "") -> tuple[str, tuple[str, ...]]:
    """Return the reply without its `NEED` lines, and the names that they give. `old` is the file's text."""
    if "NEED" not in text:
        return text, ()
    own, answer, found = {line.strip() for line in old.split("\n")}, without_thinking(text), list[str]()

    def take(line: re.Match[str]) -> str:
        names = [
            x.strip("`'\" \r").removesuffix("()") for x in re.split(r" [-(#]", line["names"])[0].split(",")
        ]
        if line[0].strip() in own or not all(map(_NEEDED.fullmatch, names)):
            return line[0]
        found.extend(names if line[0].strip() in answer else ())
        return ""

    return _NEED.sub(take, text), tuple(dict.fromkeys(found))


def split_deletions(text: str, target: Target) -> tuple[str, tuple[str, ...]]:
    """Returns the reply without those lines, and the qualified names that they give."""
    if "DELETE" not in text:
        return text, ()
    path, old = target.document.path, target.skeleton
    known = {*defined(path, old), LINES} if target.document.change else set()
    own, answer = {line.strip() for line in old.split("\n")}, without_thinking(text)
    found: list[str] = []

    def take(line: re.Match[str]) -> str:
        is_title = is_prose(path) and line["comment"] not in (None, "<!--")
        if line[0].strip() in own or is_title:
            return line[0]
        given = _given(line["names"], known)
        names = [name for each in given for name in _resolved(each, known)] if known else []
        found.extend(names if line[0].strip() in answer else ())
        at_edge = not text[: line.start()].strip() or not text[line.end() :].strip()
        is_directive = all(map(_NAME.fullmatch, given)) and (line["comment"] or at_edge)
        return "" if names or is_directive else line[0]

    return _DELETE.sub(take, text), tuple(dict.fromkeys(found))


def _given(words: str, known: Collection[str]) -> list[str]:
    whole = words.strip("`'\"# ")
    if whole in known:  # the title of a section
        return [whole]
    return [x.strip("`'\" ").removesuffix("()").replace("::", ".") for x in words.split(",")]


def _resolved(name: str, known: Collection[str]) -> Iterator[str]:
    """Yields the qualified name. A member's own will do where only one class has it."""
    members = [other for other in known if other.endswith(f".{name}")]
    if name in known or re.fullmatch(r"exports\.[\w$]+", name):
        yield name
    elif re.fullmatch(r"@[\w.]+(\(.*\))?", name):
        yield "@" + name[1:].partition("(")[0].rpartition(".")[2]
    elif len(members) == 1:
        yield members[0]


def with_deletions(harvest: Harvest, names: tuple[str, ...], target: Target) -> Harvest:
    """Returns the harvest with the names on its fills. A reply of nothing else changes the old code."""
    originals, asked = target.document.originals, [hole.id for hole in target.asked]
    fills = {fill.hole: fill for fill in harvest.fills}
    names = tuple(name for name in names if not _still_wants(harvest.fills, name, originals))
    going = [hole for hole in asked if hole.name in names and hole in originals]
    # What the reply defines in their place is the same code under a new name.
    added = fills.pop(HoleId(target.document.path, ADDITIONS), None) if going else None
    for index, hole in enumerate(going):
        fills[hole] = Fill(
            hole, originals[hole].code, added.support if added and not index else (), (hole.name,)
        )
    others = [name for name in names if all(name != hole.name for hole in going)]
    if fills.keys().isdisjoint(asked) and not harvest.problems and asked[0] in originals:
        fills[asked[0]] = originals[asked[0]]
    for hole in (hole for hole in asked if hole in fills):
        scoped = [hole.name + x if x.startswith("@") and hole.name != WHOLE else x for x in others]
        fills[hole] = replace(fills[hole], deletes=(*fills[hole].deletes, *scoped))
    problems = [x for x in harvest.problems if x.hole not in going]
    return replace(harvest, fills=tuple(fills.values()), problems=tuple(problems))


def _still_wants(fills: Collection[Fill], name: str, originals: Fills) -> bool:
    """Whether the reply rewrites the definition, or repeats and uses it, and so means no deletion."""
    own = [fill for fill in fills if fill.hole.name == name]
    is_defined = own or any(x.hole.name == WHOLE and name in defined(x.hole.path, x.code) for x in fills)
    changed = "\n".join(fill.code for fill in fills if fill != originals.get(fill.hole))
    uses = len(re.findall(rf"(?<![\w$]){re.escape(name)}(?![\w$])", changed))
    return any(x != originals.get(x.hole) for x in own) or (bool(is_defined) and uses > (not own))


class Ambiguous(Exception):
    """The lines around a mark do not say what it stands for. The message is for the model."""


def written_out(reply: str, shown: Sequence[str]) -> str:
    """Replace each mark with the lines between its neighbours in one of the `shown` definitions."""
    lines, olds = reply.split("\n"), [text.rstrip("\n").split("\n") for text in shown]
    if not olds or UNCHANGED not in reply:
        return reply
    done: list[str] = []
    for at, line in enumerate(lines):
        if not _MARK.fullmatch(line):
            done.append(line)
            continue
        below = list(takewhile(lambda x: not _MARK.fullmatch(x), lines[at + 1 :]))
        fits = [fit for old in olds for fit in _fits(old, _code(done)[::-1], _code(below))]
        best = {gap for score, gap in fits if score == max(fits)[0]}
        if len(best) != 1:
            raise Ambiguous(
                f"It is not clear what `{line.strip()}` stands for. "
                "Copy three unchanged lines exactly, both above and below each such comment."
            )
        done += best.pop()
    return "\n".join(done)


def _code(lines: Sequence[str]) -> list[str]:
    return [line.rstrip() for line in lines if line.strip()]


def _fits(old: list[str], above: list[str], below: list[str]) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Yield each run of old lines that could be meant, with how many lines around it agree."""
    places = [n for n, line in enumerate(old) if line.strip()]
    code = _code(old)
    starts = [_agreeing(above, code[n::-1]) if above[:1] == [line] else 0 for n, line in enumerate(code)]
    ends = [_agreeing(below, code[n:]) if below[:1] == [line] else 0 for n, line in enumerate(code)]
    depth = len(code[0]) - len(code[0].lstrip())
    is_last = not below or len(below[0]) - len(below[0].lstrip()) <= depth
    for start in (n for n, score in enumerate(starts) if score and score == max(starts)):
        later = [(score, places[n]) for n, score in enumerate(ends) if score and n > start]
        for score, end in later or [(0, len(old))] * is_last:
            yield starts[start] + score, tuple(old[places[start] + 1 : end])


def _agreeing(ours: Sequence[str], theirs: Sequence[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(ours, theirs, strict=False)))
