"""What the core reports while it works. It never prints: the terminal and the transcripts render these."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Notice:
    """Something that the user should know, in a sentence or two."""

    text: str
    warning: bool = False


@dataclass(frozen=True)
class Progress:
    """A long step, such as a download. The last event of a step has `done == total`."""

    label: str
    done: int
    total: int
    unit: str = "bytes"


@dataclass(frozen=True)
class Step:
    """One thing that happened to a task. `detail` is the full text, for the transcript alone."""

    task: str
    text: str
    detail: str = ""


Event = Notice | Progress | Step
Emit = Callable[[Event], None]
