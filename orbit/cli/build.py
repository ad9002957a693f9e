"""`orbit build` and `orbit resume`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from orbit.cli import options as shared
from orbit.cli.terminal import Terminal, json_errors, print_json, say, tell

if TYPE_CHECKING:
    from orbit.cli.arguments import Arguments

Jobs = Annotated[int | None, typer.Option(metavar="N", min=1, help="Work on this many files at once.")]
Only = Annotated[
    list[str] | None, typer.Option(metavar="PATH", help="Build this file and what it needs. Repeatable.")
]
KeepGoing = Annotated[bool | None, typer.Option(help="Also write the dependents of a failed file.")]
MaxAttempts = Annotated[int | None, typer.Option(metavar="N", min=1, help="Rounds per file in this run.")]
MaxTime = Annotated[float | None, typer.Option(metavar="SECONDS", min=0.001, help="Then stop, with exit 4.")]
FailureDb = Annotated[Path | None, typer.Option(metavar="FILE", help="Where failures are appended.")]
Force = Annotated[bool, typer.Option("--force", help="Replace a file of yours that fails, after a snapshot.")]
Strict = Annotated[bool | None, typer.Option(help="Fail the build if a file is unverified.")]


def build(
    spec: shared.Spec,
    out: shared.Out = None,
    base_url: shared.BaseUrl = None,
    model: shared.Model = None,
    context_window: shared.Window = None,
    config: shared.ConfigFile = None,
    python: shared.Python = None,
    jobs: Jobs = None,
    only: Only = None,
    keep_going: KeepGoing = None,
    max_attempts: MaxAttempts = None,
    max_time: MaxTime = None,
    failure_db: FailureDb = None,
    force: Force = False,
    strict: Strict = None,
    yes: shared.Yes = False,
    json: shared.Json = False,
) -> None:
    """Build the project that a spec describes. Running it again resumes it."""
    flags = _given(locals())
    with json_errors(json):
        from orbit.cli.arguments import Arguments

        _run(Arguments.model_validate(flags), force=force, yes=yes, json=json)


def resume(
    folder: shared.Folder = None,
    base_url: shared.BaseUrl = None,
    model: shared.Model = None,
    context_window: shared.Window = None,
    config: shared.ConfigFile = None,
    python: shared.Python = None,
    jobs: Jobs = None,
    only: Only = None,
    keep_going: KeepGoing = None,
    max_attempts: MaxAttempts = None,
    max_time: MaxTime = None,
    failure_db: FailureDb = None,
    force: Force = False,
    strict: Strict = None,
    yes: shared.Yes = False,
    json: shared.Json = False,
) -> None:
    """Run a build again with its stored arguments. Flags given here override them."""
    flags = _given(locals())
    with json_errors(json):
        from orbit.cli.arguments import Arguments

        stored = Arguments.of_last_run(shared.find_build(folder))
        _run(Arguments.model_validate(stored.model_dump() | flags), force=force, yes=yes, json=json)


def _given(parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if value is not None}


def _run(arguments: "Arguments", *, force: bool, yes: bool, json: bool) -> None:
    from orbit.cli.views import as_json, summary_lines
    from orbit.controller import build as core

    flags, project_file = arguments.model_flags(), arguments.project_file
    settings = shared.configuration(flags, arguments.config, yes=yes, project_file=project_file).settings
    with Terminal() as terminal:
        summary = core.build(arguments.options(force=force), settings, terminal, arguments.stored)
    report = "\n".join(summary_lines(summary))
    if json:
        tell(report)
        print_json(as_json(summary))
    else:
        say(report)
    if summary.error:
        tell(f"error: {summary.error}")
    raise typer.Exit(summary.exit_code)
