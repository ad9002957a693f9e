"""One run of a build, from the spec to its summary. This is where the parts are wired together."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from sqlite_utils import Database

from orbit.controller.asking import Asker
from orbit.controller.board import PROJECT, Board, Defeat
from orbit.controller.loop import Loop
from orbit.controller.options import BuildOptions
from orbit.controller.publishing import Publisher
from orbit.controller.sources import Sources
from orbit.controller.triage import Triage
from orbit.controller.trials import Trials
from orbit.controller.workers import Workers
from orbit.errors import Interrupted, OrbitError, OutOfBudget
from orbit.events import Emit, Event
from orbit.memory import Failure, FailureLog, signature
from orbit.planner.plan import Plan
from orbit.planner.planning import load_plan
from orbit.scheduler import Scheduler
from orbit.settings import Settings
from orbit.store.database import open_state, storage_errors
from orbit.store.fills import FillStore
from orbit.store.output import Output, check_writable
from orbit.store.runs import Runs
from orbit.summary import State, Summary, TaskSummary
from orbit.text import digest, some
from orbit.transcript import transcribe
from orbit.verify.environment import Environment, prepare
from orbit.verify.evidence import Finding


def build(
    options: BuildOptions, settings: Settings, emit: Emit, arguments: Callable[[Path], str] | None = None
) -> Summary:
    """Raises an `OrbitError` for what stops it before it starts; any later stop is in the summary.

    `arguments` gives, for the output folder, what to store for `orbit resume`.
    """
    deadline = options.max_time and time.monotonic() + options.max_time
    plan = load_plan(options.spec)
    scope = plan.narrowed(options.only)
    out = options.out_folder(plan.spec.name)
    failures = FailureLog(options.failure_db)
    with storage_errors(out):
        check_writable(out, [*plan.tasks, *plan.given, *plan.holdout])

    def emit_and_log(event: Event) -> None:
        transcribe(out, event)
        emit(event)

    with open_state(out, write=True) as db:
        environment = prepare(plan.spec.requirements, plan.spec.test_requirements, options.python, emit)
        with closing(Workers(settings, environment, options.jobs, emit)) as workers:
            run = _Run(
                plan, scope, options, environment, db, out, arguments(out) if arguments else "", emit_and_log
            )
            summary = run.execute(settings, workers, failures, deadline)
            return replace(summary, usage=workers.usage)


class _Run:
    def __init__(
        self,
        plan: Plan,
        scope: frozenset[str],
        options: BuildOptions,
        environment: Environment,
        db: Database,
        out: Path,
        arguments: str,
        emit: Emit,
    ) -> None:
        self._options = options
        self._environment = environment
        self._emit = emit
        self._runs, self._output, self._store = Runs(db), Output(db, out), FillStore(db, plan)
        self._previous = self._runs.latest()
        known = {task.path: task for task in self._runs.tasks()}
        self._tasks = [replace(known.get(p, TaskSummary(p)), attempts=0) for p in Scheduler(plan).order()]
        self._id = self._runs.begin(plan.spec.model_dump_json(exclude_defaults=True), arguments, self._tasks)
        self._board = Board(plan, Sources(plan, environment), scope)
        self._publisher = Publisher(
            self._board, self._store, self._runs, self._output, self._id, options, emit
        )

    def execute(
        self, settings: Settings, workers: Workers, failures: FailureLog, deadline: float | None
    ) -> Summary:
        plan, fingerprint = self._board.plan, self._fingerprint(settings)
        self._publisher.copy_given(plan.given)
        stop: OrbitError | None = None
        holdout: Sequence[Finding] = ()
        tasks = tuple(self._tasks)
        if not self._up_to_date(fingerprint):
            self._publisher.load()
            try:
                with storage_errors(self._output.folder):
                    holdout = asyncio.run(self._work(workers, failures, deadline))
            except KeyboardInterrupt:
                stop = Interrupted("Interrupted. Finished work is kept.")
            except OrbitError as error:
                stop = error
            tasks = self._publisher.conclude(final=stop is None, holdout=holdout)
        model = workers.model_name or (self._previous and self._previous.model) or settings.models.local.model
        defeat = self._project_defeat(tasks, holdout, failures, model)
        passed = all(task.state.done for task in tasks if task.path in self._board.scope) and not defeat.error
        if passed:
            self._publisher.copy_given(plan.holdout)
        status, code = (stop.status, stop.exit_code) if stop else ("built", 0) if passed else ("failed", 1)
        error_text = str(stop or defeat.error)
        self._runs.note(
            self._id, status=status, error=error_text, model=model, fingerprint=None if code else fingerprint
        )
        out = self._output.folder
        return Summary(status, code, out, model, tasks, error=error_text, failing_tests=defeat.failing_tests)

    async def _work(self, workers: Workers, failures: FailureLog, deadline: float | None) -> list[Finding]:
        board, options, emit = self._board, self._options, self._emit
        trusted = {task.digest for task in self._tasks if task.state.done}
        loop = Loop(
            board,
            Triage(board, options.max_attempts, trusted),
            Asker(board, self._store, workers, self._id, emit),
            Trials(board, self._store, workers, emit),
            self._publisher,
            workers,
            failures,
            emit,
        )
        try:
            async with asyncio.timeout(deadline - time.monotonic() if deadline else None):
                return await loop.run(options.jobs, keep_going=options.keep_going)
        except TimeoutError:
            raise OutOfBudget(f"--max-time {options.max_time:g} ran out. Finished work is kept.") from None

    def _fingerprint(self, settings: Settings) -> str:
        plan = self._board.plan
        files = sorted({**plan.given, **plan.holdout}.items())
        return digest(
            plan.spec.model_dump_json(),
            self._environment.fingerprint,
            settings.sandbox.model_dump_json(),
            *sorted(self._board.scope),
            *(digest(path, source.read_bytes()) for path, source in files),
        )

    def _up_to_date(self, fingerprint: str) -> bool:
        """Nothing that the last run's verdicts rest on has changed, so not even a test needs to run."""
        if self._previous is None or self._previous.fingerprint != fingerprint:
            return False
        contents = (
            (task, self._output.read(task.path)) for task in self._tasks if task.path in self._board.scope
        )
        return all(content is not None and digest(content) == task.digest for task, content in contents)

    def _project_defeat(
        self,
        tasks: Sequence[TaskSummary],
        holdout: Sequence[Finding],
        failures: FailureLog,
        model: str | None,
    ) -> Defeat:
        """Why the build fails although no single file does."""
        board = self._board
        if failed := [found.result for found in holdout if found.failed or found.undecided]:
            for result in failed:  # without their messages, since memory may reach a prompt
                kind = signature(result.error.partition(":")[0])
                failures.append(Failure(board.plan.spec.name, PROJECT, (), "", "holdout", kind, "", model))
            error = f"A holdout test fails: {failed[0].id}\n{failed[0].message}"
            return Defeat(error, tuple(result.id for result in failed))
        unverified = [t.path for t in tasks if t.state is State.UNVERIFIED and t.path in board.scope]
        if self._options.strict and unverified and PROJECT not in board.defeats:
            return Defeat(
                f"--strict: no passing test ran the code of {some(unverified)}. Add tests for them."
            )
        return board.defeats.get(PROJECT, Defeat(""))
