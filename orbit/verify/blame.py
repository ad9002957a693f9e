"""Which function is guilty of a failing test.

The main signal is the Ochiai coefficient: a function is suspect if the failing tests ran it and the passing
ones did not. The traceback, the names in the failure and whose gate failed then break its many ties.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from orbit.contract.base import HoleId
from orbit.verify.evidence import Finding

_LOADED_ONLY = 0.6
"""Every test loads a constant, so that says less than a call does."""
_INNERMOST_FRAME = 0.4
_OUTER_FRAME = 0.1
_NAMED = 0.15
_OWN_GATE = 0.1


@dataclass(frozen=True)
class Suspect:
    hole: HoleId
    score: float
    failures: tuple[Finding, ...]
    """Those that it can explain."""


def rank(
    failures: Sequence[Finding], passes: Sequence[Finding], holes: Collection[HoleId], owner: str
) -> list[Suspect]:
    """Those of `holes` that could have caused these failures of `owner`'s gate, the likeliest first."""
    explained: dict[HoleId, list[Finding]] = {}
    for failure in failures:
        # A call with the wrong arguments fails before its function runs, and only names it.
        involved = [hole for hole in failure.touched if hole in holes]
        for hole in involved or [hole for hole in holes if f"{hole.name}()" in failure.result.error]:
            explained.setdefault(hole, []).append(failure)
    ran_passing = Counter(hole for found in passes if found.proves for hole in found.ran)
    loaded_passing = Counter(hole for found in passes if found.proves for hole in found.loaded)

    def score(hole: HoleId, group: list[Finding]) -> float:
        called = _ochiai(sum(hole in found.ran for found in group), ran_passing[hole], len(failures))
        loaded = _ochiai(sum(hole in found.loaded for found in group), loaded_passing[hole], len(failures))
        clues = sum(_clues(hole, found) for found in group) / len(failures)
        return max(called, _LOADED_ONLY * loaded) + clues + _OWN_GATE * (hole.path == owner)

    suspects = [Suspect(hole, score(hole, group), tuple(group)) for hole, group in explained.items()]
    return sorted(suspects, key=lambda suspect: (-suspect.score, suspect.hole))


def cover(suspects: Sequence[Suspect]) -> list[Suspect]:
    """The first suspect, and each later one that explains a failure that the earlier ones do not."""
    chosen, explained = [], set[str]()
    for suspect in suspects:
        tests = {failure.result.id for failure in suspect.failures}
        if not tests <= explained:
            chosen.append(suspect)
            explained |= tests
    return chosen


def _ochiai(failing: int, passing: int, all_failing: int) -> float:
    return failing / math.sqrt(all_failing * (failing + passing)) if failing else 0.0


def _clues(hole: HoleId, failure: Finding) -> float:
    weight = _NAMED * _named(hole, f"{failure.result.id.partition('::')[2]} {failure.result.message}")
    if failure.frames and hole in failure.frames[-1]:
        return weight + _INNERMOST_FRAME
    return weight + _OUTER_FRAME * any(hole in frame for frame in failure.frames)


def _named(hole: HoleId, text: str) -> bool:
    """`test_parse_cents` names `parse_cents`, and `Money(1)` names `Money.__init__`."""
    name = re.escape(hole.name.removesuffix(".__init__").rpartition(".")[2])
    return re.search(rf"(?<![^\W_]){name}(?![^\W_])", text) is not None
