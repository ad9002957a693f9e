"""Writes docs/commands.md from the command line's own definitions."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from orbit.cli.main import app

PAGE = Path(__file__).parent.parent / "docs" / "commands.md"
COMMAND = "python3 scripts/run.py python -m scripts.commands_page"

_OPENING = f"""\
<!-- Generated. Change the help texts in orbit/cli/, then run: {COMMAND} -->
# Commands

`orbit COMMAND --help` prints the same, and `orbit --version` the version. Where the folder of an earlier
build is left out, it is the current folder if that holds a build, and else the only build under `build/`.
See also [settings](settings.md), and [exit codes and JSON](scripting.md).
"""


def page() -> str:
    root = typer.main.get_command(app)
    contexts = list(_leaves(root.context_class(root, info_name="orbit")))
    overview = ["| Command | What it does |", "|---|---|"]
    for context in contexts:
        name, first = context.command_path, re.split(r"(?<=\.)\s", context.command.help)[0]
        overview.append(f"| [`{name}`](#{name.replace(' ', '-')}) | {_cell(first)} |")
    return "\n".join([_OPENING, *overview, *(line for context in contexts for line in _section(context)), ""])


def _leaves(context: Any) -> Iterator[Any]:
    """Typer keeps the types of its contexts and commands private."""
    for name, command in context.command.commands.items():
        if not command.hidden:
            inner = command.context_class(command, parent=context, info_name=name)
            yield from _leaves(inner) if hasattr(command, "commands") else [inner]


def _section(context: Any) -> Iterator[str]:
    command = context.command
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    usage = re.sub(r"[{}]", "", usage)
    yield f"\n## {context.command_path}\n\n```\n{usage}\n```\n\n{command.help}"
    if records := [record for parameter in command.params if (record := parameter.get_help_record(context))]:
        yield "\n| Argument | Meaning |\n|---|---|"
        for name, meaning in records:
            untyped = name if name.startswith("-") else name.split()[0]
            yield f"| `{_cell(untyped)}` | {_cell(_ranges_in_words(meaning))} |"


def _ranges_in_words(meaning: str) -> str:
    """An upper bound of many digits only guards SQLite's integers."""
    return re.sub(r"(\d+)<=x<=\d{10,}", r"at least \1", meaning).replace("x>=", "at least ")


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
