"""Decides what a text asks for, and so which lookups to try and how to judge what they find."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

from orbit.knowledge.messages import Message, likeness, parse
from orbit.knowledge.words import all_of, keywords, near, phrase, stem, tokens

_TAIL_CHARS = 20_000
_TERMS = 8
_RARE = 3
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_MARGIN = re.compile(r"^(?:E\s|[\s|>])+")
_RAISED = re.compile(r"(?:[\w.]+\.)?[A-Z]\w*(?:Error|Exception|Warning|Interrupt|Exit|Iteration)|Exception")
_NAME = re.compile(r"[@.]?([^\W\d]\w*(?:\.\w+)*)(?:\(\))?")
_FRAME = re.compile(r'File ".*", line \d+|Traceback \(most recent')
_SENTENCE_END = re.compile(r"(?<=\w)\. +(?=[A-Z])")
_MISSING_ATTRIBUTE = re.compile(r"'([\w.]+)' (?:object )?has no attribute '(\w+)'")
_IN_ANY_POST = frozenset({"python", "error", "exception", "code", "problem"})

Judge = Callable[[str, str, str], float]


@dataclass(frozen=True)
class Lookup:
    """One FTS5 query, and a judge for each pair that it finds: 0 is junk, and more is better.

    The judge gets the title and what was searched of the question and the answer: their error lines in
    `headlines`, their whole text in `pairs`. Up to `tries` pairs are judged. A lookup that finds more
    than `at_most` pairs finds none. A loose one, like any in `pairs`, is left out when it would be slow.
    """

    table: Literal["headlines", "pairs"]
    match: str
    judge: Judge
    tries: int = 30
    is_loose: bool = False
    at_most: int | None = None


def lookups(text: str) -> list[Lookup]:
    """The most exact and cheapest first."""
    lines = [_MARGIN.sub("", line).strip() for line in _COLOUR.sub("", text[-_TAIL_CHARS:]).splitlines()]
    lines = [line for line in lines if tokens(line)]
    if len(lines) == 1 and len(lines[0]) < 120 and (name := _NAME.fullmatch(lines[0].strip("`'\""))):
        return list(_for_name(name[1]))
    if (message := _raised(lines)) is not None:
        return list(_for_message(message))
    if not lines or any(_FRAME.match(line) or line.startswith("assert ") for line in lines):
        return []
    plain = " ".join(lines)
    message = _gist(plain)
    # Looking for the topic of "No module named 'x'" would find every post about modules.
    is_quoting = bool(message.subjects) and any(mark in plain for mark in ("'", '"', "named "))
    return [*_for_message(message), *(() if is_quoting else _for_topic(plain))]


def _raised(lines: list[str]) -> Message | None:
    """The last error, which in a chain is the one that ended the program. Failing that, the last warning."""
    warning = None
    for line in reversed(lines):
        if _RAISED.fullmatch(line):
            return parse(f"{line}:")
        if line.startswith(("except ", "raise ")) or not (message := _gist(line)).kind:
            continue
        if message.kind.endswith("warning"):
            warning = warning or message
        # pytest's summary repeats an error, cut to the terminal's width.
        elif not (line.startswith(("FAILED ", "ERROR ")) and line.endswith("...") and len(lines) > 1):
            return message
    return warning


def _gist(line: str) -> Message:
    """The first sentence, if that says enough. The rest is advice, which posts often leave out."""
    first = parse(_SENTENCE_END.split(line, maxsplit=1)[0])
    return first if len(first.wording) >= 4 else parse(line)


def _for_message(message: Message) -> Iterator[Lookup]:
    words, subjects = list(dict.fromkeys(message.wording))[:_TERMS], message.subjects[:_TERMS]
    if len(words) < (1 if message.kind else 2):
        return
    # A failed comparison is about one program's values, which no post can know.
    if words[0] == "assert" and message.kind in (None, "assertionerror"):
        return
    span = 2 * len(words) + 12

    def judge(title: str, question: str, answer: str) -> float:
        titled, asked, answered = (_best_line(message, text) for text in (title, question, answer))
        return max(titled, asked) + 0.15 if titled else _untitled_fit(title, asked, answered)

    if message.names:
        yield Lookup("headlines", near([*words, *subjects, *message.names[:3]], span), judge)
    yield Lookup("headlines", near([*words, *subjects], span), judge, tries=100 if message.kind else 30)
    if len(words) > 3:
        parts = combinations(words[:5], len(words[:5]) - 1)  # any one word may differ
        yield Lookup(
            "headlines", " OR ".join(near([*part, *subjects], span) for part in parts), judge, is_loose=True
        )
    if len(words) + len(subjects) > 2:
        yield Lookup("pairs", near([*words, *subjects], span), _in_prose(message))
    if missing := _MISSING_ATTRIBUTE.search(message.text):
        yield _in_title(f"{missing[1]}.{missing[2]}", worth=0.7)
    if subjects and len(words) > 2:
        yield Lookup("headlines", f"title: {near(words, span)}", _in_general(message))


def _untitled_fit(title: str, asked: float, answered: float) -> float:
    """An answer may mention an error in passing, and so may a post that is named after another one."""
    if not (fit := max(asked, 0.85 * answered)):
        return 0
    named = parse(title)
    return 0.65 * fit if named.kind or (named.subjects and "'" in title) else fit


def _in_general(message: Message) -> Judge:
    """A title with the whole wording and no values of its own explains the error for any values."""
    wording = " ".join(message.stems)

    def judge(title: str, _question: str, _answer: str) -> float:
        named = parse(title)
        return 0.6 if wording in " ".join(named.stems) and not (named.subjects or named.names) else 0

    return judge


def _best_line(message: Message, text: str) -> float:
    lines = (line for line in text.splitlines() if _may_hold(message, line.lower()))
    return max((likeness(message, parse(line)) for line in lines), default=0)


def _may_hold(message: Message, line: str) -> bool:
    """Far cheaper than parsing the line."""
    wanted = message.stems[:_TERMS]
    has_subjects = all(subject in line for subject in message.subjects)
    return has_subjects and 2 * sum(word in line for word in wanted) >= len(wanted)


def _in_prose(message: Message) -> Judge:
    """Running text holds any few words by chance, so there the message must stand word for word."""
    spoken = tokens(message.text)
    loose = {word for name in message.names for word in tokens(name)}
    fixed = [r"\w+" if word in loose or word[0].isdigit() else re.escape(word) for word in spoken]
    pattern = re.compile(r"['`]?\b" + r"\W+".join(fixed) + r"(?!\.?\w)['`]?", re.IGNORECASE)

    def stands_in(body: str) -> bool:
        found = pattern.search(body) if len(spoken) >= 4 else None
        return bool(found and likeness(message, parse(found[0])))

    return lambda title, question, answer: 0.8 * _untitled_fit(title, stands_in(question), stands_in(answer))


def _for_name(name: str) -> Iterator[Lookup]:
    if not set(keywords(name)) - _IN_ANY_POST or not name.strip("_"):
        return
    written = _as_written(name)

    def in_bodies(_title: str, question: str, answer: str) -> float:
        if uses := len(written.findall(answer)):
            return 0.7 + min(0.25, 50 * uses / len(answer))
        return min(0.7, 0.3 + 0.1 * uses) if (uses := len(written.findall(question))) else 0

    yield _in_title(name, worth=1)
    # An ordinary word in a body says little about the post, unless hardly any other post has it.
    is_code = "." in name or "_" in name or not name[1:].islower()
    yield Lookup("pairs", phrase(name), in_bodies, at_most=None if is_code else _RARE)
    if name.count(".") > 1:  # `from os.path import splitext` never spells the whole name
        yield from _for_name(name.partition(".")[2])


def _in_title(name: str, worth: float) -> Lookup:
    written = _as_written(name)

    def judge(title: str, _question: str, _answer: str) -> float:
        return worth + 0.3 * len(name) / len(title) if written.search(title) else 0

    return Lookup("headlines", f"title: {phrase(name)}", judge)


def _as_written(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w){re.escape(name)}(?!\w)", re.IGNORECASE)


def _for_topic(text: str) -> Iterator[Lookup]:
    """Every word must be in the pair, and most of them in its title."""
    words = [word for word in dict.fromkeys(keywords(text)) if word not in _IN_ANY_POST][: 2 * _TERMS]
    if all(len(word) == 1 for word in words):
        return
    wanted = set(map(stem, words))

    def judge(title: str, _question: str, _answer: str) -> float:
        titled = set(map(stem, keywords(title)))
        shared = len(wanted & titled)
        return 0.5 * shared / len(wanted) + 0.4 * shared / len(titled) if 2 * shared > len(wanted) else 0

    yield Lookup("headlines", f"title: {all_of(words)}", judge)
    if len(words) > 1:
        yield Lookup("pairs", all_of(words), judge)
    if sum(len(word) > 1 for word in words) > 2:
        yield Lookup("pairs", phrase(" ".join(tokens(text)[: 2 * _TERMS])), lambda *_: 0.6, at_most=_RARE)
