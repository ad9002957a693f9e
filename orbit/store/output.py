"""The output folder: who wrote each file, atomic replacement, snapshots and their restoration."""

import os
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sqlite_utils import Database

from orbit.errors import UsageError
from orbit.store.database import STATE_FOLDER
from orbit.text import digest


def attempt_path(path: str) -> str:
    return f"{STATE_FOLDER}/attempts/{path}"


def check_writable(out: Path, paths: Iterable[str]) -> None:
    """Refuse, before any work, a folder in which these files could not be written or would land outside."""
    root = out.resolve()
    for path in (f"{STATE_FOLDER}/lock", *paths):
        target = root / path
        nearest = next(folder for folder in target.parents if folder.exists())
        if not nearest.is_dir():
            raise UsageError(
                f"{nearest} is a file, and {path} needs a folder there. Move it, or change --out."
            )
        if not target.parent.resolve().is_relative_to(root):
            raise UsageError(f"A link leads {out / path} out of the output folder. Remove the link.")
        if target.is_dir():
            raise UsageError(f"{out / path} is a folder, and the spec has a file there. Move it away.")


class Output:
    def __init__(self, db: Database, folder: Path) -> None:
        self._db = db
        self.folder = folder

    def read(self, path: str) -> bytes | None:
        target = self.folder / path
        return target.read_bytes() if target.is_file() else None

    def is_users(self, path: str) -> bool:
        """Whether a file is there that ORBIT did not write, or that has changed since."""
        content = self.read(path)
        if content is None:
            return False
        return not self._db.table("written").count_where("path = ? AND digest = ?", [path, digest(content)])

    def users_version(self, path: str) -> str | None:
        """Where the user has put their own text for a file: in its place, or in its saved attempt."""
        return next(filter(self.is_users, (path, attempt_path(path))), None)

    def written(self) -> set[str]:
        """The files of the project that are there as ORBIT wrote them."""
        paths = {row["path"] for row in self._db.table("written").rows}
        present = (
            path
            for path in paths
            if not path.startswith(f"{STATE_FOLDER}/") and (self.folder / path).is_file()
        )
        return {path for path in present if not self.is_users(path)}

    def promote(
        self, run: int, path: str, content: bytes, *, ours: bool = True, mode: int | None = None
    ) -> None:
        """Snapshot the file as this run found it, then replace it."""
        if self.read(path) != content:
            self.write(path, content, ours=ours, mode=self._snapshot(run, path) or mode)

    def retire(self, run: int, path: str) -> None:
        self._snapshot(run, path)
        self.remove(path)

    def _snapshot(self, run: int, path: str) -> int | None:
        """Returns the file's mode."""
        content = self.read(path)
        mode = None if content is None else stat.S_IMODE((self.folder / path).stat().st_mode)
        row = {"run": run, "path": path, "content": content, "mode": mode, "ours": not self.is_users(path)}
        self._db.table("snapshots").insert(row, ignore=True)
        return mode

    def write(self, path: str, content: bytes, *, ours: bool = True, mode: int | None = None) -> None:
        """Replace a file at once. Both versions count as ours until then, so a crash disowns neither."""
        written, kept = self._db.table("written"), digest(content) if ours else ""
        if ours:
            written.insert({"path": path, "digest": kept}, ignore=True)
        staged, target = self.folder / STATE_FOLDER / "staged", self.folder / path
        staged.unlink(missing_ok=True)
        with staged.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if mode is not None:
            staged.chmod(mode)
        target.parent.mkdir(parents=True, exist_ok=True)
        staged.replace(target)
        written.delete_where("path = ? AND digest != ?", [path, kept])

    def remove(self, path: str) -> None:
        (self.folder / path).unlink(missing_ok=True)
        self._db.table("written").delete_where("path = ?", [path])
        with suppress(OSError):  # stops at the first folder that holds something else
            for folder in Path(path).parents[:-1]:
                (self.folder / folder).rmdir()

    def last_change(self, path: str | None = None) -> int | None:
        """The latest run that changed this file, or any file."""
        query = "SELECT max(run) FROM snapshots WHERE path = coalesce(?, path)"
        run: int | None = self._db.execute(query, [path]).fetchone()[0]
        return run

    def changed_in(self, run: int) -> list[str]:
        rows = self._db.table("snapshots").rows_where("run = ?", [run], select="path", order_by="path")
        return [row["path"] for row in rows]

    def restore(self, run: int, path: str) -> None:
        """Put the file back as that run found it, and spend the snapshot."""
        snapshots = self._db.table("snapshots")
        row = snapshots.get((run, path))
        if row["content"] is None:
            self.remove(path)
        else:
            self.write(path, row["content"], ours=bool(row["ours"]), mode=row["mode"])
        snapshots.delete((run, path))

    def set_aside(self, path: str) -> Path:
        """Keep a copy of a file of the user's that is about to be lost."""
        copy = self.folder / STATE_FOLDER / "replaced" / digest(self.read(path) or b"")[:8] / path
        copy.parent.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy2(self.folder / path, copy))
