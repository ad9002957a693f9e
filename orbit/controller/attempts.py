"""What a failed file leaves for the user: its best attempt, and a way to see it fail without ORBIT."""

from dataclasses import replace

from orbit.controller.site import Site
from orbit.events import Notice
from orbit.store.output import attempt_path
from orbit.summary import State, TaskSummary
from orbit.text import digest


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
