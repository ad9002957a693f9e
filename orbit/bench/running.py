"""Runs a comparison: each turn behind a proxy of its own, scored and then stored."""

import json
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from queue import LifoQueue
from typing import TypeVar
from urllib.parse import quote

from orbit.bench import results
from orbit.bench.account import Account, Upstream
from orbit.bench.commits import usable_commits
from orbit.bench.harnesses.base import Harness, Trial
from orbit.bench.proxy import Proxy
from orbit.bench.results import Conditions, Run
from orbit.bench.scoring import Files, Judge, written_in
from orbit.bench.suites import Selection, load_suite
from orbit.bench.task import Task
from orbit.core.errors import Interrupted, OutOfBudget, Unavailable, UsageError
from orbit.core.events import Emit, Notice
from orbit.core.masking import mask
from orbit.core.settings import Settings
from orbit.core.text import digest
from orbit.core.trust import Approve, refuse
from orbit.models.connect import connect
from orbit.sandbox.workspace import remove
from orbit.store.links import unlinked

T = TypeVar("T")
_MEMORY = "memory.jsonl"


@dataclass(frozen=True)
class Turn:
    harness: Harness
    task: Task
    seed: int

    @property
    def key(self) -> tuple[str, str, int]:
        return self.harness.name, self.task.id, self.seed


def turns(harnesses: Sequence[Harness], tasks: Sequence[Task], seeds: int) -> Iterator[Turn]:
    """The harnesses take turns to go first, since the later ones may find the server's cache warm."""
    for seed, (number, task) in product(range(1, seeds + 1), enumerate(tasks)):
        for place in range(len(harnesses)):
            yield Turn(harnesses[(number + place) % len(harnesses)], task, seed)


def played(due: Sequence[Turn], play: Callable[[Turn], T], pool: Executor, jobs: int) -> Iterator[T]:
    """Yield the outcomes as they come. A turn begins once the caller has dealt with the one it replaces."""
    pending, running = iter(due), set[Future[T]]()
    while running := running | {pool.submit(play, turn) for turn in islice(pending, jobs - len(running))}:
        finished, running = wait(running, return_when=FIRST_COMPLETED)
        for future in sorted(finished, key=lambda future: future.exception() is not None):
            yield future.result()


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
    jobs: int = 1
    approve: Approve = refuse
    commits: int | None = None
    """Make this many tasks from the history of `suite`, a git repository."""


def compare(comparison: Comparison, settings: Settings, emit: Emit) -> None:
    """Adds the runs that are missing to the results in `comparison.out`."""
    if stray := set(comparison.redo) - {harness.name for harness in comparison.harnesses}:
        raise UsageError(f"--redo {min(stray)}: that harness is not in this run. Add it to --harness.")
    identities = {harness.name: harness.identity(settings) for harness in comparison.harnesses}
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="orbit-suite-")))
        jobs, judges, stopped = comparison.jobs, LifoQueue[Judge](), threading.Event()
        for _ in range(jobs):
            judge = Judge(settings.sandbox, comparison.python, emit, comparison.approve)
            judges.put(stack.enter_context(closing(judge)))
        if comparison.commits:
            found = usable_commits(comparison.suite, comparison.commits, scratch, judge, emit)
            tasks = comparison.selection.of([commit.task for commit in found])
        else:
            tasks = load_suite(comparison.suite, comparison.selection, scratch, comparison.approve)
        stored = stack.enter_context(results.opened(comparison.out))
        model = stack.enter_context(
            closing(connect(settings.models.local, emit, cloud=settings.budget.cloud))
        )
        upstream = Upstream.of(model, settings)
        conditions = Conditions(
            model=upstream.model,
            server=upstream.kind,
            window=upstream.window,
            budget=comparison.budget,
            timeout_s=comparison.timeout_s,
            test_timeout_s=settings.sandbox.timeout_s,
        )
        stored.require(conditions, identities, {task.id: task.digest for task in tasks}, comparison.redo)
        runner = _Runner(comparison, settings, upstream, judges, identities, stored, stopped)
        pool = stack.enter_context(ThreadPoolExecutor(jobs))
        stack.callback(stopped.set)
        done = {run.key for run in stored.runs}
        planned = list(turns(comparison.harnesses, tasks, comparison.seeds))
        due = [turn for turn in planned if turn.key not in done]
        for number, run in enumerate(played(due, runner.run, pool, jobs), len(planned) - len(due) + 1):
            stored.add(run)
            emit(Notice(f"[{number}/{len(planned)}] {_described(run)}"))


@dataclass(frozen=True)
class _Runner:
    comparison: Comparison
    settings: Settings
    upstream: Upstream
    judges: LifoQueue[Judge]
    """One for each job, so that no harness waits for another's tests."""
    identities: Mapping[str, str]
    stored: results.Results
    stopped: threading.Event

    def run(self, turn: Turn) -> Run:
        judge = self.judges.get()
        try:
            return self._run(turn.harness, turn.task, turn.seed, judge)
        finally:
            self.judges.put(judge)

    def _run(self, harness: Harness, task: Task, seed: int, judge: Judge) -> Run:
        account = Account(self.upstream, self.comparison.budget, f"{seed} {task.id}")
        judge.environment(task)  # so that no harness's time includes installing it
        earlier: list[tuple[int, Files]] = []
        known = self._memory(harness, seed)
        with Proxy(account, self.settings.models.local.timeout_s) as proxy:
            trial, began = self._trial(harness, task, seed, proxy, judge), time.monotonic()
            trial.memory.write_bytes(known)
            if harness.may_overrun:
                account.before_each = lambda: earlier.append(
                    (account.usage.tokens, written_in(trial.work, task))
                )
            ending = harness.run(trial)
            seconds = time.monotonic() - began
        if self.stopped.is_set():
            raise Interrupted("The bench was stopped.")
        trial.memory.write_bytes(trial.memory.read_bytes().removeprefix(known))
        _write_requests(trial.folder / "requests.jsonl", account)
        if account.too_dear:
            raise OutOfBudget(f"{account.too_dear} Finished runs are kept: run the command again to go on.")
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
        score = judge.score(task, written)
        solved_at = _since(judge, task, [*earlier, (spent, written)]) if score.passes else None
        late = solved_at is not None and solved_at > self.comparison.budget
        return Run(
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

    def _memory(self, harness: Harness, seed: int) -> bytes:
        """Return what the recorded runs have learnt. One that was cut short teaches nothing."""
        tasks = (run.task for run in self.stored.runs if (run.harness, run.seed) == (harness.name, seed))
        files = (self._folder(harness.name, task, seed) / _MEMORY for task in tasks)
        return b"".join(file.read_bytes() for file in files if file.exists())

    def _trial(self, harness: Harness, task: Task, seed: int, proxy: Proxy, judge: Judge) -> Trial:
        folder = self._folder(harness.name, task.id, seed)
        remove(folder)
        deadline, python = time.monotonic() + self.comparison.timeout_s, self.comparison.python
        memory = folder / _MEMORY
        trial = Trial(task, folder, memory, proxy, judge, self.settings, python, deadline, self.stopped)
        trial.work.mkdir(parents=True)
        return trial

    def _folder(self, harness: str, task: str, seed: int) -> Path:
        name = quote(task, safe="").replace("%2F", "-").lstrip(".")[:100]
        return unlinked(self.comparison.out.resolve(), f"runs/{name}-{digest(task)[:4]}/{harness}-{seed}")


def _since(judge: Judge, task: Task, states: Sequence[tuple[int, Files]]) -> int:
    """The tokens from which on the files always passed, given that the last of these do."""
    since, passing = states[-1]
    for tokens, files in reversed(states[:-1]):
        if files != passing and not judge.score(task, files).passes:
            break
        since, passing = tokens, files
    return since


def _write_requests(file: Path, account: Account) -> None:
    with file.open("w", encoding="utf-8") as lines:
        for call, usage in account.calls:
            counts = {"prompt_tokens": usage.prompt_tokens, "completion_tokens": usage.completion_tokens}
            first, *others = [each.text for _, each in sorted(call.samples.items())] or [""]
            said = {"reply": first, **({"other_samples": others} if others else {})}
            print(json.dumps({**counts, "request": call.body, **said}), file=lines)


def _described(run: Run) -> str:
    why = {"budget": " (out of tokens)", "time": " (out of time)"}.get(run.ending, "")
    verdict = f"not solved{why}" if run.solved_at is None else "solved"
    return (
        f"{run.task}, seed {run.seed}, {run.harness}: {verdict}, {run.tokens:,} tokens, {run.seconds:.0f} s"
    )
