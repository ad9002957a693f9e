"""The tests of an existing project, run before any change: what gates, and what can prove the change."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from orbit.controller.board import PROJECT, Baseline
from orbit.controller.site import Site
from orbit.controller.sources import Overlay, generated
from orbit.events import Notice, Step
from orbit.planner.plan import Task
from orbit.text import count, some
from orbit.verify.base import Check, PytestCheck, Result
from orbit.verify.evidence import Finding, Findings, distinct, interpret

_ABSENT = re.compile(r"(Import|ModuleNotFound|Attribute|Name|FileNotFound)Error")


async def take_baseline(site: Site) -> Findings:
    """Sets `board.baseline`, and returns the findings of the files' own tests.

    If those need names that a file lacks, it sets `board.missing` instead, for a plan that has them.
    """
    board = site.board
    untouched = _untouched(site)
    own = await _run(site, untouched, board.gates(path for path in board.plan.tasks if path in board.scope))
    for path in board.scope:
        if needed := set(_missing_names(site, board.plan.tasks[path], own)) - board.missing[path]:
            board.missing[path] |= needed
            board.superseded = True
    if board.superseded:
        return own

    named = {found.result.id for found in distinct(own)}
    others = await _run(site, untouched, [check for check in board.gate(PROJECT) if check not in own])
    results = await _decided(site, {**own, **others})
    proofs = {name for path in board.applied for name in site.edits.get(path).proofs}
    board.baseline = Baseline(
        passed=frozenset(result.id for result in results if result.outcome == "passed") - proofs,
        failed=tuple(r.id for r in results if r.outcome == "failed" and r.id not in named),
    )
    settled = named.union(board.baseline.failed)
    board.findings.update(
        {check: tuple(f for f in found if f.result.id not in settled) for check, found in others.items()}
    )
    if not untouched:
        board.findings.update(own)
        board.current.update(board.findings)
    _report(site, results)
    return own


def _untouched(site: Site) -> Overlay:
    """Each file as it is in `base`, where the board has it otherwise. What is still to come is a hole."""
    plan = site.board.plan
    return {
        path: generated(task.contract, task.contract.originals)
        for path, task in plan.tasks.items()
        if site.board.sources.versions[path].content != _in_base(site, path)
    }


def _in_base(site: Site, path: str) -> bytes | None:
    plan = site.board.plan
    assert plan.base is not None
    if plan.tasks[path].existing is not None or not (plan.base / path).is_file():
        return plan.tasks[path].existing
    return (plan.base / path).read_bytes()


async def _run(site: Site, overlay: Overlay, checks: Sequence[Check]) -> Findings:
    if not checks:
        return {}
    sources = site.board.sources
    report = await site.workers.test(sources.project(overlay), tuple(checks))
    return interpret(report, {**sources.versions, **overlay})


async def _decided(site: Site, findings: Findings) -> list[Result]:
    """A test that reached a hole is run again without the holes, since it may not need what they add."""
    results = {found.result.id: found.result for found in distinct(findings)}
    again: list[Check] = []
    for check, found in findings.items():
        waiting = frozenset(f.result.id for f in found if f.undecided and "::" in f.result.id)
        if isinstance(check, PytestCheck) and waiting:
            again.append(replace(check, only=waiting))
    if again:
        project = site.board.sources.project({})
        present = {path: _in_base(site, path) for path in site.board.plan.tasks}
        files = {path: file for path, file in {**project.files, **present}.items() if file is not None}
        report = await site.workers.test(replace(project, files=files), tuple(again))
        for result in (result for group in report.results.values() for result in group):
            ran = result.outcome == "passed" or (result.frames and not _ABSENT.match(result.error))
            if ran and result.id in results:
                results[result.id] = result
    return list(results.values())


def _missing_names(site: Site, task: Task, findings: Findings) -> Iterator[str]:
    """With no `edit` to name them, the functions to add are those that the file's tests fail to find."""
    module = site.board.plan.modules.get(task.path)
    named = next(file.edit for file in site.board.plan.spec.files if file.path == task.path)
    if task.existing is None or module is None or named:
        return
    classes = {hole.id.name.rpartition(".")[0] for hole in task.contract.holes} - {""}
    for found in filter(_failed_in_its_own_file, distinct(findings, task.checks)):
        error = found.result.error
        if match := re.search(rf"cannot import name '(\w+)' from '{re.escape(module)}'", error):
            yield match[1]
        elif match := re.search(r"'([\w.]+)'(?: object)? has no attribute '(\w+)'", error):
            owner, name = match.groups()
            if f".{name}(" in found.result.message and (owner == module or owner in classes):
                yield name if owner == module else f"{owner}.{name}"


def _failed_in_its_own_file(found: Finding) -> bool:
    test_file = found.result.id.partition("::")[0]
    return found.failed and all(frame.path == test_file for frame in found.result.frames[-1:])


def _report(site: Site, results: Sequence[Result]) -> None:
    failing = [result for result in results if result.outcome == "failed"]
    passing = sum(result.outcome == "passed" and not result.id.endswith(".py::import") for result in results)
    detail = "\n\n".join(f"{result.id}\n{result.log or result.message}" for result in failing)
    site.emit(Step(PROJECT, f"before the change: {passing} passed, {len(failing)} failed", detail, "verdict"))
    if excused := site.board.baseline.failed:
        text = (
            f"{count(len(excused), 'test')} failed before any change, and will not gate: {some(excused, 3)}"
        )
        site.emit(Notice(text, warning=True))
