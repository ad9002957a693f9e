"""Puts sampled bodies to the test, and keeps a change only if it makes things better."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, islice, product

from orbit.contract.base import Fill, HoleId
from orbit.controller.board import PROJECT, Board
from orbit.controller.sources import Overlay, generated
from orbit.controller.workers import Workers
from orbit.events import Emit, Step
from orbit.executor.prompts import Feedback
from orbit.store.fills import FillStore
from orbit.text import some
from orbit.verify.base import Check
from orbit.verify.evidence import Finding, Findings, distinct, interpret, is_improvement

_MOST_CONSIDERED = 500
_MOST_TESTED = 16
"""Combinations in one search. A test run is far cheaper than a request, but it is not free."""

Change = Sequence[Fill]
_Bodies = frozenset[tuple[HoleId, str]]


class Trials:
    """One trial runs at a time, so none is judged against a project that changed under it."""

    def __init__(self, board: Board, store: FillStore, workers: Workers, emit: Emit) -> None:
        self._board = board
        self._sources = board.sources
        self._store = store
        self._workers = workers
        self._emit = emit
        self._turn = asyncio.Lock()
        self._tried: set[str] = set()
        self._known_to_fail: defaultdict[str, set[_Bodies]] = defaultdict(set)

    async def refresh(self, checks: Collection[Check]) -> bool:
        """Run these checks together, unless each has already run on the project as it stands."""
        async with self._turn:
            if all(check in self._board.findings and check not in self._board.stale for check in checks):
                return False
            self._commit({}, await self._run({}, checks, PROJECT))
            return True

    async def holdout(self, checks: Collection[Check]) -> list[Finding]:
        """These findings never go on the board, so nothing can be retried or asked because of them."""
        report = await self._workers.test(self._sources.project({}, holdout=True), tuple(checks))
        return distinct(interpret(report, self._sources.versions))

    async def fill_open_holes(self, path: str) -> bool:
        """Any valid body is better than a hole, so these are kept whatever the tests say."""
        async with self._turn:
            current = self._sources.versions[path]
            pools = [pool for hole in current.open_holes if (pool := self._store.pool(hole))]
            if not pools:
                return False
            version, _ = self._sources.valid_part(path, {**current.fills, **{p[0].hole: p[0] for p in pools}})
            if not version.fills.keys() > current.fills.keys():
                return False
            overlay = {path: version}
            self._commit(overlay, await self._run(overlay, self._affected(overlay), path))
            return True

    async def improve(self, owner: str, suspects: Sequence[HoleId], first: Sequence[Change] = ()) -> bool:
        """Search the suspects' sampled bodies for a combination that fails less, starting with `first`."""
        async with self._turn:
            changes = islice(self._changes(suspects, first), _MOST_CONSIDERED)
            overlays = (self._overlay(change) for change in changes if self._promising(owner, change))
            for overlay in islice(filter(None, overlays), _MOST_TESTED):
                findings = await self._run(overlay, self._affected(overlay), min(overlay))
                if is_improvement(self._board.findings, findings):
                    self._commit(overlay, findings)
                    return True
                self._turn_down(overlay, findings)
            return False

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

        def will_fail(test: Finding) -> bool:
            return any(
                all(new.get(hole, self._digest(hole, {})) == digest for hole, digest in bodies)
                for bodies in self._known_to_fail.get(test.result.id, ())
            )

        passing = (test for test in distinct(self._board.findings, self._board.gate(owner)) if test.passed)
        return not all(map(will_fail, self._board.failures(owner))) and not any(map(will_fail, passing))

    def _overlay(self, change: Change) -> Overlay | None:
        overlay = {}
        for path in {fill.hole.path for fill in change}:
            current = self._sources.versions[path]
            new = {fill.hole: fill for fill in change if fill.hole.path == path}
            overlay[path] = generated(current.contract, {**current.fills, **new})
        if self._sources.digest(overlay) in self._tried:
            return None
        return None if any(map(self._sources.problems, overlay.values())) else overlay

    def _changed(self, overlay: Overlay) -> set[HoleId]:
        return {
            hole
            for path, version in overlay.items()
            for hole, fill in version.fills.items()
            if self._sources.versions[path].fills.get(hole) != fill
        }

    def _affected(self, overlay: Overlay) -> list[Check]:
        """The changed files' gates, and every check that fails or that met one of the changed holes.

        Project-wide tests are not run for each hole that they wait on, but once all files are written.
        """
        board, changed = self._board, self._changed(overlay)
        filling = any(hole not in self._sources.versions[hole.path].fills for hole in changed)
        others = board.gates(path for path in board.plan.tasks if path not in board.defeats)
        affected = [
            check
            for check in others + (() if filling else board.gate(PROJECT))
            if any(
                not changed.isdisjoint(found.touched | found.result.holes)
                or (found.failed and not found.touched)
                for found in board.findings.get(check, ())
            )
        ]
        if any(check in board.gate(PROJECT) for check in affected):  # the rest costs little beside these,
            affected += board.gates(board.complete())  # and saves running them all again at the end
        return list(dict.fromkeys([*board.gates(overlay), *affected]))

    async def _run(self, overlay: Overlay, checks: Collection[Check], about: str) -> Findings:
        self._tried.add(self._sources.digest(overlay))
        if not checks:
            return {}
        report = await self._workers.test(self._sources.project(overlay), tuple(checks))
        findings = interpret(report, {**self._sources.versions, **overlay})
        tests = distinct(findings)
        for test in tests:
            if test.failed and test.touched:
                bodies = frozenset((hole, self._digest(hole, overlay)) for hole in test.touched)
                self._known_to_fail[test.result.id].add(bodies)
        self._emit(_verdict(about, tests))
        return findings

    def _digest(self, hole: HoleId, overlay: Overlay) -> str:
        return (overlay.get(hole.path) or self._sources.versions[hole.path]).digest_of(hole)

    def _commit(self, overlay: Overlay, findings: Findings) -> None:
        board = self._board
        for hole in self._changed(overlay):
            board.rejected.pop(hole, None)
        self._store.choose(fill for version in overlay.values() for fill in version.fills.values())
        renamed = [path for path, new in overlay.items() if new.names != self._sources.versions[path].names]
        self._sources.versions.update(overlay)
        if overlay:
            board.stale.update(board.findings)
        board.findings.update(findings)
        board.stale.difference_update(findings)
        for path in renamed:
            self._check_users_of(path)

    def _check_users_of(self, path: str) -> None:
        """A file's names have changed, so a body elsewhere may use one that is gone. Reopen it."""
        board, word = self._board, self._board.plan.modules.get(path, path).rpartition(".")[2]
        for other in board.scope - {path}:
            current = self._sources.versions[other]
            if current.fills and word in current.rendered.text and self._sources.problems(current):
                self._sources.versions[other], problems = self._sources.valid_part(other, current.fills)
                for problem in problems:
                    if problem.hole:
                        board.rejected[problem.hole] = Feedback.on(
                            current.fills.get(problem.hole), problem.message
                        )

    def _turn_down(self, overlay: Overlay, findings: Findings) -> None:
        """Feedback is about the model's latest answer, so note why that one was not kept."""
        failures = [test for test in distinct(findings) if test.failed]
        for hole in self._changed(overlay):
            fill = overlay[hole.path].fills[hole]
            cause = next((test for test in failures if hole in test.touched), None)
            if cause and fill == self._store.pool(hole)[0]:
                self._board.rejected[hole] = Feedback.on(fill, cause.result.message)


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
        "\n\n".join(f"{r.id}\n{r.log or r.message}" for r in failed),
        "verdict",
    )
