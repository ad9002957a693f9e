"""The files in the output that are not tasks: given ones, and those that have left the spec."""

import stat
from collections.abc import Mapping
from pathlib import Path

from orbit.controller.site import Site
from orbit.events import Notice
from orbit.planner.layout import module_names
from orbit.planner.packaging import pyproject_for
from orbit.store.amendments import added_paths
from orbit.text import some

_PYPROJECT = "pyproject.toml"


class Housekeeper:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._plan = site.board.plan
        self._output = site.output

    def add_given(self) -> None:
        """Those that are missing. A changed one might break what is there, so it waits for the end."""
        if not self._site.in_place:
            files = {**self._plan.given, **self._left_out()}
            self._copy({path: at for path, at in files.items() if self._output.read(path) is None})

    def update_given(self, *, passed: bool) -> None:
        if passed or not self._site.in_place:
            self._copy({**self._plan.given, **(self._plan.holdout if passed else {})})
        if (content := pyproject_for(self._plan)) is not None and not self._output.is_users(_PYPROJECT):
            self._output.promote(self._site.run, _PYPROJECT, content)

    def clear_leftovers(self) -> None:
        """An old `m/__init__.py` would be imported in place of a new `m.py`. Other leftovers do no harm."""
        plan = self._plan
        if self._site.in_place:  # what earlier specs wrote there is now part of the project
            return
        left = sorted(self._output.written() - {*plan.tasks, *plan.given, *plan.holdout, _PYPROJECT})
        for path in added_paths(self._site.db).intersection(left):  # the helpers of a split that is gone
            self._output.retire(self._site.run, path)
            left.remove(path)
        planned = set(plan.modules.values())
        shadows = [path for path, name in module_names(left, plan.roots).items() if name in planned]
        for path in shadows:
            self._output.retire(self._site.run, path)
            self._site.emit(Notice(f"Removed {path}: it left the spec, and hid a module of the same name."))
        if rest := [path for path in left if path not in shadows]:
            self._site.emit(
                Notice(f"No longer in the spec, and still in {self._output.folder}: {some(rest)}.")
            )

    def _left_out(self) -> dict[str, Path]:
        """A copy of a `base` also needs the files whose edits `--only` leaves out."""
        base, tasks = self._plan.base, self._plan.tasks
        paths = tasks.keys() - self._site.board.scope
        return {path: base / path for path in paths if base and tasks[path].existing is not None}

    def _copy(self, files: Mapping[str, Path]) -> None:
        root = self._output.folder.resolve()
        for path, source in files.items():
            if source == root / path:
                continue
            content = source.read_bytes()
            if self._output.read(path) == content:
                continue
            if self._output.is_users(path) and not self._site.options.force:
                text = f"{self._output.folder / path} is left as you changed it; the build uses {source}."
                self._site.emit(Notice(f"{text} --force replaces it.", warning=True))
            else:
                self._output.promote(
                    self._site.run, path, content, mode=source.stat().st_mode & 0o755 | stat.S_IWUSR
                )
