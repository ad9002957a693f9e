"""Starts a command so that its runner names each test, and finds the toolchains that it needs.

A toolchain is asked where it lives outside the sandbox, and so never in a project's folder, whose files could
choose the program that answers.
"""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from orbit.environment.selection import Environment
from orbit.sandbox.runner import layout
from orbit.sandbox.workspace import Entry, Folder, Link, Project
from orbit.verify import coverage
from orbit.verify.base import CommandCheck, InstallCheck, SuiteCheck, content_of
from orbit.verify.jobs import overrides

PYTEST_REPORT = "pytest-report.xml"
JSON_REPORT = "orbit-report.json"
NODE_MANAGERS = ("npm", "pnpm", "yarn")
_LAST_RUNNER = re.compile(
    r"(?:^|[\s/])(mocha|(?:vitest|jest)(?!.*(?:--reporter|--json)))(?=\s|$)(?!.*(?:[&|;>]| bench))"
)
"""Of two reporters, mocha takes the last."""
_BAILS = re.compile(r"\s(--bail|-b)\b")
_NAMES_TESTS = re.compile(
    r"\bnode\b[^&|;]* --test(?![\w-])(?!.*--test-reporter)"
    r"|\b(go|cargo( \+\S+)?) test\b(?!.*( --no-run| -c\b| -bench))"
    r"|(^|[\s/'])pytest(?=\s|$)(?!.*--co)|-m unittest\b|manage\.py test\b"
    r"|--junit-?xml|reporters?[= ](junit|tap)\b|--tap\b"
)


@dataclass(frozen=True)
class Toolchain:
    path: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    locations: Mapping[str, str] = field(default_factory=dict)
    """Variables that name a folder of this machine."""
    caches: Mapping[str, str] = field(default_factory=dict)
    """Variables that name a folder to keep between runs. Its owner must notice every change of a source."""
    home: Mapping[str, Entry] = field(default_factory=dict)


def spelled_out(words: Sequence[str], project: Project) -> str:
    """The command, with the script of `package.json` that it stands for."""
    text = shlex.join(words)
    if words[0] in NODE_MANAGERS:
        with contextlib.suppress(ValueError, LookupError, TypeError):
            folder = f"{words[words.index('--prefix') + 1]}/" if "--prefix" in words else ""
            scripts = json.loads(content_of(project.files[f"{folder}package.json"]))["scripts"]
            return " ; ".join([text, *(scripts[word] for word in words[1:] if word in scripts)])
    return text


def names_tests(command: str) -> bool:
    """Whether silence from this command means that its tests did not run."""
    return _NAMES_TESTS.search(command) is not None


def stops_at_a_failure(words: Sequence[str], project: Project) -> bool:
    """Whether a failing test keeps the rest of this command from running, and no flag can prevent that."""
    command = spelled_out(words, project)
    runner = _LAST_RUNNER.search(command)
    bails = _BAILS.search(command) and not (runner and runner[1] == "mocha")
    is_chained = re.search(r"(\b(vitest|jest|mocha|pytest|run test\S*)|--test)\b[^;]*&&", command)
    return bool(bails or is_chained or re.search(r"\s--?failfast\b", command))


def describe(
    check: CommandCheck | SuiteCheck,
    project: Project,
    tools: Sequence[Toolchain],
    environment: Environment,
    folder: Folder,
) -> dict[str, object]:
    """The command's part of a job."""
    if isinstance(check, InstallCheck):
        details = {"modules": check.modules, "scripts": check.scripts, "tools": str(environment.installers)}
        script = folder.boot / layout.PACKAGE / "installing.py"
        given = json.dumps({**details, "distributions": environment.distributions})
        start = [str(environment.python), "-I", str(script), given]
        return {"command": start, "traced": False, "variables": {}, "locations": {}, "path": []}
    words, is_suite = check.words, isinstance(check, SuiteCheck)
    command = spelled_out(words, project)
    preload = json.dumps(str(folder.boot / layout.PACKAGE / "early_exit.cjs"), ensure_ascii=False)
    # On a pipe, node's own choice of reporter depends on its version.
    reporter = "" if "--test-reporter" in command else " --test-reporter=tap"
    variables = {
        "NODE_OPTIONS": f"--require {preload}{reporter}",
        "NODE_V8_COVERAGE": str(folder.box / layout.TMP / coverage.NAME),
        "PYTEST_ADDOPTS": shlex.join(overrides(project) if is_suite else _pytest_options(project, folder)),
    }
    if is_suite:
        variables["PYTEST_PLUGINS"] = f"{layout.PACKAGE}.outcomes"
        variables[layout.JOB_VARIABLE] = str(folder.box / layout.JOB)
    if not is_suite or words[0] in (*NODE_MANAGERS, "npx"):  # or a runner may wait for the next change
        variables |= {"CI": "1", "NO_COLOR": "1"}
    for tool in tools:
        variables |= tool.variables
        variables |= {name: str(folder.box / layout.CACHE / cache) for name, cache in tool.caches.items()}
    first = [environment.python.parent, folder.work / "node_modules/.bin"]
    return {
        "command": [
            *runnable(_covered(words, folder), environment.python),
            *_reporter(words, command, folder),
        ],
        "traced": not is_suite or bool(project.line_files) or words[0] not in ("pytest", "python"),
        "variables": variables,
        "locations": {name: path for tool in tools for name, path in tool.locations.items()},
        "path": [str(each) for each in (*first, *(entry for tool in tools for entry in tool.path))],
    }


def _covered(words: Sequence[str], folder: Folder) -> Sequence[str]:
    """Return a `go test` with the flags that make it write its coverage, unless it has its own."""
    if words[0] != "go" or "test" not in words or any(word.startswith("-cover") for word in words):
        return words
    at, profile = words.index("test") + 1, folder.box / layout.TMP / f"{coverage.NAME}.out"
    return [*words[:at], "-coverpkg=./...", f"-coverprofile={profile}", *words[at:]]


def runnable(words: Sequence[str], python: Path) -> list[str]:
    if words[0] == "pytest":  # a pytest that is lent has no script
        return [python.name, "-m", *words]
    if len(words) > 2 and words[1].endswith("manage.py") and words[2] == "test":
        return [*words, "--verbosity=2", "--noinput"]
    return [*words, "-v"] if tuple(words[1:3]) == ("-m", "unittest") else list(words)


def _reporter(words: Sequence[str], command: str, folder: Folder) -> list[str]:
    """Return the flags with which a JavaScript runner names its tests, if the command ends in one."""
    found = _LAST_RUNNER.search(command)
    if not (found and words[0] in (*NODE_MANAGERS, "npx", found[1], f"node_modules/.bin/{found[1]}")):
        return []
    report = folder.box / layout.TMP / JSON_REPORT
    flags = {
        "vitest": ["--reporter=dot", "--reporter=json", f"--outputFile.json={report}"],
        "jest": ["--json", f"--outputFile={report}"],
        "mocha": ["--reporter=tap"],
    }[found[1]]
    # Two runs can be compared only if neither stops at its first failure. Only mocha takes the flag twice.
    if found[1] == "mocha":
        flags.append("--no-bail")
    elif not _BAILS.search(command):
        flags.append("--bail=0")
    return ["--", *flags] if words[0] == "npm" and "--" not in words else flags


def _pytest_options(project: Project, folder: Folder) -> Iterator[str]:
    yield f"--junitxml={folder.box / layout.TMP / PYTEST_REPORT}"
    yield "--tb=short"
    yield from (f"--ignore={folder.work / name}" for name in project.linked)
    yield from overrides(project)


@dataclass(frozen=True)
class _Language:
    programs: tuple[str, ...]
    suffixes: tuple[str, ...]
    manifest: str
    find: Callable[[], Toolchain]
    fix: str


def _program(name: str) -> Toolchain:
    found = shutil.which(name)
    if found is None:
        return Toolchain()
    path = Path(found).absolute()
    return Toolchain((path.parent,), (path, *_installation(path.resolve())))


def _installation(program: Path) -> Iterator[Path]:
    """Not a whole prefix, which may be the home folder or hold credentials."""
    if "node_modules" in program.parts:
        yield Path(*program.parts[: program.parts.index("node_modules") + 1])
    elif program.parent.name == "bin" and program.parents[1] not in (Path.home(), Path.home() / ".local"):
        yield from (program.parents[1] / name for name in ("bin", "lib", "lib64", "libexec", "include"))
        yield program.parents[1] / "pyvenv.cfg"


def _ask(*command: str) -> list[str]:
    variables = {**os.environ, "GOTOOLCHAIN": "local"}
    try:
        done = subprocess.run(
            command, cwd=os.sep, env=variables, input="", capture_output=True, text=True, timeout=60
        )
    except (OSError, subprocess.TimeoutExpired):
        return []
    return [] if done.returncode else done.stdout.splitlines()


def _node() -> Toolchain:
    """A version manager's shim gives way to the program that it stands for."""
    real = _program(next(iter(_ask("node", "-p", "process.execPath")), "node"))
    quiet = {"npm_config_update_notifier": "false", "npm_config_offline": "true"}
    return Toolchain(real.path, real.readable, quiet)


def _go() -> Toolchain:
    answer = _ask("go", "env", "GOROOT", "GOMODCACHE")
    if len(answer) != 2:
        return Toolchain()
    root, modules = map(Path, answer)
    return Toolchain(
        path=(root / "bin",),
        readable=(root, modules, (root / "bin/go").resolve()),
        # -v names each test, and -count=1 runs it even if Go remembers its result.
        variables={"GOFLAGS": "-v -count=1 -buildvcs=false", "GOPROXY": "off"},
        locations={"GOROOT": str(root), "GOMODCACHE": str(modules)},
        caches={"GOCACHE": "go"},
        home={".config/go/telemetry/mode": b"off"},  # or each run leaves an uploader behind
    )


def _rust() -> Toolchain:
    rustup = Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup")
    cargo = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    crates = [folder for folder in (cargo / "registry", cargo / "git") if folder.is_dir()]
    program = _program("cargo")
    return Toolchain(
        path=program.path,
        readable=(*program.readable, rustup, *crates),
        variables={"CARGO_NET_OFFLINE": "true", "RUSTUP_AUTO_INSTALL": "0"},
        locations={"RUSTUP_HOME": str(rustup)},
        caches={"CARGO_TARGET_DIR": "cargo"},
        home={f".cargo/{folder.name}": Link(folder) for folder in crates},  # and not its credentials
    )


_LANGUAGES = (
    _Language(
        ("node", "npm", "npx", "pnpm", "yarn"),
        (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"),
        "package.json",
        _node,
        "Install it (Node.js: https://nodejs.org)",
    ),
    _Language(("go", "gofmt"), (".go",), "go.mod", _go, "Install Go (https://go.dev/dl)"),
    _Language(("cargo", "rustc"), (".rs",), "Cargo.toml", _rust, "Install Rust (https://rustup.rs)"),
)


class Toolchains:
    """Looks each one up once, when a command first needs it."""

    def __init__(self) -> None:
        self._found: dict[str | _Language, Toolchain] = {}

    def of(self, check: CommandCheck | SuiteCheck, project: Project) -> list[Toolchain]:
        """A script or a makefile may start any compiler, so the project's languages count too."""
        program = check.words[0]
        suffix = PurePosixPath(check.path).suffix if isinstance(check, CommandCheck) else ""
        needs: list[str | _Language] = [
            each
            for each in _LANGUAGES
            if program in each.programs or suffix in each.suffixes or each.manifest in project.files
        ]
        if Path(program).is_absolute() or Path(program).name == program:
            needs.append(program)
        for need in needs:
            if need not in self._found:
                self._found[need] = _program(need) if isinstance(need, str) else need.find()
        return [self._found[need] for need in needs]


def how_to_get(program: str) -> str:
    if "node_modules" in program:
        return "Run `npm install` in the project"
    return next((each.fix for each in _LANGUAGES if program in each.programs), "Install it")
