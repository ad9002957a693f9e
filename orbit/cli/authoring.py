"""`orbit extract` and `orbit check`: making a spec, and finding its faults before a long build."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from orbit.cli import options as shared
from orbit.cli.terminal import Terminal, confirm, json_errors, print_json, say
from orbit.text import count


def check(
    spec: shared.Spec,
    config: shared.ConfigFile = None,
    python: shared.Python = None,
    yes: shared.Yes = False,
    json: shared.Json = False,
) -> None:
    """Find tests that cannot run or cannot fail, and holes with no test. Needs no model."""
    from orbit.audit import audit
    from orbit.drafting.record import plannable, require_consent
    from orbit.planner.planning import load_plan
    from orbit.spec.load import load_spec

    with json_errors(json), Terminal() as terminal:
        path = plannable(spec)
        plan = load_plan(path)
        own = None if path == spec else load_spec(spec)
        require_consent(path, plan.spec, lambda shown: yes or confirm(f"{shown}\nAllow this?"), own)
        flaws = audit(plan, shared.configuration({}, config, yes=yes).settings.sandbox, python, terminal)
    if json:
        print_json({"status": "failed" if flaws else "ok", "problems": list(map(asdict, flaws))})
    else:
        for flaw in flaws:
            say(f"{flaw.kind}: {flaw.subject}: {flaw.message}")
        say(f"{count(len(flaws), 'problem') if flaws else 'No problems'} in {path}.")
    raise typer.Exit(1 if flaws else 0)


def extract(
    package: Annotated[Path, typer.Argument(metavar="PACKAGE_DIR", help="The folder of the package.")],
    tests: Annotated[Path, typer.Option(metavar="DIR", help="The folder of its tests.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the spec.")],
    requirement: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A package that the code needs. Repeatable.")
    ] = None,
    test_requirement: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A package that the tests need. Repeatable.")
    ] = None,
    config: shared.ConfigFile = None,
    python: shared.Python = None,
    yes: shared.Yes = False,
) -> None:
    """Turn an existing package and its tests into a spec with interfaces."""
    from orbit.extract import extraction
    from orbit.extract.original import read_original

    settings = shared.configuration({}, config, yes=yes).settings.sandbox
    needs = extraction.Needs(requirement or (), test_requirement or (), python)
    with Terminal() as terminal:
        made = extraction.extract(read_original(package, tests), out, needs, settings, terminal)
    for result in made.switched_off:
        say(f"switched off, as it fails on the original: {result.id}: {result.error[:160]}")
    say(
        f"Wrote {made.spec}: {count(made.files, 'file')}, {count(made.holes, 'hole')}, "
        f"{count(made.passing, 'passing test')}, {len(made.switched_off)} switched off."
    )
