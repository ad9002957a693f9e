"""Everything that reaches the terminal: results on stdout, progress on stderr."""

import json
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Self

import typer

from orbit.errors import Interrupted, OrbitError
from orbit.events import Event, Notice, Progress, Step
from orbit.text import printable

_REDRAW_S = 0.2
_PIPED_LINE_S = 10.0


def say(text: str = "") -> None:
    print(printable(text))


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value))


def confirm(question: str) -> bool:
    """Ask the person at the terminal. With nobody there, the answer is no."""
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    tell(f"{question} [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


@contextmanager
def json_errors(enabled: bool) -> Iterator[None]:
    """Keep the promise of `--json`: one object on stdout, also on failure."""
    try:
        yield
    except typer.Exit:
        raise
    except (Exception, KeyboardInterrupt) as caught:
        error = Interrupted("Interrupted.") if isinstance(caught, KeyboardInterrupt) else caught
        if enabled:
            print_json({"status": getattr(error, "status", OrbitError.status), "error": str(error)})
        raise


class Terminal:
    """Renders events on stderr. Progress redraws one line on a terminal, and is sparse when piped."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._lock = threading.Lock()
        self._starts: dict[str, tuple[float, int]] = {}
        self._drawn_at = 0.0
        self._line_open = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._end_line()

    def __call__(self, event: Event) -> None:
        with self._lock:
            match event:
                case Progress():
                    self._progress(event)
                case Notice(text, warning):
                    self._end_line()
                    tell(f"warning: {text}" if warning else text)
                case Step(task, text) if text:
                    self._end_line()
                    tell(f"{task}: {text}" if task else text)

    def _progress(self, event: Progress) -> None:
        now, finished = time.monotonic(), event.done == event.total
        first = event.label not in self._starts
        started, done_before = self._starts.setdefault(event.label, (now, event.done))
        if not (first or finished) and now - self._drawn_at < (_REDRAW_S if self._live else _PIPED_LINE_S):
            return
        self._drawn_at = now
        line = f"{event.label}: {_amount(event)}"
        if done_before < event.done < event.total:
            left = (now - started) * (event.total - event.done) / (event.done - done_before)
            line += f", {timedelta(seconds=round(left))} left"
        if not self._live:
            tell(line)
            return
        print(f"\r\x1b[K{printable(line)}", end="\n" if finished else "", file=sys.stderr, flush=True)
        self._line_open = not finished

    def _end_line(self) -> None:
        if self._line_open:
            print(file=sys.stderr)
            self._line_open = False


def _amount(event: Progress) -> str:
    scale, unit = (1e6, "MB") if event.unit == "bytes" else (1, event.unit)
    if event.total <= 0:
        return f"{event.done / scale:,.0f} {unit}"
    return f"{event.done / scale:,.0f} of {event.total / scale:,.0f} {unit} ({event.done / event.total:.0%})"
