"""`failure_db.jsonl`: one line for each failed round, across builds."""

import json
import os
import re
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from orbit.errors import UsageError
from orbit.events import Emit, Notice

FORMAT_VERSION = 1
DEFAULT_PATH = Path("failure_db/failure_db.jsonl")

_PARTICULARS = (
    (re.compile(r"\S*[\\/]\S+|\S+\.py\b"), "<path>"),
    (re.compile(r"'[^']*'|\"[^\"]*\"|`[^`]*`"), "<text>"),
    (re.compile(r"\b0x[0-9a-f]+\b|-?\b\d+(\.\d+)?\b"), "<n>"),
)


def signature(error: str) -> str:
    """An error without its paths, strings and numbers, so that its recurrences compare equal."""
    text = " ".join(error[:2000].split())
    for pattern, mark in _PARTICULARS:
        text = pattern.sub(mark, text)
    return text[:200]


@dataclass(frozen=True)
class Failure:
    project: str
    task: str
    functions: tuple[str, ...]
    level: str
    stage: Literal["contract", "tests", "holdout"]
    signature: str
    error: str
    model: str | None
    outcome: str = "failed"


class FailureLog:
    def __init__(self, path: Path, emit: Emit) -> None:
        if path.is_dir():
            raise UsageError(f"--failure-db: {path} is a folder. Name a file, such as {DEFAULT_PATH}.")
        self._path = path
        self._emit = emit
        self._warned = False

    def append(self, failure: Failure) -> None:
        """A log that cannot be written is no reason to stop a build."""
        try:
            self._write(failure)
        except OSError as error:
            if not self._warned:
                text = f"Failures cannot be logged to {self._path}: {error}. Name another with --failure-db."
                self._emit(Notice(text, warning=True))
            self._warned = True

    def _write(self, failure: Failure) -> None:
        """One write in append mode, so that the lines of concurrent builds do not mix."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        ignore = self._path.with_name(".gitignore")
        if self._path.match(str(DEFAULT_PATH)) and not ignore.exists():
            ignore.write_text(f"{ignore.name}\n{self._path.name}\n")
        time = datetime.now(UTC).isoformat(timespec="seconds")
        line = json.dumps({"version": FORMAT_VERSION, "time": time, **asdict(failure)}) + "\n"
        with self._path.open("a+b", buffering=0) as file:
            file.seek(max(file.tell() - 1, 0), os.SEEK_SET)
            torn = file.read(1) not in (b"", b"\n")
            file.write(b"\n" * torn + line.encode())
