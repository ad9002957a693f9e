"""Runs check commands and the project's own suite, and judges what they print, write and return."""

import os
import re
import shlex
import signal
import stat
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from orbit.core.errors import Unavailable
from orbit.core.text import decode
from orbit.languages.base import HOLE_ERROR
from orbit.sandbox.runner import layout
from orbit.sandbox.runner.installing import NOT_INSTALLED
from orbit.sandbox.workspace import Folder, Project
from orbit.verify import jobs, launch, reports
from orbit.verify.base import CommandCheck, InstallCheck, Place, Result, SuiteCheck, content_of
from orbit.verify.coverage import Coverage, take_coverage
from orbit.verify.journal import SESSION, Activity, Frame, Journal, Raised, Verdict
from orbit.verify.launch import NODE_MANAGERS, Toolchains, how_to_get, spelled_out, stops_at_a_failure
from orbit.verify.messages import Wording
from orbit.verify.reports import Case, Reading
from orbit.verify.runs import OUTPUT_MB, Runs, TimeLimit

_READERS: Sequence[Callable[[str], Reading | None]] = (
    reports.tap,
    reports.go,
    reports.cargo,
    reports.unittest,
    reports.junit,
)
_PLACE = re.compile(r'File "([^"]+)", line (\d+)|([^\s:()\'"]+\.\w+)[:(](\d+)')
_ERROR = re.compile(r"^.*?(\b\w*Error\b|\berror\b|\bpanic|\.go:\d+:).*$", re.MULTILINE)
_CHATTER = re.compile(
    r"^(\s+at .*|\s*(Compiling|Finished|Running|Checking|Locking) .*|Node\.js v.*|npm (ERR!|error).*|> .*@.*"
    r"|note: run with `RUST_BACKTRACE.*|For more information about .*|goroutine \d+ .*|TAP version \d+"
    r"|\t\S+\.go:\d+( \+0x\w+)?|\S+\(.*0x.*\)|created by .*"
    r"|-+ Native stack trace -+|\s*\d+: 0x[0-9a-f]+ .*|\\#(FailureMessage .*)?|\s*)(\n|\Z)"
    r"|(?<=') \(\d+\)(?= panicked)| \(?\d+\.\d+m?s\)?$",
    re.MULTILINE,
)
_RUST_WARNING = re.compile(r"^warning: .*\n(?:.+\n)*?(?:\n|(?=error))", re.MULTILINE)
_FOREIGN_FRAME = re.compile(r"\Anode:internal/.*\n.*\n *\^\n")

Words = tuple[str, ...]
Command = CommandCheck | SuiteCheck

_SLOWER = 3
"""A suite is taken to hang once it has been silent for this many times its usual length."""
_COMPILED = (".rs", ".go")
"""A compiler with a cache depends on such a file without opening it again."""

_NO_TESTS = 5
"""The exit status of pytest and of unittest."""
_LOW_COVERAGE = re.compile(
    r"^(FAIL Required test coverage|(ERROR: Coverage|Jest:) .* threshold).*", re.MULTILINE
)
"""A failing test explains the exit status too, so only these words show that coverage was low already."""

OTHER_SUITE = 'To run the tests in another way, or fewer of them, give the command as "suite" in the spec.'
_NOT_FOUND = re.compile(r"([^\s:]+): (?:command )?not found$", re.MULTILINE)
_HIDDEN = re.compile(r"(/[^\s:]+): (?:No such file or directory|Permission denied|not found)")
_NO_MODULE = re.compile(r"\A\S*python[\d.]*: No module named (\w+)")
_NO_TOOLCHAIN = re.compile(r"\Aerror: (?:rustup could not choose|toolchain .* is not installed).*")


@dataclass(frozen=True)
class Run:
    """One command that has ended. Its texts are free of the sandbox's paths."""

    status: int | None
    output: str
    reports: tuple[str, ...] = ()
    """The files that it wrote and that may be reports."""
    breach: str = ""
    exited: str | None = None
    coverage: Coverage = field(default_factory=Coverage)


def _read(run: Run, files: Collection[str]) -> Reading | None:
    """A report in a file wins, as the output may list the same tests in another form."""
    found = [
        each
        for text in run.reports
        if (each := reports.jest(text) or reports.junit(text) or reports.tap(text))
    ]
    found = found or [each for reader in _READERS if (each := reader(run.output))][:1]
    if not found:
        return None
    # node reports a file that defines no test, or that exits early, as one test that passed.
    cases = [
        case for each in found for case in each.cases if case.outcome == "failed" or case.name not in files
    ]
    return Reading(list(_numbered(cases)), next((each.cut_short for each in found if each.cut_short), ""))


def _numbered(cases: Sequence[Case]) -> Iterator[Case]:
    """Two tests of one name must not hide each other."""
    seen = Counter[str]()
    for case in cases:
        seen[case.name] += 1
        yield case if seen[case.name] == 1 else replace(case, name=f"{case.name} #{seen[case.name]}")


def _fault(run: Run, reading: Reading | None, *, expects_tests: bool) -> str:
    """What is wrong with the command as a whole, beyond the tests that it reported as failed."""
    cases = reading.cases if reading else ()
    has_failed = any(case.outcome == "failed" for case in cases)
    if run.breach:
        return run.breach
    if run.exited is not None:
        return f"EarlyExit: the code called process.exit() while its tests were running\n{run.exited}"
    if run.status != 0 and not has_failed:
        return _complaint(run)
    if reading and reading.cut_short and not has_failed:
        return f"EarlyExit: the tests did not all run: {reading.cut_short}"
    if cases and all(case.outcome == "skipped" for case in cases):
        return "NoTests: every test was skipped"
    if not cases and (reading or expects_tests):
        return "NoTests: the command exited with status 0 and ran no named test. The code must not exit."
    return ""


def _complaint(run: Run) -> str:
    said = _RUST_WARNING.sub("", run.output).strip()
    if run.status is None or run.status < 0:
        cause = f" by a signal ({signal.strsignal(-run.status)})" if run.status else ""
        return f"Crash: the command was ended{cause}\n{said[-1000:]}"
    return said or f"The command exited with status {run.status} and printed nothing"


def _verdict(name: str, case: Case, files: Collection[str]) -> Verdict:
    if case.outcome != "failed":
        return Verdict(scope=name, outcome=case.outcome)
    text = _CHATTER.sub("", _FOREIGN_FRAME.sub("", case.detail)).strip() or "It failed, and gave no reason."
    if "Traceback (most recent call last):" in text:  # its frames are shown apart
        text = re.sub(r"^(Traceback \(most recent.*|  File \".*(\n    .*)*)\n", "", text, flags=re.MULTILINE)
    first = None if re.match(r"[A-Z]\w+: ", text) else _ERROR.search(text)
    # The line that names an error is often the same for every failure of its kind.
    error = text[first.start() if first else 0 :][:200] if first or "\n" in text else text
    frames = tuple(_frames(case.detail, files))
    raised = Raised(text=text, frames=frames)
    return Verdict(scope=name, outcome="failed", error=error, raised=(raised,), log=case.detail)


def _frames(text: str, files: Collection[str]) -> Iterator[Frame]:
    """The places that a text mentions, outermost first. Only Python prints them in that order."""
    found = []
    for match in _PLACE.finditer(text):
        path, line = (match[1] or match[3]).removeprefix("./"), int(match[2] or match[4])
        named = [path] if path in files else [each for each in files if each.endswith(f"/{path}")]
        if len(named) == 1:
            found.append((named[0], line, ""))
    found = list(dict.fromkeys(found))[:4]
    return iter(found) if any(path.endswith(".py") for path, _, _ in found) else reversed(found)


@dataclass
class _History:
    gated: set[str] = field(default_factory=set)
    failed: dict[str, tuple[str, bytes | Path]] = field(default_factory=dict)
    """For a test that has failed, the file that defines it and that file's content then."""
    named_tests: bool = False


class Commands:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        self._toolchains = Toolchains()
        self._gates: dict[str, list[Words]] = {}
        self._history: defaultdict[Words, _History] = defaultdict(_History)
        self._compiled: set[str] = set()

    def readable(self, checks: Collection[Command], project: Project) -> set[Path]:
        tools = (tool for check in checks for tool in self._toolchains.of(check, project))
        return {path for tool in tools for path in tool.readable}

    def run(self, project: Project, checks: Collection[Command]) -> dict[Command, tuple[Result, ...]]:
        """Files with the same commands share one run of them."""
        wanted: defaultdict[str, list[Words]] = defaultdict(list)
        results: dict[Command, tuple[Result, ...]] = {}
        for check in checks:
            if isinstance(check, SuiteCheck):
                results[check] = self._run_suite(check, project)
            else:
                wanted[check.path].append(check.words)
                self._history[check.words].gated.add(check.path)
        done: dict[tuple[Words, ...], dict[Words, tuple[Result, ...]]] = {}
        for path, commands in wanted.items():
            sequence = self._sequence(path, commands)
            if sequence not in done:
                done[sequence] = dict(self._run_in_order(path, sequence, project))
            results |= {CommandCheck(path, words): done[sequence][words] for words in commands}
        return results

    def _sequence(self, path: str, commands: list[Words]) -> tuple[Words, ...]:
        """A command may need what the ones before it wrote, so they run too."""
        if not set(commands) <= set(self._gates.get(path, ())):
            self._gates[path] = commands
        gate = self._gates[path]
        return tuple(gate[: max(map(gate.index, commands)) + 1])

    def _run_in_order(
        self, path: str, sequence: Sequence[Words], project: Project
    ) -> Iterator[tuple[Words, tuple[Result, ...]]]:
        checks = [CommandCheck(path, words) for words in sequence]
        folder, earlier = None, set[str]()
        limit = TimeLimit(self._runs.settings.command_timeout_s, "job")
        for check in checks:
            if not (folder and self._runs.is_ready):
                folder = self._fresh(checks, project)
            run, journal, opened = self._execute(check, project, folder, limit)
            earlier |= opened or set()
            self._compiled |= {name for name in earlier if name.endswith(_COMPILED)}
            read = None if opened is None else earlier | self._compiled_for(path)
            activity, wording = (
                journal.activity(SESSION, with_imports=True),
                Wording(project.files, folder.box),
            )
            yield check.words, tuple(self._results(check.words, run, read, activity, project, wording))

    def _run_suite(self, check: SuiteCheck, project: Project) -> tuple[Result, ...]:
        settings, command = self._runs.settings, shlex.join(check.words)
        usual = project.durations.get(command, settings.command_timeout_s)
        limit = TimeLimit(min(settings.command_timeout_s, settings.timeout_s + _SLOWER * usual), "silence")
        folder, began = self._fresh([check], project), time.monotonic()
        run, journal, opened = self._execute(check, project, folder, limit)
        seconds, wording = time.monotonic() - began, Wording(project.files, folder.box)
        used = frozenset(project.files.keys() if opened is None else project.files.keys() & opened)
        cases, whole = _read_suite(check.words, run, journal, project, wording)
        whole = replace(whole, seconds=seconds)
        did = journal.activity(SESSION, with_imports=True)

        def result(name: str, case: Case) -> Result:
            holes = frozenset(did.holes if HOLE_ERROR in case.detail else ())
            return replace(
                _result(name, case, run, project.files, did, wording),
                outcome="undecided" if holes else case.outcome,
                holes=holes,
                used=used,
                exit_status_only=not cases,
                is_whole_command=case is whole,
            )

        return tuple(result(name, case) for name, case in [*cases.items(), (command, whole)])

    def _fresh(self, checks: Sequence[Command], project: Project) -> Folder:
        tools = (tool for check in checks for tool in self._toolchains.of(check, project))
        return self._runs.fresh(project, {name: entry for tool in tools for name, entry in tool.home.items()})

    def _execute(
        self, check: Command, project: Project, folder: Folder, limit: TimeLimit
    ) -> tuple[Run, Journal, set[str] | None]:
        """Run one command. Also returns the files that it opened, if that is known."""
        words, tools = check.words, self._toolchains.of(check, project)
        before = _reports(folder, words)
        job = launch.describe(check, project, tools, self._runs.environment, folder)
        with self._runs.job(job, project, limit) as ended:
            wording, journal = Wording(project.files, folder.box), ended.journal
            opened = folder.workspace.opened()
            written = [file for file, status in _reports(folder, words).items() if before.get(file) != status]
            run = Run(
                ended.ending.exit.status,
                wording.steady(ended.printed()),
                tuple(wording.steady(decode(file.read_bytes())) for file in written),
                ended.ending.breach,
                journal.exited and wording.steady(journal.exited),
                take_coverage(folder.box / layout.TMP, folder.work, project.files),
            )
        require_program(run, check, project)
        return run, journal, opened

    def _compiled_for(self, path: str) -> set[str]:
        return self._compiled if path.endswith(_COMPILED) else set()

    def _results(
        self, words: Words, run: Run, read: set[str] | None, did: Activity, project: Project, wording: Wording
    ) -> Iterator[Result]:
        history, command = self._history[words], shlex.join(words)
        known = did.opened.union((place.path for place in did.ran), history.gated if read is None else read)
        used = frozenset(path for path in known if path in project.files)
        reading = _read(run, project.files)
        cases = list(reading.cases) if reading else []
        expects_tests = history.named_tests or launch.names_tests(launch.spelled_out(words, project))
        fault = _fault(run, reading, expects_tests=expects_tests) or _vanished(history, cases, project)
        _remember(history, cases, used, project)
        named = [(f"{command}::{case.name}", case) for case in cases]
        if fault or not cases:
            named.append((command, Case("", "failed" if fault else "passed", fault)))
        holes = frozenset(did.holes) | jobs.placeholders(used, project)
        if read is None and any(case.outcome == "failed" for _, case in named):
            holes |= jobs.placeholders(project.files, project)
        for name, case in named:
            result = _result(name, case, run, used or project.files, did, wording)
            yield replace(
                result,
                outcome="undecided" if holes else case.outcome,
                holes=holes,
                used=used.union(frame.path for frame in result.frames),
                exit_status_only=not (reading or expects_tests),
            )


def _result(
    name: str, case: Case, run: Run, files: Collection[str], did: Activity, wording: Wording
) -> Result:
    verdict = _verdict(name, case, files)
    failed = case.outcome == "failed"
    if failed and not case.name and case.detail not in run.output:
        verdict = verdict.model_copy(update={"output": run.output[-8000:]})
    return Result(
        id=name,
        outcome=case.outcome,
        message=wording.message(verdict) or case.detail[:200],
        error=wording.error(verdict) if failed else "",
        log=wording.log(verdict, did.connected)[-32000:],
        frames=tuple(Place(path, line) for each in verdict.raised for path, line, _ in each.frames),
        ran=frozenset(place for place in (*did.ran, *run.coverage.ran) if place.path in files),
        measured=run.coverage.measured,
        called=frozenset(did.called),
        seconds=case.seconds,
    )


def _remember(history: _History, cases: Sequence[Case], used: Collection[str], project: Project) -> None:
    history.named_tests |= any(case.outcome == "passed" for case in cases)
    for case in cases:
        if case.outcome == "failed" and case.name not in history.failed and case.name not in project.files:
            leaf = re.escape(re.split(r" > |::", case.name)[-1]).encode()
            definition = re.compile(rb"(?:\b(?:test|it)\(\s*['\"`]|\b(?:fn|func|def) )" + leaf + rb"['\"`(]")
            for path in sorted(set(used) - history.gated):
                if definition.search(content_of(project.files[path])):
                    history.failed[case.name] = path, project.files[path]
                    break


def _vanished(history: _History, cases: Sequence[Case], project: Project) -> str:
    """A test that failed cannot be got rid of by keeping it from running."""
    if any(case.outcome == "failed" for case in cases):
        return ""
    reported = {case.name.rpartition(" > ")[2].partition("/")[0] for case in cases}
    reported |= {group for case in cases for group in case.name.split(" > ")}
    for name, (path, content) in history.failed.items():
        if name.rpartition(" > ")[2] not in reported and project.files.get(path) == content:
            return f"NoTests: the test {name!r} of {path} no longer runs"
    return ""


def _reports(folder: Folder, words: Words) -> Mapping[Path, tuple[int, int]]:
    """The files that were written since the workspace was set up and may be reports, with time and size."""
    files = [folder.box / layout.TMP / name for name in (launch.PYTEST_REPORT, launch.JSON_REPORT)]
    for top in (folder.work / name for name in folder.workspace.altered()):
        inside = () if top.is_symlink() else os.walk(top)
        files += [top, *(Path(parent, name) for parent, _, names in inside for name in names)]
    found = {}
    for file in sorted(files):
        is_named = any(word.endswith(file.name) for word in words if "report" in word or "junit" in word)
        if (
            (is_named or file.suffix in (".xml", ".tap") or file.name == launch.JSON_REPORT)
            and file.exists()
            and file.resolve() == file
        ):
            status = file.stat()
            if stat.S_ISREG(status.st_mode) and status.st_size <= OUTPUT_MB * 2**20:
                found[file] = status.st_mtime_ns, status.st_size
    return {file: status for file, status in found.items() if not folder.workspace.is_as_given(file)}


def _read_suite(
    words: Sequence[str], run: Run, journal: Journal, project: Project, wording: Wording
) -> tuple[dict[str, Case], Case]:
    """Return the tests by id, and the run as a whole.

    That fails only for what no test explains. Otherwise its detail says why some tests were not reached.
    """
    command = shlex.join(words)
    if journal.cases or journal.started:
        cases = {
            name: replace(case, detail=wording.steady(case.detail)) for name, case in journal.cases.items()
        }
        if unfinished := [name for name in journal.started if name not in cases]:
            cause = run.breach or "Crash: the process ended before the test did"
            return cases | {name: Case(name, "failed", cause) for name in unfinished}, Case("", "passed")
        reading: Reading | None = Reading(list(cases.values()))
    else:
        reading, modules = _read(run, project.files), _modules(project.files)
        found = reading.cases if reading else ()
        cases = {_node_id(case.name, modules) or f"{command}::{case.name}": case for case in found}
    if not run.breach and run.status and (low := _LOW_COVERAGE.search(run.output)):
        return cases, Case("", "failed", low[0])
    fault = _fault(run, reading, expects_tests=False)
    is_empty = run.status == _NO_TESTS and not run.breach and command.startswith(("pytest", "python"))
    if fault and not (is_empty or fault.startswith("NoTests")):
        return cases, Case("", "failed", fault)
    if run.status and cases and stops_at_a_failure(words, project):
        return cases, Case("", "passed", "it stops at its first failure")
    return cases, Case("", "passed", reading.cut_short if reading else "")


def _modules(files: Collection[str]) -> dict[str, str]:
    """Return each Python file by every name that it may be imported under. The nearest to the top wins."""
    names: dict[str, str] = {}
    for path in sorted((path for path in files if path.endswith(".py")), key=lambda path: path.count("/")):
        parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
        for start in range(len(parts)):
            names.setdefault(".".join(parts[start:]), path)
    return names


def _node_id(name: str, modules: dict[str, str]) -> str:
    """Turn unittest's `tests.test_a.A.test_b` into `tests/test_a.py::A::test_b`; else return nothing."""
    if (unloaded := name.removeprefix("unittest.loader._FailedTest.")) != name:
        return modules.get(unloaded, "")
    module, *rest = name.rsplit(".", 2)
    is_test = len(rest) == 2 and rest[1].startswith("test") and module in modules
    return "::".join([modules[module], *rest]) if is_test else ""


def require_program(run: Run, check: CommandCheck | SuiteCheck, project: Project) -> None:
    if isinstance(check, InstallCheck) and run.status == NOT_INSTALLED:
        raise Unavailable(f"The project cannot be installed: {run.output.strip()} {OTHER_SUITE}")
    if run.status and (lack := _lack(run, check.words, project)):
        if isinstance(check, SuiteCheck):
            raise Unavailable(f"The project's test command `{shlex.join(check.words)}` {lack} {OTHER_SUITE}")
        raise Unavailable(f"The check `{shlex.join(check.words)}` {lack}")


def _lack(run: Run, words: Sequence[str], project: Project) -> str:
    asked = re.split(r"[\s;&|']+", spelled_out(words, project))
    if run.status in (126, 127):
        for name in _NOT_FOUND.findall(run.output):
            if name in asked and not _is_the_projects(name):
                if words[0] in NODE_MANAGERS and name != words[0]:
                    return f"needs `{name}`, which is not installed. Run `{words[0]} install` in the project."
                return f"needs `{name}`, which was not found. {how_to_get(name)}, and have it on PATH."
        hidden = [path for path in _HIDDEN.findall(run.output) if Path(path).exists()]
        if hidden and not _is_the_projects(words[0]) and project.files.keys().isdisjoint(asked[1:2]):
            return f"needs {hidden[0]}, which the sandbox hides. Add its folder to `read` under [sandbox]."
    if "bad option: --experimental-strip-types" in run.output:
        return "needs a Node.js that runs TypeScript. Install version 22.18 or newer, and have it on PATH."
    if words[0] == "npx" and "ENOTCACHED" in run.output:
        return "needs a package that is not installed. Run `npm install` in the project."
    if (module := _NO_MODULE.match(run.output)) and module[1] not in jobs.own_names(project, ()):
        return f'needs the Python package that has `{module[1]}`. Add it to "test_requirements".'
    if toolchain := _NO_TOOLCHAIN.match(run.output):
        return f"has no Rust toolchain ({toolchain[0]}). Install it with `rustup toolchain install`."
    return ""


def _is_the_projects(program: str) -> bool:
    """A script of the project, or what an earlier command should have built."""
    return "/" in program and not Path(program).is_absolute() and "node_modules" not in program
