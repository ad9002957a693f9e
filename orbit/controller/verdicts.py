"""The state of each task, read off the board."""

import ast
from collections.abc import Sequence
from functools import cached_property

from orbit.controller.board import PROJECT, Board, Defeat
from orbit.summary import State, TaskSummary
from orbit.text import some
from orbit.verify.evidence import Finding, distinct, proven_holes


class Verdicts:
    """A reading of the board at one moment. `final`: nothing more will be written or tested in this run."""

    def __init__(
        self, board: Board, *, final: bool, keep_going: bool, holdout: Sequence[Finding] = ()
    ) -> None:
        self._board = board
        self._final = final
        self._keep_going = keep_going
        self._findings = [*distinct(board.findings), *holdout]

    def of(self, path: str) -> tuple[State, str]:
        """The state that the file has once it is promoted, and a note for the user."""
        board = self._board
        if path in board.defeats:
            return State.FAILED, ""
        if path in self._blocked and not (self._keep_going and not board.needs_work(path)):
            return State.BLOCKED, f"waits for {some(self._causes(path))}"
        if board.needs_work(path) or any(check not in board.findings for check in board.gate(path)):
            return State.PENDING, ""
        proven, unproven = self._proof(path)
        waiting = self._unsettled(path) or (not proven and (not self._final or self._unsettled(PROJECT)))
        if waiting and not (self._final and self._keep_going and board.defeats):
            return State.PROVISIONAL, "its tests wait for other files"
        if waiting:
            return State.UNVERIFIED, "its tests wait for a failed file"
        if not proven:
            return State.UNVERIFIED, "no passing test ran its code"
        return State.BUILT, f"no test ran {some(unproven)}" if unproven else ""

    @cached_property
    def _blocked(self) -> set[str]:
        return self._board.blocked()

    def _causes(self, path: str) -> list[str]:
        needs = self._board.plan.graph.pred[path]
        return [need for need in needs if need in self._blocked or need in self._board.defeats]

    def _unsettled(self, owner: str) -> bool:
        findings = distinct(self._board.findings, self._board.gate(owner))
        return any(found.undecided or found.failed for found in findings)

    def _proof(self, path: str) -> tuple[bool, list[str]]:
        version = self._board.sources.versions[path]
        if not version.holes:
            loaded = any(found.proves and path in found.result.used for found in self._findings)
            return loaded or _has_no_code(path, version.rendered.text), []
        proven = set(proven_holes(self._findings, version, path))
        functions = [hole.id for hole in version.holes if hole.kind == "function"]
        unproven = [hole.name for hole in functions if hole not in proven]
        # Constants that were only loaded say nothing for the functions beside them.
        return bool(proven) and (not functions or len(unproven) < len(functions)), unproven


def overall_defeat(
    board: Board, tasks: Sequence[TaskSummary], holdout: Sequence[Finding], *, strict: bool, final: bool
) -> Defeat:
    """Why the build fails although no single file does; without an error if there is no such reason."""
    if failed := [found.result for found in holdout if found.failed or found.undecided]:
        error = f"A holdout test fails: {failed[0].id}\n{failed[0].message}"
        return Defeat(error, tuple(result.id for result in failed))
    if board.defeats or not final:
        return board.defeats.get(PROJECT, Defeat(""))
    if needed := sorted({hole.path for found in distinct(board.findings) for hole in found.result.holes}):
        return Defeat(f'Some tests also need {some(needed)}. Add that to --only, or to "depends_on".')
    unverified = [task.path for task in tasks if task.state is State.UNVERIFIED and task.path in board.scope]
    if strict and unverified:
        return Defeat(f"--strict: no passing test ran the code of {some(unverified)}. Add tests for them.")
    return Defeat("")


def _has_no_code(path: str, text: str) -> bool:
    if not path.endswith(".py"):
        return not text.strip()
    module = ast.parse(text)
    return len(module.body) == (ast.get_docstring(module) is not None)
