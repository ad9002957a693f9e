"""Writes docs/commands.md from the command line's own definitions, and `orbit.Options` from the flags."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import typer

from orbit.cli.main import app
from orbit.core import flags

PAGE = Path(__file__).parent.parent / "docs" / "commands.md"
FLAGS = Path(flags.__file__)
COMMAND = "python3 scripts/run.py python -m scripts.commands_page"

Record = tuple[str, str]
"""An argument's name and its help text."""

_SHARED_BY = 3
"""A flag that means the same in this many commands is described once."""

_OPENING = f"""\
<!-- Generated. Change the help texts in orbit/cli/, then run: {COMMAND} -->
# Commands

To see a command's flags with their ranges, or the version:

```sh
orbit build --help
orbit --version
```

Where the folder of an earlier build is left out, it is the current folder if that holds a build, and else
the only build under `build/`. See also [settings](settings.md), and [exit codes and JSON](scripting.md).
"""


def page() -> str:
    root = typer.main.get_command(app)
    contexts = list(_leaves(root.context_class(root, info_name="orbit")))
    uses = Counter(record for context in contexts for record in _records(context))
    meanings: dict[str, str] = {}
    for (name, meaning), count in uses.items():
        if name.startswith("-") and count >= _SHARED_BY:
            meanings.setdefault(name, meaning)
    shared = list(meanings.items())
    build = next(context for context in contexts if context.info_name == "build")
    of_build = [record for record in _records(build) if record in shared]
    sections = (
        line for context in contexts for line in _section(context, shared, of_build * (context is not build))
    )
    return "\n".join([_OPENING, "## Shared flags", *_listed(shared), *sections, ""])


def flags_module() -> str:
    """Return the module of the flags, with the keys of `FlagValues` written anew."""
    keys = "".join(f"    {name}: {_accepted(kind)}\n" for name, (kind, _) in flags.BUILD_FLAGS.items())
    return re.sub(r"(?m)(^class FlagValues.*\n)(.+\n)+", rf"\1{keys}", FLAGS.read_text(encoding="utf-8"))


def _accepted(kind: Any) -> str:
    if kind == tuple[str, ...]:
        return "Sequence[str]"
    kinds = (each for each in get_args(kind) or [kind] if each is not type(None))
    return " | ".join("StrPath" if each is Path else each.__name__ for each in kinds)


def _leaves(context: Any) -> Iterator[Any]:
    """Typer keeps the types of its contexts and commands private."""
    for name, command in context.command.commands.items():
        if not command.hidden:
            inner = command.context_class(command, parent=context, info_name=name)
            yield from _leaves(inner) if hasattr(command, "commands") else [inner]


def _records(context: Any) -> list[Record]:
    records = (parameter.get_help_record(context) for parameter in context.command.params)
    return [record for record in records if record]


def _section(context: Any, shared: list[Record], of_build: list[Record]) -> Iterator[str]:
    command, records = context.command, _records(context)
    yield f"\n## {context.command_path}\n\n{command.help}"
    if own := [record for record in records if record not in shared]:
        yield from _listed(own)
    common = [record for record in records if record in shared]
    has_all = bool(of_build) and set(of_build) <= set(common)
    names = [f"`{record[0].split()[0]}`" for record in common if not (has_all and record in of_build)]
    if common:
        yield f"\nShared: {', '.join([*['those of `build`'] * has_all, *names])}."


def _listed(records: list[Record]) -> Iterator[str]:
    yield ""
    for name, meaning in records:
        untyped = name if name.startswith("-") else name.split()[0]
        yield f"- `{untyped}`: {' '.join(_without_ranges(meaning).split())}"


def _without_ranges(meaning: str) -> str:
    return re.sub(r"(; )?(\d+<=x<=\d+|x>=[\d.]+)", "", meaning).replace("[]", "")


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
    FLAGS.write_text(flags_module(), encoding="utf-8", newline="\n")
