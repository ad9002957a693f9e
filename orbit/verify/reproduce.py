"""A shell command that shows a failure again, without ORBIT and outside its sandbox."""

import shlex
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from orbit.core.testid import TestId
from orbit.environment.selection import Environment
from orbit.sandbox.runner.layout import pytest_path
from orbit.sandbox.workspace import Project
from orbit.verify import jobs, launch
from orbit.verify.base import Check, CommandCheck, ModuleCheck, PytestCheck, SuiteCheck

_MOST_IDS = 5

Words = Sequence[str]

_LAY_OUT = """
import os, shutil, sys
if sys.argv[1:]:
    files[sys.argv[2]] = sys.argv[1]
for path, source in {**files, **linked}.items():
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    if path in linked:
        os.symlink(source, path)
    elif isinstance(source, bytes):
        with open(path, "wb") as file:
            file.write(source)
    elif os.path.exists(source):
        shutil.copy(source, path)
for path in executable:
    os.chmod(path, 0o755)
"""


def lay_out_script(project: Project) -> bytes:
    """Return a Python script that makes the project in the current folder. It only names the given files.

    Its optional arguments are a file, and the path at which to use it.
    """
    files = {path: at if isinstance(at, bytes) else str(at.absolute()) for path, at in project.files.items()}
    linked = {path: str(at.absolute()) for path, at in project.linked.items()}
    tables = f"files = {files!a}\nlinked = {linked!a}\nexecutable = {sorted(project.executable)!a}"
    return (tables + _LAY_OUT).encode()


def command(
    environment: Environment,
    project: Project,
    checks: Sequence[Check],
    failing: Collection[str],
    lay_out: Words,
) -> str:
    """Return a command for a POSIX shell. It works in a temporary folder, which `lay_out` fills.

    `failing` has ids of results of these checks. The command ends at the first step that fails, and is empty
    if no id belongs to a check.
    """
    python = str(environment.python)
    pytest = [python, "-m", "pytest", "--rootdir=.", "--confcutdir=."]
    in_python = [
        *_modules(checks, failing, project, python, pytest),
        *_tests(checks, failing, project, pytest),
    ]
    commands = _commands(checks, failing)
    suites: list[Words] = [check.words for check in checks if failing and isinstance(check, SuiteCheck)]
    # Only the project's own command is sure to set Django up.
    if suites and not commands and (not in_python or jobs.django_settings(project)):
        in_python, commands = [], suites
    commands = [launch.runnable(words, environment.python) for words in commands]
    if not (in_python or commands):
        return ""
    steps = ['copy="$(mktemp -d)"', """trap 'rm -rf "$copy"' EXIT""", 'cd "$copy"', shlex.join(lay_out)]
    if in_python or any(words[0].startswith("python") for words in commands):
        roots = list[str | Path](dict.fromkeys((*project.roots, *environment.roots)))
        roots += [environment.lent] if environment.lent else []
        steps.append(f"export PYTHONHASHSEED=0 PYTHONPATH={_search_path(roots)}")
    if options := jobs.overrides(project):
        steps.append(f"export PYTEST_ADDOPTS={shlex.quote(shlex.join(options))}")
    if commands:
        first = [environment.python.parent] if any(path.endswith(".py") for path in project.files) else []
        first += [Path("node_modules/.bin")] if "node_modules" in project.linked else []
        steps += [f'export PATH={_search_path(first)}:"$PATH"'] if first else []
    return f"({' && '.join([*steps, *map(shlex.join, [*in_python, *commands])])})"


def _search_path(folders: Sequence[str | Path]) -> str:
    """Return the folders as one word of the shell. A relative one is in the copy."""
    return ":".join('"$copy"/' * (not Path(each).is_absolute()) + shlex.quote(str(each)) for each in folders)


def _modules(
    checks: Sequence[Check], failing: Collection[str], project: Project, python: str, pytest: Words
) -> Iterator[Words]:
    for check in checks:
        if not isinstance(check, ModuleCheck):
            continue
        names = [each.name for each in check.doctests if TestId.of_doctest(check.path, each.name) in failing]
        if TestId.of_import(check.path) in failing:
            by_path = f"import runpy; runpy.run_path({check.path!r})"
            yield [python, "-c", f"import {check.module}" if check.module else by_path]
        elif names:
            flags = project.pytest_options.get("doctest_optionflags", "ELLIPSIS")
            options = ["-o", f"doctest_optionflags={flags}", "-o", "consider_namespace_packages=true"]
            is_plain = all(name.replace(".", "_").isidentifier() for name in names)
            chosen = ["-k", " or ".join(f".{name}" for name in names)] if is_plain else []
            yield [*pytest, "--doctest-modules", *options, *chosen, _argument(check.path)]


def _tests(
    checks: Sequence[Check], failing: Collection[str], project: Project, pytest: Words
) -> Iterator[Words]:
    modules = {
        test.id
        for each in checks
        if isinstance(each, ModuleCheck)
        for test in jobs.module_tests(each, project)
    }
    ids = frozenset(failing) - modules
    narrowed = (PytestCheck(check.selector, ids) for check in checks if isinstance(check, PytestCheck))
    commands = tuple(shlex.join(check.words) for check in checks if isinstance(check, CommandCheck))
    found = (name for check in narrowed for name in jobs.selection(check) if not name.startswith(commands))
    if chosen := list(dict.fromkeys(found))[:_MOST_IDS]:
        left_out = [each for each in project.deselect if any(each.startswith(name) for name in chosen)]
        yield [*pytest, *(f"--deselect={name}" for name in left_out), *map(_argument, chosen)]


def _argument(name: str) -> str:
    path, separator, rest = name.partition("::")
    usable = path + separator + rest if pytest_path(path) == path else pytest_path(path)
    return f"./{usable}" if usable.startswith(("-", "@")) else usable


def _commands(checks: Sequence[Check], failing: Collection[str]) -> list[Words]:
    """The first command that failed, after those of its file that it may build on."""
    commands = [check for check in checks if isinstance(check, CommandCheck)]
    for index, check in enumerate(commands):
        text = shlex.join(check.words)
        if any(name == text or name.startswith(f"{text}::") for name in failing):
            return [each.words for each in commands[: index + 1] if each.path == check.path]
    return []
