"""Any program as a harness: it gets the project in a folder, the job in words, and the proxy's address."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from orbit.bench.harnesses import prompts
from orbit.bench.harnesses.base import Ending, Trial, can_confine, last_words, run_confined, run_plain
from orbit.bench.harnesses.prompts import TEST_SCRIPT
from orbit.bench.task import Task
from orbit.core.errors import Unavailable, UsageError
from orbit.core.settings import Settings
from orbit.core.text import digest, suggestion
from orbit.environment.selection import Environment
from orbit.sandbox.workspace import Entry, Script, entries, place
from orbit.verify.base import CommandCheck, ModuleCheck, PytestCheck
from orbit.verify.launch import runnable

PLACEHOLDERS = (
    "job",
    "job_file",
    "files",
    "read",
    "tests",
    "model",
    "litellm_model",
    "base_url",
    "window",
    "home",
)
_PLACEHOLDER = re.compile(r"(?<!\$)\{([a-z_]+)\}")
_OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "AWS_EC2_METADATA_DISABLED": "true",
    "HF_HUB_OFFLINE": "1",
}


@dataclass(frozen=True)
class Command:
    name: str
    words: tuple[str, ...]
    """A word with `{files}` or `{read}` is repeated for each such file."""
    variables: Mapping[str, str] = field(default_factory=dict)
    home: Callable[[Trial], Mapping[str, str]] = field(default=lambda _: {}, repr=False)
    """Files for its home folder."""
    runs_tests: bool = True
    """It leaves running the tests to the model, which must then be told how."""
    package: str = ""
    """On PyPI."""
    confined: bool = True
    may_overrun = True

    def identity(self, settings: Settings) -> str:
        for name in (name for word in self.words for name in _PLACEHOLDER.findall(word)):
            if name not in PLACEHOLDERS:
                fix = suggestion(name, PLACEHOLDERS) or f" There are: {', '.join(PLACEHOLDERS)}."
                raise UsageError(f"The command of {self.name} has no placeholder {{{name}}}.{fix}")
        installed = (each.name for root in self._installation() for each in root.glob("lib/*/*/*.dist-info"))
        if self.confined and not can_confine():
            raise Unavailable(
                f"{self.name} may run commands that a model wrote, and this system does not allow the Linux "
                "user namespaces that would confine it. Allow them, or run the bench in a container of its "
                "own with --unconfined."
            )
        return digest(*self.words[1:], repr(self.variables), *sorted(installed))

    def run(self, trial: Trial) -> Ending:
        environment, home = trial.judge.environment(trial.task), trial.box / "home"
        job = prompts.job(trial.task, runs_tests=self.runs_tests)
        stage(trial.task, environment, trial.work)
        lay_out(home, {name: text.encode() for name, text in {**self.home(trial), "job.md": job}.items()})
        (trial.box / "tmp").mkdir()
        words = [
            str(self._program()),
            *(each for word in self.words[1:] for each in _filled(word, trial, job)),
        ]
        variables = _variables(trial, environment.python) | dict(self.variables)
        if self.confined:
            named = (Path(word) for word in self.words if Path(word).is_absolute() and os.path.isfile(word))  # noqa: PTH113
            readable = [self._program(), *self._installation(), *named, *environment.readable]
            readable += [*map(Path, trial.settings.sandbox.read), *trial.task.plan.linked.values()]
            status = run_confined(words, variables, readable, trial)
        else:
            status = run_plain(words, trial.work, variables, trial, trial.log)
        for name in ("home", "tmp"):
            shutil.rmtree(trial.box / name, ignore_errors=True)
        never_began = status is not None and trial.task.to_write and not trial.proxy.account.first_asked
        return Ending(status is None, last_words(trial.log) if never_began else "")

    def _program(self) -> Path:
        if found := shutil.which(Path(self.words[0]).expanduser()):
            return Path(found).absolute()
        install = f"Install it with `pipx install {self.package}`, or give its path with --program "
        fix = f"{install}{self.name}=PATH." if self.package else "Give its whole path."
        raise UsageError(
            f"The harness {self.name} needs the program {self.words[0]}, which is not here. {fix}"
        )

    def _installation(self) -> Iterator[Path]:
        """The virtual or conda environment that holds the program, and the Python behind that."""
        for program in dict.fromkeys([self._program(), self._program().resolve()]):
            root = program.parent.parent
            if (root / "pyvenv.cfg").exists() or (root / "conda-meta").exists():
                python = (root / "bin/python").resolve()
                yield from (root, python, python.parent.parent / "lib")


def custom(definition: str) -> Command:
    """From `NAME=WORDS`."""
    name, _, text = (part.strip() for part in definition.partition("="))
    try:
        words = tuple(shlex.split(text))
    except ValueError as error:
        raise UsageError(f"--command {name}: {error}. Quote its words as a shell would.") from None
    if not (words and re.fullmatch(r"\w[\w.+-]*", name)):
        raise UsageError("--command takes a plain name and a command, as in 'mine=my-agent --task {job}'.")
    return Command(
        name,
        tuple(
            str(Path(each).absolute()) if each.startswith("./") and Path(each).is_file() else each
            for each in words
        ),
    )


def litellm_model(trial: Trial) -> str:
    """Only Ollama's own API can set the window."""
    upstream = trial.proxy.account.upstream
    return f"{'ollama_chat' if upstream.is_ollama else 'openai'}/{upstream.model}"


def _filled(word: str, trial: Trial, job: str) -> list[str]:
    """In one pass, so that braces in a job stay as they are."""
    task, upstream = trial.task, trial.proxy.account.upstream
    values = {
        "job": job,
        "job_file": str(trial.box / "home/job.md"),
        "tests": prompts.TEST_SCRIPT,
        "model": upstream.model,
        "litellm_model": litellm_model(trial),
        "base_url": trial.proxy.standing_for(upstream.api),
        "window": str(upstream.window),
        "home": str(trial.box / "home"),
    }
    needs = (need for path in task.to_write for need in task.plan.tasks[path].dependencies)
    listed = {"files": task.to_write, "read": [x for x in dict.fromkeys(needs) if x not in task.to_write]}
    paths = next((paths for name, paths in listed.items() if f"{{{name}}}" in word), [""])

    def with_path(path: str) -> str:
        return _PLACEHOLDER.sub(lambda found: values.get(found[1], argument(path)), word)

    return [with_path(path) for path in paths]


def _variables(trial: Trial, python: Path) -> dict[str, str]:
    """None of the user's, but for those that the sandbox's settings name."""
    upstream, proxy = trial.proxy.account.upstream, trial.proxy
    return {
        "PATH": os.pathsep.join([str(python.parent), "/usr/local/bin", os.defpath, str(trial.work)]),
        "HOME": str(trial.box / "home"),
        "TMPDIR": str(trial.box / "tmp"),
        "LANG": "C.UTF-8",
        **dict.fromkeys(("OPENAI_API_BASE", "OPENAI_BASE_URL"), proxy.standing_for(upstream.api)),
        "OLLAMA_API_BASE": proxy.standing_for(upstream.transport.address.root),
        **dict.fromkeys(("OPENAI_API_KEY", "OLLAMA_API_KEY"), proxy.key),
        **_OFFLINE,
        **{name: os.environ[name] for name in trial.settings.sandbox.env if name in os.environ},
    }


TESTS_S = 120
"""For one run of the tests, so that an endless loop costs a harness one try and not the task."""


def stage(task: Task, environment: Environment, work: Path) -> None:
    lay_out(work, {**entries(task.project({})), TEST_SCRIPT: Script(_script(task, environment).encode())})


def lay_out(folder: Path, files: Mapping[str, Entry]) -> None:
    for path, entry in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        place(folder / path, entry)


def argument(path: str) -> str:
    return f"./{path}" if path.startswith(("-", "@")) else path


def _script(task: Task, environment: Environment) -> str:
    roots = (*task.plan.roots, *environment.roots, *filter(None, [environment.lent]))
    lines = [
        "#!/bin/sh",
        'cd "$(dirname "$0")" || exit',
        f"export PYTHONPATH={shlex.quote(os.pathsep.join(map(str, roots)))}",
        "export PYTHONHASHSEED=0 PYTHONDONTWRITEBYTECODE=1",
        f'limit=$(command -v timeout >/dev/null && echo "timeout {TESTS_S}")',
        *(f"$limit {shlex.join(words)} || exit" for words in _steps(task, environment.python)),
    ]
    return "\n".join(lines) + "\n"


def _steps(task: Task, python: Path) -> Iterator[list[str]]:
    """Failures are shown briefly, since a harness pays for every line that it passes on."""
    project = task.project({})
    options = {"doctest_optionflags": "ELLIPSIS", **project.pytest_options}
    pytest = [str(python), "-m", "pytest", "-qq", "--tb=short", "-rN", "--maxfail=3", "-pno:cacheprovider"]
    pytest += ["-c", os.devnull, "--rootdir=.", "--confcutdir=."]
    pytest += [f"--override-ini={name}={value}" for name, value in options.items()]
    pytest += [f"--deselect={name}" for name in project.deselect]
    if selectors := [check.selector for check in task.checks if isinstance(check, PytestCheck)]:
        yield [*pytest, *map(argument, selectors)]
    if paths := [check.path for check in task.checks if isinstance(check, ModuleCheck) and check.doctests]:
        yield [*pytest, "--doctest-modules", "-o", "consider_namespace_packages=true", *map(argument, paths)]
    yield from (runnable(check.words, python) for check in task.checks if isinstance(check, CommandCheck))


# Without a git repository, which it makes, it would take the folder of its first file for the project's.
_AIDER = """
    aider --model {litellm_model} --model-metadata-file {home}/models.json --no-analytics --no-check-update
    --no-show-release-notes --no-show-model-warnings --no-detect-urls --disable-playwright
    --no-suggest-shell-commands --yes-always --no-pretty --no-fancy-input
    --git --no-gitignore --no-auto-commits --no-dirty-commits
    --input-history-file {home}/input.history --chat-history-file {home}/chat.md
    --auto-test --test-cmd {tests} --message-file {job_file} --read={read} --file={files}
"""
# Its limits on dollars and on badly formed replies are off, so that it too may use the whole budget.
_MINI = """
    mini --model {litellm_model} --yolo --exit-immediately --cost-limit 0 --task={job}
    --config CONFIG --config agent.max_consecutive_format_errors=0
"""


def _aiders_home(trial: Trial) -> Mapping[str, str]:
    name, window = litellm_model(trial), trial.proxy.account.upstream.window
    limits = dict.fromkeys(("max_tokens", "max_input_tokens", "max_output_tokens"), window)
    prices = dict.fromkeys(("input_cost_per_token", "output_cost_per_token"), 0)
    models = json.dumps({name: {**limits, **prices, "litellm_provider": name.split("/")[0], "mode": "chat"}})
    # aider downloads a table of prices unless it finds a fresh one.
    return {"models.json": models, ".aider/caches/model_prices_and_context_window.json": models}


def _aider(name: str, edit_format: str) -> Command:
    words = (*shlex.split(_AIDER), "--edit-format", edit_format)
    return Command(name, words, home=_aiders_home, runs_tests=False, package="aider-chat")


def _mini(name: str, config: str, *more: str) -> Command:
    variables = {"MSWEA_CONFIGURED": "true", "MSWEA_COST_TRACKING": "ignore_errors"}
    words = (*shlex.split(_MINI.replace("CONFIG", config)), *more)
    return Command(name, words, variables, package="mini-swe-agent")


PEERS = (
    _aider("aider", "whole"),
    _aider("aider-diff", "diff"),
    _mini("mini-swe-agent", "mini_textbased.yaml", "--model-class", "litellm_textbased"),
    _mini("mini-swe-agent-tools", "mini.yaml"),
)
