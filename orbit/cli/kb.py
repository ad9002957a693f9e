"""`orbit kb`: build, search and describe the offline database of questions and answers."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from orbit.cli.terminal import Terminal, json_errors, print_json, say, tell
from orbit.core.errors import Interrupted, UsageError
from orbit.core.text import count, decode, some

app = typer.Typer(
    help="Build and search an offline database of Stack Overflow answers.", no_args_is_help=True
)

Kb = Annotated[
    Path | None,
    typer.Option("--kb", metavar="FILE", help="The database: ORBIT_KB, or kb under [knowledge], by default."),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


@app.command("import")
def import_(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="SOURCE", help="Posts.xml, its .7z, a JSONL file, or - for standard input."),
    ],
    kb: Kb = None,
    site: Annotated[
        str, typer.Option(metavar="HOST", help="The site that a dump is from, for its links.")
    ] = "stackoverflow.com",
    tag: Annotated[
        list[str] | None,
        typer.Option(metavar="TAG", help="Keep only questions with this tag. Repeat it to allow several."),
    ] = None,
    min_score: Annotated[int, typer.Option(metavar="N", help="Pass over answers that score less.")] = 0,
    min_question_score: Annotated[
        int | None, typer.Option(metavar="N", help="Pass over questions that score less.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Add each question and its best answer. Run it again to resume; nothing is added twice."""
    from orbit.knowledge.database import PairFilter, split_tags
    from orbit.knowledge.importer import STDIN, import_source

    selection = PairFilter(frozenset(split_tags(" ".join(tag or []))), min_score, min_question_score)
    results = []
    with json_errors(as_json), Terminal() as terminal:
        kb = _database(kb, writing=True)
        # Found out now, not after the hours that the sources before it may take.
        if missing := [name for name in sources if name != STDIN and not Path(name).exists()]:
            raise UsageError(f"There is no file {some(missing)}. Check the path; nothing was imported.")
        for name in sources:
            try:
                tally = import_source(name, kb, site=site, selection=selection, emit=terminal)
            except KeyboardInterrupt:
                raise Interrupted("Interrupted. Run the same command to resume.") from None
            results.append({"source": name, **asdict(tally)})
            if not as_json:
                say(
                    f"{name}: {count(tally.added, 'pair')} added, {tally.updated:,} updated, {tally.known:,} "
                    f"already there; {count(tally.rows, 'row')} read, {tally.bad_rows:,} bad."
                )
    if as_json:
        print_json({"status": "imported", "sources": results})


# An error message may begin with a dash, and is still the text to search for.
@app.command(context_settings={"ignore_unknown_options": True})
def search(
    text: Annotated[
        str,
        typer.Argument(
            metavar="TEXT", help="An error message, a traceback or an API name; - reads standard input."
        ),
    ],
    kb: Kb = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="The most results to show.")] = 3,
    max_tokens: Annotated[
        int, typer.Option(metavar="N", min=50, help="The budget for all results together.")
    ] = 600,
    as_json: Json = False,
) -> None:
    """Show the answers that fit, best first, or nothing."""
    from orbit.knowledge.search import search as find

    with json_errors(as_json):
        query = decode(sys.stdin.buffer.read()) if text == "-" else text
        hits = find(_database(kb), query, limit=limit, max_tokens=max_tokens)
    if as_json:
        print_json([asdict(hit) for hit in hits])
    elif hits:
        say("\n\n".join(f"[{number}] {hit.text()}" for number, hit in enumerate(hits, start=1)))
    else:
        tell("No answer fits.")


@app.command()
def stats(kb: Kb = None, as_json: Json = False) -> None:
    """Describe the database."""
    from orbit.knowledge import database

    with json_errors(as_json):
        kb = _database(kb)
        found = database.stats(kb)
    if as_json:
        print_json(asdict(found))
        return
    say(f"{kb}: {count(found.pairs, 'pair')}, {found.bytes / 1e6:,.1f} MB, format {found.format_version}")
    say(f"Accepted answers: {found.accepted:,}")
    say(f"Pairs that quote an error: {found.with_errors:,}")
    for heading, counts in (("Sites", found.sites), ("Licences", found.licenses)):
        say(f"{heading}: {some((f'{name} ({pairs:,})' for name, pairs in counts.items()), 8) or 'none'}")


def _database(flag: Path | None, *, writing: bool = False) -> Path:
    """Return the file that `--kb` or the settings name. A project's settings cannot write outside it."""
    from orbit.config.load import load_config, user_file

    if flag:
        return flag
    config = load_config({}, None, None)
    if not (named := config.settings.knowledge.kb):
        raise UsageError("Name the database with --kb FILE, or as `kb` under [knowledge] in orbit.toml.")
    path, source = Path(named), config.sources["knowledge.kb"]
    is_users = source in ("ORBIT_KB", str(user_file()))
    if writing and not is_users and not path.resolve().is_relative_to(Path.cwd().resolve()):
        raise UsageError(f"{source} names {path}, outside this folder. To import into it, give it as --kb.")
    return path
