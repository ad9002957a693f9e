"""Finds or makes the interpreter and packages that tests run with."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from orbit.core.errors import Unavailable, UsageError
from orbit.core.events import Emit, Notice
from orbit.core.settings import SandboxSettings
from orbit.core.text import digest, some
from orbit.core.trust import Approve, Question, ask, is_trusted, refuse
from orbit.environment import declared, interpreters, venvs
from orbit.environment.declared import Declared
from orbit.environment.installer import Installer, ProgramFailed
from orbit.environment.interpreters import Distribution, Installation, inspect
from orbit.environment.venvs import PYTEST
from orbit.sandbox.probe import require_sandbox

_DEFAULT = SandboxSettings()

_OWN_VENV = "install the dependencies into the project's .venv, or pass --python with a Python that has them."
_AS_DECLARED = (
    "uv can install as the project says, from its indexes, URLs and folders. That runs the build code of "
    "packages outside the sandbox."
)
_INSTALLERS = ("hatchling", "installer")
_WITH_PYTEST = ("pytest", "pluggy", "iniconfig")


@dataclass(frozen=True)
class Environment:
    """The interpreter and packages that tests run with."""

    python: Path
    packages: frozenset[str]
    """The top-level import names of the requirements and of what they depend on."""
    test_packages: frozenset[str]
    """The same for the test requirements and pytest."""
    fingerprint: str
    """Changes when the version of Python or of a package does."""
    readable: tuple[Path, ...] = ()
    """What the interpreter needs to read."""
    roots: tuple[str, ...] = ()
    """The folders that an editable install of the project imports from, relative to the project."""
    lent: Path | None = None
    """A folder with what the user's environment lacks: pytest, the project's metadata and its `bin`."""
    generated: tuple[tuple[str, bytes], ...] = ()
    """The files that installing the project adds to it, such as `_version.py`, by path."""
    sandbox: str = ""
    """What confines the tests on this machine."""
    distributions: tuple[str, ...] = ()
    """The names of the requirements and of what they depend on."""
    installers: Path | None = None
    """A folder with the packages that build a wheel and install it."""


def interpreter_question(base: Path | None, python: Path | None) -> Question | None:
    """Return what `prepare` will ask about the project's own environment, so that it can be asked early."""
    folder = base and declared.project_folder(base.resolve())
    found = _of_project(folder, None) if folder and not python else None
    return _question(found, folder) if found else None


def prepare(
    requirements: Sequence[str],
    test_requirements: Sequence[str],
    python: Path | None,
    emit: Emit,
    base: Path | None = None,
    *,
    settings: SandboxSettings = _DEFAULT,
    approve: Approve = refuse,
    deadline: float | None = None,
) -> Environment:
    """Find or make the tests' environment. `base` is the folder of an existing Python project.

    `deadline` is the `time.monotonic()` at which an install is stopped.
    """
    sandbox = require_sandbox(settings, approve)
    for_code, for_tests = tuple(map(_parse, requirements)), tuple(map(_parse, test_requirements))
    installer, folder = Installer(settings, emit, deadline), base and declared.project_folder(base.resolve())
    found = _named(python, folder, installer) if python else _of_project(folder, emit) if folder else None
    project = _project(folder, found, installer) if folder else Declared()
    selector = _Selector(for_code, for_tests, folder, project, installer, approve)
    found = found or selector.activated()
    environment = selector.use_existing(found) if found else selector.make_new()
    inner = folder.relative_to(base.resolve()) if base and folder else Path()
    return replace(
        environment,
        roots=tuple((inner / root).as_posix() for root in environment.roots),
        generated=tuple(((inner / path).as_posix(), content) for path, content in environment.generated),
        sandbox=sandbox,
    )


def with_installers(environment: Environment, installer: Installer) -> Environment:
    """Add what installing a new project takes. If that cannot be had, a warning says why."""
    try:
        folder = venvs.apart(_INSTALLERS, inspect(environment.python).version, installer)
    except ProgramFailed as error:
        installer.emit(Notice(f"uv could not install {some(_INSTALLERS)}:\n{error}", warning=True))
        return environment
    return replace(environment, installers=folder, readable=(*environment.readable, folder))


@dataclass(frozen=True)
class _Selector:
    """Chooses the environment of one build. `for_code` and `for_tests` are the spec's requirements."""

    for_code: Sequence[Requirement]
    for_tests: Sequence[Requirement]
    base: Path | None
    project: Declared
    installer: Installer
    approve: Approve

    def activated(self) -> Installation | None:
        """Return the activated environment, unless it is ORBIT's own or seems to be another project's."""
        project, emit = self.project, self.installer.emit
        for found in _inspected(_others_activated(), self.base, emit) if self.base else ():
            for_tests = () if "pytest" in found.distributions else project.for_tests
            lacks = [*filter(None, map(found.lacks, (*self.for_code, *self.for_tests)))]
            lacks += (f"it lacks {name}" for name in self._missing(found, (*project.for_code, *for_tests)))
            if not SpecifierSet(project.python).contains(found.version):
                lacks.append(f"it has Python {found.version}")
            if not lacks:
                return found
            emit(Notice(f"The activated environment is not used: {lacks[0]}."))
        return None

    def use_existing(self, found: Installation) -> Environment:
        """Describe an environment of the user's. It is never changed, so what it lacks is lent."""
        base, project = self.base, self.project
        ask([_question(found, base)], self.approve)
        own = base and _installed_from(base, found)
        self._check(found, () if own else project.for_code)
        own = own or (project.project and found.distributions.get(project.project.name))
        stub = None if own else project.project
        if stub and not found.roots:  # the user's pytest loads no plugin of a project that is not installed
            stub = replace(stub, entry_points=tuple(x for x in stub.entry_points if x[0] != "pytest11"))
        found, lent = self._with_lent(replace(found, readable=(*found.readable, *found.outside)), stub)
        for_code, for_tests = self.for_code, self.for_tests
        if base:  # it holds what the project needs, whether or not anything declares that
            for_tests = list(filter(None, map(venvs.by_name, found.distributions)))
            of_pytest = {each.name for each in found.needed_by([PYTEST])}
            others = [each for each in for_tests if each.name not in of_pytest]
            for_code = [*for_code, *(project.needs(project.for_code, found.version) or others)]
        return self._described(found, own or stub, for_code, for_tests, lent)

    def make_new(self) -> Environment:
        """Make an environment for the build."""
        base, project = self.base, self.project
        python = interpreters.suitable(project.python, base, self.installer) if base else interpreters.own()
        version = inspect(python).version
        for_code = project.needs([*self.for_code, *project.for_code], version)
        for_tests = project.needs([*self.for_tests, *project.for_tests], version)
        asked, pins = [*for_code, *for_tests], list(map(Requirement, project.pins))
        if _keeps_pytest_old([*asked, *pins]):
            self.installer.emit(Notice(f"An older pytest is pinned. Tests run with {PYTEST}.", warning=True))
            asked, pins = ([x for x in each if x.name not in _WITH_PYTEST] for each in (asked, pins))
        try:
            found = self._install(python, [*asked, PYTEST], list(map(str, pins)))
        except ProgramFailed as error:
            raise Unavailable(
                f"uv could not install {some(dict.fromkeys(map(str, asked or [PYTEST])), 8)}:\n{error}\n"
                "Check the names, the versions and the network, or pass --python with a Python that has them."
            ) from error
        if project.unread:  # what those files name is known only now
            for_code = list(filter(None, map(venvs.by_name, found.distributions)))
        found, lent = self._with_lent(found, None)
        return self._described(found, project.project, for_code, for_tests, lent)

    def _with_lent(self, found: Installation, stub: Distribution | None) -> tuple[Installation, Path | None]:
        if not (stub or found.loose or found.lacks(PYTEST)):
            return found, None
        lent = venvs.lend(found, stub, self.installer)
        readable = (*found.readable, lent, *lent.iterdir())
        return replace(found, sites=(lent, *found.sites), readable=readable), lent

    def _install(self, python: Path, asked: Sequence[Requirement], pins: Sequence[str]) -> Installation:
        """Install wheels from the user's index. Anything more runs the project's choice, and needs a yes."""
        project, wanted = self.project, sorted(set(map(str, asked)))
        make = partial(venvs.make, python, wanted, self.installer, project=project.project, pins=pins)
        subject = ("install", str(self.base), project.content, *wanted)
        reasons = [*project.unread, *(text for text in wanted if not venvs.by_name(text))]
        reasons += (f"{each.name}, in [tool.uv.sources]" for each in asked if each.name in project.sourced)
        if not (reasons or is_trusted(*subject)):
            try:
                found = inspect(make())
                # A wheel cannot hold a link, so those are ORBIT's. Where its .pth files point stays hidden.
                links = (path for path in found.outside if path.is_relative_to(found.python.parents[1]))
                return replace(found, readable=(*found.readable, *links), loose=())
            except ProgramFailed as error:
                if not (project.has_index or "usable wheels" in str(error)):
                    raise
                reasons = [str(error)]
        shown = "\n".join(["Wheels from your own package index are not enough:", *reasons, _AS_DECLARED])
        try:
            ask([Question(subject, shown, f"Otherwise {_OWN_VENV}")], self.approve)
        except UsageError as error:
            raise Unavailable(str(error)) from None
        found = inspect(
            make(allowed=venvs.AsDeclared(self.base, project.options, project.content)), self.base
        )
        return replace(found, readable=(*found.readable, *found.outside))

    def _check(self, found: Installation, expected: Sequence[Requirement]) -> None:
        """Raise if the user's environment lacks what the spec needs, and warn if it lacks the expected."""
        install = f"uv pip install --python {shlex.quote(str(found.python))}"
        for requirement in (*self.for_tests, *self.for_code):
            if (lack := found.lacks(requirement)) and requirement.name != "pytest":
                raise Unavailable(
                    f"{lack}, and the build needs {requirement}. ORBIT installs nothing into your "
                    f"environment: run `{install} '{requirement}'`, or pass --python with another one."
                )
        if missing := self._missing(found, expected):
            lack = f"{found.python} lacks {some(missing)}, which the project depends on."
            fix = f"If its tests fail to import, run `{install} {' '.join(missing)}`."
            self.installer.emit(Notice(f"{lack} {fix}", warning=True))

    def _missing(self, found: Installation, requirements: Sequence[Requirement]) -> list[str]:
        names = {each.name for each in self.project.needs(requirements, found.version)}
        return sorted(names - found.distributions.keys())

    def _described(
        self,
        found: Installation,
        own: Distribution | None,
        for_code: Sequence[Requirement],
        for_tests: Sequence[Requirement],
        lent: Path | None,
    ) -> Environment:
        def imports(requirements: Sequence[Requirement]) -> frozenset[str]:
            others = (each for each in found.needed_by(requirements) if not own or each.name != own.name)
            return frozenset(name for each in others for name in each.imports)

        versions = sorted(f"{each.name}=={each.version}" for each in found.distributions.values())
        return Environment(
            python=found.python,
            packages=imports(for_code),
            test_packages=imports([*for_tests, PYTEST]),
            fingerprint=digest(found.version, *versions),
            readable=found.readable,
            roots=tuple(dict.fromkeys((*found.roots, *self.project.roots))),
            lent=lent,
            generated=self.project.generated,
            distributions=tuple(each.name for each in found.needed_by(for_code)),
        )


def _named(python: Path, base: Path | None, installer: Installer) -> Installation:
    try:
        real, version = interpreters.named(python, installer)
        return _usable(inspect(real, base, version))
    except Unavailable as error:
        fix = "--python takes the path of a Python 3.9 or newer, such as .venv/bin/python."
        raise Unavailable(f"{error}. {fix}") from error


def _of_project(base: Path, emit: Emit | None) -> Installation | None:
    """Return the environment that belongs to the project, whatever it holds."""
    kept = _inspected((*interpreters.of_tools(base), *interpreters.in_repository(base)), base, emit)
    active = (each for each in _inspected(interpreters.activated(), base) if _installed_from(base, each))
    return next(active, None) or next((each for each in kept if _may_belong(each, base)), None)


def _may_belong(found: Installation, base: Path) -> bool:
    """Return False for ORBIT's own environment above a project that is not installed in it."""
    is_above = not found.python.is_relative_to(base.resolve())
    return not (is_above and interpreters.is_orbits(found.python)) or bool(_installed_from(base, found))


def _others_activated() -> list[Path]:
    return [python for python in interpreters.activated() if not interpreters.is_orbits(python)]


def _inspected(pythons: Iterable[Path], base: Path, emit: Emit | None = None) -> Iterator[Installation]:
    for python in pythons:
        try:
            yield _usable(inspect(python, base))
        except Unavailable as error:
            if emit:
                emit(Notice(f"{error}, so it is not used.", warning=True))


def _usable(found: Installation) -> Installation:
    if not SpecifierSet(interpreters.OLDEST).contains(found.version):
        raise Unavailable(f"{found.python} is Python {found.version}")
    return found


def _installed_from(base: Path, found: Installation) -> Distribution | None:
    return next((each for each in found.distributions.values() if each.source == base.as_uri()), None)


def _question(found: Installation, base: Path | None) -> Question | None:
    """Ask before an environment in the repository, which may be a stranger's, widens what tests can read."""
    venv = found.python.parent.parent
    if not (base and found.outside and interpreters.is_in_repository(venv, base)):
        return None
    places = sorted({str(path.resolve()) for path in found.outside})
    shown = "\n  ".join([f"The links and editable installs in {venv} would let tests read:", *places])
    remedy = "Otherwise delete that environment, or name another with --python."
    return Question(("environment", str(venv), *places), shown, remedy)


def _project(base: Path, found: Installation | None, installer: Installer) -> Declared:
    """Read the project, and build it where that is needed to know it and it is not installed already."""
    try:
        project = declared.read(base, installer)
    except UsageError as error:
        if not found:
            raise
        installer.emit(Notice(str(error), warning=True))
        return Declared()
    if (system := project.build_system) is None or (found and _installed_from(base, found)):
        return project
    try:
        first = interpreters.suitable(project.python, base, installer)
        built = declared.read(base, installer, declared.build(base, system, first, installer))
        # A setup.py tells only now which Python it needs, and an extension must be compiled for that one.
        if built.generated and (python := interpreters.suitable(built.python, base, installer)) != first:
            return declared.read(base, installer, declared.build(base, system, python, installer))
        return built
    except Unavailable as error:
        if not (found or project.is_complete or _others_activated()):
            raise Unavailable(
                f"Only a build tells what {base} depends on, and that failed in the sandbox:\n{error}\n"
                f"Mend that, or {_OWN_VENV}"
            ) from error
        lacking = "so tests run without its entry points and the files that it generates"
        installer.emit(Notice(f"The project did not build in the sandbox, {lacking}:\n{error}", warning=True))
        return project


def _keeps_pytest_old(requirements: Sequence[Requirement]) -> bool:
    for allowed in (each.specifier for each in requirements if each.name == "pytest"):
        named = (each.version.removesuffix(".*") for each in allowed)
        if not any(allowed.filter(text for text in ("8.0", "99", *named) if Version(text).major >= 8)):
            return True
    return False


def _parse(text: str) -> Requirement:
    if (requirement := venvs.by_name(text)) is None:
        raise UsageError(
            f"The requirement {text!r} is not a package's name with an optional version, such as "
            "'httpx>=0.28'. For a URL or a path, install it yourself and pass that interpreter as --python."
        )
    return requirement
