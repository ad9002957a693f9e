"""The files in the output that are not tasks: given ones, and those that have left the spec."""

import stat
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from orbit.events import Emit, Notice
from orbit.planner.layout import module_names
from orbit.planner.plan import Plan
from orbit.store.output import Output
from orbit.text import some


@dataclass(frozen=True)
class Housekeeper:
    plan: Plan
    output: Output
    run: int
    force: bool
    emit: Emit

    def add_given(self) -> None:
        """Those that are missing. A changed one might break what is there, so it waits for the end."""
        self._copy({path: at for path, at in self.plan.given.items() if self.output.read(path) is None})

    def update_given(self, *, holdout: bool) -> None:
        self._copy({**self.plan.given, **(self.plan.holdout if holdout else {})})

    def clear_leftovers(self) -> None:
        """An old `m/__init__.py` would be imported in place of a new `m.py`. Other leftovers do no harm."""
        plan = self.plan
        left = sorted(self.output.written() - {*plan.tasks, *plan.given, *plan.holdout})
        planned = set(plan.modules.values())
        shadows = [path for path, name in module_names(left, plan.roots).items() if name in planned]
        for path in shadows:
            self.output.retire(self.run, path)
            self.emit(Notice(f"Removed {path}: it left the spec, and hid a module of the same name."))
        if rest := [path for path in left if path not in shadows]:
            self.emit(Notice(f"No longer in the spec, and still in {self.output.folder}: {some(rest)}."))

    def _copy(self, files: Mapping[str, Path]) -> None:
        for path, source in files.items():
            content = source.read_bytes()
            if self.output.read(path) == content:
                continue
            if self.output.is_users(path) and not self.force:
                text = f"{self.output.folder / path} is left as you changed it; the build uses {source}."
                self.emit(Notice(f"{text} --force replaces it.", warning=True))
            else:
                self.output.promote(
                    self.run, path, content, mode=source.stat().st_mode & 0o755 | stat.S_IWUSR
                )
