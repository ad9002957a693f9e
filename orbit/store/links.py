"""Keeps writes and deletions from following a symbolic link, which a repository can bring along."""

import os
from pathlib import Path, PurePath

from orbit.core.errors import UsageError

STATE_FOLDER = ".orbit"
FIX_SPEC = f"{STATE_FOLDER}/fix.json"
FIX_LOG = f"{STATE_FOLDER}/failure_db.jsonl"


def unlinked(root: Path, path: str | PurePath, remedy: str = "Remove the link.") -> Path:
    """Return `root / path`, or raise `UsageError` if a part of `path` is a link or leaves `root`.

    Use it for each place that ORBIT chooses. `root` is what the user named, and may be a link itself.
    """
    relative, place = PurePath(path), root
    if relative.is_absolute() or ".." in relative.parts:
        raise UsageError(f"{path} is not inside {root}, so ORBIT does not write there.")
    for part in relative.parts:
        place /= part
        if place.is_symlink():
            raise UsageError(
                f"{place} is a link to {place.readlink()}, and ORBIT does not write through it. {remedy}"
            )
    return place


def refuse_linked_state(out: Path) -> None:
    """Raise `UsageError` if the state's folder, or anything in it, is a link."""
    state = unlinked(out, STATE_FOLDER)
    for parent, folders, files in os.walk(state):
        for name in (*folders, *files):
            unlinked(Path(parent), name)
        if Path(parent) == state and "reproduce" in folders:
            folders.remove("reproduce")  # it is deleted whole before each write, which follows no link


def destination(out: Path, path: str) -> Path:
    """Return where a file of the output really is. Raise `UsageError` if that is outside, or in `.git`."""
    root = Path(os.path.realpath(out))
    real = Path(os.path.realpath(root / path))
    if not real.is_relative_to(root):
        unlinked(out, path, "It leads out of the output folder. Remove the link.")
    parts = [part.lower() for part in real.relative_to(root).parts]
    if ".git" in parts or (STATE_FOLDER in parts and real != root / path):
        raise UsageError(f"{out / path} is {real}, which is no part of the project. ORBIT leaves it alone.")
    return real
