"""Installs the workspace's project into a clean environment, starts it there, and reports in TAP.

It is run by its path, with the details as JSON. The new environment runs it again, to load the project.
"""

from __future__ import annotations

import importlib
import importlib.metadata
import inspect
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

NOT_INSTALLED = 125
"""The exit status for a failure that lies in no code of the project."""

_TRACEBACK = "Traceback (most recent call last)"
_SERVING_S = 2.0
"""A command that outlasts the project's imports by this much has started, as a server does."""


def main(details: Mapping[str, Any]) -> None:
    folder = Path(tempfile.mkdtemp())
    variables = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "ORBIT"))
    }
    programs = _install(folder, details["tools"], details["distributions"], variables)

    def fault(*words: object, seconds: float | None = None) -> str:
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen(
                list(map(str, words)), cwd=tempfile.mkdtemp(), env=variables, stdout=output, stderr=output
            )
            try:
                status = process.wait(seconds)
            except subprocess.TimeoutExpired:
                process.kill()
                status = 0
            output.seek(0)
            said = output.read().decode(errors="replace")
        said = re.sub(rf"{re.escape(str(folder))}\S*/site-packages/", "", said)
        if status and _TRACEBACK in said:
            return said[said.rindex(_TRACEBACK) :]
        return f"Crash: it was ended by signal {-status}" if status < 0 else ""

    began = time.monotonic()
    faults = {"imports and apps": fault(programs / "python", "-I", __file__, "load", *details["modules"])}
    seconds = 2 * (time.monotonic() - began) + _SERVING_S
    for name in details["scripts"]:
        error = fault(programs / name, "--help", seconds=seconds)
        faults[f"{name} --help"] = error and fault(programs / name, seconds=seconds) and error
    print(f"TAP version 13\n1..{len(faults)}")
    for number, (name, error) in enumerate(faults.items(), 1):
        print(f"{'not ok' if error else 'ok'} {number} - {name}")
        where = "It was installed with only its requirements, and started in an empty folder."
        print("".join(f"# {line}\n" for line in [*error.splitlines(), where] if error), end="")
    sys.exit(any(faults.values()))


def _install(folder: Path, tools: str, needed: Sequence[str], variables: Mapping[str, str]) -> Path:
    """Return the `bin` of an environment with the project's wheel, and links to what it requires."""

    def tool(*words: object) -> None:
        command = [str(folder / "bin/python"), "-c", _RUN_TOOL, tools, *map(str, words)]
        done = subprocess.run(command, cwd=Path.cwd(), env=variables, capture_output=True, text=True)
        if done.returncode:
            print(done.stderr.strip().rpartition("\n")[2])
            sys.exit(NOT_INSTALLED)

    venv.create(folder, symlinks=True)
    tool("hatchling", "build", "--target", "wheel", "--directory", folder)
    tool("installer", "--no-compile-bytecode", *folder.glob("*.whl"))
    [site] = folder.glob("lib/*/site-packages")
    for found in map(importlib.metadata.distribution, needed):
        for top in set(re.findall(r"(?m)^\w[^/,]*", found.read_text("RECORD") or "")):
            if not os.path.lexists(site / top):
                (site / top).symlink_to(str(found.locate_file(top)))
    return folder / "bin"


_RUN_TOOL = (
    "import sys; sys.path[0] = sys.argv.pop(1); import runpy; "
    "runpy.run_module(sys.argv.pop(1), run_name='__main__', alter_sys=True)"
)


def load(names: Sequence[str]) -> None:
    """Import these modules, and have each web app in them start up and answer one request."""
    modules = [importlib.import_module(name) for name in names]
    apps = [getattr(module, name, None) for module in modules for name in ("app", "application")]
    for factory in {getattr(module, "create_app", None) for module in modules}:
        if factory and all(x.default is not x.empty for x in inspect.signature(factory).parameters.values()):
            apps.append(factory())
    for app in {id(app): app for app in apps if callable(app)}.values():
        parameters = list(inspect.signature(app).parameters)
        if parameters[:1] == ["scope"]:
            importlib.import_module("asyncio").run(_start_asgi(app))
        elif parameters[:1] == ["environ"]:
            request: dict[str, Any] = {}
            importlib.import_module("wsgiref.util").setup_testing_defaults(request)
            list(app(request, lambda status, *_: _require_answer(int(status.split()[0]))))


async def _start_asgi(app: Any) -> None:
    import asyncio

    state: dict[str, object] = {}
    waiting = [{"type": "lifespan.startup"}, {"type": "http.request", "body": b""}]
    started, status = asyncio.Event(), []

    async def receive() -> object:
        return waiting.pop(0) if waiting else await asyncio.Future()

    async def receive_at_startup() -> object:
        return await (asyncio.Future() if started.is_set() else receive())

    async def send(message: Mapping[str, Any]) -> None:
        if message["type"] == "lifespan.startup.complete":
            started.set()
        elif message["type"] == "http.response.start":
            status.append(message["status"])

    life = asyncio.ensure_future(app({"type": "lifespan", "state": state}, receive_at_startup, send))
    await asyncio.wait([life, asyncio.ensure_future(started.wait())], return_when=asyncio.FIRST_COMPLETED)
    if life.done() and len(waiting) == 1:  # one that read nothing has no start-up
        life.result()
    del waiting[:-1]
    place = {"scheme": "http", "path": "/", "raw_path": b"/", "root_path": "", "query_string": b""}
    request = {"type": "http", "http_version": "1.1", "method": "GET", "headers": [(b"host", b"localhost")]}
    await app({**request, **place, "state": state}, receive, send)
    _require_answer(status[0])


def _require_answer(status: int) -> None:
    if status == 500:
        raise RuntimeError("The app answers GET / with status 500.")


if __name__ == "__main__":
    if sys.argv[1] == "load":
        load(sys.argv[2:])
        os._exit(0)  # an app may leave threads behind
    main(json.loads(sys.argv[1]))
