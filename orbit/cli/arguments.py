"""The arguments of a build in the form in which they are stored for `orbit resume`."""

import os
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from orbit.controller.options import BuildOptions
from orbit.errors import UsageError
from orbit.memory.log import DEFAULT_PATH
from orbit.store.database import open_state
from orbit.store.runs import Runs

_PATHS = ("spec", "config", "project_file", "python", "failure_db", "kb")


class Arguments(BaseModel):
    """`--force` and `--yes` are not here: they are consent to one run, and a later one must ask again."""

    spec: Path
    base_url: str | None = None
    model: str | None = None
    context_window: int | None = None
    config: Path | None = None
    project_file: Path = Path("orbit.toml")
    python: Path | None = None
    jobs: int = 1
    only: tuple[str, ...] = ()
    keep_going: bool = False
    max_attempts: int | None = None
    max_time: float | None = None
    failure_db: Path = DEFAULT_PATH
    strict: bool = False
    kb: Path | None = None
    out: Path | None = None
    """Where the output folder was, to follow paths that have moved along with it."""

    @classmethod
    def of_last_run(cls, out: Path) -> Self:
        with open_state(out, write=False) as db:
            run = Runs(db).latest()
        if run is None or not run.arguments:
            raise UsageError(
                f"The build in {out} has no stored arguments. Run `orbit build SPEC --out {out}`."
            )
        stored = cls.model_validate_json(run.arguments)
        return stored.model_copy(update={**stored._moved_along(out.resolve()), "out": out})

    def _moved_along(self, out: Path) -> dict[str, Path]:
        """If the spec was moved or copied together with the output, so were the files beside it."""
        assert self.out is not None
        moved = {
            name: Path(os.path.normpath(out / os.path.relpath(path, self.out)))
            for name in _PATHS
            if (path := getattr(self, name)) is not None
        }
        if not moved["spec"].exists():
            return {}
        shared = Path(os.path.commonpath([self.out, self.spec]))
        return {name: path for name, path in moved.items() if getattr(self, name).is_relative_to(shared)}

    def stored(self, out: Path) -> str:
        """With absolute paths, so that a resume from another folder means the same files."""
        values = {name: path.absolute() for name in _PATHS if (path := getattr(self, name)) is not None}
        if self.python is not None and not self.python.exists():
            del values["python"]  # a command to look up on PATH
        if self.model and self.model.endswith(".gguf") and Path(self.model).exists():
            values["model"] = str(Path(self.model).absolute())
        return self.model_copy(update={**values, "out": out.resolve()}).model_dump_json()

    def model_flags(self) -> dict[str, object]:
        return self.model_dump(include={"base_url", "model", "context_window"})

    def options(self, *, force: bool) -> BuildOptions:
        return BuildOptions(force=force, **self.model_dump(include=set(BuildOptions.__dataclass_fields__)))
