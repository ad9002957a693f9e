"""The contract of a file that is not Python: one hole, checked by a parser where there is one."""

import json
import re
import sqlite3
import tomllib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from html.parser import HTMLParser
from pathlib import PurePosixPath

from orbit.contract.base import (
    Contract,
    Detail,
    Doctest,
    Fill,
    Fills,
    Harvest,
    Hole,
    HoleId,
    Problem,
    Rendered,
    Span,
    Surroundings,
)

_LANGUAGES = {"md": "markdown", "js": "javascript", "ts": "typescript", "yml": "yaml", "txt": "text"}
_STUB_CHARACTERS = {Detail.FULL: 4000, Detail.IN_USE: 2000, Detail.NO_DOCSTRINGS: 800, Detail.MINIMAL: 240}


def _check_json(text: str) -> None:
    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not a JSON value")

    json.loads(text, parse_constant=refuse)


# SQLite is the only SQL parser at hand, so it has no say on a file that shows another dialect.
_OTHER_DIALECT = re.compile(
    r"""::|\$\w*\$|%s|%\(|\{\{|^\s*(GO\s*$|\\)|\w\[\]
    |\b((big|small)?serial|auto_increment|identity|jsonb|timestamptz|time\ zone|ilike|interval|varchar2
      |lateral|unsigned|distinct\ on|for\ update|fetch\ first|on\ duplicate|on\ update\ current_timestamp
      |top\ \d+|(add|drop)\ constraint|alter\ column|or\ replace\ (view|function|procedure|trigger)
      |execute\ (function|procedure)|concurrently|using\ (gin|gist|btree|hash)|partition\ by\ (range|list))\b
    |\b(engine\s*=|enum\s*\(|extract\s*\(|default\s+\w+\(|n?varchar\s*\(max\))
    |\b(create|drop|alter)\s+(schema|database|type|extension|function|procedure|sequence|role|user|materialized)\b
    |\bdrop\s[^;]*\bcascade\b
    |^\s*(grant|revoke|truncate|merge|declare|delimiter|copy|call|comment\ on|start\ transaction)\b
    |^\s*use\s+\S+\s*(;|$)
    |(\A|;)\s*set\b""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_DIALECT_NAME = re.compile(
    r"\b(postgres(ql)?|mysql|mariadb|t-sql|sql server|oracle|duckdb|bigquery|snowflake)\b", re.IGNORECASE
)
_COMMENT_OR_STRING = re.compile(r"--.*|/\*(?s:.*?)\*/|'[^']*'")
_SQL_SYNTAX = ("syntax error", "incomplete input", "unrecognized token")


def _sql_statements(text: str) -> Iterator[str]:
    start = 0
    for semicolon in re.finditer(";", text):
        if sqlite3.complete_statement(text[start : semicolon.end()]):
            yield text[start : semicolon.end()]
            start = semicolon.end()
    yield text[start:]


def _check_sql(text: str) -> None:
    code = _COMMENT_OR_STRING.sub(" ", text)
    # A comment counts only where it names the dialect outright.
    comments = (found for found in _COMMENT_OR_STRING.findall(text) if not found.startswith("'"))
    if _OTHER_DIALECT.search(code) or any(map(_DIALECT_NAME.search, comments)):
        return
    with closing(sqlite3.connect(":memory:")) as database:
        # Each statement is parsed, and none has any effect.
        database.set_authorizer(lambda *_: sqlite3.SQLITE_IGNORE)
        for statement in _sql_statements(text):
            if not re.sub(r"--.*|/\*(?s:.*?)\*/|[\s;]", "", statement):
                continue
            try:
                database.execute(f"EXPLAIN {statement}")
            except sqlite3.Error as error:
                if any(sign in str(error) for sign in _SQL_SYNTAX):
                    raise ValueError(f"{error}, in: {' '.join(statement.split())[:80]}") from None


class _Tags(HTMLParser):
    """Counts the elements whose end tag HTML does not let an author leave out."""

    PAIRED = re.compile(
        "a|article|button|div|form|main|nav|[ou]l|script|section|select|span|style|table|title"
    )

    def __init__(self) -> None:
        super().__init__()
        self.seen = False
        self.unclosed: dict[str, list[int]] = {}

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.seen = True
        if self.PAIRED.fullmatch(tag):
            self.unclosed.setdefault(tag, []).append(self.getpos()[0])

    def handle_endtag(self, tag: str) -> None:
        if self.unclosed.get(tag):
            self.unclosed[tag].pop()


def _check_html(text: str) -> None:
    if "{%" in text or "{{" in text:  # a template's branches need not balance
        return
    tags = _Tags()
    try:
        tags.feed(text)
    except AssertionError as error:  # how html.parser refuses a malformed declaration
        raise ValueError(str(error)) from None
    if not tags.seen:
        raise ValueError("it has no element")
    for tag, lines in tags.unclosed.items():
        if lines:
            raise ValueError(f"the <{tag}> of line {lines[0]} is never closed")


_PARSERS: dict[str, Callable[[str], object]] = {
    "json": _check_json,
    "toml": tomllib.loads,
    "sql": _check_sql,
    "html": _check_html,
    "htm": _check_html,
}


class TextContract:
    """With an interface, the file is that text. Without one, the model writes all of it."""

    doctests: tuple[Doctest, ...] = ()
    imports: frozenset[str] = frozenset()

    def __init__(
        self, path: str, interface: str | None, exports: Sequence[str] = (), existing: bytes | None = None
    ) -> None:
        self._old = None if existing is None else existing.decode(errors="surrogateescape")
        self.path = path
        self._suffix = PurePosixPath(path).suffix.lstrip(".").lower()
        self.language = _LANGUAGES.get(self._suffix, self._suffix) or "text"
        self._interface = interface
        self._exports = tuple(exports)
        self._id = HoleId(path, "<file>")
        self.holes = (Hole(self._id, "file", ", ".join(exports)),) if interface is None else ()

    @property
    def originals(self) -> Fills:
        return {self._id: Fill(self._id, self._old)} if self.holes and self._old else {}

    def encode(self, text: str) -> bytes:
        return text.encode(errors="surrogateescape")

    def harvest(self, code: str, around: Surroundings) -> Harvest:
        if not self.holes:
            return Harvest()
        if code.strip() in ("", "..."):
            return Harvest(problems=(Problem(self._id, f"{self.path} is empty. Write the whole file."),))
        if re.search("[\0\ud800-\udfff]", code):
            return Harvest(problems=(Problem(self._id, "The reply holds characters that are not text."),))
        return Harvest((Fill(self._id, code.strip("\r\n") + "\n"),))

    def render(self, fills: Fills, *, placeholders: bool = True) -> Rendered:
        if self.holes and self._id in fills:
            return self._whole(fills[self._id].code)
        return Rendered(self._interface or self._old or "")

    def validate(self, rendered: Rendered, around: Surroundings) -> tuple[Problem, ...]:
        return self._problems(rendered.text) if rendered.spans else ()

    def adopt(self, text: str) -> tuple[Rendered, tuple[Problem, ...]]:
        return (self._whole(text), self._problems(text)) if self.holes else (Rendered(text), ())

    def names(self, text: str) -> frozenset[str] | None:
        return None

    def stub(self, text: str, detail: Detail, used: Collection[str]) -> str:
        limit, mark = _STUB_CHARACTERS[detail], "\n...\n"
        if len(text) <= limit:
            return text
        start = text[: limit - len(mark)]
        return (start.rpartition("\n")[0] or start) + mark

    def view(self, fills: Fills, asked: Collection[HoleId], detail: Detail) -> str:
        return self._interface or self._old or ""

    def opening(self, hole: HoleId) -> str:
        return ""

    def stand_ins(self, value: str) -> Fills:
        return {}

    def _whole(self, text: str) -> Rendered:
        return Rendered(text, (Span(self._id, 1, text.rstrip("\n").count("\n") + 1),))

    def _problems(self, text: str) -> tuple[Problem, ...]:
        messages = [f"{self.path} must define `{name}`." for name in self._exports if name not in text]
        try:
            _PARSERS.get(self._suffix, str)(text)
        except (ValueError, RecursionError) as error:
            messages.append(f"{self.path} is not valid {self.language.upper()}: {error}")
        return tuple(Problem(self._id, message) for message in messages)


def text_contract(
    path: str,
    interface: str | None,
    exports: Sequence[str] = (),
    *,
    given: bool = False,
    existing: bytes | None = None,
) -> Contract:
    """The contract of any file that is not Python. A `given` file has no holes."""
    return TextContract(path, (interface or "") if given else interface, exports, existing)
