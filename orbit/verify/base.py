"""What goes into a test run, and what comes out."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from orbit.languages.base import Doctest, HoleId
from orbit.sandbox.workspace import Project


@dataclass(frozen=True)
class PytestCheck:
    """A pytest path or node id. It fails if it collects nothing, or if everything in it is skipped."""

    selector: str
    only: frozenset[str] | None = None
    """Run just the tests with these ids, out of those that the selector names. One that is gone fails."""
    named: bool = True
    """The spec names it. Only then must it have a test, and is a node id run whatever the settings say."""


@dataclass(frozen=True)
class ModuleCheck:
    """Import one file, as the test `PATH::import`, and run each doctest, as `PATH::doctest:NAME`."""

    path: str
    module: str
    doctests: tuple[Doctest, ...] = ()


@dataclass(frozen=True)
class CommandCheck:
    """A command that gates the file at `path`, in any language. It runs in the workspace's root.

    One file's commands run in order, and each sees what those before it wrote. The id of a result is the
    command as a shell would quote it, with `::NAME` after it for a test that it reported.
    """

    path: str
    words: tuple[str, ...]


@dataclass(frozen=True)
class SuiteCheck:
    """The project's own test command, run as the user runs it: whole, and not traced.

    A test of pytest or unittest has its pytest node id. Any other has the id that a `CommandCheck` gives it.
    """

    words: tuple[str, ...]


@dataclass(frozen=True)
class InstallCheck(SuiteCheck):
    """Install a new project in a clean environment, import `modules`, and start its apps and `scripts`."""

    words: tuple[str, ...] = ("install", "and", "start")
    modules: tuple[str, ...] = ()
    scripts: tuple[str, ...] = ()


Check = PytestCheck | ModuleCheck | CommandCheck | SuiteCheck


class Place(NamedTuple):
    """A line of a file in the workspace."""

    path: str
    line: int


@dataclass(frozen=True)
class Result:
    """One test, or one file or selector that could not be collected or run."""

    id: str
    outcome: Literal["passed", "failed", "skipped", "undecided"]
    message: str = ""
    """The failing assertion or exception with the frames in the project, short enough for a prompt."""
    error: str = ""
    """The exception alone, on one line, as in `KeyError: 'x'`."""
    log: str = ""
    """The full report, with captured output."""
    values: str = ""
    """The local variables at the failure, a line for each function, and the end of its output."""
    frames: tuple[Place, ...] = ()
    """The traceback's frames in the workspace, outermost first."""
    ran: frozenset[Place] = frozenset()
    """The first line of each function that ran, also in fixtures, threads and Python subprocesses."""
    called: frozenset[Place] = frozenset()
    """The lines that called those functions. They show branches, for less than tracing lines costs."""
    used: frozenset[str] = frozenset()
    """Files of the workspace that the test's module or the test imported, ran or opened."""
    measured: frozenset[str] | None = None
    """For a command, the files besides Python's of which `ran` is known. It is that of all its tests."""
    holes: frozenset[HoleId] = frozenset()
    """The placeholders that it reached. If there are any, or it was never run, the outcome is `undecided`."""
    exit_status_only: bool = False
    """It stands for a whole command that reported no tests."""
    denial: str = ""
    """What the sandbox seems to have denied it, and the setting that allows that. It ends `message` too."""
    is_whole_command: bool = False
    """It is the result of a suite's command itself, which follows those of its tests."""
    seconds: float = 0
    """How long it took in a suite's run, where that is known."""

    @property
    def was_stopped(self) -> bool:
        """Whether it crashed its process, or was ended for a limit."""
        return re.match(r"Timeout: it was|Crash: |[A-Z]\w+Limit: ", self.error) is not None


@dataclass(frozen=True)
class Report:
    results: Mapping[Check, tuple[Result, ...]]
    """Each check that the spec names has a result. A test that two select runs once, and is under both."""
    ran_at_import: frozenset[Place] = frozenset()
    """The functions that ran while a module of the workspace was being imported."""
    lines: frozenset[Place] = frozenset()
    """The lines of `Project.line_files` that ran."""


class Tester(Protocol):
    """Runs checks in a private workspace, inside the sandbox, one run at a time."""

    def run(self, project: Project, checks: tuple[Check, ...]) -> Report: ...

    def close(self) -> None:
        """Ends a run in progress, from any thread, and leaves no process or folder behind."""


def content_of(content: bytes | Path) -> bytes:
    return content if isinstance(content, bytes) else content.read_bytes()
