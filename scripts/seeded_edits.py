"""Measure edits in place: seed one fault at a time in a real repository, and have ORBIT find and repair it.

python3 scripts/run.py python -m scripts.seeded_edits WORK_DIR [NAME==VERSION or ARCHIVE] [--faults 20]

The source archive is put under git. Each spec names the faulty file and the failing tests, but no `edit`. The
scripted model returns the original of whichever function is asked for. Only faults that the repository's
tests can see are used. Results are appended to a file in WORK_DIR, so a stopped run goes on.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path

from orbit.environment.selection import prepare
from orbit.languages.python.definitions import definitions
from orbit.languages.python.edit.existing import Saved
from orbit.languages.python.source import read
from orbit.models.tokens import TokenCounter
from orbit.planner.planning import plan_of
from orbit.sandbox.workspace import Project
from orbit.spec.schema import FileSpec, Spec
from orbit.verify.base import PytestCheck, Tester
from orbit.verify.tester import open_tester
from scripts.libraries import ORBIT, as_reply, downloaded
from scripts.mutants import Mutant, mutants
from scripts.seeded_faults import SANDBOX, quiet
from tests.support.server import MODEL, ScriptedServer, Seen

JINJA = "jinja2==3.1.6"
JINJA_TESTS_NEED = ("trio",)
SHARE_TO_REPAIR = 0.9
MOST_TOKENS = 4000


@dataclass(frozen=True)
class Fault:
    path: str
    mutant: Mutant
    content: bytes
    failing: tuple[str, ...]


@dataclass(frozen=True)
class Row:
    fault: str
    failing: int
    status: str
    asked: list[str]
    same_as_original: bool
    largest_prompt: int
    """In tokens, by ORBIT's estimate from above: 2.97 bytes each, or more tokens where signs are many."""
    seconds: int


class Repository:
    def __init__(self, folder: Path, archive: Path, test_requirements: Sequence[str]) -> None:
        self.folder, self._test_requirements = folder, tuple(test_requirements)
        if not (folder / "source").exists():
            shutil.unpack_archive(archive, folder / "source", filter="data")
        self.root = next((folder / "source").iterdir())
        if not (self.root / ".git").exists():
            self.git("init", "--quiet")
            self.git("add", "--all")
            self.git("-c", "user.name=ORBIT", "-c", "user.email=orbit@localhost", "commit", "-qm", "Original")
        self.restore()
        file = FileSpec(path="unused.py")
        spec = Spec(name="survey", base=".", files=(file,), test_requirements=self._test_requirements)
        self._plan = plan_of(spec, self.root / "spec.json")
        self._already: list[str] | None = None
        """The tests that fail on the original."""

    def git(self, *words: str) -> str:
        return subprocess.run(
            ["git", *words], cwd=self.root, check=True, capture_output=True, text=True
        ).stdout

    def restore(self) -> None:
        self.git("checkout", "--quiet", "--", ".")
        shutil.rmtree(self.root / ".orbit", ignore_errors=True)

    def visible_fault(self, rng: random.Random) -> Fault:
        plan = self._plan
        tests = tuple(f"{selector}/" for selector in plan.test_paths)
        packaged = (x for x, name in plan.modules.items() if x.startswith("src/") or self._in_package(name))
        saved = {x: Saved(plan.given[x].read_bytes()) for x in packaged if not x.startswith(tests)}
        candidates = [(path, mutant) for path, file in saved.items() for mutant in mutants(file.text)]
        rng.shuffle(candidates)
        environment = prepare((), self._test_requirements, None, quiet, self.root)
        with closing(open_tester(environment, SANDBOX, quiet)) as tester:
            if self._already is None:
                self._already = self._failing(tester, {})
            already = self._already
            for path, mutant in candidates:
                content = saved[path].encode(mutant.applied(saved[path].text))
                if failing := [
                    name for name in self._failing(tester, {path: content}) if name not in already
                ]:
                    return Fault(path, mutant, content, tuple(failing))
        sys.exit(f"The tests in {self.root} see none of the faults.")

    def repair(self, fault: Fault) -> Row:
        original = read(Saved((self.root / fault.path).read_bytes()).text)

        def source_of(name: str) -> str:
            nodes = (found.node for found in definitions(original.tree.body) if found.name == name)
            return "\n".join(original.between(original.first(node), original.last(node)) for node in nodes)

        def answer(seen: Seen) -> str:
            return "\n".join(as_reply(source_of(name)) for name in seen.functions)

        spec = self._write_spec(fault)
        (self.root / fault.path).write_bytes(fault.content)
        started, mutant = time.monotonic(), fault.mutant
        with ScriptedServer(answer) as server:
            flags = ["--base-url", server.url, "--model", MODEL, "--json", "--no-cloud"]
            done = subprocess.run(
                [*ORBIT, "build", spec, *flags], cwd=self.folder, capture_output=True, text=True
            )
        (self.folder / "last.log").write_text(done.stderr + done.stdout)
        shutil.rmtree(self.folder / "failure_db", ignore_errors=True)
        return Row(
            fault=f"{fault.path}:{mutant.node.lineno} {mutant.function}: {mutant.replacement}",
            failing=len(fault.failing),
            status=json.loads(done.stdout)["status"],
            asked=[",".join(seen.functions) for seen in server.requests],
            same_as_original=not self.git("status", "--porcelain"),
            largest_prompt=max((TokenCounter().worst(seen.prompt) for seen in server.requests), default=0),
            seconds=round(time.monotonic() - started),
        )

    def _in_package(self, module: str) -> bool:
        return f"{module.partition('.')[0]}/__init__.py" in self._plan.given

    def _failing(self, tester: Tester, changed: dict[str, bytes]) -> list[str]:
        plan = self._plan
        project = Project({**plan.given, **changed}, plan.roots, (), plan.spec.pytest_options)
        results = tester.run(project, tuple(map(PytestCheck, plan.test_paths))).results.values()
        return [result.id for group in results for result in group if result.outcome == "failed"]

    def _write_spec(self, fault: Fault) -> str:
        file = {"path": fault.path, "purpose": "Make the failing tests pass.", "tests": fault.failing}
        spec = {"name": "repair", "base": str(self.root.relative_to(self.folder)), "files": [file]}
        (self.folder / "spec.json").write_text(
            json.dumps(spec | {"test_requirements": self._test_requirements})
        )
        return "spec.json"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("source", nargs="?", default=JINJA)
    parser.add_argument("--faults", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--test-requirement", action="append", default=[], metavar="NAME")
    arguments = parser.parse_intermixed_args()
    source = Path(arguments.source)
    folder = arguments.work.resolve() / f"edits-{source.name}"
    archive = source if source.is_file() else downloaded(folder, arguments.source)
    needs = arguments.test_requirement or (JINJA_TESTS_NEED if arguments.source == JINJA else ())
    repository = Repository(folder, archive, needs)
    log = folder / f"faults-{arguments.seed}.jsonl"
    rows = [Row(**json.loads(line)) for line in log.read_text().splitlines()] if log.exists() else []
    for number in range(len(rows), arguments.faults):
        repository.restore()
        rows.append(repository.repair(repository.visible_fault(random.Random(f"{arguments.seed}/{number}"))))
        with log.open("a") as file:
            print(json.dumps(asdict(rows[-1])), file=file)
        print(number + 1, rows[-1], flush=True)
    repaired = [row for row in rows if row.status == "built"]
    exact, largest = sum(row.same_as_original for row in repaired), max(row.largest_prompt for row in rows)
    print(
        f"{len(rows)} faults: {len(repaired)} repaired, {exact} of those with an empty git diff; "
        f"{sum(len(row.asked) for row in rows)} requests, the largest prompt at most {largest:,} tokens"
    )
    sys.exit(0 if len(repaired) == exact >= SHARE_TO_REPAIR * len(rows) and largest <= MOST_TOKENS else 1)


if __name__ == "__main__":
    main()
