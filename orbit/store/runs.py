"""Runs, the revisions of the plan, and the latest state of each task."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from pydantic import TypeAdapter
from sqlite_utils import Database

from orbit.summary import TaskSummary

_TASK = TypeAdapter(TaskSummary)
_TASKS = TypeAdapter(list[TaskSummary])


@dataclass(frozen=True)
class Run:
    id: int
    arguments: str
    status: str | None
    """None while it runs, and if it was killed."""
    error: str | None
    model: str | None
    fingerprint: str | None
    """Of all that the verdicts rest on; set only when every test passed."""


class Runs:
    def __init__(self, db: Database) -> None:
        self._db = db

    def latest(self) -> Run | None:
        columns = "id, arguments, status, error, model, fingerprint"
        rows = self._db.table("runs").rows_where(select=columns, order_by="id desc", limit=1)
        return next((Run(**row) for row in rows), None)

    def begin(self, spec: str, arguments: str, tasks: Iterable[TaskSummary]) -> int:
        plans, runs, previous = self._db.table("plans"), self._db.table("runs"), self.latest()
        with self._db.atomic():
            last = next(plans.rows_where(order_by="revision desc", limit=1), None)
            unchanged = last is not None and last["spec"] == spec
            row = {
                "started": datetime.now(UTC).isoformat(timespec="seconds"),
                "plan": last["revision"] if last and unchanged else plans.insert({"spec": spec}).last_rowid,
                "arguments": arguments,
                "tasks_before": _TASKS.dump_json(self.tasks()).decode(),
                "model": previous and previous.model,
            }
            run = runs.insert(row).last_rowid
            self.replace_tasks(tasks)
        assert run is not None
        return run

    def note(self, run: int, **columns: str | None) -> None:
        self._db.table("runs").update(run, columns)

    def tasks(self) -> list[TaskSummary]:
        rows = self._db.table("tasks").rows_where(order_by="position")
        return [_TASK.validate_json(row["summary"]) for row in rows]

    def tasks_before(self, run: int) -> list[TaskSummary]:
        return _TASKS.validate_json(self._db.table("runs").get(run)["tasks_before"])

    def update_task(self, task: TaskSummary) -> None:
        self._db.table("tasks").update(task.path, {"summary": _TASK.dump_json(task).decode()})

    def replace_tasks(self, tasks: Iterable[TaskSummary]) -> None:
        with self._db.atomic():
            self._db.table("tasks").delete_where()
            self._db.table("tasks").insert_all(
                {"path": task.path, "position": position, "summary": _TASK.dump_json(task).decode()}
                for position, task in enumerate(tasks)
            )
