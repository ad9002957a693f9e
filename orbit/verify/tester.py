"""The test gate: runs checks in the sandbox, and carries on past whatever the code under test does."""

import json
import threading
from contextlib import ExitStack
from pathlib import Path

from orbit.contract.base import HITS_FILE
from orbit.errors import Interrupted, Unavailable
from orbit.events import Emit, Notice
from orbit.settings import SandboxSettings
from orbit.verify import jobs
from orbit.verify.base import Check, CommandCheck, ModuleCheck, Project, Report, Result, Tester
from orbit.verify.environment import Environment
from orbit.verify.journal import Journal
from orbit.verify.messages import Wording
from orbit.verify.results import Findings
from orbit.verify.runner import layout
from orbit.verify.sandbox import Confinement, Means, Sandbox
from orbit.verify.watch import last_words, watch
from orbit.verify.workspace import Folder

MAX_CRASHES = 3
_FULL = Means()


def open_tester(
    environment: Environment, settings: SandboxSettings, emit: Emit, means: Means = _FULL
) -> Tester:
    """Nothing is started before the first run, so a build with nothing to test pays nothing."""
    return _Tester(environment, settings, emit, means)


class _Tester:
    def __init__(self, environment: Environment, settings: SandboxSettings, emit: Emit, means: Means) -> None:
        self._environment = environment
        self._settings = settings
        self._emit = emit
        self._means = means
        self._sandbox: Sandbox | None = None
        self._crashes = 0
        self._warned = False
        self._closed = False
        self._running = threading.RLock()
        self._starting = threading.RLock()

    def run(self, project: Project, checks: tuple[Check, ...]) -> Report:
        modules, tests = Findings(), Findings()
        with self._running:
            self._crashes = 0
            try:
                for job in jobs.module_jobs(checks, project):
                    self._finish(job, project, modules)
                self._finish(jobs.pytest_job(checks, project), project, tests)
            except BaseException as error:
                self._discard_sandbox()
                if self._closed and isinstance(error, Exception):
                    raise Interrupted("The test run was stopped.") from None
                if isinstance(error, OSError):
                    raise Unavailable(
                        f"The tests' workspace cannot be set up: {error}. Check that file, and that the "
                        "temporary folder (TMPDIR) has room."
                    ) from error
                raise
        results: dict[Check, tuple[Result, ...]] = {
            check: modules.of_module(check, project)
            if isinstance(check, ModuleCheck)
            else tests.of_selector(jobs.normal(check.selector), project)
            for check in checks
            if not isinstance(check, CommandCheck)
        }
        return Report(results, frozenset(modules.ran_at_import | tests.ran_at_import))

    def close(self) -> None:
        with self._starting:
            self._closed = True
            sandbox = self._sandbox
        if sandbox:
            sandbox.kill()
        with self._running:
            self._discard_sandbox()

    def _finish(self, job: jobs.Job, project: Project, findings: Findings) -> None:
        """Start processes until the job is done; each one takes up what the last one left."""
        while left := job.without(findings.results):
            if self._crashes >= MAX_CRASHES:
                findings.complete = False
                return
            known = len(findings.results)
            if self._attempt(left, project, findings):
                return
            if len(findings.results) == known:  # it would end at the same place again
                self._crashes += 1

    def _attempt(self, job: jobs.Job, project: Project, findings: Findings) -> bool:
        """Whether the process got to the end of the job."""
        sandbox = self._ready_sandbox()
        folder = sandbox.folder
        folder.reset({**project.files, layout.INI: jobs.ini(project)})
        (folder.box / layout.JOB).write_text(json.dumps(self._describe(job, project, folder)))
        with ExitStack() as files:
            # Opened first, since a test could put a link to one of the user's files in their place.
            paths = (folder.work / HITS_FILE, folder.box / layout.OUTPUT, folder.box / layout.STACK)
            records, output, stack = (files.enter_context(path.open("w+b", buffering=0)) for path in paths)
            journal = Journal(records)
            ending = watch(sandbox, journal, output, self._settings.timeout_s)
            if self._closed:
                raise Interrupted
            verdicts = journal.verdicts
            if not (journal.finished or journal.has_given_up):
                verdicts.append(last_words(ending, journal.running, stack, output, folder.work))
                self._crashes += not journal.is_undecided
        findings.take(verdicts, journal, project, Wording(project.files, folder.box))
        if not ending.exit.reusable:
            self._discard_sandbox()
        return journal.finished

    def _describe(self, job: jobs.Job, project: Project, folder: Folder) -> dict[str, object]:
        return {
            **job.to_json(),
            "work": str(folder.work),
            "journal": str(folder.work / HITS_FILE),
            "roots": [str(folder.work / Path(root)) for root in project.roots],
            "names": jobs.own_names(project, self._environment.packages | self._environment.test_packages),
            "test_files": [str(folder.work / path) for path in job.test_files(project)],
            "deselect": [jobs.normal(name) for name in project.deselect],
            "doctest_options": project.pytest_options.get("doctest_optionflags", "ELLIPSIS").split(),
            "memory_mb": self._settings.memory_mb,
        }

    def _ready_sandbox(self) -> Sandbox:
        if self._sandbox and self._sandbox.is_idle:
            return self._sandbox
        self._discard_sandbox()
        with self._starting:
            if self._closed:
                raise Interrupted
            self._sandbox = sandbox = Sandbox(self._environment, self._settings, self._means)
        self._warn(sandbox.wait_until_ready())
        return sandbox

    def _discard_sandbox(self) -> None:
        sandbox, self._sandbox = self._sandbox, None
        if sandbox:
            sandbox.close()

    def _warn(self, confinement: Confinement) -> None:
        gaps = confinement.gaps()
        if gaps and not self._warned:
            self._warned = True
            off = self._settings.backend == "none"
            cause = "The sandbox is switched off" if off else "This system allows only part of the sandbox"
            self._emit(Notice(f"{cause}, so generated code can: {'; '.join(gaps)}.", warning=True))
