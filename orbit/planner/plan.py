"""The plan: one task for each file, what ties them together, and the order in which they are built."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path

import networkx as nx

from orbit.core.errors import UsageError
from orbit.core.text import digest, suggestion
from orbit.knowledge.words import stem
from orbit.languages.base import Document, Hole
from orbit.languages.structure import is_source
from orbit.languages.testfiles import is_for_tests, is_for_tools
from orbit.sandbox.runner.layout import covers
from orbit.spec.schema import Spec
from orbit.verify.base import Check, CommandCheck, SuiteCheck

CRITERIA_HEADING = "\nThe requirements that bear on it:\n"
_NOT_PYTHON = {"node", "npm", "npx", "pnpm", "yarn", "bun", "deno", "tsc", "go", "cargo"}

_LARGEST_HASHED = 4_000_000


@dataclass(frozen=True)
class Risk:
    score: float
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class Inputs:
    """Hashes of all that decides whether a stored fill still answers its hole.

    The stubs of dependencies are left out on purpose: a dependent is regenerated only if it now fails.
    """

    declaration: str
    purpose: str
    conventions: str

    @property
    def key(self) -> str:
        return f"{self.declaration}.{self.purpose}.{self.conventions}"


@dataclass(frozen=True)
class Task:
    path: str
    purpose: str
    """The spec's, and then the criteria that name the file, under `CRITERIA_HEADING`."""
    exports: tuple[str, ...]
    document: Document
    dependencies: tuple[str, ...]
    """The planned and given files whose stubs the model sees."""
    checks: tuple[Check, ...]
    """The file's gate."""
    risk: Risk
    max_lines: int
    is_test: bool
    existing: bytes | None = None
    """The content of the file in `base` that this task changes; None for a new file."""
    edit: tuple[str, ...] = ()
    """The names that must be rewritten or added. If there are none, failing tests point to the functions."""


@dataclass(frozen=True)
class Plan:
    spec: Spec
    tasks: Mapping[str, Task]
    """By path, in the spec's order."""
    graph: "nx.DiGraph[str]"
    """An edge runs from a file to one that waits for it. Import cycles are cut, so this is a DAG."""
    checks: tuple[Check, ...]
    """Those of the spec's own `tests`."""
    given: Mapping[str, Path]
    holdout: Mapping[str, Path]
    roots: tuple[str, ...]
    modules: Mapping[str, str]
    """The dotted name of each planned and given Python file that has one, by path."""
    source: Path = Path("spec.json")
    """The spec's file."""
    base: Path | None = None
    linked: Mapping[str, Path] = field(default_factory=dict)
    """The dependencies in `base` that git ignores. Tests may read them, and they are never copied."""
    hidden: tuple[str, ...] = ()
    """The private files and folders, which tests do not get."""
    suite: tuple[SuiteCheck, ...] = ()
    """The project's own test commands. They have the last word on a build."""
    test_paths: tuple[str, ...] = ()
    """The spec's `tests`, or else the folders and files in which `base` keeps its tests."""

    @cached_property
    def tests_digest(self) -> str:
        """Of the tests, the given files, and all else besides its code that decides whether a file passes."""
        return _tests_digest(self.spec, {**self.given, **self.holdout})

    def may_join(self, path: str) -> bool:
        """Whether a source file of `base` that is no task yet may become one. No test or its settings may."""
        return path in self.given and self._is_open_source(path)

    def may_add(self, path: str) -> bool:
        """Whether a new source file may become a task. It must lie beside one that may change."""
        folder = posixpath.dirname(path)
        beside = (x for x in (*self.tasks, *self.given) if posixpath.dirname(x) == folder)
        is_free = self.base is not None and path not in self.tasks and not os.path.lexists(self.base / path)
        is_plain = re.fullmatch(r"[\w/-]+\.\w+", path) is not None and path[0] != "/"
        return is_plain and is_free and self._is_open_source(path) and any(map(self._is_open_source, beside))

    def _is_open_source(self, path: str) -> bool:
        return is_source(path) and not (is_for_tests(path) or is_for_tools(path)) and self.is_open(path)

    def is_open(self, path: str) -> bool:
        return any(covers(pattern, path) or fnmatch(path, pattern) for pattern in self.spec.may_change)

    def proof(self, text_digest: str) -> str:
        return digest(text_digest, self.tests_digest)

    def inputs(self, hole: Hole) -> Inputs:
        purpose = self.tasks[hole.id.path].purpose
        if hole.kind not in ("module", "file"):  # a new criterion for the file must not discard every body
            test = f"{hole.id.path}::{hole.id.name}"
            covered = (criterion.text for criterion in self.spec.criteria if test in criterion.tests)
            purpose = " ".join([purpose.partition(CRITERIA_HEADING)[0], *covered])
        return Inputs(
            digest(hole.declaration), digest(*purpose.split()), digest(*sorted(self.spec.conventions))
        )

    def narrowed(self, only: tuple[str, ...]) -> frozenset[str]:
        """These files and all that they need; every file when none is named."""
        wanted = [Path(path.replace("\\", "/")).as_posix() for path in only] or list(self.tasks)
        for path in wanted:
            if path not in self.tasks:
                fix = suggestion(path, self.tasks) or " `orbit plan` lists them."
                raise UsageError(f'--only: "{path}" is not one of the spec\'s files.{fix}')
        scope = set(wanted)
        while wanted:
            needed = {path for path in self.tasks[wanted.pop()].dependencies if path in self.tasks} - scope
            scope |= needed
            wanted += needed
        return frozenset(scope)


def nearest_criteria(purpose: str, holes: Collection[Hole]) -> str:
    """Return a task's purpose with only the few criteria whose rarer words these holes share."""
    own, heading, listed = purpose.partition(CRITERIA_HEADING)
    criteria = {text: _stems(text) for text in re.split(r"\n(?=- )", listed)}
    wanted = _stems(" ".join(hole.declaration for hole in holes))
    holders = Counter(word for words in criteria.values() for word in words)
    ranked = sorted(criteria, key=lambda text: -sum(holders[x] ** -2 for x in criteria[text] & wanted))
    kept = ranked if any(hole.kind in ("module", "file") for hole in holes) else ranked[: len(holes) + 1]
    return own + heading + "\n".join(text for text in criteria if text in kept)


def _stems(text: str) -> set[str]:
    return {stem(word) for word in re.findall(r"[^\W_]{3,}", text.lower())} | set(
        re.findall(r"\w+_\w+", text)
    )


def python_base(plan: Plan) -> Path | None:
    """Return the plan's `base`, unless nothing that the build runs there can need Python's packages."""
    if plan.spec.tests or any(file.path.endswith(".py") or file.tests for file in plan.spec.files):
        return plan.base
    checks = (check for task in plan.tasks.values() for check in task.checks)
    programs = {
        check.words[0] for check in (*checks, *plan.suite) if isinstance(check, CommandCheck | SuiteCheck)
    }
    return plan.base if programs - _NOT_PYTHON and any(path.endswith(".py") for path in plan.given) else None


class Scheduler:
    def __init__(self, plan: Plan) -> None:
        self._graph = plan.graph
        ranked = sorted(plan.tasks.values(), key=lambda task: -task.risk.score)  # ties keep the spec's order
        self._rank = {task.path: rank for rank, task in enumerate(ranked)}

    def ready(self, wanted: Callable[[str], bool], unfinished: Callable[[str], bool]) -> Iterator[str]:
        """The files that are `wanted` and wait for none that is `unfinished`, the riskiest first."""
        return (
            path for path in self._rank if wanted(path) and not any(map(unfinished, self._graph.pred[path]))
        )

    def order(self) -> list[str]:
        """The order of a build in which nothing fails."""
        return list(nx.lexicographical_topological_sort(self._graph, key=self._rank.__getitem__))


def _tests_digest(spec: Spec, files: Mapping[str, Path]) -> str:
    """`files` are the tests and the given files."""
    gates = {"__all__": {"path", "tests", "doctests"}}
    unset = {x for x in ("scripts", "may_change") if not getattr(spec, x)}  # stored digests lack these
    shared = spec.model_dump_json(exclude={"name", "description", "criteria", "conventions", "files", *unset})
    contents = (digest(os.fsencode(path), _fingerprint(source)) for path, source in sorted(files.items()))
    commands = (repr((file.path, file.check)) for file in spec.files if file.check)
    return digest(shared, spec.model_dump_json(include={"files": gates}), *contents, *commands)


def _fingerprint(source: Path) -> bytes:
    """The content; for a large file, such as a repository's data or a built library, its size and time."""
    try:
        found = source.stat()
        large = found.st_size > _LARGEST_HASHED
        return b"%d %d" % (found.st_size, found.st_mtime_ns) if large else source.read_bytes()
    except OSError as error:
        raise UsageError(
            f"Cannot read {source}: {error.strerror}. Mend that, or have git ignore it."
        ) from None
