"""Lays out public task sets as the suites that docs/benchmarks.md gives to `orbit bench`.

    python -m scripts.suites classeval ClassEval_data.json OUT    tuning.jsonl, scored.jsonl, holdout.jsonl
    python -m scripts.suites humaneval HumanEvalPlus-Mini.jsonl.gz OUT --tests HumanEval.jsonl.gz
    python -m scripts.suites quixbugs CHECKOUT OUT
    python -m scripts.suites humanevalfix OCTOPACK/evaluation/create/humaneval-x/data OUT

`humaneval` runs the set's reference solutions on this machine, to get what its holdout tests expect.
"""

import argparse
import ast
import copy
import gzip
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

Row = dict[str, Any]

UNUSABLE = {17, 28, 30, 34, 35, 38, 44, 45, 48, 50, 51, 52, 57, 58, 59, 69, 93}
"""ClassEval's classes whose reference does not pass its tests with the standard library alone."""
PURPOSE = "Fix the bug, so that the tests pass."


def read_lines(file: Path) -> list[Row]:
    content = file.read_bytes()
    return [*map(json.loads, (gzip.decompress(content) if file.suffix == ".gz" else content).splitlines())]


def write_lines(file: Path, rows: Iterable[Row]) -> None:
    file.write_text("".join(f"{json.dumps(row)}\n" for row in rows), "utf-8")


def classeval(source: Path, out: Path) -> None:
    """Every second usable class is scored, up to 30. `holdout` has those, with every third test hidden."""
    rows = [row for number, row in enumerate(json.loads(source.read_bytes())) if number not in UNUSABLE]
    scored = rows[1::2][:30]
    write_lines(out / "tuning.jsonl", (row for row in rows if row not in scored))
    write_lines(out / "scored.jsonl", scored)
    hidden = ({**row, "test": without_every_third(row["test"]), "holdout": row["test"]} for row in scored)
    write_lines(out / "holdout.jsonl", hidden)


def without_every_third(tests: str) -> str:
    lines = tests.split("\n")
    for group in reversed([node for node in ast.parse(tests).body if isinstance(node, ast.ClassDef)]):
        own = [x for x in group.body if isinstance(x, ast.FunctionDef) and x.name.startswith("test")]
        for test in reversed(own[2::3]):
            first = min([test.lineno, *(x.lineno for x in test.decorator_list)])
            del lines[first - 1 : test.end_lineno]
    return "\n".join(lines)


_HOLDOUT = """
from math import inf, nan
import pytest

def check(candidate):
    for arguments, expected in {cases!r}:
        assert candidate(*arguments) == (pytest.approx(expected, abs={margin}) if {margin} else expected)
"""
_SEVERAL_ANSWERS = "find_zero"


def humaneval(source: Path, out: Path, tests: Path) -> None:
    """HumanEval's own prompts and tests, with the inputs of HumanEval+ as holdout tests."""
    plus, rows = {row["task_id"]: row for row in read_lines(source)}, read_lines(tests)
    for row in (row for row in rows if row["entry_point"] != _SEVERAL_ANSWERS):
        more, names = plus[row["task_id"]], dict[str, Any]()
        exec(more["prompt"] + more["canonical_solution"], names)
        cases = [(each, names[row["entry_point"]](*copy.deepcopy(each))) for each in more["plus_input"]]
        tolerance = more["atol"] or 1e-6 * any(isinstance(result, float) for _, result in cases)
        short = [case for case in cases if is_short(case)]
        row["holdout"] = _HOLDOUT.format(cases=short, margin=tolerance)
    write_lines(out / "humaneval.jsonl", rows)


def is_short(case: object) -> bool:
    try:
        return len(repr(case)) < 2000
    except ValueError:  # a number with too many digits
        return False


def write_bug(folder: Path, files: Mapping[str, str], path: str, **proof: list[str]) -> None:
    spec = {"name": "bug", "base": "base", "files": [{"path": path, "purpose": PURPOSE, **proof}]}
    texts = {**{f"base/{name}": text for name, text in files.items()}, "spec.json": json.dumps(spec)}
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")


def quixbugs(source: Path, out: Path) -> None:
    """Each program alone with its tests, which lose their switch for the corrected version."""
    for test in sorted(source.glob("python_testcases/test_*.py")):
        name = test.stem.removeprefix("test_")
        program, tests = f"python_programs/{name}.py", f"python_testcases/{test.name}"
        text = re.sub(r"if pytest.use_correct:\n(?:.*\n)+?else:\n +", "", test.read_text("utf-8"))
        beside = (
            program,
            f"json_testcases/{name}.json",
            *(f"python_testcases/{x}.py" for x in ("node", "load_testdata")),
        )
        files = {x: (source / x).read_text("utf-8") for x in beside if (source / x).exists()}
        files |= {tests: text.replace("pytest.run_slow", "False"), "conftest.py": ""}
        write_bug(out / name, files, program, tests=[tests])


_GO_ASSERT = """package main

import (
	"reflect"
	"testing"
)

type asserter struct{ t *testing.T }

func (a asserter) Equal(want, got any, _ ...any) {
	a.t.Helper()
	if !reflect.DeepEqual(want, got) {
		a.t.Errorf("expected %#v, got %#v", want, got)
	}
}
"""


def javascript(row: Row, code: str, folder: Path) -> None:
    name, body = row["entry_point"], row["test"].replace("console.assert", "assert")
    called = re.findall(r"(?m)^const (test\w+) =", body)[0]
    body = re.sub(rf"(?m)^{called}\(\);?$", "", body)
    imports = "const assert = require('node:assert')\nconst test = require('node:test')\n"
    tests = f"{imports}const {{ {name} }} = require('./solution')\n\n{body}\ntest('{name}', {called})\n"
    files = {"solution.js": f"{code}\nmodule.exports = {{ {name} }}\n", "solution.test.js": tests}
    files["package.json"] = json.dumps({"name": "bug", "scripts": {"test": "node --test"}})
    write_bug(folder, files, "solution.js", check=["node --test"])


def go(row: Row, code: str, folder: Path) -> None:
    """A few lines stand in for testify, so that nothing is downloaded."""
    used = {*re.findall(r"\b(fmt|math|regexp|sort|strconv|strings)\.[A-Z]", code)}
    code = "".join(f'import "{name}"\n' for name in sorted(used) if f'"{name}"' not in code) + code
    setup = re.sub(r".*testify.*\n", "", row["test_setup"])
    tests = f"{setup}\n{row['test'].replace('assert.New(t)', 'asserter{t}')}"
    files = {
        "solution.go": f"package main\n\n{code}",
        "solution_test.go": tests,
        "assert_test.go": _GO_ASSERT,
    }
    write_bug(folder, files | {"go.mod": "module bug\n\ngo 1.21\n"}, "solution.go", check=["go test ./..."])


def rust(row: Row, code: str, folder: Path) -> None:
    """Without the three crates that every task imports."""
    code = re.sub(r"(?m)^(use (rand|regex|md5)\b.*|fn main.*)\n", "", code)
    files = {
        "src/lib.rs": f"#![allow(warnings)]\n{code}\n#[cfg(test)]\nmod tests;\n",
        "src/tests.rs": row["test"].partition("{")[2].rpartition("}")[0],
        "Cargo.toml": '[package]\nname = "bug"\nversion = "0.1.0"\nedition = "2021"\n',
    }
    write_bug(folder, files, "src/lib.rs", check=["cargo test"])


def humanevalfix(source: Path, out: Path, solution: str = "buggy_solution") -> None:
    """Every eighth task of each language, from the second, up to 20."""
    for language, lay_out in {"js": javascript, "go": go, "rust": rust}.items():
        for row in read_lines(source / language / "data/humanevalpack.jsonl")[1::8][:20]:
            lay_out(row, row["prompt"] + row[solution], out / language / row["task_id"].partition("/")[2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("name", choices=["classeval", "humaneval", "quixbugs", "humanevalfix"])
    parser.add_argument("source", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--tests", type=Path, help="OpenAI's HumanEval.jsonl.gz")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    if options.name == "humaneval":
        humaneval(options.source, options.out, options.tests or parser.error("humaneval needs --tests"))
    else:
        others = {"classeval": classeval, "quixbugs": quixbugs, "humanevalfix": humanevalfix}
        others[options.name](options.source, options.out)


if __name__ == "__main__":
    main()
