"""Which function is guilty of a failing test.

A function is suspect if the failing tests ran it, or one of its lines, and few passing tests did. Two stories
compete: one function is behind all the failures, or several are behind some each. The traceback, the tests'
names and the functions' sizes then break the many ties.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Generic, TypeVar

from orbit.core.testid import TestId
from orbit.languages.base import HoleId
from orbit.languages.testfiles import is_for_tests
from orbit.repo.index import Definition, Index
from orbit.repo.search import relevance
from orbit.verify.base import Place, Result
from orbit.verify.evidence import Finding, Spot

T = TypeVar("T", bound=Hashable)

_UNEXPLAINED = 4
"""The power by which the share of failures that a function did not take part in speaks for it."""
_LOADED_ONLY = 0.6
"""Every test loads a constant, so that says less than a call does."""
_UNREFERENCED = 0.1
"""For what is only loaded, where no reference from the test leads to it. A list of exports is such."""
_BY_LINE = 0.7
_SEVERAL = 0.6
"""How much less likely several faults are than one, on equal evidence."""
_CALLED = 0.9
"""For a function that an error names. Its caller, in the innermost frame, comes first."""
_INNERMOST_FRAME = 0.3
_NAMED = 0.1
_IN_TASK = 0.2
_REACHED = 1.0
_OWN_GATE = 0.1
_SIZE = 0.04
_UNSAID = 0.3
"""What a function counts for, beside its `relevance`, if nothing speaks of it."""

_FURTHEST = 4


@dataclass(frozen=True)
class Suspect:
    hole: HoleId
    score: float
    failures: tuple[Finding, ...]
    """Those that it can explain."""


class _Spectrum(Generic[T]):
    """How many failing and passing tests met each thing."""

    def __init__(
        self, failures: Sequence[Finding], passes: Sequence[Finding], met: Callable[[Finding], Iterable[T]]
    ) -> None:
        self.failing = Counter(thing for found in failures for thing in met(found))
        self._passing = Counter(thing for found in passes if found.proves for thing in met(found))
        self._failures = len(failures)

    def precision(self, thing: T) -> float:
        failing = self.failing[thing]
        return math.sqrt(failing / (failing + self._passing[thing])) if failing else 0.0

    def as_sole_cause(self, thing: T) -> float:
        """The Ochiai coefficient, where that thing met every failure."""
        return self.precision(thing) * math.pow(self.failing[thing] / self._failures, _UNEXPLAINED)


def rank(
    failures: Sequence[Finding],
    passes: Sequence[Finding],
    sizes: Mapping[HoleId, int],
    owner: str,
    words: Collection[str] = (),
    distances: Mapping[tuple[str, str], int] | None = None,
) -> list[Suspect]:
    """The holes of `sizes` that could have caused these failures of `owner`'s gate, the likeliest first.

    `words` are those of the task, which may name some. `distances` are those of `reach`, for failures
    that have no trace of their own.
    """
    explained: dict[HoleId, list[Finding]] = {}
    for failure in failures:
        # A call with the wrong arguments fails before its function runs, and only names it.
        called = [hole for hole in sizes if _is_called(hole, failure)] if "()" in failure.result.error else []
        for hole in dict.fromkeys([*(hole for hole in failure.touched if hole in sizes), *called]):
            explained.setdefault(hole, []).append(failure)
    ran = _Spectrum(failures, passes, lambda found: found.ran)
    loaded = _Spectrum(failures, passes, lambda found: found.loaded)
    lines = _Spectrum(failures, passes, lambda found: found.spots)
    by_line: dict[HoleId, float] = {}
    for spot in lines.failing:
        by_line[spot[0]] = max(by_line.get(spot[0], 0), lines.as_sole_cause(spot))
    several = _several_causes(explained, ran, len(failures))

    def suspect(hole: HoleId, group: list[Finding]) -> Suspect:
        whole = max(ran.as_sole_cause(hole), _LOADED_ONLY * loaded.as_sole_cause(hole), 1e-6)
        alone = whole ** (1 - _BY_LINE) * max(whole, by_line.get(hole, 0)) ** _BY_LINE
        if hole not in ran.failing and all(_is_called(hole, found) for found in group):
            alone = _CALLED * len(group) / len(failures)
        elif distances and ran.failing and not (hole in ran.failing or (hole.path, hole.name) in distances):
            alone *= _UNREFERENCED
        clues = sum(_clues(hole, found) for found in group) / len(group) + _OWN_GATE * (hole.path == owner)
        clues += _IN_TASK * (hole.name.removesuffix(".__init__").rpartition(".")[2] in words)
        clues += _REACHED / (distances or {}).get((hole.path, hole.name), math.inf) ** 0.5
        return Suspect(
            hole, max(alone, several.get(hole, 0)) * (1 + clues) * sizes[hole] ** _SIZE, tuple(group)
        )

    return sorted((suspect(*item) for item in explained.items()), key=_best_first)


def rank_project(
    index: Index,
    text: str,
    failures: Sequence[Result],
    passes: Iterable[Result],
    may_change: Callable[[str], bool],
) -> dict[Definition, float]:
    """Score the functions that these failures ran, in any file. The likeliest is first, and has 1."""
    found: dict[HoleId, Definition] = {}

    @cache
    def spots(place: Place) -> tuple[Spot, ...]:
        if not (each := may_change(place.path) and index.at(*place)):
            return ()
        hole = HoleId(each.path, each.name, index.named(each.path, each.name).index(each))
        found[hole] = each
        return ((hole, place.line),)

    def holes(places: Iterable[Place]) -> frozenset[HoleId]:
        return frozenset(hole for place in places for hole, _ in spots(place))

    def finding(result: Result) -> Finding:
        frames = tuple(filter(None, (holes([frame]) for frame in result.frames)))
        passed = frozenset(spot for place in result.ran | result.called for spot in spots(place))
        return Finding(result, holes(result.ran), frames=frames, spots=passed)

    failing = list(map(finding, failures))
    sizes = {hole: len(index.source(each)) for hole, each in found.items()}
    if not sizes:
        return {}
    suspects = rank(failing, list(map(finding, passes)), sizes, "")
    scores = {found[x.hole]: x.score for x in by_words(index, text, suspects)}
    best = max(scores.values())
    return {each: score / best for each, score in scores.items()}


def by_words(index: Index, text: str, suspects: Sequence[Suspect]) -> list[Suspect]:
    """Rank suspects again, by how much a report and the failing test speak of each."""
    alike = {x.hole: index.named(x.hole.path, x.hole.name)[x.hole.ordinal :][:1] for x in suspects}
    failure = suspects[0].failures[0].result
    test = source_of_test(index, failure)
    told = "\n".join([failure.id, index.source(test) if test else "", failure.message])
    said = relevance(index, [text, told], [each for found in alike.values() for each in found])
    weights = {hole: _UNSAID + sum(said[each] for each in found) for hole, found in alike.items()}
    return sorted((replace(x, score=x.score * weights[x.hole]) for x in suspects), key=_best_first)


def _best_first(suspect: Suspect) -> tuple[float, HoleId]:
    return -suspect.score, suspect.hole


def cover(suspects: Iterable[Suspect]) -> list[Suspect]:
    """The first suspect, and each later one that explains a failure that the earlier ones do not."""
    chosen, explained = [], set[str]()
    for suspect in suspects:
        tests = {failure.result.id for failure in suspect.failures}
        if not tests <= explained:
            chosen.append(suspect)
            explained |= tests
    return chosen


def _several_causes(
    explained: Mapping[HoleId, list[Finding]], ran: _Spectrum[HoleId], failures: int
) -> dict[HoleId, float]:
    """Functions that explain the failures between them. Otherwise a constructor would take all the blame."""
    partial = [
        Suspect(hole, ran.precision(hole), tuple(group))
        for hole, group in explained.items()
        if 0 < ran.failing[hole] < failures
    ]
    group = cover(sorted(partial, key=lambda each: (-each.score, -len(each.failures), each.hole)))
    if len({failure.result.id for each in group for failure in each.failures}) < failures:
        return {}
    return {each.hole: _SEVERAL * math.sqrt(each.score * group[-1].score) for each in group}


def _is_called(hole: HoleId, failure: Finding) -> bool:
    return re.search(rf"(?<![\w.]){re.escape(hole.name)}\(\)", failure.result.error) is not None


def _clues(hole: HoleId, failure: Finding) -> float:
    innermost = bool(failure.frames) and hole in failure.frames[-1]
    return _INNERMOST_FRAME * innermost + _NAMED * _named(hole, TestId(failure.result.id).name)


def _named(hole: HoleId, test: str) -> bool:
    """`test_parse_cents` names `parse_cents`, and `doctest:Money` names `Money.__init__`."""
    name = re.escape(hole.name.removesuffix(".__init__").rpartition(".")[2])
    return re.search(rf"((?<![^\W_])|(?<=Test)){name}(?![^\W_])", test) is not None


def source_of_test(index: Index, result: Result) -> Definition | None:
    """Return the function of a test: by its id, by its frames, or by the last part of its name."""
    test = TestId(result.id)
    framed = (index.at(*frame) for frame in result.frames if is_for_tests(frame.path))
    found = (*index.named(test.source, ".".join(test.parts))[-1:], *framed)
    functions = [each for each in found if each and each.symbol.kind == "function"]
    if test.source in index or not test.name:
        return next(iter(functions), None)
    names = [x for title in re.split(r" > |::", test.name)[::-1] for x in (title, title.partition("/")[0])]
    paths = sorted(result.used, key=lambda path: not is_for_tests(path))
    for name in names:
        holders = (path for path in paths if name in index.text(path))
        candidates = (*functions, *(each for path in holders for each in index.definitions(path)))
        if named := next((x for x in candidates if _has_name(x, name)), None):
            return named
    return next(iter(functions), None)


def _has_name(test: Definition, name: str) -> bool:
    return test.symbol.kind == "function" and name in (test.symbol.word, test.name.partition(" ")[2])


def distances(index: Index, result: Result, paths: Collection[str]) -> dict[tuple[str, str], int]:
    """Return, by path and name, through how many references a test reaches each definition.

    A name that no import explains counts for all of that name in `paths`. The frames of the failure come
    first, and functions before what only holds data.
    """
    by_word = defaultdict(list)
    for each in (each for path in paths for each in index.definitions(path)):
        by_word[each.symbol.word].append(each)

    def used_by(user: Definition) -> Iterator[Definition]:
        for use in user.symbol.uses:
            meant, word = index.resolve(user.path, use, user.symbol), use.rpartition(".")[2]
            yield from meant if meant and "." not in use else (*meant, *by_word[word])
            yield from (x for each in meant for x in index.named(each.path, f"{each.name}.constructor"))

    framed = (index.at(*frame) for frame in result.frames)
    found = {each: 1 for each in framed if each}
    reached = list(filter(None, [source_of_test(index, result)]))
    for distance in range(1, _FURTHEST + 1):
        reached = [x for x in dict.fromkeys(x for each in reached for x in used_by(each)) if x not in found]
        found |= {each: distance + _FURTHEST * (each.symbol.kind == "class") for each in reached}
    return {(each.path, each.name): distance for each, distance in reversed(found.items())}
