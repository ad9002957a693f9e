import shutil
import subprocess
from pathlib import Path

import pytest

from orbit.errors import Unavailable, UsageError
from orbit.verify import declared
from orbit.verify.base import ModuleCheck
from orbit.verify.environment import prepare

PLUGIN = "import pytest\n@pytest.fixture\ndef {name}(): return 1"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ORBIT_CACHE_DIR", str(tmp_path / "cache"))


def distribution(name, module, requires=""):
    """The files of an installed package that is also a pytest plugin, with a fixture named after it."""
    info = f"{name}-1.0.dist-info"
    files = {
        f"{module}/__init__.py": PLUGIN.format(name=module),
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{requires}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[pytest11]\n{module} = {module}\n",
    }
    return {**files, f"{info}/RECORD": "".join(f"{path},,\n" for path in files)}


@pytest.fixture
def users_python(environment, tmp_path):
    venv = shutil.copytree(environment.python.parent.parent, tmp_path / "venv", symlinks=True)
    [packages] = venv.glob("lib/*/site-packages")
    files = distribution("PyFirst", "first", "Requires-Dist: second\nRequires-Dist: third; extra == 'more'\n")
    for path, text in (files | distribution("second", "second") | distribution("third", "third")).items():
        (packages / path).parent.mkdir(exist_ok=True)
        (packages / path).write_text(text)
    return venv / "bin/python"


@pytest.mark.parametrize("text", ["./a", "a.whl", "a @ file:///a", "--index-url=x", "-e .", "a b", ""])
def test_a_requirement_is_a_name_and_a_version(text):
    with pytest.raises(UsageError, match="optional version"):
        prepare([text], [], None, print)


def test_a_half_made_environment_is_made_again():
    first = prepare([], [], None, print)
    (first.python.parent.parent / "survey.json").unlink()
    shutil.rmtree(first.python.parent.parent / "lib")
    assert prepare([], [], None, print) == first
    assert (first.packages, "pytest" in first.test_packages) == (set(), True)


def test_import_names_and_plugins_come_from_the_listed_requirements(users_python, open_gate):
    environment = prepare(["pyfirst>=1"], [], users_python, print)
    assert (environment.python, environment.packages) == (users_python, {"first", "second"})
    files = {"test_a.py": "def test_a(first, second): pass\ndef test_b(third): pass"}
    assert list(open_gate(environment).outcomes(files).values()) == ["passed", "failed"]
    assert "third" in prepare([], ["PyFirst[more]"], users_python, print).test_packages


def test_the_workspace_wins_over_an_installed_copy(users_python, open_gate):
    files = {"second/__init__.py": "MINE = 1", "third/part.py": "MINE = 1"}
    files["test_a.py"] = "import second, third.part\ndef test_a(): assert second.MINE and third.part.MINE"
    gate = open_gate(prepare([], [], users_python, print))
    assert (
        list(gate.outcomes(files, ModuleCheck("third/part.py", "third.part"), ".").values()) == ["passed"] * 2
    )


def test_what_the_users_python_lacks_is_named(users_python, tmp_path):
    with pytest.raises(Unavailable, match=r"has second 1\.0, and the build needs second>=2"):
        prepare(["second>=2"], [], users_python, print)
    with pytest.raises(Unavailable, match="cannot be run"):
        prepare([], [], tmp_path / "gone", print)
    next(users_python.parent.parent.glob("lib/*/site-packages/pytest-*")).unlink()
    with pytest.raises(Unavailable, match="does not have pytest"):
        prepare([], [], users_python, print)


def test_a_failed_install_gives_the_cause(monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with pytest.raises(Unavailable, match=r"(?s)could not install pyfirst.*No matching distribution"):
        prepare(["pyfirst"], [], None, print)


@pytest.mark.slow
def test_requirements_are_installed_once(open_gate):
    events = []
    environment = prepare(["PyYAML"], ["pytest-asyncio"], None, events.append)
    assert prepare(["pyyaml"], ["pytest_asyncio"], None, events.append) == environment
    assert len(events) == 1
    assert "yaml" in environment.packages
    files = {"test_a.py": "import yaml\nasync def test_a(): assert yaml.safe_load('1') == 1"}
    outcomes = open_gate(environment).outcomes(files, pytest_options={"asyncio_mode": "auto"})
    assert outcomes == {"test_a.py::test_a": "passed"}


@pytest.fixture
def base(users_python, tmp_path):
    """A project that is installed as editable in its own environment, and is a pytest plugin too."""
    base = tmp_path / "base"
    (base / "lib/mine").mkdir(parents=True)
    (base / "lib/mine/__init__.py").write_text("FROM = 'base'")
    (base / "pyproject.toml").write_text('[project]\nname = "mine"\ndependencies = ["second"]')
    [packages] = users_python.parent.parent.rename(base / ".venv").glob("lib/*/site-packages")
    (packages / "mine.pth").write_text(f"{base}/lib\n")
    (packages / "mine-1.0.dist-info").mkdir()
    for path, text in distribution("mine", "mine").items():
        if "dist-info" in path:
            (packages / path).write_text(text)
    return base


@pytest.mark.parametrize("has_pytest", [True, False])
def test_a_project_is_tested_in_its_own_environment(base, open_gate, has_pytest):
    [packages] = base.glob(".venv/lib/*/site-packages")
    for lent in [] if has_pytest else list(filter(Path.is_symlink, packages.iterdir())):
        lent.unlink()
    before = sorted(packages.iterdir())
    environment = prepare([], [], None, print, base)
    assert (environment.python, environment.packages) == (base / ".venv/bin/python", {"second"})
    files = {
        "lib/mine/__init__.py": "FROM = 'workspace'\n" + PLUGIN.format(name="own"),
        "test_a.py": "import mine\ndef test_a(own, third): assert mine.FROM == 'workspace'",
    }
    for backend in ("auto", "none"):
        assert open_gate(environment, backend=backend).outcomes(files) == {"test_a.py::test_a": "passed"}
    assert sorted(packages.iterdir()) == before


def test_an_environment_that_came_with_the_repository_is_not_run(base):
    (base / "pyproject.toml").write_text("[dependency-groups]\ndev = ['pytest<7']")
    subprocess.run(["git", "init", "-q"], cwd=base, check=True)
    assert prepare([], [], None, print, base).python.is_relative_to(base)
    subprocess.run(["git", "add", "-f", ".venv/pyvenv.cfg"], cwd=base, check=True)
    events = []
    assert prepare([], [], None, events.append, base) == prepare([], [], None, print)
    assert not events


@pytest.mark.parametrize(
    ("files", "code", "tests", "left_out"),
    [
        (
            {
                "pyproject.toml": """
                    [project]
                    name = "Mine"
                    dependencies = ["A>=1", "b @ https://example.com/b.whl"]
                    optional-dependencies = {test = ["mine[more]"], more = ["c", "mine[test]"], docs = ["d"]}
                    [dependency-groups]
                    tests = ["e", {include-group = "base"}]
                    base = ["f"]
                    dev = ["g"]
                    """
            },
            ["a>=1"],
            ["c", "e", "f"],
            ["b @ https://example.com/b.whl"],
        ),
        (
            {
                "requirements.txt": "\ufeff-i https://a.test\r\na==1 \\\r\n --hash=a:0 # x\r\n-e .",
                "requirements-dev.txt": "-r requirements/more.txt\n-e ../other",
                "requirements/more.txt": "b\n-r ../requirements-dev.txt",
            },
            ["a==1"],
            ["b"],
            ["-e ../other"],
        ),
        (
            {
                "pyproject.toml": """
                    [tool.poetry.dependencies]
                    python = "^3.9"
                    a = "^0.2.1"
                    b = {version = "*", extras = ["x"]}
                    [tool.poetry.group.dev.dependencies]
                    c = "~1.2"
                    """
            },
            ["a==0.2.*,>=0.2.1", "b[x]"],
            ["c==1.2.*,>=1.2"],
            [],
        ),
    ],
)
def test_declared_dependencies_are_names_and_versions(tmp_path, files, code, tests, left_out):
    for path, text in files.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_bytes(text.encode())
    found = declared.read(tmp_path)
    assert (list(map(str, found.for_code)), list(map(str, found.for_tests))) == (code, tests)
    assert found.left_out == left_out


def test_declared_dependencies_are_installed_beside_the_specs(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    (tmp_path / "requirements.txt").write_text("pysecond")
    with pytest.raises(Unavailable, match="could not install pyfirst, pysecond"):
        prepare(["pyfirst"], [], None, print, tmp_path)


def test_a_project_that_is_not_installed_can_ask_for_its_version(tmp_path, open_gate):
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "my.shop"\nversion = "1.2"')
    files = {"m.py": "from importlib.metadata import version\nassert version('My-Shop') == '1.2'"}
    gate = open_gate(prepare([], [], None, print, tmp_path))
    assert gate.outcomes(files, ModuleCheck("m.py", "m")) == {"m.py::import": "passed"}
