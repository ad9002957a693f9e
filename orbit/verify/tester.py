"""The test gate: runs checks in the sandbox, and carries on past whatever the code under test does."""

import threading
from dataclasses import replace

from orbit.core.errors import Interrupted, Unavailable
from orbit.core.events import Emit
from orbit.core.masking import add_variables
from orbit.core.settings import SandboxSettings
from orbit.environment.selection import Environment
from orbit.sandbox.confine import FULL, Means
from orbit.sandbox.runner.layout import holders
from orbit.sandbox.workspace import Project
from orbit.verify import jobs
from orbit.verify.base import (
    Check,
    CommandCheck,
    ModuleCheck,
    PytestCheck,
    Report,
    Result,
    SuiteCheck,
    Tester,
)
from orbit.verify.commands import Commands
from orbit.verify.denials import with_readable
from orbit.verify.jobs import JobResults
from orbit.verify.messages import Wording
from orbit.verify.runs import Runs, TimeLimit, last_words

MAX_CRASHES = 3
_TRACED = 5
"""How many times longer a test may take when it is traced."""
_MANY_MODULES = 200
"""For each so many, an import gets the time limit once more. Every run compiles and traces them anew."""


def open_tester(
    environment: Environment, settings: SandboxSettings, emit: Emit, means: Means = FULL
) -> Tester:
    """Nothing is started before the first run, so a build with nothing to test pays nothing."""
    return _Tester(environment, settings, emit, means)


class _Tester:
    def __init__(self, environment: Environment, settings: SandboxSettings, emit: Emit, means: Means) -> None:
        self._environment = environment
        self._read = settings.read
        add_variables(settings.env)
        self._runs = Runs(environment, settings, emit, means)
        self._commands = Commands(self._runs)
        self._crashes = 0
        self._running = threading.RLock()

    def run(self, project: Project, checks: tuple[Check, ...]) -> Report:
        roots = tuple(dict.fromkeys((*project.roots, *self._environment.roots)))
        if self._environment.generated:
            project = replace(project, files={**dict(self._environment.generated), **project.files})
        with self._running:
            try:
                return self._run(with_readable(replace(project, roots=roots), self._read), checks)
            except BaseException as error:
                self._runs.discard()
                if self._runs.is_closed and isinstance(error, Exception):
                    raise Interrupted("The test run was stopped.") from None
                if isinstance(error, OSError):
                    raise Unavailable(
                        f"The tests' workspace cannot be set up: {error}. Check that file, and that the "
                        "temporary folder (TMPDIR) has room."
                    ) from error
                raise

    def close(self) -> None:
        self._runs.stop()
        with self._running:
            self._runs.discard()

    def _run(self, project: Project, checks: tuple[Check, ...]) -> Report:
        commands = [check for check in dict.fromkeys(checks) if isinstance(check, CommandCheck | SuiteCheck)]
        linked = (folder.absolute() for folder in project.linked.values())
        self._runs.allow({*linked, *self._commands.readable(commands, project)})
        self._crashes = 0
        self._runs.lines.clear()
        modules, tests = JobResults(), JobResults()
        for job in jobs.module_jobs(checks, project):
            self._finish(job, project, modules)
        self._finish(jobs.pytest_job(checks, project), project, tests)
        reported = self._commands.run(project, commands)

        def results(check: Check) -> tuple[Result, ...]:
            if isinstance(check, ModuleCheck):
                return modules.of_module(check, project)
            return tests.of_tests(check, project) if isinstance(check, PytestCheck) else reported[check]

        def explained(check: Check) -> tuple[Result, ...]:
            is_command = isinstance(check, CommandCheck | SuiteCheck)
            return tuple(
                self._runs.explained(each, project, is_command=is_command) for each in results(check)
            )

        found = {check: explained(check) for check in checks}
        return Report(
            found, frozenset(modules.ran_at_import | tests.ran_at_import), frozenset(self._runs.lines)
        )

    def _finish(self, job: jobs.Job, project: Project, findings: JobResults) -> None:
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

    def _attempt(self, job: jobs.Job, project: Project, findings: JobResults) -> bool:
        """Whether the process got to the end of the job."""
        folder = self._runs.fresh(project)
        with self._runs.job(self._describe(job, project), project, self._time_limit(job, project)) as ended:
            journal = ended.journal
            verdicts = journal.verdicts
            if not (journal.finished or journal.has_given_up):
                cause = last_words(ended.ending, journal.running, ended.stack, ended.output, folder.work)
                verdicts.append(cause)
                self._crashes += not journal.is_undecided
        findings.take(verdicts, journal, project, Wording(project.files, folder.box))
        return journal.finished

    def _time_limit(self, job: jobs.Job, project: Project) -> TimeLimit:
        chosen = set(job.selectors)
        known = (
            seconds for name, seconds in project.durations.items() if not chosen.isdisjoint(holders(name))
        )
        settings, modules = self._runs.settings, sum(path.endswith(".py") for path in project.files)
        limit = settings.timeout_s + _TRACED * max(known, default=0)
        loading = settings.timeout_s * (modules // _MANY_MODULES)
        return TimeLimit(limit, "test", settings.command_timeout_s, loading)

    def _describe(self, job: jobs.Job, project: Project) -> dict[str, object]:
        return {
            **job.to_json(),
            "names": jobs.own_names(project, self._environment.packages | self._environment.test_packages),
            "options": jobs.overrides(project),
            "django": jobs.django_settings(project),
            "linked": list(project.linked),
            "doctest_options": project.pytest_options.get("doctest_optionflags", "ELLIPSIS").split(),
        }
