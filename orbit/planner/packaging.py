"""The `pyproject.toml` of a new project, with which it installs and runs its tests without ORBIT."""

import glob
import re
import shlex
import sys
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from itertools import groupby
from pathlib import PurePosixPath

import tomli_w
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from orbit.core.errors import refusal
from orbit.core.testid import TestId
from orbit.languages.testfiles import is_test_name
from orbit.planner.plan import Plan
from orbit.sandbox.runner.layout import covers
from orbit.verify.base import InstallCheck, ModuleCheck

README = "README.md"

_OWN_PACKAGING = {"pyproject.toml", "setup.py"}
_NOT_INSTALLED = ("test", "tests", "__init__.py", "__main__.py")
_NOT_INSTALLED_IF_GIVEN = ("docs", "examples", "scripts")


def pyproject_for(plan: Plan) -> bytes | None:
    """None for a change to existing code, a project with no Python of its own, or one that has packaging."""
    paths = {*plan.tasks, *plan.given, *plan.holdout}
    has_code = any(path.endswith(".py") and not task.is_test for path, task in plan.tasks.items())
    if plan.spec.base is not None or not has_code or paths & _OWN_PACKAGING:
        return None
    spec, installed = plan.spec, _installed(plan)
    for_tests = list(spec.test_requirements)
    if "pytest" not in _names([*spec.requirements, *for_tests]):
        for_tests.insert(0, "pytest>=8.1")
    wheel: dict[str, object] = {"only-include": installed} if installed else {"bypass-selection": True}
    if "src" in plan.roots:
        wheel["sources"] = ["src"]
    document = {
        "build-system": {"requires": ["hatchling"], "build-backend": "hatchling.build"},
        "project": {
            "name": _name(spec.name, installed, taken=_names([*spec.requirements, *for_tests])),
            "version": "0.1.0",
            "description": " ".join(spec.description.split()),
            **({"readme": README} if README in paths or readme_for(plan) else {}),
            "requires-python": f">={sys.version_info.major}.{sys.version_info.minor}",  # as it is tested
            "dependencies": list(spec.requirements),
            "optional-dependencies": {"test": for_tests},
            **({"scripts": spec.scripts} if spec.scripts else {}),
        },
        "tool": {
            "hatch": {
                "build": {
                    # The output is often in a folder that the repository around it ignores.
                    "ignore-vcs": True,
                    "targets": {"wheel": wheel, "sdist": {"exclude": ["/.orbit"]}},
                }
            },
            "pytest": {"ini_options": _pytest_options(plan)},
        },
    }
    return tomli_w.dumps(document).encode()


def install_checks(plan: Plan) -> list[InstallCheck]:
    """Return the check of a program that ORBIT packages. Raises `UsageError` for a command with no module."""
    spec = plan.spec
    if spec.suite is not None or not (spec.scripts or spec.criteria) or not pyproject_for(plan):
        return []
    tops = _installed(plan)
    modules = {path: name for path, name in plan.modules.items() if any(covers(top, path) for top in tops)}
    targets = {name: target.partition(":")[0] for name, target in spec.scripts.items()}
    if strays := [name for name, module in targets.items() if module not in modules.values()]:
        raise refusal(
            plan.source, [f'scripts: "{x}" runs {targets[x]}, which is no installed module.' for x in strays]
        )
    checks = (check for task in plan.tasks.values() for check in task.checks)
    imported = (x.module for x in checks if isinstance(x, ModuleCheck) and x.path in modules)
    return [InstallCheck(modules=tuple(imported), scripts=tuple(spec.scripts))]


def readme_for(plan: Plan) -> bytes | None:
    """Return a short README for a new project that has requirements, unless it has its own."""
    spec = plan.spec
    if spec.base is not None or not spec.criteria or README in {*plan.tasks, *plan.given}:
        return None
    commands = "".join(f"{name} --help\n" for name in spec.scripts)
    sections = (
        f"## {title or 'What it does'}\n\n"
        + "\n".join(f"- {textwrap.indent(x.text, '  ').strip()}" for x in group)
        for title, group in groupby(spec.criteria, lambda each: each.section)
    )
    install = f"```sh\npip install .\n{commands}```\n\nTo run its tests: `pip install '.[test]' && pytest`."
    return "\n\n".join([f"# {spec.name}", spec.description.strip(), install, *sections]).encode() + b"\n"


def _names(requirements: Iterable[str]) -> set[str]:
    return {canonicalize_name(Requirement(text).name) for text in requirements}


def _name(name: str, installed: list[str], taken: set[str]) -> str:
    """A name with no Latin letter gives way to the first package's. No project can require its own name."""
    candidates = (name, *(PurePosixPath(path).stem for path in installed), "project")
    plain = (unicodedata.normalize("NFKD", each).encode("ascii", "ignore").decode() for each in candidates)
    chosen = next(filter(None, ("-".join(re.findall("[a-z0-9]+", each.lower())) for each in plain)))
    return f"{chosen}-project" if chosen in taken else chosen


def _installed(plan: Plan) -> list[str]:
    """The top-level modules and packages. A package goes with all that is in it, so also with its data."""
    depth = 2 if "src" in plan.roots else 1
    tests, found = [PurePosixPath(path) for path in _test_paths(plan)], set()
    for path in plan.modules:
        top = PurePosixPath(*PurePosixPath(path).parts[:depth])
        left_out = _NOT_INSTALLED + (() if path in plan.tasks else _NOT_INSTALLED_IF_GIVEN)
        beside_tests = path not in plan.tasks and any(test.is_relative_to(top) for test in tests)
        is_test = plan.tasks[path].is_test if path in plan.tasks else is_test_name(path)
        if top.is_relative_to(plan.roots[0]) and not (
            beside_tests or (is_test and str(top) == path) or any(fnmatch(top.name, p) for p in left_out)
        ):
            found.add(str(top))
    return sorted(found)


def _test_paths(plan: Plan) -> list[str]:
    spec = plan.spec
    selectors = [
        *(selector for file in spec.files for selector in file.tests),
        *spec.tests,
        *spec.holdout_tests,
    ]
    return list(dict.fromkeys(TestId(selector).source for selector in selectors))


def _pytest_options(plan: Plan) -> dict[str, object]:
    spec = plan.spec
    tests, checks = _test_paths(plan), [check for task in plan.tasks.values() for check in task.checks]
    documented = [check.path for check in checks if isinstance(check, ModuleCheck) and check.doctests]
    options: dict[str, object] = dict(spec.pytest_options)
    paths = [*plan.roots, *shlex.split(spec.pytest_options.get("pythonpath", ""))]
    if any(_lacks_init(plan, path) for path in documented):
        # pytest would import such a file under its bare name. With this option it no longer puts the
        # tests' folders on the path, and they may hold helpers.
        options["consider_namespace_packages"] = True
        folders = (str(PurePosixPath(p).parent) if p.endswith(".py") else p for p in tests)
        paths += (folder for folder in folders if f"{folder}/__init__.py" not in plan.modules)
    flags = [*shlex.split(spec.pytest_options.get("addopts", "")), *_deselections(plan)]
    lists = {
        "pythonpath": list(dict.fromkeys(paths)),
        "testpaths": [glob.escape(path) for path in _outermost([*tests, *documented])],
        "addopts": ["--doctest-modules", *flags] if documented else flags,
    }
    return options | {key: value for key, value in lists.items() if value}


def _lacks_init(plan: Plan, path: str) -> bool:
    folders = (folder for folder in PurePosixPath(path).parents if str(folder) not in plan.roots)
    return any(f"{folder}/__init__.py" not in plan.modules for folder in folders)


def _outermost(paths: list[str]) -> list[str]:
    """Older releases of pytest run a file twice if its folder is named too."""
    named = set(paths)
    return [path for path in dict.fromkeys(paths) if named.isdisjoint(map(str, PurePosixPath(path).parents))]


def _deselections(plan: Plan) -> Iterator[str]:
    for selector in plan.spec.deselect:
        path, _, test = selector.partition("::")
        if not test:
            yield f"--ignore={path}"  # unlike --deselect, this also works if it cannot be collected
        elif test.startswith("doctest:"):
            module, name = plan.modules.get(path, PurePosixPath(path).stem), test.removeprefix("doctest:")
            yield f"--deselect={path}::{module if name == '<module>' else f'{module}.{name}'}"
        else:
            yield f"--deselect={selector}"
