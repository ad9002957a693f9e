"""The acceptance tests of a draft: a hole for each requirement, which uses the program from outside."""

import re
from collections.abc import Sequence

from orbit.knowledge.words import keywords
from orbit.spec.schema import Criterion

_WORDS_IN_A_NAME = 6
_RUNNER = '''\
import os
import subprocess
import sys
from pathlib import Path


def run(folder: Path, *arguments: str, stdin: str = "", **variables: str) -> subprocess.CompletedProcess[str]:
    """Run the command in a folder, with these environment variables. No run may end in a traceback."""
    paths = [str(Path(__file__).resolve().parent.parent{root}), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = {{**os.environ, "PYTHONPATH": os.pathsep.join(paths), **variables}}
    command = [sys.executable, "-m", "{module}", *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, input=stdin, capture_output=True, text=True)
    assert "Traceback (most recent call last)" not in done.stderr, done.stderr
    return done
'''


def acceptance_names(criteria: Sequence[Criterion]) -> list[str]:
    """Return a test's name for each. It follows the words, so that it stays when other items change."""
    names: list[str] = []
    for criterion in criteria:
        words = re.findall(r"[a-z0-9]+", " ".join(keywords(criterion.text)).lower())
        stem = "_".join(["test", *list(dict.fromkeys(words))[:_WORDS_IN_A_NAME]])[:70]
        names.append(
            next(x for n in range(len(names) + 1) if (x := stem + f"_{n + 1}" * bool(n)) not in names)
        )
    return names


def acceptance_interface(names: Sequence[str], command: str, *, in_src: bool) -> str:
    """`command` is the module that runs the program, if it has a command line."""
    runner = _RUNNER.format(module=command, root=' / "src"' * in_src) if command else ""
    fixtures = "tmp_path" if command else "tmp_path, monkeypatch"
    return "\n\n".join(filter(None, [runner, *(f"def {name}({fixtures}):\n    ...\n" for name in names)]))


def acceptance_purpose(command: str) -> str:
    how = (
        "Use the program only through `run(tmp_path, ...)`, and the files that it reads and writes there."
        if command
        else "Use the project as its users do: a web app by its HTTP routes, through a test client, and a "
        "library by its public names. Keep each test's files in tmp_path."
    )
    return f"Acceptance tests, one for each requirement. {how} Assert only what the requirements state."
