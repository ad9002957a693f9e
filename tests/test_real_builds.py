"""The quickstart with a real model, and ORBIT as users install it. `.ci/run` runs these."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from orbit.models.tokens import TokenCounter
from tests.support.mcp_client import talk
from tests.support.project import ORBIT
from tests.support.server import MODEL
from tests.support.shop import stock

ROOT = Path(__file__).parent.parent
EMBEDDED = "HuggingFaceTB/SmolLM2-360M-Instruct"
BROKEN = 'def add(a, b):\n    """Return the sum of a and b."""\n    return a - b\n'


def server(variable):
    if variable not in os.environ:
        pytest.skip(f"{variable} is not set; run this under `python scripts/servers.py --`")
    return ["--base-url", os.environ[variable], "--model", os.environ["ORBIT_TEST_OLLAMA_MODEL"]]


@pytest.mark.parametrize(
    "runtime",
    [
        pytest.param("embedded", marks=pytest.mark.slow),
        pytest.param("ORBIT_TEST_OLLAMA_URL", marks=pytest.mark.servers),
        pytest.param("ORBIT_TEST_LLAMA_URL", marks=pytest.mark.servers),
    ],
)
def test_a_real_model_builds_the_quickstart(project, runtime):
    model = ["--model", EMBEDDED] if runtime == "embedded" else server(runtime)
    built = project.orbit("build", ROOT / "specs/quickstart/spec.json", *model, "--out", "out", "--json")
    assert built.json["usage"]["local"]["completion_tokens"] > 0, built.stderr
    if built.code == 1:  # Samples are random. How often one run is enough is a benchmark's question.
        built = project.orbit("resume", "out", "--json")
    assert set(built.states.values()) == {"built"}, built.stderr
    program = [sys.executable, "-m", "wordstats"]
    shown = subprocess.check_output(program, cwd=project.out, input="Red fish, blue fish.", text=True)
    assert "most common: fish (50%)" in shown


def break_sums(project):
    project.write("sums/sums.py", BROKEN)
    project.write("sums/test_sums.py", "from sums import add\n\ndef test_add():\n    assert add(2, 3) == 5\n")
    return project.folder / "sums"


@pytest.mark.slow
def test_an_mcp_client_has_a_real_model_repair_a_test_and_reads_little(project):
    folder, read = break_sums(project), []

    async def conversation(_client, call):
        async def verdict(number, tool, **values):
            read.append(await call(tool, **values))
            while "is running" in read[-1]:
                read.append(await call("wait", job=number))
            return read[-1]

        job = 1
        if "(failed)" in await verdict(job, "fix"):  # Samples are random, and the caller is the advisor.
            job = 2
            await verdict(job, "retry", job=1, hint="Use + in place of -.")
        assert "sums.py (built)" in read[-1]
        read.append(await call("read", job=job))

    talk(folder, [*ORBIT, "mcp", "--model", EMBEDDED], conversation)
    tokens = TokenCounter().likely("\n".join(read))
    print(*read, f"{tokens} tokens", sep="\n")
    assert "-    return a - b" in read[-1] and tokens < 500
    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=folder, check=True)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["wheel", "git"])
def test_an_installed_orbit_builds_fixes_and_serves(project, tmp_path, monkeypatch, form):
    """The wheel goes into the newest Python, where `.ci/run` names one."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    newest = os.environ.get("ORBIT_TEST_NEWEST_PYTHON", sys.executable)
    subprocess.run(
        [newest if form == "wheel" else sys.executable, "-m", "venv", tmp_path / "venv"], check=True
    )
    pip = [tmp_path / "venv/bin/python", "-m", "pip", "--quiet"]
    source = f"git+{ROOT.as_uri()}"
    if form == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
        source = next(tmp_path.glob("orbit_harness-*.whl"))
    subprocess.run([*pip, "install", "--no-compile", source], check=True)
    orbit = tmp_path / "venv/bin/orbit"
    subprocess.run([orbit, *stock(project).build_arguments()], cwd=project.folder, check=True)
    assert "cents * 2" in project.read("shop/price.py")

    model = ["--base-url", project.server.url, "--model", MODEL]
    mended = project.replies["sums.py"] = BROKEN.replace("-", "+")
    folder = break_sums(project)
    subprocess.run([orbit, "fix", *model], cwd=folder, check=True)
    assert (folder / "sums.py").read_text() == mended
    subprocess.run([orbit, "rollback"], cwd=folder, check=True)
    assert (folder / "sums.py").read_text() == BROKEN

    async def conversation(_client, call):
        assert "sums.py (built)" in await call("fix")

    talk(folder, [orbit, "mcp", *model], conversation)
    assert (folder / "sums.py").read_text() == mended
