"""Tests that a model wrote. They must be able to fail, and unlike the user's they may be wrong."""

from collections import Counter
from collections.abc import Callable, Collection

from orbit.contract.base import HoleId
from orbit.controller.board import Board
from orbit.controller.site import Site
from orbit.controller.sources import Overlay, generated
from orbit.controller.trials import Trials
from orbit.events import Step
from orbit.executor.prompts import Feedback
from orbit.verify.base import PytestCheck
from orbit.verify.evidence import Finding, distinct, interpret

SOLUTIONS_TO_DOUBT = 3
_MOST_REWRITES = 2
"""For each file. Without a limit, tests would be rewritten until they agreed with broken code."""
_OWN_MISTAKES = ("NameError", "UnboundLocalError", "ModuleNotFoundError", "FixtureLookupError")


class WrittenTests:
    def __init__(self, site: Site, trials: Trials, has_rounds: Callable[[str], bool]) -> None:
        self._site = site
        self._board = site.board
        self._trials = trials
        self._has_rounds = has_rounds
        self._doubted: Counter[str] = Counter()

    async def examine(self, owner: str) -> bool:
        """Vet a test file, or reopen one that is to blame for this gate. False if neither was due."""
        if self._board.awaits_vetting(owner):
            await self._vet(owner)
            return True
        for failure in self._board.failures(owner):
            if (path := self._board.written_in(failure)) and (reason := self._charge(owner, path, failure)):
                await self._reopen(path, [hole for hole in failure.touched if hole.path == path], reason)
                return True
        return False

    async def _vet(self, path: str) -> None:
        board, version = self._board, self._board.sources.versions[path]
        overlay = {**self._idle_code(), path: version}
        report = await self._site.workers.test(board.sources.project(overlay), (PytestCheck(path),))
        tests = distinct(interpret(report, {**board.sources.versions, **overlay}))
        refusal = _refusal if _tests_planned_code(board, path) else _refusal_for_given_code
        if reason := refusal(board, list(filter(board.written_in, tests))):
            await self._reopen(path, (), reason)
        else:
            board.vetted[version.digest] = frozenset(test.result.id for test in tests if test.passed)

    def _idle_code(self) -> Overlay:
        """New code returns None. Old code is as it was before the change, unless the change is in it."""
        board, idle = self._board, {}
        for path, task in board.plan.tasks.items():
            if not task.is_test:
                old, applied = task.contract.originals, board.applied.get(path, ())
                kept = {hole: fill for hole, fill in old.items() if hole not in applied}
                idle[path] = generated(task.contract, {**old, **task.contract.stand_ins("None"), **kept})
        return idle

    def _charge(self, owner: str, path: str, failure: Finding) -> str:
        """Why this failure is held against the test; empty if it is held against the code."""
        board, name = self._board, failure.result.id.rpartition("::")[2]
        if path in board.defeats or board.open_holes(path) or not self._has_rounds(path):
            return ""
        if is_own_mistake(board, failure):
            return f"{name} fails by a mistake of its own:\n{failure.result.message}"
        if self._doubted[path] >= _MOST_REWRITES:
            return ""
        if self._trials.solutions_that_fail(owner, failure) < SOLUTIONS_TO_DOUBT:
            return ""
        self._doubted[path] += 1
        # What the code returned is left out, or the new test would simply expect that.
        return f"Several different solutions all fail {name}. Assert only what the docstrings state."

    async def _reopen(self, path: str, holes: Collection[HoleId], reason: str) -> None:
        board, version = self._board, self._board.sources.versions[path]
        ours = board.changed(path).intersection(holes) or board.changed(path)
        dropped = {hole: fill for hole, fill in version.fills.items() if hole in ours}
        kept = {hole: fill for hole, fill in version.fills.items() if hole not in dropped}
        self._site.emit(Step(path, f"to be rewritten: {reason.splitlines()[0]}", reason, "verdict"))
        self._site.fills.shelve(dropped.values())
        await self._trials.put(path, generated(version.contract, kept))
        afresh = self._doubted[path] >= _MOST_REWRITES  # shown its old tests, a model tends to copy them
        for hole, fill in dropped.items():
            board.rejected[hole] = Feedback.on(None if afresh else fill, reason)


def is_own_mistake(board: Board, failure: Finding) -> bool:
    """It fails whatever the code under test does."""
    path, result = failure.result.id.partition("::")[0], failure.result
    in_the_test = all(frame.path == path for frame in result.frames[-1:])
    return not _reaches_code(board, failure) or (in_the_test and result.error.startswith(_OWN_MISTAKES))


def _reaches_code(board: Board, test: Finding) -> bool:
    holes = test.touched | test.result.holes
    if any(not board.plan.tasks[hole.path].is_test for hole in holes):
        return True
    # An edit may be about to add the very argument that the test passes.
    edited = (hole.name for holes in board.required.values() for hole in holes)
    return any(f"{name}() " in test.result.error for name in edited)


def _tests_planned_code(board: Board, path: str) -> bool:
    tasks = board.plan.tasks
    subjects = (tasks[need] for need in tasks[path].dependencies or tasks if need in tasks)
    return any(task.contract.holes and not task.is_test for task in subjects)


def _refusal_for_given_code(board: Board, tests: Collection[Finding]) -> str:
    """Given code has no holes that could return None, so it must do that the tests call it and pass."""
    if broken := [test.result for test in tests if test.failed]:
        return f"{broken[0].id} fails, and the code under test is not to change:\n{broken[0].message}"
    if any(place.path not in board.written_tests for test in tests for place in test.result.ran):
        return ""
    return (
        "These tests run none of the code under test. Import that code, call it, and assert on its results."
    )


def _refusal(board: Board, tests: Collection[Finding]) -> str:
    """`tests` ran against code that does nothing."""
    if any((test.failed or test.undecided) and _reaches_code(board, test) for test in tests):
        return ""
    if broken := [test.result for test in tests if test.failed]:
        return f"{broken[0].id} fails without calling the code under test:\n{broken[0].message}"
    return (
        "These tests also pass when the code under test does nothing and returns None. "
        "Import that code, call it, and assert on its results."
    )
