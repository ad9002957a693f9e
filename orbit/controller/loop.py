"""The build loop: schedule, ask, validate, test, blame, and ask again."""

import asyncio
from collections.abc import Collection, Sequence

from orbit.contract.base import Fill
from orbit.controller.asking import Answers, WindowTooSmall
from orbit.controller.board import PROJECT, Defeat
from orbit.controller.loading import Loader
from orbit.controller.publishing import Publisher
from orbit.controller.remembering import Remembering
from orbit.controller.rounds import Rounds
from orbit.controller.site import Site
from orbit.controller.triage import GiveUp, Reopen, Triage
from orbit.controller.trials import Trials
from orbit.events import Step
from orbit.memory.log import FailureLog
from orbit.scheduler import Scheduler
from orbit.verify.base import PytestCheck
from orbit.verify.evidence import Finding

_SUSPECTS_SEARCHED = 8


class Loop:
    """Coroutines on one thread own all state. They wait only for workers, so `--jobs 1` is the same code."""

    def __init__(
        self, site: Site, log: FailureLog, loader: Loader, publisher: Publisher, trusted: Collection[str]
    ) -> None:
        self._site = site
        self._board = site.board
        self._emit = site.emit
        self._loader = loader
        self._publisher = publisher
        self._remembering = Remembering(site.board, log, site.settings)
        self._rounds = Rounds(site, self._remembering)
        self._triage = Triage(site.board, self._rounds.has_rounds, trusted)
        self._trials = Trials(site.board, site.fills, site.workers, site.emit)

    async def run(self, jobs: int, *, keep_going: bool) -> list[Finding]:
        """Work until nothing more can be done. Returns the findings of the holdout tests."""
        board = self._board
        self._rounds.read_leftovers()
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
        async def judge(answers: Answers) -> None:
            offered = list(answers.fills.values())
            latest = [[fill for fill in offered if fill.hole in reopen.holes], offered]
            progressed = False
            while await self._reuse(owner, latest):
                progressed = True
            self._triage.note_round(owner, reopen, progressed=progressed)

        try:
            await self._rounds.play(owner, reopen, judge)
        except WindowTooSmall as error:
            self._give_up(reopen.path, Defeat(str(error)))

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
        self._remembering.holdout_ended(findings, self._site.gateway.model_name)
        return findings
