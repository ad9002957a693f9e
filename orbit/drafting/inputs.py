"""What a draft starts from: the user's spec, the files that are there, and what their tests demand."""

import ast
import keyword
import math
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from packaging.requirements import Requirement

from orbit.drafting import prompts
from orbit.drafting.record import draft_path
from orbit.drafting.signatures import dotted, header, inert, parsed
from orbit.knowledge.words import keywords, stem
from orbit.languages.python.definitions import Defined, definitions
from orbit.languages.python.names import bound
from orbit.languages.python.roots import import_roots, module_names, project_roots
from orbit.languages.testfiles import is_for_tests, is_test_name
from orbit.planner.planning import plan_of
from orbit.repo.materials import selector_path
from orbit.spec.schema import Spec

_MOST_READ = 3000
_MOST_BYTES = 300_000
_DEFINED = re.compile(r"^[ \t]*(?:async def|def|class) +(\w+)", re.MULTILINE)
_MOST_FILES = 500
_IN_TYPESCRIPT = re.compile(
    r"\b(in|use|using|with|language:) typescript\b(?! (files?|code|sources?)\b)|^(an? (\S+ )?)?typescript\b",
    re.IGNORECASE | re.MULTILINE,
)


class Existing:
    def __init__(self, files: Mapping[str, Path]) -> None:
        self.files = files

    def statements(self, path: str) -> list[ast.stmt]:
        """Empty for a file that is not Python, or does not parse."""
        return parsed(self.files[path].read_bytes()) if path.endswith(".py") else []

    def defined(self, path: str) -> list[str]:
        """The qualified names of a file's functions and classes."""
        return [found.name for found in definitions(self.statements(path))]

    def offered(self, path: str) -> set[str]:
        """The names that can be imported from a file."""
        return set(bound(self.statements(path)))

    def outline(self, subject: str, room: int) -> str:
        """At most `room` characters: signatures of the files closest to `subject`, then other paths."""
        words = {stem(part) for word in keywords(subject) for part in word.split("_") if len(part) > 2}
        paths, lines = self._ranked(words), list[str]()
        left = room - len("(and 1000000 more files)")
        for path in paths:
            has_room = left > room // 5
            entry = f"{path}\n{self.signatures(path, room // 4, words) if has_room else ''}".rstrip()
            entry = entry if len(entry) < left else path
            if (left := left - len(entry) - 1) < 0:
                return "\n".join([*lines, f"(and {len(paths) - len(lines)} more files)"])
            lines.append(entry)
        return "\n".join(lines)

    def signatures(self, path: str, room: int, words: Collection[str] = ()) -> str:
        """If not all fit, those that have one of the words, and then the public ones."""
        lines = dict(_lines(self.statements(path)))
        shown = set[Defined]()
        for found in sorted(lines, key=lambda x: (-_hits(words, x.name), x.node.name.startswith("_"))):
            added = {found, found.parent or found} - shown
            if (size := sum(len(lines[each]) + 1 for each in added)) <= room:
                shown, room = shown | added, room - size
        return "\n".join(line for found, line in lines.items() if found in shown)

    def _ranked(self, words: Collection[str]) -> list[str]:
        """A word counts for more where it is rare, and most in a path or a name."""
        paths = [path for path in self.files if not is_for_tests(path) and not re.search(r"(^|/)\.", path)]
        paths.sort(key=lambda path: (-_hits(words, path), not path.endswith(".py"), path.count("/"), path))
        weights = {path: self._weights(path, words, n < _MOST_READ) for n, path in enumerate(paths)}
        rarity = {
            word: math.log(1 + len(paths) / (1 + sum(bool(found[word]) for found in weights.values())))
            for word in words
        }
        return sorted(paths, key=lambda path: -sum(rarity[word] * weights[path][word] for word in words))

    def _weights(self, path: str, words: Collection[str], read: bool) -> dict[str, int]:
        text = ""
        if read and path.endswith(".py"):
            with self.files[path].open(encoding="utf-8", errors="replace") as file:
                text = file.read(_MOST_BYTES).lower()
        names, where = " ".join(_DEFINED.findall(text)), path.lower()
        return {word: 3 * (word in where) + 3 * (word in names) + (word in text) for word in words}


def _hits(words: Collection[str], text: str) -> int:
    return sum(word in text.lower() for word in words)


def _lines(statements: list[ast.stmt]) -> Iterator[tuple[Defined, str]]:
    for found in definitions(statements):
        node = found.node
        node.decorator_list = []
        indent = "  " * (found.name.count(".") + 1)
        if isinstance(node, ast.ClassDef):
            fields = [ast.unparse(each.target) for each in node.body if isinstance(each, ast.AnnAssign)]
            yield found, f"{indent}class {node.name}{': ' * bool(fields)}{', '.join(fields)}"
        else:
            with suppress(ValueError):
                yield found, indent + header(inert(node))


@dataclass(frozen=True)
class UserTest:
    path: str
    selectors: tuple[str, ...]
    statements: list[ast.stmt]
    modules: frozenset[str]
    """What it imports, or imports from."""
    uses: frozenset[str]
    """The full dotted names that it reaches through those imports."""

    def names_in(self, module: str) -> set[str]:
        inside = (name.removeprefix(f"{module}.") for name in self.uses if name.startswith(f"{module}."))
        return {name.partition(".")[0] for name in inside if not name.startswith(("__", "*"))}

    def touches(self, module: str) -> bool:
        return any(f"{name}.".startswith(f"{module}.") for name in self.uses)


def user_tests(spec: Spec, existing: Existing, selectors: Iterable[str]) -> list[UserTest]:
    """The test files that these selectors lead to."""
    chosen: dict[str, list[str]] = {}
    for selector in selectors:
        start = selector_path(selector)
        for path in existing.files:
            if path == start:
                chosen.setdefault(path, []).append(selector)
            elif path.startswith(f"{start}/") and path.endswith(".py") and is_for_tests(path):
                is_run = is_test_name(path) and not path.endswith("conftest.py")
                chosen.setdefault(path, []).extend([path] * is_run)
    return [_read(spec, existing, path, chosen[path]) for path in list(chosen)[:_MOST_FILES]]


def _read(spec: Spec, existing: Existing, path: str, selectors: list[str]) -> UserTest:
    held = {each.split("::")[1].partition("[")[0] for each in spec.holdout_tests if f"{path}::" in each}
    statements = [node for node in existing.statements(path) if getattr(node, "name", "") not in held]
    nodes = [node for statement in statements for node in ast.walk(statement)]
    imports = list(_imports(nodes))
    meaning = {local: full for _, local, full in imports}
    chains = (dotted(node).partition(".") for node in nodes if isinstance(node, ast.Attribute))
    uses = {f"{meaning[root]}.{rest}" for root, _, rest in chains if root in meaning}
    modules = frozenset(module for module, _, _ in imports)
    uses |= {*modules, *(full for _, _, full in imports)}
    return UserTest(path, tuple(selectors), statements, modules, frozenset(uses))


def _imports(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, str, str]]:
    """The module, the name that the import binds, and what that name stands for."""
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                yield alias.name, alias.asname or top, alias.name if alias.asname else top
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            for alias in node.names:
                yield node.module, alias.asname or alias.name, f"{node.module}.{alias.name}"


def import_name(requirement: str) -> str:
    """A guess: only an installed package knows what it is imported as."""
    return Requirement(requirement).name.lower().replace("-", "_")


def own_modules(spec: Spec, tests: Iterable[UserTest], existing: Existing, tops: Collection[str]) -> set[str]:
    """The modules that the tests import and that only the project can provide. `tops` are known to be its."""
    packages = {import_name(text) for text in (*spec.requirements, *spec.test_requirements)}
    helpers = {PurePosixPath(path).stem for path in existing.files if is_for_tests(path)}
    foreign = {*sys.stdlib_module_names, *packages, *helpers, "pytest", "_pytest", "tests", "test"}
    modules = {name: name.partition(".")[0] for test in tests for name in test.modules}
    # `yaml` comes from PyYAML, so a name is in doubt while some package is unaccounted for.
    in_doubt = bool(spec.base or packages.difference(modules.values()))
    return {name for name, top in modules.items() if top not in foreign and (top in tops or not in_doubt)}


def owed_names(tests: Iterable[UserTest], module: str, modules: Mapping[str, str]) -> set[str]:
    """What the tests take from a module, but for its submodules."""
    names = {name for test in tests for name in test.names_in(module)}
    return {n for n in names if not any(f"{m}.".startswith(f"{module}.{n}.") for m in modules.values())}


def excerpt(tests: Iterable[UserTest], room: int) -> str:
    """Whole statements, taken from each file in turn, so that each one's imports and first tests show."""
    queue = sorted(
        (0 if isinstance(node, ast.Import | ast.ImportFrom) else n, test.path, ast.unparse(node))
        for test in tests
        for n, node in enumerate(test.statements)
    )
    shown: dict[str, list[str]] = {}
    for _, path, text in queue:
        if (size := len(text) + 1 + (len(path) + 3) * (path not in shown)) <= room:
            shown.setdefault(path, [f"# {path}"]).append(text)
            room -= size
    return "\n".join(line for lines in shown.values() for line in lines)


def identifier(text: str) -> str:
    """The nearest name that can be imported."""
    name = re.sub(r"\W+", "_", text.strip()[:60])
    if not name.strip("_") or not f"_{name}".isidentifier():
        return "app"
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"app_{name}"


def unshadowed(name: str, taken: Iterable[str] = ()) -> str:
    """A top-level name that hides no module of the standard library, and none of `taken`."""
    return f"{name}_app" if name in {*sys.stdlib_module_names, "pytest", *taken} else name


@dataclass(frozen=True)
class Inputs:
    spec: Spec
    source: Path
    existing: Existing
    tests: Sequence[UserTest]
    held_out: Sequence[str]
    roots: Sequence[str]

    @classmethod
    def of(cls, spec: Spec, source: Path) -> Self:
        """Raises `UsageError` for a fault in the user's part, which no model can repair."""
        plan = plan_of(spec, source)
        draft = draft_path(source).resolve()
        existing = Existing({path: at for path, at in plan.given.items() if at != draft})
        return cls(
            spec,
            source,
            existing,
            user_tests(spec, existing, plan.test_paths),
            list(plan.holdout),
            plan.roots,
        )

    @property
    def target(self) -> prompts.Target:
        """A new project is in TypeScript if it is said to be, and nothing of it is Python."""
        spec = self.spec
        said = "\n".join([spec.description, *spec.conventions, *(each.text for each in spec.criteria)])
        is_python = spec.base or spec.requirements or self.tests or re.search(r"(?i)\bin python\b", said)
        return prompts.TYPESCRIPT if _IN_TYPESCRIPT.search(said) and not is_python else prompts.PYTHON

    @property
    def package(self) -> str:
        return unshadowed(identifier(self.spec.name.lower()))

    def modules(self, planned: Collection[str]) -> dict[str, str]:
        """The dotted names of these files and the existing ones, by path."""
        paths = {*self.existing.files, *planned}
        deeper = project_roots(planned, paths) if self.spec.base else []
        return module_names(paths, import_roots(paths, [*self.roots, *deeper]))

    def background(self, room: int) -> str:
        """The start of every prompt. The outline of files and the tests take `room` characters at most."""
        # A repository's whole suite says little about one change; a test that the user singled out does.
        shown = [test for test in self.tests if not self.spec.base or self.singles_out(test)]
        tests = excerpt(shown, room // 2)
        files = self.existing.outline(self.spec.description, room - len(tests))
        return prompts.background(self.spec, files, tests)

    def singles_out(self, test: UserTest) -> bool:
        return any(selector in self.spec.tests for selector in test.selectors)
