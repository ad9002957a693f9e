"""Runs checks on a candidate, and makes sure of each failure before a model is asked about it.

A quick run traces a few tests. It can mislead: a test may be flaky, may need the tests before it, or may
fail through a result that an earlier test left in a cache. The project's suite has the last word.
"""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from orbit.controller.build import Build
from orbit.controller.sources import Candidate
from orbit.controller.state import PROJECT
from orbit.core.events import Step
from orbit.core.testid import TestId
from orbit.core.text import digest
from orbit.languages.base import HoleId
from orbit.planner.packaging import README, pyproject_for, readme_for
from orbit.sandbox.workspace import Project
from orbit.verify.base import Check, InstallCheck, ModuleCheck, PytestCheck, Report, Result, SuiteCheck
from orbit.verify.evidence import Finding, Findings, distinct, family, interpret, is_node_id

_SUITE_TRIES = 3
_MOST_WATCHED = 20
"""Of the failures of one run of the suite. A few show what is wrong, and the suite still has the rest."""
_QUICK_SUITE_S = 2
"""A suite that takes less is asked about every failing candidate, and a slower one about each new failure."""
Contents = Mapping[str, bytes | None]
"""Of each planned file; None for one that is not there."""


class Evaluator:
    def __init__(self, build: Build) -> None:
        self._build = build
        self._state = build.state
        self._suite = Suite(build)
        self._sure: set[object] = set()
        """The failures that came back when they were run again."""
        self._order_dependent: set[str] = set()
        self._rechecked: set[SuiteCheck] = set()
        self._failed_bare: set[str] = set()
        self._unrelated: set[tuple[str, str]] = set()
        """The ids and errors of failures that need no change to happen."""

    async def run(self, candidate: Candidate, checks: Collection[Check]) -> Findings:
        """Return the findings of these checks, and of any test that a suite among them adds to the gate."""
        findings = await self._quick(candidate, [x for x in checks if not isinstance(x, SuiteCheck)])
        doubtful = [test for test in _failing_tests(findings) if _signature(test.result) not in self._sure]
        findings = await self._without_flukes(candidate, findings, doubtful)
        findings = await self._as_in_the_suite(candidate, findings, doubtful)
        findings = await self._attributed(candidate, findings)
        for check in checks:
            if isinstance(check, SuiteCheck) and self._state.can_run_suite(candidate):
                findings = {**findings, **await self._whole(candidate, check)}
        return findings

    async def _quick(self, candidate: Candidate, checks: Collection[Check]) -> Findings:
        """A run that the scout has made of the untouched project stands for the first of its check."""
        workers, findings = self._build.workers, dict[Check, tuple[Finding, ...]]()
        for check in checks:
            if (known := workers.known_runs.pop((check, digest()), None)) and not self._changed(candidate):
                findings[check] = self._read(known, candidate)[check]
        if rest := tuple(check for check in checks if check not in findings):
            findings |= self._read(await workers.test(self._state.project(candidate), rest), candidate)
        return findings

    def _read(self, report: Report, candidate: Candidate) -> Findings:
        findings = interpret(report, {**self._state.sources.versions, **candidate})
        return {check: self._state.baseline.applied_to(check, found) for check, found in findings.items()}

    async def _without_flukes(
        self, candidate: Candidate, findings: Findings, doubtful: Sequence[Finding]
    ) -> Findings:
        """Run the checks with a new failure again, in the same order. A test that then passes is flaky."""
        names = {test.result.id for test in doubtful}
        checks = [check for check, found in findings.items() if any(x.result.id in names for x in found)]
        again = distinct(await self._quick(candidate, checks))
        self._sure.update(_signature(test.result) for test in again if test.failed)
        passing = {test.result.id: test for test in again if test.passed and test.result.id in names}
        self._state.note_flaky(passing)
        return _with(findings, passing)

    async def _as_in_the_suite(
        self, candidate: Candidate, findings: Findings, doubtful: Sequence[Finding]
    ) -> Findings:
        """Let a test that fails by itself stand as it does among all the others."""
        state = self._state
        failing = [test for test in _failing_tests(findings) if is_node_id(test.result.id)]
        before = [result for check in state.suite for result in state.baseline.runs.get(check, ())]
        is_quick = before and state.suite_seconds < _QUICK_SUITE_S
        failed = {(result.id, _exception(result)) for result in before if result.outcome == "failed"}
        ways = {(test.result.id, _exception(test.result)) for test in doubtful}
        is_news = bool(ways - failed if self._changed(candidate) else ways)
        is_due = is_quick or is_news or any(x.result.id in self._order_dependent for x in failing)
        if not (failing and is_due and state.can_run_suite(candidate) and self._leaves_tests_out(findings)):
            return findings
        contents, judged = self._suite.after(candidate), {}
        if state.has_slow_suite and self._changed(candidate):  # the tests' own files stand for it
            files = {PytestCheck(TestId(x.result.id).source, named=False): None for x in failing}
            results = {x.result.id: x.result for x in distinct(await self._quick(candidate, files))}
        else:
            suites = [check for check in state.suite if not isinstance(check, InstallCheck)]
            results = {x.id: x for check in suites for x in await self._suite.run(check, contents)}
        for test in failing:
            name, result = test.result.id, results.get(test.result.id)
            if result and result.outcome != "skipped" and _exception(result) != _exception(test.result):
                self._order_dependent.add(name)
                judged[name] = _traced_as(result, test)
        return _with(findings, judged)

    def _leaves_tests_out(self, findings: Findings) -> bool:
        plan = self._state.plan
        planned = (*plan.checks, *self._state.gates(plan.tasks))
        return bool(plan.base) or any(isinstance(x, PytestCheck) and x not in findings for x in planned)

    async def _attributed(self, candidate: Candidate, findings: Findings) -> Findings:
        """Find the code behind failures and new passes that ran none, as when a cache gave its result."""
        state, changed = self._state, self._changed(candidate)
        fresh = [x for x in distinct(findings) if x.passed and x.result.id in self._failed_bare]
        bare = [x for x in (*_failing_tests(findings), *fresh) if not x.touched and not state.written_in(x)]
        self._failed_bare.update(test.result.id for test in bare)
        bare = [test for test in bare if (test.result.id, test.result.error) not in self._unrelated]
        alone = {test.result.id: test for test in distinct(await self._quick(candidate, _watching(bare)))}
        traced = {}
        for test in bare:
            name = test.result.id
            if name in alone and alone[name].touched:
                traced[name] = _traced_as(test.result, alone[name])
            elif (
                test.failed
                and state.plan.base
                and changed
                and (name in state.baseline.passed or not test.result.denial)
            ):
                traced[name] = replace(test, loaded=changed)
            else:
                self._unrelated.add((name, test.result.error))
        return _with(findings, traced)

    async def _whole(self, candidate: Candidate, check: SuiteCheck) -> Findings:
        """Run a suite, and trace its failures. Those that also fail alone join the project's gate."""
        state = self._state
        found, alone = await self._until_sure(candidate, check)
        # No reply mends a test that needs a file which --only leaves out.
        waits = {test.result.id: test for test in distinct(alone) if test.result.holes}
        found = [waits.get(test.result.id, test) if test.failed else test for test in found]
        traces = {family(test.result.id): test for test in distinct(alone) if test.touched}
        failures = (self._charged(x, traces.get(family(x.result.id)), candidate) for x in found if x.failed)
        # Passing tests of Python are of use only with a trace. Those of other languages never have one.
        proofs = (x for x in found if state.plan.base and x.passed and not is_node_id(x.result.id))
        waiting = (test for test in found if test.undecided)
        watched: Findings = {each: alone[each] for each in _failing(alone)}
        state.watch(watched)
        bare = {
            x.result.id: self._charged(x, None, candidate)
            for x in distinct(watched)
            if x.failed and not x.touched
        }
        return {check: (*proofs, *waiting, *failures), **_with(watched, bare)}

    async def _until_sure(
        self, candidate: Candidate, check: SuiteCheck
    ) -> tuple[Sequence[Finding], Findings]:
        """Run a suite until it passes or a failure is certain. Also returns how the failures do alone."""
        contents, unsure = self._suite.after(candidate), list[str]()
        for attempt in range(_SUITE_TRIES):
            results = await self._suite.run(check, contents, again=attempt > 0)
            await self._doubt_excuses(check, results)
            found = self._read(Report({check: results}), candidate)[check]
            if not (failures := [test for test in found if test.failed]):
                self._state.note_flaky(unsure)
                return found, {}
            unsure += (test.result.id for test in failures)
            keys = {(check, family(test.result.id)) for test in failures}
            alone = await self._quick(candidate, _watching(failures))
            is_sure = keys & self._sure or any(test.result.was_stopped for test in failures)
            if is_sure or _failing(await self._quick(candidate, _failing(alone))):
                break
        self._sure |= keys
        return found, alone

    async def _doubt_excuses(self, check: SuiteCheck, results: Sequence[Result]) -> None:
        """Run the old code again if a test fails in a new way. Its failure before may have been a fluke."""
        state, baseline = self._state, self._state.baseline
        excused = set(baseline.failed).difference(baseline.left_out)
        errors = {x.id: x.error for x in baseline.runs.get(check, ()) if x.id in excused}
        if check in self._rechecked or all(x.error in ("", errors.get(x.id, x.error)) for x in results):
            return
        self._rechecked.add(check)
        again = await self._suite.run(check, self._suite.before(), again=True)
        flaky = [result.id for result in again if result.outcome == "passed" and result.id in excused]
        failed = tuple(name for name in baseline.failed if name not in flaky)
        state.revise_baseline(replace(baseline, passed=baseline.passed.union(flaky), failed=failed))
        self._state.note_flaky(flaky)

    def _charged(self, failure: Finding, trace: Finding | None, candidate: Candidate) -> Finding:
        """Give a failure of the suite the code to blame: what it ran by itself, or else all that is new."""
        if trace and trace.failed:
            return trace if trace.result.id == failure.result.id else _traced_as(failure.result, trace)
        changed = self._changed(candidate)
        used = frozenset(hole for hole in changed if hole.path in failure.result.used)
        return replace(failure, loaded=used or changed, ran=trace.ran if trace else frozenset())

    def _changed(self, candidate: Candidate) -> frozenset[HoleId]:
        state = self._state
        applied = (hole for holes in state.applied.values() for hole in holes)
        versions = {**state.sources.versions, **candidate}
        return frozenset(applied).union(*(versions[path].changed for path in state.scope))


def _failing(findings: Findings) -> list[Check]:
    return [check for check, found in findings.items() if any(test.failed for test in found)]


def _failing_tests(findings: Findings) -> list[Finding]:
    """Return the failures that another run may tell more about. Others would be the same, or cost long."""
    tests = distinct(findings, (check for check in findings if not isinstance(check, ModuleCheck)))
    return [x for x in tests if x.failed and "::" in x.result.id and not x.result.was_stopped]


def _watching(tests: Iterable[Finding]) -> list[Check]:
    """Return quick checks for the Python tests among these, whatever their parameters are next time."""
    names = (test.result.id for test in tests)
    ids = (family(name) for name in names if is_node_id(name) or re.fullmatch(r"\S+\.py", name))
    return [PytestCheck(name, named=False) for name in list(dict.fromkeys(ids))[:_MOST_WATCHED]]


def _signature(result: Result) -> object:
    return family(result.id), _exception(result), result.frames[:1]


def _exception(result: Result) -> str:
    found = re.match(r"[\w.]*?(\w+)(:|$)", result.error, re.MULTILINE)
    return found[1] if found else result.error[:1]


def _traced_as(result: Result, trace: Finding) -> Finding:
    return replace(trace, result=replace(result, ran=trace.result.ran, used=trace.result.used))


def _with(findings: Findings, tests: Mapping[str, Finding]) -> Findings:
    return {check: tuple(tests.get(x.result.id, x) for x in found) for check, found in findings.items()}


class Suite:
    def __init__(self, build: Build) -> None:
        self._build = build
        self._state = build.state

    def before(self) -> Contents:
        """Return the planned files as `base` has them."""
        return {path: self._in_base(path) for path in self._state.plan.tasks}

    def after(self, candidate: Candidate) -> Contents:
        """Return the planned files as this run would leave them. It writes none that --only leaves out."""
        versions = {**self._state.sources.versions, **candidate}
        return {
            path: version.content if path in self._state.scope else self._as_it_is(path)
            for path, version in versions.items()
        }

    def _in_base(self, path: str) -> bytes | None:
        plan = self._state.plan
        if plan.tasks[path].existing is None and plan.base and (plan.base / path).is_file():
            return (plan.base / path).read_bytes()
        return plan.tasks[path].existing

    def _as_it_is(self, path: str) -> bytes | None:
        written = self._build.output.read(path)
        return self._in_base(path) if written is None else written

    def project(self, contents: Contents) -> Project:
        state = self._state
        project = state.project({})
        files = {path: file for path, file in project.files.items() if path not in state.sources.review_tests}
        written = {path: file for path, file in {**files, **contents}.items() if file is not None}
        project = replace(project, files=written, deselect=(*project.deselect, *state.baseline.left_out))
        visible = replace(state.plan, spec=state.plan.spec.model_copy(update={"holdout_tests": ()}))
        if pyproject := pyproject_for(visible):  # which holds the spec's options
            written |= {"pyproject.toml": pyproject, **({README: x} if (x := readme_for(visible)) else {})}
            return replace(project, files=written, pytest_options={})
        return project

    async def run(self, check: SuiteCheck, contents: Contents, *, again: bool = False) -> tuple[Result, ...]:
        """Return each test's result, and last that of the command as a whole."""
        known, project = self._build.workers.known_runs, self.project(contents)
        differing = (x for x in contents.items() if x[1] != self._in_base(x[0]))
        texts = (
            part for path, content in differing for part in (path, b"\0" if content is None else content)
        )
        key = check, digest(*texts, *project.deselect)
        if again or key not in known:
            command = shlex.join(check.words)
            self._build.emit(Step(PROJECT, f"running `{command}`"))
            known[key] = await self._build.workers.test(project, (check,))
            results = known[key].results[check]
            self._build.emit(
                Step(PROJECT, f"`{command}`: {tally(results)}", failure_logs(results), "verdict")
            )
        return known[key].results[check]


def tally(results: Iterable[Result]) -> str:
    """Count the outcomes, as in "3 passed, 1 failed". Imports and whole commands count if they fail."""
    counts = Counter[str](
        x.outcome
        for x in results
        if x.outcome == "failed" or not (x.id.endswith(".py::import") or x.is_whole_command)
    )
    shown = ("passed", "failed", *(outcome for outcome in ("skipped", "undecided") if counts[outcome]))
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in shown) if counts else "no named test"


def failure_logs(results: Iterable[Result]) -> str:
    return "\n\n".join(
        f"{each.id}\n{each.log or each.message}" for each in results if each.outcome == "failed"
    )
