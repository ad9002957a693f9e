"""The bench's loop: every harness at one task, then the next task, so that it can stop at any time."""

import json
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from orbit.bench import results
from orbit.bench.harnesses.base import Harness, Trial
from orbit.bench.metering.account import Account
from orbit.bench.metering.proxy import Proxy
from orbit.bench.metering.upstream import Upstream
from orbit.bench.results import Conditions, Run
from orbit.bench.scoring import Files, Judge, written_in
from orbit.bench.suites import Selection, load_suite
from orbit.bench.task import Task
from orbit.errors import Unavailable, UsageError
from orbit.events import Emit, Notice
from orbit.masking import mask
from orbit.models.connect import connect
from orbit.settings import Settings
from orbit.text import digest
from orbit.verify.workspace import remove


@dataclass(frozen=True)
class Comparison:
    suite: Path
    out: Path
    harnesses: Sequence[Harness]
    selection: Selection
    seeds: int
    budget: int
    timeout_s: float
    python: Path | None = None
    redo: Sequence[str] = ()


def compare(comparison: Comparison, settings: Settings, emit: Emit) -> None:
    """Adds the runs that are missing to the results in `comparison.out`."""
    if stray := set(comparison.redo) - {harness.name for harness in comparison.harnesses}:
        raise UsageError(f"--redo {min(stray)}: that harness is not in this run. Add it to --harness.")
    identities = {harness.name: harness.identity(settings) for harness in comparison.harnesses}
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="orbit-suite-")))
        tasks = load_suite(comparison.suite, comparison.selection, scratch)
        stored = stack.enter_context(results.opened(comparison.out))
        upstream = Upstream.of(stack.enter_context(closing(connect(settings.models.local, emit))))
        conditions = Conditions(
            model=upstream.model,
            server=upstream.kind,
            window=upstream.window,
            budget=comparison.budget,
            timeout_s=comparison.timeout_s,
            test_timeout_s=settings.sandbox.timeout_s,
        )
        stored.require(conditions, identities, {task.id: task.digest for task in tasks}, comparison.redo)
        judge = stack.enter_context(closing(Judge(settings.sandbox, comparison.python, emit)))
        runner = _Runner(comparison, settings, upstream, judge, identities, stored)
        done, turns = {run.key for run in stored.runs}, list(_turns(tasks, comparison))
        for number, (harness, task, seed) in enumerate(turns, start=1):
            if (harness.name, task.id, seed) not in done:
                emit(Notice(f"[{number}/{len(turns)}] {_described(runner.run(harness, task, seed))}"))


def _turns(tasks: Sequence[Task], comparison: Comparison) -> Iterator[tuple[Harness, Task, int]]:
    """The harnesses take turns to go first, since the later ones may find the server's cache warm."""
    harnesses = comparison.harnesses
    for seed in range(1, comparison.seeds + 1):
        for number, task in enumerate(tasks):
            for place in range(len(harnesses)):
                yield harnesses[(number + place) % len(harnesses)], task, seed


@dataclass(frozen=True)
class _Runner:
    comparison: Comparison
    settings: Settings
    upstream: Upstream
    judge: Judge
    identities: Mapping[str, str]
    stored: results.Results

    def run(self, harness: Harness, task: Task, seed: int) -> Run:
        account = Account(self.upstream, self.comparison.budget, f"{seed} {task.id}")
        self.judge.environment(task)  # so that no harness's time includes installing it
        earlier: list[tuple[int, Files]] = []
        with Proxy(account, self.settings.models.local.timeout_s) as proxy:
            trial, began = self._trial(harness, task, seed, proxy), time.monotonic()
            if harness.may_overrun:
                account.before_each = lambda: earlier.append(
                    (account.usage.tokens, written_in(trial.work, task))
                )
            ending = harness.run(trial)
            seconds = time.monotonic() - began
        _write_requests(trial.folder / "requests.jsonl", account)
        if account.outage:
            raise Unavailable(
                f"The model's server failed {harness.name} at {task.id}: {account.outage}. "
                "That run does not count. See to the server, and run the command again to go on."
            )
        if ending.broken:
            raise Unavailable(
                f"{harness.name} ended without asking the model. From {trial.log}:\n{mask(ending.broken)}"
            )
        written, spent = written_in(trial.work, task), account.usage.tokens + ending.cloud.usage.tokens
        score = self.judge.score(task, written)
        solved_at = self._since(task, [*earlier, (spent, written)]) if score.passes else None
        late = solved_at is not None and solved_at > self.comparison.budget
        run = Run(
            harness=harness.name,
            task=task.id,
            seed=seed,
            harness_digest=self.identities[harness.name],
            task_digest=task.digest,
            solved_at=None if late else solved_at,
            passes_tests=score.passes_tests,
            failure="it passed only beyond the budget" if late else mask(score.failure),
            ending="time" if ending.timed_out else "budget" if account.refusals else "finished",
            usage=account.usage,
            cloud=ending.cloud,
            seconds=round(seconds, 2),
            first_request_s=account.first_asked and round(account.first_asked - began, 3),
        )
        self.stored.add(run)
        return run

    def _trial(self, harness: Harness, task: Task, seed: int, proxy: Proxy) -> Trial:
        """Memory is copied from the last recorded run, so that one which was cut short teaches nothing."""
        folder = self._folder(harness.name, task.id, seed)
        remove(folder)
        deadline, python = time.monotonic() + self.comparison.timeout_s, self.comparison.python
        trial = Trial(
            task, folder, folder / "memory.jsonl", proxy, self.judge, self.settings, python, deadline
        )
        trial.work.mkdir(parents=True)
        before = [run.task for run in self.stored.runs if (run.harness, run.seed) == (harness.name, seed)]
        if before and (memory := self._folder(harness.name, before[-1], seed) / trial.memory.name).exists():
            shutil.copyfile(memory, trial.memory)
        return trial

    def _folder(self, harness: str, task: str, seed: int) -> Path:
        name = quote(task, safe="").replace("%2F", "-").lstrip(".")[:100]
        return self.comparison.out.resolve() / "runs" / f"{name}-{digest(task)[:4]}" / f"{harness}-{seed}"

    def _since(self, task: Task, states: Sequence[tuple[int, Files]]) -> int:
        """The tokens from which on the files always passed, given that the last of these do."""
        since, passing = states[-1]
        for tokens, files in reversed(states[:-1]):
            if files != passing and not self.judge.score(task, files).passes:
                break
            since, passing = tokens, files
        return since


def _write_requests(file: Path, account: Account) -> None:
    with file.open("w", encoding="utf-8") as lines:
        for call, usage in account.calls:
            counts = {"prompt_tokens": usage.prompt_tokens, "completion_tokens": usage.completion_tokens}
            print(json.dumps({**counts, "request": call.body, "reply": "".join(call.text)}), file=lines)


def _described(run: Run) -> str:
    why = {"budget": " (out of tokens)", "time": " (out of time)"}.get(run.ending, "")
    verdict = f"not solved{why}" if run.solved_at is None else "solved"
    return (
        f"{run.task}, seed {run.seed}, {run.harness}: {verdict}, {run.tokens:,} tokens, {run.seconds:.0f} s"
    )
