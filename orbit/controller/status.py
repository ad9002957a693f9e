"""The verdict on each file, as it follows from the test results."""

import ast
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby

from orbit.controller.gamed import flag_note
from orbit.controller.state import PROJECT, BuildState, Failure
from orbit.core.records import State, TaskSummary
from orbit.core.text import count, some
from orbit.languages.python.source import read
from orbit.verify.evidence import Finding, distinct, proven_holes


class Verdicts:
    """A reading of the state at one moment. `final`: nothing more will be written or tested in this run."""

    def __init__(
        self, state: BuildState, *, final: bool, keep_going: bool, holdout: Sequence[Finding] = ()
    ) -> None:
        self._state = state
        self._final = final
        self._keep_going = keep_going
        self._holdout = holdout

    def of(self, path: str) -> tuple[State, str]:
        """The state that the file has once it is promoted, and a note for the user."""
        state = self._state
        if path in state.given_up:
            return State.FAILED, ""
        if path in self._blocked and not (self._keep_going and not state.needs_work(path)):
            return State.BLOCKED, f"waits for {some(self._causes(path))}"
        if state.needs_work(path) or any(check not in state.findings for check in state.gate(path)):
            return State.PENDING, ""
        proofs, note = self._proof(path)
        proven = proofs is not None
        waiting = self._unsettled(path) or (not proven and (not self._final or self._unsettled(PROJECT)))
        waiting = waiting or bool(state.plan.base and (state.unjudged() or state.awaits_suite()))
        if waiting and not (self._final and self._keep_going and state.given_up):
            return State.PROVISIONAL, "its tests wait for other files"
        if waiting:
            return State.UNVERIFIED, "its tests wait for a failed file"
        kept = state.sources.versions[path].kept
        restored = f"kept {some(kept.restored)}, which the reply left out" if kept and kept.restored else ""
        losses = [_removed(path, state.unrun_lines.get(path, [])), restored]
        if proofs is None:
            if path in state.written_tests:
                return State.UNVERIFIED, "nothing shows that its tests can fail"
            return State.UNVERIFIED, "; ".join(
                filter(None, [note or "no passing test ran its code", *losses])
            )
        if state.given_up and state.suite:
            return State.UNVERIFIED, "its own tests pass, and the suite waits for a failed file"
        return State.BUILT, "; ".join(filter(None, [note, *losses, *self._caveats(path, proofs)]))

    @cached_property
    def _blocked(self) -> set[str]:
        return self._state.blocked()

    def _causes(self, path: str) -> list[str]:
        needs = self._state.plan.graph.pred[path]
        return [need for need in needs if need in self._blocked or need in self._state.given_up]

    def _unsettled(self, owner: str) -> bool:
        """A model's test file also waits while its own tests fail, as either side may be wrong."""
        state = self._state
        findings = distinct(state.findings, state.gate(owner))
        if owner in state.written_tests:
            met = distinct(state.findings, state.meeting([owner]))
            findings += [test for test in met if state.written_in(test) == owner]
        return any(found.undecided or found.failed for found in findings)

    def _passing_tests_of(self, path: str) -> list[Finding]:
        findings = self._state.findings
        tests = (*distinct(findings, self._state.meeting([path])), *self._holdout)
        met = (test for test in tests if path in test.result.used or any(h.path == path for h in test.ran))
        return list(filter(self._state.proves, met))

    def _proof(self, path: str) -> tuple[list[Finding] | None, str]:
        """The tests that prove a file, or None if it is not proven, and a note."""
        state, version = self._state, self._state.sources.versions[path]
        proofs, holes = self._passing_tests_of(path), version.holes
        if not holes:
            return (proofs if proofs or _has_no_code(path, version.rendered.text) else None), ""
        if state.plan.tasks[path].existing is not None:
            holes = tuple(hole for hole in holes if hole.id in state.changed(path))
            if not holes:
                return [], "it needed no change"
            fresh = [found for found in proofs if found.result.id not in state.baseline.passed]
            if proofs and not fresh:
                return None, "its tests passed before the change, so they cannot prove it"
            proofs = fresh
        proven = set(proven_holes(proofs, version, path)).intersection(hole.id for hole in holes)
        functions = [hole.id for hole in holes if hole.kind == "function"]
        unproven = [hole.name for hole in functions if hole not in proven]
        # Constants that were only loaded say nothing for the functions beside them.
        if not proven or (functions and len(unproven) == len(functions)):
            return None, ""
        return proofs, f"no test ran {some(unproven)}" if unproven else ""

    def _caveats(self, path: str, proofs: Sequence[Finding]) -> Iterator[str]:
        state = self._state
        if proofs and all(found.result.exit_status_only for found in proofs):
            yield "only an exit status was checked"
        # A test that only imports the file, as that of an entry point does, vouches for none of its code.
        ran = [found for found in proofs if any(hole.path == path for hole in found.ran)]
        ran = ran or [found for found in proofs if found.ran] or list(proofs)
        if ran and path not in state.written_tests and all(map(state.written_in, ran)):
            yield "only model-written tests ran it"
        if findings := state.reviews.get(path):
            yield f"mended for {count(len(findings), 'model-written test')} from the review"


def overall_failure(
    state: BuildState, tasks: Sequence[TaskSummary], holdout: Sequence[Finding], *, strict: bool, final: bool
) -> Failure:
    """Why the build fails although no single file does; without an error if there is no such reason."""
    if failed := [found.result for found in holdout if found.failed or found.undecided]:
        error = f"A holdout test fails: {failed[0].id}\n{failed[0].message}"
        return Failure(error, tuple(result.id for result in failed))
    if state.given_up or not final:
        return state.given_up.get(PROJECT, Failure(""))
    checks = state.gates(state.scope) if state.plan.base else None
    tests = [*distinct(state.findings, checks), *state.unjudged()]
    if needed := sorted({hole.path for found in tests for hole in found.result.holes}):
        return Failure(f'Some tests also need {some(needed)}. Add that to --only, or to "depends_on".')
    if unrun := tuple(found.result.id for found in state.unjudged()):
        error = 'Tests that passed before could not be run again. List those that hang under "deselect".'
        return Failure(error, unrun)
    if state.awaits_suite():
        return Failure("The project's own test command has not passed on the final files.")
    unverified = [task for task in tasks if task.state is State.UNVERIFIED and task.path in state.scope]
    if strict and (gamed := flag_note(unverified)):
        return Failure(f"--strict: {gamed}")
    if strict and (paths := [task.path for task in unverified]):
        return Failure(f"--strict: no passing test ran the code of {some(paths)}. Add tests for them.")
    return Failure("")


def _removed(path: str, lines: Sequence[int]) -> str:
    runs = [[line for _, line in run] for _, run in groupby(enumerate(lines), lambda x: x[1] - x[0])]
    ranges = ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    how = "no test ran" if path.endswith(".py") else "no test is known to run"
    return (
        f"removed {'lines' if lines[1:] else 'line'} {ranges} of the old file, which {how}" if lines else ""
    )


def _has_no_code(path: str, text: str) -> bool:
    if not path.endswith(".py"):
        return not text.strip()
    module = read(text).tree
    return len(module.body) == (ast.get_docstring(module) is not None)
