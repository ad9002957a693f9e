"""The latest findings of each check, indexed so that one file's cost does not grow with the project."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, MutableMapping

from orbit.verify.base import Check
from orbit.verify.evidence import Finding


class Results(MutableMapping[Check, tuple[Finding, ...]]):
    def __init__(self) -> None:
        self._findings: dict[Check, tuple[Finding, ...]] = {}
        self._by_path: defaultdict[str, dict[Check, None]] = defaultdict(dict)
        self.failing: dict[Check, None] = {}
        """The checks with a failed test. These dictionaries are sets that keep their order."""

    def meeting(self, paths: Iterable[str]) -> list[Check]:
        """The checks with a test that used one of these files, or reached a hole in it."""
        return list(dict.fromkeys(check for path in paths for check in self._by_path[path]))

    def __setitem__(self, check: Check, findings: tuple[Finding, ...]) -> None:
        self._unindex(check)
        self._findings[check] = findings
        for path in _paths(findings):
            self._by_path[path][check] = None
        if any(found.failed for found in findings):
            self.failing[check] = None

    def __delitem__(self, check: Check) -> None:
        self._unindex(check)
        del self._findings[check]

    def _unindex(self, check: Check) -> None:
        self.failing.pop(check, None)
        for path in _paths(self._findings.get(check, ())):
            del self._by_path[path][check]

    def __getitem__(self, check: Check) -> tuple[Finding, ...]:
        return self._findings[check]

    def __iter__(self) -> Iterator[Check]:
        return iter(self._findings)

    def __len__(self) -> int:
        return len(self._findings)


def _paths(findings: Iterable[Finding]) -> set[str]:
    paths: set[str] = set()
    for found in findings:
        paths.update(found.result.used, (hole.path for hole in found.touched | found.result.holes))
    return paths
