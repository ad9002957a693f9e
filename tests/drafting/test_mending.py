"""What is put right without asking again: in the list of files, and in an interface."""

import dataclasses
import sys
import types

import pytest

from orbit.drafting.inputs import Inputs
from orbit.drafting.interfaces import Context, written
from orbit.drafting.outline import layout_of
from orbit.drafting.shapes import Interface, Outline
from orbit.spec.schema import Spec


@pytest.fixture
def layout(tmp_path):
    def mend(files, requirements=(), description="Do things.", **fields):
        inputs = Inputs.of(Spec(name="demo", description=description), tmp_path / "spec.json")
        listed = [{"path": path, "purpose": "Things.", "depends_on": needs} for path, needs in files]
        return layout_of(Outline(files=listed, requirements=requirements, **fields), inputs)

    return mend


@pytest.mark.parametrize(
    ("given", "path"),
    [
        ("../../etc/x.py", "etc/x.py"),
        ("/demo/x.py", "demo/x.py"),
        (".\\my-app\\to do.py", "my_app/to_do.py"),
        ("demo/x", "demo/x.py"),
        ("json.py", "json_app.py"),
        ("src/calendar/json.py", "src/calendar_app/json.py"),
        ("demo/class.py", "demo/app_class.py"),
        ("demo/__main__.py", "demo/cli.py"),
        ("demo/schema.sql", "demo/schema.sql"),
    ],
)
def test_a_bad_path_becomes_a_good_one(layout, given, path):
    mended = layout([(given, []), ("other.py", [given])])
    assert {file.path: file.depends_on for file in mended.files}.keys() == {path, "other.py"}
    assert any(file.depends_on for file in mended.files)


def test_tests_packaging_and_hidden_files_are_left_out(layout):
    paths = ["tests/test_a.py", "setup.py", "README.md", ".git/hooks/pre-commit", ".env", ""]
    assert layout([(path, []) for path in paths]).problems
    assert [f.path for f in layout([(p, []) for p in paths], description="With a readme.").files] == [
        "README.md"
    ]


def test_duplicates_merge_and_a_cycle_is_cut(layout):
    files = [
        ("d/a.py", ["d.c", "d/a.py", "os"]),
        ("d/b.py", []),
        ("d/c.py", ["b.py"]),
        ("d/B.py", ["./d/a.py"]),
    ]
    mended = layout(files)
    assert [(file.path, file.depends_on) for file in mended.files] == [
        ("d/a.py", ()),
        ("d/b.py", ("d/a.py",)),
        ("d/c.py", ("d/b.py",)),
    ]
    assert not mended.problems


def test_only_real_requirements_stay(layout):
    names = ["sqlite3", "os.path", "None", "x @ file:///x", "--index-url=x", "a.py", "d", "Rich", "rich"]
    assert layout([("d/a.py", [])], names).requirements == ("Rich",)


def test_requirements_that_the_model_itself_calls_needless_are_left_out(layout):
    mended = layout([("d/", [])], ["numpy", "Flask"], "A Flask site.", standard_library_is_enough=True)
    assert (mended.requirements, mended.files[0].path) == (("Flask",), "d/core.py")


def test_a_command_line_that_was_asked_for_is_added(layout):
    [_, command] = layout([("d/a.py", [])], description="A command-line abacus.").files
    assert (command.path, command.depends_on) == ("d/cli.py", ("d/a.py",))


def write(homes=None, headers=(), **interface):
    return written(Interface(**interface), Context(homes or {}, headers, {"httpx"}, (), command=False))


def function(signature):
    return {"signature": signature, "doc": "Does it."}


def test_careless_classes_can_be_imported(monkeypatch):
    fields = [
        "tags: list[str] = []",
        "self.due: datetime.date",
        "state: State = State.OPEN",
        "who: Nobody",
        "?",
    ]
    result = write(
        classes=[
            {"name": "Late(TaskError)"},
            {"name": "class Task:", "fields": fields, "methods": [function("def copy() -> 'Task'")] * 2},
            {"name": "TaskError", "doc": "A bad task."},
            {"name": "State(enum.Enum)", "fields": ["OPEN", "DONE = 'done'"]},
            {"name": "Loop(Loop)"},
        ],
        functions=[function("def load(self, at: Path = HOME, n=LIMIT, out=sys.stdout) -> Optional[T]")],
        constants=["LIMIT: int = 3", "EMPTY"],
    )
    assert not result.problems
    module = types.ModuleType("drafted")
    monkeypatch.setitem(sys.modules, "drafted", module)
    exec(result.source, vars(module))
    task = module.Task("today", "me")
    assert dataclasses.astuple(task) == ("today", "me", [], module.State.OPEN)
    assert issubclass(module.Late, Exception)
    assert result.source.count("def copy(self) -> Task:") == 1
    assert "def load(at: Path=None, n=LIMIT, out=sys.stdout) -> Optional[Any]:" in result.source
    assert result.testable == ("Task", "load")


@pytest.mark.parametrize(
    ("given", "line"),
    [
        ("x: list = field(default=[1])", "x: list = field(default_factory=[1].copy)"),
        ("x: State = State.open", "x: State\n"),
    ],
)
def test_a_default_that_would_fail_on_import_is_mended(given, line):
    classes = [{"name": "A", "fields": [given]}, {"name": "State(str, Enum)", "fields": ["OPEN"]}]
    source = write(classes=classes).source
    assert line in source
    assert "OPEN = 'open'" in source


def test_what_another_file_has_is_imported_and_not_repeated():
    result = write(
        {"Task": "demo.model", "load": "demo.model"},
        {"class Task", "def load() -> Task"},
        classes=[{"name": "Task", "fields": ["x: int"]}],
        functions=[function("def load() -> Task"), function("def send(t: model.Task, c: httpx.Client)")],
    )
    assert list(result.headers) == ["send"]
    assert "import httpx\nfrom demo.model import Task\n" in result.source


def test_a_file_that_would_be_too_long_is_refused():
    assert "200 lines" in write(functions=[function(f"def f{n}()") for n in range(25)]).problems[0]
