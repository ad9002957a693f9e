"""A build's summary, as lines for a person and as JSON for a program."""

import shlex
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from orbit.ledger.base import total
from orbit.summary import State, Summary, TaskSummary
from orbit.text import count
from orbit.transcript import log_file


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def task_lines(tasks: Sequence[TaskSummary], out: Path) -> Iterator[str]:
    def effort(task: TaskSummary) -> str:
        return f"{count(task.attempts, 'attempt')}, {task.level}" if task.attempts else ""

    yield from table([(task.state, task.path, effort(task), task.note) for task in tasks])
    for task in tasks:
        if task.state is State.FAILED:
            yield f"\n{task.path} failed:\n{textwrap.indent(task.error, '  ')}"
            if task.best_attempt:
                yield f"  Best attempt: {out / task.best_attempt}"
            if log_file(out, task.path).exists():
                yield f"  Log: {log_file(out, task.path)}"


def summary_lines(summary: Summary) -> Iterator[str]:
    yield ""
    yield from task_lines(summary.tasks, summary.out)
    states = Counter(task.state for task in summary.tasks)
    counts = ", ".join(f"{states[state]} {state}" for state in State if states[state])
    outcome = {"built": "Built", "failed": "Failed"}.get(summary.status, "Stopped")
    yield f"\n{outcome}: {summary.out} ({counts})"
    usage = total(summary.ledger).usage
    tokens = f"{usage.prompt_tokens:,} prompt and {usage.completion_tokens:,} completion tokens"
    spent = f"{count(usage.requests, 'request')}, {tokens}{' (partly estimated)' * usage.estimated}"
    yield f"Model: {summary.model or 'none was started'}; {spent if usage.requests else 'no requests'}"
    if summary.exit_code and not all(task.state.done for task in summary.tasks):
        by_hand = " (a best attempt can be finished by hand first)" * (State.FAILED in states)
        yield f"Next: orbit resume {shlex.quote(str(summary.out))}{by_hand}"


def task_json(task: TaskSummary, out: Path) -> dict[str, object]:
    fields: dict[str, object] = {
        "path": task.path,
        "state": task.state,
        "attempts": task.attempts,
        "level": task.level,
    }
    if task.note:
        fields["note"] = task.note
    if task.state is State.FAILED:
        attempt = task.best_attempt and str((out / task.best_attempt).absolute())
        fields |= {"error": task.error, "failing_tests": task.failing_tests, "best_attempt": attempt}
    return fields


def as_json(summary: Summary) -> dict[str, object]:
    cloud = {"requests": 0, "prompt_tokens": 0, "completion_tokens": 0, "cost_usd": 0.0}  # no rung uses it
    usage = total(summary.ledger).usage
    local = {
        name: value
        for name, value in asdict(usage).items()
        if value or (name in cloud and name != "cost_usd")
    }
    failure = {"error": summary.error, "failing_tests": summary.failing_tests} if summary.error else {}
    return {
        "status": summary.status,
        "model": summary.model,
        "out": str(summary.out.absolute()),
        "tasks": [task_json(task, summary.out) for task in summary.tasks],
        "usage": {"local": local, "cloud": cloud},
        **failure,
    }
