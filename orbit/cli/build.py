"""The commands that ask a model for code: `init`, `build`, `fix`, `resume`, `retry` and `mcp`."""

import os
import shlex
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn, Unpack

import typer

from orbit.cli import options as shared
from orbit.cli.terminal import print_json, say, session, tell
from orbit.core.errors import UsageError
from orbit.core.flags import BUILD_FLAGS, FlagValues
from orbit.core.text import decode

if TYPE_CHECKING:
    from orbit.core.records import Summary

_SMALL_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


@shared.with_flags(*BUILD_FLAGS)
def build(
    spec: Annotated[
        Path, typer.Argument(metavar="SPEC", help="A spec.json, a page of requirements or a folder of stubs.")
    ],
    out: shared.Out = None,
    yes: shared.Yes = False,
    json: shared.Json = False,
    **options: Unpack[FlagValues],
) -> None:
    """Build the project that a spec describes. Running it again resumes it."""
    with session(yes=yes, json=json) as context:
        from orbit.service import builds

        summary = builds.build(context, spec, out, options)
    _conclude(summary, json=json)


@shared.with_flags(*BUILD_FLAGS)
def fix(
    text: Annotated[
        str,
        typer.Argument(
            metavar="TEXT",
            help="What to change. Without it, make the failing tests pass.",
            show_default=False,
        ),
    ] = "",
    issue: Annotated[
        str | None, typer.Option(metavar="FILE", help="Read the text from a file, or - for stdin.")
    ] = None,
    test: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A test that must pass. Repeatable.")
    ] = None,
    check: Annotated[
        list[str] | None, typer.Option(metavar="COMMAND", help="A command that must pass. Repeatable.")
    ] = None,
    file: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Change only this file or folder. Repeatable.")
    ] = None,
    diff: Annotated[bool, typer.Option("--diff", help="Print a patch, and write nothing.")] = False,
    yes: shared.Yes = False,
    json: shared.Json = False,
    **options: Unpack[FlagValues],
) -> None:
    """Fix the project in this folder: make its failing tests pass, or do what a report says."""
    with session(yes=yes, json=json) as context:
        from orbit.cli.views import fix_lines
        from orbit.report.data import fix_json
        from orbit.service import fix as service

        if issue is not None:
            text = f"{text}\n\n{_read_report(issue, service.LONGEST_TEXT)}"
        summary = service.fix(context, text, test or [], check or [], file or [], options, in_place=not diff)
    (tell if json or diff else say)("\n".join(fix_lines(summary, in_place=not diff)))
    if json:
        print_json(fix_json(summary))
    elif diff:
        sys.stdout.buffer.write(summary.diff.encode(errors="surrogateescape"))
    _exit(summary)


def _read_report(name: str, longest: int) -> str:
    try:
        with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as stream:
            text = decode(stream.read(8 * longest))
    except OSError as error:
        raise UsageError(f"--issue: cannot read {name}: {error.strerror}. Name a text file.") from None
    if not text.strip():
        raise UsageError(f"--issue: {'stdin' if name == '-' else name} is empty. Say there what to change.")
    return text


@shared.with_flags(*BUILD_FLAGS)
def resume(
    folder: shared.Folder = None,
    yes: shared.Yes = False,
    json: shared.Json = False,
    **options: Unpack[FlagValues],
) -> None:
    """Run a build again with its stored arguments. Flags given here override them."""
    with session(yes=yes, json=json) as context:
        from orbit.service import builds

        summary = builds.resume(context, folder, options)
    _conclude(summary, json=json)


@shared.with_flags(*BUILD_FLAGS)
def retry(
    path: Annotated[str, typer.Argument(metavar="PATH", help="One file, as the spec names it.")],
    out: shared.FolderFlag = None,
    hint: Annotated[
        str, typer.Option(metavar="TEXT", help="Your words for the model, in every prompt for this file.")
    ] = "",
    yes: shared.Yes = False,
    json: shared.Json = False,
    **options: Unpack[FlagValues],
) -> None:
    """Reopen one file, with a hint or another model. Flags given here hold for this run alone."""
    with session(yes=yes, json=json) as context:
        from orbit.service import builds

        summary = builds.retry(context, path, out, hint, options)
    _conclude(summary, json=json)


@shared.with_flags(
    *shared.MODEL_FLAGS, "python", "max_attempts", "max_tokens", "max_cost", "max_time", "no_cloud"
)
def mcp(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The project.", exists=True, file_okay=False)
    ] = Path(),
    **options: Unpack[FlagValues],
) -> None:
    """Serve fix and build to another agent, over MCP on stdio. The flags hold for every job."""
    import asyncio

    from orbit.mcp.server import serve
    from orbit.service.arguments import parsed

    os.chdir(folder)
    parsed(options)
    asyncio.run(serve(Path(), options))


def with_review_value(words: Sequence[str]) -> list[str]:
    """Give `--review` an empty value where it stands alone. Typer has no option whose value is optional."""
    following = [*words[1:], "-"]
    return [
        "--review=" if word == "--review" and (after.startswith("-") or after.endswith(".json")) else word
        for word, after in zip(words, following, strict=False)
    ]


def _conclude(summary: "Summary", *, json: bool) -> NoReturn:
    from orbit.cli.views import summary_lines
    from orbit.report.data import as_json

    (tell if json else say)("\n".join(summary_lines(summary)))
    if json:
        print_json(as_json(summary))
    _exit(summary)


def _exit(summary: "Summary") -> NoReturn:
    if summary.error:
        tell(f"error: {summary.error}")
    raise typer.Exit(summary.exit_code)


@shared.with_flags(*shared.MODEL_FLAGS, "max_tokens", "max_cost", "max_time", "no_cloud")
def init(
    sentence: Annotated[
        str | None,
        typer.Argument(
            metavar="SENTENCE", help="What to build, or a page of requirements. Without it, an example."
        ),
    ] = None,
    folder: Annotated[Path, typer.Option("--dir", metavar="DIR", help="Where to write the spec.")] = Path(),
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="The project's name.")] = None,
    base: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Draft a change to the code there.")
    ] = None,
    yes: shared.Yes = False,
    **options: Unpack[FlagValues],
) -> None:
    """Write an example spec and an orbit.toml, or draft a spec from a sentence."""
    from orbit.drafting import starter

    source = folder / starter.SPEC_FILE
    if sentence is not None:
        written = starter.write_sentence(folder, sentence, name, base)
    elif name or base:
        raise UsageError('--name and --base go with a sentence: orbit init "what to build" --base DIR')
    else:
        written = starter.write_example(folder)
    for path in written:
        say(f"Wrote {path}")
    if sentence is not None:
        _draft(source, options, has_base=base is not None, yes=yes)
        starter.adopt_draft(source)
        say(f"Drafted {source}. Read it, and change what is not as you meant it.")
    say(f"\nNext: {_build_command(source, options)}")
    if sentence is None and not (options.get("base_url") or options.get("model")):
        say(f"With no model server running, add --model {_SMALL_MODEL} (a 0.7 GB download).")


def _draft(source: Path, options: FlagValues, *, has_base: bool, yes: bool) -> None:
    from orbit.cli.views import spending_lines
    from orbit.config.consent import base_question
    from orbit.core.trust import ask
    from orbit.service import builds
    from orbit.spec.load import load_spec

    if has_base:  # the user has just named it
        ask([base_question(source, load_spec(source).base)], lambda _: True)
    with session(yes=yes) as context:
        summary = builds.draft(context, source, options)
    say("\n".join(spending_lines(summary.ledger)))
    if summary.exit_code:
        tell(
            f"error: {summary.error}\nThe same command goes on from here, and so does `orbit build {source}`."
        )
        raise typer.Exit(summary.exit_code)


def _build_command(source: Path, options: FlagValues) -> str:
    """Return the command to run next. It is run where the spec is, so that it reads the orbit.toml there."""
    from orbit.config.consent import without_login

    words = ["orbit", "build", source.name]
    for name in filter(options.__contains__, shared.MODEL_FLAGS):
        value = str(options.get(name))
        if name == "base_url":
            value = without_login(value)
        elif name in ("model", "config") and Path(value).is_file():
            value = os.path.relpath(value, source.parent)
        words += [f"--{name.replace('_', '-')}", value]
    move = "" if source.parent == Path() else f"cd {shlex.quote(str(source.parent))} && "
    return move + shlex.join(words + ["--no-cloud"] * options.get("no_cloud", False))
