"""The private folder of one sandbox, and the fresh workspace that each job gets in it."""

import contextlib
import os
import shutil
import stat
import tempfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from filelock import FileLock

from orbit.errors import UsageError
from orbit.verify.runner import layout

_PREFIX = "orbit-sandbox-"
_SITECUSTOMIZE = f"from {layout.PACKAGE}.child import start\n\nstart()\n"


class Folder:
    """Locked for as long as it is in use, which tells it from one that a killed ORBIT left behind."""

    def __init__(self) -> None:
        _remove_abandoned()
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
        self.boot = self.path / layout.BOOT
        self.box = self.path / layout.BOX
        self.work = self.box / layout.WORK
        self._lock = FileLock(self.path / "lock", thread_local=False)
        self._lock.acquire()
        shutil.copytree(Path(__file__).parent / "runner", self.boot / layout.PACKAGE)
        (self.boot / "sitecustomize.py").write_text(_SITECUSTOMIZE)
        self.box.mkdir()
        self.reset({})

    def reset(self, files: Mapping[str, bytes | Path]) -> None:
        """Leave nothing in the box but these files, in the workspace."""
        _empty(self.box)
        for name in (layout.WORK, layout.HOME, layout.TMP):
            (self.box / name).mkdir()
        made = {self.work}
        for name, content in files.items():
            target = self.work / _checked(name)
            if target.parent not in made:
                target.parent.mkdir(parents=True, exist_ok=True)
                made.add(target.parent)
            if isinstance(content, bytes):
                target.write_bytes(content)
            else:
                shutil.copyfile(content, target)
                if os.access(content, os.X_OK):
                    target.chmod(0o700)

    def remove(self) -> None:
        self._lock.release()
        _remove(self.path)


def _checked(name: str) -> str:
    if PurePosixPath(name).is_absolute() or Path(name).anchor or ".." in Path(name).parts:
        raise UsageError(f"The path {name!r} leaves the project. Use a relative path inside it.")
    return name


def _empty(folder: Path) -> None:
    """Whatever permissions a test left, and without following its links."""
    waiting, emptied = [folder], []
    while waiting:
        current = waiting.pop()
        current.chmod(stat.S_IRWXU)
        with os.scandir(current) as entries:
            for entry in list(entries):
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(Path(entry))
                    emptied.append(Path(entry))
                else:
                    Path(entry).unlink()
    for each in reversed(emptied):
        each.rmdir()


def _remove(folder: Path) -> None:
    with contextlib.suppress(OSError):
        _empty(folder)
    shutil.rmtree(folder, ignore_errors=True)


def _remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):  # which includes the lock being held
            mine = os.name == "nt" or folder.lstat().st_uid == os.geteuid()
            if mine and not folder.is_symlink() and (folder / layout.BOX).exists():  # made after the lock
                with FileLock(folder / "lock", blocking=False):
                    pass
                _remove(folder)
