"""Makes the plan of a spec. Everything that can be wrong with a spec is found here, before any write."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

import networkx as nx
from packaging.requirements import Requirement

from orbit.core.errors import UsageError, refusal
from orbit.core.testid import TestId
from orbit.languages.base import WHOLE, Change, Document
from orbit.languages.kinds import document_for
from orbit.languages.python.roots import import_roots, imported_files, module_names, project_roots
from orbit.languages.testfiles import planned_tests
from orbit.planner.packaging import install_checks
from orbit.planner.plan import CRITERIA_HEADING, Plan, Task
from orbit.planner.risk import Subject, assess
from orbit.planner.suites import own_commands
from orbit.repo.materials import Materials, gather, inconsistencies
from orbit.repo.pytest_settings import PytestSettings, read_pytest_settings
from orbit.spec.load import load_spec, read_interface
from orbit.spec.schema import FileSpec, Spec
from orbit.verify.base import Check, CommandCheck, ModuleCheck, PytestCheck, SuiteCheck

_READ_BY_ORBIT = ("doctest_optionflags", "python_files")
"""pytest reads a project's settings itself. These also apply where pytest takes no part."""


def load_plan(path: Path) -> Plan:
    return plan_of(load_spec(path), path)


def plan_of(
    spec: Spec,
    path: Path,
    *,
    created: Collection[str] = (),
    missing: Mapping[str, Sequence[str]] | None = None,
    leave_out: Iterable[Path] = (),
) -> Plan:
    """The plan of a spec that is, or would be, saved at `path`. Raises `UsageError`.

    With a `base`: the `created` files are ORBIT's own, and so no edits unless `edit` says so; `missing` has
    for a path the names that failing tests need there, or `WHOLE` to have it written whole;
    nothing at or under `leave_out` is given.
    """
    materials = gather(spec, path, leave_out)
    spec = materials.spec
    listed = [file.path for file in spec.files]
    paths = dict.fromkeys([*listed, *materials.given])
    settings = read_pytest_settings(materials.base) if materials.base else PytestSettings({})
    carried = {name: value for name, value in settings.options.items() if name in _READ_BY_ORBIT}
    spec = spec.model_copy(update={"pytest_options": carried | spec.pytest_options})
    deeper = project_roots(listed, paths) if materials.base else []
    roots = import_roots(paths, [*settings.paths("pythonpath"), *deeper])
    modules = module_names(paths, roots)
    needs = {path: [x for x in names if x != WHOLE] for path, names in (missing or {}).items()}
    whole = {path for path, names in (missing or {}).items() if WHOLE in names}
    changes = {
        file.path: Change(
            content,
            file.edit,
            (*file.exports, *needs.get(file.path, ())),
            file.remove,
        )
        for file in spec.files
        if (content := materials.present.get(file.path)) is not None
        if file.interface is None and (file.edit or file.path not in created)
    }
    own_packages = {name.partition(".")[0] for name in modules.values()}
    documents, unparsed = _documents(spec, modules, changes, whole, own_packages)
    if problems := [*materials.problems, *inconsistencies(materials), *unparsed]:
        raise refusal(path, problems)

    dependencies = _dependencies(materials, documents, modules)
    graph = _graph(spec, dependencies)
    waiting = _waiting(graph)
    requirements = [Requirement(text).name for text in spec.requirements]
    tasks, tests = {}, planned_tests(spec, materials.present)
    for file in spec.files:
        document, change = documents[file.path], changes.get(file.path)
        tasks[file.path] = Task(
            path=file.path,
            purpose=_purpose(file, spec),
            exports=file.exports,
            document=document,
            dependencies=dependencies[file.path],
            checks=gate_of(file, document, modules.get(file.path, ""), is_test=file.path in tests),
            risk=assess(Subject(file, document, own_packages, requirements, waiting[file.path])),
            max_lines=file.max_lines,
            is_test=file.path in tests,
            existing=change.content if change else None,
            edit=_required(change, document) if change else (),
        )
    checks = tuple(PytestCheck(selector) for selector in dict.fromkeys(spec.tests))
    own = (path for path in settings.suite(paths) if materials.base and path not in spec.holdout_tests)
    plan = Plan(
        spec,
        tasks,
        graph,
        checks,
        materials.given,
        materials.holdout,
        roots,
        modules,
        path,
        materials.base,
        materials.linked,
        materials.hidden,
        suite=_suite(materials, tasks.values()),
        test_paths=spec.tests or tuple(own),
    )
    return replace(plan, suite=(*plan.suite, *install_checks(plan)))


def _purpose(file: FileSpec, spec: Spec) -> str:
    """Return a file's purpose with its criteria. In a test file, each follows the name of its test."""
    lines = []
    for criterion in spec.criteria:
        own = [test.name for test in map(TestId, criterion.tests) if test.source == file.path]
        if own or file.path in criterion.files:
            lines.append(f"- {f'{own[0]} checks: ' if any(own) else ''}{criterion.text}")
    return file.purpose + (CRITERIA_HEADING + "\n".join(lines) if lines else "")


def _suite(materials: Materials, tasks: Collection[Task]) -> tuple[SuiteCheck, ...]:
    """Return the project's test commands."""
    spec, checks = materials.spec, [check for task in tasks for check in task.checks]
    if spec.suite is not None:
        return tuple(map(SuiteCheck, spec.suite))
    if materials.base:
        files: dict[str, bytes | Path] = {**materials.given, **materials.present}
        commands = own_commands(materials.base, files, [task.path for task in tasks])
    else:
        has_doctests = any(isinstance(check, ModuleCheck) and check.doctests for check in checks)
        has_tests = spec.tests or any(isinstance(check, PytestCheck) for check in checks)
        commands = [("pytest",)] if has_tests or has_doctests else []
    return tuple(map(SuiteCheck, commands))


def _required(change: Change, document: Document) -> tuple[str, ...]:
    """The holes that are named or new. A member of a class that is named too is no hole of its own."""
    holes = (hole.id for hole in document.holes if hole.kind != "file")
    return tuple(dict.fromkeys(x.name for x in holes if x.name in change.edit or x not in document.originals))


def _documents(
    spec: Spec,
    modules: Mapping[str, str],
    changes: Mapping[str, Change],
    whole: Collection[str],
    own: Collection[str],
) -> tuple[dict[str, Document], list[str]]:
    documents, problems = {}, []
    for index, file in enumerate(spec.files):
        interface, change = file.interface, changes.get(file.path)
        if interface is None and file.path.endswith("__init__.py") and not (file.purpose or file.exports):
            interface = ""  # listed only to make its folder a package
        try:
            documents[file.path] = document_for(
                file.path,
                modules.get(file.path, ""),
                interface,
                file.exports,
                checked=bool(file.check),
                change=change,
                whole=file.path in whole,
                own=own,
            )
        except UsageError as error:
            problems.append(f'files[{index}], {"" if change else "the interface of "}"{file.path}": {error}')
    return documents, problems


def _dependencies(
    materials: Materials, documents: Mapping[str, Document], modules: Mapping[str, str]
) -> dict[str, tuple[str, ...]]:
    by_module = {name: path for path, name in modules.items()}
    found = {}
    for file in materials.spec.files:
        imports = documents[file.path].imports
        if file.path.endswith(".py"):
            passed_on = _passed_on(imports, by_module, materials.given) if materials.base else ()
            paths = [*file.depends_on, *imported_files([*imports, *passed_on], by_module)]
        else:
            paths = [*file.depends_on, *sorted(x for x in imports if x in documents or x in materials.given)]
        found[file.path] = tuple(path for path in dict.fromkeys(paths) if path != file.path)
    return found


def _passed_on(
    imports: Collection[str], by_module: Mapping[str, str], given: Mapping[str, Path]
) -> Iterator[str]:
    """Where the packages get the names that are imported from them. An `__init__.py` has no signatures."""
    for package in {name.rpartition(".")[0] for name in imports if name not in by_module}:
        path = by_module.get(package, "")
        if path.endswith("__init__.py") and path in given:
            with suppress(OSError, ValueError, UsageError):  # then it has no stub either
                theirs = document_for(path, package, read_interface(given[path]), given=True).imports
                yield from (name for name in theirs if f"{package}.{name.rpartition('.')[2]}" in imports)


def _graph(spec: Spec, dependencies: Mapping[str, tuple[str, ...]]) -> "nx.DiGraph[str]":
    """Inside an import cycle only the edges written in `depends_on` order the files."""
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(dependencies)
    graph.add_edges_from((need, path) for path, needs in dependencies.items() for need in needs)
    graph.remove_nodes_from([path for path in graph if path not in dependencies])
    cycle_of = {path: n for n, cycle in enumerate(nx.strongly_connected_components(graph)) for path in cycle}
    written = {(need, file.path) for file in spec.files for need in file.depends_on}
    graph.remove_edges_from(
        [(a, b) for a, b in graph.edges if cycle_of[a] == cycle_of[b] and (a, b) not in written]
    )
    return graph


def _waiting(graph: "nx.DiGraph[str]") -> dict[str, int]:
    """The number of descendants of each file. Sets are bits of an int, to stay fast on long chains."""
    reach: dict[str, int] = {}
    for index, path in enumerate(reversed(list(nx.topological_sort(graph)))):
        reach[path] = 1 << index
        for dependent in graph.successors(path):
            reach[path] |= reach[dependent]
    return {path: bits.bit_count() - 1 for path, bits in reach.items()}


def gate_of(file: FileSpec, document: Document, module: str, *, is_test: bool = False) -> tuple[Check, ...]:
    checks: list[Check] = [PytestCheck(selector) for selector in dict.fromkeys(file.tests)]
    # Importing a __main__.py would run the program, and pytest imports test files in its own way.
    runs_itself = PurePosixPath(file.path).name == "__main__.py" and not document.doctests
    if file.path.endswith(".py") and not runs_itself and not is_test:
        checks.insert(0, ModuleCheck(file.path, module, document.doctests if file.doctests else ()))
    return (*checks, *(CommandCheck(file.path, words) for words in file.check))
