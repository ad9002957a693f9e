"""What a run starts from: for each file the user's text if there is one, and else its stored fills."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import islice

from orbit.controller.build import Build
from orbit.controller.sources import adopted
from orbit.controller.state import Failure
from orbit.core.errors import UsageError
from orbit.core.events import Notice, Step
from orbit.core.records import State
from orbit.core.text import decode, digest
from orbit.executor.prompts import Feedback
from orbit.languages.base import WHOLE, Fill, HoleId
from orbit.languages.kinds import is_divided
from orbit.planner.plan import Task
from orbit.repo.index import Index
from orbit.repo.search import search
from orbit.store.edits import EditRecord, FailingVersion, digests, label
from orbit.verify.evidence import Finding, Findings, distinct

_TIMES_UNCHANGED = 2
"""One answer with the old code may be a slip."""
_NOT_YET = "It does not yet do what the user asks."


class Loader:
    def __init__(self, build: Build) -> None:
        self._build = build
        self._state = build.state
        self._edited = build.edits.edited() if build.in_place else set()
        self._passing: set[str] = set()
        """The files to edit of which no test failed before the change."""

    def load(self) -> None:
        state, retry = self._state, self._build.options.retry
        for path, before in self._build.before.items():
            self._load(path)
            # With --only, what is already in the output is tested along, so that a change cannot break it.
            intact = before.state.done and before.digest == state.sources.versions[path].digest
            if path == retry or (intact and state.scope.issuperset(state.plan.graph.pred[path])):
                state.include(path)
            elif path not in state.scope and state.plan.tasks[path].existing is not None:
                state.start_from(path, state.plan.tasks[path].document.originals)
        if retry and not self._still_fails(retry) and not state.rounds[retry]:
            self._reopen(retry)

    def aim_edits(self, before: Findings) -> None:
        """With no `edit`, failing tests point to the functions. Where none fails, the purpose has to."""
        state, edits = self._state, self._build.edits
        for path in state.scope - state.applied.keys():
            task, version = state.plan.tasks[path], state.sources.versions[path]
            if task.existing is None or version.adopted_from:
                continue
            tests = distinct(before, task.checks)
            shared = distinct(before, None if state.plan.spec.may_change else state.plan.checks)
            is_awaited = any(found.failed or found.undecided for found in shared)
            is_aimed = _required(task) or state.required[path] - state.sources.removal_needs(path)
            if any(found.failed or found.undecided for found in tests):
                code = digests([hole.id for hole in version.holes], task.document.originals)
                edits.put(path, replace(edits.get(path), unmet=FailingVersion(code, _passed(tests))))
                continue
            self._passing.add(path)
            if not (
                self._take_fix_by_hand(task, tests) or is_aimed or is_awaited or edits.get(path).needless
            ):
                self._aim_by_words(task)

    def accept_unchanged(self, path: str) -> bool:
        """Stop asking for an edit if the model keeps giving the code back as it is, and no test fails.

        The file may well hold the edit already. Return whether it is now left as it is.
        """
        state = self._state
        if path not in self._passing or path == self._build.options.retry:
            return False
        originals, holes = state.plan.tasks[path].document.originals, state.open_holes(path)
        latest = state.rounds[path][-_TIMES_UNCHANGED:]
        is_settled = sum(played.unchanged for played in latest) == _TIMES_UNCHANGED
        if not (is_settled and holes and originals.keys() >= set(holes)) or state.changed(path):
            return False
        state.start_from(path, originals)
        state.forget_findings()
        return True

    def _take_fix_by_hand(self, task: Task, tests: Sequence[Finding]) -> bool:
        """Its tests failed in an earlier build, and pass since the user changed it: the edit is made."""
        state, path, unmet = self._state, task.path, self._build.edits.get(task.path).unmet
        if unmet is None or path == self._build.options.retry:
            return False
        proofs = tuple(name for name in _passed(tests) if name not in unmet.passed)
        record = EditRecord(replaced=unmet.code, proofs=proofs)
        if not (proofs and (changed := record.applied_in(task.document.originals))):
            return False
        self._build.edits.put(
            path, replace(record, replaced={label(h): unmet.code[label(h)] for h in changed})
        )
        state.mark_applied(path, changed)
        state.revise_baseline(replace(state.baseline, passed=state.baseline.passed.difference(proofs)))
        self._use_stored_fills(path)
        return True

    def _aim_by_words(self, task: Task) -> None:
        state, path, options = self._state, task.path, self._build.options
        named = _mentioned(task, task.purpose) or _mentioned(task, options.hint * (path == options.retry))
        if named := named | state.required[path]:
            state.require(path, named)
            self._use_stored_fills(path)
        elif is_divided(task.document):
            state.need(path, {WHOLE})
        else:
            state.give_up(
                path,
                Failure(
                    f"Nothing says where to change {path}: none of its tests fails, and its purpose names no "
                    'function. List the functions under "edit", or name a failing test under "tests". '
                    "If the change is made already, take the file out of the spec."
                ),
            )

    def do_without(self, test: str, failure: Failure) -> None:
        """Go on with no test of the report: the model changes the definition that its words point to."""
        state = self._state
        files = [file.model_copy(update={"tests": ()}) for file in state.plan.spec.files if file.path != test]
        ranked = search(state.sources.index({}), files[0].purpose).definitions
        holes = (HoleId(each.path, each.name) for each in ranked if each.path in state.scope - {test})
        for hole in islice((x for x in holes if x in state.sources.versions[x.path].fills), 1):
            files.sort(key=lambda file: file.path != hole.path)
            files[0] = files[0].model_copy(update={"edit": (hole.name,)})
        self._build.reviser.change_files(files[:1])
        reason = failure.error.partition("\n")[0]
        state.note_for_good(
            f"No test proves this change, as the model wrote none that shows the fault: {reason}"
        )
        state.supersede()

    def take_over(self, path: str) -> bool:
        """With `--force`, go on without the user's failing file. It stays until a better one is built."""
        place = self._state.sources.versions[path].adopted_from
        if not (place and self._build.options.force):
            return False
        self._build.emit(Step(path, f"{place} does not pass, and --force allows replacing it"))
        self._state.take_over(path)
        self._use_stored_fills(path)
        self._state.forget_findings()
        return True

    def _load(self, path: str) -> None:
        state, task = self._state, self._state.plan.tasks[path]
        if task.existing is not None:
            record = self._build.edits.get(path)
            if applied := record.applied_in(task.document.originals) | self._deleted(task):
                state.mark_applied(path, applied)
            else:
                is_guess = (
                    state.plan.spec.may_change and path != state.plan.spec.files[0].path and not task.edit
                )
                state.require(
                    path, (frozenset() if is_guess else _required(task)) | state.sources.removal_needs(path)
                )
        place = None if path in state.taken_over else self._users_version(task)
        content = self._build.output.read(place) if place else None
        if place is None or content is None or (place == path and self._builds_on(task, decode(content))):
            self._use_stored_fills(path)
            self._show_earlier_code(task)
            return
        version, problems = adopted(task.document, content, place)
        state.adopt(path, version)
        if problems and path in state.scope and not self.take_over(path):
            state.give_up(path, Failure("\n".join(problem.message for problem in problems)))

    def _show_earlier_code(self, task: Task) -> None:
        """Have what a changed spec has reopened written from its present code."""
        for hole in self._state.open_holes(task.path) if task.existing is None else ():
            if (earlier := self._build.fills.earlier.get(hole)) and hole not in self._state.rejected:
                self._state.reject(hole, Feedback.on(earlier))

    def _builds_on(self, task: Task, text: str) -> bool:
        """Take the user's text of a built file as its code, if the spec has changed and no line is lost."""
        state, store, document = self._state, self._build.fills, task.document
        chosen, holes = store.chosen(task.path), {hole.id for hole in document.holes}
        was_built = self._build.before[task.path].state.done and (chosen or holes & store.earlier.keys())
        if task.existing is not None or not was_built or chosen.keys() == holes:
            return False
        found = {x.hole: x for x in document.harvest(text, state.sources.surroundings(task.path)).fills}
        redone = [
            x for hole in holes - chosen.keys() for x in Index({task.path: text}).named(task.path, hole.name)
        ]
        headers = {n for x in redone if x.symbol.body for n in range(x.symbol.first, x.symbol.body[0])}
        kept = {line.strip() for line in document.render(found, placeholders=False).text.split("\n")}
        lines = (line.strip() for n, line in enumerate(text.split("\n"), 1) if n not in headers)
        if not found or any(x not in kept and not x.startswith(("import ", "from ")) for x in lines):
            return False
        store.choose((fill for hole, fill in found.items() if hole in chosen), by_hand=True)
        store.earlier |= {hole: fill for hole, fill in found.items() if hole not in chosen}
        self._build.emit(Step(task.path, "your changes are kept, and built on"))
        state.take_over(task.path)
        return True

    def _deleted(self, task: Task) -> frozenset[HoleId]:
        """Return the holes whose code an earlier run removed, and that still have none."""
        had, originals = self._build.edits.get(task.path).replaced, task.document.originals
        empty = (x.id for x in task.document.holes if not (x.id in originals and originals[x.id].code))
        return frozenset(hole for hole in empty if had.get(label(hole)))

    def _users_version(self, task: Task) -> str | None:
        build = self._build
        if task.existing is None:
            return task.path if task.path in self._edited else build.output.users_version(task.path)
        if build.output.read(task.path) != task.existing and build.output.is_users(task.path):
            return task.path
        if (attempt := build.output.users_attempt(task.path)) is None:
            return None
        if build.edits.get(task.path).attempted_on == digest(task.existing):
            return attempt
        build.emit(Notice(f"{attempt} is not used: {task.path} has changed since it was made.", warning=True))
        return None

    def _use_stored_fills(self, path: str) -> None:
        state = self._state
        originals = state.plan.tasks[path].document.originals
        standing = {hole: fill for hole, fill in originals.items() if hole not in state.required[path]}
        standing |= {hole: Fill(hole, "") for hole in self._deleted(state.plan.tasks[path])}
        # Once an edit is applied, the file says which code was chosen.
        state.start_from(path, standing | ({} if path in state.applied else self._build.fills.chosen(path)))

    def _still_fails(self, path: str) -> bool:
        """A failed retry leaves a passing file in the output, which the next must not settle for."""
        if self._state.plan.tasks[path].is_test and not self._state.open_holes(path):
            return False  # only the user can have a model's failing test rewritten
        before, present = self._build.before[path], self._build.output.read(path)
        passes = present is not None and before.proof == self._state.plan.proof(digest(present))
        return not (passes or before.state.done or before.state is State.PROVISIONAL)

    def _reopen(self, path: str) -> None:
        """`orbit retry` of a file that passes: its code is asked for again, and no stored body will do."""
        state, build, task = self._state, self._build, self._state.plan.tasks[path]
        if place := state.sources.versions[path].adopted_from:
            if not build.options.force:
                raise UsageError(
                    f"{place} is your version, so no model changes it. Add --force to allow that."
                )
            state.take_over(path)
            self._use_stored_fills(path)
        version = state.sources.versions[path]
        written = state.changed(path) if task.existing is not None else {hole.id for hole in version.holes}
        holes = _mentioned(task, build.options.hint) or frozenset(written) or state.required[path]
        holes = holes or _mentioned(task, task.purpose)
        if not holes:
            raise UsageError(f"No model wrote any of {path}, so there is nothing to retry. Change the spec.")
        build.fills.shelve(fill for hole in holes for fill in build.fills.pool(hole))
        for hole in holes.intersection(version.fills) if build.options.hint else ():
            state.reject(hole, Feedback.on(version.fills[hole], _NOT_YET))
        state.retry(path, holes)


def _passed(tests: Sequence[Finding]) -> tuple[str, ...]:
    return tuple(found.result.id for found in tests if found.proves)


def _required(task: Task) -> frozenset[HoleId]:
    holes = task.document.holes
    return frozenset(hole.id for hole in holes if hole.id.name in task.edit or hole.kind == "file")


def _mentioned(task: Task, text: str) -> frozenset[HoleId]:
    """The functions that a sentence names. Where it writes some as code, its plain words name none."""

    def among(words: Collection[str]) -> frozenset[HoleId]:
        holes = [hole.id for hole in task.document.holes if hole.kind != "variable" or hole.id.name.isupper()]
        exact = frozenset(hole for hole in holes if hole.name in words)
        return exact or frozenset(hole for hole in holes if hole.name.rpartition(".")[2] in words)

    as_code = re.findall(r"(?<=`)[\w.]+(?=`)|[\w.]+(?=\()|\w+[._][\w.]*\w", text)
    return among(as_code) or among(re.findall(r"\w+", text))


def reopen_if_unchanged(build: Build, *, starting: bool = False) -> bool:
    """Reopen the retried holes if all have their old code again. Return whether they were reopened.

    A split loads the stored code anew, which is met when a revision is `starting`. A model may also give the
    old code back, which is an answer only if the user gave no hint.
    """
    state, path = build.state, build.options.retry
    if not (path and state.retried and (starting or build.options.hint)) or path in state.given_up:
        return False
    version = state.sources.versions[path]
    old = {hole: fill for hole, fill in state.retried.items() if hole in version.fills}
    if not old or any(version.fills[hole].code != fill.code for hole, fill in old.items()):
        return False
    build.emit(Step(path, "the code is as it was before the retry, so it is asked for again"))
    build.fills.shelve(fill for hole in old for fill in build.fills.pool(hole))
    for hole, fill in old.items() if build.options.hint else ():
        state.reject(hole, Feedback.on(fill, _NOT_YET))
    state.retry(path, old.keys())
    return True
