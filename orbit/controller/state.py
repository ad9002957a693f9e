"""All that a run knows, the transitions that change it, and what follows from it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Final

import networkx as nx

from orbit.controller.sources import Candidate, Sources, Version
from orbit.core.records import Round
from orbit.core.text import some
from orbit.executor.prompts import Feedback
from orbit.languages.base import Fill, Fills, HoleId
from orbit.languages.structure import is_empty_constructor
from orbit.languages.testfiles import is_test_name
from orbit.planner.plan import Plan
from orbit.repo.index import Definition
from orbit.sandbox.runner.layout import covers
from orbit.sandbox.workspace import Project
from orbit.verify.base import Check, CommandCheck, PytestCheck, SuiteCheck
from orbit.verify.blame import Suspect, by_words, distances, rank, rank_project
from orbit.verify.evidence import Baseline, Finding, Findings, FindingsIndex, distinct

PROJECT = ""
"""The owner of the project-wide tests, where a file's gate has the file's path."""

SLOW_SUITE_S = 60
MOST_LOOKUPS = 16
"""The names that a model may `NEED` for one gate in a run."""


@dataclass(frozen=True)
class Failure:
    error: str
    failing_tests: tuple[str, ...] = ()


@dataclass(frozen=True)
class Evaluation:
    """What the tests showed of one candidate. An empty candidate is the project as it stands."""

    candidate: Candidate
    findings: Findings


@dataclass(frozen=True)
class Proposal:
    """The replies of one round so far. They are tested together, whatever files they are for."""

    fills: Fills = field(default_factory=dict)
    waiting: tuple[HoleId, ...] = ()
    """The definitions that the model has opened with `NEED`, and has yet to be asked for."""
    notes: tuple[str, ...] = ()
    """What the next prompt says of the last reply."""
    failures: tuple[Finding, ...] = ()
    """Those of the fills, if they were tested and not kept."""


@dataclass
class History:
    """What a run has learnt that lasts across revisions of its plan. Only `BuildState` changes it."""

    rounds: defaultdict[str, list[Round]] = field(default_factory=lambda: defaultdict(list))
    rejected: dict[HoleId, Feedback] = field(default_factory=dict)
    missing: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    taken_over: set[str] = field(default_factory=set)
    vetted: dict[str, frozenset[str]] = field(default_factory=dict)
    retried: dict[HoleId, Fill] = field(default_factory=dict)
    flaky: dict[str, None] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    accused: dict[str, tuple[HoleId, ...]] = field(default_factory=dict)
    proposals: dict[str, Proposal] = field(default_factory=dict)
    lookups: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


class BuildState:
    """The one owner of a run's state. Its attributes are read-only views, which the transitions change."""

    def __init__(self, plan: Plan, sources: Sources, scope: frozenset[str], history: History) -> None:
        self.plan: Final = plan
        self.sources: Final = sources
        self._scope, self._history = scope, history
        self._superseded, self._baseline = False, Baseline()
        self._findings, self._current = FindingsIndex(), set[Check]()
        self._given_up, self._notes = dict[str, Failure](), dict[str, str]()
        self._watched, self._reviews = dict[Check, None](), dict[str, tuple[Check, ...]]()
        self._required = defaultdict[str, frozenset[HoleId]](frozenset)
        self._applied, self._unrun_lines = dict[str, frozenset[HoleId]](), dict[str, list[int]]()
        self._by_words: dict[tuple[Suspect, ...], list[Suspect]] = {}

        self.findings: Final[Findings] = self._findings
        self.failing: Final[Collection[Check]] = self._findings.failing
        """The checks with a failed test."""
        self.current: Final[Set[Check]] = self._current
        """The checks that have run whole since the latest change to any file."""
        self.watched: Final[Collection[Check]] = self._watched
        """The project-wide tests that bear on this build, and so are traced. The suite has the rest."""
        self.given_up: Final[Mapping[str, Failure]] = self._given_up
        """By owner."""
        self.required: Final[Mapping[str, frozenset[HoleId]]] = self._required
        """By file, holes that must be asked for although they may have code."""
        self.applied: Final[Mapping[str, frozenset[HoleId]]] = self._applied
        """By file, the holes that an earlier run has edited."""
        self.reviews: Final[Mapping[str, tuple[Check, ...]]] = self._reviews
        """By reviewed file, the reviewer's tests that it failed. They join its gate."""
        self.unrun_lines: Final[Mapping[str, Sequence[int]]] = self._unrun_lines
        """By edited file, the lines of the old text that are gone, and that no test is known to have run."""
        self.rounds: Final[Mapping[str, Sequence[Round]]] = history.rounds
        self.rejected: Final[Mapping[HoleId, Feedback]] = history.rejected
        """The latest answer for a hole, if it was turned down, with the reason."""
        self.missing: Final[Mapping[str, Set[str]]] = history.missing
        """By existing file, the names that its tests need and that it lacks."""
        self.taken_over: Final[Set[str]] = history.taken_over
        """The user's failing files that `--force` has given back to the model."""
        self.accused: Final[Mapping[str, Sequence[HoleId]]] = history.accused
        self.retried: Final[Fills] = history.retried
        """The passing code that `orbit retry` is to replace."""

    @property
    def scope(self) -> frozenset[str]:
        """The files that this run works on."""
        return self._scope

    @property
    def superseded(self) -> bool:
        """Whether the plan has changed. Work in hand is finished, and then its next revision takes over."""
        return self._superseded

    @property
    def baseline(self) -> Baseline:
        return self._baseline

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, [*self._history.notes, *self._notes.values()])))

    # Transitions: of the code

    def start_from(self, path: str, fills: Fills) -> None:
        """Give a file these fills, as far as they are valid."""
        self.sources.use(path, fills)

    def adopt(self, path: str, version: Version) -> None:
        """Take the user's own text of a file."""
        self.sources.replace({path: version})

    def accept(self, evaluation: Evaluation) -> None:
        """Make a candidate the project, and its findings the project's."""
        candidate, findings = evaluation.candidate, evaluation.findings
        replaced = {path: self.sources.versions[path] for path in candidate}
        self.sources.replace(candidate)
        for hole in [x for x in self.rejected if candidate and x.path in self.plan.tasks]:
            if hole not in self.open_holes(hole.path):  # that answer was judged in a project that is gone
                del self._history.rejected[hole]
        if candidate:
            self._current.clear()
            for check in self.suite:
                self._findings.pop(check, None)
        self._findings.update(findings)
        if not (candidate and self.plan.base):  # there, a trial runs only a part of each check
            self._current.update(findings)
        for path, old in replaced.items():
            self._reopen_users_of(path, old)

    def _reopen_users_of(self, path: str, old: Version) -> None:
        """If a file's names have changed, a body elsewhere may use one that is gone."""
        sources, word = self.sources, self.plan.modules.get(path, path).rpartition(".")[2]
        for other in self.scope - {path}:
            current = sources.versions[other]
            if not (current.changed and word in current.rendered.text):
                continue
            if old.names != sources.versions[path].names and sources.problems(current):
                version, problems = sources.valid_part(other, current.fills)
                sources.replace({other: version})
                for hole, message in ((x.hole, x.message) for x in problems if x.hole):
                    self.reject(hole, Feedback.on(current.fills.get(hole), message))

    def reject(self, hole: HoleId, feedback: Feedback | None) -> None:
        """Note why the latest answer for a hole was not kept; with None, forget it."""
        self._history.rejected.pop(hole, None)
        if feedback:
            self._history.rejected[hole] = feedback

    def propose(self, owner: str, proposal: Proposal) -> None:
        self._history.proposals[owner] = proposal

    def accuse(self, owner: str, holes: Sequence[HoleId]) -> None:
        """Put first the holes that the advisor has named, for as long as the gate's tests fail in them."""
        self._history.accused[owner] = tuple(holes)

    def look_up(self, owner: str, names: Iterable[str]) -> list[str]:
        """Show these definitions in the gate's later prompts. Return those that are new to it."""
        known = self._history.lookups[owner]
        fresh = [name for name in dict.fromkeys(names) if name not in known][: MOST_LOOKUPS - len(known)]
        known += fresh
        return fresh

    def require(self, path: str, holes: Iterable[HoleId]) -> None:
        self._required[path] = frozenset(holes)

    def retry(self, path: str, holes: Set[HoleId]) -> None:
        """Open holes again whose code passes."""
        fills = self.sources.versions[path].fills
        self._history.retried.update({x: fills[x] for x in holes if x in fills and x not in self.retried})
        self.require(path, holes)
        self.start_from(path, {hole: fill for hole, fill in fills.items() if hole not in holes})
        self._current.clear()

    def mark_applied(self, path: str, holes: frozenset[HoleId]) -> None:
        self._applied[path], self._required[path] = holes, frozenset()

    def take_over(self, path: str) -> None:
        self._history.taken_over.add(path)

    def give_up(self, owner: str, failure: Failure) -> None:
        self._given_up[owner] = failure
        self._current.clear()  # its hangs may have kept other tests from running

    # Of the plan

    def include(self, path: str) -> None:
        self._scope |= {path}

    def supersede(self) -> None:
        self._superseded = True

    def need(self, path: str, names: Set[str]) -> None:
        """Ask for a plan in which an existing file has holes for these names, or is `WHOLE`."""
        if not names <= self.missing[path]:
            self._history.missing[path] |= names
            self.supersede()

    # Of what is known

    def record_round(self, path: str, new: Round | None, replacing: Round | None = None) -> None:
        rounds = self._history.rounds[path]
        at = rounds.index(replacing) if replacing else len(rounds)
        rounds[at : at + 1] = [new] if new else []

    def revise_baseline(self, baseline: Baseline) -> None:
        self._baseline = baseline

    def forget_findings(self) -> None:
        self._findings.clear()
        self._current.clear()

    def watch(self, checks: Iterable[Check]) -> None:
        self._watched.update(dict.fromkeys(checks))

    def vet(self, path: str, idle_tests: Iterable[str]) -> None:
        """Note that a model's test file can fail, and which of its tests cannot."""
        self._history.vetted[self.sources.versions[path].digest] = frozenset(idle_tests)

    def review(self, path: str, failed: tuple[Check, ...]) -> None:
        self._reviews[path] = failed

    def note(self, topic: str, text: str) -> None:
        """Add a sentence to the summary. It replaces an earlier one on the same topic."""
        self._notes[topic] = text

    def note_for_good(self, text: str) -> None:
        """Add a sentence to the summary, whatever revisions of the plan follow."""
        self._history.notes.append(text)

    def note_flaky(self, names: Iterable[str]) -> None:
        self._history.flaky.update(dict.fromkeys(names))
        if flaky := self._history.flaky:
            self.note("flaky", f"Flaky, as they failed and then passed: {some(flaky, 5)}.")

    def note_unrun(self, lines: Mapping[str, list[int]]) -> None:
        self._unrun_lines.update(lines)

    # What follows

    def proposal(self, owner: str) -> Proposal:
        return self._history.proposals.get(owner, Proposal())

    def lookups(self, owner: str) -> Sequence[str]:
        return self._history.lookups[owner]

    def may_look_up(self, owner: str) -> bool:
        return len(self.lookups(owner)) < MOST_LOOKUPS

    def may_open(self, path: str) -> bool:
        """Whether a model may have a definition of this file changed: it has code, or may join."""
        if path not in self.scope:
            return self.plan.may_join(path)
        task, version = self.plan.tasks[path], self.sources.versions[path]
        has_code = task.existing is not None or bool(version.fills)
        return has_code and not (task.is_test or version.adopted_from or path in self.given_up)

    def meeting(self, paths: Iterable[str]) -> list[Check]:
        """Return the checks with a test that used one of these files, or reached a hole in it."""
        return self._findings.meeting(paths)

    def gate(self, owner: str) -> tuple[Check, ...]:
        if owner != PROJECT:
            return self.plan.tasks[owner].checks + self.reviews.get(owner, ())
        named = self.plan.checks if self.is_whole and not self.plan.base else ()
        ran = (check for check in self.suite if check in self.findings and self.can_run_suite({}))
        return (*named, *self.watched, *ran)

    @property
    def suite(self) -> tuple[SuiteCheck, ...]:
        """The project's test commands, but for those that this run has as a file's `check`."""
        commands = self.plan.suite if self.is_whole else ()
        return tuple(check for check in commands if self.scope.isdisjoint(self._checked_by[check.words]))

    @property
    def suite_seconds(self) -> float:
        """How long the suite took before the change; 0 if it did not run."""
        before = (result for check in self.suite for result in self.baseline.runs.get(check, ()))
        return sum(result.seconds for result in before if result.is_whole_command)

    @property
    def has_slow_suite(self) -> bool:
        """Such a suite runs before and after the change, and again only if that last run fails."""
        return self.suite_seconds > SLOW_SUITE_S

    @cached_property
    def _checked_by(self) -> defaultdict[tuple[str, ...], set[str]]:
        paths = defaultdict(set)
        for check, owners in self._owners.items():
            if isinstance(check, CommandCheck):
                paths[check.words].update(owners)
        return paths

    @property
    def is_whole(self) -> bool:
        """Whether this run has every file that the project's tests need."""
        return bool(self.plan.base) or len(self.scope) == len(self.plan.tasks)

    def can_run_suite(self, candidate: Candidate) -> bool:
        """Whether every file is written. A suite is not traced, so it cannot tell a hole from a fault."""
        versions = {**self.sources.versions, **candidate}
        return bool(self.suite and not self.given_up) and not any(versions[x].open_holes for x in self.scope)

    def awaits_suite(self) -> bool:
        return any(x not in self.current or x in self.failing for x in self.suite)

    def project(self, candidate: Candidate) -> Project:
        return replace(self.sources.project(candidate), durations=self.baseline.durations)

    def gates(self, owners: Iterable[str]) -> tuple[Check, ...]:
        return tuple(dict.fromkeys(check for owner in owners for check in self.gate(owner)))

    def gates_a_live_file(self, check: Check) -> bool:
        reviewed = (path for path, checks in self.reviews.items() if check in checks)
        return any(path not in self.given_up for path in (*self._owners.get(check, ()), *reviewed))

    @cached_property
    def _owners(self) -> dict[Check, list[str]]:
        owners = defaultdict(list)
        for path, task in self.plan.tasks.items():
            for check in task.checks:
                owners[check].append(path)
        return owners

    def open_holes(self, owner: str) -> tuple[HoleId, ...]:
        return () if owner == PROJECT else self.sources.versions[owner].open_holes

    def refusals(self, owner: str) -> list[str]:
        """Return why the latest answers for the open holes were turned down."""
        errors = (self.rejected[hole].error for hole in self.open_holes(owner) if hole in self.rejected)
        return list(dict.fromkeys(filter(None, errors)))

    def complete(self) -> list[str]:
        """The files that have no open hole and have not failed, in the spec's order."""
        return [
            path
            for path, version in self.sources.versions.items()
            if path in self.scope and not version.open_holes and path not in self.given_up
        ]

    def untested(self) -> list[Check]:
        return [check for check in self.gates(self.complete()) if check not in self.findings]

    def blocked(self) -> set[str]:
        """The files that wait, however indirectly, for a failed one."""
        failed = self.given_up.keys() - {PROJECT}
        return {path for cause in failed for path in nx.descendants(self.plan.graph, cause)} - failed

    def excused(self, failure: Finding) -> bool:
        """A test that met a failed file says nothing of the others, like one that met a hole."""
        return any(hole.path in self.given_up for hole in failure.touched)

    def failures(self, owner: str) -> list[Finding]:
        if not self.failing:
            return []
        found = distinct(self.findings, self.gate(owner))
        return [finding for finding in found if finding.failed and not self.excused(finding)]

    def unjudged(self) -> list[Finding]:
        """Return the tests of the suite, and those that passed before, that could not be decided."""
        of_suite = {found.result.id for found in distinct(self.findings, self.suite)}
        findings = (found for found in distinct(self.findings, self.gate(PROJECT)) if found.undecided)
        return [x for x in findings if x.result.id in of_suite or x.result.id in self.baseline.passed]

    def needs_work(self, owner: str) -> bool:
        if owner in self.given_up:
            return False
        return bool(self.open_holes(owner) or self.failures(owner)) or self.awaits_vetting(owner)

    def changed(self, path: str) -> frozenset[HoleId]:
        """The holes that hold this spec's work, whichever run did it."""
        return self.sources.versions[path].changed | self.applied.get(path, frozenset())

    @cached_property
    def written_tests(self) -> frozenset[str]:
        """The files in which a model writes tests. It must not be read before the files are loaded."""
        return frozenset(
            path
            for path, task in self.plan.tasks.items()
            if task.is_test and task.document.holes
            if task.existing is None
            or not path.endswith(".py")
            or any(re.search(r"(^|\.)[Tt]est|Tests?$|TestCase$", name) for name in task.edit)
            if not path.endswith("conftest.py") and not self.sources.versions[path].adopted_from
        )

    def written_in(self, test: Finding) -> str | None:
        """The file in which a model wrote this test. One that existed may hold the user's tests as well."""
        path = test.result.id.partition("::")[0]
        if path not in self.written_tests:
            return None if path in self.plan.given or path in self.plan.tasks else self._run_by_command(test)
        whole = self.plan.tasks[path].existing is None or test.result.id == path
        return path if whole or not test.touched.isdisjoint(self.changed(path)) else None

    def _run_by_command(self, test: Finding) -> str | None:
        """A command's tests are named after the command, which may run the user's test files as well."""
        result = test.result
        if not (met := sorted(result.used & self.written_tests)):
            return None
        name = re.split(r" > |::", result.id)[-1]
        name = found[0] if (found := re.search(r"\btest_\w+", name)) else name
        framed = [frame.path for frame in result.frames if frame.path in met or is_test_name(frame.path)]
        named = [path for path in met if name in self.sources.versions[path].rendered.text]
        users = [path for path in result.used - self.written_tests if is_test_name(path)]
        path = [*framed, *named, *users, *met][0]
        return path if path in met else None

    def is_run_by_command(self, path: str) -> bool:
        """Whether a test file is left to `check` commands, and no pytest selector covers it."""
        selectors = [*(x.selector for x in self._owners if isinstance(x, PytestCheck)), *self.plan.test_paths]
        covered = path.endswith(".py") and any(covers(x.partition("::")[0], path) for x in selectors)
        return not covered and any(isinstance(check, CommandCheck) for check in self._owners)

    def awaits_vetting(self, owner: str) -> bool:
        if owner not in self.written_tests or self.open_holes(owner):
            return False
        if self.sources.versions[owner].digest in self._history.vetted:
            return False
        # A command may load any file, so it says nothing until all are written.
        return not (
            self.is_run_by_command(owner) and any(map(self.open_holes, self.scope - self.given_up.keys()))
        )

    def proves(self, found: Finding) -> bool:
        """A model's test counts only if it is known to fail against code that does nothing."""
        path = self.written_in(found)
        if path is None:
            return found.proves
        idle = self._history.vetted.get(self.sources.versions[path].digest)
        return found.proves and idle is not None and found.result.id not in idle

    def suspects(self, owner: str, *, widely: bool = False) -> list[Suspect]:
        """Rank the holes behind a gate's failures. Unless `widely`, only those that `edit` names."""
        failures = self.failures(owner)
        if not failures:
            return []
        tasks = self.plan.tasks
        others_tests = {p for p in tasks if tasks[p].is_test and tasks[p].existing is not None and p != owner}
        paths = self.scope - self.given_up.keys() - self.written_tests - others_tests
        sizes = {hole: size for path in paths for hole, size in self.sources.versions[path].sizes.items()}
        is_regression = all(failure.result.id in self.baseline.passed for failure in failures)
        errors = " ".join(failure.result.error for failure in failures)
        for path in () if widely else paths:
            change, changed = tasks[path].document.change, self.changed(path)
            named = change.edit if change else ()
            for hole in (x for x in self.sources.versions[path].sizes if x not in changed):
                if hole in self.accused.get(owner, ()):
                    continue
                if is_regression or (named and hole.name not in named and f"{hole.name}()" not in errors):
                    del sizes[hole]
        passes = [found for found in distinct(self.findings) if found.passed]
        edits = (tasks[path].purpose for path in paths if tasks[path].existing is not None)
        words, near = frozenset(re.findall(r"\w+", " ".join(set(edits)))), None
        if failures[0].result.measured is not None:
            words |= {*re.findall(r"\w+", errors)}
            near = distances(self.sources.index({}), failures[0].result, paths)
        suspects = rank(failures, passes, sizes, owner, words, near)
        suspects = [x for x in suspects if not self._sets_nothing_up(x)] or suspects
        if not (suspects and self._is_open_search(failures)):
            return suspects
        if (key := tuple(suspects)) not in self._by_words:
            self._by_words[key] = by_words(self.sources.index({}), self.plan.spec.files[0].purpose, suspects)
        return self._by_words[key]

    def _sets_nothing_up(self, suspect: Suspect) -> bool:
        """Every test runs an empty constructor, but it can only cause a wrong call or a missing attribute."""
        hole = suspect.hole
        fill = self.sources.versions[hole.path].fills.get(hole)
        is_missed = any(re.search(r"(?i)attr|\(\) ", x.result.error) for x in suspect.failures)
        return fill is not None and is_empty_constructor(fill.code) and not is_missed

    def likely(self, owner: str) -> Mapping[Definition, float]:
        """Score the functions that a gate's failures ran, also in the files that may join."""
        if not self._is_open_search(failures := self.failures(owner)):
            return {}
        passes = (found.result for found in distinct(self.findings) if found.proves)
        index, text = self.sources.index({}), self.plan.spec.files[0].purpose
        return rank_project(index, text, [found.result for found in failures], passes, self.may_open)

    def _is_open_search(self, failures: Sequence[Finding]) -> bool:
        """Whether nobody has said which files to change, and each test has a trace of its own."""
        return bool(self.plan.spec.may_change and failures) and failures[0].result.measured is None
