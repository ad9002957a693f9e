"""One draft from a reply's several blocks."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from orbit.executor.mends.base import Draft, Target
from orbit.executor.mends.renames import move_methods_into_class
from orbit.executor.mends.source import definitions, global_names, is_stub, line_range, tree_of
from orbit.executor.reading.blocks import Block, is_same_file
from orbit.executor.reading.salvage import Loss, Salvage
from orbit.languages.base import Hole
from orbit.languages.python.source import Definition, Function
from orbit.languages.testfiles import is_for_tests

PYTHON = ("", "python", "python3", "py", "py3")
_OPTION = re.compile(
    r"\b(?:alternative|if you(?:'d| would)? (?:want|prefer|need|like)|could also|can also)", re.I
)
"""Introduces a variant. Any other later version is taken for a correction."""
_QUOTED = re.compile(r"\b(?:original|buggy|wrong|incorrect|previous|old)\b[^.\n]*:\W*$", re.I)
_CORRECTED = re.compile(r"\b(?:fix(?:ed|es)?|correct(?:ed)?|improved|updated|revised|instead)\b", re.I)
_MAX_BORROWINGS = 5


@dataclass(frozen=True, eq=False)
class Piece:
    """A block, and what parses of it."""

    block: Block
    salvage: Salvage

    @cached_property
    def tree(self) -> ast.Module:
        return tree_of(self.salvage.code)

    @cached_property
    def defined(self) -> dict[str, bool]:
        """By bare name, as a method may lack its class: whether the definition is more than a stub."""
        found = dict.fromkeys(global_names(self.salvage.code)[0] - _imported(self.tree), True)
        written: dict[str, bool] = {}
        for _, node in definitions(self.tree):
            written[node.name] = written.get(node.name, False) or _is_written(node)
        return found | written

    @property
    def losses(self) -> list[Loss]:
        return self.salvage.losses if self.block.language in PYTHON else []

    @cached_property
    def has_tests(self) -> bool:
        return any(node.name.startswith("test_") for _, node in definitions(self.tree))


def _imported(tree: ast.Module) -> set[str]:
    return {node.asname or node.name for node in ast.walk(tree) if isinstance(node, ast.alias)}


def _is_written(node: Definition) -> bool:
    if isinstance(node, Function):
        return not is_stub(node)
    methods = [member for _, member in definitions(node) if isinstance(member, Function)]
    if methods:
        return not all(map(is_stub, methods))
    return not any(isinstance(s, ast.Expr) and getattr(s.value, "value", None) is ... for s in node.body)


def names_another_file(block: Block, path: str) -> bool:
    return bool(block.files) and not any(is_same_file(name, path) for name in block.files)


def belongs_elsewhere(block: Block, target: Target) -> bool:
    """Titled as a test file or as another file of the project. A name that the model made up is neither."""
    if not (block.is_titled and names_another_file(block, target.document.path)):
        return False
    name = block.files[-1]
    others = (module.replace(".", "/") + ".py" for module in target.around.modules)
    return is_for_tests(name) or any(is_same_file(name, other) for other in others)


def choose(pieces: Sequence[Piece], target: Target) -> list[Piece]:
    """For each hole, the likeliest blocks that define it. Of several, the contract prefers the last."""
    doubts = {piece: _doubt(piece, target) for piece in pieces}
    chosen: set[Piece] = set()
    for hole in target.document.holes:
        ranks = {p: (lack, doubts[p]) for p in pieces if (lack := _lack(p, hole, target)) is not None}
        best = min(ranks.values(), default=None)
        chosen.update(piece for piece, rank in ranks.items() if rank == best)
    asked = {hole.id.name.rpartition(".")[2] for hole in target.asked}
    if not any(piece.defined.get(name) for piece in chosen for name in asked):
        # The function may be there under another name.
        spare = [piece for piece in pieces if any(_is_written(node) for _, node in definitions(piece.tree))]
        chosen.update(sorted(spare, key=doubts.__getitem__, reverse=True)[-1:])
    return sorted((piece for piece in pieces if piece in chosen), key=doubts.__getitem__, reverse=True)


def _doubt(piece: Piece, target: Target) -> tuple[bool, ...]:
    path = target.document.path
    return (
        piece.has_tests and not PurePosixPath(path).name.startswith("test"),
        names_another_file(piece.block, path) and (piece.block.is_titled or piece.has_tests),
        piece.block.language not in PYTHON,
        not piece.block.fenced,
        bool(_QUOTED.search(piece.block.heading)) and not _CORRECTED.search(piece.block.heading),
        bool(_OPTION.search(piece.block.heading)),
    )


def _lack(piece: Piece, hole: Hole, target: Target) -> int | None:
    """How far a block is from filling a hole: 0 if it seems to, None if it has nothing for it."""
    if hole.kind != "module":
        written = piece.defined.get(hole.id.name.rpartition(".")[2])
        if written is None and target.document.change and hole.id not in target.document.originals:
            return 2 if hole.id.name in _imported(piece.tree) else None  # a file may pass a name on
        return None if written is None else int(not written)
    if any(map(piece.defined.get, target.exports)):
        return 0
    if any(_is_written(node) for _, node in definitions(piece.tree)):
        return 1
    if any(isinstance(n, ast.ImportFrom) and target.is_own_module(n.module or "") for n in piece.tree.body):
        return None
    return 2 if piece.defined or _imported(piece.tree) or ast.get_docstring(piece.tree) else None


def combine(chosen: Sequence[Piece], pieces: Sequence[Piece], target: Target) -> Draft:
    """The chosen blocks, after whatever imports, helpers and constants they need from the others."""
    drafts = [Draft(piece.salvage.code, tuple(piece.salvage.notes)) for piece in chosen]
    if len(drafts) > 1:
        # A method on its own may correct one that an earlier block has inside the class.
        drafts = [move_methods_into_class(draft, target) for draft in drafts]
        drafts.append(Draft("", (f"combined {len(drafts)} blocks of code",)))
    code = "".join(draft.code for draft in drafts)
    # The last offer of a name wins, and a block above the code beats one below, which tends to be a demo.
    first = min(map(pieces.index, chosen), default=0)
    nearest_last = [*reversed(pieces[first:]), *pieces[:first]]
    others = [piece for piece in nearest_last if chosen and piece not in chosen and not piece.has_tests]
    return Draft(
        _with_borrowed(code, others, target),
        tuple(note for draft in drafts for note in draft.notes),
        frozenset(loss.name.rpartition(".")[2] for piece in pieces for loss in piece.losses),
    )


def _with_borrowed(code: str, others: Sequence[Piece], target: Target) -> str:
    spare = [
        "\n".join(lines[line_range(node)]) + "\n"
        for piece in others
        for lines in [piece.salvage.code.split("\n")]
        for node in piece.tree.body
        if isinstance(node, ast.Import | ast.ImportFrom | ast.Assign | ast.AnnAssign)
        or (isinstance(node, Definition) and _is_written(node))
    ]
    offers = {name: statement for statement in spare for name in global_names(statement)[0]}
    for _ in range(_MAX_BORROWINGS if offers else 0):
        if not (needed := sorted(global_names(code)[1] & offers.keys() - target.bound)):
            break
        code = "".join(dict.fromkeys(offers[name] for name in needed)) + code
    return code
