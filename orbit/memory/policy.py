"""Which move to make: all at once or a function alone, feedback or a fresh sample.

A retry takes the way that is expected to solve most for a token. That starts from what is published for
models of 9B and up, follows this model's own counts, and falls each time the way misses the present failure.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal, get_args

from orbit.core.records import Move, Round

Way = Literal["whole", "function", "feedback"]
WAYS: tuple[Way, ...] = get_args(Way)

_PRIOR: Mapping[Way, float] = {"feedback": 1.5, "function": 1.0, "whole": 0.9}
"""What each way is taken to have solved beforehand, for the tokens that one success usually costs."""
_PRIOR_ROUNDS = 10
"""What a success is taken to cost beforehand, so that the first misses prove little."""
_CLEAR_LEAD = 1.5


@dataclass(frozen=True)
class Tally:
    rounds: int = 0
    asked: int = 0
    solved: int = 0
    tokens: int = 0


@dataclass(frozen=True)
class Experience:
    """How one model has fared with each way, in one kind of ask."""

    tallies: Mapping[Way, Tally] = field(default_factory=dict)

    def __getitem__(self, way: Way) -> Tally:
        return self.tallies.get(way, Tally())

    def pay(self, way: Way) -> float:
        """Return the way's successes for the tokens that this model usually spends on one."""
        rounds, solved, tokens = (
            sum(getattr(each, name) for each in self.tallies.values())
            for name in ("rounds", "solved", "tokens")
        )
        usual = max(tokens, 1) / max(rounds, 1) * (rounds + _PRIOR_ROUNDS) / (solved + 1)
        return (self[way].solved + _PRIOR[way]) / (self[way].tokens / usual + 1)

    @property
    def better_ask(self) -> Way | None:
        return self._leader("whole", "function")

    @property
    def better_retry(self) -> Literal["feedback", "fresh"] | None:
        leader = self._leader("feedback", max(("whole", "function"), key=self.pay))
        return leader if leader in (None, "feedback") else "fresh"

    def _leader(self, *ways: Way) -> Way | None:
        worse, better = sorted(ways, key=self.pay)
        is_clear = self.pay(better) > _CLEAR_LEAD * self.pay(worse)
        return better if is_clear and self[better].solved and self[worse].rounds else None


NO_HISTORY = Experience()


def way_of(move: Move) -> Way:
    return "feedback" if move.feedback else "whole" if move.whole else "function"


def first_try(allowed: Collection[Way] = WAYS) -> Move:
    return Move(whole="whole" in allowed or "function" not in allowed, temperature=0.2)


def retry(
    history: Sequence[Round],
    experience: Experience = NO_HISTORY,
    allowed: Collection[Way] = WAYS,
    samples: int = 1,
) -> Move:
    """Return the next move for a file that has had these rounds. `samples`: the most of one prompt."""
    retries = (past for past in reversed(history) if past.level != "L0")
    misses = list(takewhile(lambda past: past.signature and not past.mended, retries))

    def worth(way: Way) -> float:
        own = [past for past in misses if way_of(past.move) == way]
        if way != "feedback":
            return experience.pay(way) / (1 + len(own))
        # An error helps for about two replies, and not at all if the code comes back as it was.
        replies = sum(1 + (past.unchanged or past.move.samples > 1) for past in own)
        patience = 2 if experience.better_retry == "feedback" else 1
        return experience.pay(way) / (1 + (replies / patience) ** 3 / 3)

    way = max((way for way in WAYS if way in allowed), key=worth)
    if way != "feedback":
        repeats = sum(past.unchanged for past in misses if not past.move.feedback)
        return Move(way == "whole", min(7 + repeats + (samples > 1), 10) / 10, samples=samples)
    if shown := sum(past.move.feedback for past in misses):
        return Move(whole=True, temperature=0.4 if shown == 1 else 0.8, feedback=True, think=True)
    # Replies that have the failing code before them differ little, so more of them would be waste.
    return Move(whole=False, temperature=0.4 if samples == 1 else 0.6, feedback=True, samples=min(samples, 2))
