"""The interpreter and packages that tests run with: the build's own, or one that the user has."""

import hashlib
import importlib.metadata
import os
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
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from orbit.errors import Unavailable, UsageError
from orbit.events import Emit, Notice
from orbit.verify.installed import Survey, closure, survey

_PYTEST = "pytest>=8.0"
_SURVEY = "survey.json"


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


def prepare(
    requirements: Sequence[str], test_requirements: Sequence[str], python: Path | None, emit: Emit
) -> Environment:
    for_code = [_parse(text) for text in requirements]
    for_tests = [_parse(text) for text in (*test_requirements, _PYTEST)]
    if python is not None:
        python = Path(shutil.which(python) or python).absolute()
        found = survey(python)
        found.require([*for_tests, *for_code], python)
    elif requirements or test_requirements:
        wanted = sorted({str(each) for each in (*for_code, *for_tests)})
        named = ", ".join([*requirements, *test_requirements])
        python, found = _cached(wanted, lambda python: _install(python, wanted, named, emit))
    else:
        lent = _own_pytest()
        python, found = _cached(
            [f"{name} {path}" for name, path in lent.items()], lambda new: _link(new, lent)
        )
    code, tests = found.needed_by(for_code), found.needed_by(for_tests)
    versions = sorted(f"{each.name}=={each.version}" for each in found.distributions)
    return Environment(
        python=python,
        packages=frozenset(name for each in code for name in each.imports),
        test_packages=frozenset(name for each in tests for name in each.imports),
        fingerprint=_digest([found.version, *versions]),
        readable=(python, *found.readable()),
        plugins=tuple(sorted({plugin for each in (*code, *tests) for plugin in each.plugins.items()})),
    )


def _parse(text: str) -> Requirement:
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        requirement = None
    if requirement is None or requirement.url or requirement.name.endswith((".whl", ".zip", ".tar.gz")):
        raise UsageError(
            f"The requirement {text!r} is not a package's name with an optional version, such as "
            "'httpx>=0.28'. For a URL or a path, install it yourself and pass that interpreter as --python."
        )
    requirement.name = canonicalize_name(requirement.name)
    return requirement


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


def _install(python: Path, wanted: Sequence[str], named: str, emit: Emit) -> None:
    emit(Notice(f"Installing {named} into the build's own environment."))
    pip = [sys.executable, "-m", "pip", "--python", str(python), "--disable-pip-version-check", "--no-input"]
    # Wheels alone, since building a source archive would run its code outside the sandbox.
    command = [*pip, "install", "--quiet", "--only-binary=:all:", "--", *wanted]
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
    base = str(python.parent.parent)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": base, "platbase": base}))
    for name, source in lent.items():
        if os.name != "nt":
            (packages / name).symlink_to(source)
        elif source.is_dir():
            shutil.copytree(source, packages / name)
        else:
            shutil.copy(source, packages / name)
