"""What the tests have shown so far, in terms of holes and not of lines."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from orbit.contract.base import Hole, HoleId, Rendered
from orbit.verify.base import Check, Place, Report, Result


class Tested(Protocol):
    """One file as it stood in a test run."""

    @property
    def holes(self) -> tuple[Hole, ...]: ...

    @property
    def rendered(self) -> Rendered: ...


@dataclass(frozen=True)
class Finding:
    result: Result
    ran: frozenset[HoleId]
    loaded: frozenset[HoleId]
    """Holes whose effect was there before the test began: constants, classes, data, decorators."""
    frames: tuple[frozenset[HoleId], ...]
    """The holes of each traceback frame that lies in one, outermost first."""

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
        return self.passed and not self.result.id.endswith(".py::import")


Findings = Mapping[Check, tuple[Finding, ...]]


def interpret(report: Report, files: Mapping[str, Tested]) -> dict[Check, tuple[Finding, ...]]:
    places: dict[Place, set[HoleId]] = {}

    def holes_at(found: Iterable[Place]) -> frozenset[HoleId]:
        for place in found:
            if place not in places:
                places[place] = (
                    files[place.path].rendered.holes_at(place.line) if place.path in files else set()
                )
        return frozenset().union(*(places[place] for place in found))

    at_import = holes_at(report.ran_at_import)
    standing = {
        path: [hole.id for hole in file.holes if hole.kind != "function" or hole.id in at_import]
        for path, file in files.items()
    }

    def finding(result: Result) -> Finding:
        loaded = frozenset(hole for path in result.used for hole in standing.get(path, ()))
        frames = (holes_at([frame]) for frame in result.frames)
        return Finding(result, holes_at(result.ran), loaded, tuple(holes for holes in frames if holes))

    return {check: tuple(map(finding, results)) for check, results in report.results.items()}


def distinct(findings: Findings, checks: Iterable[Check] | None = None) -> list[Finding]:
    """The findings of these checks, or of all, with a test that several select counted once."""
    chosen = findings if checks is None else checks
    return list({found.result.id: found for check in chosen for found in findings.get(check, ())}.values())


def is_improvement(before: Findings, after: Findings) -> bool:
    """Nothing that passed now fails, and more pass or fewer fail. Only the checks of `after` count."""
    old, new = distinct(before, after), distinct(after)
    old_passed, new_passed = ({found.result.id for found in group if found.passed} for group in (old, new))
    old_failed, new_failed = ({found.result.id for found in group if found.failed} for group in (old, new))
    waiting = {found.result.id for found in new if found.undecided}
    if old_passed - new_passed - waiting:
        return False
    return len(new_passed) > len(old_passed) or len(new_failed) < len(old_failed)


def proven_holes(findings: Iterable[Finding], file: Tested, path: str) -> Iterator[HoleId]:
    """The holes of a file whose code some passing test ran.

    A hole that holds no function, such as a table or a JSON file, counts once a passing test loaded it.
    """
    proofs = [found for found in findings if found.proves and path in found.result.used | _paths(found.ran)]
    ran = frozenset().union(*(found.ran for found in proofs))
    loaded = frozenset().union(*(found.loaded for found in proofs))
    for hole in file.holes:
        if hole.id in ran or (hole.id in loaded and not _hides_functions(hole, file.rendered)):
            yield hole.id


def _paths(holes: Iterable[HoleId]) -> set[str]:
    return {hole.path for hole in holes}


def _hides_functions(hole: Hole, rendered: Rendered) -> bool:
    if hole.kind not in ("class", "module"):
        return False
    lines = rendered.text.split("\n")
    inside = (
        line for span in rendered.spans if span.hole == hole.id for line in lines[span.first - 1 : span.last]
    )
    return any(re.match(r"\s*(async\s+)?def\s", line) for line in inside)
