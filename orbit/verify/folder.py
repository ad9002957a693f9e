"""The private folder of one sandbox. `runner/layout.py` shows what is in it."""

import contextlib
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock

from orbit.verify.runner import layout
from orbit.verify.workspace import Entry, Workspace, place, remove

_PREFIX = "orbit-sandbox-"
_SITECUSTOMIZE = f"from {layout.PACKAGE}.child import start\n\nstart()\n"


class Folder:
    """Locked for as long as it is in use, which tells it from one that a killed ORBIT left behind."""

    def __init__(self, *, notified: bool = True) -> None:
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
        self.workspace = Workspace(self.work, notified=notified)
        self.reset({})

    def add_metadata(self, name: str, version: str) -> None:
        """Make the project look installed to `importlib.metadata`."""
        info = self.boot / f"{re.sub(r'[^a-z0-9]+', '_', name)}-0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n", "utf-8")

    def reset(self, files: Mapping[str, Entry], home: Mapping[str, Entry] | None = None) -> None:
        """Leave nothing in the box but these files and the compilers' caches."""
        self.box.chmod(stat.S_IRWXU)
        for each in list(self.box.iterdir()):
            if each.name not in (layout.WORK, layout.CACHE) or not stat.S_ISDIR(each.lstat().st_mode):
                remove(each)
        for name in (layout.HOME, layout.TMP, layout.CACHE):
            (self.box / name).mkdir(exist_ok=True)
        for name, entry in (home or {}).items():
            target = self.box / layout.HOME / name
            target.parent.mkdir(parents=True, exist_ok=True)
            place(target, entry)
        self.workspace.sync(files)

    def remove(self) -> None:
        self.workspace.close()
        self._lock.release()
        _remove(self.path)


def _remove(folder: Path) -> None:
    with contextlib.suppress(OSError):
        remove(folder)
    shutil.rmtree(folder, ignore_errors=True)


def _remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):  # which includes the lock being held
            mine = os.name == "nt" or folder.lstat().st_uid == os.geteuid()
            if mine and not folder.is_symlink() and (folder / layout.BOX).exists():  # made after the lock
                with FileLock(folder / "lock", blocking=False):
                    pass
                _remove(folder)
