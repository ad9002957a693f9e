"""What a run starts from: for each file the user's text if there is one, and else its stored fills."""

from collections.abc import Mapping

from orbit.controller.board import Board, Defeat
from orbit.controller.sources import adopted
from orbit.events import Emit, Step
from orbit.scheduler import Scheduler
from orbit.store.fills import FillStore
from orbit.store.output import Output
from orbit.summary import TaskSummary


class Loader:
    def __init__(self, board: Board, store: FillStore, output: Output, emit: Emit, *, force: bool) -> None:
        self._board = board
        self._store = store
        self._output = output
        self._emit = emit
        self._force = force

    def load(self, before: Mapping[str, TaskSummary]) -> None:
        board = self._board
        for path in Scheduler(board.plan).order():
            self._load(path)
            # With --only, what is already in the output is tested along, so that a change cannot break it.
            intact = before[path].state.done and before[path].digest == board.sources.versions[path].digest
            if intact and board.scope.issuperset(board.plan.graph.pred[path]):
                board.scope |= {path}

    def take_over(self, path: str) -> bool:
        """With `--force`, go on without the user's failing file. It stays until a better one is built."""
        place = self._board.sources.versions[path].adopted_from
        if not (place and self._force):
            return False
        self._emit(Step(path, f"{place} does not pass, and --force allows replacing it"))
        self._use_stored_fills(path)
        self._board.findings.clear()
        return True

    def _load(self, path: str) -> None:
        board, place = self._board, self._output.users_version(path)
        content = self._output.read(place) if place else None
        if place is None or content is None:
            self._use_stored_fills(path)
            return
        board.sources.versions[path], problems = adopted(board.plan.tasks[path].contract, content, place)
        if problems and path in board.scope and not self.take_over(path):
            board.defeats[path] = Defeat("\n".join(problem.message for problem in problems))

    def _use_stored_fills(self, path: str) -> None:
        sources = self._board.sources
        sources.versions[path], _ = sources.valid_part(path, self._store.chosen(path))
