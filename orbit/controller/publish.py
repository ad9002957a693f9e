"""What a run writes to the output, what it holds back, and what a failed file leaves for the user."""

import shutil
import stat
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import networkx as nx

from orbit.controller.build import Build
from orbit.controller.gamed import flagged
from orbit.controller.given import GivenFiles
from orbit.controller.sources import old_text
from orbit.controller.state import PROJECT, Failure
from orbit.controller.status import Verdicts
from orbit.core.events import Event, Notice, StateChanged, Step
from orbit.core.masking import mask
from orbit.core.records import State, TaskSummary
from orbit.core.text import digest
from orbit.languages.base import ADDITIONS, HoleId
from orbit.safety.keeping import defined
from orbit.store.edits import EditRecord, digests, label
from orbit.store.links import STATE_FOLDER
from orbit.store.output import attempt_path, attempt_places
from orbit.store.runs import Runs
from orbit.verify.base import InstallCheck, SuiteCheck
from orbit.verify.evidence import Finding, distinct
from orbit.verify.reproduce import command, lay_out_script

_NOT_FINAL = "it is written once the project's tests pass"


class Publisher:
    """The output changes once, at the end of the run, and only if that leaves nothing there broken.

    A `base` changes whole or not at all.
    """

    def __init__(self, build: Build, found: dict[str, bytes | None]) -> None:
        """`found` has each file as this run found it, and is shared by the revisions of its plan."""
        self._build = build
        self._state = build.state
        self._before = build.before
        self._runs = Runs(build.db)
        self._output = build.output
        self._run = build.run
        self._emit = build.emit
        self._found = found
        self._shown_blocked: set[str] = set()
        self._given = GivenFiles(build)
        self._notices: list[Notice] = []
        """To be shown once the change has landed."""
        for path, task in build.state.plan.tasks.items():
            if build.in_place and task.existing is not None:
                found[path] = task.existing
            elif path not in found:
                found[path] = build.output.read(path)

    def report_progress(self, path: str) -> None:
        verdict, note = Verdicts(self._state, final=False, keep_going=False).of(path)
        task = self._summary(path, verdict, note)
        if task.state.done:
            task = replace(task, state=State.PROVISIONAL, note=_NOT_FINAL)
        self._runs.update_task(task)
        self._emit(StateChanged(path, task.state))
        if verdict not in (State.FAILED, State.PENDING):
            self._emit(Step(path, str(task.state)))
        if not self._build.options.keep_going:
            for waiting in sorted(self._state.blocked() & self._state.scope - self._shown_blocked):
                self._shown_blocked.add(waiting)
                self._emit(StateChanged(waiting, State.BLOCKED))

    def conclude(self, *, final: bool, holdout: Sequence[Finding]) -> tuple[TaskSummary, ...]:
        """Write the run's result, and return each file's state. On an `OrbitError`, nothing has changed."""
        state, keep_going = self._state, self._build.options.keep_going
        verdicts = Verdicts(state, final=final, keep_going=keep_going, holdout=holdout)
        tasks = {
            path: self._summary(path, *verdicts.of(path)) for path in self._before if path in state.scope
        }
        if not final or PROJECT in state.given_up:
            tasks = {path: self._unproven(task, final=final) for path, task in tasks.items()}
        with self._output.change():
            if final:
                tasks = self._write(tasks, holds_out=not any(found.failed for found in holdout))
            tasks = {
                path: keep_attempt(self._build, task, self._notices.append) for path, task in tasks.items()
            }
            tasks = with_reproductions(self._build, tasks)
            summaries = tuple(tasks.get(path) or _left_out(last) for path, last in self._before.items())
            self._runs.replace_tasks(summaries)
        events: list[Event] = [*self._notices, *(StateChanged(t.path, t.state) for t in tasks.values())]
        for event in events:
            with suppress(OSError):  # a log that cannot be written must not hide that the files were
                self._emit(event)
        return summaries

    def _unproven(self, task: TaskSummary, *, final: bool) -> TaskSummary:
        """Return a file's state without a final run that passed. A stop leaves the last verdict standing."""
        before, path = self._before[task.path], task.path
        same = before.digest == task.digest and not self._was_saved(path) and not self._state.needs_work(path)
        waits = task.state in (State.PENDING, State.PROVISIONAL) or (task.state.done and before.state.done)
        if not final and same and waits:
            return before
        return replace(task, state=State.PROVISIONAL, note=_NOT_FINAL) if task.state.done else task

    def _write(self, tasks: dict[str, TaskSummary], *, holds_out: bool) -> dict[str, TaskSummary]:
        self._given.check_given()
        held = self._held_back(tasks) if holds_out else set(tasks)
        # The given files then stay old as well, and no new file was tested with those.
        frozen = bool(held and self._given.outdated())
        for path, task in tasks.items():
            if task.state.done:
                may_replace = not frozen and path not in held
                may_add = may_replace or not (frozen or self._state.plan.base or self._waits(path))
                tasks[path] = self._promote(task, may_replace=may_replace, may_add=may_add)
        unbuilt = [path for path in self._before if path not in tasks or not tasks[path].state.done]
        passed = holds_out and not self._state.given_up and tasks.keys().isdisjoint(unbuilt)
        self._given.bring_along(unbuilt, passed=passed)
        if passed:
            self._notices += self._given.clear_leftovers()
        return tasks

    def _summary(self, path: str, verdict: State, note: str) -> TaskSummary:
        state, version = self._state, self._state.sources.versions[path]
        rounds, failure = state.rounds[path], state.given_up.get(path, Failure(""))
        verdict, note = flagged(self._build, path, verdict, note)
        error = failure.error
        if verdict.done and self._was_saved(path):
            verdict, note = State.FAILED, ""
            error = "You changed this file during the build, so it was left. Build again to have it checked."
        elif version.adopted_from and error:
            error = (
                f"Your version, {version.adopted_from}, does not pass, and is left as it is. "
                f"Mend it, or let --force replace it.\n{error}"
            )
        elif version.adopted_from:
            note = "; ".join(filter(None, ["your version", note]))
        elif verdict.done and self._came_back_unchanged(path):
            verdict = State.UNVERIFIED
            note = "not changed: the model gave the code back as it is, and no test of it fails"
        before = self._before[path]
        return TaskSummary(
            path=path,
            state=verdict,
            attempts=len(rounds),
            level=rounds[-1].level if rounds else before.level,
            note=note,
            error=mask(error),
            failing_tests=failure.failing_tests,
            digest=version.digest,
            proof=state.plan.proof(version.digest) if verdict.done else before.proof,
            model_written=state.plan.tasks[path].is_test and bool(version.holes and not version.adopted_from),
        )

    def _came_back_unchanged(self, path: str) -> bool:
        state = self._state
        is_edit = state.plan.tasks[path].existing is not None
        return is_edit and bool(state.required[path]) and not state.changed(path)

    def _was_saved(self, path: str) -> bool:
        """By the user, since this run read it."""
        expected = self._found[path], self._state.sources.versions[path].content
        return self._output.read(path) not in expected and (
            self._build.in_place or self._output.is_users(path)
        )

    def _promote(self, task: TaskSummary, *, may_replace: bool, may_add: bool) -> TaskSummary:
        path, version = task.path, self._state.sources.versions[task.path]
        present, is_edit = self._output.read(path), self._state.plan.tasks[path].existing is not None
        if present == version.content:
            if may_replace and is_edit and self._build.in_place and not self._state.changed(path):
                self._build.edits.put(path, EditRecord(needless=not self._came_back_unchanged(path)))
            return task
        if not (may_add if present is None else may_replace):
            return replace(task, state=State.PROVISIONAL, note="the output changes once all around it passes")
        if self._build.in_place:
            self._build.edits.put(path, self._record(path) if is_edit else EditRecord(created=True))
        mode = _mode_in(self._state.plan.base, path) if is_edit else None
        self._output.promote(
            self._run, path, version.content, ours=is_edit or not version.adopted_from, mode=mode
        )
        lines, planned = version.content.count(b"\n"), self._state.plan.tasks[path].max_lines
        if lines > planned and not is_edit:
            text = f'{path} has {lines} lines, and was planned for {planned}. Split it, or raise "max_lines".'
            self._notices.append(Notice(text, warning=True))
        return task

    def _record(self, path: str) -> EditRecord:
        state, version = self._state, self._state.sources.versions[path]
        earlier = self._build.edits.get(path) if path in state.applied else EditRecord()
        passing = {found.result.id for found in distinct(state.findings) if found.proves}
        proofs = passing - state.baseline.passed
        own = (found for found in distinct(state.findings, state.gate(path)) if found.result.id in proofs)
        proven = {hole for found in own for hole in found.ran}
        old, code = version.document.originals, dict(earlier.code)
        for hole in version.changed.intersection(version.fills, old) - proven - {HoleId(path, ADDITIONS)}:
            first, _ = code.get(label(hole), (old[hole].code, ""))
            code[label(hole)] = first, version.fills[hole].code
        added = defined(path, version.rendered.text) - defined(path, old_text(version.document))
        changed = {*version.changed, *(HoleId(path, name) for name in added)} - {HoleId(path, ADDITIONS)}
        return EditRecord(
            replaced={**digests(changed, old), **earlier.replaced},
            code=code,
            run=earlier.run if path in state.applied else self._run,
            proofs=tuple(sorted(proofs)),
        )

    def _waits(self, path: str) -> bool:
        """Whether a file that it needs is yet to be replaced."""
        versions = self._state.sources.versions
        replaced = {other for other, old in self._found.items() if old is not None and other in versions}
        needs = replaced and replaced & nx.ancestors(self._state.plan.graph, path)
        return any(self._found[need] != versions[need].content for need in needs)

    def _held_back(self, tasks: Mapping[str, TaskSummary]) -> set[str]:
        """Files that share imports or tests with one that is in the output and did not pass this time."""
        state = self._state
        if state.plan.base and not all(task.state.done for task in tasks.values()):
            return set(tasks)
        graph = nx.Graph(state.plan.graph)
        for found in distinct(state.findings):
            if found.failed:
                nx.add_path(graph, {hole.path for hole in found.touched})
        broken = {
            path for path, task in tasks.items() if not task.state.done and self._found[path] is not None
        }
        return {path for group in nx.connected_components(graph) if group & broken for path in group}


def _mode_in(base: Path | None, path: str) -> int | None:
    return stat.S_IMODE((base / path).stat().st_mode) if base else None


def _left_out(last: TaskSummary) -> TaskSummary:
    """`--only` takes along every file whose verdict could still stand, so this one's has lapsed."""
    return replace(last, state=State.PENDING, note="left out by --only") if last.state.done else last


def keep_attempt(build: Build, task: TaskSummary, notify: Callable[[Notice], None]) -> TaskSummary:
    """Leave a failed file's best attempt where the user can finish it."""
    output, place = build.output, attempt_path(task.path)
    version = build.state.sources.versions[task.path]
    existing = build.state.plan.tasks[task.path].existing
    users = output.users_attempt(task.path)
    if users and output.read(users) != output.read(task.path):
        outdated = existing is not None and task.state is State.FAILED and version.adopted_from != users
        if not (task.state.done or outdated):
            return replace(task, best_attempt=users if task.state is State.FAILED else None)
        notify(Notice(f"Your version of {users} is kept as {output.set_aside(users)}."))
    if task.state.done or (task.state is State.FAILED and not version.adopted_from):
        for stale in attempt_places(task.path):
            if stale == users or not output.is_users(stale):
                output.remove(stale)
    if task.state is not State.FAILED:
        return task
    if version.adopted_from:
        return replace(task, best_attempt=version.adopted_from)
    if existing is not None:
        build.edits.put(task.path, replace(build.edits.get(task.path), attempted_on=digest(existing)))
    output.write(place, version.readable.content)
    return replace(task, best_attempt=place)


def with_reproductions(build: Build, tasks: Mapping[str, TaskSummary]) -> dict[str, TaskSummary]:
    """Give each failed file a command that lays out the project as it failed, and runs the failing tests.

    The copy is temporary, since the project's tools would find a lasting one. The attempt may be edited.
    """
    out = build.output.folder.resolve()
    script = f"{STATE_FOLDER}/reproduce/lay-out"
    shutil.rmtree((out / script).parent, ignore_errors=True)
    failed = [task for task in tasks.values() if task.state is State.FAILED and task.best_attempt]
    if not failed:
        return dict(tasks)
    state, project = build.state, build.state.sources.project({})
    readable = {path: version.readable.content for path, version in state.sources.versions.items()}
    files = {**dict(build.workers.environment.generated), **project.files, **readable}
    build.output.write(script, lay_out_script(replace(project, files=files)))

    def reproduced(task: TaskSummary) -> TaskSummary:
        failing = set(task.failing_tests)
        checks = [
            check for check, found in state.findings.items() if any(f.result.id in failing for f in found)
        ]
        suites = [check for check in state.gate(PROJECT) if isinstance(check, SuiteCheck)]
        checks = list(dict.fromkeys([*(checks or state.gate(task.path)), *suites]))
        checks = [check for check in checks if not isinstance(check, InstallCheck)]
        environment, attempt = build.workers.environment, out / str(task.best_attempt)
        lay_out = [str(environment.python), "-I", str(out / script), str(attempt), task.path]
        return replace(task, reproduce=command(environment, project, checks, task.failing_tests, lay_out))

    return {**tasks, **{task.path: reproduced(task) for task in failed}}
