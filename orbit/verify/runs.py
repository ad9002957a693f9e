"""Keeps a warmed runner in the sandbox, and carries out one job at a time in it.

A job is watched from outside, where the code under test cannot switch its limits off.
"""

import contextlib
import itertools
import json
import os
import queue
import re
import signal
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, Literal

from orbit.core.errors import Interrupted, Unavailable
from orbit.core.events import Emit, Notice, Step
from orbit.core.settings import SandboxSettings
from orbit.core.text import decode
from orbit.environment.selection import Environment
from orbit.languages.base import HITS_FILE
from orbit.sandbox import workspace
from orbit.sandbox.confine import SYSTEM, WRAPPER_NEEDS, Confined, Means, clean_variables, with_any_python
from orbit.sandbox.limits import Limits
from orbit.sandbox.runner import layout
from orbit.sandbox.workspace import Folder, Project
from orbit.verify.base import Place, Result
from orbit.verify.denials import Denials
from orbit.verify.jobs import normal
from orbit.verify.journal import Frame, Journal, Raised, Verdict

_SERVER_START_S = 120

OUTPUT_MB = 16
PROGRESS_S = 30
"""How often a long run says how far it is."""
_POLL_S = 0.01
_STOP_S = 2.0
_AFTER_HOLE_S = 2.0
"""A hole in a thread often leaves its test waiting for ever. The verdict is known, so the wait is short."""
_START_S = 60.0
"""The least time for pytest's own work, which a short limit per test is not meant for."""
_STACK_LINE = re.compile(r'  File "(.*)", line (\d+) in (.*)')


@dataclass(frozen=True)
class Exit:
    status: int | None
    """As in `subprocess`; None if the runner itself is gone."""
    reusable: bool


class Sandbox:
    def __init__(
        self, environment: Environment, settings: SandboxSettings, means: Means, needed: Collection[Path]
    ) -> None:
        self._settings = settings
        self._python = environment.python
        self._replies: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self._closing = threading.Lock()
        self.folder = folder = Folder(notified=means.inotify)
        command = _runner_command(environment, folder)
        variables = _variables(environment, settings, folder)
        if settings.wrapper:
            (folder.boot / layout.VARIABLES).write_text(json.dumps(variables))
        try:
            with (folder.path / "errors").open("wb") as errors:
                self.confined = Confined(
                    with_any_python(command, settings),
                    settings,
                    folder=folder,
                    writable=folder.box,
                    readable=[*environment.readable, folder.boot, *needed],
                    variables=variables,
                    errors=errors,
                    means=means,
                )
        except BaseException:
            folder.close()
            raise
        threading.Thread(target=self._listen, name="orbit-sandbox", daemon=True).start()

    def wait_until_ready(self) -> None:
        with contextlib.suppress(queue.Empty):
            if self._replies.get(timeout=_SERVER_START_S):
                self.limits = Limits(self._settings, self.confined.process.pid, self.folder)
                return
        said = decode((self.folder.path / "errors").read_bytes()).strip().rpartition("\n")[2]
        fix = "If that interpreter needs files from another folder, add the folder to `read` under [sandbox]."
        raise Unavailable(
            f"pytest did not start in the sandbox with {self._python}: {said or 'it gave no reason'}. "
            + (WRAPPER_NEEDS if self._settings.wrapper else fix)
        )

    def send(self, command: bytes) -> None:
        self.confined.send(command)

    def wait(self, seconds: float) -> Exit | None:
        """How the job ended, or None if it is still running."""
        try:
            reply = self._replies.get(timeout=seconds)
        except queue.Empty:
            return None
        return Exit(reply["status"], reply["clean"]) if reply else Exit(None, reusable=False)

    @property
    def is_idle(self) -> bool:
        """False if the runner ended between two jobs."""
        return self._replies.empty()

    def kill(self) -> None:
        """End every process. Safe from any thread."""
        with self._closing:
            self.confined.end()

    def close(self) -> None:
        self.kill()
        self.folder.close()

    def _listen(self) -> None:
        assert self.confined.process.stdout
        with self.confined.process.stdout as lines:
            self.confined.notice(first := lines.readline())
            for line in itertools.chain([first], lines):
                if line.startswith((b'{"ready"', b'{"status"')):  # a wrapper may print too
                    self._replies.put(json.loads(line))
        self._replies.put(None)


def _runner_command(environment: Environment, folder: Folder) -> list[str]:
    path = [str(each) for each in (folder.boot, environment.lent) if each]
    start = f"import sys; sys.path[:1] = {path!r}; from {layout.PACKAGE}.server import main; main()"
    return [str(environment.python), "-c", start, str(folder.path)]


def _variables(environment: Environment, settings: SandboxSettings, folder: Folder) -> dict[str, str]:
    variables = clean_variables(settings, folder.box / layout.HOME, folder.box / layout.TMP)
    lent = [str(environment.lent / "bin")] if environment.lent else []
    path = os.pathsep.join([str(environment.python.parent), *lent, variables["PATH"]])
    return {**variables, "PATH": path}


@dataclass(frozen=True)
class Ending:
    exit: Exit
    breach: str = ""
    """The limit for which the job was stopped, worded as an exception."""


@dataclass(frozen=True)
class TimeLimit:
    seconds: float
    per: Literal["test", "job", "silence"]
    """A suite may take any time, as long as it goes on printing, or finding or starting tests."""
    most: float = 0
    """Each program that a test starts has the `seconds` anew, until the test has taken this long."""
    loading: float = 0
    """The seconds that an import gets besides."""


def watch(sandbox: Sandbox, journal: Journal, output: BinaryIO, allowed: TimeLimit, emit: Emit) -> Ending:
    sandbox.send(layout.RUN)
    steps, spawned, spent, reports = 0, 0, 0.0, 1
    start = began = decided = time.monotonic()
    while (ended := sandbox.wait(_POLL_S)) is None:
        before = journal.running
        journal.read()
        if breach := sandbox.limits.breach():
            # A test that began since the last look has had too little time to be the cause.
            culprit = before if before.startswith("test:") else journal.latest
            ending = _stop(sandbox, journal, breach)
            journal.revoke(culprit)
            return ending
        now, printed = time.monotonic(), os.fstat(output.fileno()).st_size
        if now - start > reports * PROGRESS_S:
            tests = f": {len(journal.started):,} of {journal.collected:,} tests" * bool(journal.collected)
            emit(Step("", f"still testing after {now - start:.0f} s{tests}"))
            reports += 1
        signs = printed + journal.collected + len(journal.started)
        progress = {"test": journal.steps, "job": 0, "silence": signs}[allowed.per]
        if progress != steps:
            steps, spent, began, decided = progress, 0, now, now
        if journal.spawned != spawned:
            spawned, spent = journal.spawned, max(min(now - began, allowed.most - allowed.seconds), 0)
        if not journal.is_undecided or allowed.per == "silence":
            decided = now
        is_between_tests = allowed.per == "test" and not journal.in_scope
        limit = max(allowed.seconds, _START_S) if is_between_tests else allowed.seconds
        is_loading = not journal.running.startswith("test:") or journal.running.endswith("::import")
        limit += allowed.loading * is_loading
        if now - began - spent > limit or now - decided > _AFTER_HOLE_S:
            return _stop(sandbox, journal, f"Timeout: it was still running after {limit:.3g} s")
        if printed > OUTPUT_MB * 2**20:
            return _stop(sandbox, journal, f"OutputLimit: it printed more than {OUTPUT_MB} MB")
    journal.read()
    if breach := sandbox.limits.breach():
        journal.revoke(journal.latest)
    return Ending(ended, breach)


def _stop(sandbox: Sandbox, journal: Journal, breach: str) -> Ending:
    steps = journal.steps
    sandbox.send(layout.STOP)
    ended = sandbox.wait(_STOP_S) or Exit(None, reusable=False)
    running = journal.running
    journal.read()
    if journal.steps != steps:  # it ended at the last moment, and what began next is not to blame
        journal.abandon(running)
    return Ending(ended, breach)


def last_words(ending: Ending, scope: str, stack: BinaryIO, output: BinaryIO, work: Path) -> Verdict:
    """The verdict on what was running when the process ended."""
    output.seek(max(0, os.fstat(output.fileno()).st_size - 4000))
    raised = Raised(text=ending.breach or _cause(ending.exit.status), frames=_frames(stack, work))
    return Verdict(scope=scope, outcome="failed", raised=(raised,), output=decode(output.read()))


def _cause(status: int | None) -> str:
    if status is None:
        return "Crash: the process ended before the test did"
    if status < 0:
        return f"Crash: the process was ended by a signal ({signal.strsignal(-status)})"
    return f"Crash: the process exited with status {status} before the test ended"


def _frames(stack: BinaryIO, work: Path) -> tuple[Frame, ...]:
    """`faulthandler` writes the newest thread first, each innermost first, so the reverse ends deepest."""
    dump = stack.read(2**20)
    frames = [
        (Path(file).relative_to(work).as_posix(), int(line), name)
        for file, line, name in _STACK_LINE.findall(dump.decode("unicode_escape", errors="replace"))
        if Path(file).is_relative_to(work)
    ]
    return tuple(reversed(frames))


@dataclass(frozen=True)
class Ended:
    ending: Ending
    journal: Journal
    output: BinaryIO
    stack: BinaryIO

    def printed(self) -> str:
        self.output.seek(0)
        return decode(self.output.read(OUTPUT_MB * 2**20))


class Runs:
    def __init__(self, environment: Environment, settings: SandboxSettings, emit: Emit, means: Means) -> None:
        self.environment = environment
        self.is_closed = False
        self.lines: set[Place] = set()
        """The traced lines of every job since this was last cleared."""
        self._denials: Denials | None = None
        self._told: set[str] = set()
        self.settings = settings
        self._emit = emit
        self._means = means
        self._sandbox: Sandbox | None = None
        self._readable: set[Path] = set()
        self._warned = False
        self._starting = threading.RLock()

    @property
    def is_ready(self) -> bool:
        return bool(self._sandbox and self._sandbox.is_idle)

    def allow(self, readable: Collection[Path]) -> None:
        """A sandbox cannot be widened, so one that lacks any of these is replaced."""
        new = set(readable) - self._readable
        self._readable |= new
        if not all(any(map(path.is_relative_to, SYSTEM)) for path in new if path.exists()):
            self.discard()

    def fresh(self, project: Project, home: Mapping[str, workspace.Entry] | None = None) -> Folder:
        """A sandbox's folder with this project in it, and nothing of an earlier job."""
        folder = self._ready().folder
        folder.reset(workspace.entries(project), home)
        return folder

    @contextmanager
    def job(self, details: Mapping[str, Any], project: Project, limit: TimeLimit) -> Iterator[Ended]:
        """Run a job in the workspace as it stands. What it left can be read until the block ends."""
        sandbox = self._sandbox
        assert sandbox
        folder = sandbox.folder
        job = {
            **details,
            "work": str(folder.work),
            "journal": str(folder.work / HITS_FILE),
            "roots": [str(folder.work / root) for root in project.roots],
            "lent": [str(self.environment.lent)] if self.environment.lent else [],
            "lines": project.line_files,
            "deselect": [normal(name) for name in project.deselect],
            "memory_mb": self.settings.memory_mb,
            "disk_mb": self.settings.disk_mb,
        }
        named = map(Path, details.get("variables", {}).values())
        sandbox.limits.begin(
            project.files, [path for path in named if path.parent == folder.box / layout.CACHE]
        )
        with ExitStack() as files:

            def create(path: Path) -> BinaryIO:
                """Opened before the job and never again, as it could leave a link to a user's file there."""
                workspace.remove(path)
                return files.enter_context(path.open("x+b", buffering=0))

            create(folder.box / layout.JOB).write(json.dumps(job).encode())
            journal = Journal(create(folder.work / HITS_FILE))
            output, stack = create(folder.box / layout.OUTPUT), create(folder.box / layout.STACK)
            ending = watch(sandbox, journal, output, limit, self._emit)
            if self.is_closed:
                raise Interrupted
            self.lines |= journal.lines
            yield Ended(ending, journal, output, stack)
        if not ending.exit.reusable or ending.breach.startswith("DiskLimit"):  # its caches may be full
            self.discard()

    def explained(self, result: Result, project: Project, *, is_command: bool) -> Result:
        """With what the sandbox denied it, if it failed. The user hears of each denial once."""
        if result.outcome != "failed" or not self._denials:
            return result
        if limit := self._denials.of_limits(result, is_command=is_command):
            denial = limit  # most often the code's own fault, and so not worth a warning
        elif (denial := self._denials.of_access(result, project)) and denial not in self._told:
            self._told.add(denial)
            self._emit(Notice(f"{result.id}: {denial}", warning=True))
        if not denial:
            return result
        return replace(
            result, denial=denial, message=f"{result.message}\n{denial}", log=f"{result.log}\n{denial}"
        )

    def stop(self) -> None:
        """End every process, for good. Safe from any thread."""
        with self._starting:
            self.is_closed = True
            sandbox = self._sandbox
        if sandbox:
            sandbox.kill()

    def discard(self) -> None:
        sandbox, self._sandbox = self._sandbox, None
        if sandbox:
            sandbox.close()

    def _ready(self) -> Sandbox:
        if self._sandbox and self.is_ready:
            return self._sandbox
        self.discard()
        with self._starting:
            if self.is_closed:
                raise Interrupted
            self._sandbox = sandbox = Sandbox(self.environment, self.settings, self._means, self._readable)
        sandbox.wait_until_ready()
        self._denials = Denials(self.settings, sandbox.confined.name, sandbox.confined.readable)
        if sandbox.confined.name in ("none", "partial") and not self._warned:
            self._warned = True
            state = "switched off" if sandbox.confined.name == "none" else "only partly there"
            self._emit(
                Notice(f"The sandbox is {state}. `orbit doctor` lists what tests can do.", warning=True)
            )
        return sandbox
