"""Reads a job's journal, and works out what each test ran, used and reached.

The runner appends to the same file as the placeholders do, so the order of the lines tells which test reached
a hole. A scope is a test, a collector, a module's import or a shared fixture's set-up. The code under test
can write to the journal too, so a line that makes no sense is passed over.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, BinaryIO, Literal

from pydantic import BaseModel, TypeAdapter

from orbit.languages.base import HoleId
from orbit.verify.base import Place
from orbit.verify.reports import Case

SESSION = "session"

Frame = tuple[str, int, str]


class Raised(BaseModel, frozen=True):
    text: str
    frames: tuple[Frame, ...] = ()


class Verdict(BaseModel, frozen=True):
    """A result as the runner gave it."""

    scope: str
    outcome: Literal["passed", "failed", "skipped"]
    heading: str = ""
    error: str = ""
    raised: tuple[Raised, ...] = ()
    """The exception, then those that led to it."""
    frames: tuple[Frame, ...] = ()
    """Places that matter, though they are in no traceback."""
    values: tuple[str, ...] = ()
    log: str = ""
    output: str = ""


@dataclass
class Activity:
    ran: set[Place] = field(default_factory=set)
    called: set[Place] = field(default_factory=set)
    opened: set[str] = field(default_factory=set)
    holes: set[HoleId] = field(default_factory=set)
    needs: set[str] = field(default_factory=set)
    connected: set[str] = field(default_factory=set)
    """Each HOST:PORT that it tried. Python leaves that out of the error for a refused connection."""


_CASE = TypeAdapter(Case)
_Fact = tuple[str, Hashable]
"""A field of `Activity`, and a member of it."""
_FACTS: Mapping[str, Callable[[Any], Hashable]] = {
    **dict.fromkeys(("ran", "called"), lambda place: Place(str(place[0]), int(place[1]))),
    **dict.fromkeys(("opened", "connected", "needs"), str),
}


class Journal:
    def __init__(self, file: BinaryIO) -> None:
        self.verdicts: list[Verdict] = []
        self.deselected: set[str] = set()
        self.cases: dict[str, Case] = {}
        """What the project's own pytest reported, by node id."""
        self.collected = 0
        """How many tests it has found so far, and then how many it is to run."""
        self.started: list[str] = []
        self.lines: set[Place] = set()
        self.finished = False
        self.has_given_up = False
        """The runner reported a failure that pytest cannot recover from."""
        self.exited: str | None = None
        """The stack of code under test that ended a process of node's which was running tests."""
        self.steps = 0
        """Goes up whenever something that has its own time limit begins or ends."""
        self.spawned = 0
        """How many programs the tests have started."""
        self._file = file
        self._partial = b""
        self._open: list[str] = []
        self._facts: dict[bytes, _Fact] = {}
        """By line. Most tests repeat the lines of others, and each is parsed once."""
        self._scopes: defaultdict[str, Activity] = defaultdict(Activity)
        self._handlers: dict[str, Callable[[Any], object]] = {
            "begin": self._begin,
            "end": self._end,
            "result": lambda verdict: self.verdicts.append(Verdict.model_validate(verdict)),
            "deselected": lambda name: self.deselected.add(str(name)),
            "case": self._case,
            "collected": lambda number: setattr(self, "collected", int(number)),
            "started": lambda name: self.started.append(str(name)),
            "line": lambda place: self.lines.add(Place(str(place[0]), int(place[1]))),
            "spawned": lambda _: setattr(self, "spawned", self.spawned + 1),
            "finished": lambda _: setattr(self, "finished", True),
            "exited": lambda stack: setattr(self, "exited", str(stack)),
            "given_up": lambda _: setattr(self, "has_given_up", True),
        }

    def read(self) -> None:
        """Take in the lines that were added since the last call."""
        *lines, self._partial = (self._partial + self._file.read()).split(b"\n")
        for line in lines:
            if fact := self._facts.get(line) or self._take(line):
                for scope in self._open or (SESSION,):
                    getattr(self._scopes[scope], fact[0]).add(fact[1])

    @property
    def running(self) -> str:
        """The scope that a crash or a hang would be pinned on."""
        for scope in reversed(self._open):
            if scope.startswith(("test:", "collect:")):
                return scope
        return next((scope for scope in self._open if scope.endswith("conftest.py")), SESSION)

    @property
    def in_scope(self) -> bool:
        return bool(self._open)

    def abandon(self, running: str) -> None:
        """Pin the end of the process on this scope, whatever began after it."""
        self._open = [running]

    @property
    def latest(self) -> str:
        """The scope that is running or, between two of them, the last that gave a verdict."""
        return self.verdicts[-1].scope if self.running == SESSION and self.verdicts else self.running

    def revoke(self, scope: str) -> None:
        """Pin the end of the process on this scope, even if it had passed and the job had finished."""
        self.verdicts[:] = [verdict for verdict in self.verdicts if verdict.scope != scope]
        self.finished = self.has_given_up = False
        self.abandon(scope)

    @property
    def is_undecided(self) -> bool:
        """Whether what is running has reached a hole, so that nothing it does now can matter."""
        return bool(self._scopes[self.running].holes)

    def ran_at_import(self) -> set[Place]:
        return {
            place for name, scope in self._scopes.items() if name.startswith("import:") for place in scope.ran
        }

    def activity(self, name: str, *, with_imports: bool) -> Activity:
        """What a scope did, with what it depends on. Calls made by those imports count only if asked for."""
        session = self._scopes[SESSION]
        total = Activity(holes=set(session.holes))
        waiting = [name, *(scope for scope in session.needs if not scope.endswith("conftest.py"))]
        while waiting:
            current = waiting.pop()
            if current not in total.needs:
                total.needs.add(current)
                scope = self._scopes[current]
                total.opened |= scope.opened
                total.holes |= scope.holes
                total.connected |= scope.connected
                if with_imports or current == name or current.startswith("fixture:"):
                    total.ran |= scope.ran
                    total.called |= scope.called
                waiting.extend(scope.needs - total.needs)
        return total

    def _take(self, line: bytes) -> _Fact | None:
        try:
            record = json.loads(line)
            if isinstance(record, list):
                path, name, ordinal = record
                self._facts[line] = "holes", HoleId(str(path), str(name), int(ordinal))
            else:
                [(kind, value)] = record.items()
                if kind in _FACTS:
                    self._facts[line] = kind, _FACTS[kind](value)
                else:
                    self._handlers[kind](value)
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError):
            pass
        return self._facts.get(line)

    def _case(self, fields: list[object]) -> None:
        case = _CASE.validate_python(dict(zip(("name", "outcome", "detail", "seconds"), fields, strict=True)))
        self.cases[case.name] = case

    def _begin(self, scope: str) -> None:
        self.steps += not self._open
        self._open.append(str(scope))

    def _end(self, scope: str) -> None:
        # Imports in threads end in any order. Any other scope also ends the imports still open in it.
        index = self._open.index(scope)
        del self._open[index : index + 1 if scope.startswith("import:") else None]
        self.steps += not self._open
