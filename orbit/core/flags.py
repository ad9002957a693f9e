"""The flags of a build. A field of `Flags` reaches the commands, the API, the stored run and the loop."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypedDict, get_args

from orbit.core.errors import UsageError

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Flag:
    help: str
    metavar: str | None = None
    min: float | None = None
    spelling: str = ""
    """How the command line writes it, if not as `--name`, or `--name/--no-name` for a switch."""
    stored: bool = True
    """Whether `orbit resume` repeats it. Consent is for one run."""
    setting: str = ""
    """The key of orbit.toml that it overrides."""


@dataclass(frozen=True, kw_only=True)
class Flags:
    """After a change here, run `python -m scripts.commands_page`, which writes `Options` and the docs."""

    base_url: Annotated[
        str | None, Flag("The model server's address.", "URL", setting="models.local.base_url")
    ] = None
    model: Annotated[
        str | None,
        Flag(
            "A model on the server, a hub's OWNER/NAME or a GGUF file.", "NAME", setting="models.local.model"
        ),
    ] = None
    context_window: Annotated[
        int | None, Flag("The model's context window.", "TOKENS", setting="models.local.context_window")
    ] = None
    config: Annotated[Path | None, Flag("Use this in place of the project's orbit.toml.", "FILE")] = None
    python: Annotated[Path | None, Flag("Test in this interpreter, and install nothing.", "PATH")] = None
    jobs: Annotated[int, Flag("Work on this many files at once.", "N", min=1)] = 1
    only: Annotated[tuple[str, ...], Flag("Build this file and what it needs. Repeatable.", "PATH")] = ()
    keep_going: Annotated[bool, Flag("Also write the dependents of a failed file.")] = False
    max_attempts: Annotated[int | None, Flag("Rounds per file in this run.", "N", min=1)] = None
    max_tokens: Annotated[
        int | None, Flag("Tokens for this run, local and cloud.", "N", min=1, setting="budget.max_tokens")
    ] = None
    max_cost: Annotated[
        float | None,
        Flag("What the cloud may cost in this run.", "USD", min=0, setting="budget.max_cost_usd"),
    ] = None
    max_time: Annotated[float | None, Flag("Then stop, with exit 4.", "SECONDS", min=0.001)] = None
    no_cloud: Annotated[
        bool,
        Flag(
            "Send nothing to a cloud model or a search engine.",
            spelling="--no-cloud/--cloud",
            setting="budget.cloud",
        ),
    ] = False
    failure_db: Annotated[Path | None, Flag("The memory of failures and their fixes.", "FILE")] = None
    kb: Annotated[
        Path | None, Flag("A database from `orbit kb import`, for hints.", "FILE", setting="knowledge.kb")
    ] = None
    review: Annotated[
        bool | str, Flag("Look at each built file again for edge cases, with this local model.", "[MODEL]")
    ] = False
    force: Annotated[
        bool, Flag("Replace a file of yours that fails, after a snapshot.", spelling="--force", stored=False)
    ] = False
    strict: Annotated[bool, Flag("Fail the build if a file is unverified.")] = False

    def __post_init__(self) -> None:
        for name, (_, flag) in BUILD_FLAGS.items():
            value = getattr(self, name)
            if flag.min is not None and value is not None and not value >= flag.min:
                raise UsageError(f"{name} is {value}, and must be at least {flag.min}.")


BUILD_FLAGS: Mapping[str, tuple[Any, Flag]] = {
    name: get_args(hint) for name, hint in Flags.__annotations__.items()
}
"""Each flag's type and description, by its name."""


# Generated from `Flags`, since a type checker needs the keys spelt out.
class FlagValues(TypedDict, total=False):
    base_url: str
    model: str
    context_window: int
    config: StrPath
    python: StrPath
    jobs: int
    only: Sequence[str]
    keep_going: bool
    max_attempts: int
    max_tokens: int
    max_cost: float
    max_time: float
    no_cloud: bool
    failure_db: StrPath
    kb: StrPath
    review: bool | str
    force: bool
    strict: bool


class Options(FlagValues, total=False):
    """The flags of `orbit build`, by the same names."""

    yes: bool
