"""The last step of a build: the project's own test command on the final bytes, and what that leaves open."""

import ast
import shlex
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import replace

from orbit.controller.build import Build
from orbit.controller.evaluate import Suite
from orbit.controller.search import Search
from orbit.controller.sources import old_text
from orbit.controller.state import PROJECT
from orbit.controller.status import Verdicts
from orbit.core.records import State
from orbit.core.text import count, some
from orbit.languages.python.source import read
from orbit.safety.lines import removed_lines
from orbit.verify.base import Check, ModuleCheck, Place, PytestCheck, Result, SuiteCheck
from orbit.verify.commands import OTHER_SUITE
from orbit.verify.evidence import distinct, family, is_node_id
from orbit.verify.launch import names_tests

_MOST_PROOFS = 50


async def run_suite(build: Build, search: Search) -> bool:
    """Run the suite if it is due. Return False once there is nothing more to learn from it."""
    state = build.state
    if not state.can_run_suite({}):
        return False
    if await search.refresh(state.suite):
        return True
    suite = Suite(build)
    runs = {check: await suite.run(check, suite.after({})) for check in state.suite}
    if await _trace_proofs(build, search, [result for results in runs.values() for result in results]):
        return True
    _note_gaps(build, runs)
    return False


def _note_gaps(build: Build, runs: Mapping[SuiteCheck, Sequence[Result]]) -> None:
    """Say in the summary what the last run of the suite did not reach."""
    state = build.state
    gone = [x.id for check in runs for x in state.baseline.vanished(check, (each.id for each in runs[check]))]
    state.note("gone", f"These passed before the change, and no longer run: {some(gone, 5)}." * bool(gone))
    for *_, whole in runs.values():
        if whole.outcome == "passed" and whole.message:
            state.note(
                whole.id,
                f"A test that failed before the change keeps `{whole.id}` from running the rest: "
                f"{whole.message}. {OTHER_SUITE}",
            )
    if all(map(_is_empty, runs.values())):
        commands = some(f"`{results[0].id}`" for results in runs.values())
        state.note("empty", f"No test was run by {commands}. {OTHER_SUITE}")


def _is_empty(results: Sequence[Result]) -> bool:
    """Whether a runner that names its tests has named none."""
    return len(results) == 1 and results[0].outcome == "passed" and names_tests(results[0].id)


async def _trace_proofs(build: Build, search: Search, results: list[Result]) -> bool:
    """Trace the tests that pass only now, if a file still lacks a test that is known to run its code."""
    state = build.state
    verdicts = Verdicts(state, final=True, keep_going=False)
    if not state.plan.base or all(verdicts.of(path)[0] is not State.UNVERIFIED for path in state.scope):
        return False
    known = {*map(family, state.baseline.passed), *(family(x.result.id) for x in distinct(state.findings))}
    fresh = (x.id for x in results if x.outcome == "passed" and is_node_id(x.id))
    names = dict.fromkeys(family(x) for x in fresh if x in state.baseline.failed or family(x) not in known)
    checks = [PytestCheck(name, named=False) for name in list(names)[:_MOST_PROOFS]]
    if set(checks) <= set(state.watched):
        return False
    state.watch(checks)
    return await search.refresh(state.gate(PROJECT))


def note_selection(build: Build) -> None:
    """Say in the summary which tests were left out."""
    state, spec = build.state, build.state.plan.spec
    if spec.suite is not None:
        commands = " and ".join(f"`{shlex.join(words)}`" for words in spec.suite) or "no command"
        state.note("suite", f'The suite is narrowed to {commands}, as the spec\'s "suite" says.')
    if state.plan.suite and not state.given_up and not state.is_whole:
        state.note("suite", "The project's whole suite was not run, since --only leaves files out.")
    if uncovered := [f'"{textwrap.shorten(x.text, 60)}"' for x in spec.criteria if not x.tests]:
        state.note("criteria", f"No test covers these requirements: {some(uncovered, 5)}.")
    if spec.deselect:
        state.note("deselect", f'Not run, as the spec\'s "deselect" says: {some(spec.deselect, 5)}.')
    unrun = [x.result.id for x in distinct(state.findings) if x.undecided and not x.result.holes]
    if unrun and not state.given_up:
        state.note(
            "unrun", f"{count(len(unrun), 'test')} could not be run after others crashed: {some(unrun, 5)}."
        )


async def note_removed_lines(build: Build) -> None:
    """Set `state.unrun_lines`. The old code is traced by line: under its own tests, then under the suite."""
    state, suite = build.state, Suite(build)
    old, left = {}, {}
    for path in state.scope:
        task = state.plan.tasks[path]
        if task.existing is not None and not task.is_test:
            old[path] = old_text(task.document)
            left[path] = removed_lines(path, old[path], state.sources.versions[path].rendered.text)
    traced = [path for path, lines in left.items() if lines and path.endswith(".py")]
    own: list[Check] = [
        check for check in state.gates(traced) if not isinstance(check, ModuleCheck) or check.doctests
    ]
    for checks in (own, state.watched if state.has_slow_suite else state.suite):
        if checks and (files := tuple(path for path in traced if left[path])):
            project = replace(suite.project(suite.before()), line_files=files, durations={})
            ran = (await build.workers.test(project, tuple(checks))).lines
            left |= {path: _unrun(path, old[path], left[path], ran) for path in files}
    state.note_unrun(left)


def _unrun(path: str, text: str, lines: list[int], ran: frozenset[Place]) -> list[int]:
    """Return those of these lines whose statement never began. Not every line of one has code of its own."""
    statements = [
        node for node in ast.walk(read(text).tree) if isinstance(node, ast.stmt | ast.ExceptHandler)
    ]
    owner = {}
    for node in sorted(statements, key=lambda node: (node.lineno, -(node.end_lineno or 0))):
        owner.update(dict.fromkeys(range(node.lineno, (node.end_lineno or 0) + 1), node))
    begun = {owner.get(place.line) for place in ran if place.path == path}
    return [
        line
        for line in lines
        if Place(path, line) not in ran and (line not in owner or owner[line] not in begun)
    ]
