"""The build loop: schedule, ask, validate, test, blame, and ask again."""

import asyncio
from collections.abc import Sequence

from orbit.contract.base import Fill, HoleId
from orbit.controller.asking import Asker, WindowTooSmall
from orbit.controller.board import PROJECT, Board, Defeat
from orbit.controller.loading import Loader
from orbit.controller.publishing import Publisher
from orbit.controller.triage import GiveUp, Reopen, Triage
from orbit.controller.trials import Trials
from orbit.controller.workers import Workers
from orbit.escalation.ladder import Round, next_move
from orbit.events import Emit, Step
from orbit.executor.prompts import Feedback
from orbit.memory import Failure, FailureLog, signature
from orbit.scheduler import Scheduler
from orbit.verify.base import PytestCheck
from orbit.verify.evidence import Finding

_SUSPECTS_SEARCHED = 8


class Loop:
    """Coroutines on one thread own all state. They wait only for workers, so `--jobs 1` is the same code."""

    def __init__(
        self,
        board: Board,
        triage: Triage,
        asker: Asker,
        trials: Trials,
        loader: Loader,
        publisher: Publisher,
        workers: Workers,
        failures: FailureLog,
        emit: Emit,
    ) -> None:
        self._board = board
        self._triage = triage
        self._asker = asker
        self._trials = trials
        self._loader = loader
        self._publisher = publisher
        self._workers = workers
        self._failures = failures
        self._emit = emit

    async def run(self, jobs: int, *, keep_going: bool) -> list[Finding]:
        """Work until nothing more can be done. Returns the findings of the holdout tests."""
        board = self._board
        self._asker.read_leftovers()
        await self._trials.refresh(board.gates(board.complete()))
        while True:
            await self._work_through_files(jobs, keep_going=keep_going)
            if board.needs_work(PROJECT):
                await self._settle(PROJECT)
            elif not await self._trials.refresh(board.gates([*board.complete(), PROJECT])):
                return await self._hold_out()

    async def _work_through_files(self, jobs: int, *, keep_going: bool) -> None:
        board, scheduler = self._board, Scheduler(self._board.plan)
        running: dict[asyncio.Task[None], str] = {}
        try:
            while True:
                stuck = set() if keep_going else board.blocked() | board.defeats.keys()
                wanted = set(filter(board.needs_work, board.scope - stuck)).difference(running.values())
                ready = scheduler.ready(wanted, {*wanted, *stuck, *running.values()})
                for path in ready[: jobs - len(running)]:
                    running[asyncio.create_task(self._settle(path))] = path
                if not running:
                    return
                finished, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                for task in finished:
                    task.result()
                    self._publisher.report_progress(running.pop(task))
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)

    async def _settle(self, owner: str) -> None:
        """Work on one gate, cheapest step first, until it fails no test or a file is given up."""
        while self._board.needs_work(owner):
            if await self._reuse(owner) or not self._board.needs_work(owner):
                continue
            match self._triage.decide(owner):
                case Reopen() as reopen:
                    await self._round(owner, reopen)
                case GiveUp(path, defeat):
                    self._give_up(path, defeat)
                    await self._trials.refresh(self._board.untested())
                    return

    async def _reuse(self, owner: str, latest: Sequence[Sequence[Fill]] = ()) -> bool:
        """Make progress with bodies that are already paid for."""
        if self._board.open_holes(owner) and await self._trials.fill_open_holes(owner):
            return True
        versions = self._board.sources.versions
        suspects = [s.hole for s in self._board.suspects(owner) if not versions[s.hole.path].adopted_from]
        first = [[fill for fill in fills if fill.hole in suspects] for fills in latest]
        return bool(suspects) and await self._trials.improve(owner, suspects[:_SUSPECTS_SEARCHED], first)

    async def _round(self, owner: str, reopen: Reopen) -> None:
        board, path = self._board, reopen.path
        history = board.rounds[path]
        level, move = next_move(history, written=bool(reopen.failures))
        begun = Round(level, move, "unknown", unchanged=False)
        history.append(begun)  # at once, since under --jobs another gate may reopen this file meanwhile
        feedback = await self._feedback(reopen) if move.feedback else {}
        try:
            answers = await self._asker.ask(reopen.holes, level, move, feedback)
        except WindowTooSmall as error:
            history.remove(begun)
            self._give_up(path, Defeat(str(error)))
            return
        offered = list(answers.fills.values())
        latest = [[fill for fill in offered if fill.hole in reopen.holes], offered]
        progressed = False
        while await self._reuse(owner, latest):
            progressed = True
        self._triage.note_round(owner, reopen, progressed=progressed)
        failure = self._record(owner, reopen, level)
        history[history.index(begun)] = Round(level, move, failure, unchanged=not answers.novel)

    async def _feedback(self, reopen: Reopen) -> dict[HoleId, Feedback]:
        board, version = self._board, self._board.sources.versions[reopen.path]
        feedback = {}
        for hole in reopen.holes:
            item = board.rejected.get(hole)
            if hole in reopen.failures and not (item and item.code):
                item = Feedback.on(version.fills[hole], reopen.failures[hole].result.message)
            if item is not None:
                code = f"{version.rendered.text}\n{item.code}"
                facts = await self._workers.library_facts(board.sources.project({}), item.error, code)
                feedback[hole] = Feedback(item.code, f"{item.error}\n{facts}".strip())
        return feedback

    def _record(self, owner: str, reopen: Reopen, level: str) -> str:
        """Log the failure that a round left, if any, and return its signature."""
        board = self._board
        refused = [
            board.rejected[hole].error for hole in board.open_holes(reopen.path) if hole in board.rejected
        ]
        errors = refused or [test.result.error or test.result.message for test in board.failures(owner)]
        if not errors:
            return ""
        failure = Failure(
            project=board.plan.spec.name,
            task=reopen.path,
            functions=tuple(hole.name for hole in reopen.holes),
            level=level,
            stage="contract" if refused else "tests",
            signature=signature(errors[0]),
            error=errors[0][:2000],
            model=self._workers.model_name,
        )
        self._failures.append(failure)
        return failure.signature

    def _give_up(self, path: str, defeat: Defeat) -> None:
        if path != PROJECT and self._loader.take_over(path):
            return
        self._board.defeats[path] = defeat
        self._board.stale.update(self._board.findings)  # its hangs may have kept other tests from running
        self._emit(Step(path, "failed", defeat.error))

    async def _hold_out(self) -> list[Finding]:
        board = self._board
        checks = [PytestCheck(selector) for selector in board.plan.spec.holdout_tests]
        if not checks or len(board.complete()) < len(board.plan.tasks) or board.defeats:
            return []
        findings = await self._trials.holdout(checks)
        for found in findings:
            if found.failed:  # logged without its message, which must never reach a prompt
                kind, model = signature(found.result.error.partition(":")[0]), self._workers.model_name
                self._failures.append(
                    Failure(board.plan.spec.name, PROJECT, (), "", "holdout", kind, "", model)
                )
        return findings
