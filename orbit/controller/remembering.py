"""Between a build and its memory: what a round teaches, and what earlier ones taught."""

from collections.abc import Sequence
from dataclasses import dataclass

from orbit.controller.board import PROJECT, Board
from orbit.controller.triage import Reopen
from orbit.escalation.base import Move
from orbit.escalation.policy import first_try, retry
from orbit.memory.log import Failure, FailureLog, signature
from orbit.settings import Settings
from orbit.verify.evidence import Finding


@dataclass(frozen=True)
class Played:
    """A round that has been asked and judged."""

    owner: str
    reopen: Reopen
    level: str
    move: Move
    model: str | None
    tokens: int
    """All that the round spent, prompts and the cloud included."""
    hint: str = ""
    """The advice that was in the prompt, from a rung or the user. A fix is remembered with it."""


class Remembering:
    def __init__(self, board: Board, log: FailureLog, settings: Settings) -> None:
        self._board = board
        self._log = log
        self._settings = settings.memory

    def next_move(self, path: str, model: str, *, first: bool) -> Move:
        """How to ask this model, given the file's rounds so far. `first`: there is no code to build on."""
        allowed = self._settings.moves
        return first_try(allowed=allowed) if first else retry(self._board.rounds[path], allowed=allowed)

    def fix_for(self, owner: str, reopen: Reopen) -> str:
        """What mended an error like the present one before, worded for a prompt; empty if nothing did."""
        return ""

    def round_ended(self, played: Played) -> str:
        """Record what the round mended and the failure that it left. Returns that failure's signature."""
        board, reopen = self._board, played.reopen
        refused = [
            board.rejected[hole].error for hole in board.open_holes(reopen.path) if hole in board.rejected
        ]
        errors = refused or [t.result.error or t.result.message for t in board.failures(played.owner)]
        if not errors:
            return ""
        failure = Failure(
            project=board.plan.spec.name,
            task=reopen.path,
            functions=tuple(hole.name for hole in reopen.holes),
            level=played.level,
            stage="contract" if refused else "tests",
            signature=signature(errors[0]),
            error=errors[0][:2000],
            model=played.model,
        )
        self._log.append(failure)
        return failure.signature

    def holdout_ended(self, findings: Sequence[Finding], model: str | None) -> None:
        for found in findings:
            if found.failed:  # logged without its message, which must never reach a prompt
                kind = signature(found.result.error.partition(":")[0])
                self._log.append(
                    Failure(self._board.plan.spec.name, PROJECT, (), "", "holdout", kind, "", model)
                )
