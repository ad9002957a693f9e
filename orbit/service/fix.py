"""`orbit fix`: makes a spec from a failing test or a report, and builds it."""

import json
import posixpath
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import TypeAdapter, ValidationError

from orbit.controller.run import scout
from orbit.controller.scout import Problem
from orbit.core.errors import UsageError, explain, refusal
from orbit.core.flags import FlagValues
from orbit.core.folder import working_folder
from orbit.core.records import Summary
from orbit.service import builds
from orbit.service.arguments import Arguments
from orbit.service.context import Context, service
from orbit.spec.schema import Commands, FileSpec, Spec
from orbit.store.links import FIX_LOG, FIX_SPEC, unlinked
from orbit.store.runs import tracked_question

LONGEST_TEXT = 20_000


@service
def fix(
    context: Context,
    text: str,
    tests: list[str],
    checks: list[str],
    files: list[str],
    options: FlagValues,
    *,
    in_place: bool = True,
) -> Summary:
    """Fix the project in the context's folder. Unless `in_place`, only the summary has the change."""
    base, problem = working_folder(), _problem(text, tests, checks, files)
    with ExitStack() as stack:
        home = base if in_place else Path(stack.enter_context(TemporaryDirectory(prefix="orbit-fix-")))
        source = unlinked(home, FIX_SPEC)
        spec = Spec.model_construct(
            name="fix", base=".." if in_place else str(base.resolve()), may_change=problem.files or ("*",)
        )
        memory = home / FIX_LOG
        arguments = Arguments(spec=source, out=home if in_place else home / "out").overridden(options)
        arguments = arguments if arguments.shared_memory else replace(arguments, failure_db=memory)
        settings = arguments.allowed(spec, context.approve, tracked_question(home))
        chosen = builds.options_of(arguments, settings)
        found, known_runs = scout(
            problem, spec, chosen, settings, context.emit, context.approve, context.cancel
        )
        fields = spec.model_copy(update={"files": found}).model_dump(mode="json", exclude_defaults=True)
        source.parent.mkdir(exist_ok=True)
        source.write_text(json.dumps(fields, indent=2, ensure_ascii=False) + "\n", "utf-8")
        summary = builds.run(context, arguments, known_runs=known_runs, deadline=chosen.deadline)
    return summary if in_place else replace(summary, out=base)


def _problem(text: str, tests: list[str], checks: list[str], files: list[str]) -> Problem:
    text = text.encode(errors="replace").decode().replace("\r\n", "\n").strip()
    if "\0" in text or len(text) > LONGEST_TEXT:
        raise UsageError(f"The report must be text of at most {LONGEST_TEXT:,} characters. Shorten it.")
    try:
        commands: Any = [TypeAdapter(Commands).validate_python(command)[0] for command in checks]
        named = FileSpec(path="-", tests=tuple(map(_inside, tests)), check=commands)
    except ValidationError as error:
        raise refusal("The options", explain(error, FileSpec)) from None
    return Problem(text, named.tests, named.check, tuple(x if x != "." else "*" for x in map(_inside, files)))


def _inside(name: str) -> str:
    """Return a path or a test's id as the project spells it. It must be there."""
    path, separator, rest = name.replace("\\", "/", name.partition("::")[0].count("\\")).partition("::")
    base = working_folder().resolve()
    place = Path(posixpath.normpath(base / path))
    if not (place.exists() and place.is_relative_to(base)):
        raise UsageError(f"There is no {path} in {base}. Name a path inside the project.")
    return place.relative_to(base).as_posix() + separator + rest
