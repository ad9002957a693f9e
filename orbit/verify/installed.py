"""What an interpreter has installed, and which of it a list of requirements brings in."""

import contextlib
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion
from pydantic import BaseModel, ValidationError

from orbit.errors import Unavailable

_SCRIPT = Path(__file__).parent / "runner" / "survey.py"
# Not a whole prefix, which may be /usr, ~/.local or the project's own folder.
_IN_PREFIX = ("bin", "lib", "lib64", "pyvenv.cfg", "ssl", "share/zoneinfo")


class Distribution(BaseModel, frozen=True):
    name: str
    version: str
    requires: tuple[str, ...]
    imports: tuple[str, ...]
    plugins: dict[str, str]


class Survey(BaseModel, frozen=True):
    version: str
    prefixes: tuple[Path, ...]
    libraries: tuple[Path, ...]
    distributions: tuple[Distribution, ...]
    editable: tuple[Path, ...] = ()
    """The folders that editable installs import from."""

    def needed_by(self, requirements: Iterable[Requirement]) -> list[Distribution]:
        known = self._by_name()
        names = closure(
            requirements, lambda name: known[name].requires if name in known else (), self._markers()
        )
        return [known[name] for name in sorted(names) if name in known]

    def lacks(self, requirement: Requirement, python: Path) -> str:
        """Empty if the requirement is met."""
        if requirement.marker and not requirement.marker.evaluate(self._markers()):
            return ""
        found = self._by_name().get(canonicalize_name(requirement.name))
        if found is None:
            return f"{python} does not have {requirement.name}"
        return "" if _satisfies(found, requirement) else f"{python} has {found.name} {found.version}"

    def require(self, requirements: Iterable[Requirement], python: Path, other_fix: str) -> None:
        for requirement in requirements:
            if lack := self.lacks(requirement, python):
                raise Unavailable(
                    f"{lack}, and the build needs {requirement}. ORBIT installs nothing into your "
                    f"environment: run `{python} -m pip install '{requirement}'`, or {other_fix}."
                )

    def editable_inside(self, base: Path) -> Iterator[str]:
        base = base.resolve()
        folders = (folder.resolve() for folder in self.editable)
        return (folder.relative_to(base).as_posix() for folder in folders if folder.is_relative_to(base))

    def editable_outside(self, base: Path) -> Iterator[Path]:
        """The code of dependencies that are installed from their source, and not the folders around it."""
        names = {name for each in self.distributions for name in each.imports}
        for folder in self.editable:
            if not folder.resolve().is_relative_to(base.resolve()):
                found = (folder / f"{name}{suffix}" for name in sorted(names) for suffix in ("", ".py"))
                yield from (path for path in found if path.exists() and not base.is_relative_to(path))

    def readable(self) -> Iterator[Path]:
        yield from (prefix / name for prefix in self.prefixes for name in _IN_PREFIX)
        for library in filter(Path.is_dir, self.libraries):
            if library not in self.prefixes:
                yield library
                yield from filter(Path.is_symlink, library.iterdir())

    def _by_name(self) -> dict[str, Distribution]:
        """The first on `sys.path` wins, as it does for an import."""
        return {canonicalize_name(each.name): each for each in reversed(self.distributions)}

    def _markers(self) -> dict[str, str]:
        return {"python_full_version": self.version, "python_version": ".".join(self.version.split(".")[:2])}


def survey(python: Path) -> Survey:
    fix = "--python takes the path of a Python 3.9 or newer, such as .venv/bin/python."
    try:
        done = subprocess.run(
            [python, "-I", _SCRIPT], stdin=subprocess.DEVNULL, capture_output=True, timeout=120
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(f"{python} cannot be run: {error}. {fix}") from error
    try:
        found = Survey.model_validate_json(done.stdout.strip().rpartition(b"\n")[2])
    except ValidationError as error:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "no answer"
        raise Unavailable(f"{python} did not list its packages ({said}). {fix}") from error
    if tuple(map(int, found.version.split(".")[:2])) < (3, 9):
        raise Unavailable(f"{python} is Python {found.version}. {fix}")
    return found


def closure(
    requirements: Iterable[Requirement], requires: Callable[[str], Sequence[str]], markers: Mapping[str, str]
) -> set[str]:
    """The names of the requirements that apply, and of all that they and their extras depend on."""
    seen: set[tuple[str, str]] = set()
    waiting = [(requirement, "") for requirement in requirements]
    while waiting:
        requirement, for_extra = waiting.pop()
        if requirement.marker and not requirement.marker.evaluate({**markers, "extra": for_extra}):
            continue
        name = canonicalize_name(requirement.name)
        for extra in ("", *requirement.extras):
            if (name, extra) not in seen:
                seen.add((name, extra))
                for text in requires(name):
                    with contextlib.suppress(InvalidRequirement):  # old packages have some
                        waiting.append((Requirement(text), extra))
    return {name for name, _ in seen}


def _satisfies(distribution: Distribution, requirement: Requirement) -> bool:
    try:
        return requirement.specifier.contains(distribution.version, prereleases=True)
    except InvalidVersion:
        return not requirement.specifier
