"""The kinds of value in a spec. Each takes the spellings that people use, and gives later stages one."""

import posixpath
import re
from typing import Annotated

from packaging.requirements import InvalidRequirement, Requirement
from pydantic import AfterValidator, BeforeValidator

MAX_ENTRIES = 100_000
_RESERVED = {".orbit", ".git"}


def _slashes(text: str) -> str:
    path = text.strip().replace("\\", "/")
    if not path or re.search(r"[\x00-\x1f]", path):
        raise ValueError(f"{text!r} is not a path. Write one such as pkg/module.py, with forward slashes.")
    return posixpath.normpath(path)


def _inside(text: str) -> str:
    path = _slashes(text)
    parts = path.split("/")
    if parts[0] in ("", "..", "~") or re.match(r"[A-Za-z]:", path):
        raise ValueError(f'"{text}" leaves the output folder. Write a relative path without "..".')
    if path == ".":
        raise ValueError(f'"{text}" is the whole folder. Name a file or folder inside it.')
    if reserved := _RESERVED.intersection(part.lower() for part in parts):
        raise ValueError(f'"{text}" is inside {min(reserved)}, which is reserved. Choose another path.')
    if any(len(part.encode()) > 240 for part in parts):
        raise ValueError("this name is too long for a file system. Shorten it.")
    return path


def _selector(text: str) -> str:
    path, separator, rest = text.strip().partition("::")
    return _inside(path) + separator + rest


def _requirement(text: str) -> str:
    fix = 'Give a name and a version only, such as "httpx>=0.27".'
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        raise ValueError(f'"{text}" is not a requirement. {fix}') from None
    if requirement.url or requirement.name.endswith((".whl", ".zip", ".tar.gz")):
        raise ValueError(f'"{text}" names a URL or a file. {fix}')
    return str(requirement)


def _qualified(text: str) -> str:
    if not all(part.replace("$", "_").isidentifier() for part in text.strip().split(".")):
        raise ValueError(f'"{text}" is not a qualified name. Write one such as "parse" or "Ledger.add".')
    return text.strip()


def _identifier(text: str) -> str:
    if not text.strip().replace("$", "_").isidentifier():
        raise ValueError(f'"{text}" is not a name that a module can define. List one bare name an entry.')
    return text.strip()


def _as_list(value: object) -> object:
    if isinstance(value, list) and len(value) > MAX_ENTRIES:
        raise ValueError(f"has {len(value):,} entries, and the limit is {MAX_ENTRIES:,}. Shorten it.")
    if isinstance(value, str):
        return [value] if value.strip() else []
    return value


def _as_text(value: object) -> object:
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        return "\n".join(value)
    return value


def _as_option(value: object) -> object:
    return str(value) if isinstance(value, int | float) else _as_text(value)


_Listed = BeforeValidator(_as_list, json_schema_input_type=str | list[str])
Text = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | list[str])]
Option = Annotated[str, BeforeValidator(_as_option, json_schema_input_type=str | float | bool | list[str])]
AnyPath = Annotated[str, AfterValidator(_slashes)]
InnerPath = Annotated[str, AfterValidator(_inside)]
Sentences = Annotated[tuple[str, ...], _Listed]
Names = Annotated[tuple[Annotated[str, AfterValidator(_identifier)], ...], _Listed]
QualifiedNames = Annotated[tuple[Annotated[str, AfterValidator(_qualified)], ...], _Listed]
Paths = Annotated[tuple[InnerPath, ...], _Listed]
Selectors = Annotated[tuple[Annotated[str, AfterValidator(_selector)], ...], _Listed]
Requirements = Annotated[tuple[Annotated[str, AfterValidator(_requirement)], ...], _Listed]
