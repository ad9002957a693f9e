import sys

import pytest

from tests.support.server import Fail, ScriptedServer


@pytest.mark.skipif(sys.platform != "linux", reason="the whole sandbox needs Linux")
def test_a_healthy_set_up_with_a_small_window(project):
    with ScriptedServer(lambda _: "    return max(numbers)\n", kind="llama", window=2048) as server:
        report = project.orbit("doctor", "--base-url", server.url)
    assert report.code == 0, report.stdout
    for line in (
        "note    window: 2,048 tokens",
        "ok      prefill",
        "speed:",
        "ok      sandbox: Tests cannot read",
    ):
        assert line in report.stdout
    assert {seen.task for seen in server.requests} == {""}


def test_each_problem_comes_with_its_fix(project, monkeypatch):
    monkeypatch.setenv("ORBIT_SANDBOX_BACKEND", "none")
    project.server.answer = lambda _: Fail(401, "no key")
    report = project.orbit("doctor", "--base-url", project.server.url)
    assert report.code == 3
    assert "api_key_env" in report.stdout
    assert "does not hold: Tests cannot read your files" in report.stdout
    assert 'backend = "auto"' in report.stdout
