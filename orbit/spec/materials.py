"""The files that a spec names beside itself: interfaces, given files and tests."""

import os
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from orbit.spec.schema import FileSpec, Spec
from orbit.text import suggestion

LITTER = {".git", ".orbit", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".DS_Store"}


@dataclass(frozen=True)
class Materials:
    spec: Spec
    """With each `interface_file` read into `interface`."""
    given: Mapping[str, Path]
    holdout: Mapping[str, Path]
    """Kept out of the workspace until the end, so that no attempt can meet them."""
    problems: tuple[str, ...]


def gather(spec: Spec, folder: Path) -> Materials:
    finder = _Finder(folder.resolve(), {file.path for file in spec.files})
    files = tuple(finder.with_interface(f"files[{n}]", file) for n, file in enumerate(spec.files))
    gates = {f"files[{n}].tests": file.tests for n, file in enumerate(spec.files)} | {"tests": spec.tests}
    given = finder.collect("given", spec.given)
    needed: set[str] = set()
    for place, selectors in gates.items():
        paths = [selector_path(selector) for selector in selectors]
        support = finder.pytest_support(paths)
        given |= finder.collect(place, paths) | support
        needed.update(paths, support)
    paths = [selector_path(selector) for selector in spec.holdout_tests]
    holdout = finder.collect("holdout_tests", paths) | finder.pytest_support(paths)
    hidden = tuple(f"{selector}/" for selector in spec.holdout_tests if "::" not in selector)
    given = {path: at for path, at in given.items() if path in needed or not f"{path}/".startswith(hidden)}
    holdout = {path: at for path, at in holdout.items() if path not in given}
    return Materials(spec.model_copy(update={"files": files}), given, holdout, tuple(finder.problems))


def selector_path(selector: str) -> str:
    return selector.partition("::")[0]


class _Finder:
    """Looks things up in the spec's folder, and collects every problem, so that all are shown at once."""

    def __init__(self, folder: Path, planned: set[str]) -> None:
        self._folder = folder
        self._planned = planned
        self.problems: list[str] = []

    def with_interface(self, place: str, file: FileSpec) -> FileSpec:
        text = file.interface
        if file.interface_file and (source := self._find(f"{place}.interface_file", file.interface_file)):
            try:
                text = source.read_text(encoding="utf-8-sig")
            except (OSError, UnicodeDecodeError) as error:
                self.problems.append(f"{place}.interface_file: {error}. Name a text file saved as UTF-8.")
        if text is not None and file.path.endswith(".py"):
            text = textwrap.dedent(text.replace("\r\n", "\n"))
        if text and not text.endswith("\n"):
            text += "\n"
        return file.model_copy(update={"interface": text, "interface_file": None})

    def collect(self, place: str, paths: Iterable[str]) -> dict[str, Path]:
        """The files at or under these paths, but for those that the build generates."""
        found = {}
        for path in paths:
            generated = path in self._planned or any(other.startswith(f"{path}/") for other in self._planned)
            if generated and not (self._folder / path).is_dir():
                continue
            if self._find(place, path) is None:
                continue
            for inner in self._walk(path):
                if inner not in self._planned and (source := self._find(place, inner)):
                    found[inner] = source
        return found

    def pytest_support(self, paths: Iterable[str]) -> dict[str, Path]:
        """The `conftest.py` and `__init__.py` files in the folders above these tests."""
        above = {folder for path in paths for folder in PurePosixPath(path).parents}
        names = {str(folder / name) for folder in above for name in ("conftest.py", "__init__.py")}
        present = [name for name in sorted(names - {"__init__.py"}) if (self._folder / name).is_file()]
        return self.collect("tests", present)

    def _walk(self, path: str) -> Iterator[str]:
        if not (self._folder / path).is_dir():
            yield path
        for parent, folders, names in os.walk(self._folder / path):
            folders[:] = sorted(set(folders) - LITTER)
            for name in sorted(set(names) - LITTER):
                yield Path(parent, name).relative_to(self._folder).as_posix()

    def _find(self, place: str, path: str) -> Path | None:
        source = self._folder / path
        if not Path(os.path.realpath(source)).is_relative_to(self._folder):
            problem = "leads out of the spec's folder. Copy it into that folder."
        elif not source.exists():
            siblings = source.parent.glob("*") if source.parent.is_dir() else ()
            near = suggestion(path, (other.relative_to(self._folder).as_posix() for other in siblings))
            problem = f"does not exist in {self._folder}.{near or ' Create it, or correct the path.'}"
        elif not (source.is_file() or source.is_dir()):
            problem = "is not an ordinary file. Remove it."
        else:
            return source
        self.problems.append(f'{place}: "{path}" {problem}')
        return None
