"""The virtual environments that ORBIT makes, which are kept by content."""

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
from pathlib import Path

import platformdirs
from filelock import FileLock
from packaging.requirements import Requirement
from packaging.version import Version

from orbit.errors import Unavailable
from orbit.events import Emit, Notice
from orbit.text import some
from orbit.verify.installed import Survey, closure, survey

PYTEST = "pytest>=8.0"
_SURVEY = "survey.json"


def own(requirements: Sequence[Requirement], emit: Emit) -> tuple[Path, Survey]:
    """An environment of the build's own. Whichever pytest a project pins, the runner needs a recent one."""
    ours = Version(importlib.metadata.version("pytest"))
    others = [each for each in requirements if each.name != "pytest"]
    if not others and all(ours in each.specifier or not _is_recent(each) for each in requirements):
        lent = _own_pytest()
        return _cached([f"{name} {path}" for name, path in lent.items()], lambda new: _link(new, lent))
    is_old = not all(_is_recent(each) for each in requirements if each.name == "pytest")
    kept = [each for each in requirements if not (is_old and each.name in ("pytest", "pluggy", "iniconfig"))]
    wanted = sorted({*map(str, kept), PYTEST})
    named = some(dict.fromkeys(map(str, kept)), 8)
    return _cached(wanted, lambda python: _install(python, wanted, named, emit))


def _is_recent(pytest: Requirement) -> bool:
    named = (each.version.removesuffix(".*") for each in pytest.specifier)
    recent = [text for text in ("8.0", "99", *named) if Version(text).major >= 8]
    return any(pytest.specifier.filter(recent))


def lend_pytest(found: Survey, python: Path, emit: Emit) -> tuple[Path, Survey]:
    """pytest is pure Python, so it can stay in another folder, and the user's environment as it is."""
    if found.version.split(".")[:2] == platform.python_version().split(".")[:2]:
        lender, theirs = own([], emit)
    else:  # ORBIT's own may be too new for it
        content = [PYTEST, found.version]
        lender, theirs = _cached(content, lambda new: _install(python, [PYTEST], "pytest", emit, _site(new)))
    merged = {
        "libraries": (*found.libraries, _site(lender)),
        "distributions": (*found.distributions, *theirs.distributions),
    }
    return _site(lender), found.model_copy(update=merged)


def _site(python: Path) -> Path:
    base = str(python.parent.parent)
    return Path(sysconfig.get_path("purelib", "venv", {"base": base, "platbase": base}))


def digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]


def _cached(content: Sequence[str], fill: Callable[[Path], None]) -> tuple[Path, Survey]:
    """The virtual environment with this content. Its survey is written last, and marks it as whole."""
    cache = Path(os.environ.get("ORBIT_CACHE_DIR") or platformdirs.user_cache_dir("orbit")).absolute()
    folder = cache / "environments" / digest([sys.version, sys.base_prefix, str(cache), *content])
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
