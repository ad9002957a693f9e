"""Given a gate that does not pass: which holes to ask for next, or which file to give up."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from orbit.controller.build import Build
from orbit.controller.state import PROJECT, Failure
from orbit.controller.written_tests import either_side
from orbit.escalation.ladder import most_rounds
from orbit.languages.base import ADDITIONS, Fills, HoleId
from orbit.verify.blame import Suspect, cover
from orbit.verify.evidence import Finding, distinct

_LEFT_UNCHANGED = 9
"""How many answers that did not help it is worth when the model gives back the code that a file had."""
_IDLE_ROUNDS = 3
"""After each so many rounds that did not help, the model is asked where the fault lies."""
_FEW_SUSPECTS = 2
_DOUBTS = 2
"""How often a function whose own tests pass is asked for, once the prime suspect's rounds are spent."""


@dataclass(frozen=True)
class Reopen:
    holes: tuple[HoleId, ...]
    """All in one file, the likeliest culprit first."""
    failures: Mapping[HoleId, Finding]
    """The test that speaks against each hole that already has a body."""
    may_climb: bool = True
    """Nothing is bought for a file that is not the prime suspect."""
    likeliest: "Reopen | None" = None
    """What a rung is to be spent on, where these holes only have their turn."""
    locate: bool = False
    """Ask first where to work, and then for what the model names."""

    @property
    def path(self) -> str:
        return self.holes[0].path


@dataclass(frozen=True)
class GiveUp:
    path: str
    failure: Failure


class Triage:
    def __init__(self, build: Build, has_rounds: Callable[[str], bool]) -> None:
        self._state = build.state
        self._most_idle = 2 * most_rounds(build.settings.ladder)
        """Rounds in a row that a gate may spend to no effect, over all the files that it sends back."""
        self._most_located = min(build.options.max_attempts or _IDLE_ROUNDS, _IDLE_ROUNDS)
        """With no suspect, each round starts by asking where to work."""
        self._has_rounds = has_rounds
        self._trusted = {task.proof for task in build.before.values()}
        """The proofs of earlier runs, which tell what has passed before."""
        self._asks: Counter[HoleId] = Counter()
        self._idle: Counter[str] = Counter()
        self._located: Counter[str] = Counter()

    def decide(self, owner: str) -> Reopen | GiveUp:
        suspects, missing = self._state.suspects(owner), self._state.open_holes(owner)
        if missing:
            if not self._has_rounds(owner):
                return GiveUp(owner, self._failure(owner))
            return _reopen(missing, [suspect for suspect in cover(suspects) if suspect.hole.path == owner])
        if place := self._place_to_locate(owner, suspects):
            return Reopen((place,), {}, locate=True)
        if not suspects:
            return GiveUp(owner, self._failure(owner, "No generated code took part, so no retry can help. "))
        if guilty := self._guilty_user_file(owner, suspects):
            return GiveUp(guilty, self._failure(owner))
        suspects = [suspect for suspect in suspects if not self._is_users(suspect)]
        accused = [x for x in suspects if x.hole in self._state.accused.get(owner, ())]
        real = accused or [x for x in suspects if not self._is_cleared(owner, x)] or suspects
        prime = real[0].hole.path
        if self._idle[owner] >= self._most_idle:
            return GiveUp(prime, self._failure(owner))
        if not self._has_rounds(prime):
            real = [x for x in suspects if x not in real and self._asks[x.hole] < _DOUBTS]
        # Each answer that did not help is a sign of innocence, and lets the next suspect have its turn.
        if not (askable := [suspect for suspect in real if self._has_rounds(suspect.hole.path)]):
            return GiveUp(prime, self._failure(owner))
        askable.sort(key=lambda suspect: -suspect.score / (1 + self._asks[suspect.hole]))
        path = askable[0].hole.path
        first, likeliest = ([x for x in cover(each) if x.hole.path == path] for each in (askable, real))
        return replace(
            _reopen((), first),
            likeliest=_reopen((), likeliest) if path == prime else None,
            may_climb=path == prime,
        )

    def _is_cleared(self, owner: str, suspect: Suspect) -> bool:
        """Whether a function of another file passes that file's own tests, and raised no error here."""
        state, hole = self._state, suspect.hole
        if hole.path == owner or any(x.frames and hole in x.frames[-1] for x in suspect.failures):
            return False
        own = distinct(state.findings, state.gate(hole.path))
        return not any(test.failed for test in own) and any(test.proves and hole in test.ran for test in own)

    def _place_to_locate(self, owner: str, suspects: Sequence[Suspect]) -> HoleId | None:
        """Return a hole to ask through, if coverage names no suspect or its suspects have not helped."""
        state = self._state
        paths = (*(x.hole.path for x in suspects[:1]), owner, *state.plan.tasks)
        holes = (HoleId(path, ADDITIONS) for path in paths if path in state.scope and state.may_open(path))
        place = next((x for x in holes if x in state.sources.versions[x.path].fills), None)
        is_old = any(failure.result.id not in state.baseline.passed for failure in state.failures(owner))
        if not (place and is_old and self._has_rounds(place.path) and state.may_look_up(owner)):
            return None
        has_choice = state.plan.spec.may_change or len(state.suspects(owner, widely=True)) > _FEW_SUSPECTS
        is_stuck = has_choice and self._idle[owner] >= _IDLE_ROUNDS * (self._located[owner] + 1)
        if is_stuck or (not suspects and self._located[owner] < self._most_located):
            self._located[owner] += 1
            return place
        return None

    def note_round(self, owner: str, reopen: Reopen, answers: Fills, *, progressed: bool) -> None:
        old = self._state.plan.tasks[reopen.path].document.originals
        for hole in reopen.failures:
            same = hole in answers and hole in old and answers[hole].code.strip() == old[hole].code.strip()
            self._asks[hole] += _LEFT_UNCHANGED if same else 1
        self._idle[owner] = 0 if progressed else self._idle[owner] + 1

    def _is_users(self, suspect: Suspect) -> bool:
        return self._state.sources.versions[suspect.hole.path].adopted_from is not None

    def _guilty_user_file(self, owner: str, suspects: Sequence[Suspect]) -> str | None:
        """The user's file is blamed for its own gate, or when it is the only thing that is new."""
        plan, versions = self._state.plan, self._state.sources.versions
        new = [s for s in suspects if plan.proof(versions[s.hole.path].digest) not in self._trusted]
        if self._is_users(suspects[0]) and suspects[0].hole.path == owner:
            return owner
        for group in (suspects, new):
            if group and all(map(self._is_users, group)):
                return group[0].hole.path
        return None

    def _failure(self, owner: str, preface: str = "") -> Failure:
        state = self._state
        failures = state.failures(owner)
        errors = [*state.refusals(owner), *(f"{f.result.id}\n{f.result.message}" for f in failures[:1])]
        if owner == PROJECT:
            preface += "A project-wide test fails: "
        error = preface + ("\n".join(errors[:4]) or "No usable code came back.")
        error = f"{error}\n{either_side(state, failures)}".rstrip()
        return Failure(error, tuple(failure.result.id for failure in failures))


def _reopen(missing: Sequence[HoleId], suspects: Sequence[Suspect]) -> Reopen:
    def plainest(suspect: Suspect) -> Finding:
        return min(suspect.failures, key=lambda failure: len(failure.ran))

    failures = {suspect.hole: plainest(suspect) for suspect in suspects}
    return Reopen((*failures, *missing), failures)
