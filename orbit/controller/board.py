"""All that the controller knows during a run, and what follows from it. It starts no work of its own."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import networkx as nx

from orbit.contract.base import HoleId
from orbit.controller.sources import Sources
from orbit.escalation.base import Round
from orbit.executor.prompts import Feedback
from orbit.planner.plan import Plan
from orbit.verify.base import Check
from orbit.verify.blame import Suspect, rank
from orbit.verify.evidence import Finding, distinct

PROJECT = ""
"""The owner of the project-wide tests, where a file's gate has the file's path."""


@dataclass(frozen=True)
class Defeat:
    error: str
    failing_tests: tuple[str, ...] = ()


@dataclass
class Board:
    plan: Plan
    sources: Sources
    scope: frozenset[str]
    """The files that this run works on."""
    findings: dict[Check, tuple[Finding, ...]] = field(default_factory=dict)
    stale: set[Check] = field(default_factory=set)
    """Checks that last ran before the latest change to any file."""
    rounds: defaultdict[str, list[Round]] = field(default_factory=lambda: defaultdict(list))
    rejected: dict[HoleId, Feedback] = field(default_factory=dict)
    """The latest answer for a hole, if it was turned down, with the reason."""
    defeats: dict[str, Defeat] = field(default_factory=dict)
    """By owner."""
    superseded: bool = False
    """An amendment to the plan was stored. Work in hand is finished, and then a new board takes over."""

    def gate(self, owner: str) -> tuple[Check, ...]:
        if owner != PROJECT:
            return self.plan.tasks[owner].checks
        return self.plan.checks if len(self.scope) == len(self.plan.tasks) else ()

    def gates(self, owners: Iterable[str]) -> tuple[Check, ...]:
        return tuple(dict.fromkeys(check for owner in owners for check in self.gate(owner)))

    def open_holes(self, owner: str) -> tuple[HoleId, ...]:
        return () if owner == PROJECT else self.sources.versions[owner].open_holes

    def complete(self) -> list[str]:
        """The files that have no open hole and have not failed, in the spec's order."""
        return [
            path
            for path, version in self.sources.versions.items()
            if path in self.scope and not version.open_holes and path not in self.defeats
        ]

    def untested(self) -> list[Check]:
        return [check for check in self.gates(self.complete()) if check not in self.findings]

    def blocked(self) -> set[str]:
        """The files that wait, however indirectly, for a failed one."""
        failed = self.defeats.keys() - {PROJECT}
        return {path for cause in failed for path in nx.descendants(self.plan.graph, cause)} - failed

    def excused(self, failure: Finding) -> bool:
        """A test that met a failed file says nothing of the others, like one that met a hole."""
        return any(hole.path in self.defeats for hole in failure.touched)

    def failures(self, owner: str) -> list[Finding]:
        found = distinct(self.findings, self.gate(owner))
        return [finding for finding in found if finding.failed and not self.excused(finding)]

    def needs_work(self, owner: str) -> bool:
        return owner not in self.defeats and bool(self.open_holes(owner) or self.failures(owner))

    def suspects(self, owner: str) -> list[Suspect]:
        failures = self.failures(owner)
        if not failures:
            return []
        versions = map(self.sources.versions.__getitem__, self.scope - self.defeats.keys())
        sizes = {hole: size for version in versions for hole, size in version.sizes.items()}
        return rank(failures, [found for found in distinct(self.findings) if found.passed], sizes, owner)
