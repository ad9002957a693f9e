"""The simplest fair harness: ask for each whole file, and resample until the tests pass."""

import os
import re
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from orbit.bench.harnesses import prompts
from orbit.bench.harnesses.base import KEY_VARIABLE, Ending, Trial
from orbit.bench.proxy import run_until
from orbit.bench.scoring import faults
from orbit.bench.task import Task
from orbit.core.errors import Interrupted, Unavailable
from orbit.core.settings import Settings
from orbit.core.text import digest
from orbit.models.base import Meter, Model, PromptTooLong, Request
from orbit.models.connect import connect
from orbit.verify.base import Report

FIRST_TEMPERATURE, LATER_TEMPERATURE = 0.2, 0.8
_LEAST_ROOM = 512
_KEY_IN_USE = threading.Lock()
"""Runs side by side share one environment, and each proxy has a key of its own."""
_BLOCK = re.compile(r"^(`{3,})[^\n`]*\n(.*?)(?:^\1|\Z)", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Baseline:
    name: str
    opens_fence: bool
    """Starts the reply inside a code fence and stops at its end, so that no token goes on prose."""
    may_overrun = False

    def identity(self, settings: Settings) -> str:
        return digest(repr(self), *(Path(file).read_bytes() for file in (__file__, prompts.__file__)))

    def run(self, trial: Trial) -> Ending:
        with _KEY_IN_USE:
            os.environ[KEY_VARIABLE] = trial.proxy.key
            model = connect(trial.model, lambda _: None)
        with suppress(Unavailable, Interrupted, PromptTooLong):  # the account knows why
            self._resample(trial, model)
        return Ending(timed_out=trial.is_over)

    def _resample(self, trial: Trial, model: Model) -> None:
        task, files, samples = trial.task, dict(trial.task.start), Counter[str]()
        for path in task.to_write:
            files[path] = self._sample(trial, path, files, model, FIRST_TEMPERATURE)
            _save(trial.work / path, files[path])
        report = trial.judge.visible(task, files)
        while task.to_write and faults(report, task.checks) and not trial.is_over:
            path = min(_suspects(task, report), key=lambda suspect: samples[suspect])
            samples[path] += 1
            tried = {**files, path: self._sample(trial, path, files, model, LATER_TEMPERATURE)}
            if _passed(new := trial.judge.visible(task, tried)) >= _passed(report):
                files, report = tried, new
                _save(trial.work / path, files[path])

    def _sample(self, trial: Trial, path: str, files: dict[str, bytes], model: Model, heat: float) -> bytes:
        task = trial.task
        planned = task.plan.tasks[path]
        needed = {
            need: files[need] if need in files else task.plan.given[need].read_bytes()
            for need in planned.dependencies
        }
        user = prompts.whole_file(task, path, needed)
        # Room for a long answer, but not for a runaway one to take the whole budget.
        wanted = _LEAST_ROOM + 2 * model.count_tokens(user)
        request = Request(
            prompts.BASELINE_SYSTEM,
            user,
            max(min(wanted, model.window - model.count_tokens(user) - 64), _LEAST_ROOM),
            heat,
            prefill=f"```{planned.document.language}\n" * self.opens_fence,
            enough=lambda text: "\n```" in text,
            task=path,
        )
        reply = run_until(lambda: trial.is_over, model.ask(request, Meter()))
        text = reply.prefill + reply.text
        return max((found[2] for found in _BLOCK.finditer(text)), key=len, default=text).encode()


def _suspects(task: Task, report: Report) -> list[str]:
    """The files whose own tests fail; if only the project's do, those that the failing tests used."""
    gates = task.plan.tasks
    failing = [path for path in task.to_write if faults(report, gates[path].checks)]
    used = {path for fault in faults(report, task.checks) for path in fault.used}
    first = [path for path in failing if set(failing).isdisjoint(task.plan.graph.pred[path])]
    return first or [path for path in task.to_write if path in used] or list(task.to_write)


def _passed(report: Report) -> int:
    return sum(result.outcome == "passed" for results in report.results.values() for result in results)


def _save(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
