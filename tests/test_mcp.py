"""`orbit mcp`, through the SDK's own client over stdio."""

import json
import subprocess
import threading

import psutil
import pytest

from orbit.models.tokens import TokenCounter
from tests.support.mcp_client import talk
from tests.support.project import ORBIT
from tests.support.server import MODEL

OLD, NEW = "def double(x):\n    return x + 2\n", "def double(x):\n    return x * 2\n"
tokens = TokenCounter().likely


@pytest.fixture
def broken(project):
    project.write("m.py", OLD)
    project.write("test_m.py", "from m import double\n\ndef test_double():\n    assert double(5) == 10\n")
    project.out, project.replies["m.py"] = project.folder, NEW
    return project


@pytest.fixture
def held(broken):
    """The model does not answer until `release` is set."""
    asked, release, answer = threading.Event(), threading.Event(), broken.server.answer
    broken.server.answer = lambda seen: (asked.set(), release.wait(60), answer(seen))[-1]
    yield asked, release
    release.set()


def arguments(project, *flags):
    return [*ORBIT, "mcp", "--base-url", project.server.url, "--model", MODEL, *flags]


def test_a_caller_gets_a_short_verdict_and_serves_as_the_advisor(broken):
    broken.replies["m.py"] = [OLD.replace("2", "3"), NEW]

    async def conversation(client, call):
        tools = (await client.list_tools()).tools
        assert tokens(json.dumps([tool.model_dump(exclude_none=True) for tool in tools])) < 1000
        assert not {"base_url", "yes", "config"} & {
            name for x in tools for name in x.input_schema["properties"]
        }
        failed = await call("fix")
        assert failed.startswith("Job 1: failed") and "== 10" in failed and tokens(failed) < 200
        assert "+    return x + 3" in await call("read", job=1)
        built = await call("retry", job=1, hint="Multiply.")
        assert "m.py (built)" in built and "test_m.py::test_double" in built and tokens(built) < 200
        assert "+    return x * 2" in await call("read", job=2)

    talk(broken.folder, arguments(broken, "--max-attempts", "1"), conversation)
    assert broken.read("m.py") == NEW and "The user says: Multiply." in broken.server.requests[-1].prompt


def test_it_stays_in_its_folder_gives_no_consent_and_calls_bad_arguments_errors(broken, tmp_path):
    (tmp_path / "outside.json").write_text(json.dumps({"name": "x", "files": [{"path": "a.py"}]}))
    broken.write("up.json", json.dumps({"name": "x", "base": "..", "files": [{"path": "a.py"}]}))

    async def conversation(_client, call):
        for spec in ("../outside.json", "up.json"):
            assert "is outside" in await call("build", spec=spec)
        for tool, values in (
            ("fix", {"files": ["../outside.json"]}),
            ("fix", {"tests": 7}),
            ("wait", {"job": 99}),
        ):
            assert (await call(tool, **values)).startswith("error: ")
        broken.write("orbit.toml", "[sandbox]\nnetwork = true")
        refused = await call("fix", yes=True)
        assert refused.startswith("error: ") and "network" in refused

    talk(broken.folder, arguments(broken), conversation)
    assert broken.server.requests == [] and broken.read("m.py") == OLD


def test_two_jobs_run_at_once_and_one_is_cancelled(broken, held):
    _, release = held
    for name in "ab":
        files = [{"path": "n.py", "interface": "def double(x):\n    '''\n    >>> double(5)\n    10\n    '''"}]
        broken.write(f"{name}.json", json.dumps({"name": name, "files": files}))
    broken.replies["n.py"] = NEW

    async def conversation(_client, call):
        assert "Job 1 is running" in await call("build", spec="a.json", seconds=0)
        assert "Job 2 is running" in await call("build", spec="b.json", seconds=0)
        while "asking" not in await call("wait", job=1, seconds=0.1) or "asking" not in await call(
            "wait", job=2, seconds=0.1
        ):
            pass
        assert await call("cancel", job=1) == "Job 1 is cancelled."
        release.set()
        assert "n.py (built)" in await call("wait", job=2) and "was cancelled" in await call("read", job=1)

    talk(broken.folder, arguments(broken), conversation)
    assert not (broken.folder / "build/a/n.py").exists() and (broken.folder / "build/b/n.py").exists()


def test_a_client_that_dies_leaves_no_process_and_a_fix_that_can_be_resumed(broken, held):
    asked, release = held
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "fix", "arguments": {}}},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(arguments(broken), cwd=broken.folder, **pipes) as server:
        server.stdin.writelines(json.dumps({"jsonrpc": "2.0", **each}) + "\n" for each in messages)
        server.stdin.flush()
        assert asked.wait(60)
        children = psutil.Process(server.pid).children(recursive=True)
        printed, _ = server.communicate(timeout=60)
    assert children and not psutil.wait_procs(children, timeout=10)[1]
    assert all(json.loads(line)["jsonrpc"] == "2.0" for line in printed.splitlines())
    release.set()
    assert broken.orbit("resume").code == 0 and broken.read("m.py") == NEW
