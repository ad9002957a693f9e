"""Measures how often the first request of `orbit fix` shows a function of the real fix in full.

    python -m scripts.locate_functions ISSUES.json... --clone sympy/sympy=CLONE... --runs SWE_FIXER_CLONE \\
        --python ENV/bin/python --results FOLDER [--newest 30] [--skip 0] [--tests-only]

ISSUES are lists of SWE-bench instances. InternLM/SWE-Fixer's results have each one's test patch and the names
of its tests. An issue is used if one of those fails before the real fix and passes after it. ORBIT is given
the issue and these tests, with a window of 16K. To save hours, the suite is the files of the test patch.
"""

import argparse
import ast
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path

from orbit.models.tokens import TokenCounter
from orbit.repo.codebase import git, git_bytes
from orbit.service.fix import LONGEST_TEXT
from scripts.locate_issues import Instance, fixed_files
from tests.support.server import MODEL, Answer, Fail, ScriptedServer, Seen

Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Row:
    name: str
    tests: list[str]
    """Empty if the issue does not run here."""
    changed: list[str]
    """The functions that the real fix changes. One that only adds code has none, and counts as a miss."""
    shown: list[str]
    tokens: int = 0


def published_tests(runs: Path, name: str) -> tuple[str, list[str]]:
    """Return an issue's test patch, and the names of the tests that it says must come to pass."""
    listed = git(runs, "ls-tree", "-r", "--name-only", "HEAD", "result")
    folder = re.findall(rf"(?m)^(.*/{name})/report\.json$", listed)[-1]
    script, report = (git(runs, "show", f"HEAD:{folder}/{file}") for file in ("eval.sh", "report.json"))
    outcomes = json.loads(report)[name]["tests_status"]["FAIL_TO_PASS"]
    return re.split(r"EOF_\d+'?\n", script)[1], [x for names in outcomes.values() for x in names]


def apply(folder: Path, patch: str, *flags: str) -> None:
    given = patch.rstrip("\n") + "\n"
    subprocess.run(
        ["git", "apply", "--whitespace=nowarn", *flags], cwd=folder, input=given, text=True, check=True
    )


def outcomes(folder: Path, python: Path, names: list[str], wanted: str) -> set[str]:
    """Return those of the named tests that have this outcome, as ids without parameters."""
    words = " or ".join({re.sub(r".*::", "", name.partition("[")[0]) for name in names})
    command = [str(python), "-B", "-m", "pytest", "-p", "no:cacheprovider", "--tb=no", "-rA", "-k", words]
    variables = {**os.environ, "PYTHONPATH": str(folder / "src"), "COLUMNS": "400"}
    run = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, check=False)
    return set(re.findall(rf"(?m)^(?:{wanted}) ([^\s\[]+)", run.stdout))


def functions(body: list[ast.stmt]) -> Iterator[Function]:
    for node in body:
        if isinstance(node, Function):
            yield node
        else:
            yield from functions([x for x in ast.iter_child_nodes(node) if isinstance(x, ast.stmt)])


def code_of(function: Function, source: str) -> tuple[str, str]:
    """Return the line that opens a function and its lines after the docstring, without their indentation."""
    lines = source.split("\n")
    body = function.body[ast.get_docstring(function) is not None :] or function.body
    return flat(lines[function.lineno - 1]), flat("\n".join(lines[body[0].lineno - 1 : function.end_lineno]))


def flat(text: str) -> str:
    return "".join(f"\n{line.strip()}" for line in text.split("\n") if line.strip()) + "\n"


def first_request(folder: Path, text: str, tests: list[str], python: Path) -> tuple[str, str]:
    """Return the first prompt, if there is one, and what ORBIT printed."""

    def answer(_: Seen) -> Answer:
        fix.terminate()
        return Fail(400, "no more requests")

    with ScriptedServer(answer, "llama", window=16384) as server:
        flags = ["--base-url", server.url, "--model", MODEL, "--no-cloud", "--python", str(python)]
        command = [sys.executable, "-m", "orbit", "fix", "--issue=-", *(f"--test={x}" for x in tests), *flags]
        pipe, variables = subprocess.PIPE, {**os.environ, "ORBIT_SANDBOX_TIMEOUT_S": "60"}  # for busy cores
        with subprocess.Popen(
            command, cwd=folder, env=variables, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True
        ) as fix:
            log, _ = fix.communicate(text[:LONGEST_TEXT])
    return "".join(seen.prompt for seen in server.requests[:1]), log


def lay_out(
    instance: Instance, clone: Path, folder: Path, options: argparse.Namespace
) -> tuple[list[str], dict[str, tuple[str, str]]]:
    """Write the project before the fix. Return the tests that the fix mends, and the code that it changes."""
    test_patch, names = published_tests(options.runs, instance["instance_id"])
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    archive = git_bytes(clone, "archive", instance["base_commit"])
    subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)
    git(folder, "init")
    apply(folder, test_patch)
    files = " ".join(re.findall(r"(?m)^\+\+\+ b/(\S*/test_\w+\.py)", test_patch))
    (folder / "pytest.ini").write_text(f"[pytest]\ntestpaths = {files}\n", "utf-8")
    before = {x: (folder / x).read_text("utf-8") for x in fixed_files(instance) if x.endswith(".py")}
    failing = outcomes(folder, options.python, names, "FAILED|ERROR")
    apply(folder, instance["golden_patch"])
    passing = outcomes(folder, options.python, names, "PASSED")
    changed: dict[str, tuple[str, str]] = {}
    for path, old in before.items():
        new = (folder / path).read_text("utf-8")
        kept = {code_of(each, new) for each in functions(ast.parse(new).body)}
        codes = {f"{path}:{x.lineno}:{x.name}": code_of(x, old) for x in functions(ast.parse(old).body)}
        changed |= {name: code for name, code in codes.items() if code not in kept}
    apply(folder, instance["golden_patch"], "--reverse")
    return sorted(x for x in passing if {x, x.partition("::")[0]} & failing), changed


def measure(instance: Instance, clone: Path, options: argparse.Namespace) -> Row:
    name = instance["instance_id"]
    if not (stored := options.results / f"{name}.json").exists():
        folder = options.results / instance["repo"]  # ORBIT keeps its index by the folder's name
        tests, changed = lay_out(instance, clone, folder, options)
        text = "" if options.tests_only else instance["problem_statement"]
        prompt, log = first_request(folder, text, tests, options.python) if tests else ("", "")
        stored.with_suffix(".txt").write_text(f"{prompt}\n=== end\n{log}", "utf-8")
        shown = [key for key, code in changed.items() if all(part in flat(prompt) for part in code)]
        row = Row(name, tests, list(changed), shown, TokenCounter().likely(prompt))
        stored.write_text(json.dumps(asdict(row)), "utf-8")
    print(row := Row(**json.loads(stored.read_bytes())), flush=True)
    return row


def absolute(text: str) -> Path:
    return Path(text).absolute()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("issues", nargs="+", type=Path)
    parser.add_argument("--clone", action="append", required=True, metavar="OWNER/NAME=FOLDER")
    parser.add_argument("--runs", type=Path, required=True)
    parser.add_argument("--python", type=absolute, required=True)
    parser.add_argument("--results", type=absolute, required=True, help="a run goes on from the rows in it")
    parser.add_argument("--newest", type=int, default=30, help="how many that run here, by their commits")
    parser.add_argument("--skip", type=int, default=0, help="leave out so many of the newest, to tune")
    parser.add_argument("--tests-only", action="store_true", help="do not give the issue's text")
    options = parser.parse_args()
    clones = {name: Path(clone) for name, _, clone in (each.partition("=") for each in options.clone)}
    instances = {x["instance_id"]: x for file in options.issues for x in json.loads(file.read_bytes())}
    dated = sorted(
        (x for x in instances.values() if x["repo"] in clones),
        key=lambda x: -int(git(clones[x["repo"]], "log", "-1", "--format=%ct", x["base_commit"])),
    )
    tried = (measure(x, clones[x["repo"]], options) for x in dated[options.skip :])
    rows = list(islice((row for row in tried if row.tests), options.newest))
    print(
        f"Of {len(rows)} issues, the first request shows a changed function in full for "
        f"{sum(bool(row.shown) for row in rows)}; {sum(not row.changed for row in rows)} change none. "
        f"It has a median of {statistics.median(row.tokens for row in rows):,.0f} tokens."
    )


if __name__ == "__main__":
    main()
