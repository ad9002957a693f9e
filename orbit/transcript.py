"""Keeps each task's prompts, replies, mends and full test reports in `<out>/.orbit/logs/`."""

from datetime import datetime
from pathlib import Path

from orbit.events import Event, Step
from orbit.store.database import STATE_FOLDER
from orbit.text import printable


def log_file(out: Path, task: str) -> Path:
    return out / STATE_FOLDER / "logs" / f"{task or 'project-tests'}.log"


def transcribe(out: Path, event: Event) -> None:
    if not isinstance(event, Step):
        return
    path = log_file(out, event.task)
    path.parent.mkdir(parents=True, exist_ok=True)
    entry = "\n".join(filter(None, [event.text, event.detail.rstrip()]))
    with path.open("a", encoding="utf-8") as file:
        file.write(printable(f"=== {datetime.now():%Y-%m-%d %H:%M:%S} {entry}\n"))
