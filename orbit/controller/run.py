"""One run of a build, from the spec to its summary. This is where the parts are wired together."""

import asyncio
import difflib
import io
import os
import threading
import time
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from sqlite_utils import Database

from orbit.controller.build import Build, BuildOptions, KnownRuns, Reviser, Workers, standing_plan
from orbit.controller.gamed import flag_note
from orbit.controller.given import GivenFiles
from orbit.controller.loop import Loop
from orbit.controller.publish import Publisher
from orbit.controller.scout import Problem, Scout
from orbit.controller.sources import Sources
from orbit.controller.state import BuildState, Evaluation, History
from orbit.controller.status import overall_failure
from orbit.core.errors import Interrupted, OrbitError, OutOfBudget, UsageError
from orbit.core.events import Emit, Event, Planned
from orbit.core.masking import mask
from orbit.core.records import Summary, TaskSummary
from orbit.core.settings import Settings
from orbit.core.testid import TestId
from orbit.core.text import digest, suggestion
from orbit.core.trust import Approve, refuse
from orbit.drafting.record import require_consent
from orbit.environment.installer import Installer
from orbit.environment.selection import Environment, prepare, with_installers
from orbit.memory.history import with_past_failures
from orbit.memory.log import FailureLog
from orbit.models.ledger.gateway import Gateway
from orbit.planner.plan import Plan, Scheduler, python_base
from orbit.planner.planning import plan_of
from orbit.planner.suites import unlisted_tests
from orbit.sandbox.probe import require_sandbox
from orbit.spec.load import load_spec
from orbit.spec.schema import FileSpec, Spec
from orbit.store.database import open_state, storage_errors
from orbit.store.edits import Edits
from orbit.store.fills import FillStore
from orbit.store.logs import Transcript
from orbit.store.output import Output, check_writable
from orbit.store.runs import Run as StoredRun
from orbit.store.runs import Runs, as_stored, begin_run
from orbit.verify.base import InstallCheck
from orbit.verify.denials import readable_in, unseen_note
from orbit.verify.evidence import Baseline, Finding, distinct

T = TypeVar("T")
_CANCEL_POLL_S = 0.05
_NOT_INSTALLED = "The project was not installed and started, as its build backend could not be fetched."


def run_build(
    options: BuildOptions,
    settings: Settings,
    emit: Emit,
    arguments: str = "",
    approve: Approve = refuse,
    cancel: threading.Event | None = None,
) -> Summary:
    """Run a build. What stops it before it starts is raised; any later stop is in the summary.

    `arguments` are stored for `orbit resume`. Setting `cancel`, from any thread, stops it as Ctrl-C does.
    """
    source = options.spec
    spec = load_spec(source)
    out = options.out_folder(spec)
    failures = FailureLog(options.failure_db, emit, shared=options.shared_memory)
    plan = standing_plan(spec, source, options) if spec.files else None
    _refuse_early(options, plan, out)
    require_consent(source, spec, approve)
    if plan is None and not options.draft_only:  # or it would be asked only after the draft is paid for
        require_sandbox(settings.sandbox, approve)

    with ExitStack() as stack:
        db = stack.enter_context(open_state(out, write=True))
        clock = _Clock(stack.enter_context(asyncio.Runner()), options.deadline, cancel, out)
        runs = Runs(db)
        number, previous = begin_run(runs, out, as_stored(spec), arguments)
        transcript = Transcript(out, number)

        def emit_and_log(event: Event) -> None:
            transcript(event)
            emit(event)

        gateway = stack.enter_context(closing(Gateway(settings, db, number, options.jobs, emit_and_log)))
        try:
            with _stops(out):
                if plan is None:
                    from orbit.drafting.steps import drafted

                    source = clock.run(drafted(spec, source, gateway, emit_and_log, approve))
                    spec = load_spec(source)
                    plan = Reviser(source, options, out, db).current(spec)
                    _refuse_early(options, plan, out)
                run = _Run(
                    number, options, settings, db, out, gateway, failures, emit_and_log, approve, clock.run
                )
                summary = (
                    Summary("drafted", 0, out) if options.draft_only else run.execute(spec, plan, previous)
                )
        except OrbitError as stop:
            if not gateway.entries:
                runs.note(number, status=stop.status, error=mask(str(stop)))
                raise
            summary = Summary(stop.status, stop.exit_code, out, error=str(stop))  # so that its cost is shown
        gateway.close()  # it books the calls that were cut short
        model = gateway.model_name or (previous and previous.model) or settings.models.local.model
        runs.note(number, status=summary.status, error=mask(summary.error), model=model)
        return replace(summary, model=model, ledger=tuple(gateway.entries))


def scout(
    problem: Problem,
    spec: Spec,
    options: BuildOptions,
    settings: Settings,
    emit: Emit,
    approve: Approve,
    cancel: threading.Event,
) -> tuple[tuple[FileSpec, ...], KnownRuns]:
    """Return the files for a spec that has only a `base`, and what its suite gave. Nothing is written."""
    plan = plan_of(spec, options.spec, leave_out=options.own_paths)
    environment = _environment(plan, options, settings, emit, approve)
    with closing(Workers(settings, environment, emit)) as workers, asyncio.Runner() as runner:
        clock = _Clock(runner, options.deadline, cancel, options.spec.parent)
        return clock.run(Scout(problem, plan, workers, emit).files()), workers.known_runs


def _environment(
    plan: Plan, options: BuildOptions, settings: Settings, emit: Emit, approve: Approve
) -> Environment:
    environment = prepare(
        plan.spec.requirements,
        plan.spec.test_requirements,
        options.python,
        emit,
        python_base(plan),
        settings=settings.sandbox,
        approve=approve,
        deadline=options.deadline,
    )
    if not any(isinstance(check, InstallCheck) for check in plan.suite):
        return environment
    return with_installers(environment, Installer(settings.sandbox, emit, options.deadline))


def _refuse_early(options: BuildOptions, plan: Plan | None, out: Path) -> None:
    """What is wrong with the command is found before anything is written or paid for."""
    if options.kb:
        from orbit.knowledge.database import reading

        with reading(options.kb):
            pass
    paths: list[str] = []
    if plan is not None:
        plan.narrowed(options.only)
        if options.retry and options.retry not in plan.tasks:
            fix = suggestion(options.retry, plan.tasks) or " `orbit status` lists them."
            raise UsageError(f'"{options.retry}" is not one of the spec\'s files.{fix}')
        copied = [path for path, at in {**plan.given, **plan.holdout}.items() if at != out.resolve() / path]
        paths = [*plan.tasks, *copied]
    with storage_errors(out):
        check_writable(out, paths)


@contextmanager
def _stops(out: Path) -> Iterator[None]:
    try:
        with storage_errors(out):
            yield
    except KeyboardInterrupt:
        raise Interrupted("Interrupted. Finished work is kept.") from None


class _Clock:
    """Runs the build's coroutines on one event loop, and turns whatever stops them into an `OrbitError`."""

    def __init__(
        self, runner: asyncio.Runner, deadline: float | None, cancel: threading.Event | None, out: Path
    ) -> None:
        self._runner = runner
        self._deadline = deadline
        self._cancel = cancel
        self._out = out

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        with _stops(self._out):
            return self._runner.run(self._in_time(work))

    async def _in_time(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            async with asyncio.timeout(self._deadline and self._deadline - time.monotonic()) as limit:
                watcher = asyncio.create_task(self._expire_on_cancel(limit))
                try:
                    return await work
                finally:
                    watcher.cancel()
        except TimeoutError:
            if self._cancel and self._cancel.is_set():
                raise Interrupted("Cancelled. Finished work is kept.") from None
            if limit.expired():
                raise OutOfBudget("The time given with --max-time ran out. Finished work is kept.") from None
            raise

    async def _expire_on_cancel(self, limit: asyncio.Timeout) -> None:
        while self._cancel and not limit.expired():
            if self._cancel.is_set():
                limit.reschedule(0)
            await asyncio.sleep(_CANCEL_POLL_S)


@dataclass(frozen=True)
class _Ending:
    build: Build
    tasks: tuple[TaskSummary, ...]
    holdout: Sequence[Finding] = ()
    stop: OrbitError | None = None


@dataclass(frozen=True)
class _Run:
    number: int
    options: BuildOptions
    settings: Settings
    db: Database
    out: Path
    gateway: Gateway
    failures: FailureLog
    emit: Emit
    approve: Approve
    wait_for: Callable[[Coroutine[Any, Any, list[Finding]]], list[Finding]]

    def execute(self, spec: Spec, plan: Plan, last: StoredRun | None) -> Summary:
        runs, options = Runs(self.db), self.options
        known = {task.path: replace(task, attempts=0) for task in runs.tasks()}
        environment = _environment(plan, options, self.settings, self.emit, self.approve)
        with closing(Workers(self.settings, environment, self.emit)) as workers:
            workers.known_runs |= options.known_runs
            build = self._build(plan, workers, known, history := History())
            given = GivenFiles(build)
            given.check_given()
            is_same = last and not options.retry and _fingerprint(build) == last.fingerprint
            if last and is_same and _is_intact(build) and given.is_current():
                build.state.revise_baseline(Baseline(failed=last.failed_before))
                build.state.accept(Evaluation({}, dict.fromkeys(build.state.suite, ())))  # it passed on these
                for note in last.notes:
                    build.state.note(note, note)
                ending = _Ending(build, tuple(build.before.values()))  # then not even a test needs to run
            else:
                ending = self._work(spec, build, history)
        summary = self._conclude(ending)
        runs.note(self.number, failed_before=summary.failed_before, notes=summary.notes)
        if not summary.exit_code:
            runs.note(self.number, fingerprint=_fingerprint(ending.build))
        return summary

    def _build(self, plan: Plan, workers: Workers, known: dict[str, TaskSummary], history: History) -> Build:
        plan, edits = with_past_failures(plan, self.failures), Edits(self.db, plan.spec)
        if plan.base == self.out.resolve():  # a verdict on another spec's edit says nothing of this one's
            new = {
                path for path, task in plan.tasks.items() if task.existing is not None and not edits.has(path)
            }
            known = {path: task for path, task in known.items() if path not in new}
        suite = tuple(
            x for x in plan.suite if workers.environment.installers or not isinstance(x, InstallCheck)
        )
        plan, is_uninstalled = replace(plan, suite=suite), suite != plan.suite
        before = {path: known.get(path, TaskSummary(path)) for path in Scheduler(plan).order()}
        is_revision = bool(history.rounds)  # what passed a moment ago is still progress
        shown = {**before, **{x.path: x for x in Runs(self.db).tasks() if is_revision and x.path in before}}
        Runs(self.db).revise(self.number, as_stored(plan.spec), before.values())
        state = BuildState(
            plan, Sources(plan, workers.environment), plan.narrowed(self.options.only), history
        )
        state.note("unlisted tests", unlisted_tests(plan))
        state.note("install", _NOT_INSTALLED * is_uninstalled)
        readable = readable_in(plan.base, self.settings.sandbox.read)
        state.note("hidden files", unseen_note(plan.hidden, plan.given, readable))
        needs = {path: tuple(plan.graph.pred[path]) for path in before}
        self.emit(Planned(plan.spec.name, needs, {path: task.state for path, task in shown.items()}))
        return Build(
            run=self.number,
            options=self.options,
            settings=self.settings,
            state=state,
            before=before,
            db=self.db,
            fills=FillStore(self.db, plan),
            edits=edits,
            output=Output(self.db, self.out),
            gateway=self.gateway,
            workers=workers,
            emit=self.emit,
        )

    def _work(self, spec: Spec, build: Build, history: History) -> _Ending:
        found: dict[str, bytes | None] = {}
        while True:
            state, publisher = build.state, Publisher(build, found)
            holdout, stop = list[Finding](), None
            try:
                holdout = self.wait_for(Loop(build, self.failures, publisher).run())
            except OrbitError as error:
                stop = error
            if stop or not state.superseded:
                try:
                    tasks = publisher.conclude(final=stop is None, holdout=holdout)
                except OrbitError as error:
                    tasks, stop = tuple(Runs(self.db).tasks()), error
                return _Ending(build, tasks, holdout, stop)
            plan = build.reviser.current(spec)
            build = self._build(plan, build.workers, dict(build.before), history)

    def _conclude(self, ending: _Ending) -> Summary:
        build, tasks, stop = ending.build, ending.tasks, ending.stop
        state = build.state
        failure = overall_failure(
            state, tasks, ending.holdout, strict=self.options.strict, final=stop is None
        )
        passed = not (stop or failure.error) and all(t.state.done for t in tasks if t.path in state.scope)
        summary = Summary("built", 0, self.out, tasks=tasks, failed_before=state.baseline.failed)
        state.note("gamed tests", flag_note(tasks))
        if state.plan.spec.may_change and passed:  # which files were only looked at is of no interest
            summary = replace(summary, tasks=tuple(x for x in tasks if state.changed(x.path)) or tasks)
        if state.plan.base and passed:
            proofs = (x.result.id for x in distinct(state.findings) if state.proves(x))
            fresh = sorted({TestId(x).family for x in proofs if x not in state.baseline.passed})
            summary = replace(summary, diff="".join(map(partial(_diff, build), tasks)), proofs=tuple(fresh))
        summary = replace(
            summary,
            notes=state.notes,
            sandbox=build.workers.environment.sandbox,
        )
        if passed:
            return summary
        if not stop and state.given_up and self.gateway.cap_reached:
            stop = OutOfBudget(f"{self.gateway.cap_reached} The local rungs could not finish the build.")
        if stop:
            return replace(summary, status=stop.status, exit_code=stop.exit_code, error=str(stop))
        return replace(
            summary, status="failed", exit_code=1, error=failure.error, failing_tests=failure.failing_tests
        )


def _diff(build: Build, task: TaskSummary) -> str:
    """Return a file's change as `git apply` takes it. Bytes that are not UTF-8 stand as surrogates."""
    old, new = build.state.plan.tasks[task.path].existing, build.state.sources.versions[task.path].content
    names = b"/dev/null" if old is None else os.fsencode(f"a/{task.path}"), os.fsencode(f"b/{task.path}")
    sides = (io.BytesIO(content or b"").readlines() for content in (old, new))
    lines = difflib.diff_bytes(difflib.unified_diff, next(sides), next(sides), *names)
    ended = (x if x.endswith(b"\n") else x + b"\n\\ No newline at end of file\n" for x in lines)
    return b"".join(ended).decode(errors="surrogateescape") * task.state.done


def _fingerprint(build: Build) -> str:
    """Hash all that the verdicts rest on, besides the output's own files."""
    plan, options, settings = build.state.plan, build.options, build.settings
    edited = [task.existing for task in plan.tasks.values() if task.existing is not None]
    review = f"review {(settings.models.reviewer or settings.models.local).model}" * options.review
    around = build.workers.environment.fingerprint, settings.sandbox.model_dump_json(), review
    scope = sorted(plan.narrowed(options.only))
    return digest(as_stored(plan.spec), plan.tests_digest, *around, *edited, *scope)


def _is_intact(build: Build) -> bool:
    judged = (
        (build.output.read(task.path), task.digest) for task in build.before.values() if task.state.done
    )
    return all(content is not None and digest(content) == wanted for content, wanted in judged)
