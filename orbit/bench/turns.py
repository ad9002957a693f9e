"""Whose turn it is: every harness at one task, then the next task, so that a bench can stop at any time."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass
from itertools import product
from typing import TypeVar

from orbit.bench.harnesses.base import Harness
from orbit.bench.task import Task

T = TypeVar("T")


@dataclass(frozen=True)
class Turn:
    harness: Harness
    task: Task
    seed: int

    @property
    def key(self) -> tuple[str, str, int]:
        return self.harness.name, self.task.id, self.seed

    def waits_for(self, other: "Turn") -> bool:
        """A harness with a memory takes the tasks of one seed in order."""
        return self.harness.remembers and (self.harness, self.seed) == (other.harness, other.seed)


def turns(harnesses: Sequence[Harness], tasks: Sequence[Task], seeds: int, jobs: int) -> Iterator[Turn]:
    """The harnesses take turns to go first, since the later ones may find the server's cache warm."""
    cells = list(product(range(1, seeds + 1), range(len(tasks))))
    if jobs > 1:  # the seeds go side by side, as those of a harness with a memory are all that can
        cells.sort(key=lambda cell: cell[1])
    for seed, number in cells:
        for place in range(len(harnesses)):
            yield Turn(harnesses[(number + place) % len(harnesses)], tasks[number], seed)


def played(due: Sequence[Turn], play: Callable[[Turn], T], pool: Executor, jobs: int) -> Iterator[T]:
    """The outcomes as they come. No turn begins before the caller has dealt with those it waits for."""
    pending, running = list(due), dict[Future[T], Turn]()
    while pending or running:
        free = (turn for turn in pending if not any(map(turn.waits_for, running.values())))
        if len(running) < jobs and (turn := next(free, None)):
            pending = [other for other in pending if other is not turn]
            running[pool.submit(play, turn)] = turn
            continue
        finished, _ = wait(running, return_when=FIRST_COMPLETED)
        for future in sorted(finished, key=lambda future: future.exception() is not None):
            del running[future]
            yield future.result()
