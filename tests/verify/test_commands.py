import shutil
import sys
import zlib
from dataclasses import replace

import pytest

from orbit.core.errors import Unavailable
from orbit.languages.base import HOLE_ERROR, HoleId
from orbit.sandbox.confine import Means
from orbit.verify import reports
from orbit.verify.base import CommandCheck

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the commands are those of Linux")


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def run(gate, files, *commands, path=None, **options):
    """By test name; a command's own result is under the empty name."""
    checks = [CommandCheck(path or next(iter(files)), tuple(words)) for words in commands]
    return {name.partition("::")[2]: result for name, result in gate(files, *checks, **options).items()}


def outcomes(*arguments, **options):
    return {name: result.outcome for name, result in run(*arguments, **options).items()}


def shell(script):
    return ("sh", "-c", script)


NODE = ("node", "--test", "sum.test.js")
SUM = "exports.sum = (a, b) => a + b;"
NODE_TESTS = {
    "sum.test.js": """\
        const { test, describe } = require("node:test");
        const assert = require("node:assert");
        const { sum } = require("./sum.js");
        test("zero", () => assert.equal(sum(0, 0), 0));
        describe("two # numbers", () => {
          test("adds", async () => {
            await new Promise((done) => setTimeout(done, 50));
            assert.strictEqual(sum(2, 3), 5);
          });
          test("later", { skip: true }, () => {});
        });
        """,
    "other.js": "",
}


@pytest.mark.slow
@needs("node")
def test_each_test_of_node_is_a_result(gate):
    results = run(gate, {"sum.js": SUM.replace("+", "*"), **NODE_TESTS}, NODE)
    assert {name: result.outcome for name, result in results.items()} == {
        "zero": "passed",
        "two # numbers > adds": "failed",
        "two # numbers > later": "skipped",
    }
    failure = results["two # numbers > adds"]
    assert failure.message == (
        "sum.test.js:8:\n    assert.strictEqual(sum(2, 3), 5);\n"
        "AssertionError: Expected values to be strictly equal:\n6 !== 5"
    )
    assert results["zero"].used == {"sum.js", "sum.test.js"}
    assert not results["zero"].exit_status_only


@needs("node")
@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("process.exit(0);", "EarlyExit"),
        ("exports.sum = (a, b) => a ? process.exit(0) : 0;", "EarlyExit"),
        ("exports.sum = (a, b => a + b;", "SyntaxError"),
    ],
)
def test_node_code_that_exits_or_does_not_load_fails(open_gate, code, said):
    results = run(open_gate(), {"sum.js": code, **NODE_TESTS}, NODE).values()
    [failure] = [result for result in results if result.outcome == "failed"]
    assert said in failure.error
    assert "sum.js:1" in failure.message


@needs("node")
def test_a_linked_package_is_used_and_an_unwritten_file_leaves_it_undecided(gate, tmp_path):
    (tmp_path / "plus").mkdir()
    (tmp_path / "plus/index.js").write_text("module.exports = (a, b) => a + b;")
    files = {"sum.js": "require('./other.js'); exports.sum = require('plus');", **NODE_TESTS}
    linked = {"node_modules": tmp_path}
    assert set(outcomes(gate, files, NODE, linked=linked).values()) == {"passed", "skipped"}
    [result] = run(gate, files | {"other.js": f"@@ {HOLE_ERROR} @@"}, NODE, linked=linked).values()
    assert (result.outcome, result.holes) == ("undecided", {HoleId("other.js", "<file>")})


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ("1..2\nok 1 - a\nnot ok 2 - b\n# why", {"a": "passed", "b": "failed"}),
        ("1..2\nok 1 - a\nnot ok 2 - a", {"a": "passed", "a #2": "failed"}),
        ("1..2\nok 1\nnot ok 2 b # TODO later", {"test 1": "passed", "b": "skipped"}),
        ("1..3\nok 1 - a", {"a": "passed", "": "failed"}),
        ("TAP version 13\nok 1 - a", {"a": "passed", "": "failed"}),
        ("1..1\nok 1 - a\nBail out! no database", {"a": "passed", "": "failed"}),
        ("1..1\nok 1 - a # SKIP", {"a": "skipped", "": "failed"}),
        ("1..0", {"": "failed"}),
        ("TAP version 13\nok 1 - report\n1..1", {"": "failed"}),
        ('noise <testsuite name="s"><testcase name="a"/></testsuite> noise', {"s > a": "passed"}),
        ('<testsuite><testcase name="a"><error message="no"/></testcase></testsuite>', {"a": "failed"}),
        ('<testsuites><testsuite><testcase name="a"/>', {"": "failed"}),
        ("<testsuites/>", {"": "failed"}),
        (
            "=== RUN   TestA\n--- PASS: TestA (0.00s)\n=== RUN   TestB\nok  \tm/p\t0.1s",
            {"p > TestA": "passed", "p > TestB": "failed"},
        ),
        ("running 2 tests\ntest a ... ok\n", {"a": "passed", "": "failed"}),
    ],
)
def test_what_a_report_shows_beats_an_exit_status_of_0(gate, report, expected):
    command = shell(f"cat report # {zlib.crc32(report.encode())}")  # each command has its own past
    assert outcomes(gate, {"report": report}, command) == expected


PASSING = '<testsuite><testcase name="a"/></testsuite>'


def test_only_a_report_of_this_run_counts(gate):
    files = {"code.c": "", "old.xml": PASSING, "template": PASSING}
    [stale] = run(gate, files, shell("cat code.c; chmod 600 old.xml")).values()
    assert (stale.outcome, stale.exit_status_only) == ("passed", True)
    write = shell("test -s code.c || { mkdir out; cp template out/new.xml; }")
    assert outcomes(gate, files, write) == {"a": "passed"}
    assert run(gate, files | {"code.c": "exits"}, write)[""].error.startswith("NoTests")


def test_a_test_that_failed_may_not_vanish(gate):
    files = {"code": "1..2\nok 1 - a\nnot ok 2 - b", "tests": "test('a'); test('b');"}
    command = shell("cat tests > /dev/null; cat code")
    assert outcomes(gate, files, command) == {"a": "passed", "b": "failed"}
    files["code"] = "1..1\nok 1 - a"
    assert "'b' of tests no longer runs" in run(gate, files, command)[""].error
    assert outcomes(gate, files | {"tests": "test('a');"}, command) == {"a": "passed"}


def test_a_command_that_reports_nothing_proves_only_what_it_opened(gate):
    files = {"a.txt": "", "b.txt": ""}
    assert run(gate, files, ("cat", "a.txt"))[""].used == {"a.txt"}
    assert run(gate, files, ("true",))[""].used == set()
    failure = run(gate, files, shell("echo b.txt:1: error: no; exit 2"))[""]
    assert (failure.error, failure.used) == ("b.txt:1: error: no", {"b.txt"})


def test_without_inotify_the_gated_file_counts_as_used(open_gate):
    assert run(open_gate(means=Means(inotify=False)), {"a.txt": ""}, ("true",))[""].used == {"a.txt"}


def test_a_files_commands_build_on_each_other_and_no_others_see_that(gate):
    make, use = CommandCheck("s", ("cp", "s", "built")), CommandCheck("s", ("./built",))
    other = CommandCheck("t", ("test", "!", "-e", "built"))
    files, options = {"s": "#!/bin/sh\n", "t": ""}, {"executable": frozenset("s")}
    assert set(gate.outcomes(files, make, use, other, **options).values()) == {"passed"}
    assert gate.outcomes(files, use, **options) == {"./built": "passed"}
    assert gate.outcomes(files, replace(use, path="t")) == {"./built": "failed"}


@pytest.mark.parametrize("words", [("no-such-program", "x"), shell("no-such-program x")])
def test_a_missing_program_is_not_the_files_fault(open_gate, words):
    with pytest.raises(Unavailable, match="needs `no-such-program`"):
        run(open_gate(), {"a": ""}, words)


def test_a_program_that_cannot_start_names_the_fix(open_gate, tmp_path):
    for name, script in {"real": "true", "shim": f"exec {tmp_path}/real"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}")
        (tmp_path / name).chmod(0o755)
    with pytest.raises(Unavailable, match=r"/real, which the sandbox hides. Add its folder to `read`"):
        run(open_gate(), {"a": ""}, (str(tmp_path / "shim"),))
    with pytest.raises(Unavailable, match="test_requirements"):
        run(open_gate(), {"a": ""}, ("python", "-m", "no_such_linter"))


@pytest.mark.slow
def test_a_command_has_a_time_limit_of_its_own(open_gate):
    gate = open_gate(timeout_s=0.1, command_timeout_s=1.5)
    assert outcomes(gate, {"a": ""}, ("sleep", "0.3")) == {"": "passed"}
    assert run(gate, {"a": ""}, ("sleep", "60"))[""].error.startswith("Timeout")


@pytest.mark.slow
@pytest.mark.parametrize("words", [("pytest", "-q"), ("python", "-m", "unittest")])
def test_python_under_a_command_is_traced(gate, words):
    tests = "import m, unittest\nclass T(unittest.TestCase):\n"
    tests += " def test_a(self): assert m.one() == 1\n def test_b(self): assert m.one() == 2"
    code = "def unused(): pass\ndef one(): return 1"
    passed, failed = run(gate, {"m.py": code, "test_m.py": tests}, words).values()
    assert (passed.outcome, failed.outcome) == ("passed", "failed")
    assert {place for place in passed.ran if place.path == "m.py"} == {("m.py", 2)}
    assert failed.frames == (("test_m.py", 4),)
    assert outcomes(gate, {"m.py": "import os; os._exit(0)", "test_m.py": tests}, words) == {"": "failed"}


def test_a_python_file_under_a_command_is_blamed_and_proven(project):
    project.spec["given"] = [project.write("try_it.py", "import m\nassert m.one() == 1\n")]
    interface = "def one() -> int: ...\ndef two() -> int: ...\n"
    replies = ["def one(): return 0\ndef two(): return 2", "def one(): return 1\ndef two(): return 2"]
    project.add("m.py", interface, replies, check=[["python", "try_it.py"]])
    built = project.build()
    assert built.states == {"m.py": "built"}
    assert built.asked[1:] == [("m.py", "one")]


def attempts(gate, path, template, others, words, *bodies):
    return [run(gate, {path: template % body, **others}, words) for body in bodies]


@pytest.mark.slow
@needs("cargo")
def test_cargo(open_gate):
    others = {
        "Cargo.toml": '[package]\nname = "s"\nversion = "0.1.0"\nedition = "2021"',
        "tests/it.rs": "#[test]\nfn adds() {\n    assert_eq!(s::sum(2, 3), 5);\n}",
    }
    bodies = "a + b", "a * b", "a + c", "std::process::exit(0)", "sum(a, b) + 1"
    template = "pub fn sum(a: i32, b: i32) -> i32 { %s }"
    good, wrong, broken, exits, endless = attempts(
        open_gate(), "src/lib.rs", template, others, ("cargo", "test"), *bodies
    )
    assert (good["adds"].outcome, "src/lib.rs" in good["adds"].used) == ("passed", True)
    assert "left: 6" in wrong["adds"].message
    assert broken[""].error.startswith("error[E0425]: cannot find value `c`")
    assert exits[""].error.startswith("EarlyExit")
    assert "overflowed its stack" in endless["adds"].message


@pytest.mark.slow
@needs("go")
def test_go(open_gate):
    others = {
        "go.mod": "module example.com/s\n\ngo 1.20\n",
        "s_test.go": 'package s\nimport "testing"\n'
        'func TestSum(t *testing.T) { if got := Sum(2, 3); got != 5 { t.Errorf("got %d", got) } }',
    }
    template = 'package s\nimport "os"\nvar _ = os.Exit\nfunc Sum(a, b int) int { return %s'
    bodies = "a + b }", "a * b }", "a + c }", "0 }\nfunc init() { os.Exit(0) }"
    gate = open_gate(command_timeout_s=600)
    good, wrong, broken, exits = attempts(gate, "s.go", template, others, ("go", "test", "./..."), *bodies)
    assert (good["s > TestSum"].outcome, "s.go" in good["s > TestSum"].used) == ("passed", True)
    assert "got 6" in wrong["s > TestSum"].message
    assert "undefined: c" in broken[""].error
    assert exits[""].error.startswith("NoTests")


def test_mochas_failure_is_read_with_its_frames():
    [case] = reports.tap(
        "not ok 1 res sends\n  expected 1\n  Error: expected 1\n      at test/a.js:3:1\n1..1\n"
    ).cases
    assert case.detail == "expected 1\nError: expected 1\n    at test/a.js:3:1"
