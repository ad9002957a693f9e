"""The plain records of a build: how a model was asked, what that cost, and how each task ended."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Literal

from orbit.core.masking import mask_all


@dataclass(frozen=True)
class Move:
    """One way to ask a model for code."""

    whole: bool
    """One request for all that still fails, or else one for each function."""
    temperature: float
    feedback: bool = False
    """Show the failing code and its error, or else take a fresh sample."""
    think: bool = False
    samples: int = 1
    """How many replies to draw for one prompt, where the server can."""


@dataclass(frozen=True)
class Round:
    """One attempt at a file, and what came of it."""

    level: str
    move: Move
    signature: str
    """Of the failure that the round left; empty if it left none."""
    unchanged: bool
    """The model gave only code that it had given before."""
    mended: bool = False
    """The failure that it was played for is gone."""


Role = Literal["local", "reviewer", "summarizer", "advisor", "search"]
CLOUD_ROLES: tuple[Role, ...] = ("summarizer", "advisor", "search")
"""These count as cloud wherever they run."""


@dataclass(frozen=True)
class Usage:
    """What was spent, useless replies and their retries included."""

    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    estimated: bool = False
    """Some of the count is ORBIT's estimate, because the server gave none."""
    cached_tokens: int = 0
    """The part of `prompt_tokens` that the server had cached."""
    reasoning_tokens: int = 0
    """The part of `completion_tokens` that was thinking."""
    cache_write_tokens: int = 0
    """The part of `prompt_tokens` that the provider put into its cache, which costs extra."""

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.requests + other.requests,
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
            self.estimated or other.estimated,
            self.cached_tokens + other.cached_tokens,
            self.reasoning_tokens + other.reasoning_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
        )


@dataclass(frozen=True)
class Entry:
    """One call, with the retries that its server needed."""

    task: str
    level: str
    role: Role
    model: str
    usage: Usage
    cost_usd: float | None
    """None if no price is known. That of the user's own model is 0."""
    seconds: float = 0
    hosted: bool = False
    """Someone else runs the model, which makes it cloud whatever its role."""

    @property
    def is_cloud(self) -> bool:
        return self.hosted or self.role in CLOUD_ROLES


@dataclass(frozen=True)
class Total:
    usage: Usage
    cost_usd: float | None
    """None if any part of it is unknown."""


def total(entries: Iterable[Entry]) -> Total:
    listed = list(entries)
    costs = [entry.cost_usd for entry in listed if entry.cost_usd is not None]
    usage = sum((entry.usage for entry in listed), Usage())
    return Total(usage, sum(costs, 0.0) if len(costs) == len(listed) else None)


class State(StrEnum):
    PENDING = "pending"
    """It has an open hole, an untested body or a failing test, and may still be asked for."""
    PROVISIONAL = "provisional"
    """It passed the validator and fails no test, but waits for other files. It is not in the output."""
    BUILT = "built"
    """Its gate passes, a passing test ran its code, and the output holds exactly that text."""
    UNVERIFIED = "unverified"
    """It is in the output and fails no test, but no passing test ran its code."""
    FAILED = "failed"
    """Its attempts are spent, or it is the user's and does not pass. The output is as it was."""
    BLOCKED = "blocked"
    """It depends on a failed file."""

    @property
    def done(self) -> bool:
        return self in (State.BUILT, State.UNVERIFIED)


class _Masked:
    """Masks what may quote a test as a summary is made, and so before it is stored or shown."""

    def __post_init__(self) -> None:
        quoting = {"error", "note", "notes", "failing_tests", "failed_before", "reproduce", "proofs"}
        for name in quoting.intersection(vars(self)):
            object.__setattr__(self, name, mask_all(getattr(self, name)))


@dataclass(frozen=True)
class TaskSummary(_Masked):
    path: str
    state: State = State.PENDING
    attempts: int = 0
    """Rounds in the latest run."""
    level: str | None = None
    """The rung of the latest round; None if no model was ever asked."""
    note: str = ""
    error: str = ""
    failing_tests: tuple[str, ...] = ()
    best_attempt: str | None = None
    """Relative to the output folder, which may be moved."""
    digest: str = ""
    """Of the text that was judged."""
    proof: str = ""
    """Of the text and the tests with which the file last passed, however many runs ago."""
    reproduce: str = ""
    """A shell command that shows a failed file's failure outside ORBIT."""
    model_written: bool = False
    """It is a test file that a model wrote."""


@dataclass(frozen=True)
class Summary(_Masked):
    status: str
    exit_code: int
    out: Path
    model: str | None = None
    tasks: tuple[TaskSummary, ...] = ()
    ledger: tuple[Entry, ...] = ()
    """This run's calls."""
    error: str = ""
    """Why the build failed or stopped, where no single task says it."""
    failing_tests: tuple[str, ...] = ()
    failed_before: tuple[str, ...] = ()
    """Tests of the existing code that failed before any change, and do not gate."""
    notes: tuple[str, ...] = ()
    """What the verdict on the whole build leaves open, such as tests that were not run."""
    diff: str = ""
    """Of a `base`, what this run changed, as a patch."""
    proofs: tuple[str, ...] = ()
    """The tests that pass with that change, and did not before it."""
    sandbox: str | None = None
    """What confined the tests, or "none". It is None if the build stopped before that was settled."""
