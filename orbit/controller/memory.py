"""Between a build and its memory: what a round teaches, and what earlier ones taught."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from textwrap import dedent
from typing import Literal

from packaging.requirements import Requirement

from orbit.controller.decide import Reopen
from orbit.controller.state import PROJECT, BuildState
from orbit.core.masking import mask
from orbit.core.records import Move
from orbit.core.settings import Settings
from orbit.core.testid import TestId
from orbit.core.text import digest, printable
from orbit.executor.prompts import Feedback
from orbit.languages.base import Fills, HoleId
from orbit.memory.history import experience, last_failure
from orbit.memory.lessons import BUILT_IN, lesson_of, lessons, libraries
from orbit.memory.log import FailureLog
from orbit.memory.policy import NO_HISTORY, first_try, retry, way_of
from orbit.memory.recall import Offer, offers, origin_of, small_diff
from orbit.memory.record import Attempt, Fix, Lesson, Occasion, Outcome, Recall, Record
from orbit.memory.signature import clues, defined_in, headline, is_from_a_test, kind_of, signature
from orbit.verify.blame import cover
from orbit.verify.evidence import Finding, distinct

_MOST_CAUTIONS = 2
_MOST_OFFERS = 2
"""Fixes that a run tries for one error of one function."""
_MOST_ERRORS = 4
"""Of one function, that are remembered with its fix. A later build is likeliest to meet the first ones."""


@dataclass(frozen=True)
class Mistake:
    hole: HoleId
    stage: Literal["contract", "tests"]
    signature: str
    error: str
    message: str
    """The whole report, with its frames."""
    code: str
    test: str
    """The test that fails for the hole as it stands; empty if the hole is open."""


def mistakes(state: BuildState, hole: HoleId, failure: Finding | None) -> list[Mistake]:
    """Why the latest answer was turned down, if it was, and then why the body that stands fails."""
    found, test = [], failure.result.id if failure else ""
    if (refused := state.rejected.get(hole)) and not (failure and refused.error == failure.result.message):
        stage: Literal["contract", "tests"] = "tests" if is_from_a_test(refused.error) else "contract"
        error = headline(refused.error)
        signed = sign(state, hole.path, error, refused.code)
        found.append(Mistake(hole, stage, signed, error, refused.error, refused.code, test))
    if failure:
        error, message, code = error_of(failure), failure.result.message, code_of(state, hole)
        found.append(Mistake(hole, "tests", sign(state, hole.path, error, code), error, message, code, test))
    return found


def storable(text: str) -> str:
    return printable(mask(text))


def error_of(failure: Finding) -> str:
    return failure.result.error or headline(failure.result.message)


def code_of(state: BuildState, hole: HoleId) -> str:
    return Feedback.on(state.sources.versions[hole.path].fills.get(hole), "").code


def sign(state: BuildState, path: str, error: str, code: str = "") -> str:
    sources = state.sources
    texts = [code, sources.versions[path].rendered.text, *(t for _, t in sources.dependencies(path).values())]
    packages = {module.partition(".")[0] for module in state.plan.modules.values()}
    return signature(storable(error), defined_in(texts) | packages) or "unknown"


def subject_of(state: BuildState, hole: HoleId) -> str:
    """The same for a function that the spec describes in the same words, in whatever project."""
    task = state.plan.tasks[hole.path]
    declarations = (each.declaration for each in task.document.holes if each.id == hole)
    is_whole_file = hole.name.startswith("<")
    return digest(hole.name, hole.path * is_whole_file, *declarations, *task.purpose.split())[:12]


@dataclass(frozen=True)
class PlayedRound:
    """A round that has been asked and judged."""

    owner: str
    reopen: Reopen
    level: str
    move: Move
    model: str | None
    tokens: int
    """All that the round spent, prompts and the cloud included."""
    hint: str = ""
    """The advice that was in the prompt, from a rung or the user. A fix is remembered with it."""
    had_fix: bool = True
    """What `fix_for` gave, if anything, was in the prompt."""


@dataclass
class _Case:
    """An error that waits for its fix, and what has been spent on it."""

    mistake: Mistake
    rounds: int = 0
    tokens: int = 0
    offered: set[str] = field(default_factory=set)


class Memory:
    def __init__(
        self, state: BuildState, log: FailureLog, settings: Settings, left_failing: dict[str, Fills]
    ) -> None:
        """`left_failing` has the code of each file that the last run gave up."""
        self._left_failing = left_failing
        self._state = state
        self._log = log
        self._origin = origin_of(state.plan, log)
        self._settings = settings.memory
        self._cases: defaultdict[HoleId, dict[str, _Case]] = defaultdict(dict)
        self._recalled: dict[tuple[str, str], tuple[str, Mistake]] = {}
        """By owner and file: the fix that is in the prompt of a round in progress."""

    def next_move(self, path: str, model: str, samples: int, *, first: bool) -> Move:
        """How to ask this model, given the file's rounds so far. `first`: there is no code to build on."""
        if first:
            return first_try(self._settings.moves)
        known = experience(self._log, model, "retry") if self._settings.learn else NO_HISTORY
        return retry(self._state.rounds[path], known, self._settings.moves, samples)

    def fix_for(self, owner: str, reopen: Reopen) -> str:
        """What mended an error like the present one before, worded for a prompt; empty if nothing did."""
        found = [each for h in reopen.holes for each in mistakes(self._state, h, reopen.failures.get(h))]
        cases = [(mistake, self._case(mistake)) for mistake in found]
        self._recalled.pop((owner, reopen.path), None)
        for mistake, case in cases:
            if not self._settings.recall or len(case.offered) >= _MOST_OFFERS:
                continue
            tried = {fix for each in self._cases[mistake.hole].values() for fix in each.offered}
            names = clues(mistake.signature, mistake.message, reopen.path)
            subject, project = subject_of(self._state, mistake.hole), self._state.plan.spec.name
            alike = offers(self._log, mistake.signature, subject, names, project, self._origin)
            for offer in chain(alike, self._lessons(mistake)):
                if offer.id not in tried:
                    case.offered.add(offer.id)
                    self._recalled[owner, reopen.path] = offer.id, mistake
                    return offer.text
        return ""

    def cautions(self, path: str) -> str:
        """Return the mistakes that models keep making with the libraries that a file uses."""
        state = self._state
        used = {*self._libraries(path), *(Requirement(x).name for x in state.plan.spec.requirements)}
        found = lessons(self._log, used, "") if self._settings.recall else ()
        return "\n".join(text for _, text in islice(found, _MOST_CAUTIONS))

    def _lessons(self, mistake: Mistake) -> Iterator[Offer]:
        imported = {BUILT_IN, *self._libraries(mistake.hole.path, mistake.code)}
        found = lessons(self._log, imported, mistake.code, mistake.signature) if mistake.code else ()
        return (Offer(fix, text) for fix, text in found)

    def _libraries(self, path: str, code: str = "") -> set[str]:
        text = self._state.sources.versions[path].rendered.text
        return set(libraries(f"{text}\n{code}", self._is_own_package).values())

    def _is_own_package(self, name: str) -> bool:
        return any(name in module.split(".") for module in self._state.plan.modules.values())

    def _lesson(self, path: str, before: str, after: str) -> Lesson | None:
        index, text = self._state.sources.index({}), self._state.sources.versions[path].rendered.text

        def is_own(name: str) -> bool:
            """Whether the project has a module, a definition, a parameter or an attribute of this name."""
            holders = (index.at(*place) for place in index.mentions(name))
            symbols = (each.symbol for each in holders if each)
            found = (name in (x.word, *x.parameters, *(each[0] for each in x.sets)) for x in symbols)
            return self._is_own_package(name) or any(found)

        return lesson_of(before, after, text, is_own)

    def mended_elsewhere(self, hint: str) -> None:
        """Record the fixes for failures that an earlier run left, whether by hand or by `orbit retry`."""
        state, project = self._state, self._state.plan.spec.name
        for path in (x for x in state.complete() if not state.needs_work(x)):
            index = state.sources.index({}) if self._left_failing.get(path) else None
            for hole, old in self._left_failing.pop(path, {}).items():
                assert index
                last = last_failure(self._log, project, path, hole.name)
                before = storable(old.code)
                after = storable(dedent("".join(map(index.source, index.named(path, hole.name)[:1]))))
                if last and after and (diff := small_diff(before, after)):
                    fix = Fix(diff=diff, hint=storable(hint), lesson=self._lesson(path, before, after))
                    level = "by hand" if state.sources.versions[path].adopted_from else "retry"
                    change = {"outcome": "fixed", "fix": fix, "level": level, "tokens": 0, "round": None}
                    self._log.append(last.model_copy(update=change))

    def round_ended(self, played: PlayedRound) -> str:
        """Record what the round mended and the failure that it left. Returns that failure's signature."""
        holes = played.reopen.holes
        for case in chain.from_iterable(self._cases[hole].values() for hole in holes):
            case.rounds, case.tokens = case.rounds + 1, case.tokens + played.tokens
        left = self._left(played)
        solved = [hole for hole in holes if hole not in left]
        for mistake in chain.from_iterable(left.values()):
            self._case(mistake)
        failures = list(self._failures(played, [found[0] for found in left.values() if found]))
        fixes = [record for hole in solved for record in self._fixes(played, hole)]
        first, *rest = [*failures, *fixes] or [self._record(played, "passed", holes)]
        attempt = self._attempt(played, len(solved), left)
        self._log.append(first.model_copy(update={"tokens": played.tokens, "round": attempt}), *rest)
        return failures[0].signature if failures else ""

    def holdout_ended(self, findings: Sequence[Finding], model: str | None) -> None:
        for found in findings:
            if found.failed:  # logged without its message, which must never reach a prompt
                record = Record(
                    version=2,
                    project=self._state.plan.spec.name,
                    task=PROJECT,
                    level="",
                    outcome="failed",
                    stage="holdout",
                    signature=kind_of(found.result.error) or "unknown",
                    model=model,
                )
                self._log.append(record)

    def _first_ask(self, holes: Collection[HoleId]) -> Occasion:
        """Only for functions do the two asks differ, and for one function they differ only in the prefill."""
        declared = chain.from_iterable(
            self._state.plan.tasks[p].document.holes for p in {h.path for h in holes}
        )
        if not any(hole.kind == "function" and hole.id in holes for hole in declared):
            return "other"
        return "first-of-one" if len(holes) == 1 else "first-of-several"

    def _case(self, mistake: Mistake) -> _Case:
        return self._cases[mistake.hole].setdefault(mistake.signature, _Case(mistake))

    def _left(self, played: PlayedRound) -> dict[HoleId, list[Mistake]]:
        """The file's holes that are open, blamed for a failure, or still failing the same test."""
        state, reopen = self._state, played.reopen
        failing = {found.result.id: found for found in state.failures(played.owner)}
        blamed: dict[HoleId, Finding | None] = {
            hole: failing[was.result.id] for hole, was in reopen.failures.items() if was.result.id in failing
        }
        for suspect in cover(state.suspects(played.owner)):
            if suspect.hole.path == reopen.path:
                blamed.setdefault(suspect.hole, min(suspect.failures, key=lambda found: len(found.ran)))
        blamed |= dict.fromkeys(state.open_holes(reopen.path))
        return {hole: mistakes(state, hole, failure) for hole, failure in blamed.items()}

    def _failures(self, played: PlayedRound, left: Sequence[Mistake]) -> Iterator[Record]:
        """One for each error, however many functions have it."""
        for signed in dict.fromkeys(mistake.signature for mistake in left):
            alike = [mistake for mistake in left if mistake.signature == signed]
            yield self._record(played, "failed", [mistake.hole for mistake in alike], alike[0])
        if not left:  # the blame lies with another file, or with none
            for found in self._state.failures(played.owner)[:1]:
                error, holes = error_of(found), played.reopen.holes
                signed = sign(self._state, played.reopen.path, error)
                yield self._record(
                    played,
                    "failed",
                    holes,
                    Mistake(holes[0], "tests", signed, error, "", "", found.result.id),
                )

    def _fixes(self, played: PlayedRound, hole: HoleId) -> Iterator[Record]:
        cases = list(self._cases.pop(hole, {}).values())[:_MOST_ERRORS]
        passing = (
            {found.result.id for found in distinct(self._state.findings) if found.passed} if cases else ()
        )
        for case in cases:
            mistake = case.mistake
            # Masked before it is cut, so that no half of a secret is left.
            before, after = storable(mistake.code), storable(code_of(self._state, hole))
            diff = small_diff(before, after)
            if diff and (not mistake.test or mistake.test in passing):
                fix = Fix(diff=diff, hint=storable(played.hint), rounds=case.rounds, tokens=case.tokens)
                fix = fix.model_copy(update={"lesson": self._lesson(hole.path, before, after)})
                yield self._record(played, "fixed", [hole], mistake, fix)

    def _attempt(self, played: PlayedRound, solved: int, left: dict[HoleId, list[Mistake]]) -> Attempt:
        reopen, recall = played.reopen, None
        if (recalled := self._recalled.pop((played.owner, reopen.path), None)) and played.had_fix:
            fix, mistake = recalled
            helped = all(each.signature != mistake.signature for each in left.get(mistake.hole, ()))
            recall = Recall(fix=fix, helped=helped)
        occasion: Occasion = "other"
        if not (recall or played.hint):
            if played.level == "L1.0":
                occasion = "retry"
            elif played.level == "L0" and not reopen.failures:  # else it changes code that exists
                occasion = self._first_ask(reopen.holes)
        move = way_of(played.move)
        return Attempt(move=move, occasion=occasion, asked=len(reopen.holes), solved=solved, recalled=recall)

    def _record(
        self,
        played: PlayedRound,
        outcome: Outcome,
        holes: Sequence[HoleId],
        mistake: Mistake | None = None,
        fix: Fix | None = None,
    ) -> Record:
        return Record(
            version=2,
            project=self._state.plan.spec.name,
            origin=self._origin,
            task=played.reopen.path,
            functions=tuple(dict.fromkeys(hole.name for hole in holes)),
            level=played.level,
            outcome=outcome,
            stage=mistake.stage if mistake else None,
            signature=mistake.signature if mistake else "",
            test=storable(TestId(mistake.test).family) if mistake else "",
            error=storable(mistake.error)[:2000] if mistake else "",
            subject=subject_of(self._state, mistake.hole) if mistake else "",
            model=played.model,
            fix=fix,
        )
