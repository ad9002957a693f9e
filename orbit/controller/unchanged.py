"""A build in which nothing has changed since one that passed. The commonest kind ends before any planning."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orbit.controller.options import BuildOptions
from orbit.events import Emit, Planned
from orbit.history import last_planned
from orbit.settings import Settings
from orbit.spec.digests import tests_digest
from orbit.spec.materials import Materials, gather
from orbit.spec.schema import Spec
from orbit.store.database import open_state, state_file
from orbit.store.output import Output
from orbit.store.runs import Runs, as_stored
from orbit.summary import State, Summary, TaskSummary
from orbit.text import digest
from orbit.transcript import Transcript
from orbit.verify.environment import Environment, prepare


def environment_of(spec: Spec, base: Path | None, options: BuildOptions, emit: Emit) -> Environment:
    runs_python = spec.tests or any(file.path.endswith(".py") or file.tests for file in spec.files)
    return prepare(
        spec.requirements, spec.test_requirements, options.python, emit, base if runs_python else None
    )


@dataclass(frozen=True)
class Grounds:
    """What the verdicts rest on in the project, besides the output's own files."""

    spec: str
    tests_digest: str
    edited: Sequence[bytes]
    """The files of `base` that the spec changes, as they were."""
    scope: Collection[str]

    def fingerprint(self, environment: Environment, options: BuildOptions, settings: Settings) -> str:
        review = f"review {(settings.models.reviewer or settings.models.local).model}" * options.review
        around = environment.fingerprint, settings.sandbox.model_dump_json(), review
        return digest(self.spec, self.tests_digest, *around, *self.edited, *sorted(self.scope))


def is_intact(output: Output, tasks: Iterable[TaskSummary]) -> bool:
    judged = ((output.read(task.path), task.digest) for task in tasks if task.state.done)
    return all(content is not None and digest(content) == wanted for content, wanted in judged)


def repeated(
    spec: Spec, options: BuildOptions, settings: Settings, arguments: str, emit: Emit
) -> Summary | None:
    """The last run's result, recorded as a new run. None if anything at all may be left to do."""
    out = options.out_folder(spec)
    if options.only or options.retry or options.draft_only or not (spec.files and state_file(out).exists()):
        return None
    with open_state(out, write=True) as db:
        runs, output = Runs(db), Output(db, out)
        if not ((last := runs.latest()) and last.fingerprint and (planned := last_planned(out, last.id))):
            return None
        materials = gather(spec, options.spec, options.own_paths)
        stored = as_stored(materials.spec)
        if materials.problems or stored != runs.spec():  # so no requirement that is new gets installed here
            return None
        tasks = [replace(task, attempts=0) for task in runs.tasks()]
        environment = environment_of(materials.spec, materials.base, options, emit)
        if not (
            _grounds(materials, stored).fingerprint(environment, options, settings) == last.fingerprint
            and _is_complete(output, materials, tasks)
            and not (options.strict and any(task.state is State.UNVERIFIED for task in tasks))
        ):
            return None
        number, model = runs.begin(stored, arguments), last.model or settings.models.local.model
        event = Planned(spec.name, planned.needs, {task.path: task.state for task in tasks})
        Transcript(out, number)(event)
        emit(event)
        runs.replace_tasks(tasks)
        same = {"fingerprint": last.fingerprint, "failed_before": last.failed_before}
        runs.note(number, status="built", error="", model=model, **same)
    return Summary("built", 0, out, model, tuple(tasks), failed_before=last.failed_before)


def _grounds(materials: Materials, stored: str) -> Grounds:
    files, present = materials.spec.files, materials.present
    edited = [present[file.path] for file in files if file.path in present and file.interface is None]
    tests = tests_digest(materials.spec, {**materials.given, **materials.holdout})
    return Grounds(stored, tests, edited, [file.path for file in files])


def _is_complete(output: Output, materials: Materials, tasks: Sequence[TaskSummary]) -> bool:
    """Whether the output has every file that a build would put there."""
    root, copied = output.folder.resolve(), {**materials.given, **materials.holdout}
    return (
        all(task.state.done for task in tasks)
        and is_intact(output, tasks)
        and all(at == root / path or output.read(path) == at.read_bytes() for path, at in copied.items())
        and (materials.base is not None or (root / "pyproject.toml").exists())
    )
