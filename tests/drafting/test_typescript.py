"""A project that is said to be in TypeScript is drafted, built and changed as one in Python is."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from orbit.core.errors import Unavailable
from orbit.languages.parsed import declaring
from orbit.sandbox.workspace import Project
from orbit.verify.base import CommandCheck
from orbit.verify.commands import Run, require_program
from tests.support.server import MODEL

SENTENCE = "Add up amounts from the command line, in TypeScript."
PAGE = f"# demo\n\n{SENTENCE}\n\n- Amounts are whole.\n- `adder 1 2` prints the sum.\n"
STEPS = {
    "outline": {
        "files": [
            {"path": "src/sums", "purpose": "Add amounts.", "covers": [1]},
            {"path": "src/cli.ts", "purpose": "The command.", "covers": [2]},
            {"path": "package.json", "purpose": "Packaging."},
        ],
        "requirements": ["commander"],
        "command": "adder",
    },
    "src/sums.ts": {
        "classes": [{"name": "Amount", "doc": "Cents.", "fields": ["cents: number"]}],
        "functions": [{"signature": "total(all: Amount[]): number { return 7; }", "doc": "The sum."}],
    },
    "src/cli.ts": {
        "functions": [
            {"signature": "function read(word: string): Amount", "doc": "The amount."},
            {"signature": "export function main(argv: string[]): number", "doc": "Print the sum."},
        ]
    },
}
TOTAL = "export function total(all: Amount[]): number {{\n  return all.reduce((sum, x) => sum + {}, 0);\n}}"
HEAD = 'import assert from "node:assert/strict";\nimport { test } from "node:test";\n'
RUN = HEAD + 'import { folder, run } from "./helpers/run.ts";\n'
RUN += 'test("sum", () => assert.equal(run(folder(), "1", "2").stdout, "3\\n"));\n'
CODE = {
    "src/sums.ts": TOTAL.format("x.cents"),
    "src/cli.ts": """
        import { total } from "./sums.ts";
        export function read(word: string): Amount {
          return { cents: Number(word) };
        }
        export function main(argv: string[]): number {
          console.log(total(argv.map(read)));
          return 0;
        }
        """,
    "test/sums.test.ts": HEAD + 'import { total } from "../src/sums.ts";\n'
    'test("total", () => assert.equal(total([{ cents: 1 }, { cents: 2 }]), 3));',
    "test/cli.test.ts": HEAD + 'import { main, read } from "../src/cli.ts";\n'
    'test("read", () => assert.equal(read("4").cents, 4));\n'
    'test("main", () => assert.equal(main(["1"]), 0));',
    "test/acceptance.test.ts": RUN,
}


@pytest.fixture
def typescript(designer, project):
    designer.steps = dict(STEPS)
    project.spec["description"] = SENTENCE
    project.replies.update(CODE)
    return designer


@pytest.fixture
def node(monkeypatch):
    for program in (Path(folder, "node") for folder in os.get_exec_path()):
        probe = [program, "-e", "process.exit(+!process.features.typescript)"]
        if program.is_file() and not subprocess.run(probe).returncode:
            monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
            return program
    pytest.skip("no Node.js that runs TypeScript is on PATH")


def test_the_draft_has_interfaces_with_holes_their_tests_and_a_package(typescript, project):
    files = typescript.run()
    assert files["src/sums.ts"].interface.strip() == (
        "/** Cents. */\nexport interface Amount {\n  cents: number;\n}\n\n"
        "/** The sum. */\nexport function total(all: Amount[]): number { ... }"
    )
    assert files["src/cli.ts"].interface.startswith('import { type Amount } from "./sums.ts";\n')
    assert files["src/cli.ts"].check[0][-1] == "test/cli.test.ts" and "test/cli.test.ts" in files
    assert json.loads(files["package.json"].interface)["bin"] == {"demo": "bin/main.ts"}
    assert not any(
        word in seen.prompt for seen in project.server.requests for word in (".py", "def ", "PyPI")
    )


@pytest.mark.parametrize(
    "sentence", ["Count the lines in TypeScript files.", "A TypeScript lexer in Python."]
)
def test_a_program_about_typescript_is_not_one_in_it(designer, project, sentence):
    project.spec["description"] = sentence
    assert "demo/sums.py" in designer.run()


@pytest.mark.parametrize(
    "make",
    [
        lambda: declaring.function_source("function f(a = evil()): number", "F."),
        lambda: declaring.function_source("function f(): void; evil(); function g()", "F."),
        lambda: declaring.function_source("constructor(private a: number)", "", is_method=True),
        lambda: declaring.constant_source("f = (a) => a + 1"),
        lambda: declaring.constant_source("A = 1; evil()"),
        lambda: declaring.class_source("A", "", ["a = evil()"], []),
        lambda: declaring.class_source("A extends evil()", "", [], ["f() { ... }"]),
    ],
)
def test_no_logic_comes_along_in_a_declaration(make):
    with pytest.raises(ValueError, match="`"):
        make()


def test_a_type_with_braces_is_no_body():
    source = declaring.function_source("async f(a: { b: 1 }): Promise<{ c: 2 }> { return 1 }", "A */ B")
    assert source == "/** A * / B */\nexport async function f(a: { b: 1 }): Promise<{ c: 2 }> { ... }\n"


def test_a_node_that_is_too_old_is_named():
    run = Run(9, "node: bad option: --experimental-strip-types")
    with pytest.raises(Unavailable, match="or newer"):
        require_program(run, CommandCheck("package.json", ("npm", "test")), Project({}))


@pytest.mark.slow
def test_a_sentence_is_built(typescript, project, node):
    built = project.build()
    assert built.code == 0 and built.states["src/sums.ts"] == built.states["src/cli.ts"] == "built"
    assert subprocess.check_output([node, "bin/main.ts", "4", "5"], cwd=project.out) == b"9\n"


@pytest.mark.slow
def test_a_page_is_built_and_then_changed(typescript, project, node):
    arguments = ["demo.md", "--out", "out", "--json", "--base-url", project.server.url, "--model", MODEL]
    project.write("demo.md", PAGE)
    built = project.orbit("build", *arguments)
    assert built.code == 0 and built.states["src/sums.ts"] == built.states["src/cli.ts"] == "built"

    project.write("demo.md", f"{PAGE}- Negative ones are left out.\n")
    typescript.steps["outline"] = {"files": [{"path": "src/sums.ts", "covers": [3]}]}
    total = {"signature": "function total(all: Amount[]): number", "doc": "The sum of those above 0."}
    typescript.steps["src/sums.ts"] = {"functions": [total]}
    project.replies["src/sums.ts"] = TOTAL.format("Math.max(x.cents, 0)")
    project.replies["test/acceptance.test.ts"] = RUN.replace('"1", "2"', '"3", "-2"')
    changed = project.orbit("build", *arguments)
    assert changed.code == 0 and {x.task for x in changed.requests} == {
        "",
        "src/sums.ts",
        "test/acceptance.test.ts",
    }
    assert subprocess.check_output([node, "bin/main.ts", "4", "-5"], cwd=project.out) == b"4\n"
