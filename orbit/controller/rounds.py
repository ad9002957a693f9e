"""One round for one file: take the ladder's next step, ask, and note what came of it."""

from collections.abc import Awaitable, Callable

from orbit.contract.base import HoleId
from orbit.controller.asking import Answers, Asker, Asking
from orbit.controller.remembering import Played, Remembering
from orbit.controller.site import Site
from orbit.controller.triage import Reopen
from orbit.escalation.base import Round
from orbit.escalation.ladder import next_level, rounds_allowed
from orbit.executor.prompts import Feedback, Guidance
from orbit.ledger.base import total

Judge = Callable[[Answers], Awaitable[None]]
"""Tests a round's answers, and keeps on the board those that help."""


class Rounds:
    def __init__(self, site: Site, remembering: Remembering) -> None:
        self._site = site
        self._board = site.board
        self._remembering = remembering
        self._asker = Asker(site)

    def read_leftovers(self) -> None:
        self._asker.read_leftovers()

    def has_rounds(self, path: str) -> bool:
        return len(self._board.rounds[path]) < rounds_allowed(self._site.options.max_attempts)

    async def play(self, owner: str, reopen: Reopen, judge: Judge) -> None:
        """Raises `WindowTooSmall`."""
        gateway, history = self._site.gateway, self._board.rounds[reopen.path]
        model = await gateway.model()
        level = next_level(history, written=bool(reopen.failures))
        move = self._remembering.next_move(reopen.path, model.name, first=level == "L0")
        begun, before = Round(level, move, "unknown", unchanged=False), len(gateway.entries)
        history.append(begun)  # at once, since under --jobs another gate may reopen this file meanwhile
        options, task = self._site.options, self._board.plan.tasks[reopen.path]
        is_told = task.existing is not None or task.is_test or reopen.path == options.retry
        feedback = await self._feedback(reopen) if move.feedback or is_told else {}
        guidance = Guidance(users_words=options.hint if reopen.path == options.retry else "")
        try:
            answers = await self._asker.ask(reopen.holes, Asking(level, move, feedback, guidance))
        except BaseException:
            history.remove(begun)
            raise
        await judge(answers)
        usage = total(entry for entry in gateway.entries[before:] if entry.task == reopen.path).usage
        failure = self._remembering.round_ended(Played(owner, reopen, level, move, model.name, usage.tokens))
        history[history.index(begun)] = Round(level, move, failure, unchanged=not answers.novel)

    async def _feedback(self, reopen: Reopen) -> dict[HoleId, Feedback]:
        board, version = self._board, self._board.sources.versions[reopen.path]
        feedback = {}
        for hole in reopen.holes:
            item = board.rejected.get(hole)
            if hole in reopen.failures and not (item and item.code):
                item = Feedback.on(version.fills[hole], reopen.failures[hole].result.message)
            if item is not None:
                code = f"{version.rendered.text}\n{item.code}"
                facts = await self._site.workers.library_facts(board.sources.project({}), item.error, code)
                feedback[hole] = Feedback(item.code, f"{item.error}\n{facts}".strip())
        return feedback
