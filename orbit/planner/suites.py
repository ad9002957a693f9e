"""Finds the commands with which the user runs a project's tests, and the tests that no command runs."""

import json
import posixpath
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import Any

from orbit.core.text import decode, some
from orbit.languages.parsed import language_of
from orbit.languages.parsed.go import GO
from orbit.languages.parsed.javascript import JAVASCRIPT, TSX, TYPESCRIPT
from orbit.languages.parsed.rust import RUST
from orbit.languages.testfiles import is_for_tests, is_test_name, runs_tests
from orbit.planner.plan import Plan
from orbit.repo.materials import selector_path
from orbit.repo.pytest_settings import read_pytest_settings
from orbit.verify.base import content_of

Words = tuple[str, ...]
Files = Mapping[str, bytes | Path]

_NODE = JAVASCRIPT, TYPESCRIPT, TSX
_FOR_PYTEST = re.compile(rb"^(async )?def test|^(import|from) pytest\b|^class Test\w*(\(\))?:", re.MULTILINE)
_FOR_UNITTEST = re.compile(rb"^class .*Test\w*Case\b", re.MULTILINE)
_YAML_ITEM = re.compile(r"^\s*-\s*['\"]?([^'\"\s]+)", re.MULTILINE)
_GO_USE = re.compile(r"^\s*(?:use\s+)?(\.\S*)", re.MULTILINE)


def own_commands(base: Path, files: Files, changed: Collection[str]) -> list[Words]:
    """Return the test commands of an existing project that a change to these files can affect."""
    commands = list(_python(base, files, changed))
    for find, languages in ((_node, _NODE), (_go, (GO,)), (_cargo, (RUST,))):
        concerned = (x for x in changed if not x.endswith(".py") and language_of(x) in (None, *languages))
        for folder in sorted({posixpath.dirname(path) for path in concerned}):
            commands += find(folder, files)
    return list(dict.fromkeys(commands))


def _python(base: Path, files: Files, changed: Collection[str]) -> Iterator[Words]:
    inner = sorted(set(filter(None, (_configured_folder(base, path) for path in changed))) - {"."})
    yield from (("pytest", folder) for folder in inner)
    rest = [x for x in files if x.endswith(".py") and not any(x.startswith(f"{folder}/") for folder in inner)]
    # unittest and Django take any name that starts with "test".
    named = (path for path in rest if is_test_name(path) or posixpath.basename(path).startswith("test"))
    tests = {path: content_of(files[path]) for path in named}
    for_unittest = [path for path, text in tests.items() if _FOR_UNITTEST.search(text)]
    needs_pytest = any(_FOR_PYTEST.search(text) or path.endswith("_test.py") for path, text in tests.items())
    settings = read_pytest_settings(base)
    is_set_up = settings.written or any(posixpath.basename(path) == "conftest.py" for path in rest)
    managers = [path for path in rest if posixpath.basename(path) == "manage.py" and path.count("/") < 2]
    if tests and not is_set_up and managers and b"django" in content_of(files[managers[0]]):
        folder = posixpath.dirname(managers[0])
        yield "python", managers[0], "test", *([folder] if folder else [])
    elif for_unittest and not (is_set_up or needs_pytest):
        for top in sorted({_top_folder(path, files) for path in for_unittest}):
            yield "python", "-m", "unittest", "discover", *(["-s", top] if top else [])
    else:
        found = [path for path in tests if settings.collects(path)]
        if is_set_up or found:
            yield "pytest", *(f"--ignore={folder}" for folder in inner)
        others = [x for x in tests if x not in found and is_test_name(x) and b"def test" in tests[x]]
        if others and not settings.written:  # pytest runs a tests.py only when it is named
            yield "pytest", *others


def _configured_folder(base: Path, path: str) -> str | None:
    """Return the nearest folder above a file that has pytest settings."""
    folders = map(str, PurePosixPath(path).parents)
    return next((folder for folder in folders if read_pytest_settings(base / folder).written), None)


def _top_folder(path: str, files: Files) -> str:
    """Return the folder that a module is imported from. unittest searches only the packages in it."""
    folder = posixpath.dirname(path)
    while folder and f"{folder}/__init__.py" in files:
        folder = posixpath.dirname(folder)
    return folder


def _node(folder: str, files: Files) -> Iterator[Words]:
    """Yield `npm test` for the nearest package that has the script, and for the rest of its workspace."""
    tests = [path for path in files if is_test_name(path) and language_of(path) in _NODE]
    above = _above(folder, "package.json", files)
    packages = [package for package in above if _has_test_script(package, files)][:1]
    for root in above:
        if members := _members(root, _node_workspace(root, files), "package.json", files):
            scripted = {package for package in (root, *members) if _has_test_script(package, files)}
            # Each test belongs to the nearest of them, so a root that only calls the others is left out.
            owners = (
                next((x for x in map(str, PurePosixPath(y).parents) if x in scripted), "") for y in tests
            )
            packages += sorted(set(filter(None, owners)))
    yield from (("npm", "test", *_unless_top(package, "--prefix", package)) for package in packages)
    if not packages and any(b"node:test" in content_of(files[x]) for x in tests if x.endswith("js")):
        yield "node", "--test"


def _has_test_script(package: str, files: Files) -> bool:
    script = _field(_manifest(package, "package.json", files), "scripts", "test")
    return bool(script) and "no test specified" not in str(script)


def _node_workspace(root: str, files: Files) -> list[str]:
    listed = _field(_manifest(root, "package.json", files), "workspaces")
    listed = _field(listed, "packages") or listed
    for_pnpm = _YAML_ITEM.findall(_text(root, "pnpm-workspace.yaml", files))
    return [*map(str, listed if isinstance(listed, list) else ()), *for_pnpm]


def _go(folder: str, files: Files) -> Iterator[Words]:
    """Yield `go test` for the nearest module, and for those that a go.work uses with it."""
    modules = _above(folder, "go.mod", files)[:1]
    for root in _above(folder, "go.work", files)[:1]:
        modules += _members(root, _GO_USE.findall(_text(root, "go.work", files)), "go.mod", files)
    yield from (("go", *_unless_top(module, "-C", module), "test", "./...") for module in modules)


def _cargo(folder: str, files: Files) -> Iterator[Words]:
    """Yield `cargo test` for the nearest crate, or for the whole workspace that holds it."""
    crates = _above(folder, "Cargo.toml", files)
    if not crates:
        return
    crate, flags = crates[0], []
    for root in crates:
        if (workspace := _field(_manifest(root, "Cargo.toml", files), "workspace")) is not None:
            excluded = (PurePosixPath(root, str(x)) for x in _field(workspace, "exclude") or ())
            if not any(map(PurePosixPath(crate).is_relative_to, excluded)):
                crate, flags = root, ["--workspace"]
            break
    manifest = _unless_top(crate, "--manifest-path", f"{crate}/Cargo.toml")
    yield "cargo", "test", "--no-fail-fast", *flags, *manifest


def _above(folder: str, name: str, files: Files) -> list[str]:
    """Return those of a folder and the ones above it that have a file of this name, nearest first."""
    return [str(x) for x in PurePosixPath(folder, name).parents if str(x / name) in files]


def _members(root: str, patterns: Sequence[str], name: str, files: Files) -> list[str]:
    """Return the folders with a file of this name that a workspace lists. `!` before a pattern excludes."""

    def is_listed(folder: str, pattern: str) -> bool:
        whole = posixpath.normpath(posixpath.join(root, pattern))
        return fnmatch(folder, whole) and ("**" in whole or whole.count("/") == folder.count("/"))

    folders = sorted(posixpath.dirname(path) or "." for path in files if posixpath.basename(path) == name)
    kept = (
        x for x in folders if not any(is_listed(x, each[1:]) for each in patterns if each.startswith("!"))
    )
    return [folder for folder in kept if any(is_listed(folder, pattern) for pattern in patterns)]


def _unless_top(folder: str, *words: str) -> Words:
    return () if folder == "." else words


def _text(folder: str, name: str, files: Files) -> str:
    return decode(content_of(files.get(str(PurePosixPath(folder, name)), b"")))


def _manifest(folder: str, name: str, files: Files) -> object:
    try:
        return (json.loads if name.endswith(".json") else tomllib.loads)(_text(folder, name, files))
    except ValueError:
        return None


def _field(table: Any, *keys: str) -> Any:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def unlisted_tests(plan: Plan) -> str:
    """Return a note that names them, if there are any. Those of a `base` run with the project's suite."""
    spec, home = plan.spec, plan.source.parent.resolve()
    selectors = [*spec.tests, *spec.holdout_tests, *(x for file in spec.files for x in file.tests)]
    commands = [words for file in spec.files for words in file.check]
    named = {posixpath.normpath(selector_path(word)) for words in (selectors, *commands) for word in words}
    discovers = any(map(runs_tests, commands))

    def is_run(path: str) -> bool:
        if path in plan.tasks or (plan.base and (home / path).is_relative_to(plan.base)):
            return True
        places = {path, *map(str, PurePosixPath(path).parents)}
        return (path in plan.given or path in plan.holdout) and (discovers or not named.isdisjoint(places))

    known = (path for path in (*plan.given, *plan.holdout, *plan.tasks) if path in named)
    folders = {posixpath.dirname(path) for path in known if is_for_tests(path) or path in selectors}
    unlisted = sorted({path for folder in folders for path in _tests_in(home, folder) if not is_run(path)})
    if not unlisted:
        return ""
    return f'Not run, as the spec does not list them: {some(unlisted, 8)}. Add them to "tests" or a "check".'


def _tests_in(home: Path, folder: str) -> list[str]:
    pattern = "**/*" if is_for_tests(f"{folder}/") else "*"
    paths = (file.relative_to(home).as_posix() for file in (home / folder).glob(pattern) if file.is_file())
    return [path for path in paths if is_test_name(path) and not path.endswith("conftest.py")]
