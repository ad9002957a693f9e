"""What a test file is: by its name, and by what a spec runs."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatch
from pathlib import PurePosixPath

from orbit.core.testid import TestId
from orbit.core.text import decode
from orbit.spec.schema import FileSpec, Spec

_TEST_NAME = re.compile(r"(test_.*|.*_test|conftest)\.py|.*\.(test|spec)\.[cm]?[jt]sx?|.*_test\.go")
_LIKELY_NAME = re.compile(r"tests?\.(py|rs)|(tests?|test[-_].*|.*[-_](test|spec))\.[cm]?[jt]sx?")
"""A library may have a module of such a name too."""
_TEST_FOLDER = re.compile(r"(^|/)(test|__tests__|([^/]*[-_])?test(s|[-_]?cases))/")
_RUN_BY_FOLDER = re.compile(r"\.([cm]?[jt]sx?|rs)$")
"""The runners of these languages take a file in a test folder for a test, whatever its name."""
_HELPER = re.compile(r"/(helpers?|utils?|setup|common|support|fixtures?|_*mocks?_*)[/.]")
_TEST_CODE = re.compile(r"assert|expect|TestCase|pytest|\b(test|it)\(|\[test\]|def test\w*\((self)?\)")
_SCRIPT = re.compile(r"\.(py|[cm]?[jt]sx?|sh|rb)$")
_RUNNER = re.compile(r"(.*/)?(pytest|unittest|--test|vitest|jest|mocha|ava|tape?|test)")
_INTERPRETER = re.compile(r"(.*/)?(python[\d.]*|node|tsx|bun|(ba)?sh|ruby)")
_PROGRAMS = {"__main__", "main", "cli", "app", "index", "server", "manage", "run", "build", "demo", "example"}


def is_test_name(path: str) -> bool:
    """Whether a test runner loads a file of this name by itself."""
    name = posixpath.basename(path)
    by_folder = _RUN_BY_FOLDER.search(name) and _TEST_FOLDER.search(path)
    by_name = _TEST_NAME.fullmatch(name) or _LIKELY_NAME.fullmatch(name)
    return bool(by_name or (by_folder and not _HELPER.search(path)))


def is_for_tests(path: str) -> bool:
    """Whether a file is a test, or is there for tests alone, as their helpers and data are."""
    return is_test_name(path) or bool(_TEST_FOLDER.search(path))


def is_for_tools(path: str) -> bool:
    """Whether a source file holds the settings of a test runner or of another tool."""
    return re.search(r"(^|/)(\.[^/]+|[^/]+\.(conf(ig)?|setup|workspace))\.[cm]?[jt]s$", path) is not None


def runs_tests(command: Sequence[str]) -> bool:
    """Whether a command starts a test runner."""
    return any(map(_RUNNER.fullmatch, command))


def planned_tests(spec: Spec, present: Mapping[str, bytes]) -> frozenset[str]:
    """The test files among a spec's `files`. `present` has the content of those that exist.

    A name such as `test_x.py` settles it. Otherwise a file is a test if its name is likely or the spec runs
    it as one, unless the spec also treats it as code: it is imported, is tested, or has code but no test.
    """
    patterns = spec.pytest_options.get("python_files", "").split()
    needed = {path for file in spec.files for path in file.depends_on}
    run = set(map(_file_of, spec.tests))
    for file in spec.files:
        named = [*map(_file_of, file.tests), *(x for words in file.check for x in _tests_named(words))]
        run.update(path for path in named if path != file.path)

    def is_test(file: FileSpec) -> bool:
        path, name = file.path, posixpath.basename(file.path)
        if _TEST_NAME.fullmatch(name) or any(fnmatch(name, pattern) for pattern in patterns):
            return True
        text = file.interface or decode(present.get(path, b""))
        if not (path in run or is_test_name(path)) or (text.strip() and not _TEST_CODE.search(text)):
            return False
        is_tested = any(_file_of(selector) != path for selector in file.tests)
        offers = any(not export.lower().startswith("test") for export in file.exports)
        return (path in run and is_for_tests(path)) or not (path in needed or is_tested or offers)

    return frozenset(file.path for file in spec.files if is_test(file))


def _file_of(selector: str) -> str:
    return posixpath.normpath(TestId(selector).source)


def _tests_named(command: Sequence[str]) -> Iterator[str]:
    """The files that a command gives to a test runner, or the one script that it runs."""
    runner = next((index for index, word in enumerate(command) if _RUNNER.fullmatch(word)), None)
    if runner is None:
        is_script = len(command) == 2 and _INTERPRETER.fullmatch(command[0])
        if is_script and PurePosixPath(command[1]).stem not in _PROGRAMS:
            yield _file_of(command[1])
    elif not {"--doctest-modules", "--findRelatedTests", "related"}.intersection(command):
        for option, word in zip(command[runner:], command[runner + 1 :], strict=False):
            if option in ("-c", "--config", "-r", "--require", "--import", "-p"):
                continue
            if _SCRIPT.search(_file_of(word)):
                yield _file_of(word)
            elif command[runner] in ("unittest", "test"):  # these take a module's dotted name
                yield f"{word.replace('.', '/')}.py"
