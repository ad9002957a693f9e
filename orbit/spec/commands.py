"""A file's `check` commands, as people write them. No shell ever runs one."""

import re
import shlex
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

_EXAMPLE = '[["node", "--test", "sum.test.js"]]'
_SHELL_SYNTAX = re.compile(r"[|&;<>$`*?~\\\n]")
_OPERATORS = {"&&", "||", "|", ">", ">>", "<", "2>&1"}


def _commands(value: object) -> object:
    """A flat list is the words of one command, unless every entry is a whole command line."""
    if isinstance(value, str):
        return [value]
    if not (isinstance(value, list | tuple) and value and all(isinstance(item, str) for item in value)):
        return value
    spaced = [len(item.split()) > 1 for item in value]
    if all(spaced):
        return value
    if not any(spaced) or (not spaced[0] and any(item.startswith("-") for item in value)):
        return [value]
    raise ValueError(f"this could be one command or several. Give each its own list of words: {_EXAMPLE}.")


def _words(value: object) -> object:
    if isinstance(value, list):
        return [str(word) if type(word) is int else word for word in value]
    if not isinstance(value, str):
        return value
    if found := _SHELL_SYNTAX.search(value.strip()):
        raise ValueError(
            f"{found[0]!r} means something to a shell, and no shell runs this command. "
            f"Give each command as a list of words: {_EXAMPLE}."
        )
    try:
        return shlex.split(value)
    except ValueError:
        raise ValueError(f"a quote is never closed. Write a list of words: {_EXAMPLE}.") from None


def _runnable(words: tuple[str, ...]) -> tuple[str, ...]:
    if not words or not words[0].strip():
        raise ValueError(f"this command names no program. Write one such as {_EXAMPLE}.")
    if any("\0" in word for word in words):
        raise ValueError("a command cannot hold a NUL character. Remove it.")
    if operators := _OPERATORS.intersection(words):
        raise ValueError(
            f'"{min(operators)}" needs a shell, and none runs this command. '
            "Give each command its own list, or put them in a script."
        )
    if re.match(r"\w+=", words[0]):
        raise ValueError(f'"{words[0]}" needs a shell, and none runs this command. Put "env" before it.')
    return words


_Written = str | list[str | list[str | int]]
_Command = Annotated[tuple[str, ...], BeforeValidator(_words), AfterValidator(_runnable)]
Commands = Annotated[tuple[_Command, ...], BeforeValidator(_commands, json_schema_input_type=_Written)]
