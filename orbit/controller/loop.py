"""The build loop: schedule, ask, validate, test, blame, and ask again."""

import asyncio
import shutil
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import islice

from orbit.controller.answers import Answers
from orbit.controller.asking import WindowTooSmall
from orbit.controller.baseline import take_baseline
from orbit.controller.build import Build
from orbit.controller.decide import GiveUp, Reopen, Triage
from orbit.controller.evaluate import Evaluator
from orbit.controller.final import note_removed_lines, note_selection, run_suite
from orbit.controller.gamed import GamedCode
from orbit.controller.memory import Memory
from orbit.controller.pruning import Pruning
from orbit.controller.publish import Publisher
from orbit.controller.review import Review
from orbit.controller.rounds import Rounds
from orbit.controller.search import Search
from orbit.controller.start import Loader, reopen_if_unchanged
from orbit.controller.state import PROJECT, Failure
from orbit.controller.written_tests import WrittenTests, is_reproduction
from orbit.core.events import StateChanged, Step
from orbit.core.records import State
from orbit.languages.base import Fill, HoleId
from orbit.memory.log import FailureLog
from orbit.planner.plan import Scheduler
from orbit.verify.base import CommandCheck, PytestCheck
from orbit.verify.evidence import Finding

_SUSPECTS_SEARCHED = 8
_REPRODUCTION_ROUNDS = 4


class Loop:
    """Coroutines on one thread own all state. They wait only for workers, so `--jobs 1` is the same code."""

    def __init__(self, build: Build, log: FailureLog, publisher: Publisher) -> None:
        self._build = build
        self._state = build.state
        self._emit = build.emit
        self._publisher = publisher
        self._loader = Loader(build)
        failed = (path for path, last in build.before.items() if last.state is State.FAILED)
        self._memory = Memory(build.state, log, build.settings, {x: build.fills.chosen(x) for x in failed})
        self._rounds = Rounds(build, self._memory)
        self._triage = Triage(build, self._has_rounds)
        self._tests = Evaluator(build)
        self._search = Search(build, self._tests)
        self._written_tests = WrittenTests(build, self._search, self._has_rounds)
        self._pruning = Pruning(build, self._search)
        self._gamed = GamedCode(build, self._rounds, self._search)
        self._review = Review(build, self._search)
        self._latest = defaultdict[str, dict[HoleId, Fill]](dict)
        """By owner, the last answer for each hole of an edit. Some changes help only together."""

    async def run(self) -> list[Finding]:
        """Work until nothing more can be done or the plan changes. Returns the holdout tests' findings."""
        state = self._state
        await self._start()
        while not state.superseded:
            await self._work_through_files()
            if state.superseded:
                break
            if reopen_if_unchanged(self._build):
                continue
            if state.needs_work(PROJECT):
                await self._settle(PROJECT)
            elif not (
                await self._test_everything()
                or self._pruning.drop_unused()
                or await self._gamed.ask_again()
                or await self._review.next_file()
                or await run_suite(self._build, self._search)
            ):
                note_selection(self._build)
                self._memory.mended_elsewhere(self._build.options.hint)
                if not state.given_up:
                    await note_removed_lines(self._build)
                return await self._hold_out()
        return []

    async def _start(self) -> None:
        state = self._state
        self._loader.load()
        reopen_if_unchanged(self._build, starting=True)
        if state.plan.base:
            before = await take_baseline(self._build, self._tests)
            if state.superseded:
                return
            self._loader.aim_edits(before)
            if state.superseded:
                return
        else:
            await self._look_for_programs()
        self._rounds.read_leftovers()
        await self._search.refresh(state.gates([*state.complete(), *([PROJECT] if state.plan.base else [])]))

    async def _look_for_programs(self) -> None:
        """Before any request. The sandbox may have more than PATH has, and raises for what it lacks."""
        commands = (
            check for check in self._state.gates(self._state.scope) if isinstance(check, CommandCheck)
        )
        programs = {check.words[0]: check for check in commands if "/" not in check.words[0]}
        if doubtful := tuple(check for program, check in programs.items() if not shutil.which(program)):
            await self._build.workers.test(self._state.sources.project({}), doubtful)

    async def _test_everything(self) -> bool:
        """False if every test has already run on the project as it stands."""
        state = self._state
        for path in state.complete() if state.plan.base and not state.given_up else ():
            await self._search.trim(path)
        return await self._search.refresh(state.gates([*state.complete(), PROJECT]))

    def _has_rounds(self, path: str) -> bool:
        """`orbit retry` spends nothing on the other files that failed."""
        resting = (
            self._build.options.retry not in (None, path) and self._build.before[path].state is State.FAILED
        )
        is_spent = (
            is_reproduction(self._state, path) and len(self._state.rounds[path]) >= _REPRODUCTION_ROUNDS
        )
        return not (resting or is_spent) and self._rounds.has_rounds(path)

    async def _work_through_files(self) -> None:
        scheduler = Scheduler(self._state.plan)
        running: dict[asyncio.Task[None], str] = {}
        try:
            while True:
                for path in self._next_files(scheduler, set(running.values())):
                    self._emit(StateChanged(path, State.PENDING))  # whatever an earlier run made of it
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

    def _next_files(self, scheduler: Scheduler, running: Collection[str]) -> list[str]:
        state, options = self._state, self._build.options
        held = {*running, *(() if options.keep_going else state.blocked() | state.given_up.keys())}

        def wanted(path: str) -> bool:
            return path in state.scope and path not in held and state.needs_work(path)

        ready = scheduler.ready(wanted, lambda path: path in held or wanted(path))
        return list(islice(ready, 0 if state.superseded else options.jobs - len(running)))

    async def _settle(self, owner: str) -> None:
        """Work on one gate, cheapest step first, until it fails no test or a file is given up."""
        state = self._state
        while state.needs_work(owner) and not state.superseded:
            if self._loader.accept_unchanged(owner):
                await self._search.refresh(state.untested())
                continue
            if await self._reuse(owner) or await self._written_tests.examine(owner):
                continue
            if not state.needs_work(owner):
                continue
            if state.proposal(owner).waiting:  # the plan was revised for it
                await self._ask(owner, None)
                continue
            match self._triage.decide(owner):
                case Reopen() as reopen:
                    await self._ask(owner, reopen)
                case GiveUp(path, failure):
                    self._give_up(path, failure)
                    await self._search.refresh(self._state.untested())
                    return

    async def _reuse(self, owner: str, latest: Sequence[Sequence[Fill]] = ()) -> bool:
        """Make progress with bodies that are already paid for."""
        state = self._state
        if state.open_holes(owner) and await self._search.fill_open_holes(owner, *latest[1:2]):
            return True
        suspects = [
            s.hole for s in state.suspects(owner) if not state.sources.versions[s.hole.path].adopted_from
        ]
        first = [[x for x in fills if x.hole in suspects or state.may_open(x.hole.path)] for fills in latest]
        is_due = suspects or (state.failures(owner) and any(first))
        return bool(is_due) and await self._search.improve(owner, suspects[:_SUSPECTS_SEARCHED], first)

    async def _ask(self, owner: str, reopen: Reopen | None) -> None:
        """Play a round; with no `reopen`, go on with one that is waiting."""
        state, progressed = self._state, False

        async def judge(asked: Collection[HoleId], answers: Answers) -> None:
            nonlocal progressed
            proposal, path = state.proposal(owner).fills, next(iter(asked)).path
            if path != owner and state.plan.spec.may_change and state.plan.tasks[path].existing is None:
                await self._search.fill_open_holes(path)  # of a new file that has just joined
            self._latest[owner] |= {x: fill for x, fill in proposal.items() if state.may_open(x.path)}
            least = [fill for fill in proposal.values() if fill.hole in asked]
            while await self._reuse(owner, [least, [*proposal.values()], [*self._latest[owner].values()]]):
                progressed = True
            await self._pruning.try_without(path, answers.fills)

        try:
            await (
                self._rounds.play(owner, reopen, judge) if reopen else self._rounds.follow_up(owner, judge)
            )
        except WindowTooSmall as error:
            self._give_up(reopen.path if reopen else owner, Failure(str(error)))
        if reopen:
            self._triage.note_round(owner, reopen, state.proposal(owner).fills, progressed=progressed)

    def _give_up(self, path: str, failure: Failure) -> None:
        if path != PROJECT and self._loader.take_over(path):
            return
        if is_reproduction(self._state, path):
            self._loader.do_without(path, failure)
            return
        self._state.give_up(path, failure)
        self._emit(Step(path, "failed", failure.error))

    async def _hold_out(self) -> list[Finding]:
        state = self._state
        checks = [PytestCheck(selector) for selector in state.plan.spec.holdout_tests]
        if not checks or len(state.complete()) < len(state.plan.tasks) or state.given_up:
            return []
        findings = await self._search.holdout(checks)
        self._memory.holdout_ended(findings, self._build.gateway.model_name)
        return findings
