"""The ladder as a list of rungs."""

from collections.abc import Sequence
from dataclasses import dataclass

from orbit.escalation.base import Round


@dataclass(frozen=True)
class Rung:
    level: str
    rounds: int


LADDER: tuple[Rung, ...] = (Rung("L0", 1), Rung("L1.0", 12))


def rounds_allowed(max_attempts: int | None) -> int:
    total = sum(rung.rounds for rung in LADDER)
    return min(total, max_attempts or total)


def next_level(history: Sequence[Round], *, written: bool) -> str:
    """`written`: the asked code exists and fails, so a first try would throw away what is known."""
    steps = [rung for rung in LADDER for _ in range(rung.rounds)]
    return steps[max(len(history), 1 if written else 0)].level
