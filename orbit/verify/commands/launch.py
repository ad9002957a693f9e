"""How a check command is started, so that the test runners that ORBIT knows name their tests."""

import contextlib
import json
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from orbit.verify.base import Project
from orbit.verify.commands.toolchains import Toolchain
from orbit.verify.environment import Environment
from orbit.verify.folder import Folder
from orbit.verify.jobs import content_of
from orbit.verify.runner import layout

PYTEST_REPORT = "pytest-report.xml"
_NAMES_TESTS = re.compile(
    r"\bnode\b[^&|;]* --test(?![\w-])(?!.*--test-reporter)"
    r"|\b(go|cargo( \+\S+)?) test\b(?!.*( --no-run| -c\b| -bench))"
    r"|(^|[\s/'])pytest(?=\s|$)(?!.*--co)|-m unittest\b"
    r"|--junit-?xml|reporters?[= ](junit|tap)\b|--tap\b"
)


def spelled_out(words: Sequence[str], project: Project) -> str:
    """The command, with the script of `package.json` that it stands for."""
    text = shlex.join(words)
    if words[0] in ("npm", "pnpm", "yarn") and "package.json" in project.files:
        with contextlib.suppress(ValueError, LookupError, TypeError):
            scripts = json.loads(content_of(project.files["package.json"]))["scripts"]
            return " ; ".join([text, *(scripts[word] for word in words[1:] if word in scripts)])
    return text


def names_tests(command: str) -> bool:
    """Whether silence from this command means that its tests did not run."""
    return _NAMES_TESTS.search(command) is not None


def describe(
    words: Sequence[str],
    project: Project,
    tools: Sequence[Toolchain],
    environment: Environment,
    folder: Folder,
) -> dict[str, object]:
    """The command's part of a job."""
    command = spelled_out(words, project)
    preload = json.dumps(str(folder.boot / layout.PACKAGE / "early_exit.cjs"), ensure_ascii=False)
    # On a pipe, node's own choice of reporter depends on its version.
    reporter = "" if "--test-reporter" in command else " --test-reporter=tap"
    variables = {
        "CI": "1",
        "NO_COLOR": "1",
        "NODE_OPTIONS": f"--require {preload}{reporter}",
        "PYTEST_ADDOPTS": shlex.join(_pytest_options(project, environment, folder)),
    }
    for tool in tools:
        variables |= tool.variables
        variables |= {name: str(folder.box / layout.CACHE / cache) for name, cache in tool.caches.items()}
    first = [environment.python.parent, folder.work / "node_modules/.bin"]
    return {
        "command": runnable(words, environment.python),
        "variables": variables,
        "locations": {name: path for tool in tools for name, path in tool.locations.items()},
        "path": [str(each) for each in (*first, *(entry for tool in tools for entry in tool.path))],
    }


def runnable(words: Sequence[str], python: Path) -> list[str]:
    if words[0] == "pytest":  # a pytest that is lent has no script
        return [python.name, "-m", *words]
    return [*words, "-v"] if tuple(words[1:3]) == ("-m", "unittest") else list(words)


def _pytest_options(project: Project, environment: Environment, folder: Folder) -> Iterator[str]:
    yield f"--junitxml={folder.box / layout.TMP / PYTEST_REPORT}"
    yield "--tb=short"
    yield from (f"--ignore={folder.work / name}" for name in project.linked)
    yield from (f"-p{name}" for name, _ in environment.plugins)
