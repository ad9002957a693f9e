"""Reads the Test Anything Protocol, with the subtests and YAML blocks of `node --test`."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from orbit.verify.commands.reading import Case, Outcome, Reading

_START = re.compile(r"^(TAP version \d+|1\.\.\d+\s*(#.*)?)$", re.MULTILINE)
_PLAN = re.compile(r"^1\.\.(\d+)\s*(?:#.*)?$", re.MULTILINE)
_POINT = re.compile(r"( *)(not ok|ok)(?: +(\d+)\b)?(?: +(?:- +)?(.*))?")
_DIRECTIVE = re.compile(r"(?<!\\)#\s*(skip|todo)\S*(.*)", re.IGNORECASE)
_BOOKKEEPING = re.compile(r"# (Subtest:|(tests|suites|pass|fail|cancelled|skipped|todo|duration_ms) [\d.]+$)")
_NOISE = {"duration_ms", "type", "location", "failureType", "code", "operator", "exitCode", "signal"}


@dataclass
class _Point:
    depth: int
    name: str
    outcome: Outcome
    block: list[str] = field(default_factory=list)
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    """The comments on either side of it."""


def read(text: str) -> Reading | None:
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
