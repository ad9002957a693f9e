"""`orbit check`: what is wrong with a spec's tests, found with no model.

The tests run on the bare skeletons, and then on stand-ins that do nothing but return one value.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from orbit.contract.base import HoleId
from orbit.controller.sources import Sources, generated
from orbit.events import Emit
from orbit.planner.plan import Plan
from orbit.settings import SandboxSettings
from orbit.verify.base import PytestCheck
from orbit.verify.environment import prepare
from orbit.verify.evidence import Finding, distinct, interpret
from orbit.verify.tester import open_tester

_VALUES = ("None", "'?'", "__import__('unittest.mock').mock.MagicMock()")
"""The last lets a test go on past its first call, and so shows which other holes it reaches."""
_MISTAKE = re.compile(
    r"ModuleNotFoundError|NameError|FixtureLookupError|TypeError: \S+\(\) (missing|takes|got)"
)
"""Errors that are the test's own, whatever the stand-ins returned before them."""


@dataclass(frozen=True)
class Flaw:
    kind: Literal["broken", "vacuous", "untested"]
    subject: str
    message: str


def audit(plan: Plan, settings: SandboxSettings, python: Path | None, emit: Emit) -> list[Flaw]:
    spec = plan.spec
    environment = prepare(spec.requirements, spec.test_requirements, python, emit)
    sources = Sources(plan, environment)
    gates = [check for task in plan.tasks.values() for check in task.checks]
    checks = tuple(dict.fromkeys([*gates, *plan.checks, *map(PytestCheck, spec.holdout_tests)]))
    overlays = [
        {path: generated(task.contract, task.contract.stand_ins(value)) for path, task in plan.tasks.items()}
        for value in _VALUES
    ]
    runs = []
    with closing(open_tester(environment, settings, emit)) as tester:
        for overlay in ({}, *overlays):
            report = tester.run(sources.project(overlay, holdout=True), checks)
            runs.append(distinct(interpret(report, {**sources.versions, **overlay})))
    return [*_broken(runs), *_vacuous(runs[1:]), *_untested(plan, runs)]


def _broken(runs: Sequence[list[Finding]]) -> Iterator[Flaw]:
    """Failures that will be there whatever a model writes."""
    flaws = {}
    for run in reversed(runs):
        for found in run:
            result, on_skeleton = found.result, run is runs[0]
            own_fault = not found.frames and _MISTAKE.match(result.error) and not _has_empty_class(found)
            if found.failed and (own_fault or not found.touched or (on_skeleton and _only_imports(found))):
                is_test = "::" in result.id and not result.error.startswith("NoTests")
                message = f"{'cannot pass' if is_test else 'cannot be collected'}: {result.error}"
                if result.error.startswith("ModuleNotFoundError"):
                    message += '. Add the package to "requirements" or "test_requirements".'
                flaws[result.id] = Flaw("broken", result.id, message)
    yield from flaws.values()


def _has_empty_class(found: Finding) -> bool:
    """The stand-in for a class takes no arguments, which says nothing against the test."""
    return any(f"{hole.name}() takes no arg" in found.result.error for hole in found.loaded)


def _only_imports(found: Finding) -> bool:
    """An open Python hole would have reported being reached. An open data file is just empty."""
    return not any(hole.name == "<file>" for hole in found.loaded)


def _vacuous(runs: Sequence[list[Finding]]) -> Iterator[Flaw]:
    passing = [{found.result.id: found for found in run if found.proves} for run in runs]
    for name, found in passing[0].items():
        if found.ran and all(name in run for run in passing[1:]):
            yield Flaw("vacuous", name, "passes whatever the holes return. Assert on a result.")
        elif not found.touched and all(name in run for run in passing[1:]):
            yield Flaw("vacuous", name, "passes without reaching any hole, so it proves no generated code.")


def _untested(plan: Plan, runs: Sequence[list[Finding]]) -> Iterator[Flaw]:
    findings = [found for run in runs for found in run if not found.result.id.endswith(".py::import")]
    reached = {hole for found in findings for hole in found.ran | found.result.holes}
    used = {path for found in findings for path in found.result.used}
    tests = [source for path, source in {**plan.given, **plan.holdout}.items() if path.endswith(".py")]
    texts = [source.read_text(encoding="utf-8", errors="replace") for source in tests]
    for file in plan.spec.files:
        examples = (doctest.text for doctest in plan.tasks[file.path].contract.doctests if file.doctests)
        texts += (line for text in examples for line in re.findall(r"(?:>>>|\.\.\.) .*", text))
    words = {word for text in texts for word in re.findall(r"\w+", text)}
    for task in plan.tasks.values():
        for hole in task.contract.holes:
            whole = hole.kind in ("module", "file")
            named = (
                (task.path in used or words.intersection(task.exports)) if whole else _name(hole.id) in words
            )
            if not (named or hole.id in reached or task.is_test):
                subject = task.path if whole else f"{task.path}::{hole.id.name}"
                yield Flaw("untested", subject, "no test names or reaches it. Add a test or a doctest.")


def _name(hole: HoleId) -> str:
    """A special method is used through its class."""
    return re.sub(r"\.__\w+__$", "", hole.name).rpartition(".")[2]
