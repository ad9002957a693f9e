"""The tests of an existing project, run before any change: what gates, and what can prove the change."""

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import replace

from orbit.controller.build import Build
from orbit.controller.evaluate import Evaluator, Suite, failure_logs, tally
from orbit.controller.sources import Candidate, generated
from orbit.controller.state import PROJECT, Evaluation
from orbit.core.errors import Unavailable, UsageError
from orbit.core.events import Notice, Step
from orbit.core.text import count, some
from orbit.planner.plan import Task
from orbit.sandbox.runner.layout import covers, holders
from orbit.verify.base import Check, CommandCheck, PytestCheck, Result, SuiteCheck, content_of
from orbit.verify.commands import OTHER_SUITE
from orbit.verify.evidence import Baseline, Finding, Findings, distinct, family, is_named, is_node_id
from orbit.verify.jobs import is_deselected, normal

_NO_MODULE = re.compile(r"ModuleNotFoundError: No module named '(\w+)'")
_MOST_LEFT_OUT = 10
_SLOW_S = 0.5
NEIGHBOUR_S = 10
"""A slower file of passing tests is left to the suite. Traced, it would add minutes to every attempt."""


async def take_baseline(build: Build, tests: Evaluator) -> Findings:
    """Set `state.baseline`, and return the findings of the files' own tests.

    If those need names that a file lacks, ask instead for a plan that has them.
    """
    state, untouched = build.state, _untouched(build)
    suites = {check: await _run_suite(build, check, untouched) for check in state.suite}
    whole = [result for results in suites.values() for result in results]
    durations = {x.id: x.seconds for x in whole if x.seconds > _SLOW_S and not x.was_stopped}
    state.revise_baseline(replace(state.baseline, runs=dict(suites.items()), durations=durations))

    gates = state.gates(path for path in state.plan.tasks if path in state.scope)
    by_id = [x for x in state.plan.checks if isinstance(x, PytestCheck) and "::" in x.selector]
    named = await tests.run(untouched, dict.fromkeys([*gates, *by_id]))
    for path in state.scope:
        task = state.plan.tasks[path]
        state.need(path, set(_missing_names(build, task, distinct(named, [*task.checks, *by_id]))))
    if state.superseded:
        return named
    _require_named_tests(build, named)
    _require_packages(build, [test.result for test in distinct(named)], whole)
    for check, run in suites.items():
        _require_start(build, check, run, {test.result.id for test in distinct(named) if test.failed})

    state.watch([*by_id, *_unreached(build, whole), *_neighbours(build, named, whole)])
    others = await tests.run(untouched, [check for check in state.watched if check not in named])
    awaited = await _awaited(build, tests, untouched, whole, named)
    state.watch(awaited)
    traced = {**others, **awaited, **named}
    # What passed in the suite must pass there again, even if a trace makes it too slow.
    fragile = {x.id for x in whole if x.outcome == "passed"} - {test.result.id for test in distinct(named)}
    fragile &= {test.result.id for test in distinct(others) if test.failed}
    alone = (test.result for test in distinct(traced) if test.result.id not in fragile)
    results = {x.id: x for x in (*whole, *alone)}
    selectors = [normal(x.selector) for x in (*named, *awaited) if isinstance(x, PytestCheck)]
    gating = {_runners_name(test.result.id) for test in distinct(named)}
    gating |= {
        _runners_name(found[-1].id) for found in suites.values() if len(found) == 1 or found[-1].was_stopped
    }
    failed = [x for x in results.values() if x.outcome == "failed" and _runners_name(x.id) not in gating]
    proofs = {name for path in state.applied for name in build.edits.get(path).proofs}
    commands: dict[Check, tuple[Result, ...]] = {
        x: tuple(test.result for test in found) for x, found in named.items() if isinstance(x, CommandCheck)
    }
    baseline = Baseline(
        passed=frozenset(name for name, result in results.items() if result.outcome == "passed") - proofs,
        failed=tuple(result.id for result in failed if not is_named(result.id, selectors)),
        left_out=tuple(name for name in state.baseline.left_out if not is_named(name, selectors)),
        ignored=frozenset([*_imports_that_need_tests(named), *fragile]),
        runs={**state.baseline.runs, **commands},
        durations=durations,
        may_go=_may_go(build),
    )
    state.revise_baseline(baseline)
    if not untouched:
        state.accept(Evaluation({}, {x: baseline.applied_to(x, found) for x, found in traced.items()}))
    counted = {family(result.id) for result in whole} | state.baseline.ignored
    _report(build, [*whole, *(x for x in results.values() if family(x.id) not in counted)])
    return {check: state.baseline.applied_to(check, found) for check, found in named.items()}


def _runners_name(name: str) -> str:
    """Return a test's name in a form that is the same whether the suite ran it or a `check` command."""
    test = name if is_node_id(name) else name.partition("::")[2] or name
    return re.sub(r"\.py::|::| > |/", ".", test)


def _untouched(build: Build) -> Candidate:
    """Return each file as it is in `base`, where this run has it otherwise. What is to come is a hole."""
    return {
        path: generated(
            build.state.plan.tasks[path].document, build.state.plan.tasks[path].document.originals
        )
        for path, content in Suite(build).before().items()
        if build.state.sources.versions[path].content != content
    }


async def _run_suite(build: Build, check: SuiteCheck, untouched: Candidate) -> tuple[Result, ...]:
    """Run a suite on `base` as it is. A test that ends the run is left out of the next, so that all run.

    If it gates, its whole gate is left out: the rest may well hang too, and a gate has a shorter time limit.
    """
    state, suite, stopped = build.state, Suite(build), list[Result]()
    gates = [normal(x.selector) for x in state.gates(state.scope) if isinstance(x, PytestCheck)]
    contents = suite.before()
    results = await suite.run(check, contents)
    if _did_not_start(results) and not results[0].was_stopped:  # it may import a name that the spec adds
        contents = suite.after(untouched)
        results = await suite.run(check, contents)
    while ended := [x for x in results if x.was_stopped and not x.is_whole_command and x not in stopped]:
        stopped += ended
        if len(stopped) > _MOST_LEFT_OUT:
            names = some(result.id for result in stopped)
            raise Unavailable(
                f"Many of the project's tests hang or crash: {names}.\n{ended[0].message}\n{OTHER_SUITE}"
            )
        around = (gate for gate in gates if any(covers(gate, result.id) for result in ended))
        left_out = (*state.baseline.left_out, *(result.id for result in ended), *around)
        state.revise_baseline(replace(state.baseline, left_out=left_out))
        results = await suite.run(check, contents)
    return (*stopped, *results)


def _did_not_start(results: Sequence[Result]) -> bool:
    return len(results) == 1 and results[0].outcome == "failed"


def _require_named_tests(build: Build, named: Findings) -> None:
    """Refuse a node id whose function is written nowhere, in a file that the spec leaves as it is."""
    plan = build.state.plan
    for result in (test.result for test in distinct(named) if test.failed):
        path, name = result.id.partition("::")[0], family(result.id).rpartition("::")[2]
        if result.error.startswith("NoTests") and is_node_id(result.id) and path not in plan.tasks:
            files = build.state.project({}).files
            if not any(name.encode() in content_of(files[x]) for x in files if x.endswith(".py")):
                raise UsageError(f"The spec names the test {result.id}, but {path} has none. Correct the id.")


def _require_packages(build: Build, gates: Sequence[Result], others: Sequence[Result]) -> None:
    """Name the packages that tests cannot import. Stop if a gate needs one that no change can do without."""
    plan = build.state.plan
    paths = (*plan.tasks, *plan.given, *plan.hidden)  # a private module's failure names its own remedy
    own = {part for path in paths for part in path.removesuffix(".py").split("/")}

    def absent(results: Sequence[Result]) -> set[str]:
        return {name for x in results if x.outcome == "failed" for name in _NO_MODULE.findall(x.log)} - own

    if missing := absent([*gates, *others]):
        text = (
            f"{build.workers.environment.python} cannot import {some(sorted(missing))}. Activate your "
            'environment, pass --python, or add the package to the spec\'s "test_requirements".'
        )
        changing = b"\n".join(plan.tasks[path].existing or b"" for path in build.state.scope)
        if absent(gates) - {name.decode() for name in re.findall(rb"(?:import|from) +(\w+)", changing)}:
            raise Unavailable(text)
        build.emit(Notice(text, warning=True))


def _require_start(build: Build, check: SuiteCheck, results: Sequence[Result], to_mend: Set[str]) -> None:
    """Refuse a suite that cannot run to its end, unless the code that is to change may be why."""
    plan, whole = build.state.plan, results[-1]
    names = [name for path in build.state.scope for name in (path, plan.modules.get(path)) if name]
    is_mentioned = re.search(rf"(?<![\w.])({'|'.join(map(re.escape, names))})(?![\w/])", whole.log)
    is_python = check.words[0] in ("pytest", "python")
    may_be_mended = is_mentioned or (not is_python and not whole.used.isdisjoint(build.state.scope))
    # A test that fails may leave a thread waiting, which keeps the runner from exiting.
    may_linger = any(x.id in to_mend and x.outcome == "failed" and not x.was_stopped for x in results[:-1])
    if (whole.was_stopped and not may_linger) or (
        _did_not_start(results) and (whole.denial or not may_be_mended)
    ):
        raise Unavailable(
            f"The project's test command `{shlex.join(check.words)}` does not run, even before any change:\n"
            f"{whole.message}\nMend that. {OTHER_SUITE}"
        )
    if whole.was_stopped or (_did_not_start(results) and not is_mentioned):
        text = f"`{whole.id}` fails as a whole, and will have to pass after the change. {OTHER_SUITE}"
        build.emit(Notice(text, warning=True))


def _unreached(build: Build, whole: Sequence[Result]) -> list[Check]:
    """Return the checks for the spec's test paths that have a file of tests which the suite did not run."""
    plan = build.state.plan
    reached = {holder for result in whole for holder in holders(result.id)}
    if plan.spec.suite is not None:  # a narrowed suite may run a part of a folder
        return list(plan.checks)
    return [x for x in plan.checks if isinstance(x, PytestCheck) and normal(x.selector) not in reached]


def _neighbours(build: Build, named: Findings, whole: Sequence[Result]) -> list[Check]:
    """Return the tests around the failing ones, if blame has to pick the functions. Passes clear suspects."""
    tasks = [build.state.plan.tasks[path] for path in build.state.scope]
    stems = {x.path.rpartition("/")[2] for x in tasks if x.existing is not None and not x.edit}
    failing = {test.result.id.partition("::")[0] for test in distinct(named) if test.failed}
    seconds = defaultdict[str, float](float)
    for result in (x for x in whole if x.outcome == "passed" and "::" in x.id):
        seconds[result.id.partition("::")[0]] += result.seconds
    alike = {x for x in seconds if x.rpartition("/")[2].removeprefix("test_") in stems}
    near = (x for x in seconds if x in failing or (x in alike and seconds[x] <= NEIGHBOUR_S))
    return [PytestCheck(x, named=False) for x in near if stems and failing and x.endswith(".py")]


async def _awaited(
    build: Build, tests: Evaluator, untouched: Candidate, whole: Sequence[Result], named: Findings
) -> Findings:
    """Return the tests that failed only for lack of something that the spec adds. They gate."""
    versions = {**build.state.sources.versions, **untouched}.values()
    if all(hole in version.document.originals for version in versions for hole in version.open_holes):
        return {}
    known = {test.result.id for test in distinct(named)}
    failed = (x.id for x in whole if x.outcome == "failed" and not x.was_stopped and x.id not in known)
    names = dict.fromkeys(family(name) for name in failed if re.match(r"\S+\.py(::|$)", name))
    checks = [PytestCheck(name, named=False) for name in names]
    findings = await tests.run(untouched, checks)
    return {check: found for check, found in findings.items() if any(test.result.holes for test in found)}


def _imports_that_need_tests(named: Findings) -> Iterator[str]:
    """Yield each import that fails by itself, of a file that its tests load without that error."""
    tests = [test.result for test in distinct(named)]
    for result in tests:
        if result.outcome == "failed" and result.id.endswith(".py::import"):
            path, cause = result.id.removesuffix("::import"), result.error[:60]
            users = [test for test in tests if path in test.used and not test.id.startswith(path)]
            if users and not any(cause in test.log for test in users):
                yield result.id


def _may_go(build: Build) -> Callable[[str], bool]:
    tasks, project = build.state.plan.tasks, build.state.project({})
    edited = [task.existing for task in tasks.values() if task.existing is not None]
    edits_tests = any(task.is_test and not task.path.endswith(".py") for task in tasks.values())

    def may_go(name: str) -> bool:
        if name in project.deselect or is_deselected(name, project):
            return True
        path, _, rest = name.partition("::")
        if path in project.files:
            return path in tasks and tasks[path].is_test
        definition = rb"\b(fn|func) %b\(" % re.escape(re.split(r" > |::", rest)[-1].encode())
        return edits_tests or any(re.search(definition, text) for text in edited)

    return may_go


def _missing_names(build: Build, task: Task, findings: Sequence[Finding]) -> Iterator[str]:
    """With no `edit` to name them, the functions to add are those that the named tests fail to find."""
    module = build.state.plan.modules.get(task.path)
    named = next(file.edit for file in build.state.plan.spec.files if file.path == task.path)
    if task.existing is None or module is None or named:
        return
    classes = {hole.id.name.rpartition(".")[0] for hole in task.document.holes} - {""}
    for found in filter(_failed_in_test_code, findings):
        error = found.result.error
        if match := re.search(rf"cannot import name '(\w+)' from '{re.escape(module)}'", error):
            yield match[1]
        elif match := re.search(r"'([\w.]+)'(?: object)? has no attribute '(\w+)'", error):
            owner, name = match.groups()
            if owner == module or (owner in classes and f".{name}(" in found.result.message):
                yield name if owner == module else f"{owner}.{name}"


def _failed_in_test_code(found: Finding) -> bool:
    places = (found.result.id.partition("::")[0], "conftest.py")
    return found.failed and all(frame.path.endswith(places) for frame in found.result.frames[-1:])


def _report(build: Build, results: Sequence[Result]) -> None:
    state = build.state
    build.emit(Step(PROJECT, f"before the change: {tally(results)}", failure_logs(results), "verdict"))
    if excused := state.baseline.failed:
        text = (
            f"{count(len(excused), 'test')} failed before any change, and will not gate: {some(excused, 3)}"
        )
        build.emit(Notice(text, warning=True))
    if left_out := state.baseline.left_out:
        state.note(
            "left out",
            f"Not run, as they timed out or crashed before the change: {some(left_out, 5)}. "
            "If they are only slow, raise `command_timeout_s` under [sandbox].",
        )
