"""Puts sampled bodies to the test, and keeps a change only if it makes things better."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, islice, product

from orbit.controller.build import Build
from orbit.controller.evaluate import Evaluator, failure_logs
from orbit.controller.sources import Candidate, Version
from orbit.controller.state import PROJECT, BuildState, Evaluation
from orbit.core.events import Step
from orbit.core.text import some
from orbit.executor.prompts import Feedback
from orbit.languages.base import WHOLE, Fill, HoleId
from orbit.verify.base import Check, PytestCheck, SuiteCheck
from orbit.verify.evidence import Finding, Findings, distinct, family, interpret, is_improvement, is_node_id

_MOST_CONSIDERED = 500
_MOST_TESTED = 16
"""Combinations in one search. A test run is far cheaper than a request, but it is not free."""

Change = Sequence[Fill]
_Bodies = frozenset[tuple[HoleId, str]]


class Search:
    """One trial runs at a time, so none is judged against a project that changed under it."""

    def __init__(self, build: Build, tests: Evaluator) -> None:
        self._state = build.state
        self._sources = build.state.sources
        self._store = build.fills
        self._workers = build.workers
        self._tests = tests
        self._emit = build.emit
        self._turn = asyncio.Lock()
        self._tried: set[str] = set()
        self._known_to_fail: defaultdict[str, set[_Bodies]] = defaultdict(set)

    async def refresh(self, checks: Collection[Check]) -> bool:
        """Run these checks together, unless each has already run on the project as it stands."""
        async with self._turn:
            if self._state.current >= set(checks):
                return False
            self._commit({}, await self._run({}, checks, PROJECT))
            return True

    async def holdout(self, checks: Collection[Check]) -> list[Finding]:
        """Run the holdout tests. The state never gets their findings, so nothing is asked for them."""
        report = await self._workers.test(self._sources.project({}, holdout=True), tuple(checks))
        return distinct(interpret(report, self._sources.versions))

    async def fill_open_holes(self, path: str, proposal: Change = ()) -> bool:
        """Any valid body is better than a hole, so these are kept whatever the tests say.

        The rest of the `proposal` comes along only if they are not valid without it.
        """
        async with self._turn:
            current = self._sources.versions[path]
            pools = [pool for hole in current.open_holes if (pool := self._store.pool(hole))]
            if not (pools or proposal):
                return False
            version, _ = self._sources.valid_part(path, {**current.fills, **{p[0].hole: p[0] for p in pools}})
            for candidate in ({path: version}, proposal and self._candidate(proposal)):
                if candidate and candidate.get(path, current).fills.keys() > current.fills.keys():
                    await self._take(candidate)
                    return True
            return False

    async def put(self, path: str, version: Version) -> None:
        async with self._turn:
            await self._take({path: version})

    async def _take(self, candidate: Candidate) -> None:
        findings = await self._trial(candidate, lambda _: True, with_suite=False)
        self._commit(candidate, findings)

    async def improve(self, owner: str, suspects: Sequence[HoleId], first: Sequence[Change] = ()) -> bool:
        """Search the suspects' sampled bodies for a combination that fails less, starting with `first`."""
        async with self._turn:
            changes = islice(self._changes(suspects, first), _MOST_CONSIDERED)
            overlays = (self._candidate(change) for change in changes if self._promising(owner, change))
            for candidate in islice(filter(None, overlays), _MOST_TESTED):
                findings = await self._trial(candidate, self._improves, about=owner)
                if self._improves(findings):
                    self._commit(candidate, findings)
                    return True
                self._turn_down(candidate, findings)
                proposal = self._state.proposal(owner)
                if self._sources.digest(candidate) == self._digest_with(proposal.fills.values()):
                    failures = tuple(test for test in distinct(findings) if test.failed)
                    self._state.propose(owner, replace(proposal, failures=failures))
            return False

    def _digest_with(self, fills: Iterable[Fill]) -> str:
        return self._sources.digest(self._sources.with_fills(fills))

    async def swap(self, change: Change) -> bool:
        """Take these bodies in place of the present ones, unless a test then does worse."""

        def is_no_worse(findings: Findings) -> bool:
            old, new = distinct(self._state.findings, findings), distinct(findings)
            lost = {x.result.id for x in old if x.passed} - {x.result.id for x in new if x.passed}
            broken = {x.result.id for x in new if x.failed} - {x.result.id for x in old if x.failed}
            return not (lost or broken)

        async with self._turn:
            if not (candidate := self._candidate(change)):
                return False
            findings = await self._trial(candidate, is_no_worse, with_suite=False)
            if not is_no_worse(findings):
                self._turn_down(candidate, findings)
                return False
            self._commit(candidate, findings)
            return True

    async def trim(self, path: str) -> None:
        """Give back their old code to the functions whose change the tests turn out not to need."""
        async with self._turn:
            if self._sources.versions[path].adopted_from:
                return
            document = self._sources.versions[path].document
            chosen = self._sources.versions[path].changed.intersection(document.originals)
            for hole in sorted(chosen - self._state.required[path]):
                if sum(len(version.changed) for version in self._sources.versions.values()) < 2:
                    return
                if candidate := self._candidate([document.originals[hole]]):
                    findings = await self._trial(candidate, _all_pass)
                    if _all_pass(findings):
                        self._commit(candidate, findings)

    def _improves(self, findings: Findings) -> bool:
        """Of a suite only the failures are kept, so any new one among them is a test that broke."""
        state, known = self._state, {family(x.result.id) for x in distinct(self._state.findings) if x.failed}
        broken = (x for x in distinct(findings, state.suite) if x.failed and family(x.result.id) not in known)
        return not any(broken) and is_improvement(state.findings, findings)

    def _changes(self, suspects: Sequence[HoleId], first: Sequence[Change]) -> Iterator[Change]:
        def unused(fills: Sequence[Fill]) -> list[Fill]:
            return [f for f in fills if self._sources.versions[f.hole.path].fills.get(f.hole) != f]

        yield from filter(None, map(unused, first))
        pools = [pool for hole in suspects if (pool := unused(self._store.pool(hole)))]
        for size in range(1, len(pools) + 1):
            for group in combinations(pools, size):
                yield from product(*group)

    def _promising(self, owner: str, change: Change) -> bool:
        """A test fails again if all that it ran is the same, so most combinations need no run."""
        new = {fill.hole: fill.digest for fill in change}
        errors = " ".join(test.result.error for test in self._state.failures(owner))
        if _untraced(self._state, new) or any(f"{hole.name}()" in errors for hole in new):
            return True

        def will_fail(test: Finding) -> bool:
            return any(
                all(new.get(hole, self._digest(hole, {})) == digest for hole, digest in bodies)
                for bodies in self._known_to_fail.get(test.result.id, ())
            )

        gates = self._state.gates({owner, *(hole.path for hole in new)})
        passing = (test for test in distinct(self._state.findings, gates) if test.passed)
        return not all(map(will_fail, self._state.failures(owner))) and not any(map(will_fail, passing))

    def _candidate(self, change: Change) -> Candidate | None:
        candidate = self._sources.with_fills(change)
        if self._sources.digest(candidate) in self._tried:
            return None
        names = {path: version.names for path, version in candidate.items() if len(candidate) > 1}
        return None if any(self._sources.problems(x, names) for x in candidate.values()) else candidate

    async def _trial(
        self,
        candidate: Candidate,
        worth_more: Callable[[Findings], bool],
        *,
        with_suite: bool = True,
        about: str = "",
    ) -> Findings:
        findings: Findings = {}
        for checks in stages(self._state, self._sources.changed_by(candidate), with_suite=with_suite):
            findings = merged(
                self._state, findings, await self._run(candidate, checks, about or min(candidate))
            )
            if joined := [x for x in self._state.watched if x in findings and x not in self._state.findings]:
                self._commit({}, await self._run({}, joined, PROJECT))  # to have something to compare with
            if not worth_more(findings):
                break
        return findings

    async def _run(self, candidate: Candidate, checks: Collection[Check], about: str) -> Findings:
        self._tried.add(self._sources.digest(candidate))
        if not checks:
            return {}
        findings = await self._tests.run(candidate, checks)
        tests = distinct(findings)
        for test in tests:
            if test.touched and test.failed:
                bodies = frozenset((hole, self._digest(hole, candidate)) for hole in test.touched)
                self._known_to_fail[test.result.id].add(bodies)
        if traced := distinct(findings, (x for x in findings if not isinstance(x, SuiteCheck))):
            self._emit(_verdict(about, traced))
        return findings

    def _digest(self, hole: HoleId, candidate: Candidate) -> str:
        return (candidate.get(hole.path) or self._sources.versions[hole.path]).digest_of(hole)

    def _commit(self, candidate: Candidate, findings: Findings) -> None:
        changed = self._sources.changed_by(candidate)
        self._store.choose(fill for hole in changed if (fill := candidate[hole.path].fills.get(hole)))
        self._state.accept(Evaluation(candidate, findings))

    def _turn_down(self, candidate: Candidate, findings: Findings) -> None:
        """Feedback is about the model's latest answer, so note why that one was not kept."""
        failures = [test for test in distinct(findings) if test.failed]
        fills = [candidate[hole.path].fills[hole] for hole in self._sources.changed_by(candidate)]
        if any(self._store.pool(fill.hole)[:1] not in ([fill], []) for fill in fills):
            return  # an older answer took part, and the failure may be its own
        for fill in fills:
            if cause := next((test for test in failures if fill.hole in test.touched), None):
                self._state.reject(fill.hole, Feedback.on(fill, cause.result.message))


def _all_pass(findings: Findings) -> bool:
    return not any(test.failed or test.undecided for test in distinct(findings))


def _verdict(about: str, tests: Sequence[Finding]) -> Step:
    failed = [test.result for test in tests if test.failed]
    counts = {
        "passed": sum(test.proves for test in tests),
        "failed": len(failed),
        "undecided": sum(test.undecided for test in tests),
    }
    text = ", ".join(f"{number} {word}" for word, number in counts.items() if number) or "the imports work"
    names = (
        f" ({some((result.id.partition('::')[2] or result.id for result in failed), 3)})" if failed else ""
    )
    return Step(
        about,
        f"tests: {text}{names}",
        failure_logs(failed),
        "verdict",
    )


def stages(state: BuildState, changed: Collection[HoleId], *, with_suite: bool) -> list[list[Check]]:
    """Return the checks to run, in turn. A change that fails one stage needs no later one."""
    checks: list[Check] = [x for x in _affected(state, set(changed)) if not isinstance(x, SuiteCheck)]
    failing = [test for test in distinct(state.findings, state.suite) if test.failed]
    is_due = failing or (state.plan.base and not state.has_slow_suite)
    suite: list[Check] = list(state.suite) if with_suite and is_due else []
    traced = {test.result.id for test in distinct(state.findings, checks) if test.failed}
    first, second = checks, list[Check]()
    if state.plan.base:
        own = set(filter(state.gates_a_live_file, checks))
        first = _narrowed(state, checks, lambda check, test: test.failed or (test.undecided and check in own))
        first += [check for check in checks if not _can_narrow(state, check)]
        rest = [check for check in checks if check not in first]
        second = _narrowed(state, rest, lambda _, test: test.passed and not test.touched.isdisjoint(changed))
    if failing and traced.isdisjoint(test.result.id for test in failing):  # only the suite can show progress
        return [[*first, *suite], second]
    return [first, second, suite]


def merged(state: BuildState, known: Findings, new: Findings) -> Findings:
    """`known` brought up to date. A test that a narrowed check left out stands as it last ran."""
    findings = dict(known)
    for check, found in new.items():
        if isinstance(check, PytestCheck) and check.only is not None:
            whole = replace(check, only=None)
            last = findings.get(whole, state.findings.get(whole, ()))
            findings[whole] = (*(test for test in last if _stable_id(test) not in check.only), *found)
        else:
            findings[check] = found
    return findings


def _affected(state: BuildState, changed: set[HoleId]) -> list[Check]:
    """The changed files' gates, and every check that fails or that met one of the changed holes.

    A new project's own tests are not run for each hole that they wait on, but once all files are written.
    """
    filling = not state.plan.base and any(
        hole not in state.sources.versions[hole.path].fills for hole in changed
    )
    paths, loaded = sorted({hole.path for hole in changed}), _untraced(state, changed)
    affected = [
        check
        for check in dict.fromkeys([*state.meeting(paths), *state.failing])
        if state.gates_a_live_file(check) or (not filling and check in state.gate(PROJECT))
        if any(
            not changed.isdisjoint(found.touched | found.result.holes)
            or loaded & found.result.used
            or any(HoleId(path, WHOLE) in found.result.holes for path in paths)
            or (found.failed and not found.touched)
            for found in state.findings[check]
        )
    ]
    if any(check in state.gate(PROJECT) for check in affected):  # the rest costs little beside these,
        affected += state.gates(state.complete())  # and saves running them all again at the end
    return list(dict.fromkeys([*state.gates(paths), *affected]))


def _untraced(state: BuildState, holes: Collection[HoleId]) -> set[str]:
    """Return the files in which one of these holes is old code that no trace shows, such as a constant."""
    versions = (state.sources.versions[path] for path in {hole.path for hole in holes})
    old = (x for each in versions for x in each.holes if x.kind != "function" and x.id not in each.standing)
    return {hole.id.path for hole in old if hole.id in holes}


def _stable_id(test: Finding) -> str:
    return family(test.result.id) if is_node_id(test.result.id) else test.result.id


def _can_narrow(state: BuildState, check: Check) -> bool:
    return isinstance(check, PytestCheck) and check in state.findings


def _narrowed(
    state: BuildState, checks: Iterable[Check], wanted: Callable[[Check, Finding], bool]
) -> list[Check]:
    narrowed: list[Check] = []
    for check in checks:
        if not (isinstance(check, PytestCheck) and check in state.findings):
            continue
        ids = frozenset(_stable_id(test) for test in state.findings[check] if wanted(check, test))
        uncollected = any("::" not in name or name == check.selector for name in ids)
        if uncollected:
            narrowed.append(check)
        elif ids:
            narrowed.append(replace(check, only=ids))
    return narrowed
