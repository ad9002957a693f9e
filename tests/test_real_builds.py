"""The quickstart with a real model, and ORBIT as users install it. `.ci/run` runs these."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support.shop import stock

ROOT = Path(__file__).parent.parent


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
    model = ["--model", "HuggingFaceTB/SmolLM2-360M-Instruct"] if runtime == "embedded" else server(runtime)
    built = project.orbit("build", ROOT / "specs/quickstart/spec.json", *model, "--out", "out", "--json")
    assert built.json["usage"]["local"]["completion_tokens"] > 0, built.stderr
    if built.code == 1:  # Samples are random. How often one run is enough is a benchmark's question.
        built = project.orbit("resume", "out", "--json")
    assert set(built.states.values()) == {"built"}, built.stderr
    program = [sys.executable, "-m", "wordstats"]
    shown = subprocess.check_output(program, cwd=project.out, input="Red fish, blue fish.", text=True)
    assert "most common: fish (50%)" in shown


@pytest.mark.slow
@pytest.mark.parametrize("form", ["wheel", "git"])
def test_an_installed_orbit_runs_a_build(project, tmp_path, form):
    venv.create(tmp_path / "venv", with_pip=True)
    pip = [tmp_path / "venv/bin/python", "-m", "pip", "--quiet"]
    source = f"git+{ROOT.as_uri()}"
    if form == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
        source = next(tmp_path.glob("orbit_harness-*.whl"))
    subprocess.run([*pip, "install", "--no-compile", source], check=True)
    orbit = tmp_path / "venv/bin/orbit"
    subprocess.run([orbit, *stock(project).build_arguments()], cwd=project.folder, check=True)
    assert "cents * 2" in project.read("shop/price.py")
