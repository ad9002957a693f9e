"""The `Document` of one file, and the values that cross it."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Literal, Protocol

HITS_FILE = ".orbit-holes"
"""In the workspace's root. A placeholder that is reached appends a JSON line: [path, name, ordinal]."""

HOLE_ERROR = "OrbitHoleReached"
"""The name of the `BaseException` subclass that a placeholder then raises."""

HEADER = "<header>"

WHOLE = "<file>"
"""The name of the one hole of a file that is written whole."""

ADDITIONS = "<new>"
"""The name of the hole for all that a change adds to an existing file, besides what another fill needs."""


@dataclass(frozen=True, order=True)
class HoleId:
    path: str
    name: str
    """The qualified name; `<module>` for a module-level `...`."""
    ordinal: int = 0
    """Tells apart holes of one name, such as a getter and its setter."""


@dataclass(frozen=True)
class Hole:
    id: HoleId
    kind: Literal["function", "class", "variable", "module", "file", "additions"]
    declaration: str
    """What the spec says of this hole, without its layout. A change to it discards the fill."""
    at_import: bool = False
    """Importing the file is likely to reach this hole."""


@dataclass(frozen=True)
class Support:
    """An import, helper or constant that a body needs and the interface does not give."""

    code: str
    owner: str = ""
    """The qualified name of the class that it belongs in; empty for the module.

    After `HEADER`, the name is of a class that exists, and `code` has its new decorators and bases.
    """


@dataclass(frozen=True)
class Fill:
    """A model's answer for one hole. It is stored, so it holds text alone."""

    hole: HoleId
    code: str
    """The whole definition or statements, as they would stand at the left margin."""
    support: tuple[Support, ...] = ()
    deletes: tuple[str, ...] = ()
    """What the model has confirmed is to go from a file that exists."""

    @cached_property
    def digest(self) -> str:
        parts = [self.code, *(f"{item.owner}:{item.code}" for item in self.support), *self.deletes]
        return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:20]


Fills = Mapping[HoleId, Fill]


@dataclass(frozen=True)
class Problem:
    """What is wrong with a fill, worded so that a person or a model can mend it."""

    hole: HoleId | None
    message: str


@dataclass(frozen=True)
class Harvest:
    """What a reply offers. A hole has a fill, a problem, or neither when the reply does not define it."""

    fills: tuple[Fill, ...] = ()
    problems: tuple[Problem, ...] = ()
    mends: tuple[str, ...] = ()

    @classmethod
    def refusal(cls, message: str, hole: HoleId | None = None) -> "Harvest":
        return cls(problems=(Problem(hole, message),))


@dataclass(frozen=True)
class Span:
    """Lines of a rendered file, both ends included, that came from one hole's fill or its support."""

    hole: HoleId
    first: int
    last: int


@dataclass(frozen=True)
class Rendered:
    text: str
    spans: tuple[Span, ...] = ()

    def holes_at(self, line: int) -> set[HoleId]:
        return {span.hole for span in self.spans if span.first <= line <= span.last}


@dataclass(frozen=True)
class Doctest:
    """A docstring of the interface that has examples."""

    name: str
    """The qualified name of its owner, unique in the file; `<module>` for the module's own."""
    text: str


@dataclass(frozen=True)
class Surroundings:
    """What the code of one file may use."""

    modules: Mapping[str, frozenset[str] | None]
    """Planned and given modules by dotted name, each with the names it defines, or None if not known."""
    packages: frozenset[str] = frozenset()
    """The top-level import names of the requirements."""
    dependencies: tuple[str, ...] = ()
    """Those of `modules` that the file depends on directly."""
    sources: Mapping[str, str] = field(default_factory=dict)
    """The text of those dependencies, for mends. It never goes into a prompt."""
    is_test: bool | None = None
    """Whether the plan has this file for a test file. With no plan, its name decides."""
    asked: tuple[HoleId, ...] = ()
    """What a reply answers. It settles a name that could mean several definitions."""
    deleted: tuple[str, ...] = ()
    """What the reply says is to go, and so need not define."""


@dataclass(frozen=True)
class Change:
    """What a spec asks of a file that exists."""

    content: bytes
    edit: tuple[str, ...] = ()
    """The qualified names to rewrite or add. The other definitions are holes too, which keep their code."""
    needed: tuple[str, ...] = ()
    """Names to add if the file lacks them."""
    remove: tuple[str, ...] = ()
    """The qualified names of the definitions that are to go."""


class Detail(IntEnum):
    """How much of a stub or view is shown. Each step is no longer than the one before."""

    FULL = 0
    IN_USE = 1
    NO_DOCSTRINGS = 2
    MINIMAL = 3
    ON_DEMAND = 4
    """Of a stub: the names in use and no others, so nothing if none is. For the many imports of real code."""


class Document(Protocol):
    """One implementation per kind of file. It is immutable, and does no I/O but formatting."""

    @property
    def path(self) -> str: ...

    @property
    def language(self) -> str:
        """The word that follows an opening code fence."""

    @property
    def holes(self) -> tuple[Hole, ...]:
        """In the order of the source."""

    @property
    def doctests(self) -> tuple[Doctest, ...]: ...

    @property
    def imports(self) -> frozenset[str]:
        """Absolute dotted names that the interface imports; `from a import b` gives `a.b`."""

    @property
    def change(self) -> Change | None:
        """What is asked of a file that exists; None for a new one."""

    @property
    def originals(self) -> Fills:
        """For a file that exists, the present code of each hole that has some. These render as that file."""

    def encode(self, text: str) -> bytes:
        """A rendered text as it is saved. A file that exists keeps its encoding and line endings."""

    def harvest(self, code: str, around: Surroundings) -> Harvest:
        """Take from a reply's code a fill for each hole that it defines."""

    def render(self, fills: Fills, *, placeholders: bool = True) -> Rendered:
        """The skeleton with its fills. An open hole gets a placeholder, or else stays as it was written."""

    def validate(self, rendered: Rendered, around: Surroundings) -> tuple[Problem, ...]:
        """What is wrong inside the fills of a rendered file, without running it."""

    def adopt(self, text: str) -> tuple[Rendered, tuple[Problem, ...]]:
        """Locate the holes in a file that the user wrote, and check its names and signatures."""

    def names(self, text: str) -> frozenset[str] | None:
        """The names that this text of the file offers to importers, or None if they cannot be known."""

    def stub(self, text: str, detail: Detail, used: Collection[str]) -> str:
        """This text of the file with no bodies or helpers, for a dependent that mentions `used`."""

    def view(self, fills: Fills, asked: Collection[HoleId], detail: Detail) -> str:
        """The file for the model that writes `asked`: those holes in full, the rest as signatures."""

    def opening(self, hole: HoleId) -> str:
        """A prefill for one function, up to the end of its docstring; empty for other holes."""

    def stand_ins(self, value: str) -> Fills:
        """Fills that do no work, but return or equal this Python expression, for the holes that can."""
