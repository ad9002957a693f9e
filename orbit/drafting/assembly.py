"""Puts a draft together: the model's files, what makes them a package and a command, and their tests."""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import count
from pathlib import PurePosixPath
from typing import Any

import networkx as nx

from orbit.drafting import prompts
from orbit.drafting.acceptance import acceptance_interface, acceptance_names, acceptance_purpose
from orbit.drafting.inputs import Inputs, UserTest, identifier, import_name
from orbit.drafting.interfaces import Written
from orbit.drafting.outline import Layout
from orbit.languages.python.formatter import formatted, with_sorted_imports
from orbit.spec.schema import Criterion, FileSpec, Spec

_RUN_MAIN = 'if __name__ == "__main__":\n    raise SystemExit(main())\n'
_TEST_ENTRY = """\
import runpy

import pytest


def test_running_the_package_exits_with_what_main_returns(monkeypatch):
    monkeypatch.setattr("{}.main", lambda: 7)
    with pytest.raises(SystemExit, match="7"):
        runpy.run_module("{}", run_name="__main__")
"""
_RUNNABLE = re.compile(r"def main\((\w+(: [^=]+)?=[^,]+)?\)( -> (int|None))?|@(?s:.*)")


def assembled(inputs: Inputs, layout: Layout, interfaces: Mapping[str, Written]) -> Spec:
    """The user's spec with the files drafted so far."""
    empty = {path for path, interface in interfaces.items() if not interface.headers}
    own = {name.partition(".")[0] for name in inputs.modules(interfaces).values()}
    files = {
        file.path: file.model_copy(
            update={
                "interface": formatted(with_sorted_imports(interfaces[file.path].source, own), "double")
                if file.path in interfaces
                else None,
                "depends_on": tuple(path for path in file.depends_on if path not in empty),
            }
        )
        for file in layout.files
        if file.path not in empty
    }
    modules = inputs.modules(files)
    tests = _Tests(inputs, files, modules)
    for path, file in files.items():
        files[path] = file.model_copy(update={"tests": tests.of(file, interfaces.get(path))})
    extras = [*_packages(inputs, files, modules), *_entry(inputs, files, interfaces, modules, tests)]
    spec, main = inputs.spec, _main(interfaces)
    target = modules.get(main, "")
    runs = target.rpartition(".")[0] if any(x.path.endswith("/__main__.py") for x in extras) else target
    criteria, accepted = tests.acceptance(layout, files, runs)
    name = layout.command or re.sub(r"[^\w.-]+", "-", spec.name, flags=re.ASCII).strip(".-")
    has_client = accepted and not {"fastapi", "starlette"}.isdisjoint(map(import_name, layout.requirements))
    update = {
        "requirements": (*spec.requirements, *layout.requirements),
        "test_requirements": tuple(dict.fromkeys([*spec.test_requirements, *["httpx"] * bool(has_client)])),
        "scripts": spec.scripts or ({name: f"{target}:main"} if target and name and not spec.base else {}),
        "criteria": criteria,
        "tests": (*spec.tests, *accepted),
        "files": tuple({**files, **{file.path: file for file in extras}, **tests.drafted}.values()),
    }
    return spec.model_copy(update=update)


def _main(interfaces: Mapping[str, Written]) -> str:
    """Return the last file with a `main` that can be called as a command is; else nothing."""
    mains = [path for path, each in interfaces.items() if _RUNNABLE.fullmatch(each.headers.get("main", ""))]
    return "".join(mains[-1:])


def _packages(inputs: Inputs, files: Collection[str], modules: Mapping[str, str]) -> Iterator[FileSpec]:
    """An `__init__.py` for each new folder of modules."""
    old = {
        folder for path in modules.keys() & inputs.existing.files for folder in PurePosixPath(path).parents
    }
    for path in filter(modules.__contains__, files):
        for folder in PurePosixPath(path).parents[: modules[path].count(".")]:
            if folder not in old and f"{folder}/__init__.py" not in files:
                yield FileSpec(path=f"{folder}/__init__.py")


def _entry(
    inputs: Inputs,
    files: Mapping[str, FileSpec],
    interfaces: Mapping[str, Written],
    modules: Mapping[str, str],
    tests: "_Tests",
) -> Iterator[FileSpec]:
    """What makes `python -m NAME` run the last `main`."""
    if path := _main(interfaces):
        entry = str(PurePosixPath(path).with_name("__main__.py"))
        if "." not in modules[path] or entry in files or entry in inputs.existing.files:
            yield files[path].model_copy(update={"interface": f"{files[path].interface}\n\n{_RUN_MAIN}"})
        else:
            test = tests.add(
                "entry", interface=_TEST_ENTRY.format(modules[path], modules[path].rpartition(".")[0])
            )
            yield FileSpec(
                path=entry, interface=f"from {modules[path]} import main\n\n{_RUN_MAIN}", tests=test
            )


class _Tests:
    """The user's tests gate what they reach. A test file is drafted only for what they leave out."""

    def __init__(self, inputs: Inputs, files: Mapping[str, FileSpec], modules: Mapping[str, str]) -> None:
        self._inputs, self._modules = inputs, modules
        self.drafted: dict[str, FileSpec] = {}
        self._is_paged = bool(inputs.spec.criteria) and not inputs.spec.base
        graph = nx.from_dict_of_lists({p: file.depends_on for p, file in files.items()}, nx.DiGraph)
        direct = [path for path in files if self._users(path)]
        self._reached = {*direct, *(need for path in direct for need in nx.descendants(graph, path))}

    def of(self, file: FileSpec, interface: Written | None) -> tuple[str, ...]:
        if file.path in self._reached:
            return tuple(selector for test in self._users(file.path) for selector in test.selectors)
        if self._is_paged:
            return ()
        names = interface.testable if interface else [name.partition(".")[0] for name in file.edit]
        public = [name for name in dict.fromkeys(names) if not name.startswith("_")] or names
        if not public or file.path not in self._modules:
            return ()
        purpose = prompts.test_purpose(self._modules[file.path], public, file.purpose if file.edit else "")
        return self.add(PurePosixPath(file.path).stem.strip("_"), purpose=purpose, depends_on=(file.path,))

    def acceptance(
        self, layout: Layout, files: Collection[str], command: str
    ) -> tuple[tuple[Criterion, ...], tuple[str, ...]]:
        """Return the requirements with their files and tests, and the file that is drafted for them."""
        criteria, added = self._inputs.spec.criteria, tuple[str, ...]()
        names = dict(enumerate(acceptance_names(criteria), 1)) if self._is_paged else {}
        if names := {number: name for number, name in names.items() if not criteria[number - 1].tests}:
            in_src = any(path.startswith("src/") for path in files)
            interface = acceptance_interface(list(names.values()), command, in_src=in_src)
            code = [path for path in files if path in self._modules]
            shown = tuple(code[-1:] if command else code)
            added = self.add(
                "acceptance", purpose=acceptance_purpose(command), interface=interface, depends_on=shown
            )
        return tuple(
            each.model_copy(
                update={
                    "files": each.files or tuple(x for x in files if number in layout.covers[x]),
                    "tests": (f"{added[0]}::{names[number]}",) if number in names else each.tests,
                }
            )
            for number, each in enumerate(criteria, 1)
        ), added

    def add(self, stem: str, **fields: Any) -> tuple[str]:
        path = self._free_path(stem)
        self.drafted[path] = FileSpec(path=path, **fields)
        return (path,)

    def _users(self, path: str) -> list[UserTest]:
        module = self._modules.get(path, "")
        tests = [test for test in self._inputs.tests if module and test.selectors and test.touches(module)]
        if path not in self._inputs.existing.files:
            return tests
        # The suite of a file that exists passed before the change, and so says nothing of it.
        offered = self._inputs.existing.offered(path)
        return [test for test in tests if "::" in test.selectors[0] or test.names_in(module) - offered]

    def _free_path(self, stem: str) -> str:
        """pytest cannot import two test files of one name, even from different folders."""
        spec = self._inputs.spec
        others = [*self._inputs.existing.files, *self._inputs.held_out, *self.drafted]
        taken = {PurePosixPath(path).name.casefold() for path in others}
        stems = (stem if n == 0 else f"{stem}_{identifier(spec.name)}{n if n > 1 else ''}" for n in count())
        name = next(name for each in stems if (name := f"test_{each}.py").casefold() not in taken)
        return f"{'drafted_tests' if 'tests' in spec.holdout_tests else 'tests'}/{name}"
