"""The interpreter and packages that tests run with: the build's own, or one that the user has."""

import hashlib
import importlib.metadata
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import venv
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from orbit.errors import Unavailable, UsageError
from orbit.events import Emit, Notice
from orbit.text import some
from orbit.verify import declared
from orbit.verify.installed import Survey, closure, survey

_PYTEST = "pytest>=8.0"
_SURVEY = "survey.json"
_SHUFFLING = ("randomly",)
"""Plugins that would make two runs of the same code differ."""


@dataclass(frozen=True)
class Environment:
    python: Path
    packages: frozenset[str]
    """The top-level import names of the requirements and of what they depend on."""
    test_packages: frozenset[str]
    """The same for the test requirements and pytest."""
    fingerprint: str
    """Changes when the version of Python or of a package does."""
    readable: tuple[Path, ...] = ()
    """What the interpreter needs to read."""
    plugins: tuple[tuple[str, str], ...] = ()
    """The name and entry point of each pytest plugin among those packages."""
    roots: tuple[str, ...] = ()
    """The folders that an editable install of the project imports from, relative to the project."""
    own_plugins: tuple[str, ...] = ()
    """The project's own pytest plugins, which are imported from the workspace."""
    lent: Path | None = None
    """A folder with pytest, for an interpreter that has none."""


def prepare(
    requirements: Sequence[str],
    test_requirements: Sequence[str],
    python: Path | None,
    emit: Emit,
    base: Path | None = None,
) -> Environment:
    """`base` is the folder of an existing Python project."""
    for_code = [_parse(text) for text in requirements]
    for_tests = [_parse(text) for text in test_requirements]
    project = declared.read(base) if base else declared.Declared()
    pytest, lent = _parse(_PYTEST), None
    if python is not None:
        python = Path(shutil.which(python) or python).absolute()
        found = survey(python)
        found.require([*for_tests, pytest, *for_code], python, "leave out --python")
    elif base and (python := declared.own_python(base)):
        found = survey(python)
        found.require([*for_tests, *for_code], python, "pass --python with another interpreter")
        if found.lacks(pytest, python):
            lent, found = _lend_pytest(found, python, emit)
    else:
        if project.left_out:
            emit(Notice(f"Not installed, as ORBIT takes names only: {some(project.left_out)}.", warning=True))
        python, found = _own([*for_code, *project.for_code, *for_tests, *project.for_tests], emit)
        base = None
    code, tests = found.needed_by([*for_code, *project.for_code]), found.needed_by([*for_tests, pytest])
    # A project's own environment holds what its tests need, whether or not anything declares that.
    tests += found.distributions if base else found.needed_by(project.for_tests)
    if base and not project.for_code:
        code = [each for each in tests if each not in found.needed_by([pytest])]
    own = [each for each in found.distributions if canonicalize_name(each.name) == project.name]
    code, tests = ([each for each in group if each not in own] for group in (code, tests))
    plugins = {plugin for each in (*code, *tests) for plugin in each.plugins.items()}
    return Environment(
        python=python,
        packages=frozenset(name for each in code for name in each.imports),
        test_packages=frozenset(name for each in tests for name in each.imports),
        fingerprint=_digest([found.version, *sorted(f"{d.name}=={d.version}" for d in found.distributions)]),
        readable=(python, *found.readable(), *(found.editable_outside(base) if base else ())),
        plugins=tuple(sorted(plugin for plugin in plugins if plugin[0] not in _SHUFFLING)),
        roots=tuple(found.editable_inside(base)) if base else (),
        own_plugins=tuple(target.partition(":")[0] for each in own for target in each.plugins.values()),
        lent=lent,
    )


def _parse(text: str) -> Requirement:
    if (requirement := declared.parse(text)) is None:
        raise UsageError(
            f"The requirement {text!r} is not a package's name with an optional version, such as "
            "'httpx>=0.28'. For a URL or a path, install it yourself and pass that interpreter as --python."
        )
    return requirement


def _own(requirements: Sequence[Requirement], emit: Emit) -> tuple[Path, Survey]:
    """An environment of the build's own. Whichever pytest a project pins, the runner needs a recent one."""
    own = Version(importlib.metadata.version("pytest"))
    others = [each for each in requirements if each.name != "pytest"]
    if not others and all(own in each.specifier or not _is_recent(each) for each in requirements):
        lent = _own_pytest()
        return _cached([f"{name} {path}" for name, path in lent.items()], lambda new: _link(new, lent))
    kept = [each for each in requirements if each.name != "pytest" or _is_recent(each)]
    wanted = sorted({*map(str, kept), _PYTEST})
    named = some(dict.fromkeys(map(str, kept)), 8)
    return _cached(wanted, lambda python: _install(python, wanted, named, emit))


def _is_recent(pytest: Requirement) -> bool:
    named = (each.version.removesuffix(".*") for each in pytest.specifier)
    recent = [text for text in ("8.0", "99", *named) if Version(text).major >= 8]
    return any(pytest.specifier.filter(recent))


def _lend_pytest(found: Survey, python: Path, emit: Emit) -> tuple[Path, Survey]:
    """pytest is pure Python, so it can stay in another folder, and the user's environment as it is."""
    if found.version.split(".")[:2] == platform.python_version().split(".")[:2]:
        lender, theirs = _own([], emit)
    else:  # ORBIT's own may be too new for it
        content = [_PYTEST, found.version]
        lender, theirs = _cached(content, lambda new: _install(python, [_PYTEST], "pytest", emit, _site(new)))
    merged = {
        "libraries": (*found.libraries, _site(lender)),
        "distributions": (*found.distributions, *theirs.distributions),
    }
    return _site(lender), found.model_copy(update=merged)


def _site(python: Path) -> Path:
    base = str(python.parent.parent)
    return Path(sysconfig.get_path("purelib", "venv", {"base": base, "platbase": base}))


def _digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]


def _cached(content: Sequence[str], fill: Callable[[Path], None]) -> tuple[Path, Survey]:
    """The virtual environment with this content. Its survey is written last, and marks it as whole."""
    cache = Path(os.environ.get("ORBIT_CACHE_DIR") or platformdirs.user_cache_dir("orbit")).absolute()
    folder = cache / "environments" / _digest([sys.version, sys.base_prefix, str(cache), *content])
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not ((folder / _SURVEY).exists() and python.exists()):
                venv.create(folder, clear=True, symlinks=os.name != "nt")
                fill(python)
                draft = folder / f"{_SURVEY}.part"
                draft.write_text(survey(python).model_dump_json(), encoding="utf-8")
                draft.replace(folder / _SURVEY)
            return python, Survey.model_validate_json((folder / _SURVEY).read_bytes())
    except OSError as error:
        raise Unavailable(
            f"The tests' environment cannot be made in {folder.parent}: {error}. "
            "Set ORBIT_CACHE_DIR to a folder that you can write to."
        ) from error


def _install(python: Path, wanted: Sequence[str], named: str, emit: Emit, target: Path | None = None) -> None:
    emit(Notice(f"Installing {named} into the build's own environment."))
    pip = [sys.executable, "-m", "pip", "--python", str(python), "--disable-pip-version-check", "--no-input"]
    # Wheels alone, since building a source archive would run its code outside the sandbox.
    elsewhere = [f"--target={target}"] if target else []
    command = [*pip, "install", "--quiet", "--only-binary=:all:", *elsewhere, "--", *wanted]
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command, cwd=python.parent, env=variables, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        cause = "\n".join(line[:300] for line in done.stderr.strip().splitlines()[-6:])
        raise Unavailable(
            f"pip could not install {named} from wheels:\n{cause}\n"
            "Check the names, the versions and the network, or pass --python with a Python that has them."
        )


def _own_pytest() -> dict[str, Path]:
    """What makes up ORBIT's own pytest and its dependencies, by name in `site-packages`."""

    def requires(name: str) -> Sequence[str]:
        return importlib.metadata.requires(name) or ()

    lent = {}
    for name in sorted(closure([Requirement("pytest")], requires, {})):
        distribution = importlib.metadata.distribution(name)
        for top in sorted({file.parts[0] for file in distribution.files or ()} - {"..", "__pycache__"}):
            lent[top] = Path(str(distribution.locate_file(top)))
    if "pytest" not in lent:
        raise Unavailable(
            "ORBIT cannot find the files of its own pytest. Pass --python with one that has it."
        )
    return lent


def _link(python: Path, lent: Mapping[str, Path]) -> None:
    """Lend pytest alone, so that importing another of ORBIT's packages fails, as it would for a user."""
    packages = _site(python)
    for name, source in lent.items():
        if os.name != "nt":
            (packages / name).symlink_to(source)
        elif source.is_dir():
            shutil.copytree(source, packages / name)
        else:
            shutil.copy(source, packages / name)
