"""Makes the virtual environments that ORBIT keeps in its cache, by content."""

import contextlib
import importlib.metadata
import platform
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from orbit.core.events import Notice
from orbit.core.text import some
from orbit.environment import interpreters
from orbit.environment.installer import Installer, ProgramFailed
from orbit.environment.interpreters import Distribution, Installation, closure, inspect

PYTEST = Requirement("pytest>=8.0")


@dataclass(frozen=True)
class AsDeclared:
    """Permission to install as the project says: with its indexes and URLs, and building from source."""

    folder: Path | None
    options: tuple[str, ...]
    content: str
    """A hash of the files that say so."""


def by_name(text: str) -> Requirement | None:
    """Parse a name with an optional version. Return None for anything else, such as a URL or a path."""
    with contextlib.suppress(InvalidRequirement):
        requirement = Requirement(text)
        if not (
            requirement.url or re.search(r"(?i)\.(whl|zip|tar|t[gbxl]z|gz|bz2|xz|zst)$", requirement.name)
        ):
            requirement.name = canonicalize_name(requirement.name)
            return requirement
    return None


def make(
    python: Path,
    wanted: Sequence[str],
    installer: Installer,
    *,
    project: Distribution | None = None,
    pins: Sequence[str] = (),
    allowed: AsDeclared | None = None,
) -> Path:
    """Return the interpreter of an environment with these packages and the project's metadata."""

    def fill(folder: Path) -> None:
        installer.uv("venv", "--no-project", "--no-config", "--allow-existing", "--python", python, folder)
        [site] = folder.glob("lib/*/site-packages")
        if python == interpreters.own() and not (allowed or pins) and _is_own_pytest(wanted):
            _link(site, _own_pytest())
        elif wanted:
            _install(folder, wanted, project, pins, allowed, installer)
            # The sandbox cannot keep bytecode. uv would compile it in a Python that loads the .pth files.
            with contextlib.suppress(ProgramFailed):  # some packages ship files that are not meant to compile
                installer.run([python, "-I", "-S", "-m", "compileall", "-qq", "-j0", site])
        if project and project.name not in inspect(folder / "bin/python").distributions:
            _add_project(project, site, folder / "bin", folder / "bin/python")

    ours = _own_pytest() if _is_own_pytest(wanted) else []
    content = (python, python.stat().st_mtime, wanted, project, pins, allowed, ours)
    return installer.cached("environments", repr(content), fill) / "bin/python"


def lend(to: Installation, project: Distribution | None, installer: Installer) -> Path:
    """Return a folder with what an environment lacks or cannot reach: pytest, the project, loose modules."""
    files: list[Path] = []
    if to.lacks(PYTEST):
        outdated = {"pytest", "pluggy"}
        has = to.distributions.keys() - outdated
        if Version(to.version) >= Version("3.11"):  # as ORBIT is, and pytest is pure Python
            files = _own_pytest(leave_out=has)
        else:
            lender = apart([str(PYTEST)], to.version, installer)
            files = _files(importlib.metadata.distributions(path=[str(lender)]), has)

    def fill(folder: Path) -> None:
        _link(folder, {file.name: file for file in (*reversed(to.loose), *files)}.values())
        if project:
            _add_project(project, folder, folder / "bin", to.python)

    return installer.cached("environments", repr((to.python, to.loose, files, project)), fill)


def apart(wanted: Sequence[str], version: str, installer: Installer) -> Path:
    """Return a folder with these packages, for a Python of this version whose environment stays as it is."""

    def install(folder: Path) -> None:
        installer.emit(Notice(f"Installing {some(wanted)} for Python {version} into ORBIT's cache."))
        target = ("--target", folder, "--python", interpreters.own(), "--python-version", version)
        installer.uv("pip", "install", "--only-binary=:all:", "--compile-bytecode", *target, *wanted)

    return installer.cached("environments", f"{' '.join(wanted)} for {version}", install)


def _install(
    folder: Path,
    wanted: Sequence[str],
    project: Distribution | None,
    pins: Sequence[str],
    allowed: AsDeclared | None,
    installer: Installer,
) -> None:
    """Install packages. uv starts the environment's Python only before that, while it has none to load."""
    installer.emit(Notice(f"Installing {some(wanted, 8)} into the build's own environment."))
    (pinned := folder / "pins.txt").write_text("\n".join(pins), "utf-8")
    (excluded := folder / "excluded.txt").write_text(project.name if project else "", "utf-8")  # its release
    command: list[str | Path] = ["pip", "install", "--python", folder / "bin/python", "--no-compile-bytecode"]
    command += ["--link-mode=hardlink", "--excludes", excluded.as_uri()]  # uv splits these paths at spaces
    command += allowed.options if allowed else ["--only-binary=:all:"]
    cwd = allowed.folder if allowed else None
    if pins:
        try:
            installer.uv(*command, "--constraints", pinned.as_uri(), "--", *wanted, cwd=cwd)
            return
        except ProgramFailed as error:
            if "No solution" not in str(error):
                raise
            installer.emit(Notice(f"The lock file's versions are not used:\n{error}", warning=True))
    installer.uv(*command, "--", *wanted, cwd=cwd)


def _add_project(project: Distribution, site: Path, scripts: Path, python: Path) -> None:
    """Install all of the project but its code, which comes from the workspace."""
    info = site / f"{re.sub(r'[^a-z0-9]+', '_', project.name)}-0.dist-info"
    info.mkdir(exist_ok=True)
    fields = [
        f"Name: {project.name}",
        f"Version: {project.version}",
        *(f"Requires-Dist: {each}" for each in project.requires),
    ]
    (info / "METADATA").write_text("\n".join(["Metadata-Version: 2.1", *fields, ""]), "utf-8")
    lines = (f"[{group}]\n{name} = {target}\n" for group, name, target in project.entry_points)
    (info / "entry_points.txt").write_text("".join(lines), "utf-8")
    scripts.mkdir(exist_ok=True)
    for group, name, target in project.entry_points:
        if group in ("console_scripts", "gui_scripts") and re.fullmatch(r"\w[\w.+-]*", name):
            with contextlib.suppress(FileExistsError), (scripts / name).open("x", encoding="utf-8") as file:
                # The second line is a command to sh and a string to Python. A #! line cannot hold every path.
                file.write(
                    f"#!/bin/sh\n'''exec' {shlex.quote(str(python))} \"$0\" \"$@\"\n' '''\n"
                    "import sys\nfrom importlib.metadata import EntryPoint\n"
                    f"if __name__ == '__main__':\n    sys.exit(EntryPoint('', {target!r}, '').load()())\n"
                )
                (scripts / name).chmod(0o755)


def _is_own_pytest(wanted: Sequence[str]) -> bool:
    """Return whether ORBIT's own pytest is all that is asked for, so that no network is needed."""
    ours = importlib.metadata.version("pytest")
    return bool(wanted) and all(
        each.name == "pytest" and ours in each.specifier for each in map(Requirement, wanted)
    )


def _own_pytest(leave_out: Iterable[str] = ()) -> list[Path]:
    needed = closure(
        [PYTEST], lambda name: importlib.metadata.requires(name) or (), platform.python_version()
    )
    return _files(map(importlib.metadata.distribution, {each.name for each in needed}), leave_out)


def _files(found: Iterable[importlib.metadata.Distribution], leave_out: Iterable[str]) -> list[Path]:
    """Return what these distributions have in `site-packages`."""
    kept = (each for each in found if canonicalize_name(each.name) not in leave_out)
    tops = {
        (each, name) for each in kept for name in re.findall(r"(?m)^\w[^/,]*", each.read_text("RECORD") or "")
    }
    return sorted(
        {Path(str(each.locate_file(name))) for each, name in tops if name not in ("bin", "__pycache__")}
    )


def _link(site: Path, files: Iterable[Path]) -> None:
    for file in files:
        (site / file.name).symlink_to(file)
