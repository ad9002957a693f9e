"""Which move to make: whole file or function, feedback or a fresh sample."""

from collections.abc import Sequence

from orbit.escalation.base import Move, Round


def first_try() -> Move:
    return Move(whole=True, temperature=0.2)


def retry(history: Sequence[Round]) -> Move:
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
