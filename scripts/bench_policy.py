"""Compare learnt moves with each fixed policy, in tokens per solved function, with a real model.

    python3 scripts/run.py python -m scripts.bench_policy TASKS.jsonl.gz WORK_DIR [--tasks N] [--orders N]

TASKS.jsonl.gz holds HumanEval (id, skeleton, tests, reference). The tasks are the N with the shortest
reference file, leaving out every fourth, which another benchmark uses. Each is one build of a few rounds.
A learner starts from an empty log, and takes the tasks in a shuffled order.

The n-th time that a build sends a request, it gets the same real reply under every policy, so the policies
are compared on the same luck. Replies and results are kept in WORK_DIR, and a stopped run goes on.
After a change to the policy, delete results.jsonl and the learnt-*.jsonl logs, and keep replies.jsonl.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from pydantic import TypeAdapter

from orbit.controller.build import BuildOptions
from orbit.controller.run import run_build
from orbit.core.settings import (
    LadderSettings,
    MemorySettings,
    Models,
    ModelSettings,
    SandboxSettings,
    Settings,
)
from orbit.core.text import digest
from orbit.models.base import Meter, Model, Reply, Request
from orbit.models.connect import connect
from scripts.replay import TESTS, WarmTester, described, read_lines

FIXED = {
    "whole file": MemorySettings(recall=False, learn=False, moves=("whole",)),
    "function": MemorySettings(recall=False, learn=False, moves=("function",)),
    "feedback": MemorySettings(recall=False, learn=False, moves=("feedback",)),
    "no history": MemorySettings(recall=False, learn=False),
}
LEARNING = MemorySettings(recall=False)

Row = dict[str, Any]


def read_rows(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()] if path.exists() else []


def append_row(path: Path, row: Row) -> None:
    with path.open("a", encoding="utf-8") as file:
        print(json.dumps(row), file=file)


class Recorder:
    """Stands between the builds and the real model, which is asked only what it has not yet answered."""

    def __init__(self, real: Model, path: Path) -> None:
        self._real = real
        self._path = path
        self._replies = {row["key"]: row["reply"] for row in read_rows(path)}
        self._sent: Counter[str] = Counter()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    async def ask(self, request: Request, meter: Meter) -> Reply:
        drawn = f"{request.temperature:.2f} x {request.samples}"
        question = digest(request.system, request.user, request.prefill, drawn)
        self._sent[question] += 1
        key = f"{question}.{self._sent[question]}"
        if key not in self._replies:
            self._replies[key] = asdict(await self._real.ask(request, Meter()))
            append_row(self._path, {"key": key, "reply": self._replies[key]})
        reply = TypeAdapter(Reply).validate_python(self._replies[key])
        await meter.reserve(reply.usage.prompt_tokens, request.max_tokens * request.samples, 0)
        meter.settle(reply.usage, None)
        return reply

    def close(self) -> None:
        """A build has ended. The next one starts its count again, and needs the model."""
        self._sent.clear()


@dataclass(frozen=True)
class Bench:
    work: Path
    model: ModelSettings
    rounds: int

    def build(self, task: Row, policy: str) -> Row:
        file = {"path": "solution.py", **described(task["skeleton"]), "tests": [TESTS], "doctests": False}
        settings = Settings(
            models=Models(local=self.model),
            memory=FIXED.get(policy, LEARNING),
            ladder=LadderSettings(order=("L0", "L1.0")),
            sandbox=SandboxSettings(timeout_s=3),
        )
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch)
            (root / TESTS).parent.mkdir()
            (root / TESTS).write_text(task["tests"], encoding="utf-8")
            spec = root / "spec.json"
            spec.write_text(json.dumps({"name": task["id"].replace("/", "-"), "files": [file]}))
            log = (root if policy in FIXED else self.work) / f"{policy}.jsonl"
            options = BuildOptions(spec=spec, out=root / "out", max_attempts=self.rounds, failure_db=log)
            summary = run_build(options, settings, lambda _: None)
        if summary.status not in ("built", "failed"):
            sys.exit(summary.error)
        tokens = sum(entry.usage.tokens for entry in summary.ledger)
        return {"policy": policy, "task": task["id"], "solved": summary.status == "built", "tokens": tokens}


def schedule(tasks: Sequence[Row], orders: int) -> Iterator[tuple[Row, str]]:
    for task in tasks:  # a task under every policy in a row, so that the server has its prompt cached
        yield from ((task, policy) for policy in FIXED)
    for seed in range(orders):
        shuffled = random.Random(seed).sample(tasks, len(tasks))
        yield from ((task, f"learnt-{len(tasks)}-{seed}") for task in shuffled)


def cost(rows: Sequence[Row]) -> float:
    return float(sum(row["tokens"] for row in rows) / max(sum(row["solved"] for row in rows), 1))


def report(results: Mapping[str, Mapping[str, Row]], ids: Sequence[str]) -> None:
    def rows(policy: str, chosen: Sequence[str]) -> list[Row]:
        return [results[policy][task] for task in chosen]

    print(f"{'policy':<14}{'solved':>7}{'tokens':>9}{'per solved':>12}")
    for policy in results:
        mine = rows(policy, ids)
        solved, tokens = (sum(row[name] for row in mine) for name in ("solved", "tokens"))
        print(f"{policy:<14}{solved:>7}{tokens:>9,}{cost(mine):>12,.0f}")
    if not (learners := [policy for policy in results if policy not in FIXED]):
        return
    best = min(FIXED, key=lambda policy: cost(rows(policy, ids)))

    def ratio(chosen: Sequence[str]) -> float:
        return cost([row for policy in learners for row in rows(policy, chosen)]) / cost(rows(best, chosen))

    draw = random.Random(0)
    spread = statistics.quantiles((ratio(draw.choices(ids, k=len(ids))) for _ in range(2000)), n=20)
    print(f"Learnt moves cost {ratio(ids):.2f} times the best fixed policy ({best}) on {len(ids)} tasks.")
    print(f"90% of resamplings of the tasks give {spread[0]:.2f} to {spread[-1]:.2f}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="TASKS.jsonl.gz")
    parser.add_argument("work", type=Path, metavar="WORK_DIR")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--tasks", type=int, default=40, metavar="N")
    parser.add_argument("--rounds", type=int, default=4, metavar="N")
    parser.add_argument("--orders", type=int, default=5, metavar="N")
    arguments = parser.parse_args()
    eligible = [task for index, task in enumerate(read_lines(arguments.data)) if index % 4]
    tasks = sorted(eligible, key=lambda task: len(task["reference"]))[: arguments.tasks]
    bench = Bench(arguments.work, ModelSettings(model=arguments.model), arguments.rounds)
    bench.work.mkdir(parents=True, exist_ok=True)
    done = {(row["policy"], row["task"]): row for row in read_rows(bench.work / "results.jsonl")}
    results: dict[str, dict[str, Row]] = {}
    with ExitStack() as stack:
        real, tester = connect(bench.model, lambda _: None), WarmTester()
        stack.callback(real.close)
        stack.callback(tester.stop)
        recorder = Recorder(real, bench.work / "replies.jsonl")
        stack.enter_context(patch("orbit.models.connect.connect", lambda *_, **__: recorder))
        stack.enter_context(patch("orbit.controller.build.open_tester", tester.open))
        for task, policy in schedule(tasks, arguments.orders):
            if not (row := done.get((policy, task["id"]))):
                row = bench.build(task, policy)
                append_row(bench.work / "results.jsonl", row)
                print(*row.values(), file=sys.stderr)
            results.setdefault(policy, {})[task["id"]] = row
    report(results, [task["id"] for task in tasks])


if __name__ == "__main__":
    main()
