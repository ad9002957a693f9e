"""The pytest plugin for the project's own test command. It reports each outcome, and changes no verdict."""

from __future__ import annotations

import json
import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from . import layout

RANK = {"passed": 0, "skipped": 1, "failed": 2}


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, Any]:
    if layout.LINES in os.environ:
        without_coverage(early_config)
    return (yield)


def without_coverage(config: pytest.Config) -> None:
    """Keep pytest-cov from starting, since a process has room for only one tracer."""
    config.known_args_namespace.cov_source = []


def pytest_configure(config: pytest.Config) -> None:
    # Two runs can be compared only if neither stops at its first failure.
    config.option.maxfail = 0
    config.option.stepwise = config.option.stepwise_skip = config.option.stepwise_reset = False
    config.option.continue_on_collection_errors = True
    job = json.loads(Path(os.environ[layout.JOB_VARIABLE]).read_bytes())
    work, journal = Path(job["work"]), os.open(job["journal"], os.O_WRONLY | os.O_APPEND)
    config.pluginmanager.register(CollectionPlugin(work, journal, job["deselect"]))
    if not hasattr(config, "workerinput"):  # a worker of pytest-xdist reports through its controller
        config.pluginmanager.register(OutcomePlugin(work, journal, config))


class CollectionPlugin:
    """Leaves tests out, and counts the rest: pytest may print nothing for minutes while it finds them."""

    def __init__(self, work: Path, journal: int, deselect: list[str]) -> None:
        self._work = work
        self._journal = journal
        self._deselect = deselect
        self._found = 0

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        os.environ.pop("PYTEST_PLUGINS", None)  # a pytest that a test starts is that test's business

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return os.path.relpath(collection_path, self._work) in self._deselect or None

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        for prefix in self._deselect:
            items[:] = [item for item in items if not layout.covers(prefix, item.nodeid)]

    def pytest_itemcollected(self) -> None:
        self._found += 1
        _write(self._journal, "collected", self._found)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        _write(self._journal, "collected", len(session.items))


class OutcomePlugin:
    def __init__(self, work: Path, journal: int, config: pytest.Config) -> None:
        self._journal = journal
        self._reports: dict[str, list[pytest.TestReport]] = {}
        inside = work in config.rootpath.parents
        self._root = f"{config.rootpath.relative_to(work).as_posix()}/" if inside else ""

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            name = self._root + (report.nodeid or ".")
            _write(self._journal, "case", [name, report.outcome, _detail(report), 0])

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        _write(self._journal, "started", self._root + nodeid)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.setdefault(report.nodeid, []).append(report)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        reports = self._reports.pop(nodeid, [])
        if judged := [report for report in reports if report.outcome in RANK]:
            worst = max(judged, key=lambda report: RANK[report.outcome])
            if worst.passed and all(report.when != "call" for report in judged):
                return  # a plugin is about to run it again
            seconds = sum(report.duration for report in reports)
            _write(self._journal, "case", [self._root + nodeid, worst.outcome, _detail(worst), seconds])


# The defaults are bound early, because tests mock these.
def _write(journal: int, kind: str, value: object, write: Any = os.write, dumps: Any = json.dumps) -> None:
    write(journal, dumps({kind: value}).encode() + b"\n")


def skip_reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    return str(report.longrepr[2]) if isinstance(report.longrepr, tuple) else "Expected to fail"


def _detail(report: pytest.TestReport | pytest.CollectReport) -> str:
    if report.passed:
        return ""
    if report.skipped:
        return skip_reason(report)
    error = getattr(getattr(report.longrepr, "reprcrash", None), "message", "")
    name = "AssertionError: " if error.startswith("assert ") else ""
    return f"{name}{error[:2000]}\n{report.longreprtext[-6000:]}".strip()
