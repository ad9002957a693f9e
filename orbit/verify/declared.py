"""What an existing project says that it needs, and whether it has a virtual environment of its own."""

import os
import re
import subprocess
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from orbit.errors import UsageError

_ENVIRONMENTS = (".venv", "venv", "env", ".env")
_FOR_TESTS = ("test", "tests", "testing")
_TEST_FILES = ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "{}_requirements.txt")
_TEST_FOLDERS = ("requirements/{}.txt", "{}/requirements.txt")


@dataclass
class Declared:
    name: str = ""
    version: str = "0"
    for_code: list[Requirement] = field(default_factory=list)
    for_tests: list[Requirement] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """Paths and URLs, which ORBIT does not install."""


def parse(text: str) -> Requirement | None:
    """None unless it is a name with an optional version."""
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        return None
    if requirement.url or requirement.name.endswith((".whl", ".zip", ".tar.gz")):
        return None
    requirement.name = canonicalize_name(requirement.name)
    return requirement


def own_python(base: Path) -> Path | None:
    """Its interpreter runs once outside the sandbox, so one that came with the repository does not count."""
    for name in _ENVIRONMENTS:
        python = base / name / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
        if (base / name / "pyvenv.cfg").is_file() and python.exists() and not _is_tracked(base, name):
            return python.absolute()
    return None


def _is_tracked(base: Path, name: str) -> bool:
    if not any((folder / ".git").exists() for folder in (base, *base.absolute().parents)):
        return False
    command = ["git", "-c", "core.fsmonitor=false", "ls-files", "--", f":(icase){name}"]
    try:
        done = subprocess.run(command, cwd=base, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError:
        return True
    return bool(done.returncode or done.stdout)


def read(base: Path) -> Declared:
    file = base / "pyproject.toml"
    try:
        table = tomllib.loads(file.read_text("utf-8-sig")) if file.is_file() else {}
        return _declared(base, table)
    except (ValueError, TypeError, AttributeError, OSError) as error:
        raise UsageError(
            f"The dependencies of {base} cannot be read: {error}. Correct its pyproject.toml or its "
            "requirements file, or pass --python with an interpreter that has them."
        ) from error


def _declared(base: Path, table: Mapping[str, Any]) -> Declared:
    project, tools = table.get("project", {}), table.get("tool", {})
    poetry = tools.get("poetry", {})
    extras = {canonicalize_name(k): v for k, v in project.get("optional-dependencies", {}).items()}
    groups = {canonicalize_name(k): v for k, v in table.get("dependency-groups", {}).items()}
    declared = Declared(canonicalize_name(project.get("name") or poetry.get("name", "")))
    declared.version = str(project.get("version") or poetry.get("version", "0"))

    def for_purpose(name: str) -> Iterator[str]:
        yield from extras.get(canonicalize_name(name), ())
        yield from _group(groups, name, ())
        yield from _poetry(poetry.get("group", {}).get(name, {}).get("dependencies", {}))
        for pattern in (*_TEST_FILES, *_TEST_FOLDERS):
            yield from _lines(base / pattern.format(name), base, ())

    def requirements(texts: Iterable[str], seen: frozenset[str]) -> Iterator[Requirement]:
        for text in texts:
            if (requirement := parse(text)) is None:
                declared.left_out.append(text)
            elif requirement.name != declared.name:
                yield requirement
            else:  # the project's own extras, and never its release
                for extra in set(map(canonicalize_name, requirement.extras)) - seen:
                    yield from requirements(extras.get(extra, ()), seen | {extra})

    code = [*project.get("dependencies", ()), *_poetry(poetry.get("dependencies", {}))]
    tests = [text for name in _FOR_TESTS for text in for_purpose(name)]
    older = [*_poetry(poetry.get("dev-dependencies", {})), *tools.get("uv", {}).get("dev-dependencies", ())]
    declared.for_code += requirements(code or _lines(base / "requirements.txt", base, ()), frozenset())
    declared.for_tests += requirements(tests or [*for_purpose("dev"), *older], frozenset())
    return declared


def _group(groups: Mapping[Any, Any], name: str, within: tuple[str, ...]) -> Iterator[str]:
    for item in () if name in within else groups.get(canonicalize_name(name), ()):
        if isinstance(item, str):
            yield item
        else:
            yield from _group(groups, item.get("include-group", ""), (*within, name))


def _poetry(table: Mapping[str, Any]) -> Iterator[str]:
    for name, wanted in table.items():
        details = (
            wanted if isinstance(wanted, dict) else {"version": wanted if isinstance(wanted, str) else ""}
        )
        if "version" not in details:
            yield f"{name} (from a path or a URL)"
        elif name != "python" and not details.get("optional"):
            extras = f"[{','.join(details['extras'])}]" if details.get("extras") else ""
            yield f"{name}{extras}{_poetry_version(details['version'].strip())}"


def _poetry_version(text: str) -> str:
    found = re.fullmatch(r"([~^]?)\s*(\d+(?:\.\d+)*)(\S*)", text)
    if not found:
        return text if parse(f"a{text}") else ""
    sign, numbers = found[1], found[2].split(".")
    if not sign:
        return f"=={text}"
    first = next((index for index, number in enumerate(numbers) if int(number)), len(numbers) - 1)
    return f">={found[2]}{found[3]},=={'.'.join(numbers[: 2 if sign == '~' else first + 1])}.*"


def _lines(file: Path, base: Path, within: tuple[Path, ...]) -> Iterator[str]:
    """The requirements of a file and of those that it includes, without hashes or options."""
    file = file.resolve()
    if file in within or not file.is_file() or not file.is_relative_to(base.resolve()):
        return
    for line in file.read_text("utf-8-sig").replace("\\\n", " ").splitlines():
        line = re.sub(r"(^|\s)#.*|\s--\w.*", "", line).strip()
        if included := re.fullmatch(r"(?:-r|--requirement)[\s=]*(.+)", line):
            yield from _lines(file.parent / included[1], base, (*within, file))
        elif line and not re.match(r"-(?!e|-editable)|(-e\s*|--editable\s+)?\.(\[.*)?$", line):
            yield line
