"""Carries out one job, in a process that is used for nothing else."""

from __future__ import annotations

import contextlib
import faulthandler
import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

import pytest

from . import child, compiled, imports, layout, shortcuts
from .modules import Modules
from .plugin import Gate, NamespaceDoctests
from .report import Reporter
from .trace import Tracer

DUMP_SIGNAL = getattr(signal, "SIGVTALRM", None)
"""Makes a worker write its stack and die, even while it is in C code. Tests have no use for this signal."""

_FILE_BYTES = 256 * 2**20
_UNUSED_PLUGINS = ("faulthandler", "junitxml", "pastebin", "stepwise", "setuponly", "setupplan")


def work(folder: Path, plugins: Mapping[str, object]) -> NoReturn:
    box = folder / layout.BOX
    try:
        job = json.loads((box / layout.JOB).read_bytes())
        output = _redirect(box)
        _limit(job["memory_mb"] * 2**20)
        os.chdir(job["work"])
        path = [str(folder / layout.BOOT), *job["roots"], *job["lent"]]
        imports.pass_on({child.VARIABLE: job["journal"]}, path)
        if "command" in job:
            _become_command(job)
        compiled.use_modules()
        imports.prefer_workspace(job["roots"], job["names"])
        reporter = Reporter(Tracer(job["work"], job["journal"], scoped=True), output)
        if job["selectors"]:
            _run_pytest(job, reporter, plugins, box)
        else:
            _run_modules(job, reporter)
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(1)


def _redirect(box: Path) -> int:
    """Output goes to a file that ORBIT watches, so it has a limit and outlives a crash."""
    output = os.open(box / layout.OUTPUT, os.O_RDWR | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    stack = os.open(box / layout.STACK, os.O_WRONLY | os.O_APPEND)
    faulthandler.enable(stack)
    if DUMP_SIGNAL:
        faulthandler.register(DUMP_SIGNAL, stack, chain=True)
    return output


def _limit(memory: int) -> None:
    if sys.platform == "win32":
        return
    import resource

    # Not RLIMIT_AS: threads and numerical libraries reserve far more addresses than they use.
    limits = {resource.RLIMIT_DATA: memory, resource.RLIMIT_FSIZE: _FILE_BYTES, resource.RLIMIT_CORE: 0}
    for kind, limit in limits.items():
        with contextlib.suppress(ValueError):  # the limit is lower already
            resource.setrlimit(kind, (limit, limit))


def _become_command(job: Mapping[str, Any]) -> NoReturn:
    for name in ("SIGPIPE", "SIGXFSZ"):  # Python ignores these, and a program would inherit that
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_DFL)
    # Under a wrapper, the toolchain may be another one than ORBIT found.
    os.environ.update({name: path for name, path in job["locations"].items() if Path(path).exists()})
    for name, value in job["variables"].items():
        os.environ[name] = f"{value} {os.environ.get(name, '')}".strip()
    os.environ["PATH"] = os.pathsep.join([*job["path"], os.environ["PATH"]])
    words = job["command"]
    try:
        if sys.platform == "win32":
            os._exit(subprocess.call([shutil.which(words[0]) or words[0], *words[1:]]))
        os.execvp(words[0], words)
    except OSError as error:
        print(f"{words[0]}: {'not found' if isinstance(error, FileNotFoundError) else error.strerror}")
        os._exit(127)


def _run_modules(job: Mapping[str, Any], reporter: Reporter) -> None:
    modules = Modules(job, reporter)
    reporter.tracer.install()
    broken = set()
    for test in job["tests"]:
        if test["path"] not in broken and not modules.run(test) and test["doctest"] is None:
            broken.add(test["path"])
    reporter.record("finished", True)


def _run_pytest(job: Mapping[str, Any], reporter: Reporter, plugins: Mapping[str, object], box: Path) -> None:
    class Trace:
        """Starts as late as it can, since tracing slows pytest's own start."""

        @pytest.hookimpl(tryfirst=True)
        def pytest_load_initial_conftests(self) -> None:
            reporter.tracer.install()

    compiled.use_tests()
    gate = Gate(job, reporter, plugins)
    shortcuts.list_only(gate.is_wanted)
    shortcuts.list_once()
    own: list[object] = [gate, Trace()]
    if job["tests"]:
        own.append(NamespaceDoctests(job, Modules(job, reporter)))
    arguments = [
        *("-c", layout.INI, f"--rootdir={job['work']}", f"--confcutdir={job['work']}"),
        *(f"--basetemp={box / layout.TMP / 'pytest'}", "-o", f"cache_dir={box / layout.TMP / 'cache'}"),
        *("--capture=no", "--tb=native", "--color=no", "-qq", "-o", "verbosity_assertions=1"),
        *(f"-pno:{name}" for name in _UNUSED_PLUGINS),
        *(f"-p{module}" for module in job["own_plugins"]),
        *(str(Path(job["work"], layout.pytest_path(path))) for path in job["paths"]),
    ]
    try:
        pytest.main(arguments, own)
    except BaseException as error:
        reporter.give_up("session", **reporter.describe(error))
    else:  # the plugin ends the process after the last test, so pytest gave up before them
        reporter.give_up("session", heading=f"pytest did not start: {reporter.take_output().strip()}")
