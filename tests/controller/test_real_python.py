"""Whole projects with the shapes that real code has."""

from pathlib import Path

import pytest

from tests.support.project import fenced
from tests.support.server import MODEL

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def test_an_import_cycle_and_a_decorator_that_runs_at_import(project):
    project.add("src/game/__init__.py", "from .even import is_even\n")
    project.add(
        "src/game/even.py",
        "from . import odd\nfrom .marks import marked\n\n@marked\ndef is_even(n: int) -> bool: ...\n",
        "def is_even(n):\n    return n == 0 or odd.is_odd(n - 1)",
        "from game import is_even\n\ndef test_it():\n    assert is_even.mark and is_even(4) > is_even(3)",
    )
    project.add(
        "src/game/odd.py",
        "from . import even\n\ndef is_odd(n: int) -> bool: ...\n",
        "def is_odd(n):\n    return n != 0 and even.is_even(n - 1)",
    )
    project.add(
        "src/game/marks.py",
        "def marked(function): ...\n",
        "def marked(function):\n    function.mark = True\n    return function",
    )
    built = project.build()
    assert set(built.states.values()) == {"built"}
    assert len(built.requests) == 3


def test_files_with_no_interface_and_files_that_are_not_python(project):
    project.add("rates.json", purpose="The rate of tea.", reply=['{"tea": }', '{"tea": 3}'])
    project.add("README.md", purpose="Usage.", reply="# Rates\n\n```sh\npython -m rates\n```")
    loader = """
        import json

        def rate(name: str) -> int:
            with open("rates.json") as file:
                return json.load(file)[name]

        print(rate("tea"))
    """
    project.add("rates.py", exports=["rate"], depends_on=["rates.json"], reply=loader)
    project.add(
        "bill.py",
        purpose="bill(n) is the cost of n teas.",
        depends_on=["rates.py"],
        reply="from rates import rate\n\ndef bill(n):\n    return n * rate('tea')",
        test="from bill import bill\n\ndef test_bill():\n    assert bill(2) == 6\n",
    )
    built = project.build()
    assert built.states == {
        "rates.json": "built",
        "rates.py": "built",
        "bill.py": "built",
        "README.md": "unverified",
    }
    prompt = next(seen.prompt for seen in built.requests if seen.task == "bill.py")
    assert "def rate(name: str) -> int" in prompt
    assert "json.load" not in prompt
    assert "print" not in project.read("rates.py")
    assert project.read("README.md").endswith("python -m rates\n```\n")


@pytest.mark.parametrize(
    "name",
    [
        "calc",
        pytest.param("fetcher", marks=pytest.mark.slow),
        pytest.param("bookmarks", marks=pytest.mark.slow),
    ],
)
def test_the_example_specs_build_from_their_solutions(project, name):
    project.server.answer = lambda seen: fenced((ROOT / "tests/solutions" / name / seen.task).read_text())
    spec = ROOT / "specs" / name / "spec.json"
    built = project.orbit("build", spec, "--base-url", project.server.url, "--model", MODEL, "--json")
    assert built.code == 0, built.stderr
    assert {path for path, state in built.states.items() if state != "built"} <= {"README.md"}
    assert {seen.level for seen in built.requests} == {"L0"}
