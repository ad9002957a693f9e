"""From a page of requirements to a program that runs, and on through a change of the page."""

import json
import subprocess
import sys
import tomllib

import pytest

from orbit.drafting.interfaces import Context, written
from orbit.drafting.shapes import Interface
from tests.drafting.designer import CLI, SUMS, step_of
from tests.support.project import fenced
from tests.support.server import MODEL

PAGE = """\
# demo

A command-line adder.

- Numbers are whole.
- `adder 1 2` prints the sum.
"""
OUTLINE = {
    "files": [
        {"path": "demo/sums.py", "purpose": "Add numbers.", "covers": [1]},
        {"path": "demo/cli.py", "purpose": "The command.", "covers": [2]},
    ],
    "command": "adder",
}
TEST = "def {}(tmp_path):\n    assert printed(tmp_path, {}) == '{}\\n'\n"
HELPER = "def printed(folder, *words):\n    return run(folder, *words).stdout\n"


@pytest.fixture
def page(designer, project):
    project.write("demo.md", PAGE)
    designer.steps["outline"] = OUTLINE
    answer = project.server.answer

    def with_tests(seen):
        if seen.task != "tests/test_acceptance.py":
            return answer(seen)
        cases = ((x, *(('"2", "-5"', 2) if "negative" in x else ('"1", "2"', 3))) for x in seen.functions)
        return fenced(
            "\n".join([HELPER * ("def printed" not in seen.prompt), *(TEST.format(*x) for x in cases)])
        )

    project.server.answer = with_tests
    return designer


def build(project):
    return project.orbit(
        "build", "demo.md", "--out", "out", "--json", "--base-url", project.server.url, "--model", MODEL
    )


def test_each_request_gets_its_part_of_the_page_and_each_requirement_a_test(page, project):
    built = build(project)
    assert (built.code, set(built.states.values())) == (0, {"built"}), built.stderr
    sums = [x.prompt for x in built.requests if "demo/sums.py" in (x.task, step_of(x))]
    assert len(sums) == 2 and all("are whole" in x and "prints the sum" not in x for x in sums)
    assert tomllib.loads(project.read("pyproject.toml"))["project"]["scripts"] == {"adder": "demo.cli:main"}
    assert "adder --help" in project.read("README.md")
    assert subprocess.check_output([sys.executable, "-m", "demo", "4", "5"], cwd=project.out) == b"9\n"
    [first, _] = project.orbit("status", "out", "--json").json["requirements"]
    assert first == {"text": "Numbers are whole.", "tests": ["tests/test_acceptance.py::test_numbers_whole"]}
    assert "test_numbers_whole" in project.orbit("status", "out").stdout
    assert build(project).requests == []


@pytest.mark.slow
def test_a_new_requirement_changes_what_it_must_from_the_present_code_and_keeps_a_hand_edit(page, project):
    twice = {"signature": "def twice(n: int) -> int", "doc": "2n."}
    page.steps["demo/sums.py"] = {"functions": [*SUMS["functions"], twice]}
    project.replies["demo/sums.py"] += "\n\ndef twice(n: int) -> int:\n    return n * 2"
    assert build(project).code == 0
    project.write("out/demo/sums.py", project.read("demo/sums.py").replace("n * 2", "n + n  # mine"))
    command = project.read("demo/cli.py")

    project.write("demo.md", PAGE.replace("- Numbers", "- Negative ones are left out.\n- Numbers"))
    page.steps["outline"] = {"files": [{"path": "demo/sums.py", "purpose": "Other words.", "covers": [1]}]}
    page.steps["demo/sums.py"] = {"functions": [SUMS["functions"][0] | {"doc": "The sum of those above 0."}]}
    project.replies["demo/sums.py"] = (
        "def total(numbers: list[int]) -> int:\n    return sum(max(n, 0) for n in numbers)"
    )
    changed = build(project)
    assert changed.code == 0, changed.stderr
    assert [x.functions for x in changed.requests] == [[], [], ["test_negative_ones_left_out"], ["total"]]
    test, code = (x.prompt for x in changed.requests[2:])
    assert "return sum(numbers)" in code and "failed" not in code and "Correct" not in code
    assert "def printed(folder, *words):\n    return" in test and test.count(" checks: ") < 3
    assert "n + n  # mine" in project.read("demo/sums.py") and "max(n, 0)" in project.read("demo/sums.py")
    assert project.read("demo/cli.py") == command


@pytest.mark.slow
def test_a_data_file_that_a_change_names_is_asked_for_with_its_present_text(page, project):
    page.steps["outline"] = OUTLINE | {
        "files": [*OUTLINE["files"], {"path": "demo/a.sql", "purpose": "Tables."}]
    }
    project.replies["demo/a.sql"] = ["CREATE TABLE a (x);", "CREATE TABLE a (x, y);"]
    assert build(project).code == 0
    project.write("demo.md", f"{PAGE}- It keeps y.\n")
    page.steps["outline"] = {"files": [{"path": "demo/a.sql"}]}
    changed = build(project)
    [asked] = (x.prompt for x in changed.requests if x.task == "demo/a.sql")
    assert "a (x);" in asked and "It keeps y." in asked and "(x, y)" in project.read("demo/a.sql")


def test_a_changed_page_is_not_passed_over_for_an_edited_draft(page, project):
    project.spec["criteria"] = [{"text": "Numbers are whole."}]
    page.steps["demo/cli.py"] = CLI
    page.run()
    page.edit(conventions=["Mine."])
    project.spec["criteria"].append({"text": "More."})
    with pytest.raises(Exception, match=r"requirements in .* have changed"):
        page.run()


def test_init_takes_a_page_however_it_is_saved(page, project):
    (project.folder / "demo.md").write_bytes(b"\xef\xbb\xbf" + PAGE.replace("\n", "\r\n").encode())
    assert (
        project.orbit(
            "init", "demo.md", "--dir", "new", "--base-url", project.server.url, "--model", MODEL
        ).code
        == 0
    )
    spec = json.loads((project.folder / "new/spec.json").read_text())
    assert [(x["text"], x["files"]) for x in spec["criteria"]] == [
        ("Numbers are whole.", ["demo/sums.py"]),
        ("`adder 1 2` prints the sum.", ["demo/cli.py"]),
    ]


def test_a_framework_is_drafted_as_its_users_write_it():
    def function(signature):
        return {"signature": signature, "doc": "Does it."}

    interface = Interface(
        imports=["from pydantic import BaseModel, ConfigDict, Field", "from fastapi import FastAPI, Query"],
        constants=["app = FastAPI(title='Shop')", "DEFAULT = Item(size=1)", "RATES: dict[str, int] = load()"],
        classes=[
            {
                "name": "Item(BaseModel)",
                "fields": ["model_config = ConfigDict(frozen=True)", "size: int = Field(gt=0)"],
            },
            {"name": "Big(Item)", "fields": ["tags: list[str] = []"]},
            {"name": "@dataclass(frozen=True) class Point", "fields": ["x: int"]},
        ],
        functions=[
            function("@app.get('/items')\ndef items(n: Annotated[int, Query(ge=1)] = 1) -> list[Item]"),
            function("@click.group()\ndef cli()"),
            function("@cli.command() @click.option('--kind', type=click.Choice(['a'])) def show(kind: str)"),
        ],
    )
    result = written(interface, Context({}, (), {"pydantic", "fastapi", "click"}, (), command=False))
    assert not result.problems
    for text in (
        "from fastapi import FastAPI, Query\n",
        "app = FastAPI(title='Shop')\n",
        "\n\nclass Item(BaseModel):\n    model_config = ConfigDict(frozen=True)\n",
        "    size: int = Field(gt=0)\n",
        "\n\nclass Big(Item):\n    tags: list[str] = []\n",
        "@dataclass(frozen=True)\nclass Point:",
        "\nDEFAULT = Item(size=1)\n",
        "@app.get('/items')\ndef items(n: Annotated[int, Query(ge=1)]=1)",
        "def cli():  # orbit: keep\n",
        "@cli.command()\n@click.option('--kind', type=click.Choice(['a']))\ndef show(",
        "\nRATES: dict[str, int]\n",
    ):
        assert text in result.source


def test_a_constant_stands_above_the_routes_that_use_it():
    signatures = ("def get_db() -> int", "@app.get('/')\ndef home(db: Db) -> int")
    interface = Interface(
        imports=["from fastapi import Depends, FastAPI"],
        constants=["app = FastAPI()", "Db = Annotated[int, Depends(get_db)]"],
        functions=[{"signature": signature, "doc": "Does it."} for signature in signatures],
    )
    source = written(interface, Context({}, (), {"fastapi"}, (), command=False)).source
    assert source.index("def get_db") < source.index("Db = ") < source.index("@app.get")


def test_an_unknown_base_or_decorator_is_asked_about_and_never_dropped():
    interface = Interface(
        classes=[{"name": "A(Model)"}], functions=[{"signature": "@route\ndef f()", "doc": "F."}]
    )
    assert len(written(interface, Context({}, (), (), (), command=False)).problems) == 2
