"""Writes the figures as JSON, a table and a plot."""

import html
import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from orbit.bench.figures import Contrast, Estimate, Figures, Findings, Point, findings
from orbit.bench.results import Results
from orbit.core.errors import UsageError
from orbit.core.settings import Price
from orbit.core.text import count, printable

_HEADINGS = (
    "Harness",
    "Solved",
    "Tokens per solved",
    "Dollars per solved",
    "Requests a task",
    "Seconds a task",
)
_MARKUP = re.compile(r"[\\`*\[\]|~#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+]")


def caption(found: Findings) -> str:
    conditions = found.conditions
    scope = f"{count(found.tasks, 'task')}, {count(found.seeds, 'seed')}, {conditions.budget:,} tokens a task"
    return f"{conditions.model} on {conditions.server}: {scope}"


def on_one_line(text: str) -> str:
    return " ".join(printable(text).split())


def as_markdown(text: str) -> str:
    """Return Markdown that shows this text as it is. Servers and users choose the names in it."""
    return html.escape(_MARKUP.sub(r"\\\g<0>", on_one_line(text)), quote=False)


def lines(found: Findings, text: Callable[[str], str] = on_one_line) -> Iterator[str]:
    if not found.harnesses:
        yield "No task has been run by every harness yet."
        return
    yield from (f"{text(caption(found))}. In brackets, 95% intervals.", "")
    yield from _table([_HEADINGS, *([*map(text, _row(each))] for each in found.harnesses)])
    yield ""
    yield from (f"- {text(note)}" for note in (*map(_contrast, found.contrasts), *_notes(found)))


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in (rows[0], ["-" * width for width in widths], *rows[1:]):
        yield f"| {' | '.join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))} |"


def _row(each: Figures) -> tuple[str, ...]:
    return (
        each.harness,
        f"{each.solved} of {each.runs}, {_shown(each.share_solved, '{:.0%}'.format)}",
        _shown(each.tokens_per_solved, "{:,.0f}".format, f"none solved in {each.tokens:,}"),
        _shown(each.usd_per_solved, _dollars, "unknown" if each.solved else "none solved"),
        _shown(each.requests_per_task, "{:.1f}".format),
        _shown(each.seconds_per_task, "{:.0f}".format),
    )


def _shown(estimate: Estimate | None, form: Callable[[float], str], otherwise: str = "") -> str:
    if estimate is None:
        return otherwise
    if estimate.low is None:
        return form(estimate.value)
    high = "or more" if estimate.high is None else f"to {form(estimate.high)}"
    return f"{form(estimate.value)} ({form(estimate.low)} {high})"


def _dollars(usd: float) -> str:
    places = next((places for places in range(2, 9) if usd >= 10 ** (1 - places)), 2)
    return f"${usd:,.{places}f}"


def _contrast(each: Contrast) -> str:
    points = _shown(each.more_solved, lambda share: f"{share * 100:+.0f}")
    behind = each.first_behind_at
    parts = [
        f"{each.harness} against {each.reference}: {points} points solved",
        "behind at no budget" if behind is None else f"first behind at {behind:,} tokens a task",
    ]
    if each.share_of_tokens_to_match is not None:
        parts.append(f"reaches its final count with {each.share_of_tokens_to_match:.0%} of its tokens")
    return "; ".join(parts) + "."


def _notes(found: Findings) -> Iterator[str]:
    for each in found.harnesses:
        if each.failed_holdout:
            yield f"{each.harness} failed only the holdout tests in {count(each.failed_holdout, 'run')}."
        if each.timed_out:
            yield f"{each.harness} ran out of time in {count(each.timed_out, 'run')}."
        if each.cached_tokens and each.solved:
            computed = (each.tokens - each.cached_tokens) / each.solved
            yield f"Without cached tokens, {each.harness} took {computed:,.0f} for each solved task."
        if each.cloud_tokens:
            yield f"{each.harness}'s tokens include {each.cloud_tokens:,} in the cloud, by its own ledger."
    if estimated := [each.harness for each in found.harnesses if each.estimated]:
        yield f"Some tokens of {', '.join(estimated)} are estimates, as the server gave no count."
    if found.left_out:
        yield f"Left out until every harness has had the task: {count(found.left_out, 'run')}."
    yield "The harnesses retry against the tests, so none of this is a pass@1 figure."


_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
"""Okabe and Ito's, which colour-blind readers can tell apart."""
_DASHES = ("none", "7 4", "2 3")
_WIDTH, _TOP, _HEIGHT, _PANEL = 960, 72, 290, 380
_LEGEND_TOP, _LEGEND_COLUMNS = _TOP + _HEIGHT + 72, 3


@dataclass(frozen=True)
class _Panel:
    left: int
    label: str
    x: Callable[[Point], int]


_PANELS = (
    _Panel(72, "Budget for one task, in tokens", lambda point: point.budget),
    _Panel(548, "Tokens spent on all tasks under that budget", lambda point: point.tokens),
)


def svg(found: Findings) -> str:
    height = _LEGEND_TOP + 22 * math.ceil(len(found.harnesses) / _LEGEND_COLUMNS)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" width="{_WIDTH}" '
        f'height="{height}" role="img" font-family="system-ui, sans-serif" font-size="13" fill="#222">',
        "<title>Tasks solved against tokens spent</title>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        _text(24, 28, "Tasks solved against tokens spent", 'font-size="17" font-weight="600"'),
        _text(24, 48, caption(found), 'fill="#555"'),
        *(part for panel in _PANELS for part in _panel(panel, found)),
        *(part for number, each in enumerate(found.harnesses) for part in _legend(number, each)),
        "</svg>\n",
    ]
    return "\n".join(parts)


def _panel(panel: _Panel, found: Findings) -> Iterator[str]:
    across = _ticks(max(panel.x(each.curve[-1]) for each in found.harnesses))
    up = _ticks(max(each.solved for each in found.harnesses))
    left, bottom = panel.left, _TOP + _HEIGHT

    def x(value: float) -> float:
        return round(left + _PANEL * value / across[-1], 1)

    def y(value: float) -> float:
        return round(bottom - _HEIGHT * value / up[-1], 1)

    for tick in up:
        yield f'<path d="M{left} {y(tick)}h{_PANEL}" stroke="{"#e4e4e4" if tick else "#777"}"/>'
        yield _text(left - 8, y(tick) + 4, str(tick), 'text-anchor="end"')
    for tick in across:
        yield f'<path d="M{x(tick)} {bottom}v5" stroke="#777"/>'
        yield _text(x(tick), bottom + 20, _short(tick), 'text-anchor="middle"')
    yield _text(left + _PANEL / 2, bottom + 42, panel.label, 'text-anchor="middle"')
    solved = "Tasks solved" if found.seeds == 1 else f"Tasks solved, summed over {found.seeds} seeds"
    yield _text(-_TOP - _HEIGHT / 2, left - 42, solved, 'text-anchor="middle" transform="rotate(-90)"')
    for number, each in reversed(list(enumerate(found.harnesses))):
        steps = "".join(f"H{x(panel.x(point))}V{y(point.solved)}" for point in each.curve)
        last = each.curve[-1]
        yield f'<path d="M{left} {bottom}{steps}" {_stroke(number)}/>'
        yield f'<circle cx="{x(panel.x(last))}" cy="{y(last.solved)}" r="4" fill="{_colour(number)}"/>'


def _legend(number: int, each: Figures) -> Iterator[str]:
    row, column = divmod(number, _LEGEND_COLUMNS)
    x, y = _PANELS[0].left + 295 * column, _LEGEND_TOP + 22 * row
    yield f'<path d="M{x} {y - 4}h30" {_stroke(number)}/>'
    yield _text(x + 38, y, f"{each.harness}: {each.solved} of {each.runs}")


def _ticks(most: int) -> range:
    """Up to six round steps from 0, which reach `most`."""
    steps = (digit * 10**power for power in range(20) for digit in (1, 2, 5))
    step = next(step for step in steps if most <= 6 * step)
    return range(0, max(most, 1) + step, step)


def _short(number: int) -> str:
    if number >= 10**6:
        return f"{number / 10**6:g}M"
    return f"{number / 1000:g}k" if number >= 1000 else str(number)


def _colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def _stroke(number: int) -> str:
    dashes = _DASHES[number % len(_DASHES)]
    return f'fill="none" stroke="{_colour(number)}" stroke-width="2.2" stroke-dasharray="{dashes}"'


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" {style}>{html.escape(printable(text))}</text>'


SUMMARY, TABLE, PLOT = "summary.json", "table.md", "plot.svg"


def write_report(folder: Path, harnesses: Sequence[str], price: Price | None) -> Findings:
    """Of these harnesses, or of all that have runs if none is named."""
    stored = Results(folder)
    names = harnesses or list(dict.fromkeys(run.harness for run in stored.runs))
    if stored.conditions is None or not names:
        raise UsageError(f"{folder} holds no results. Name the --out folder of an earlier `orbit bench`.")
    found = findings(stored.conditions, stored.runs, names, price)
    (folder / SUMMARY).write_text(json.dumps(as_json(found), indent=1) + "\n", encoding="utf-8")
    (folder / TABLE).write_text("\n".join(lines(found, as_markdown)) + "\n", encoding="utf-8")
    if found.harnesses:
        (folder / PLOT).write_text(svg(found), encoding="utf-8")
    else:
        (folder / PLOT).unlink(missing_ok=True)
    return found


def as_json(found: Findings) -> dict[str, object]:
    conditions = found.conditions
    return {
        "version": conditions.version,
        **asdict(found),
        "conditions": conditions.model_dump(exclude={"version"}),
    }
