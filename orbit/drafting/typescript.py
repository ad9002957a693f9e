"""A draft of a TypeScript project. Node runs it as it is, so it needs no compiler and no packages."""

import json
import posixpath
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import PurePosixPath

from orbit.drafting.acceptance import acceptance_names
from orbit.drafting.inputs import Inputs
from orbit.drafting.interfaces import Written
from orbit.drafting.outline import Layout, is_command
from orbit.drafting.prompts import TYPESCRIPT
from orbit.drafting.shapes import Function, Interface
from orbit.drafting.signatures import prose
from orbit.languages.parsed import declaring
from orbit.spec.schema import FileSpec, Spec

_NODE = ("node", "--experimental-strip-types", "--test")
_ALL_TESTS = ("npm", "test")
_ENTRY, _RUNNER, _ACCEPTANCE = "bin/main.ts", "test/helpers/run.ts", "test/acceptance.test.ts"
_RULES = (
    "TypeScript that Node runs as it is: no enums, namespaces or parameter properties, and no packages.",
    'Import a file with its `.ts` ending, a type with `import type`, and Node\'s modules as "node:fs".',
)
_OPTIONS = {
    **{"target": "es2022", "module": "nodenext", "types": ["node"], "strict": True, "noEmit": True},
    **{"allowImportingTsExtensions": True, "verbatimModuleSyntax": True, "erasableSyntaxOnly": True},
}
_START = """\
#!/usr/bin/env node
import {{ main }} from "../{}";

process.exitCode = await main(process.argv.slice(2));
"""
_RUN = f"""\
import {{ spawnSync, type SpawnSyncReturns }} from "node:child_process";
import {{ mkdtempSync }} from "node:fs";
import {{ tmpdir }} from "node:os";
import {{ join }} from "node:path";

/** A new, empty folder. */
export function folder(): string {{
  return mkdtempSync(join(tmpdir(), "test-"));
}}

/** Run the command in a folder. */
export function run(cwd: string, ...args: string[]): SpawnSyncReturns<string> {{
  const command = join(import.meta.dirname, "../../{_ENTRY}");
  return spawnSync(process.execPath, ["--no-warnings", command, ...args], {{ cwd, encoding: "utf8" }});
}}
"""
_WITH = "with node:test and node:assert/strict"


def written(interface: Interface, file: FileSpec, drafted: Mapping[str, Written]) -> Written:
    """Write one file's interface. What the files in `drafted` have is imported, and not repeated."""
    sources, problems = dict[str, str](), list[str]()
    others = {path: each for path, each in drafted.items() if path != file.path}

    def function(given: Function, *, is_method: bool = False) -> str:
        name, doc = declaring.name_in(given.signature), prose(given.doc)
        if not (doc or name == "constructor"):
            raise ValueError(f'`{name}` has no "doc". Say in words what it returns and throws.')
        return declaring.function_source(given.signature, doc, is_method=is_method)

    def add(text: str, make: Callable[[], str]) -> None:
        name = declaring.name_in(text)
        try:
            if text and (name == "main" or all(name not in each.headers for each in others.values())):
                sources.setdefault(name, make())
        except ValueError as error:
            problems.append(str(error))

    for text in interface.constants:
        add(text, partial(declaring.constant_source, text))
    for each in interface.classes:
        methods = (function(method, is_method=True) for method in each.methods)
        add(each.name, partial(declaring.class_source, each.name, prose(each.doc), each.fields, methods))
    for given in interface.functions:
        add(given.signature, partial(function, given))
    if is_command(file) and "main" not in sources:
        problems.append(f'Add `{TYPESCRIPT.main}` to "functions".')
    body = "\n".join(sources.values())
    imports = "".join(declaring.import_lines(file.path, body, {x: y.source for x, y in others.items()}))
    headers = {name: declaring.without_comments(text) for name, text in sources.items()}
    holes = tuple(name for name, text in sources.items() if declaring.HOLE in text)
    return Written("\n".join(filter(None, [imports, body])), headers, holes, tuple(problems))


def assembled(inputs: Inputs, layout: Layout, interfaces: Mapping[str, Written]) -> Spec:
    """Return the user's spec with the files drafted so far, their tests, and what makes them a package."""
    spec, empty = inputs.spec, {path for path, each in interfaces.items() if not each.headers}
    command = next((x.path for x in layout.files if is_command(x) and x.path not in empty), "")
    files, tests = list[FileSpec](), list[FileSpec]()
    for file in (each for each in layout.files if each.path not in empty):
        interface = interfaces.get(file.path)
        check: tuple[tuple[str, ...], ...] = (_ALL_TESTS,) if spec.criteria else ()
        if interface and interface.testable and not spec.criteria:
            test = f"test/{file.path.removeprefix('src/').removesuffix('.ts').replace('/', '-')}.test.ts"
            subject = f"{', '.join(interface.testable)}, imported from {posixpath.relpath(file.path, 'test')}"
            purpose = f"Tests {_WITH} of {subject}. One or two each, of only what its comment promises."
            tests.append(FileSpec(path=test, purpose=purpose, depends_on=(file.path,)))
            check = ((*_NODE, test),)
        needs = tuple(path for path in file.depends_on if path not in empty)
        update = {"interface": interface and interface.source, "depends_on": needs, "check": check}
        files.append(file.model_copy(update=update))
    if spec.criteria:
        tests += _acceptance(command, [x.path for x in files if x.path.endswith(".ts")])
    names = (name.removeprefix("test_").replace("_", "-") for name in acceptance_names(spec.criteria))
    criteria = tuple(
        each.model_copy(
            update={
                "files": each.files or tuple(x.path for x in files if number in layout.covers[x.path]),
                "tests": each.tests or (f"{_ACCEPTANCE}::{name}",),
            }
        )
        for number, (each, name) in enumerate(zip(spec.criteria, names, strict=True), 1)
    )
    extras = (x for x in _package(spec, layout, command) if x.path not in inputs.existing.files)
    conventions = (*spec.conventions, *_RULES)
    return spec.model_copy(
        update={"conventions": conventions, "criteria": criteria, "files": (*files, *tests, *extras)}
    )


def _acceptance(command: str, code: list[str]) -> list[FileSpec]:
    how = (
        "Use the program only through `run` of ./helpers/run.ts, and the files that it reads and writes."
        if command
        else "Use the project as its users do, by its exports."
    )
    purpose = f"Acceptance tests {_WITH}, one for each requirement, named as below. {how}"
    needs = (command, _RUNNER) if command else tuple(code)
    test = FileSpec(path=_ACCEPTANCE, purpose=f"{purpose} Assert only what they state.", depends_on=needs)
    return [test, *[FileSpec(path=_RUNNER, interface=_RUN)] * bool(command)]


def _package(spec: Spec, layout: Layout, command: str) -> list[FileSpec]:
    name = "-".join(re.findall(r"[a-z0-9]+", spec.name.lower())) or "project"
    modules = {
        f"./{PurePosixPath(x.path).stem}": f"./{x.path}" for x in layout.files if x.path.endswith(".ts")
    }
    package = {
        **{"name": name, "version": "0.1.0", "description": " ".join(spec.description.split())},
        **{"type": "module", "engines": {"node": ">=22.18"}},
        **({"bin": {layout.command or name: _ENTRY}} if command else {"exports": modules}),
        "scripts": {"test": f'{" ".join(_NODE)} "test/*.test.ts"', "check": "tsc"},
        "devDependencies": {"@types/node": ">=22", "typescript": ">=5.8"},
    }
    return [
        FileSpec(path="package.json", interface=_json(package), check=(_ALL_TESTS,)),
        FileSpec(path="tsconfig.json", interface=_json({"compilerOptions": _OPTIONS})),
        *[FileSpec(path=_ENTRY, interface=_START.format(command))] * bool(command),
    ]


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"
