"""The ladder as a list of rungs. A rung looks at a file's rounds so far, and picks the next move."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Move:
    whole: bool
    """One request for all that still fails, or else one for each function."""
    temperature: float
    feedback: bool = False
    """Show the failing code and its error, or else take a fresh sample."""
    think: bool = False


@dataclass(frozen=True)
class Round:
    level: str
    move: Move
    signature: str
    """Of the failure that the round left; empty if it left none."""
    unchanged: bool
    """The model gave only code that it had given before."""


@dataclass(frozen=True)
class Rung:
    level: str
    rounds: int
    choose: Callable[[Sequence[Round]], Move]


def _first_try(_: Sequence[Round]) -> Move:
    return Move(whole=True, temperature=0.2)


def _retry(history: Sequence[Round]) -> Move:
    """Two rounds of feedback, then fresh samples that alternate the two asks.

    Larger models gain from feedback for about two rounds. Small ones return their code unchanged, and gain
    from fresh samples. When fresh samples fail in one way three times, they lack something that only the
    error can tell them, so it is shown again.
    """
    solved = [index for index, past in enumerate(history) if not past.signature]
    rounds = history[solved[-1] + 1 :] if solved else history
    shown = [past for past in rounds if past.move.feedback]
    if len(shown) < 2 and not any(past.unchanged for past in shown):
        return Move(whole=True, temperature=0.4, feedback=True, think=bool(shown))
    last = rounds[-3:]
    if len({past.signature for past in last}) == 1 and not any(past.move.feedback for past in last):
        return Move(whole=True, temperature=0.8, feedback=True, think=True)
    repeats = sum(past.unchanged for past in rounds if not past.move.feedback)
    return Move(whole=not rounds[-1].move.whole, temperature=min(0.7 + 0.1 * repeats, 1.0))


LADDER: tuple[Rung, ...] = (Rung("L0", 1, _first_try), Rung("L1.0", 12, _retry))


def rounds_allowed(max_attempts: int | None) -> int:
    total = sum(rung.rounds for rung in LADDER)
    return min(total, max_attempts or total)


def next_move(history: Sequence[Round], *, written: bool) -> tuple[str, Move]:
    """`written`: the asked code exists and fails, so a first try would throw away what is known."""
    steps = [rung for rung in LADDER for _ in range(rung.rounds)]
    rung = steps[max(len(history), 1 if written else 0)]
    return rung.level, rung.choose(history)
