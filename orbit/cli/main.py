"""The `orbit` command: its subcommands, and how a failure becomes a message and an exit code."""

import sys

import typer

from orbit.cli.terminal import tell
from orbit.errors import OrbitError

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None)


@app.callback()
def _orbit() -> None:
    """Build a tested project from a spec with a small local model."""


def main() -> None:
    try:
        typer.main.get_command(app).main(prog_name="orbit")
    except OrbitError as error:
        tell(f"error: {error}")
        sys.exit(error.exit_code)
