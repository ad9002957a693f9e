"""The fields of `spec.json`. Values are normalised here, so that later stages see one spelling."""

import posixpath
import re
from typing import Annotated, Self

from packaging.requirements import InvalidRequirement, Requirement
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    field_validator,
    model_validator,
)

from orbit.spec.commands import Commands

SPEC_VERSION = 1
MAX_FILES = 10_000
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
    return [value] if isinstance(value, str) else value


def _as_text(value: object) -> object:
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        return "\n".join(value)
    return value


def _as_option(value: object) -> object:
    return str(value) if isinstance(value, int | float) else _as_text(value)


_Listed = BeforeValidator(_as_list)
Text = Annotated[str, BeforeValidator(_as_text)]
InnerPath = Annotated[str, AfterValidator(_inside)]
Paths = Annotated[tuple[InnerPath, ...], _Listed]
Selectors = Annotated[tuple[Annotated[str, AfterValidator(_selector)], ...], _Listed]
Requirements = Annotated[tuple[Annotated[str, AfterValidator(_requirement)], ...], _Listed]


class _Object(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, data: object) -> object:
        if isinstance(data, dict):
            return {key: value for key, value in data.items() if value is not None}
        return data


class FileSpec(_Object):
    path: InnerPath
    purpose: Text = ""
    interface: Text | None = None
    interface_file: Annotated[str, AfterValidator(_slashes)] | None = None
    exports: Annotated[tuple[Annotated[str, AfterValidator(_identifier)], ...], _Listed] = ()
    depends_on: Paths = ()
    tests: Selectors = ()
    edit: Annotated[tuple[Annotated[str, AfterValidator(_qualified)], ...], _Listed] = ()
    check: Commands = ()
    doctests: bool = True
    risk: float | None = None
    max_lines: PositiveInt = 200

    @model_validator(mode="after")
    def _one_interface(self) -> Self:
        if self.interface is not None and self.interface_file is not None:
            raise ValueError('has both "interface" and "interface_file". Keep one.')
        return self

    @model_validator(mode="after")
    def _python_names(self) -> Self:
        for name in (*self.exports, *self.edit):
            if "$" in name and self.path.endswith(".py"):
                raise ValueError(f'"{name}" is not a name that a Python module can define. Correct it.')
        return self


class Spec(_Object):
    json_schema: str | None = Field(default=None, alias="$schema")
    spec_version: PositiveInt = SPEC_VERSION
    name: str
    description: Text = ""
    conventions: Annotated[tuple[str, ...], _Listed] = ()
    requirements: Requirements = ()
    test_requirements: Requirements = ()
    base: Annotated[str, AfterValidator(_slashes)] | None = None
    files: tuple[FileSpec, ...] = ()
    given: Paths = ()
    tests: Selectors = ()
    holdout_tests: Selectors = ()
    deselect: Selectors = ()
    pytest_options: dict[str, Annotated[str, BeforeValidator(_as_option)]] = Field(default_factory=dict)

    @field_validator("name")
    @classmethod
    def _folder_name(cls, name: str) -> str:
        name = name.strip()
        if not name.strip(".") or len(name.encode()) > 240 or re.search(r'[\x00-\x1f/\\:*?"<>|]', name):
            raise ValueError(f'{name!r} cannot be a folder\'s name. Use a plain one, such as "ledger".')
        return name

    @field_validator("files", mode="before")
    @classmethod
    def _not_too_many(cls, files: object) -> object:
        if isinstance(files, list | tuple) and len(files) > MAX_FILES:
            raise ValueError(f"lists {len(files):,} files, and the limit is {MAX_FILES:,}. Split the spec.")
        return files

    @model_validator(mode="after")
    def _something_to_build(self) -> Self:
        if not (self.files or self.description.strip()):
            raise ValueError(
                'files: there is nothing to build. List "files", each with a "path", '
                'or write a "description" to draft them from.'
            )
        return self
