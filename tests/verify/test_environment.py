import shutil

import pytest

from orbit.errors import Unavailable, UsageError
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
