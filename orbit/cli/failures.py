"""`orbit failures`: what failed, what fixed it, and what has been learnt."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from orbit.cli.options import Json
from orbit.cli.terminal import Terminal, json_errors, print_json, say, table, tell
from orbit.core.errors import UsageError
from orbit.core.text import count, some
from orbit.store.links import FIX_LOG

if TYPE_CHECKING:
    from orbit.memory.history import Learnt, NumberedRecord, SignatureGroup

_SHOWN = 20


def failures(
    line: Annotated[
        int | None,
        typer.Argument(metavar="LINE", min=1, max=2**62, help="Show the record on this line, with its fix."),
    ] = None,
    failure_db: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The log: failure_db/failure_db.jsonl, or else that of fix."),
    ] = None,
    project: Annotated[str | None, typer.Option(metavar="NAME", help="Only builds of this spec.")] = None,
    task: Annotated[str | None, typer.Option(metavar="PATH", help="Only this file; * is a wildcard.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Only this model.")] = None,
    level: Annotated[
        str | None, typer.Option("--level", metavar="LEVEL", help="Only this level, such as L1.0.")
    ] = None,
    stage: Annotated[
        Literal["contract", "tests", "holdout"] | None, typer.Option(help="Only what this stage found.")
    ] = None,
    outcome: Annotated[
        Literal["failed", "fixed", "passed"] | None, typer.Option(help="By default, failed and fixed.")
    ] = None,
    search: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Only records with this in their error, test, fix or hint."),
    ] = None,
    group: Annotated[bool, typer.Option("--group", help="Count by signature, the commonest first.")] = False,
    moves: Annotated[bool, typer.Option("--moves", help="Show which moves pay for each model.")] = False,
    limit: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=0, max=2**62, help=f"Rows to show: {_SHOWN}, or with --json or 0, all."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """List past failures and their fixes, or show one."""
    from orbit.memory import history
    from orbit.memory.log import DEFAULT_PATH, FailureLog

    with json_errors(as_json), Terminal() as terminal:
        if (line is not None) + group + moves > 1:
            raise UsageError("Give only one of LINE, --group and --moves.")
        default = next(filter(Path.exists, (DEFAULT_PATH, Path(FIX_LOG))), DEFAULT_PATH)
        log = FailureLog(failure_db or default, terminal)
        wanted = history.RecordFilter(project, task, model, level, stage, outcome, search)
        most = (_SHOWN if limit is None and not as_json else limit) or None
        if line is not None:
            if (found := history.at(log, line)) is None:
                raise UsageError(f"{log.path} has no record on line {line}. `orbit failures` lists them.")
            view = _one(found, history.fix_of(log, found))
        elif moves:
            view = _moves(history.learnt(log, model))
        elif group:
            view = _groups(history.groups(log, wanted), most)
        else:
            view = _records(history.latest(log, wanted, most), history.how_many(log, wanted))
    if as_json:
        print_json(view.data)
    elif view.lines:
        say("\n".join(view.lines))
    elif log.path.exists():
        tell(f"No record in {log.path} fits.")
    else:
        tell(f"Nothing is recorded: there is no {log.path}. Name another log with --failure-db.")


@dataclass(frozen=True)
class Listing:
    data: dict[str, object]
    lines: list[str]


def _records(shown: "Sequence[NumberedRecord]", total: int) -> Listing:
    def row(line: "NumberedRecord") -> tuple[str, ...]:
        record = line.record
        place = f"{record.task} {some(record.functions, 2)}".strip() or "(holdout tests)"
        return str(line.number), record.project, place, record.level, record.outcome, record.signature[:100]

    heading = ("line", "project", "task", "level", "outcome", "signature")
    data = {"total": total, "records": list(map(_data, shown))}
    return Listing(data, _table(heading, list(map(row, shown)), total))


def _groups(found: "Sequence[SignatureGroup]", limit: int | None) -> Listing:
    shown = found[:limit]
    rows = [(f"{g.failed:,}", f"{g.fixed:,}", f"{g.tasks:,}", str(g.last_line), g.signature) for g in shown]
    data = {"total": len(found), "groups": list(map(asdict, shown))}
    return Listing(data, _table(("failed", "fixed", "files", "line", "signature"), rows, len(found)))


def _one(line: "NumberedRecord", fix: "NumberedRecord | None") -> Listing:
    return Listing({"record": _data(line), "fixed_by": fix and _data(fix)}, list(_details(line, fix)))


def _moves(learnt: "Sequence[Learnt]") -> Listing:
    from orbit.memory.policy import WAYS

    rows, data = [], []
    for each in learnt:
        known = each.experience
        better = [known.better_ask, known.better_retry]
        tallies = {way: known[way] for way in WAYS if known[way].rounds}
        data.append(
            {
                "model": each.model,
                "occasion": each.occasion,
                "moves": {way: asdict(tally) for way, tally in tallies.items()},
                "better_ask": known.better_ask,
                "better_retry": known.better_retry,
            }
        )
        for way, tally in tallies.items():
            price = f"{tally.tokens / tally.solved:,.0f}" if tally.solved else "-"
            is_fresh = "fresh" in better and way != "feedback" and known.better_ask is None
            note = "preferred" if way in better or is_fresh else ""
            rows.append((each.model, each.occasion, way, f"{tally.solved} of {tally.asked}", price, note))
    heading = ("model", "occasion", "move", "solved", "tokens each", "")
    return Listing({"learnt": data}, _table(heading, rows, len(rows)))


def _data(line: "NumberedRecord") -> dict[str, object]:
    return {"line": line.number, **line.record.model_dump(mode="json")}


def _table(heading: Sequence[str], rows: Sequence[Sequence[str]], total: int) -> list[str]:
    flat = [[" ".join(cell.split()) for cell in row] for row in rows]
    rest = [f"\n{len(rows):,} of {total:,} are shown; --limit 0 shows all."] if total > len(rows) else []
    return [*table([heading, *flat]), *rest] if rows else []


def _details(line: "NumberedRecord", fixed: "NumberedRecord | None") -> Iterator[str]:
    record = line.record
    facts = {
        "Time": record.time,
        "Project": record.project,
        "Task": record.task,
        "Functions": ", ".join(record.functions),
        "Outcome": record.outcome,
        "Stage": record.stage,
        "Level": record.level + (f" ({record.round.move})" if record.round else ""),
        "Model": record.model,
        "Tokens": f"{record.tokens:,}" if record.tokens else "",
        "Signature": record.signature,
        "Error": record.error,
    }
    yield from table([(f"{name}:", value) for name, value in facts.items() if value])
    if fixed and (fix := fixed.record.fix):
        effort = f"{count(fix.rounds, 'round')} and {count(fix.tokens, 'token')}"
        yield f"\nFixed at {fixed.record.level} after {effort} (line {fixed.number}):"
        if fix.hint:
            yield indent(f"Hint: {fix.hint}", "  ")
        yield indent(fix.diff, "  ")
    elif record.outcome == "failed":
        yield "\nNo fix is recorded."
