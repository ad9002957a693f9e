"""Every word that a model is sent. Text that stays the same between requests comes first, for the cache."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from orbit.contract.base import Fill, Hole


@dataclass(frozen=True)
class Feedback:
    code: str
    error: str

    @classmethod
    def on(cls, fill: Fill | None, error: str) -> Self:
        pieces = [*(item.code for item in fill.support), fill.code] if fill else []
        return cls("\n".join(piece.strip("\n") for piece in pieces), error)


@dataclass(frozen=True)
class Parts:
    """What one prompt is made of, already cut to size."""

    description: str
    packages: Sequence[str]
    stubs: Mapping[str, str]
    path: str
    language: str
    purpose: str
    exports: Sequence[str]
    view: str
    asked: Sequence[Hole]
    everything: bool
    """All of the file's holes are asked for."""
    feedback: Sequence[Feedback]


def system_prompt(conventions: Sequence[str]) -> str:
    rules = "".join(f"\n- {rule}" for rule in conventions)
    return "You write correct code. Reply with one code block and nothing else." + (
        rules and f"\nRules:{rules}"
    )


def user_prompt(parts: Parts) -> str:
    return "\n\n".join(_sections(parts))


def _sections(parts: Parts) -> Iterator[str]:
    if parts.description:
        yield f"Project: {parts.description}"
    if parts.packages:
        yield f"Installed packages: {', '.join(parts.packages)}"
    for path, stub in parts.stubs.items():
        yield f"{path} exists; use it, do not rewrite it:\n{_fenced(stub)}"
    yield f"File {parts.path}: {parts.purpose}" if parts.purpose else f"File {parts.path}:"
    if parts.view.strip(" .\n"):
        yield _fenced(parts.view, parts.language)
    if parts.exports:
        yield f"It must define: {', '.join(parts.exports)}"
    for feedback in parts.feedback:
        yield _failure(feedback, parts.language)
    yield _ask(parts)


def _ask(parts: Parts) -> str:
    verb = "Correct" if parts.feedback else "Write"
    if any(hole.kind in ("module", "file") for hole in parts.asked):
        return f"{verb} the whole file."
    if parts.everything and len(parts.asked) > 1 and not parts.feedback:
        return "Write the whole file, implementing every `...`."
    names = ", ".join(f"`{name}`" for name in dict.fromkeys(hole.id.name for hole in parts.asked))
    return f"{verb} only {names}, in full."


def _failure(feedback: Feedback, language: str) -> str:
    if not feedback.code:
        return f"The last attempt failed:\n{feedback.error}"
    return f"This attempt:\n{_fenced(feedback.code, language)}\nfailed:\n{feedback.error}"


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", text))])
    return "\n".join([fence + language, text.strip("\n"), fence])
