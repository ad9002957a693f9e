"""What a failed file leaves for the user: its best attempt, and a way to see it fail without ORBIT."""

import shlex
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from orbit.controller.site import Site
from orbit.events import Notice
from orbit.store.database import STATE_FOLDER
from orbit.store.output import attempt_path
from orbit.summary import State, TaskSummary
from orbit.text import digest
from orbit.verify.reproduce import command


def keep_attempt(site: Site, task: TaskSummary) -> TaskSummary:
    """Leave a failed file's best attempt where the user can finish it."""
    output, place = site.output, attempt_path(task.path)
    version = site.board.sources.versions[task.path]
    existing = site.board.plan.tasks[task.path].existing
    if output.is_users(place) and output.read(place) != output.read(task.path):
        outdated = existing is not None and task.state is State.FAILED and version.adopted_from != place
        if not (task.state.done or outdated):
            return replace(task, best_attempt=place if task.state is State.FAILED else None)
        site.emit(Notice(f"Your version of {place} is kept as {output.set_aside(place)}."))
    if task.state.done:
        output.remove(place)
    if task.state is not State.FAILED:
        return task
    if version.adopted_from:
        return replace(task, best_attempt=version.adopted_from)
    if existing is not None:
        site.edits.put(task.path, replace(site.edits.get(task.path), attempted_on=digest(existing)))
    output.write(place, version.without_placeholders())
    return replace(task, best_attempt=place)


def with_reproductions(site: Site, tasks: Mapping[str, TaskSummary]) -> dict[str, TaskSummary]:
    """Lays out the project as it failed. A command first copies in the attempt, which may be edited."""
    out = site.output.folder.resolve()
    folder = out / STATE_FOLDER / "reproduce"
    shutil.rmtree(folder, ignore_errors=True)
    failed = [task for task in tasks.values() if task.state is State.FAILED and task.best_attempt]
    if not failed:
        return dict(tasks)
    board, project = site.board, site.board.sources.project({})
    readable = {path: version.without_placeholders() for path, version in board.sources.versions.items()}
    _lay_out(folder, {**project.files, **readable}, project.linked)

    def reproduced(task: TaskSummary) -> TaskSummary:
        failing = set(task.failing_tests)
        checks = [
            check for check, found in board.findings.items() if any(f.result.id in failing for f in found)
        ]
        run = command(
            site.workers.environment, project, checks or board.gate(task.path), task.failing_tests, folder
        )
        copy = shlex.join(["cp", str(out / str(task.best_attempt)), str(folder / task.path)])
        return replace(task, reproduce=run and f"{copy} && {run}")

    return {**tasks, **{task.path: reproduced(task) for task in failed}}


def _lay_out(folder: Path, files: Mapping[str, bytes | Path], linked: Mapping[str, Path]) -> None:
    for path, file in {**files, **linked}.items():
        target = folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(file, bytes):
            target.write_bytes(file)
        elif path in linked:
            target.symlink_to(file)
        elif file.exists():
            shutil.copy(file, target)
