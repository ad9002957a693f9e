"""Words a failure for a small model: short, with the project's own lines, and the same on every run."""

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from orbit.core.text import decode, encodable, opened_brackets, some
from orbit.sandbox.runner import layout
from orbit.verify.base import content_of
from orbit.verify.journal import Frame, Raised, Verdict

LIMIT = 1500
_FRAMES = 6
_SAID_TWICE = re.compile(
    r"(?s)\A(AssertionError: (?![^\n]* chars\])[^\n]{,300} != [^\n]{,300})\n(?!.* : ).*\n\+ .*"
)
"""unittest follows two short values, which it has given in full, with their differences."""
_VARYING = (
    (re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]"), ""),
    (re.compile(r" at 0x[0-9a-fA-F]+(\.\.\.[0-9a-fA-F]*)?| id='\d+'"), ""),
    (re.compile(r"(?<=\.\.\.)(?:t? ?0?x)?[0-9a-f]{4,12}(?=>)"), ""),  # an address that pytest cut in two
    (re.compile(r"(?<=<tmp>[/\\])tmp[a-z0-9_]{8}"), "tmp"),
    (re.compile(r"(?<![\w.])(?:/[\w.+@-]+)+/(?:site-packages|lib/python3\.\d+(?!\d|/site-packages))/"), ""),
    (re.compile(r"\n\s*(?:Use -v to get more diff|\.\.\.Full output truncated.*)"), ""),
)


class Wording:
    def __init__(self, files: Mapping[str, bytes | Path], box: Path) -> None:
        self._files = files
        self._folders = {
            f"{(box / layout.WORK).as_uri()}/": "",
            f"{box / layout.WORK / '_'}"[:-1]: "",
            str(box / layout.WORK): ".",
            str(box / layout.TMP): "<tmp>",
            str(box / layout.HOME): "~",
            str(box.parent): "<sandbox>",
        }
        self._lines: dict[str, list[bytes]] = {}

    def message(self, verdict: Verdict) -> str:
        parts = [_shorten(self.steady(verdict.heading), 700)] if verdict.heading else []
        for index, raised in enumerate(verdict.raised[:3]):
            cause = self._raised(raised, 300 if index else 700)
            parts.append(f"Caused by:\n{cause}" if index else cause)
        return _shorten("\n".join(parts), LIMIT)

    def error(self, verdict: Verdict) -> str:
        text = verdict.error or (verdict.raised[0].text if verdict.raised else verdict.heading)
        line = " ".join(text.split()) if verdict.error else text.strip().partition("\n")[0]
        return self.steady(line)[:300]

    def values(self, verdict: Verdict) -> str:
        """Return the variables at a failure, and the end of what the test printed."""
        printed = verdict.output.strip()[-600:] if verdict.outcome == "failed" else ""
        return self.steady("\n".join([*verdict.values, *[f"It printed:\n{printed}"] * bool(printed)]))[:1600]

    def log(self, verdict: Verdict, connected: Collection[str] = ()) -> str:
        report = "\n".join(filter(None, [verdict.heading, verdict.log])) or self.message(verdict)
        output = f"Output:\n{verdict.output}" if verdict.output else ""
        tried = f"It tried to connect to {some(sorted(connected))}" if connected else ""
        return self.steady("\n".join(filter(None, [report, output, tried])))

    def steady(self, text: str) -> str:
        """Without colours, addresses and the paths of this run."""
        for folder, name in self._folders.items():
            text = text.replace(folder, name)
        for pattern, replacement in _VARYING:
            text = pattern.sub(replacement, text)
        return encodable(text)

    def _raised(self, raised: Raised, limit: int) -> str:
        text = _SAID_TWICE.sub(r"\1", self.steady(raised.text))
        return "\n".join([*self._frames(raised.frames), _shorten(text, limit)])

    def _frames(self, frames: Iterable[Frame]) -> list[str]:
        distinct = list(dict.fromkeys(frames))  # recursion repeats them
        shown = [
            f"{path}:{line}:{f' in {name}' * bool(name)}{self._source(path, line)}"
            for path, line, name in distinct
        ]
        return shown if len(shown) <= _FRAMES else [shown[0], "...", *shown[1 - _FRAMES :]]

    def _source(self, path: str, line: int) -> str:
        """From the project as it was given: the workspace's copy may have been changed by a test."""
        if path not in self._lines:
            self._lines[path] = content_of(self._files.get(path, b"")).splitlines()
        statement = ""
        for text in self._lines[path][max(line - 1, 0) : line + 4]:
            statement += " " * bool(statement) + decode(text).strip()
            if opened_brackets(statement) <= 0:
                break
        return f"\n    {statement[:200]}" if statement else ""


def _shorten(text: str, limit: int) -> str:
    gap = " [...] "
    head = limit * 2 // 3
    return (
        text.rstrip() if len(text) <= limit else text[:head] + gap + text[head + len(gap) - limit :].rstrip()
    )
