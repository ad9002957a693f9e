"""Reads the reports of test runners: TAP, JUnit XML, jest's JSON, and what Go, cargo and unittest print."""

import json
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal
from xml.etree import ElementTree

from pydantic import BaseModel, ValidationError
from pydantic.alias_generators import to_camel

Outcome = Literal["passed", "failed", "skipped"]

_START = re.compile(r"^(TAP version \d+|1\.\.\d+\s*(#.*)?)$", re.MULTILINE)
_PLAN = re.compile(r"^1\.\.(\d+)\s*(?:#.*)?$", re.MULTILINE)
_POINT = re.compile(r"( *)(not ok|ok)(?: +(\d+)\b)?(?: +(?:- +)?(.*))?")
_DIRECTIVE = re.compile(r"(?<!\\)#\s*(skip|todo)\S*(.*)", re.IGNORECASE)
_BOOKKEEPING = re.compile(r"# (Subtest:|(tests|suites|pass|fail|cancelled|skipped|todo|duration_ms) [\d.]+$)")
_NOISE = {"duration_ms", "type", "location", "failureType", "code", "operator", "exitCode", "signal"}

_OUTCOMES: Mapping[str, Outcome] = {
    **dict.fromkeys(("PASS", "ok", "passed"), "passed"),
    **dict.fromkeys(("FAIL", "FAILED", "failed", "ERROR", "unexpected success"), "failed"),
}
_GO_LINE = re.compile(r"\s*(?:=== (?:RUN|CONT|NAME|PAUSE)|--- (PASS|FAIL|SKIP):) +(\S+)")
_GO_PACKAGE = re.compile(r"(?:ok  |FAIL)\t(\S+)")
_GO_PANIC = re.compile(r"^panic: .*^FAIL\t", re.MULTILINE | re.DOTALL)

# From its first element, which leaves out a DTD and so any entity.
_DOCUMENT = re.compile(
    r"<testsuites\b[^>]*/>|<testsuites\b.*?(?:</testsuites>|\Z)|<testsuite\b.*(?:</testsuite>|\Z)", re.DOTALL
)
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


@dataclass(frozen=True)
class Case:
    name: str
    outcome: Outcome
    detail: str = ""
    seconds: float = 0


@dataclass(frozen=True)
class Reading:
    cases: Sequence[Case]
    cut_short: str = ""
    """How the report shows that the tests did not all run."""


@dataclass
class _Point:
    depth: int
    name: str
    outcome: Outcome
    block: list[str] = field(default_factory=list)
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    """The comments on either side of it."""


def tap(text: str) -> Reading | None:
    if not _START.search(text):
        return None
    points = list(_points(text.split("\n")))
    waiting: defaultdict[int, list[Case]] = defaultdict(list)
    for point in points:  # a parent follows its subtests
        children = [case for depth in sorted(waiting) if depth > point.depth for case in waiting.pop(depth)]
        waiting[point.depth] += [replace(case, name=f"{point.name} > {case.name}") for case in children]
        is_group = bool(children) or any(line.strip() == "type: 'suite'" for line in point.block)
        failed_alone = point.outcome == "failed" and all(case.outcome != "failed" for case in children)
        if failed_alone or not is_group:
            waiting[point.depth].append(Case(point.name, point.outcome, _detail(point)))
    cases = [case for depth in sorted(waiting) for case in waiting[depth]]
    return Reading(cases, _shortfall(text, sum(point.depth == 0 for point in points)))


def _points(lines: Sequence[str]) -> Iterator[_Point]:
    point, comments, end = None, list[str](), ""
    for line in lines:
        if end and point:
            if line == end:
                end = ""
            else:
                point.block.append(line)
        elif point and not point.block and line.strip() == "---" and line.startswith(" "):
            end = line.replace("---", "...")
        elif found := _POINT.fullmatch(line):
            indent, verdict, number, rest = found.groups("")
            directive = _DIRECTIVE.search(rest)
            name = re.sub(r"\\([#\\])", r"\1", re.split(r"(?<!\\) # |^# ", rest)[0]).strip()
            outcome: Outcome = "skipped" if directive else "passed" if verdict == "ok" else "failed"
            point = _Point(len(indent), name or f"test {number}", outcome, before=comments)
            comments = point.after
            yield point
        elif line.lstrip().startswith("#") and not _BOOKKEEPING.match(line.lstrip()):
            comments.append(line.lstrip()[1:].removeprefix(" "))
        elif point and point.outcome == "failed" and line.startswith("  ") and not point.block:
            comments.append(line[2:])  # mocha writes a failure so


def _detail(point: _Point) -> str:
    if point.outcome != "failed":
        return ""
    block = textwrap.dedent("\n".join(point.block))
    fields = {
        key: textwrap.dedent(re.sub(r"^ ?[|>][+-]?\n|^\n|^ ", "", value)).rstrip()
        for key, value in re.findall(r"^(\w+):(.*(?:\n(?: .*)?$)*)", block, re.MULTILINE)
    }
    if "exitCode" in fields:  # node: a whole file failed, and what it printed says why
        return "\n".join(point.before) or f"Its process ended with status {fields['exitCode']}"
    error, kind = (re.sub(r"""^(['"])(.*)\1$""", r"\2", fields.pop(key, "")) for key in ("error", "name"))
    stack = [f"    at {line.removeprefix('at ')}" for line in fields.pop("stack", "").splitlines()]
    rest = [] if error else [f"{key}: {value}" for key, value in fields.items() if key not in _NOISE]
    lines = [": ".join(filter(None, [kind, error])), *rest, *stack] if fields or error else point.after
    return "\n".join(filter(None, lines))


def _shortfall(text: str, reported: int) -> str:
    if bail := re.search(r"^\s*Bail out!.*", text, re.MULTILINE):
        return bail[0].strip()
    plans = [int(count) for count in _PLAN.findall(text)]
    if not plans:
        return f"its report ends after {reported} tests, with no plan"
    return f"it planned {sum(plans)} tests and reported {reported}" if sum(plans) != reported else ""


def go(text: str) -> Reading | None:
    text = re.sub(r'^\{"(?:Time|ImportPath)":.*\}\n', _go_event, text, flags=re.MULTILINE)
    if not re.search(r"^=== RUN ", text, re.MULTILINE):
        return None
    cases: list[Case] = []
    said: defaultdict[str, list[str]] = defaultdict(list)
    outcomes: dict[str, Outcome | None] = {}
    current = ""
    for line in [*text.split("\n"), "FAIL\t."]:
        if found := _GO_LINE.match(line):
            current = found[2]
            outcomes[current] = _OUTCOMES.get(found[1], "skipped") if found[1] else outcomes.get(current)
        elif package := _GO_PACKAGE.match(line):
            cases += _go_cases(package[1].rpartition("/")[2], outcomes, said)
            said, outcomes = defaultdict(list), {}
        elif line not in ("PASS", "FAIL") and not line.startswith("coverage: "):
            said[current].append(line)
    return Reading(cases, "a panic ended a package's tests" if _GO_PANIC.search(text) else "")


def _go_event(found: re.Match[str]) -> str:
    try:
        return str(json.loads(found[0]).get("Output", ""))
    except ValueError:
        return found[0]


def _go_cases(
    package: str, outcomes: Mapping[str, Outcome | None], said: Mapping[str, list[str]]
) -> list[Case]:
    """A test with subtests counts only if it failed where none of them did."""
    groups = {name.rpartition("/")[0] for name in outcomes}
    explained = {name.rpartition("/")[0] for name, outcome in outcomes.items() if outcome in ("failed", None)}
    cases = []
    for name, outcome in outcomes.items():
        detail = textwrap.dedent("\n".join(said.get(name, ()))).strip()
        if name not in groups or (outcome in ("failed", None) and name not in explained):
            detail = detail if outcome else f"The process ended before this test did.\n{detail}"
            cases.append(Case(f"{package} > {name}", outcome or "failed", detail))
    return cases


def cargo(text: str) -> Reading | None:
    planned = [int(count) for count in re.findall(r"^running (\d+) tests?$", text, re.MULTILINE)]
    if not planned:
        return None
    sections = r"^---- ([^\n]+) stdout ----\n(.*?)(?=^---- |^failures:$)"
    details = dict(re.findall(sections, text, re.MULTILINE | re.DOTALL))
    lines = re.findall(r"^test (.+?)(?: - should panic)? \.\.\. (ok|FAILED|ignored)", text, re.MULTILINE)
    cases = [
        Case(
            re.sub(r" \(line \d+\)", "", name), _OUTCOMES.get(word, "skipped"), details.get(name, "").strip()
        )
        for name, word in lines
    ]
    overflows = re.findall(r"^thread '(?!main')(.+)'.* has overflowed its stack", text, re.MULTILINE)
    cases += (Case(name, "failed", "Crash: it has overflowed its stack") for name in overflows)
    summaries = re.findall(r"^test result: \w+\. (\d+) passed; (\d+) failed", text, re.MULTILINE)
    if len(summaries) < len(planned):
        return Reading(cases, f"it began {sum(planned)} tests and ended after {len(cases)}")
    return Reading(cases or [_tally(int(ok), int(bad), text) for ok, bad in summaries if int(ok) + int(bad)])


def _tally(passed: int, failed: int, text: str) -> Case:
    """With `--quiet` there are only counts."""
    return Case("tests", "failed", text.partition("\nfailures:\n")[2]) if failed else Case("tests", "passed")


def _whole_name(found: re.Match[str]) -> str:
    return found[0] if found[1].endswith(f".{found[2]}") else f"{found[1]}.{found[2]})"


def unittest(text: str) -> Reading | None:
    # Before Python 3.11, the name in brackets stops at the class.
    text = re.sub(r"(?m)^((?:FAIL: |ERROR: )?(\w+) \([\w.]+)\)", _whole_name, text)
    start = r"^\w+ \(([\w.]+)\)(?:\n.*)?? \.\.\. "
    parts = re.split(start, text.partition("\n" + "=" * 70)[0], flags=re.MULTILINE)
    if len(parts) == 1:
        return None
    sections = r"^(?:FAIL|ERROR): \w+ \(([\w.]+)\).*?^-{70}\n(.*?)(?=^[=-]{70}$)"
    details = dict(re.findall(sections, text, re.MULTILINE | re.DOTALL))
    cases = []
    for name, said in zip(parts[1::2], parts[2::2], strict=True):
        words = re.findall(
            r"(ok|FAIL|ERROR|unexpected success|skipped|expected failure)(?: '.*')?$", said, re.M
        )
        outcome = _OUTCOMES.get(words[-1], "skipped") if words and name not in details else "failed"
        cases.append(Case(name, outcome, details.get(name, "").strip()))
    ended = re.search(r"^Ran \d+ tests? in ", text, re.MULTILINE)
    return Reading(cases, "" if ended else "it ended before its summary")


class _JestTest(BaseModel, alias_generator=to_camel):
    ancestor_titles: list[str]
    title: str
    status: str
    failure_messages: list[str] | None = None


class _JestFile(BaseModel, alias_generator=to_camel):
    name: str
    status: str
    message: str = ""
    assertion_results: list[_JestTest]


class _JestReport(BaseModel, alias_generator=to_camel):
    test_results: list[_JestFile]


def jest(text: str) -> Reading | None:
    try:
        report = _JestReport.model_validate_json(text)
    except ValidationError:
        return None
    return Reading([case for file in report.test_results for case in _jest_cases(file)])


def _jest_cases(file: _JestFile) -> Iterator[Case]:
    for test in file.assertion_results:
        name = " > ".join(filter(None, [file.name, *test.ancestor_titles, test.title]))
        yield Case(name, _OUTCOMES.get(test.status, "skipped"), "\n".join(test.failure_messages or ()))
    if file.status == "failed" and all(test.status != "failed" for test in file.assertion_results):
        yield Case(file.name, "failed", file.message)  # it could not be loaded, or a hook failed


def junit(text: str) -> Reading | None:
    documents = _DOCUMENT.findall(text)
    if not documents:
        return None
    try:
        root = ElementTree.fromstring(_NOT_XML.sub("", f"<all>{''.join(documents)}</all>"))
    except ElementTree.ParseError as error:
        return Reading([], f"its JUnit report is not whole ({error})")
    return Reading(list(_junit_cases(root, "")))


def _junit_cases(element: ElementTree.Element, suite: str) -> Iterator[Case]:
    for child in element:
        if child.tag != "testcase":
            yield from _junit_cases(child, child.get("name", "") if child.tag == "testsuite" else suite)
            continue
        group, name = child.get("classname", ""), child.get("name", "")
        group = suite if group in ("", "test") else group  # node gives every test that class
        name = f"{group} > {name}" if group and not name.startswith(group) else name
        problem = next((each for each in child if each.tag in ("failure", "error")), None)
        if problem is None:
            yield Case(name, "passed" if child.find("skipped") is None else "skipped")
        else:
            message, body = problem.get("message", ""), (problem.text or "").strip()
            yield Case(name, "failed", body if message[:40] in body else f"{message}\n{body}")
