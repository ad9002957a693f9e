"""Turns checks into jobs for the runner, and gives each check its share of the results.

Each job has a process and a workspace of its own.
"""

import posixpath
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import PurePosixPath

from orbit.core.testid import TestId
from orbit.languages.base import HOLE_ERROR, WHOLE, HoleId
from orbit.sandbox.runner.layout import covers, holders
from orbit.sandbox.workspace import Project, folders_of
from orbit.verify.base import Check, ModuleCheck, Place, PytestCheck, Result, content_of
from orbit.verify.journal import SESSION, Journal, Verdict
from orbit.verify.messages import Wording

_DJANGO_FILES = ("pytest.toml", "pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini", "manage.py")
_DJANGO_SETTINGS = re.compile(rb"(?:DJANGO_SETTINGS_MODULE|--ds\b)[\s'\",=:]+([\w.]+)")

NOT_RUN = "It was not run: too many tests before it crashed or ran out of time."


@dataclass(frozen=True)
class ModuleTest:
    id: str
    path: str
    module: str
    doctest: tuple[str, str] | None


@dataclass(frozen=True)
class Job:
    """With `selectors` it is a pytest session; without, `tests` run by themselves."""

    tests: tuple[ModuleTest, ...] = ()
    selectors: tuple[str, ...] = ()
    named: tuple[str, ...] = ()
    """The node ids that run whatever the project's settings select."""
    done: tuple[str, ...] = ()
    """Tests, files and folders that an earlier process dealt with."""

    def __bool__(self) -> bool:
        return bool(self.tests or self.selectors)

    def without(self, done: Collection[str]) -> "Job":
        def is_left(name: str) -> bool:
            return not any(each in done for each in holders(name))

        tests = tuple(test for test in self.tests if is_left(test.id))
        selectors = tuple(filter(is_left, self.selectors))
        return replace(self, tests=tests, selectors=selectors, done=(*self.done, *done))

    def to_json(self) -> dict[str, object]:
        paths = self._paths()
        # pytest lists a folder anew for each file that is named in it, so many files go by their folder.
        folders = {path: posixpath.dirname(path) or "." for path in paths if path.endswith(".py")}
        files_in = Counter(folders.values())
        arguments = (folders[path] if files_in[folders.get(path, "")] > 1 else path for path in paths)
        return {**asdict(self), "paths": paths, "arguments": _outermost(arguments)}

    def _paths(self) -> list[str]:
        return _outermost(TestId(selector).source for selector in self.selectors)


def _outermost(paths: Iterable[str]) -> list[str]:
    named = dict.fromkeys(paths)
    return [path for path in named if not any(each != path and each in named for each in holders(path))]


@lru_cache(maxsize=4)
def _conftests(paths: tuple[str, ...]) -> list[str]:
    return [path for path in paths if posixpath.basename(path) == "conftest.py"]


def selection(check: PytestCheck) -> list[str]:
    """The selectors that a check comes to. `only` may also name a file or a conftest.py that did not load."""
    selector = normal(check.selector)
    if check.only is None:
        return [selector]
    wanted = sorted(
        "." if name == "pytest" else normal(re.sub(r"^([^:]*/)?conftest\.py$", r"\1", name))
        for name in check.only
    )
    if any(covers(name, selector) for name in wanted):
        return [selector]
    return [name for name in wanted if covers(selector, name)]


def normal(selector: str) -> str:
    path, separator, rest = selector.partition("::")
    return posixpath.normpath(path) + separator + rest


def module_tests(check: ModuleCheck, project: Project) -> list[ModuleTest]:
    tests = [ModuleTest(TestId.of_import(check.path), check.path, check.module, None)]
    for each in check.doctests:
        name = TestId.of_doctest(check.path, each.name)
        tests.append(ModuleTest(name, check.path, check.module, (each.name, each.text)))
    return [test for test in tests if not is_deselected(test.id, project)]


def is_deselected(name: str, project: Project) -> bool:
    return any(covers(normal(prefix), name) for prefix in project.deselect)


def why_unusable(selector: str, project: Project) -> str:
    """Empty if pytest can be given the selector's path. A path that it cannot would end the whole session."""
    path = TestId(selector).source
    if path in project.files:
        return "" if path.endswith((".py", ".rst", ".txt")) else f"{path} is not a file of tests"
    if path != "." and path not in folders_of(tuple(project.files)):
        return f"{path} is not in the project"
    return "" if path == selector else f"{path} is a folder, so `::` cannot follow it"


def module_jobs(checks: Iterable[Check], project: Project) -> tuple[Job, Job]:
    """These stay apart from the tests, so that a broken conftest.py does not decide whether a file imports.

    The second job has the doctests that need pytest's fixtures.
    """
    modules = [check for check in checks if isinstance(check, ModuleCheck)]
    tests = {test.id: test for check in modules for test in module_tests(check, project)}.values()
    if not any(test.doctest for test in tests):
        return Job(tuple(tests)), Job()
    folders = [
        posixpath.dirname(path) or "."
        for path in _conftests(tuple(project.files))
        if b"doctest_namespace" in content_of(project.files[path])
    ]
    shared = tuple(
        test for test in tests if test.doctest and any(covers(each, test.path) for each in folders)
    )
    alone = tuple(test for test in tests if test not in shared)
    ids = tuple(test.id for test in shared)
    return Job(alone), Job(shared, ids, named=ids)


def pytest_job(checks: Iterable[Check], project: Project) -> Job:
    tests = [check for check in checks if isinstance(check, PytestCheck)]
    selectors = dict.fromkeys(selector for check in tests for selector in selection(check))
    usable = (each for each in selectors if not (is_deselected(each, project) or why_unusable(each, project)))
    named = (normal(check.selector) for check in tests if check.named and "::" in check.selector)
    return Job(selectors=tuple(usable), named=tuple(named))


def own_names(project: Project, libraries: Collection[str]) -> list[str]:
    """The top-level import names that must come from the workspace.

    A folder with no `__init__.py` does not take the name of a library: it may only hold a script or two.
    """
    return _own_names(tuple(project.files), project.roots, frozenset(libraries))


@lru_cache(maxsize=4)
def _own_names(paths: tuple[str, ...], roots: tuple[str, ...], libraries: frozenset[str]) -> list[str]:
    names = set()
    for root in map(PurePosixPath, roots):
        for path in map(PurePosixPath, paths):
            if path.suffix == ".py" and path.is_relative_to(root):
                first, *rest = path.relative_to(root).with_suffix("").parts
                if rest in ([], ["__init__"]) or not (first in libraries or first in sys.stdlib_module_names):
                    names.add(first)
    return sorted(names)


def placeholders(paths: Iterable[str], project: Project) -> frozenset[HoleId]:
    """Those of these files that are not written yet. Only one of Python can report that by itself."""
    contents = ((path, project.files.get(path)) for path in paths if not path.endswith(".py"))
    return frozenset(
        HoleId(path, WHOLE)
        for path, content in contents
        if isinstance(content, bytes) and HOLE_ERROR.encode() in content[:400]
    )


def overrides(project: Project) -> list[str]:
    """Return the spec's `pytest_options` as pytest's flags. They go on top of the project's own settings."""
    return [f"--override-ini={name}={value}" for name, value in project.pytest_options.items()]


def django_settings(project: Project) -> str:
    """Return the settings module that a Django project's tests use; empty for any other project."""
    texts = (content_of(project.files[name]) for name in _DJANGO_FILES if name in project.files)
    found = next(filter(None, map(_DJANGO_SETTINGS.search, texts)), None)
    return project.pytest_options.get("DJANGO_SETTINGS_MODULE") or (found[1].decode() if found else "")


@dataclass
class JobResults:
    """What one or more processes found out about a job."""

    results: dict[str, Result] = field(default_factory=dict)
    """By what each result settles: a test, or everything in a file or folder that could not be loaded."""
    deselected: set[str] = field(default_factory=set)
    ran_at_import: set[Place] = field(default_factory=set)
    complete: bool = True

    def take(self, verdicts: Iterable[Verdict], journal: Journal, project: Project, wording: Wording) -> None:
        for verdict in verdicts:
            result = _result(verdict, journal, project, wording)
            self.results.setdefault(_settles(verdict.scope, result), result)
        self.deselected |= journal.deselected
        self.ran_at_import |= {place for place in journal.ran_at_import() if place.path in project.files}

    def of_module(self, check: ModuleCheck, project: Project) -> tuple[Result, ...]:
        tests = module_tests(check, project)
        if not tests:
            return (Result(TestId.of_import(check.path), "skipped", "It is deselected."),)
        found = [each for name, each in self.results.items() if any(covers(name, test.id) for test in tests)]
        return tuple(found) or (Result(tests[0].id, "undecided", NOT_RUN),)

    def of_tests(self, check: PytestCheck, project: Project) -> tuple[Result, ...]:
        found = self._of_selection(check, project)
        return tuple(each for each in found if check.named or not each.error.startswith("NoTests"))

    def _of_selection(self, check: PytestCheck, project: Project) -> tuple[Result, ...]:
        wanted = selection(check)
        if wanted == [normal(check.selector)]:
            return self._of_selector(wanted[0], project)
        chosen = set(wanted)
        around = {holder for name in wanted for holder in holders(name)}
        found = {
            name: result
            for name, result in self.results.items()
            if name in around or not chosen.isdisjoint(holders(name))
        }
        begun = {holder for name in found for holder in holders(name)}
        gone = [name for name in wanted if name not in begun and found.keys().isdisjoint(holders(name))]
        missing = (result for name in gone for result in self._of_selector(name, project))
        return (*found.values(), *missing) or (Result(check.selector, "skipped", "No test of it is chosen."),)

    def _of_selector(self, selector: str, project: Project) -> tuple[Result, ...]:
        deselected = (Result(selector, "skipped", "Its tests are all deselected."),)
        if is_deselected(selector, project):
            return deselected
        if reason := why_unusable(selector, project):
            return (_failure(selector, f"NoTests: {reason}"),)
        found = tuple(result for name, result in self.results.items() if _overlap(name, selector))
        if any(result.outcome != "skipped" for result in found):
            return found
        if not self.complete:
            return found or (Result(selector, "undecided", NOT_RUN),)
        if found:
            failure = _failure(
                selector, f"NoTests: every test in {selector} was skipped ({found[0].message})"
            )
            used = frozenset().union(*(result.used for result in found))
            ran = frozenset().union(*(result.ran for result in found))
            return (*(each for each in found if each.id != selector), replace(failure, used=used, ran=ran))
        if any(_overlap(name, selector) for name in self.deselected):
            return deselected
        return self._nothing_collected(selector, project)

    def _nothing_collected(self, selector: str, project: Project) -> tuple[Result, ...]:
        """Any file may be the cause, as tests can be made from what the project defines."""
        failure = _failure(
            selector, f"NoTests: pytest, with the project's settings, selects no test in {selector}"
        )
        return (replace(failure, used=frozenset(project.files)),)


def _overlap(one: str, other: str) -> bool:
    return covers(one, other) or covers(other, one)


def _failure(name: str, error: str) -> Result:
    return Result(name, "failed", message=error, error=error, log=error)


def _settles(scope: str, result: Result) -> str:
    if scope == SESSION:
        return "."
    if scope.startswith("import:"):  # a conftest.py
        return posixpath.dirname(result.id) or "."
    if TestId(result.id).is_import and result.outcome == "failed":
        return TestId(result.id).source
    return result.id


def _result(verdict: Verdict, journal: Journal, project: Project, wording: Wording) -> Result:
    kind, _, name = verdict.scope.partition(":")
    activity = journal.activity(verdict.scope, with_imports=kind != "test" or TestId(name).is_import)
    ran = frozenset(place for place in activity.ran if place.path in project.files)
    imported = (scope.removeprefix("import:") for scope in activity.needs if scope.startswith("import:"))
    traceback = (frame for raised in verdict.raised for frame in raised.frames)
    frames = tuple(
        Place(path, line) for path, line, _ in (*traceback, *verdict.frames) if path in project.files
    )
    used = {*imported, *activity.opened, *(place.path for place in (*ran, *frames))}
    holes = placeholders(activity.opened, project) | activity.holes
    return Result(
        id=name or "pytest",
        outcome="undecided" if holes else verdict.outcome,
        message=wording.message(verdict),
        error=wording.error(verdict) if verdict.outcome == "failed" else "",
        log=wording.log(verdict, activity.connected),
        values=wording.values(verdict),
        frames=frames,
        ran=ran,
        called=frozenset(activity.called),
        used=frozenset(path for path in used if path in project.files),
        holes=holes,
    )
