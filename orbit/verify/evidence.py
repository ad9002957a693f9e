"""What the tests have shown, in terms of holes and not of lines, and how two runs compare."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Protocol

from orbit.core.testid import TestId
from orbit.languages.base import Hole, HoleId, Rendered
from orbit.sandbox.runner.layout import covers
from orbit.verify.base import Check, CommandCheck, Place, Report, Result


class Tested(Protocol):
    """One file as it stood in a test run."""

    @property
    def holes(self) -> tuple[Hole, ...]: ...

    @property
    def rendered(self) -> Rendered: ...

    @property
    def standing(self) -> tuple[HoleId, ...]:
        """The holes that take effect by being loaded, such as constants."""


Spot = tuple[HoleId, int]
"""A line, counted from the start of its hole, so that it stays the same when other holes change."""


@dataclass(frozen=True)
class Finding:
    result: Result
    ran: frozenset[HoleId] = frozenset()
    loaded: frozenset[HoleId] = frozenset()
    """Holes whose effect was there before the test began: constants, classes, data, decorators."""
    frames: tuple[frozenset[HoleId], ...] = ()
    """The holes of each traceback frame that lies in one, outermost first."""
    spots: frozenset[Spot] = frozenset()
    """The places inside those holes that the test is known to have passed through."""

    @cached_property
    def touched(self) -> frozenset[HoleId]:
        return self.ran.union(self.loaded, *self.frames)

    @property
    def passed(self) -> bool:
        return self.result.outcome == "passed"

    @property
    def failed(self) -> bool:
        return self.result.outcome == "failed"

    @property
    def undecided(self) -> bool:
        return self.result.outcome == "undecided"

    @property
    def proves(self) -> bool:
        """A passing test proves the code that it ran. That a file can be imported proves nothing."""
        return self.passed and not TestId(self.result.id).is_import


Findings = Mapping[Check, tuple[Finding, ...]]


class FindingsIndex(MutableMapping[Check, tuple[Finding, ...]]):
    """The latest findings of each check, indexed so that a file's cost does not grow with the project."""

    def __init__(self) -> None:
        self._findings: dict[Check, tuple[Finding, ...]] = {}
        self._by_path: defaultdict[str, dict[Check, None]] = defaultdict(dict)
        self.failing: dict[Check, None] = {}
        """The checks with a failed test. These dictionaries are sets that keep their order."""

    def meeting(self, paths: Iterable[str]) -> list[Check]:
        """The checks with a test that used one of these files, or reached a hole in it."""
        return list(dict.fromkeys(check for path in paths for check in self._by_path[path]))

    def __setitem__(self, check: Check, findings: tuple[Finding, ...]) -> None:
        self._unindex(check)
        self._findings[check] = findings
        for path in _files_met(findings):
            self._by_path[path][check] = None
        if any(found.failed for found in findings):
            self.failing[check] = None

    def __delitem__(self, check: Check) -> None:
        self._unindex(check)
        del self._findings[check]

    def _unindex(self, check: Check) -> None:
        self.failing.pop(check, None)
        for path in _files_met(self._findings.get(check, ())):
            del self._by_path[path][check]

    def __getitem__(self, check: Check) -> tuple[Finding, ...]:
        return self._findings[check]

    def __iter__(self) -> Iterator[Check]:
        return iter(self._findings)

    def __len__(self) -> int:
        return len(self._findings)


def _files_met(findings: Iterable[Finding]) -> set[str]:
    paths: set[str] = set()
    for found in findings:
        paths.update(found.result.used, (hole.path for hole in found.touched | found.result.holes))
    return paths


def interpret(report: Report, files: Mapping[str, Tested]) -> dict[Check, tuple[Finding, ...]]:
    @cache
    def spots_at(place: Place) -> list[Spot]:
        spans = files[place.path].rendered.spans if place.path in files else ()
        return [
            (span.hole, place.line - span.first) for span in spans if span.first <= place.line <= span.last
        ]

    def holes_at(places: Iterable[Place]) -> frozenset[HoleId]:
        return frozenset(hole for place in places for hole, _ in spots_at(place))

    at_import = holes_at(report.ran_at_import)
    standing = {
        path: [*file.standing, *(x for x in at_import if x.path == path)] for path, file in files.items()
    }

    every = {path: [x for x in file.holes if x.kind != "additions"] for path, file in files.items()}

    def finding(check: Check, result: Result) -> Finding:
        loaded = frozenset(hole for path in result.used for hole in standing.get(path, ()))
        if result.measured is not None:
            unknown = {x for x in result.used - result.measured if not x.endswith(".py")}
            loaded = loaded.union(x.id for path in unknown for x in every.get(path, ()))
            if isinstance(check, CommandCheck) and result.outcome == "failed" and check.path in result.used:
                # Coverage shows no constants, and a linter reads code and runs none.
                is_traced = check.path in result.measured and "::" in result.id
                loaded |= {x.id for x in every.get(check.path, ()) if x.kind != "function" or not is_traced}
        frames = (holes_at([frame]) for frame in result.frames)
        spots = frozenset(spot for place in result.ran | result.called for spot in spots_at(place))
        return Finding(result, holes_at(result.ran), loaded, tuple(filter(None, frames)), spots)

    return {check: tuple(finding(check, each) for each in found) for check, found in report.results.items()}


def distinct(findings: Findings, checks: Iterable[Check] | None = None) -> list[Finding]:
    """The findings of these checks, or of all, with a test that several select counted once."""
    chosen = findings if checks is None else checks
    return list({found.result.id: found for check in chosen for found in findings.get(check, ())}.values())


def is_node_id(name: str) -> bool:
    """Whether pytest can run a test by this id."""
    return re.match(r"(?!pytest |python[\d.]* )[^:]*\.(py|rst|txt)::(?!import$|doctest:)", name) is not None


def family(name: str) -> str:
    """Return a test's id without what may differ from run to run, such as a time among its parameters."""
    path, separator, test = name.partition("::")
    return path + separator + (test.partition("[")[0] if is_node_id(name) else re.sub(r"\d+", "0", test))


def is_improvement(before: Findings, after: Findings) -> bool:
    """Nothing that passed now fails, and some test does better. Only the checks of `after` count."""
    old, new = distinct(before, after), distinct(after)
    old_passed, new_passed = ({found.result.id for found in group if found.passed} for group in (old, new))
    old_failed, new_failed = (
        {found.result.id: found for found in group if found.failed} for group in (old, new)
    )
    if any(_loses_a_test(before.get(check, ()), found) for check, found in after.items()):
        return False
    if len(new_passed) > len(old_passed) or len(new_failed) < len(old_failed):
        return True
    pairs = [(old_failed[name], found) for name, found in new_failed.items() if name in old_failed]
    return any(_gets_further(*pair) for pair in pairs) and not any(_gets_further(b, a) for a, b in pairs)


def _loses_a_test(old: Sequence[Finding], new: Sequence[Finding]) -> bool:
    """Whether a test that passed has neither passed nor waited, under its old id or a new one."""
    kept = {found.result.id for found in new if found.passed or found.undecided}
    lost = {found.result.id for found in old if found.passed} - kept
    renamed = Counter(map(family, kept.difference(found.result.id for found in old)))
    return any(found.result.id in lost for found in new) or bool(Counter(map(family, lost)) - renamed)


def _gets_further(old: Finding, new: Finding) -> bool:
    """With two faults behind one test, mending the first only moves the failure on to the second."""
    test_file = TestId(old.result.id).source
    old_line, new_line = ([f.line for f in x.result.frames[:1] if f.path == test_file] for x in (old, new))
    if old_line and new_line and old_line != new_line and test_file not in _paths(old.touched):
        return new_line > old_line
    return new.ran > old.ran


def proven_holes(findings: Iterable[Finding], file: Tested, path: str) -> Iterator[HoleId]:
    """The holes of a file whose code some passing test ran.

    A hole that holds no function, such as a table or a JSON file, counts once a passing test loaded it.
    """
    proofs = [found for found in findings if found.proves and path in found.result.used | _paths(found.ran)]
    ran = frozenset().union(*(found.ran for found in proofs))
    loaded = frozenset().union(*(found.loaded for found in proofs))
    is_measured = any(path in (found.result.measured or ()) for found in proofs)
    for hole in file.holes:
        is_code = (hole.kind in ("file", "function") and is_measured) or _hides_functions(hole, file.rendered)
        if hole.id in ran or (hole.id in loaded and not is_code):
            yield hole.id


def _paths(holes: Iterable[HoleId]) -> set[str]:
    return {hole.path for hole in holes}


def _hides_functions(hole: Hole, rendered: Rendered) -> bool:
    if hole.kind not in ("class", "module", "additions"):
        return False
    lines = rendered.text.split("\n")
    inside = (
        line for span in rendered.spans if span.hole == hole.id for line in lines[span.first - 1 : span.last]
    )
    return any(re.match(r"\s*(async\s+)?def\s", line) for line in inside)


@dataclass(frozen=True)
class Baseline:
    passed: frozenset[str] = frozenset()
    """These cannot prove an edit, and only changed code can have broken them."""
    failed: tuple[str, ...] = ()
    """These do not gate. The spec names none of them."""
    left_out: tuple[str, ...] = ()
    """Those of `failed` that hang or crash. The suite runs without them, so that the rest can run."""
    ignored: frozenset[str] = frozenset()
    """The imports and tests that fail by themselves, though not where the suite sets things up for them."""
    runs: Mapping[Check, tuple[Result, ...]] = field(default_factory=dict)
    """The results of each command."""
    durations: Mapping[str, float] = field(default_factory=dict)
    """The seconds that the slow tests took."""
    may_go: Callable[[str], bool] = lambda _: False
    """Whether the change may remove a test: it lies in a file that is edited, or is deselected."""

    def applied_to(self, check: Check, findings: Sequence[Finding]) -> tuple[Finding, ...]:
        """Leave out the failures that were there before, and fail each test that no longer runs."""
        before = {result.id: result for result in self.runs.get(check, ())}
        present = {test.result.id for test in findings}
        excused = {*self.failed, *self.ignored.difference(before)}
        renamed = Counter(family(name) for name in self.failed if name not in present)
        kept = []
        for test in findings:
            name = test.result.id
            if test.failed and name in excused and not _is_another_fault(test.result, before.get(name)):
                continue
            if test.failed and name not in self.passed and renamed[family(name)] > 0 and name not in excused:
                renamed[family(name)] -= 1  # its id differs from run to run
            elif test.result.outcome == "skipped" and name in self.passed and not self.may_go(name):
                kept.append(
                    _failed(test, f"It passed before the change, and is now skipped: {test.result.message}")
                )
            else:
                kept.append(test)
        if not any(test.failed or test.undecided for test in kept):  # or that is why some did not run
            families = set(map(family, present))
            gone = (x for x in self.vanished(check, present) if family(x.id) not in families)
            message = (
                'It passed before the change, and no longer runs. If that is meant, add it to "deselect".'
            )
            kept += (_failed(Finding(result), message) for result in gone if not self.may_go(result.id))
        return tuple(kept)

    def vanished(self, check: Check, present: Iterable[str]) -> Iterator[Result]:
        """Yield the tests that passed before and are not among these, under their old ids or new ones."""
        before, now = self.runs.get(check, ()), set(present)
        renamed = Counter(map(family, now.difference(result.id for result in before)))
        for result in before:
            if result.outcome == "passed" and result.id not in now:
                renamed[family(result.id)] -= 1
                if renamed[family(result.id)] < 0:
                    yield result


def is_named(name: str, selectors: Iterable[str]) -> bool:
    """Whether one of these selectors holds a result, or lies in a file that failed as a whole."""
    return any(covers(selector, name) or covers(name, selector) for selector in selectors)


def _is_another_fault(now: Result, before: Result | None) -> bool:
    """A command that fails as a whole may do so for any reason, so only the same complaint is excused."""
    if before is None or not before.is_whole_command:
        return False
    return re.sub(r"\d+", "", now.error) != re.sub(r"\d+", "", before.error)


def _failed(test: Finding, message: str) -> Finding:
    return replace(test, result=replace(test.result, outcome="failed", message=message, error=message))
