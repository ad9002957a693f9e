import pytest

from orbit.languages.base import Doctest
from orbit.verify.base import ModuleCheck, Place, PytestCheck

OK = "def test_ok(): pass"


def test_a_failure_shows_the_projects_frames_and_nothing_that_varies(gate):
    files = {
        "lib.py": """\
            def find(key):
                try:
                    return {}[key]
                except KeyError as error:
                    raise ValueError(f"\\x1b[31m{object()} in {__file__}") from error
            """,
        "test_a.py": "import lib\ndef test_a():\n    print('said')\n    lib.find('x')",
    }
    result = gate(files)["test_a.py::test_a"]
    assert result.error == "ValueError: <object object> in lib.py"
    assert result.frames == (("test_a.py", 4), ("lib.py", 5), ("lib.py", 3))
    assert "lib.py:3: in find\n    return {}[key]\nKeyError: 'x'" in result.message
    assert "said" in result.log


def test_a_message_is_short(gate):
    text = "def f(n): return f(n + 1)\ndef test_a(): assert 'a' * 9000 == 'b' * 9000\ndef test_b(): f(0)"
    results = gate({"test_a.py": text + "\ndef test_c(): pass"})
    assert all(len(result.message) <= 1500 for result in results.values())
    assert results["test_a.py::test_b"].error.startswith("RecursionError")
    assert results["test_a.py::test_c"].ran == {Place("test_a.py", 4)}


@pytest.mark.parametrize(
    "text",
    [
        "import sys; sys.exit(0)",
        "import os; os._exit(0)",
        "def broken(:",
        "x = 1",
        "import pytest; pytest.skip('no', allow_module_level=True)",
        "import pytest\n@pytest.mark.skip\ndef test_a(): pass",
        "import pytest\ndef test_a(): pytest.exit('done', 0)",
        "def test_a(): raise KeyboardInterrupt",
        "def test_a(missing): pass",
        "import unittest\nclass T(unittest.TestCase):\n def test_a(self):\n  with self.subTest(): assert 0",
    ],
)
def test_a_file_that_proves_nothing_fails_and_the_others_still_run(gate, text):
    gate({"test_a.py": text, "test_b.py": OK}, "test_a.py", "test_b.py")
    bad, good = gate.report.results.values()
    assert [bool(result.message) for result in bad if result.outcome == "failed"] == [True]
    assert [result.outcome for result in good] == ["passed"]


def test_a_folder_is_listed_once_however_many_of_its_files_are_named(gate):
    counting = """
        import pytest
        seen = []
        def pytest_collect_file(file_path): seen.append(file_path.name)
        @pytest.fixture
        def listed(): return seen
        """
    named = {
        f"a/test_{n}.py": f"def test_a(listed): assert listed.count('test_{n}.py') == 1" for n in range(4)
    }
    first, *others = named
    files = {"a/conftest.py": counting, "test_b.py": OK, **named}
    assert list(gate.outcomes(files, first, "test_b.py", *others).values()) == ["passed"] * 5


def test_only_a_test_may_skip(gate):
    files = {
        "lib.py": "import pytest, unittest\ndef a(): pytest.xfail()\ndef b(): raise unittest.SkipTest()",
        "test_a.py": """
            import lib, pytest, unittest
            def test_a(): lib.a()
            def test_b(): pytest.skip()
            @pytest.mark.xfail
            def test_c(): assert 0
            class TestD(unittest.TestCase):
                def test_d(self): lib.b()
            """,
    }
    assert list(gate.outcomes(files).values()) == ["failed", "skipped", "skipped", "failed"]


def test_bad_selectors_and_conftests_fail_only_their_own_checks(gate):
    files = {"a/conftest.py": "1 / 0", "a/test_a.py": OK, "b/test_b.py": OK, "b/odd.py": OK, "x.md": ""}
    files |= {
        "b/c/conftest.py": "import sys; sys.exit(0)",
        "b/c/test_c.py": OK,
    }
    assert gate.outcomes(files, "a", "./b/", "b/odd.py", "b/test_b.py::test_no", "gone.py", "x.md") == {
        "a/conftest.py": "failed",
        "b/c": "failed",
        "b/test_b.py::test_ok": "passed",
        "b/odd.py::test_ok": "passed",
        "b/test_b.py::test_no": "failed",
        "gone.py": "failed",
        "x.md": "failed",
    }


def test_a_test_that_two_checks_select_runs_once(gate):
    files = {"t/test_a.py": "def test_a(): open('once', 'x')\ndef test_ab(): pass"}
    assert set(gate.outcomes(files, "t", "t/test_a.py::test_a").values()) == {"passed"}
    assert [len(results) for results in gate.report.results.values()] == [2, 1]


def test_deselected_tests_are_left_out(gate):
    files = {
        "test_a.py": "def test_a(): assert 0\ndef test_ab(): pass",
        "test_b.py": "def test_b(): assert 0",
    }
    files |= {"t/test_c.py": "1 / 0", "m.py": ""}
    module = ModuleCheck("m.py", "m", (Doctest("f", ">>> 1\n2"),))
    deselect = ("test_a.py::test_a", "test_b.py::test_b", "t/test_c.py", "m.py::doctest:f")
    assert gate.outcomes(files, "test_a.py", "test_b.py", "t", module, deselect=deselect) == {
        "test_a.py::test_ab": "passed",
        "test_b.py": "skipped",
        "t": "skipped",
        "m.py::import": "passed",
    }


def test_pytest_options_apply(gate):
    options = {"python_functions": "check_*", "filterwarnings": "error\nignore::UserWarning"}
    text = "from warnings import warn\ndef check_a(): warn('a')\ndef check_b(): warn('b', FutureWarning)"
    assert list(gate.outcomes({"test_a.py": text}, pytest_options=options).values()) == ["passed", "failed"]


def test_doctests(gate):
    files = {"src/m.py": "def f(n):\n    return list(range(9 // n))", "run-it.py": "X = 1"}
    texts = {"a": ">>> f(1)\n[0, ..., 8]", "f": ">>> f(9)\n[1]", "c": ">>> f(0)\n[]", "d": ">>> f(9)\n[  0]"}
    module = ModuleCheck("src/m.py", "m", tuple(Doctest(*each) for each in texts.items()))
    script = ModuleCheck("run-it.py", "", (Doctest("x", ">>> X\n1"),))
    results = gate(files, module, script, roots=("src",))
    assert [name for name, result in results.items() if result.outcome == "failed"] == [
        f"src/m.py::doctest:{name}" for name in "fcd"
    ]
    assert results["src/m.py::doctest:f"].message == ">>> f(9)\nExpected:\n[1]\nGot:\n[0]"
    assert results["src/m.py::doctest:f"].frames == (("src/m.py", 1),)
    assert results["src/m.py::doctest:c"].frames == (("src/m.py", 2),)


def test_doctests_have_the_options_and_the_namespace_of_the_project(gate):
    conftest = (
        "import pytest\n@pytest.fixture(autouse=True)\ndef add(doctest_namespace): doctest_namespace['n'] = 3"
    )
    module = ModuleCheck("p/m.py", "p.m", (Doctest("a", ">>> 1 / n\n0.33"), Doctest("b", ">>> n\n4")))
    files = {"conftest.py": conftest, "p/__init__.py": "", "p/m.py": ""}
    results = gate(files, module, pytest_options={"doctest_optionflags": "NUMBER"})
    assert [result.outcome for result in results.values()] == ["passed", "passed", "failed"]
    assert results["p/m.py::doctest:b"].message.endswith("Got:\n3")


def test_a_failed_import_has_its_calls_and_frames(gate):
    files = {"m.py": "def f(): return 1\ndef g(): 1 / 0\nf()\ng()", "test_a.py": "import m"}
    results = gate(files, ModuleCheck("m.py", "m", (Doctest("f", ">>> 1\n1"),)), "test_a.py")
    assert list(results) == ["m.py::import", "test_a.py"]
    for result in results.values():
        assert result.ran == gate.report.ran_at_import == {("m.py", 1), ("m.py", 2)}
        assert result.frames[-2:] == (("m.py", 4), ("m.py", 2))


def test_each_test_has_what_it_ran_and_used(gate):
    files = {
        "src/p/__init__.py": "",
        "src/p/__main__.py": "from p import m\nm.in_child()",
        "src/p/data.py": "open('data.txt').close()",
        "src/p/m.py": "def shared(): 0\ndef in_thread(): 0\ndef in_child(): 0\n"
        "f = lambda: 0\nfrom . import data",
        "data.txt": "",
        "test_a.py": """
            import pytest, subprocess, sys, threading
            from p import m
            @pytest.fixture(scope="module")
            def shared(): m.shared()
            def test_first(shared): m.f()
            def test_second(shared): pass
            def test_thread(): (thread := threading.Thread(target=m.in_thread)).start(); thread.join()
            def test_child(): subprocess.run([sys.executable, "-m", "p"], env={}, check=True)
            """,
        "test_b.py": "import p.m\n" + OK,
        "test_c.py": OK,
    }
    results = gate(files, roots=("src",))
    lines = [{line for path, line in result.ran if path == "src/p/m.py"} for result in results.values()]
    assert lines == [{1, 4}, {1}, {2}, {3}, set(), set()]
    assert results["test_b.py::test_ok"].used == files.keys() - {
        "src/p/__main__.py",
        "test_a.py",
        "test_c.py",
    }
    assert results["test_c.py::test_ok"].used == {"test_c.py"}


def test_runs_see_nothing_of_each_other_and_have_one_hash_seed(gate):
    text = """
        import os, tempfile
        def test_a():
            for folder in (".", os.environ["HOME"], tempfile.gettempdir()):
                os.makedirs(folder + "/left/over")
                os.chmod(folder + "/left", 0)
            raise ValueError(hash("text"))
        """
    first, second = (gate({"test_a.py": text})["test_a.py::test_a"].error for _ in range(2))
    assert first == second
    assert first.startswith("ValueError")


@pytest.mark.parametrize("name", ["packaging", "pluggy", "calendar", "queue", "json"])
def test_the_workspace_wins_over_a_module_that_is_already_imported(gate, name):
    files = {
        f"{name}/__init__.py": "MINE = 1",
        "test_a.py": f"import {name}\ndef test_a(): assert {name}.MINE",
    }
    files["test_a.py"] += "\ndef test_b(): assert [1] == [2]"
    results = gate(files, ModuleCheck(f"{name}/__init__.py", name), ".")
    assert [result.error for result in results.values()] == ["", "", "AssertionError: assert [1] == [2]"]


def test_a_module_that_cannot_be_imported_under_its_name_fails_clearly(gate):
    assert "Rename time.py" in gate({"time.py": ""}, ModuleCheck("time.py", "time"))["time.py::import"].error


@pytest.mark.slow
def test_a_hang_or_a_crash_is_pinned_on_its_test_until_there_are_three(open_gate):
    files = {
        "lib.py": """\
            import ctypes, itertools
            def in_c(): sum(itertools.count())
            def crash(): ctypes.string_at(0)
            """,
        "test_a.py": """
            import lib, os
            def test_a(): lib.in_c()
            def test_b(): lib.crash()
            def test_c(): pass
            def test_d(): os._exit(0)
            """,
        "test_b.py": OK,
    }
    gate = open_gate(timeout_s=1.5)
    results = gate(files, "test_a.py", "test_b.py")
    assert [each.error.partition(":")[0] for each in results.values()] == [
        "Timeout",
        "Crash",
        "",
        "Crash",
        "",
    ]
    assert results["test_a.py::test_a"].frames[-1] == ("lib.py", 2)
    assert ("lib.py", 2) in results["test_a.py::test_a"].ran
    assert results["test_a.py::test_b"].frames[-1] == ("lib.py", 3)
    [left] = gate.report.results[PytestCheck("test_b.py")]
    assert (left.outcome, "not run" in left.message) == ("undecided", True)


@pytest.mark.slow
def test_an_import_that_swallows_exceptions_still_runs_out_of_time(open_gate):
    text = "import time\nwhile True:\n    try: time.sleep(9)\n    except BaseException: pass"
    result = open_gate(timeout_s=1)({"m.py": text}, ModuleCheck("m.py", "m"))["m.py::import"]
    assert (result.error.partition(":")[0], result.frames) == ("Timeout", (("m.py", 3),))


def test_a_change_of_the_same_size_is_seen(gate):
    for value in (1, 1, 2):
        files = {"kept.py": f"X = {value}", "test_a.py": "import kept\ndef test_a(): assert kept.X == 1"}
        assert gate(files)["test_a.py::test_a"].outcome == ("passed" if value == 1 else "failed")


def test_tracing_keeps_no_module_of_a_test_alive(gate):
    text = """
        import gc, runpy, weakref
        def test_a(tmp_path):
            (tmp_path / "m.py").write_text("def f(): pass")
            function = weakref.ref(runpy.run_path(str(tmp_path / "m.py"))["f"])
            gc.collect()
            assert function() is None
        """
    assert gate.outcomes({"test_a.py": text}) == {"test_a.py::test_a": "passed"}


def test_call_sites_are_recorded_but_not_what_ran_only_to_word_a_failure(gate):
    lib = "class A:\n    def __repr__(self):\n        return name()\ndef name(): return 'a'\n"
    lib += "def make(x):\n    if x:\n        return one()\n    return A()\ndef one(): return 1\n"
    tests = "from lib import make\ndef test_a(): assert make(1) == 1\ndef test_b(): assert make(0) == 1\n"
    results = gate({"lib.py": lib, "test_a.py": tests})
    taken, failed = results["test_a.py::test_a"], results["test_a.py::test_b"]
    assert {line for path, line in taken.called if path == "lib.py"} == {7}
    assert {line for path, line in failed.ran if path == "lib.py"} == {5}
    assert "assert a == 1" in failed.message


def test_a_repr_by_another_name_that_only_words_a_failure_did_not_run(gate):
    lib = "class A:\n    def __str__(self):\n        return 'a'\n    __repr__ = __str__\n"
    tests = "import pprint\nfrom lib import A\ndef test_a(): assert [A()] == [1]\n"
    results = gate({"lib.py": lib, "test_a.py": f"{tests}def test_b(): assert not pprint.pformat(A())\n"})
    ran = [{line for path, line in results[f"test_a.py::test_{x}"].ran if path == "lib.py"} for x in "ab"]
    assert ran == [set(), {2}]


def test_code_that_looks_for_a_debugger_sees_no_tracer_and_cannot_lose_it(gate):
    tests = """
        import sys, lib
        def test_a():
            assert (before := sys.gettrace()) is None
            sys.settrace(own := lambda *_: None)
            assert sys.gettrace() is own
            sys.settrace(before)
            lib.one()
        """
    result = gate({"lib.py": "def one(): return 1\n", "test_a.py": tests})["test_a.py::test_a"]
    assert result.outcome == "passed" and ("lib.py", 1) in result.ran


def test_the_import_of_a_large_project_may_take_longer_than_a_test(open_gate):
    files = {f"m{n}.py": "" for n in range(1000)} | {"slow.py": "import time\ntime.sleep(1.5)\n"}
    tests = "import slow, time\ndef test_a(): pass\ndef test_b(): time.sleep(1.5)\n"
    outcomes = open_gate(timeout_s=1).outcomes({**files, "test_a.py": tests})
    assert outcomes == {"test_a.py::test_a": "passed", "test_a.py::test_b": "failed"}
