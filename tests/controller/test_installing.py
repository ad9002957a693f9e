"""A program is installed in a clean environment, and started there, before it is called built."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

MAIN = "def main() -> int: ...\ndef greeting() -> str: ...\n"
TEST = "from demo.cli import greeting\n\ndef test_it():\n    assert greeting() == 'hi'\n"
GREETING = "def greeting():\n    return 'hi'\n"
GOOD = f"{GREETING}def main():\n    print(greeting())\n    return 0\n"
ASGI = """
async def app(scope, receive, send):
    if scope["type"] == "lifespan":
        await receive()
        {}
        await send({{"type": "lifespan.startup.complete"}})
        await receive()
    await send({{"type": "http.response.start", "status": 404}})
"""
WSGI = "\ndef app(environ, respond):\n    {}\n    respond('404 Not Found', [])\n    return []"


@pytest.fixture
def program(project):
    project.spec["scripts"] = {"hello": "demo.cli:main"}
    return project


@pytest.mark.parametrize(
    "body",
    ["print(open('demo/cli.py').read())", "importlib.import_module('iniconfig')"],
    ids=["a file of the checkout", "a package that only the tests have"],
)
def test_a_command_that_works_only_among_its_tests_is_asked_for_again(program, body):
    broken = f"import importlib\n{GREETING}def main():\n    {body}\n    return 0\n"
    program.add("demo/cli.py", MAIN, [broken, GOOD], TEST)
    built = program.build()
    assert (built.code, built.asked[1:]) == (0, [("demo/cli.py", "main")])
    assert "demo/cli.py:" in built.requests[1].prompt and "empty folder" in built.requests[1].prompt


def test_a_command_that_never_starts_fails_the_build(program):
    program.add("demo/cli.py", MAIN, f"{GREETING}def main():\n    return 1 // 0\n", TEST)
    built = program.build("--max-attempts", "2")
    assert (built.code, built.states["demo/cli.py"]) == (1, "failed")
    assert built.task("demo/cli.py")["failing_tests"] == ["install and start::hello --help"]


@pytest.mark.parametrize("body", ["time.sleep(600)", "print([int(x) for x in sys.argv[1:]])", "return 2"])
def test_a_server_or_a_command_with_no_help_has_started(program, body):
    program.add("demo/cli.py", MAIN, f"import sys, time\n{GREETING}def main():\n    {body}\n", TEST)
    built = program.build()
    assert (built.code, len(built.requests)) == (0, 1)


@pytest.mark.parametrize("app", [ASGI, WSGI], ids=["ASGI", "WSGI"])
def test_an_app_must_start_up(program, app):
    program.add("demo/cli.py", MAIN, GOOD, TEST)
    replies = [app.format("open('demo/cli.py')"), app.format("pass")]
    program.add("demo/web.py", app.split("\n")[1] + " ...", replies)
    built = program.build()
    assert (built.code, built.asked.count(("demo/web.py", "app"))) == (0, 2)


def test_a_command_with_no_module_is_refused_before_any_request(program):
    program.add("demo/other.py", MAIN, GOOD)
    built = program.build()
    assert (built.code, built.requests) == (2, []) and "demo.cli" in built.stderr


def test_with_no_build_backend_the_summary_says_that_it_was_not_installed(program, monkeypatch, tmp_path):
    (tmp_path / "no packages").mkdir()
    monkeypatch.setenv("UV_INDEX_URL", (tmp_path / "no packages").as_uri())
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("ORBIT_CACHE_DIR", str(tmp_path / "cache"))
    program.add("demo/cli.py", MAIN, GOOD, TEST)
    built = program.build()
    assert built.code == 0 and "was not installed" in built.json["notes"][0]


def test_imports_are_as_ruff_sorts_them(project):
    project.add("demo/a.py", "ONE = 1\n")
    code = "from demo.a import ONE\nimport sys, os\nfrom os import sep, curdir\n"
    code += "def f(at=time):\n    return os, sys, sep, curdir, ONE"
    project.add("demo/b.py", "import time\ndef f(at=time): ...", code, depends_on=["demo/a.py"])
    test = "from demo.b import f\nimport pytest\ndef test_f():\n    assert f()[-1] == pytest.approx(1)"
    project.add("tests/test_b.py", None, test, depends_on=["demo/b.py"])
    assert project.build().code == 0
    subprocess.run([sys.executable, "-m", "ruff", "check", "--select=I", "."], cwd=project.out, check=True)
