"""Finds what `orbit fix` is to change and what will prove it: from tests, traces and a search."""

import math
import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from orbit.controller.build import Workers
from orbit.controller.evaluate import tally
from orbit.controller.sources import Sources
from orbit.controller.state import PROJECT
from orbit.core.errors import Unavailable, UsageError
from orbit.core.events import Emit, Step
from orbit.core.testid import TestId
from orbit.core.text import digest, some
from orbit.languages.testfiles import is_test_name
from orbit.planner.plan import Plan
from orbit.planner.suites import own_commands
from orbit.repo.index import Definition
from orbit.repo.search import search
from orbit.spec.schema import FileSpec
from orbit.verify.base import Check, CommandCheck, PytestCheck, Result, SuiteCheck
from orbit.verify.blame import distances, rank_project, source_of_test
from orbit.verify.evidence import is_node_id

_MOST_FILES = 4
"""That a fix starts with. Others join when the model opens them."""
_MOST_TRACED = 5
"""The files of failing tests that are traced. Their passing tests clear the code that they run."""
_FEW_WORDS = 5
_MANY_FILES = 500
"""Indexing so many takes seconds, the first time."""


@dataclass(frozen=True)
class Problem:
    """What the user has said of a fix. With nothing, it is to make the failing tests pass."""

    text: str = ""
    tests: tuple[str, ...] = ()
    checks: tuple[tuple[str, ...], ...] = ()
    files: tuple[str, ...] = ()


class Scout:
    """`plan` has the project as its `base`, and no files."""

    def __init__(self, problem: Problem, plan: Plan, workers: Workers, emit: Emit) -> None:
        self._problem, self._plan, self._workers, self._emit = problem, plan, workers, emit
        sources = Sources(plan, workers.environment)
        self._project, self._index = sources.project({}), sources.index({})
        self._named = [path for path in problem.files if path in plan.given]

    async def files(self) -> tuple[FileSpec, ...]:
        """Return the spec's files. Raises `UsageError` if there is nothing to fix, or no telling where."""
        text, failures = self._problem.text, await self._failures()
        is_told = self._problem.tests or self._problem.checks
        results = await self._traced(failures)
        if (text or failures) and len(self._plan.given) > _MANY_FILES:
            self._emit(Step(PROJECT, f"searching {len(self._plan.given):,} files"))
        if text and not is_told:
            failures = list(self._related(failures, results))
        if not (failures or text):
            proof = "What you named passes" if is_told else "No test fails"
            raise UsageError(f'{proof}, so there is nothing to fix. Say what to change: orbit fix "TEXT".')
        if not failures:
            return self._with_new_test()
        failing = {TestId(failure.id).family for failure in failures}
        traced = [x for x in results if x.outcome == "failed" and TestId(x.id).family in failing] or failures
        paths = self._paths(traced, [result for result in results if result.outcome == "passed"])
        tests = self._problem.tests or sorted(x for x in failing if _is_pytests(x))
        commands = (TestId(x.id).source for x in failures if not _is_pytests(x.id))
        checks = self._problem.checks or tuple(dict.fromkeys(tuple(shlex.split(x)) for x in commands))
        purpose = text or f"Make {some(tests or [f'`{shlex.join(x)}`' for x in checks], 3)} pass."
        return tuple(FileSpec(path=x, purpose=purpose, tests=tuple(tests), check=checks) for x in paths)

    async def _failures(self) -> list[Result]:
        problem, plan = self._problem, self._plan
        sources = [path for path in plan.given if self._may_change(path)]
        if not sources:
            where = "that --file names" if problem.files else f"in {plan.base}"
            raise UsageError(f"There is no source file {where}. Run `orbit fix` in a project's folder.")
        checks: list[Check] = [*map(PytestCheck, problem.tests)]
        checks += (CommandCheck(sources[0], words) for words in problem.checks)
        if checks:
            return _failed(await self._run(checks))
        assert plan.base
        suites = [SuiteCheck(words) for words in own_commands(plan.base, dict(plan.given), sources)]
        if not (suites or problem.text):
            raise UsageError(
                f"No tests were found in {plan.base}. Name a command that fails with --check, "
                'or say what to change: orbit fix "TEXT".'
            )
        failures = []
        for suite in suites:
            command = shlex.join(suite.words)
            self._emit(Step(PROJECT, f"running `{command}`"))
            results = await self._run([suite])
            self._emit(Step(PROJECT, f"`{command}`: {tally(results)}"))
            failures += _failed(results)
        return failures

    async def _run(self, checks: Sequence[Check]) -> list[Result]:
        report = await self._workers.test(self._project, tuple(checks))
        for check in (x for x in checks if not isinstance(x, CommandCheck)):
            known = replace(report, results={check: report.results[check]})
            self._workers.known_runs[check, digest()] = known
        results = [result for found in report.results.values() for result in found]
        for result in results:
            if result.error.startswith("NoTests") and self._problem.tests:
                raise UsageError(f"--test: {result.id} names no test. Correct the id.")
            if result.denial and result.is_whole_command and len(results) == 1:
                raise Unavailable(f"`{result.id}` does not run:\n{result.message}")
        return results

    async def _traced(self, failures: Sequence[Result]) -> list[Result]:
        """Run the files of the failures again with a trace; of a test that hangs or crashes, only that."""
        own = (failure for failure in failures if _is_pytests(failure.id))
        sources = dict.fromkeys(x.id if x.was_stopped else TestId(x.id).source for x in own)
        checks = [PytestCheck(path, named=False) for path in list(sources)[:_MOST_TRACED]]
        return await self._run(checks) if checks else []

    def _related(self, failures: Sequence[Result], traced: Sequence[Result]) -> Iterator[Result]:
        """Yield the failures that the text is about: it names the test, or what the test's failure is in."""
        text, by_id = self._problem.text, {result.id: result for result in traced}
        named = search(self._index, text).named if failures else ()
        for failure in failures:
            test, result = TestId(failure.id), by_id.get(failure.id, failure)
            met = (self._index.at(*place) for place in (*result.ran, *result.frames))
            if (test.function or test.source) in text or any(each in named for each in met):
                yield failure

    def _paths(self, failures: Sequence[Result], passes: Sequence[Result]) -> list[str]:
        """Return the files to start with: by what only failing tests ran, and by words."""
        if self._named and len(self._named) == len(self._problem.files):
            return self._named
        first, text, scores = failures[0], self._problem.text, Counter[str]()
        is_traced = _is_pytests(first.id) and any(self._may_change(x.path) for x in first.ran)
        if is_traced:
            for each, score in rank_project(self._index, text, failures, passes, self._may_change).items():
                scores.setdefault(each.path, math.ceil(100 * score))
        else:
            scores = self._untraced(failures)
        framed = dict.fromkeys(
            x.path for each in failures for x in each.frames[-1 if is_traced else -2 :][::-1]
        )
        for path in (*list(filter(self._may_change, framed))[:_MOST_FILES], *self._lacking(first)):
            scores[path] += 100
        paths = [path for path, score in scores.most_common() if score and self._may_change(path)]
        if not paths:
            raise UsageError(
                f"{first.id} fails, but in no known file. Name one with --file.\n{first.message}"
            )
        return paths[:_MOST_FILES]

    def _untraced(self, failures: Sequence[Result]) -> Counter[str]:
        """Score files by words, by a whole command's coverage, and by the references from the test."""
        index, first = self._index, failures[0]
        test = filter(None, [source_of_test(index, first)])
        named = search(index, "\n".join([self._problem.text, *map(index.source, test), first.message])).files
        ran = {x.path: 100 for failure in failures for x in sorted(failure.ran) if self._may_change(x.path)}
        scores = Counter(ran or {path: 1 for failure in failures for path in sorted(failure.used)})
        for rank, path in enumerate(named[:10]):
            scores[path] += 60 // (rank + 1) if path in ran or not ran else 0
        for (path, _), distance in distances(index, first, named[:10]).items():
            scores[path] = max(scores[path], 120 // distance)
        return scores

    def _lacking(self, failure: Result) -> list[str]:
        """Return the file of the module or the class in which a test finds no such name."""
        found = re.search(r"from '([\w.]+)'|'([\w.]+)'(?: object)? has no attribute", failure.error)
        if not found:
            return []
        name = "".join(found.groups(""))
        modules = [path for path, module in self._plan.modules.items() if module == name]
        return modules or [each.path for each in self._index.lookup(name)[:1]]

    def _with_new_test(self) -> tuple[FileSpec, ...]:
        """Return the likeliest files for the text, and a test of it that the model is to write first."""
        text, ranking = self._problem.text, search(self._index, self._problem.text)
        paths = self._named or [path for path in ranking.files if self._may_change(path)][: _MOST_FILES - 1]
        if not paths or not (self._named or ranking.named or len(text.split()) >= _FEW_WORDS):
            raise UsageError(
                "Nothing in that text tells where to work. Name the function, or quote the error; "
                "or give the file with --file, or a failing test with --test."
            )
        likely = [x for x in ranking.definitions if x.path in paths and x.symbol.kind != "statement"]
        files = tuple(FileSpec(path=path, purpose=text, check=self._problem.checks) for path in paths)
        if not paths[0].endswith(".py"):
            return files[:1]
        examples = list(self._tests_of(likely[:3]))[:1]
        purpose = (
            f"One short pytest test of this report. It must fail now, and pass once the code is mended.\n"
            f"{text}\nSee {', '.join(map(str, [*likely[:3], *examples])) or paths[0]}."
        )
        test = FileSpec(path=self._place_for_test(examples), purpose=purpose)
        return (*(file.model_copy(update={"tests": (test.path,)}) for file in files), test)

    def _tests_of(self, definitions: Sequence[Definition]) -> Iterator[Definition]:
        for each in definitions:
            places = (x for x in self._index.mentions(each.symbol.word) if is_test_name(x[0]))
            yield from (
                x for place in places if (x := self._index.at(*place)) and x.symbol.kind == "function"
            )

    def _place_for_test(self, examples: Sequence[Definition]) -> str:
        tests = [*(x.path for x in examples), *(x for x in self._plan.modules if is_test_name(x)), "tests/"]
        stem = "_".join(re.findall(r"[a-z0-9]+", self._problem.text.lower())[:4])[:40] or "report"
        names = (f"test_{stem}{f'_{n}' * (n > 1)}.py" for n in range(1, len(self._plan.given) + 2))
        paths = (posixpath.join(posixpath.dirname(tests[0]), name) for name in names)
        return next(path for path in paths if not (self._plan.base and (self._plan.base / path).exists()))

    def _may_change(self, path: str) -> bool:
        """The user's tests change only if --file names them, and so does any file that is not source."""
        return path in self._named or self._plan.may_join(path)


def _is_pytests(test: str) -> bool:
    return is_node_id(test) or re.fullmatch(r"\S+\.py", test) is not None


def _failed(results: Sequence[Result]) -> list[Result]:
    """Return the tests that fail; or the command itself, if it names none."""
    failed = [result for result in results if result.outcome == "failed"]
    return [result for result in failed if not result.is_whole_command] or failed
