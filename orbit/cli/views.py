"""A build's summary, as lines for a person and as JSON for a program."""

import shlex
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from orbit.ledger.base import total
from orbit.report.data import as_json as as_json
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
