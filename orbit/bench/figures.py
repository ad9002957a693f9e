"""What the results come to: shares, costs and their intervals."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from orbit.bench.results import Conditions, Run
from orbit.core.settings import Price
from orbit.models.ledger.prices import Flat

REFERENCE = "baseline"
_RESAMPLES = 4000
_Z = 1.96


@dataclass(frozen=True)
class Estimate:
    """With its 95% interval. An end that the runs cannot bound is None."""

    value: float
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Point:
    """What a harness would have done under a smaller budget."""

    budget: int
    solved: int
    tokens: int


@dataclass(frozen=True)
class Figures:
    harness: str
    runs: int
    solved: int
    failed_holdout: int
    timed_out: int
    tokens: int
    cached_tokens: int
    """The part of `tokens` that the server did not have to compute."""
    cloud_tokens: int
    estimated: bool
    """Some of the tokens are the proxy's estimate, because the server gave no count."""
    share_solved: Estimate
    tokens_per_solved: Estimate | None
    """All tokens, also those of unsolved tasks. None if nothing is solved."""
    usd_per_solved: Estimate | None
    """Also None if no price is known."""
    requests_per_task: Estimate | None
    seconds_per_task: Estimate | None
    curve: tuple[Point, ...]


@dataclass(frozen=True)
class Contrast:
    """A harness against the reference, task for task."""

    harness: str
    reference: str
    more_solved: Estimate | None
    """As a share of the runs."""
    first_behind_at: int | None
    """The least budget at which it has solved fewer; None if there is none."""
    share_of_tokens_to_match: float | None
    """The tokens with which it reaches the reference's final count, over those that the reference needs."""


@dataclass(frozen=True)
class Findings:
    conditions: Conditions
    tasks: int
    seeds: int
    left_out: int
    """Runs at a task and seed that not every harness has had yet."""
    harnesses: tuple[Figures, ...]
    contrasts: tuple[Contrast, ...]


def findings(
    conditions: Conditions, runs: Sequence[Run], names: Sequence[str], price: Price | None
) -> Findings:
    cells: dict[tuple[str, int], dict[str, Run]] = defaultdict(dict)
    for run in runs:
        if run.harness in names:
            cells[run.task, run.seed][run.harness] = run
    whole = {key: cell for key, cell in cells.items() if len(cell) == len(names)}
    by_harness = {name: [cell[name] for cell in whole.values()] for name in names if whole}
    figures = {name: _figures(name, own, conditions.budget, price) for name, own in by_harness.items()}
    reference = REFERENCE if REFERENCE in names else names[-1]
    return Findings(
        conditions,
        tasks=len({task for task, _ in whole}),
        seeds=len({seed for _, seed in whole}),
        left_out=sum(map(len, cells.values())) - len(whole) * len(names),
        harnesses=tuple(figures.values()),
        contrasts=tuple(
            _contrast(each, figures[reference], by_harness[name], by_harness[reference])
            for name, each in figures.items()
            if name != reference
        ),
    )


def _figures(name: str, runs: Sequence[Run], budget: int, price: Price | None) -> Figures:
    solved, ones = [run.solved_at is not None for run in runs], [1] * len(runs)
    costs = [cost for run in runs if (cost := _cost(run, price)) is not None]

    def total(of: Callable[[Run], int]) -> int:
        return sum(map(of, runs))

    return Figures(
        harness=name,
        runs=len(runs),
        solved=sum(solved),
        failed_holdout=total(lambda run: run.passes_tests and run.solved_at is None and run.tokens <= budget),
        timed_out=total(lambda run: run.ending == "time"),
        tokens=total(lambda run: run.tokens),
        cached_tokens=total(lambda run: run.usage.cached_tokens),
        cloud_tokens=total(lambda run: run.cloud.usage.tokens),
        estimated=any(run.usage.estimated for run in runs),
        share_solved=wilson(sum(solved) / len(runs), len({run.task for run in runs})),
        tokens_per_solved=ratio(runs, [run.tokens for run in runs], solved),
        usd_per_solved=ratio(runs, costs, solved) if len(costs) == len(runs) else None,
        requests_per_task=ratio(runs, [run.usage.requests + run.cloud.usage.requests for run in runs], ones),
        seconds_per_task=ratio(runs, [run.seconds for run in runs], ones),
        curve=tuple(_point(runs, at) for at in sorted({0, budget, *(run.solved_at or 0 for run in runs)})),
    )


def _cost(run: Run, price: Price | None) -> float | None:
    if price is None or run.cloud.cost_usd is None:
        return None
    return Flat(price, "--price").cost(run.usage) + run.cloud.cost_usd


def _point(runs: Sequence[Run], budget: int) -> Point:
    solved = sum(run.solved_at is not None and run.solved_at <= budget for run in runs)
    return Point(budget, solved, sum(min(run.tokens, budget) for run in runs))


def _contrast(own: Figures, other: Figures, runs: Sequence[Run], others: Sequence[Run]) -> Contrast:
    gains = [(a.solved_at is not None) - (b.solved_at is not None) for a, b in zip(runs, others, strict=True)]
    behind = (point.budget for point in other.curve if _point(runs, point.budget).solved < point.solved)
    mine, theirs = (
        next((point.tokens for point in each.curve if point.solved >= other.solved), None)
        for each in (own, other)
    )
    share = mine / theirs if theirs and mine is not None else None
    return Contrast(
        own.harness, other.harness, ratio(runs, gains, [1] * len(runs)), next(behind, None), share
    )


def wilson(share: float, tasks: int) -> Estimate:
    """Each task counts as one trial, however many seeds it has. That errs on the wide side."""
    weight = _Z**2 / tasks
    middle = (share + weight / 2) / (1 + weight)
    half = _Z * math.sqrt((share * (1 - share) + weight / 4) / tasks) / (1 + weight)
    return Estimate(share, max(0, middle - half), min(1, middle + half))


def ratio(runs: Sequence[Run], above: Sequence[float], below: Sequence[float]) -> Estimate | None:
    """Of two sums over the runs, with a percentile bootstrap that draws whole tasks."""
    if not sum(below):
        return None
    value = sum(above) / sum(below)
    tasks, task_of = np.unique([run.task for run in runs], return_inverse=True)
    if len(tasks) < 2:
        return Estimate(value, None, None)
    draws = np.random.default_rng(0).integers(len(tasks), size=(_RESAMPLES, len(tasks)))
    top, bottom = (np.bincount(task_of, np.array(each, float))[draws].sum(axis=1) for each in (above, below))
    ratios = np.divide(top, bottom, out=np.full(_RESAMPLES, np.inf), where=bottom > 0)
    low, high = (float(end) for end in np.quantile(ratios, [0.025, 0.975], method="nearest"))
    return Estimate(value, low, high if math.isfinite(high) else None)
