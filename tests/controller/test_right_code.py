"""A right answer is accepted at once, however the project's tests are arranged."""

import json
import shutil
import socket
import subprocess
import threading

import pytest

from tests.controller.repo import ALWAYS_SIGNED, CHANGED, MONEY, SIGNED, ask, build, money

OWN = "tests/test_negative.py"
SHOW = "from shop.money import show\n"
NEGATIVE = "assert show(-150) == '-1.50'"
BUILT = {"shop/money.py": "built"}
needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")


@pytest.mark.slow
@pytest.mark.parametrize("scope", ["function", "module"])
def test_two_tests_may_share_a_fixture_that_calls_a_hole(project, scope):
    fixture = (
        f"import pytest\nfrom b import g\n\n@pytest.fixture(scope={scope!r})\ndef two():\n    return g()\n"
    )
    tests = "".join(f"def test_{n}(two):\n    assert f(two) == 4\n" for n in "ab")
    project.add(
        "a.py", "def f(x): ...", "def f(x):\n    return x * x\n", f"from a import f\n{fixture}{tests}", risk=9
    )
    project.add("b.py", "def g(): ...", "def g():\n    return 1 + 1\n")
    built = project.build()
    assert (built.states, len(built.requests)) == ({"a.py": "built", "b.py": "built"}, 2)
    assert project.orbit("check", "spec.json").code == 0


@pytest.mark.slow
@pytest.mark.parametrize("edit", [["show"], []], ids=["named", "blamed"])
@pytest.mark.parametrize("first", [OWN, "tests/test_a.py"], ids=["same file", "another file"])
def test_a_test_may_need_the_one_before_it(repo, first, edit):
    start = f"import shop\n{SHOW}def test_1():\n    shop.ready = True\n"
    repo.write("tests/test_a.py", start)
    repo.write("tests/test_slow.py", "import time\ndef test_slow():\n    time.sleep(2)\n")  # no quick suite
    second = f"def test_2():\n    {NEGATIVE}\n    assert shop.ready\n"
    repo.write(OWN, (start if first == OWN else f"import shop\n{SHOW}") + second)
    ask(repo, SIGNED, tests=[f"{OWN}::test_2"], edit=edit)
    built = build(repo)
    assert (built.states, len(built.requests), money(repo)) == (BUILT, 1, CHANGED)


@pytest.fixture
def counter(repo):
    """The code of an expression that counts up over all test runs, which share nothing else."""
    with socket.create_server(("127.0.0.1", 0)) as server:

        def serve():
            for number in range(1, 100):
                with server.accept()[0] as client:
                    client.sendall(bytes([number]))
                if stop.is_set():
                    return

        stop, port, thread = threading.Event(), server.getsockname()[1], threading.Thread(target=serve)
        thread.start()
        repo.write("orbit.toml", f"[sandbox]\nallow_ports = [{port}]\n")
        yield f"__import__('socket').create_connection(('127.0.0.1', {port})).recv(1)[0]"
        stop.set()
        socket.create_connection(("127.0.0.1", port)).close()
        thread.join()


@pytest.mark.slow
@pytest.mark.parametrize(("path", "unlucky"), [(OWN, 1), ("tests/test_z.py", 2)], ids=["its own", "another"])
def test_a_test_that_fails_once_is_run_again_and_named(repo, counter, path, unlucky):
    before = NEGATIVE if path == OWN else "show(1)"
    repo.write(path, f"{SHOW}def test_luck():\n    {before}\n    assert {counter} != {unlucky}\n")
    built = build(repo, "--yes")
    assert (built.states, len(built.requests)) == (BUILT, 1)
    assert built.json["notes"] == [f"Flaky, as they failed and then passed: {path}::test_luck."]


@pytest.mark.slow
def test_a_fluke_before_the_change_excuses_no_real_failure(repo, counter):
    repo.write(
        "tests/test_money.py",
        f"{SHOW}def test_luck():\n    assert {counter} != 1\n    assert show(1) == '0.01'\n",
    )
    ask(repo, [ALWAYS_SIGNED, SIGNED], edit=["show"])
    built = build(repo, "--yes")
    assert (built.states, money(repo), "failed_before" in built.json) == (BUILT, CHANGED, False)


@pytest.mark.slow
@pytest.mark.parametrize("value", ["time.time_ns()", "uuid.uuid4().hex"])
def test_ids_may_differ_from_run_to_run(repo, value):
    head = f"import pytest, time, uuid\n{SHOW}"
    test = f"@pytest.mark.parametrize('_', [{value}])\ndef test_{{}}(_):\n    assert show({{}}) == {{!r}}\n"
    repo.write(OWN, head + test.format("a", 150, "1.50") + test.format("b", -150, "-1.50"))
    repo.write("tests/test_z.py", head + test.format("good", 5, "0.05") + test.format("bad", 5, "five"))
    ask(repo, SIGNED)
    built = build(repo)
    assert (built.states, len(built.requests), "notes" in built.json) == (BUILT, 1, False)


@pytest.mark.slow
@pytest.mark.parametrize(
    "cached",
    [
        "shown = functools.cache(show)",
        "def shown(x, known={}):\n    return known.get(x) or known.setdefault(x, show(x))",
    ],
)
def test_a_failure_through_a_cached_result_is_sent_back(repo, cached):
    tests = "def test_a():\n    assert shown(-150)\n\ndef test_b():\n    assert shown(-150) == '-1.50'\n"
    repo.write(OWN, f"import functools\n{SHOW}{cached}\n\n{tests}")
    ask(repo, ["def show(cents):\n    return '%d.%02d' % divmod(abs(cents), 100)\n", SIGNED], edit=["show"])
    built = build(repo)
    assert (built.states, len(built.requests)) == (BUILT, 2)


@pytest.mark.slow
@pytest.mark.parametrize("edit", [["half"], []], ids=["named", "found"])
@pytest.mark.parametrize("use", ["HALF = half(4)", "HALF = 2"], ids=["called", "imported"])
def test_a_conftest_may_use_a_name_that_the_edit_adds(repo, use, edit):
    fixture = "@pytest.fixture\ndef two():\n    return HALF\n"
    repo.write("tests/conftest.py", f"import pytest\nfrom shop.money import half\n{use}\n{fixture}")
    repo.write(
        OWN, "from shop import money\ndef test_half(two):\n    assert two == 2 and money.half(8) == 4\n"
    )
    ask(repo, ["def half(n):\n    return n // 3\n", "def half(n):\n    return n // 2\n"], edit=edit)
    built = build(repo)
    assert (built.states, len(built.requests)) == (BUILT, 2)


@pytest.mark.slow
def test_a_file_may_need_its_tests_set_up_to_be_imported(repo):
    repo.write("shop/money.py", f"import os\nMODE = os.environ['SHOP_MODE']\n{MONEY}")
    repo.write("conftest.py", "import os\nos.environ['SHOP_MODE'] = 'test'\n")
    built = build(repo)
    assert (built.states, len(built.requests)) == (BUILT, 1)


@pytest.mark.slow
@pytest.mark.parametrize("old", ["tests/test_money.py", "shop/tests.py"])
def test_a_unittest_suite_is_run_by_unittest(repo, old):
    case = f"import unittest\n{SHOW}class Money(unittest.TestCase):\n    def test_it(self):\n"
    (repo.folder / "tests/test_money.py").unlink()
    repo.write(old, f"{case}        self.assertEqual(show(150), '1.50')\n")
    repo.write(OWN, f"{case}        self.assertEqual(show(-150), '-1.50')\n")
    ask(repo, [ALWAYS_SIGNED, SIGNED], edit=["show"])
    built = build(repo)
    assert (built.states, len(built.requests), "failed_before" in built.json) == (BUILT, 2, False)
    assert "python -m unittest discover" in built.stderr and "'-1.50' != '1.50'" in built.requests[1].prompt


MANAGE = """
    import os, sys
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config")
    from django.core.management import execute_from_command_line
    execute_from_command_line(sys.argv)
    """
SETTINGS = """
    SECRET_KEY = "x"
    INSTALLED_APPS = ["shop"]
    DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db.sqlite3"}}
    """
MODEL = (
    "from django.db import models\n\n\nclass Price(models.Model):\n    cents = models.IntegerField()\n\n\n"
)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["pytest-django", "check", "tests"])
def test_a_django_project_needs_no_set_up(repo, how):
    shutil.rmtree(repo.folder / "tests")
    repo.write("manage.py", MANAGE)
    repo.write("config.py", SETTINGS)
    repo.write("requirements.txt", "django\n" + "pytest-django\n" * (how == "pytest-django"))
    repo.write("shop/money.py", MODEL + MONEY)
    repo.write("shop/models.py", "from shop.money import Price\n")
    case = "from django.test import TestCase\nfrom shop.money import Price, show\n\nclass Money(TestCase):\n"
    test = (
        "    def test_it(self):\n        self.assertEqual(show(Price.objects.create(cents={}).cents), {!r})\n"
    )
    repo.write("shop/test_old.py", case + test.format(150, "1.50"))
    repo.write("shop/test_new.py", case + test.format(-150, "-1.50"))
    if how == "pytest-django":
        repo.write("pytest.ini", "[pytest]\nDJANGO_SETTINGS_MODULE = config\n")
    gate = {"tests": (), "check": "python manage.py test shop.test_new"} if how == "check" else {}
    repo.spec["tests"] = []
    ask(repo, [ALWAYS_SIGNED, SIGNED], edit=["show"], **{"tests": ["shop/test_new.py"], **gate})
    built = build(repo)
    assert (built.states, len(built.requests), "failed_before" in built.json) == (BUILT, 2, False)


@pytest.mark.slow
@needs_npm
@pytest.mark.parametrize(
    ("package", "script", "head", "export"),
    [
        pytest.param(
            "",
            "node --test",
            "const { test } = require('node:test');",
            "module.exports = { sum };",
            id="node",
        ),
        pytest.param(
            "vitest@3",
            "vitest",
            "import { test } from 'vitest';",
            "export { sum };",
            marks=pytest.mark.slow,
            id="vitest",
        ),
        pytest.param("jest@29", "jest", "", "module.exports = { sum };", marks=pytest.mark.slow, id="jest"),
    ],
)
def test_npm_test_is_the_verdict_of_a_javascript_project(project, package, script, head, export):
    project.write("package.json", json.dumps({"scripts": {"test": script}}))
    if package:
        subprocess.run(["npm", "install", "--no-audit", "--no-fund", package], cwd=project.folder, check=True)
        project.write("vitest.config.mjs", "export default {};\n")
    load = "import { sum } from './sum.js';" if "import" in head else "const { sum } = require('./sum.js');"
    cases = {"adds": "sum([1, 2]) === 3", "is zero for none": "sum([]) === 0", "was broken": "false"}
    tests = (
        f"test('{name}', () => {{ if (!({holds})) throw new Error('{name}?'); }});"
        for name, holds in cases.items()
    )
    project.write("sum.test.js", "\n".join([head, load, *tests]))
    code = (
        "function sum(numbers) {{\n  return {};\n}}\n" + export.replace("{", "{{").replace("}", "}}") + "\n"
    )
    project.write("sum.js", code.format("numbers.reduce((a, b) => a + b)"))
    project.spec["base"] = "."
    project.add(
        "sum.js",
        None,
        [code.format("numbers.length"), code.format("numbers.reduce((a, b) => a + b, 0)")],
        purpose="No numbers add up to 0.",
    )
    built = build(project)
    assert (built.states, len(built.requests)) == ({"sum.js": "built"}, 2) and "adds?" in built.requests[
        1
    ].prompt
    assert "before the change: 1 passed, 2 failed" in built.stderr


@needs_npm
def test_packages_that_are_not_installed_are_named_before_any_request(project):
    project.write("package.json", json.dumps({"scripts": {"test": "vitest run"}}))
    project.write("a.js", "export const a = 1;\n")
    project.spec["base"] = "."
    project.add("a.js", None, "export const a = 2;\n", purpose="Make it 2.")
    built = build(project)
    assert (built.code, built.requests) == (3, []) and "npm install" in built.stderr


@needs_npm
@pytest.mark.slow
@pytest.mark.parametrize("script", ["mocha --bail", "mocha -R tap test/a.js && mocha test/b.js"])
def test_an_old_failure_that_ends_npm_test_hides_nothing_in_silence(project, script):
    project.write("package.json", json.dumps({"scripts": {"test": script}}))
    subprocess.run(["npm", "install", "--no-audit", "--no-fund", "mocha@10"], cwd=project.folder, check=True)
    project.write("test/a.js", "it('was broken', () => { throw new Error('old'); });\n")
    project.write("test/b.js", "it('is one', () => require('node:assert').equal(require('../f').f(), 1));\n")
    code = "function f() {\n  return %d;\n}\nmodule.exports = { f };\n"
    project.write("f.js", code % 1)
    project.spec["base"] = "."
    project.add("f.js", None, code % 2, purpose="Make f faster.")
    built = build(project, "--max-attempts", "1")
    if "&&" in script:
        assert "keeps `npm test` from running the rest" in built.json["notes"][0]
    else:
        assert built.code == 1 and "npm test::is one" in built.stdout
