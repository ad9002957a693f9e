"""The reply for a Python file: each way to read it is tried until one fills what was asked."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from orbit.executor.mends import mend
from orbit.executor.mends.base import Draft, Target
from orbit.executor.mends.source import (
    definitions,
    depth_after,
    expand_tabs,
    global_names,
    indent_of,
    is_code,
    lines_of,
    mask,
    opens_block,
    parses,
    shift,
    tree_of,
)
from orbit.executor.reading.blocks import Block, first_line, is_prose, split_blocks, turns, without_thinking
from orbit.executor.reading.calls import wrapped_strings
from orbit.executor.reading.choosing import PYTHON, Piece, belongs_elsewhere, choose, combine
from orbit.executor.reading.salvage import CUT_OFF, Loss, salvage
from orbit.languages.base import Harvest, HoleId, Problem
from orbit.languages.python.names import mentions, positional
from orbit.languages.python.source import Definition, Function, without_body

_EMPTY_BLOCK = re.compile(r"\s*```\w*\n(?:\s*#.*\n)?\s*```\s*")
"""Right for a package's `__init__.py`."""
_ONLY_THINKING = "The reply holds only thinking. Answer with the code, in one ```python block."
_STARTS_FILE = re.compile(r"\s*(?:@|(?:async def|def|class|import|from) )")


def read_python(text: str, prefill: str, cut: bool, target: Target) -> Harvest:
    if _EMPTY_BLOCK.fullmatch(prefill + text) and (blank := target.document.harvest("", target.around)).fills:
        return blank
    answer = without_thinking(text)
    if not answer.strip():
        return Harvest.refusal(_ONLY_THINKING)
    asked = {hole.id for hole in target.asked}
    best, most = _explained(Harvest(), [], target), -1
    seen: list[list[Block]] = []
    for blocks in _readings(answer, prefill, cut):
        if blocks in seen or not blocks:
            continue
        seen.append(blocks)
        harvest = _harvest(blocks, prefill, target)
        filled = sum(fill.hole in asked for fill in harvest.fills)
        if filled > most:
            best, most = harvest, filled
        if filled == len(asked):
            break
    return best


def _readings(answer: str, prefill: str, cut: bool) -> Iterator[list[Block]]:
    for turn in turns(answer, cut):
        text, line = turn.text, first_line(turn.text)
        inside = bool(prefill) and not is_prose(line) and not line.lstrip().startswith("```")
        blocks = split_blocks(text, mask(text), inside=inside, cut=turn.cut)
        yield blocks
        if "def " not in mask(text):
            for source in (text, *(block.text for block in blocks[:8])):
                yield [block for string in wrapped_strings(source) for block in _unfenced(string)]
        if any(len(quotes) % 2 for quotes in (re.findall('"""', text), re.findall("'''", text))):
            # A stray triple quote hides the fences after it.
            yield split_blocks(text, text, inside=inside, cut=turn.cut)


def _unfenced(string: Block) -> list[Block]:
    blocks = split_blocks(string.text, mask(string.text), inside=False, cut=False)
    return [Block(block.text, True, block.language, string.heading) for block in blocks]


def _harvest(blocks: Sequence[Block], prefill: str, target: Target) -> Harvest:
    blocks = [block for block in blocks if not belongs_elsewhere(block, target)]
    pieces = _pieces(blocks, prefill, target)
    chosen = choose(pieces, target)
    losses = [loss for piece in pieces for loss in piece.losses]
    draft = mend(combine(chosen, pieces, target), target)
    harvest = target.document.harvest(draft.code, target.around) if draft.code.strip() else Harvest()
    harvest = replace(harvest, mends=tuple(dict.fromkeys((*draft.notes, *harvest.mends))))
    harvest = _without_partial_module(harvest, chosen, target)
    return _explained(_without_orphans(harvest, draft, losses, target), losses, target)


def _pieces(blocks: Sequence[Block], prefill: str, target: Target) -> list[Piece]:
    owners = {name.rsplit(".", n)[0] for name in target.functions for n in range(1, name.count(".") + 1)}
    pieces = [Piece(block, salvage(block, owners)) for block in blocks]
    functions = [
        hole.id
        for hole in target.asked
        if hole.kind == "function" and hole.id.name not in target.around.deleted
    ]
    opened = prefill.partition("\n")[2]
    prefilled = [hole for hole in functions if opened and target.document.opening(hole).startswith(opened)]
    if not (prefilled or len(functions) == 1):
        return pieces
    hole = (prefilled or functions)[0]
    name = hole.name.rpartition(".")[2]
    defined = any(piece.defined.get(name) for piece in pieces)
    broken = any(loss.name.rpartition(".")[2] == name for piece in pieces for loss in piece.salvage.losses)
    for index, block in sorted(enumerate(blocks), key=lambda item: not item[1].fenced)[:8]:
        continues = bool(prefilled) and index == 0
        if block.language not in PYTHON or ((defined or broken) and not continues):
            continue
        if whole := with_opening(block, hole, target, prefilled=opened * continues):
            pieces[index] = Piece(whole, salvage(whole, owners))
            if not continues:
                pieces[index].salvage.notes.append(f"took the code as the body of `{hole.name}`")
            break
    return pieces


def _without_partial_module(harvest: Harvest, chosen: Sequence[Piece], target: Target) -> Harvest:
    """A module-level hole does not say what it should hold, so half of it would pass for the whole."""
    modules = {hole.id for hole in target.document.holes if hole.kind == "module"}
    losses = [loss for piece in chosen for loss in piece.salvage.losses if loss.name not in target.functions]
    if not modules or not (losses or any(piece.block.cut for piece in chosen)):
        return harvest
    message = _complaint(losses[0] if losses else Loss("<module>", CUT_OFF))
    fills = tuple(fill for fill in harvest.fills if fill.hole not in modules)
    problems = [problem for problem in harvest.problems if problem.hole not in modules]
    problems += [Problem(hole if fills else None, message) for hole in sorted(modules)]
    return replace(harvest, fills=fills, problems=tuple(problems))


def _without_orphans(harvest: Harvest, draft: Draft, losses: Sequence[Loss], target: Target) -> Harvest:
    """A function whose helper was lost is refused for the helper's fault, not for a missing name."""
    if not losses:
        return harvest
    present = {*target.bound, *target.declared, *global_names(draft.code)[0], *dict(definitions(draft.tree))}
    unbound = global_names(draft.code)[1]
    gone = [
        loss for loss in losses if loss.name not in present and ("." in loss.name or loss.name in unbound)
    ]
    orphans = {
        fill.hole: Problem(fill.hole, f"`{fill.hole.name}` needs a helper. {_complaint(loss)}")
        for fill in (harvest.fills if gone else ())
        for used in [mentions(tree_of("\n".join([fill.code, *(item.code for item in fill.support)])))]
        for loss in gone
        if loss.name.rpartition(".")[2] in used
    }
    fills = tuple(fill for fill in harvest.fills if fill.hole not in orphans)
    return replace(harvest, fills=fills, problems=(*harvest.problems, *orphans.values()))


def _explained(harvest: Harvest, losses: Sequence[Loss], target: Target) -> Harvest:
    """Say why what was asked for is not there."""
    filled = {fill.hole for fill in harvest.fills}
    unfilled = [
        hole.id
        for hole in target.asked
        if hole.id not in filled and hole.id.name not in target.around.deleted
    ]
    usable = len(unfilled) < len(target.asked)
    broken = {hole: loss for hole in unfilled for loss in losses if _is_of(loss, hole)}
    problems = [problem for problem in harvest.problems if problem.hole not in broken]
    problems += [Problem(hole if usable else None, _complaint(loss)) for hole, loss in broken.items()]
    if not usable and not problems:
        names = ", ".join(f"`{hole.name}`" for hole in unfilled if not hole.name.startswith("<"))
        message = f"The reply has no code for {names or 'the file'}. Write it in one ```python block."
        problems.append(Problem(None, _complaint(losses[-1]) + " " + message if losses else message))
    return replace(harvest, problems=tuple(dict.fromkeys(problems)))


def _is_of(loss: Loss, hole: HoleId) -> bool:
    return loss.name in (hole.name, hole.name.rpartition(".")[2])


def _complaint(loss: Loss) -> str:
    subject = "The file" if loss.name == "<module>" else f"`{loss.name[:80]}`"
    advice = "Write it again in full, and keep it short." if loss.reason == CUT_OFF else "Write it again."
    return f"{subject} cannot be used: {loss.reason}. {advice}"


def with_opening(block: Block, hole: HoleId, target: Target, *, prefilled: str) -> Block | None:
    """The block under the hole's own `def`, if it is a body. `prefilled` is the code that it continues."""
    opening, function = expand_tabs(prefilled or _opening(hole, target)), target.functions.get(hole.name)
    lines = list(lines_of(expand_tabs(block.text)))
    code = [index for index, (_, masked) in enumerate(lines) if is_code(masked) and not is_prose(masked)]
    if not code or not opening or function is None:
        return None
    column, start = _body_column(opening), code[0]
    first = lines[start][1]
    if not any(is_code(masked) for _, masked in lines[:start]):
        start = 0
    for margin in _margins(lines[start:], column):
        body, rest = _divide(lines[start:], margin)
        body = shift(body, column - margin)
        if _is_body(body, function, indented=margin > 1):
            return replace(block, text=opening + body + rest, fenced=True)
    if prefilled and indent_of(first) >= column and not _restates(lines, function.name):
        # What follows a prefill is its body even if it is broken, and the error should say so.
        return replace(block, text=opening + expand_tabs(block.text), fenced=True)
    return None


def _opening(hole: HoleId, target: Target) -> str:
    """An edit has no prefill. Its old signature is enough, since a dropped docstring is put back."""
    old = target.document.originals.get(hole)
    if not (old and old.code) or not isinstance(function := tree_of(old.code).body[0], Function):
        return target.document.opening(hole)
    return without_body(function) + "\n"


def _body_column(opening: str) -> int:
    last = [masked for _, masked in lines_of(opening) if is_code(masked)][-1]
    return indent_of(last) + (4 if opens_block(last) else 0)


def _restates(lines: list[tuple[str, str]], name: str) -> bool:
    return any(re.match(rf"\s*(?:async )?def {name}\b", masked) for _, masked in lines)


def _margins(lines: list[tuple[str, str]], column: int) -> list[int]:
    """Where the body's statements may start. Some servers strip the spaces from the first line alone."""
    first, *others = [masked for _, masked in lines if is_code(masked)]
    if indent_of(first) > 1 or not others:
        return [indent_of(first)]
    second = indent_of(others[0]) - (4 if opens_block(first) else 0)
    stripped = second > 1 and not (_STARTS_FILE.match(first) and opens_block(first))
    return list(dict.fromkeys([second, column, 0] if stripped else [0]))


def _divide(lines: list[tuple[str, str]], margin: int) -> tuple[str, str]:
    """The body, and whatever follows it further left."""
    body: list[str] = []
    depth, started = 0, False
    for index, (line, masked) in enumerate(lines):
        if is_code(masked):
            if not started:
                line, started = " " * margin + line.lstrip(" \t"), True
            elif not depth and (indent_of(masked) < margin or (not indent_of(masked) and is_prose(masked))):
                return "".join(body), "".join(line for line, _ in lines[index:])
            depth = depth_after(depth, masked)
        body.append(line)
    return "".join(body), ""


def _is_body(body: str, function: Function, *, indented: bool) -> bool:
    """Tell a body from an example of use, and from a file that is merely indented."""
    code = "async def _():\n" + body
    if not parses(code):
        return False
    wrapper = tree_of(code).body[0]
    assert isinstance(wrapper, Function)
    own = [statement for statement in wrapper.body if not isinstance(statement, Definition)]
    nested = {child for _, node in definitions(wrapper) for child in ast.walk(node)}
    nodes = [child for statement in own for child in ast.walk(statement) if child not in nested]
    restated = any(name.rpartition(".")[2] == function.name for name, _ in definitions(wrapper))
    if any(isinstance(node, ast.Return | ast.Yield | ast.YieldFrom) for node in nodes):
        return indented or not restated
    used = {name for statement in own for name in mentions(statement)}
    assigned = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    acts = any(isinstance(node, ast.Call | ast.Assign | ast.AugAssign | ast.Delete) for node in nodes)
    return (
        acts
        and not restated
        and function.name not in used
        and bool(used & set(positional(function)) - assigned)
    )
