"""One run of a build, from the spec to its summary. This is where the parts are wired together."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from orbit.controller.board import Board
from orbit.controller.housekeeping import Housekeeper
from orbit.controller.loading import Loader
from orbit.controller.loop import Loop
from orbit.controller.options import BuildOptions
from orbit.controller.publishing import Publisher
from orbit.controller.site import Site
from orbit.controller.sources import Sources
from orbit.controller.verdicts import overall_defeat
from orbit.controller.workers import Workers
from orbit.errors import Interrupted, OrbitError, OutOfBudget
from orbit.events import Emit, Event, Planned
from orbit.ledger.gateway import Gateway
from orbit.memory.log import FailureLog
from orbit.planner.planning import load_plan
from orbit.scheduler import Scheduler
from orbit.settings import Settings
from orbit.store.database import open_state, storage_errors
from orbit.store.fills import FillStore
from orbit.store.output import Output, check_writable
from orbit.store.runs import Runs
from orbit.summary import Summary, TaskSummary
from orbit.text import digest
from orbit.transcript import transcribe
from orbit.verify.environment import prepare
from orbit.verify.evidence import Finding


def build(
    options: BuildOptions, settings: Settings, emit: Emit, arguments: Callable[[Path], str] | None = None
) -> Summary:
    """Raises an `OrbitError` for what stops it before it starts; any later stop is in the summary.

    `arguments` gives, for the output folder, what to store for `orbit resume`.
    """
    deadline = time.monotonic() + options.max_time if options.max_time else None
    plan = load_plan(options.spec)
    scope, out = plan.narrowed(options.only), options.out_folder(plan.spec.name)
    failures = FailureLog(options.failure_db, emit)
    with storage_errors(out):
        check_writable(out, [*plan.tasks, *plan.given, *plan.holdout])

    def emit_and_log(event: Event) -> None:
        transcribe(out, event)
        emit(event)

    with open_state(out, write=True) as db:
        runs = Runs(db)
        previous, known = runs.latest(), {task.path: task for task in runs.tasks()}
        before = {
            path: replace(known.get(path, TaskSummary(path)), attempts=0) for path in Scheduler(plan).order()
        }
        spec = plan.spec.model_dump_json(exclude_defaults=True)
        number = runs.begin(spec, arguments(out) if arguments else "", before.values())
        environment = prepare(plan.spec.requirements, plan.spec.test_requirements, options.python, emit)
        fingerprint = digest(
            spec,
            plan.tests_digest,
            environment.fingerprint,
            settings.sandbox.model_dump_json(),
            *sorted(scope),
        )
        board = Board(plan, Sources(plan, environment), scope)
        with (
            closing(Workers(settings, environment, emit)) as workers,
            closing(Gateway(settings, db, number, options.jobs, emit_and_log)) as gateway,
        ):
            stores = db, FillStore(db, plan), Output(db, out)
            site = Site(number, options, settings, board, *stores, gateway, workers, emit_and_log)
            run = _Run(site, deadline, before, runs, failures)
            summary = run.execute(same_inputs=previous is not None and previous.fingerprint == fingerprint)
        model = gateway.model_name or (previous and previous.model) or settings.models.local.model
        kept = None if summary.exit_code else fingerprint
        runs.note(number, status=summary.status, error=summary.error, model=model, fingerprint=kept)
        return replace(summary, model=model, ledger=tuple(gateway.entries))


@dataclass(frozen=True)
class _Run:
    site: Site
    deadline: float | None
    before: Mapping[str, TaskSummary]
    runs: Runs
    failures: FailureLog

    def execute(self, *, same_inputs: bool) -> Summary:
        board, options, out = self.site.board, self.site.options, self.site.output.folder
        housekeeper = Housekeeper(board.plan, self.site.output, self.site.run, options.force, self.site.emit)
        housekeeper.add_given()
        if same_inputs and self._output_is_intact():  # then not even a test needs to run
            tasks, holdout, stop = tuple(self.before.values()), list[Finding](), None
        else:
            tasks, holdout, stop = self._work_and_conclude()
        defeat = overall_defeat(board, tasks, holdout, strict=options.strict, final=stop is None)
        passed = not (stop or defeat.error) and all(t.state.done for t in tasks if t.path in board.scope)
        if not stop and all(task.state.done or self.site.output.read(task.path) is None for task in tasks):
            housekeeper.update_given(holdout=passed)
        if stop:
            return Summary(stop.status, stop.exit_code, out, tasks=tasks, error=str(stop))
        if not passed:
            return Summary(
                "failed", 1, out, tasks=tasks, error=defeat.error, failing_tests=defeat.failing_tests
            )
        housekeeper.clear_leftovers()
        return Summary("built", 0, out, tasks=tasks)

    def _output_is_intact(self) -> bool:
        done = [task for task in self.before.values() if task.state.done]
        contents = (self.site.output.read(task.path) for task in done)
        return all(c is not None and digest(c) == task.digest for task, c in zip(done, contents, strict=True))

    def _work_and_conclude(self) -> tuple[tuple[TaskSummary, ...], list[Finding], OrbitError | None]:
        board, options, emit = self.site.board, self.site.options, self.site.emit
        publisher = Publisher(board, self.before, self.runs, self.site.output, self.site.run, emit)
        loader = Loader(board, self.site.fills, self.site.output, emit, force=options.force)
        loader.load(self.before)
        needs = {path: tuple(board.plan.graph.pred[path]) for path in self.before if path in board.scope}
        emit(Planned(board.plan.spec.name, needs, {path: self.before[path].state for path in needs}))
        loop = Loop(
            self.site, self.failures, loader, publisher, {task.proof for task in self.before.values()}
        )
        holdout: Sequence[Finding] = ()
        stop: OrbitError | None = None
        try:
            with storage_errors(self.site.output.folder):
                holdout = asyncio.run(self._in_time(loop))
        except KeyboardInterrupt:
            stop = Interrupted("Interrupted. Finished work is kept.")
        except OrbitError as error:
            stop = error
        tasks = publisher.conclude(final=stop is None, keep_going=options.keep_going, holdout=holdout)
        return tasks, list(holdout), stop

    async def _in_time(self, loop: Loop) -> list[Finding]:
        try:
            async with asyncio.timeout(self.deadline and self.deadline - time.monotonic()) as limit:
                return await loop.run(self.site.options.jobs, keep_going=self.site.options.keep_going)
        except TimeoutError:
            if limit.expired():
                raise OutOfBudget("The time given with --max-time ran out. Finished work is kept.") from None
            raise
