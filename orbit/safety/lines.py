"""Compares two texts line by line: which code is gone, and which comments stand where it was."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence, Set
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from itertools import islice, pairwise, takewhile

from orbit.core.text import opened_brackets
from orbit.languages.python.source import line_ending, margin, normalised, raw_lines, split_lines
from orbit.languages.structure import FILLER, comments, has_ellipsis, is_prose

_TOKEN = re.compile(r"""\w+(?:\.\d+)?|[^\w\s()\[\]{},;"'`\\]""")
_WORD = re.compile(r"\w")
_DOTS = re.compile(r"^\W*(?:\.\.\.|\u2026)|(?:\.\.\.|\u2026)\W*$")
_ASSIGNS = re.compile(r"\s*\w+ *:?=[^=]")
_SETS = re.compile(r"""\s*((?:const |let |var )?["']?\w[\w.-]*["']?) *(?:[:=]|[<>~]=)""")
"""A variable, an attribute, a key or a requirement, which a line gives its value."""
_LEAVES = {"return", "raise", "throw"}
_BRANCHES = {"if", "elif", "else", "case", "except", "catch"}
_FEEDS = {"for", "while", "with", "const", "let", "var"}
_LITERAL = re.compile(r"""'[^']*'|"[^"]*"|\b\d+(?:\.\d+)?""")
_EXACT_LINES = 2000
"""Beyond this, lines are matched in difflib's faster and rougher way."""
_MOST_COMPARED = 10_000
_LOOK_AHEAD = 50
_COMMENTARY = 3
"""So many new comments that each head new code are a commentary on it, and stand in for nothing."""


@dataclass(frozen=True, eq=False)
class Line:
    number: int
    text: str
    tokens: tuple[str, ...]
    """Its code, without the brackets, quotes and commas that a formatter may change."""
    note: str
    """Its comment, or whatever else on it may stand in for code."""

    @cached_property
    def words(self) -> set[str]:
        return set(filter(_WORD.match, self.tokens))

    @cached_property
    def depth(self) -> int:
        return len(margin(self.text))


@dataclass(frozen=True)
class Gap:
    """A new comment, and the old lines of code that it stands in for."""

    comment: Line
    lost: tuple[Line, ...]
    may_explain: bool = False
    """New code starts right below the comment, and there is no less of it than has gone."""

    @property
    def is_abridged(self) -> bool:
        """Whether the comment starts or ends with an ellipsis, which no explanation needs."""
        return bool(_DOTS.search(self.comment.note))


@dataclass(frozen=True)
class _Hunk:
    """A stretch in which the code differs."""

    old: list[Line]
    """Without the lines that are elsewhere now, or only rewrapped."""
    added: list[Line]
    new_lines: range
    """The indexes of its new lines, comments included, from the last one that is unchanged."""


def removed_lines(path: str, before: str, after: str) -> list[int]:
    """Returns the numbers of the lines of code in `before` that `after` has in no form."""
    return [line.number for hunk in _hunks(path, before, after) for line in _unpaired(hunk.old, hunk.added)]


def gaps(path: str, before: str, after: str) -> Iterator[Gap]:
    """Yields each place where code is gone, and a new comment is there with no code that takes over."""
    old, new = lines_of(path, before), lines_of(path, after)
    fresh = Counter(line.note for line in new if line.note) - Counter(line.note for line in old)
    hunks = list(_hunks(path, before, after)) if fresh else []
    added = {line for hunk in hunks for line in hunk.added}
    headings = {x for x, below in pairwise(new) if x.note in fresh and not x.tokens and below in added}
    placed = {new[index] for hunk in hunks for index in hunk.new_lines}
    for hunk in hunks:
        lines = [new[index] for index in hunk.new_lines if new[index] in added or new[index].note in fresh]
        sequel = _sequel(new, lines[-1]) if lines else []
        if sequel and sequel[-1].note in fresh and sequel[-1] not in placed:
            lines.append(sequel[-1])
        code = [*hunk.added, *(sequel if sequel and sequel[-1] in lines else ())]
        has_grown = sum(len(x.tokens) for x in hunk.added) >= sum(len(x.tokens) for x in hunk.old)
        explaining = headings if has_grown else set()
        if len(headings) >= _COMMENTARY:
            lines = [x for x in lines if x not in explaining or _DOTS.search(x.note)]
        for gap in _absorbed(old, hunk.old, lines, added, fresh):
            gap = _reachable(gap, hunk.added)
            if gap.lost and (gap.is_abridged or not (_is_replaced(gap, code) or _unwraps(gap, old, new))):
                # The rest of a block may look like new code, and so not be among the lost lines.
                header = min(reversed(gap.lost), key=lambda line: line.depth)
                body = _block(old, header) if header.depth == gap.comment.depth else []
                rest = (line for line in body if line.number > gap.lost[-1].number)
                yield Gap(gap.comment, (*gap.lost, *rest), gap.comment in explaining)


def _block(lines: list[Line], header: Line) -> list[Line]:
    """Returns the lines of code that are indented below a line."""
    code = (lines[index] for index in range(header.number, len(lines)) if lines[index].tokens)
    return list(takewhile(lambda line: line.depth > header.depth, code))


def _sequel(lines: list[Line], header: Line) -> list[Line]:
    """Returns a branch's body and the comment below it, if it has one.

    A new branch may have the body of an old one, and then its hunk ends short of that comment.
    """
    body = _block(lines, header) if header.tokens and header.tokens[0] in _BRANCHES else []
    below = (line for line in lines[body[-1].number :] if line.tokens or line.note) if body else ()
    return [line for comment in islice(below, 1) if not comment.tokens for line in (*body, comment)]


def _absorbed(
    file: list[Line], old: list[Line], new: list[Line], added: Set[Line], fresh: Container[str]
) -> Iterator[Gap]:
    """Walks down both sides of a hunk. A comment takes the old lines up to one with a new version.

    If that leaves it none, it takes the branch that a new one above it only resembles.
    """
    done, resembled = 0, None
    for index, line in enumerate(new):
        if line in added and done < len(old) and _is_version(old[done], line):
            if old[done].tokens[0] in _BRANCHES and not old[done].words <= line.words:
                resembled = old[done] if not resembled or line.depth <= resembled.depth else resembled
            done += 1
        if line.note not in fresh:
            continue
        below = new[index + 1 : index + _LOOK_AHEAD]
        if below and not below[0].tokens and not _DOTS.search(line.note) and _DOTS.search(below[0].note):
            continue  # of a comment's several lines, the one with the ellipsis counts
        following = (x for x in below if x in added and x.depth <= line.depth)
        places = (_place(x, old[done:], file) for x in following)
        stop = next((done + at for at in places if at is not None), len(old))
        # A comment beside code that has no old version is about that code.
        if stop > done and (_stands_alone(line) or line not in added or done or _DOTS.search(line.note)):
            yield Gap(line, tuple(old[done:stop]))
        elif resembled and not line.tokens and line.depth == resembled.depth:
            yield Gap(line, (resembled, *_block(file, resembled)))
        else:
            continue
        done, resembled = stop, None


def _place(line: Line, old: list[Line], file: list[Line]) -> int | None:
    """Returns the index of the one old line that this is a version of.

    One more of a series is no version, and nor is a block that only resembles an old one.
    """
    scores = {}
    for index, other in enumerate(old):
        is_alike = other.depth == line.depth and _is_version(other, line)
        if is_alike and (other.words <= line.words or not _block(file, other)):
            scores[index] = len(other.words & line.words) / len(other.words)
    most = max(scores.values(), default=0)
    best = [index for index, score in scores.items() if score == most]
    return best[0] if len(best) == 1 else None


def _reachable(gap: Gap, added: Sequence[Line]) -> Gap:
    """Returns the gap without a last `return` that new code follows, and without what only fed that."""
    own = [line for line in gap.lost if line.depth <= gap.comment.depth]
    below = [line for line in added if line.number > gap.comment.number and line.depth >= gap.comment.depth]
    if not (below and own and own[-1].tokens[0] in _LEAVES and own[-1].depth == gap.comment.depth):
        return gap
    rest = gap.lost[: gap.lost.index(own[-1])]
    used = {word for line in below for word in line.words} - _BRANCHES
    targets = {line.tokens[0] for line in rest}
    own_targets = {line.tokens[0] for line in own if _ASSIGNS.match(line.text)}

    def only_feeds(line: Line) -> bool:
        if line.tokens[0] in _BRANCHES:
            return used.isdisjoint(targets) and not line.words.isdisjoint(used | own_targets)
        return line.tokens[0] in _FEEDS | own[-1].words or bool(_ASSIGNS.match(line.text))

    stays = gap.is_abridged or any(line.words & _LEAVES for line in rest)
    return Gap(gap.comment, rest if stays or not all(map(only_feeds, own[:-1])) else ())


def _is_replaced(gap: Gap, added: Sequence[Line]) -> bool:
    """Whether the new lines use most of the old ones' tokens, and are not just one more case of a series."""
    old, new = ({x for line in lines for x in line.tokens} - {":", "."} for lines in (gap.lost, added))
    gone = {
        x: [y for y in _LITERAL.findall(x.text) if not new.issuperset(_TOKEN.findall(y))] for x in gap.lost
    }
    cases = [literal for line in gap.lost if line.tokens[0] in _BRANCHES for literal in gone[line]]
    if any(not literal[0].isdigit() for literal in cases) or 0 < len(cases) < sum(map(len, gone.values())):
        return False
    return all(len(part - new) * 3 <= len(part) for part in (old, set(filter(_WORD.match, old))))


def _unwraps(gap: Gap, old: list[Line], new: list[Line]) -> bool:
    """Whether the comment heads the body of the block whose first line is gone."""
    body = _block(old, gap.lost[0])[:1]
    heads = next((line for line in new[gap.comment.number :] if line.tokens), None)
    return bool(body and heads and body[0].tokens == heads.tokens and body[0] not in gap.lost)


def abridgements(path: str, known: str, text: str) -> Iterator[Line]:
    """Yields the comments, not in `known`, that trail off in an ellipsis where code was never written."""
    if is_prose(path) or not ("..." in text or "\u2026" in text):
        return
    blank = Line(0, "", (), "")
    lines = [blank, *lines_of(path, text), blank]
    for above, line, below in zip(lines, lines[1:], lines[2:], strict=False):
        if not _DOTS.search(line.note) or above.note or below.note or not _stands_alone(line):
            continue
        if line.note == "...":
            is_meant = has_ellipsis(path)
        else:
            has_code = below.tokens and margin(below.text) == margin(line.text)
            is_sentence = len(_DOTS.findall(line.note)) == 1 and not line.note.endswith((")", "]"))
            explains = has_code and is_sentence and _WORD.search(line.note)
            is_meant = line.note in known or bool(explains and not _replaces_code(path, known, text, line))
        if not is_meant:
            yield line


def _replaces_code(path: str, before: str, after: str, comment: Line) -> bool:
    """Whether a comment starts with an ellipsis, in a text that has lost or changed a line."""
    return bool(_DOTS.match(comment.note)) and any(hunk.old for hunk in _hunks(path, before, after))


def closed(before: str, after: str, found: Sequence[Gap]) -> str:
    """Returns `after` with the old lines in place of the comments, but for those inside a line."""
    old, new = ended_lines(before), ended_lines(after)
    for gap in (gap for gap in found if not (gap.comment.tokens and _stands_alone(gap.comment))):
        first, last = gap.lost[0].number - 1, gap.lost[-1].number
        depth = sum(map(opened_brackets, old[first:last]))
        while depth > 0 and last < len(old) and old[last].strip(" \t\r\n)]},;") == "":
            depth, last = depth + opened_brackets(old[last]), last + 1
        was, now = margin(old[first]), margin(gap.comment.text)
        shifts = all(line.startswith(was) for line in old[first:last] if line.strip())
        lines = (now + x.removeprefix(was) if shifts and x.strip() else x for x in old[first:last])
        own = new[gap.comment.number - 1]
        code = own.rpartition(gap.comment.note)[0].rstrip() + line_ending(own)
        new[gap.comment.number - 1] = (
            code + "".join(old[first:last]) if gap.comment.tokens else "".join(lines)
        )
    return "".join(new)


def ended_lines(text: str) -> list[str]:
    """Returns the lines with their own endings, and gives the last one the ending of the first."""
    lines = raw_lines(text)
    if lines and lines[-1][-1] not in "\r\n":
        lines[-1] += line_ending(lines[0]) or "\n"
    return lines


def _stands_alone(comment: Line) -> bool:
    """Whether it has its line, or a pair of brackets, to itself."""
    enclosed = rf"[{{(\[]\s*{re.escape(comment.note)}\s*[])}}]"
    return not comment.tokens or bool(re.search(enclosed, comment.text))


def _hunks(path: str, before: str, after: str) -> Iterator[_Hunk]:
    everything = lines_of(path, after)
    old, new = ([line for line in lines if line.tokens] for lines in (lines_of(path, before), everything))
    runs = list(differences([line.tokens for line in old], [line.tokens for line in new]))
    moved = Counter(line.tokens for _, _, k, m in runs for line in new[k:m])
    for i, j, k, m in runs:
        stream = _joined([token for line in new[k:m] for token in line.tokens])
        lost = []
        for line in old[i:j]:
            moved[line.tokens] -= 1
            if moved[line.tokens] < 0 and line.words and _joined(line.tokens) not in stream:
                lost.append(line)
        was = _joined([token for line in old[i:j] for token in line.tokens])
        added = [line for line in new[k:m] if _joined(line.tokens) not in was]
        start, stop = new[k - 1].number if k else 0, new[m].number - 1 if m < len(new) else len(everything)
        yield _Hunk(lost, added, range(max(start - 1, 0), stop))


def _joined(tokens: Sequence[str]) -> str:
    return "\0".join(["", *tokens, ""])


def differences(old: Sequence[object], new: Sequence[object]) -> Iterator[tuple[int, int, int, int]]:
    """Yields the bounds of each unequal run. The equal ends are cut off first, since difflib is quadratic."""
    shortest = min(len(old), len(new))
    head = next((n for n in range(shortest) if old[n] != new[n]), shortest)
    tail = next((n for n in range(shortest - head) if old[~n] != new[~n]), shortest - head)
    a, b = old[head : len(old) - tail], new[head : len(new) - tail]
    for tag, i, j, k, m in SequenceMatcher(None, a, b, autojunk=len(a) > _EXACT_LINES).get_opcodes():
        if tag != "equal":
            yield head + i, head + j, head + k, head + m


def _unpaired(old: list[Line], new: list[Line]) -> list[Line]:
    """Returns the old lines of which no new one is a changed version."""
    if len(old) * len(new) > _MOST_COMPARED:
        return old
    if len(old) == len(new) == 1 and old[0].tokens[0] == new[0].tokens[0]:
        return []
    lost, free = [], new[::-1]
    for line in reversed(old):
        if twins := [other for other in free if _is_version(line, other)]:
            free.remove(max(twins, key=lambda other: len(line.words & other.words)))
        else:
            lost.append(line)
    return lost[::-1]


def _is_version(old: Line, new: Line) -> bool:
    """Whether it has most of the old words, differs in one token, or sets or returns the same thing."""
    shared = len(old.words & new.words)
    if shared * 3 >= len(old.words) * 2:
        return True
    if old.tokens[0] != new.tokens[0] or margin(old.text) != margin(new.text):
        return False
    is_near = len(old.tokens) == len(new.tokens) and sum(map(str.__ne__, old.tokens, new.tokens)) == 1
    was, now = (_SETS.match(line.text) for line in (old, new))
    assigns = bool(was and now and was[1] == now[1])
    return is_near or assigns or (old.tokens[0] in _LEAVES and shared > 1)


@lru_cache(maxsize=8)
def lines_of(path: str, text: str) -> list[Line]:
    lines = split_lines(normalised(text))
    notes = comments(path, lines)
    found = []
    for number, line in enumerate(lines, 1):
        note = notes.get(number, "")
        code = "".join(line.rsplit(note, 1) if note else line).strip()
        is_doc = number in notes and not notes[number]
        if FILLER.fullmatch(code) and not is_doc:
            note, code = line.strip(), ""
        found.append(Line(number, line, () if is_doc else tuple(_TOKEN.findall(code)), note))
    return found
