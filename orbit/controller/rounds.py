"""One round for one file: take the ladder's next step, ask, and note what came of it."""

import asyncio
import difflib
import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import networkx as nx

from orbit.controller.answers import Answers
from orbit.controller.asking import Asker, Asking
from orbit.controller.build import Build
from orbit.controller.decide import Reopen
from orbit.controller.memory import Memory, PlayedRound
from orbit.controller.state import Failure, Proposal
from orbit.core.events import RoundBegan, RoundEnded, Step
from orbit.core.records import Move, Round, total
from orbit.core.testid import TestId
from orbit.core.text import digest
from orbit.escalation.case import WITH_THE_ERROR, Approach, Case, Resources
from orbit.escalation.ladder import Ladder
from orbit.executor.prompts import Feedback, Guidance, Hint
from orbit.languages.base import ADDITIONS, WHOLE, Fills, HoleId
from orbit.memory.signature import signature
from orbit.planner.plan import Task
from orbit.spec.schema import FileSpec
from orbit.store.amendments import Amendments
from orbit.store.fills import Hints
from orbit.verify.evidence import Finding

Judge = Callable[[Collection[HoleId], Answers], Awaitable[None]]
"""Tests the answers for some holes, and keeps those that help."""

_FOLLOWING = Move(whole=True, temperature=0.2, feedback=True)
_MOST_FOLLOW_UPS = 6
"""The requests that `NEED` lines may add to one round."""


class Rounds:
    def __init__(self, build: Build, memory: Memory) -> None:
        self._build = build
        self._state = build.state
        self._memory = memory
        self._asker = Asker(build)
        self._resources = _resources(build)
        self._telling = Telling(build, self._resources.hints, self._resources.amendments)
        self._ladder = Ladder(build.settings.ladder, self._resources)
        self._followed: set[tuple[object, ...]] = set()
        """What the advisor has named, and the model has been asked for since."""
        self._climbing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """Under --jobs, two gates may reopen one file at once."""

    def read_leftovers(self) -> None:
        self._asker.read_leftovers()

    def has_rounds(self, path: str) -> bool:
        """It may yet turn out that every rung that is left must be skipped."""
        history, most = self._state.rounds[path], self._build.options.max_attempts
        return not (most and len(history) >= most) and self._ladder.has_rungs(path, history)

    async def play(self, owner: str, reopen: Reopen, judge: Judge) -> None:
        """Asks nothing if the rest of the ladder is skipped, or the plan changes. Raises `WindowTooSmall`."""
        build, path = self._build, reopen.path
        history, model = self._state.rounds[path], await build.gateway.model()
        self._state.propose(owner, Proposal(notes=self._state.proposal(owner).notes))
        if reopen.locate:
            how = Asking(owner, "locate", _FOLLOWING, {}, self._hinted(path), self._failures(owner))
            await judge(reopen.holes, await self._asker.ask(reopen.holes, how))
            await self.follow_up(owner, judge)
            return
        async with self._climbing[path]:
            if reopen.likeliest and self._ladder.is_past_retries(path, history):
                reopen = reopen.likeliest
            before, feedback = len(build.gateway.entries), self._telling.feedback(reopen)
            if self._state.superseded or not self.has_rounds(path):
                return
            fix, aim = (
                self._memory.fix_for(owner, reopen) if feedback else "",
                _keys(reopen.failures.values()),
            )
            if (step := await self._climb(owner, reopen, feedback, fix)) is None:
                return
            level, approach = step
            if approach.accused:
                self._redirect(owner, path, level, approach)
                return
            reopen = replace(reopen, holes=tuple(dict.fromkeys(approach.also + reopen.holes)))
            # A request waits until the server has a free slot for each of its samples.
            samples = min(build.settings.executor.samples, max(model.most_samples // build.options.jobs, 1))
            move = approach.move or self._memory.next_move(path, model.name, samples, first=approach.first)
            feedback = self._telling.to_show(path, feedback, approach, move)
            fix = fix or self._memory.cautions(path) * (not history)
            guidance = self._telling.guidance(path, approach, fix, _keys(self._state.failures(owner)))
            self._state.record_round(path, begun := Round(level, move, "unknown", unchanged=False))
        number, fills = len(history), self._state.sources.versions[path].fills
        build.emit(RoundBegan(path, level, number, tuple(dict.fromkeys(hole.name for hole in reopen.holes))))
        try:
            is_edit = self._state.plan.tasks[path].existing is not None
            failures = self._failures(owner, reopen.failures.values()) if feedback or is_edit else ()
            feedback = await self._telling.with_facts(path, feedback)
            how = Asking(owner, level, move, feedback, guidance, failures, aims=reopen.failures)
            answers = await self._asker.ask(reopen.holes, how)
        except BaseException:
            self._state.record_round(path, None, replacing=begun)
            raise
        await judge(reopen.holes, answers)
        await self.follow_up(owner, judge, how, reopen.holes)
        await self._try_other_samples(how, answers, judge)
        spent = total(entry for entry in build.gateway.entries[before:] if entry.task == path).usage.tokens
        played = PlayedRound(
            owner, reopen, level, move, model.name, spent, _advice(guidance), had_fix=not approach.framing
        )
        mended = bool(aim) and {*aim}.isdisjoint(_keys(self._state.failures(owner)))
        failure = self._memory.round_ended(played) if mended or reopen.may_climb else "unknown"
        self._state.record_round(path, Round(level, move, failure, not answers.novel, mended), begun)
        if not (error := self._error(owner, path)):
            self._resources.hints.settle(path)
        build.emit(RoundEnded(path, level, number, self._diff(path, fills, answers.fills), error))

    async def _try_other_samples(self, how: Asking, first: Answers, judge: Judge) -> None:
        """Judge each in turn, until one passes. The round has nothing new if most of them have not."""
        state, owner = self._state, how.owner
        novel = int(first.novel)
        for sample in first.unread:
            if state.superseded or not state.needs_work(owner):
                self._build.fills.keep_fills(sample.stored, ())
                continue
            state.propose(owner, Proposal())
            answers = self._asker.read(owner, sample)
            novel += answers.novel
            await judge(sample.stored.asked, answers)
            alone = replace(how, move=replace(how.move, samples=1))
            await self.follow_up(owner, judge, alone, sample.stored.asked)
        first.novel = 2 * novel > len(first.unread)

    def _redirect(self, owner: str, path: str, level: str, approach: Approach) -> None:
        """Follow the advisor to another function. If it blames a test, that is for the user to decide."""
        state = self._state
        state.record_round(path, Round(level, WITH_THE_ERROR, "unknown", unchanged=False))
        if holes := [
            x for x in approach.accused if x.path in state.scope and not state.plan.tasks[x.path].is_test
        ]:
            state.accuse(owner, holes)
            return
        test, failures = approach.accused[0], state.failures(owner)
        errors = (f"{x.result.id}\n{x.result.message}" for x in failures[:1])
        said = f"The advisor says that {test.path}::{test.name} is wrong: {approach.advice}"
        state.give_up(path, Failure("\n".join([*errors, said.strip()]), tuple(x.result.id for x in failures)))

    async def follow_up(
        self, owner: str, judge: Judge, first: Asking | None = None, asked: Collection[HoleId] = ()
    ) -> None:
        """Ask for what the model has opened, a file at a time, until the gate passes. It climbs no rung."""
        state = self._state
        for _ in range(_MOST_FOLLOW_UPS):
            proposal = state.proposal(owner)
            if not (proposal.waiting and state.needs_work(owner)) or state.superseded:
                break
            path = proposal.waiting[0].path
            if path not in state.plan.tasks:
                self._build.emit(Step(path, "joins the change"))
                files = state.plan.spec.files
                self._build.reviser.change_files([*files, FileSpec(path=path, purpose=files[0].purpose)])
                state.supersede()
                break
            state.propose(
                owner, replace(proposal, waiting=tuple(x for x in proposal.waiting if x.path != path))
            )
            holes, names = _holes_for(
                state.plan.tasks[path], [x.name for x in proposal.waiting if x.path == path]
            )
            is_new, fills = state.plan.tasks[path].existing is None, state.sources.versions[path].fills
            if not (first and is_new and set(holes) <= set(asked)):
                shown = {x: Feedback.on(fills[x]) for x in holes if is_new and x in fills}
                level = first.level if first else "".join(x.level for x in state.rounds[path][-1:]) or "L0"
                how = Asking(
                    owner, level, _FOLLOWING, shown, self._hinted(path), self._failures(owner), names
                )
            else:
                how = first
            if holes:
                await judge(holes, await self._asker.ask(holes, replace(how, is_follow_up=True)))
        if not state.superseded:
            state.propose(owner, replace(state.proposal(owner), waiting=()))

    def _hinted(self, path: str) -> Guidance:
        return self._telling.guidance(path, Approach(), "")

    def _failures(self, owner: str, first: Iterable[Finding] = ()) -> list[Finding]:
        """Return the failures of the code that the model is shown, the plainest first."""
        failures = self._state.proposal(owner).failures or self._state.failures(owner)
        return [*first, *sorted(failures, key=lambda failure: len(failure.ran))]

    async def ask_again(self, feedback: Mapping[HoleId, Feedback]) -> Fills:
        """Ask the local model for holes whose tests pass. It counts as a round, and climbs no rung."""
        build, path = self._build, next(iter(feedback)).path
        history, fills = self._state.rounds[path], self._state.sources.versions[path].fills
        level = "L1.0"
        build.emit(RoundBegan(path, level, len(history) + 1, tuple(dict.fromkeys(x.name for x in feedback))))
        self._state.propose(path, Proposal())
        answers = await self._asker.ask(
            tuple(feedback), Asking(path, level, WITH_THE_ERROR, feedback, self._hinted(path))
        )
        self._state.propose(path, Proposal())
        self._state.record_round(path, Round(level, WITH_THE_ERROR, "", unchanged=not answers.novel))
        build.emit(RoundEnded(path, level, len(history), self._diff(path, fills, answers.fills), ""))
        return answers.fills

    async def _climb(
        self, owner: str, reopen: Reopen, feedback: Mapping[HoleId, Feedback], fix: str
    ) -> tuple[str, Approach] | None:
        state, path = self._state, reopen.path
        is_accused = not set(reopen.holes).isdisjoint(state.accused.get(owner, ()))
        if not reopen.may_climb or (is_accused and not self._followed & {(owner, *reopen.holes)}):
            self._followed.add((owner, *reopen.holes))
            return "L1.0", Approach(WITH_THE_ERROR if is_accused else None)
        failures = self._failures(owner, reopen.failures.values())
        how = Asking(owner, "", WITH_THE_ERROR, feedback, Guidance(), failures)
        task, version = state.plan.tasks[path], state.sources.versions[path]
        holes = {hole.id: hole for hole in version.holes}
        case = Case(
            plan=state.plan,
            task=task,
            holes=tuple(holes[hole] for hole in reopen.holes),
            text=version.rendered.text,
            dependencies=state.sources.dependencies(path),
            feedback=tuple(dict.fromkeys(feedback.values())),
            unfinished=partial(self._unfinished, path),
            focus=self._asker.focus(reopen.holes, how, Answers(), widely=True),
            failures=_keys(reopen.failures.values()),
        )
        written = any(version.fills[hole] != task.document.originals.get(hole) for hole in reopen.failures)
        step = await self._ladder.climb(case, state.rounds[path], written=written, remembered=bool(fix))
        if step and step[1].superseded:
            state.supersede()
        return None if state.superseded else step

    def _unfinished(self, path: str) -> list[str]:
        state = self._state
        tied = [*nx.bfs_tree(state.plan.graph, path), *nx.bfs_tree(state.plan.graph, path, reverse=True)]
        ours = (x for x in tied if not (state.sources.versions[x].adopted_from or x in state.written_tests))
        return [other for other in ours if other != path and other in state.scope and state.needs_work(other)]

    def _error(self, owner: str, path: str) -> str:
        state = self._state
        return next(
            iter([*state.refusals(path), *(found.result.message for found in state.failures(owner))]), ""
        )

    def _diff(self, path: str, fills: Fills, answers: Fills) -> str:
        render = partial(self._state.plan.tasks[path].document.render, placeholders=False)
        old, new = (render(each).text.splitlines() for each in (fills, {**fills, **answers}))
        return "\n".join(difflib.unified_diff(old, new, path, path, lineterm=""))


def _keys(failures: Iterable[Finding]) -> tuple[str, ...]:
    """Return what tells each failure from the next one of its test."""
    return tuple(digest(TestId(x.result.id).family, signature(x.result.error)) for x in failures)


def _holes_for(task: Task, names: Sequence[str]) -> tuple[tuple[HoleId, ...], tuple[str, ...]]:
    """Return the holes that hold these definitions, and the names that only the hole for additions can."""
    holes = [hole.id for hole in task.document.holes]
    owners = {hole.name.rpartition(".")[0] for hole in holes}
    leaves = [hole for hole in holes if hole.name not in owners]
    is_blank = [hole.kind for hole in task.document.holes] == ["module"]
    holders = {
        x: [h for h in holes if h.name == x]
        or [h for h in leaves if x.startswith(f"{h.name}.") or h.name == WHOLE or is_blank]
        for x in names
    }
    rest = tuple(name for name, found in holders.items() if not found)
    additions = [hole for hole in holes if hole.name == ADDITIONS and rest]
    return tuple(dict.fromkeys([*chain(*holders.values()), *additions])), tuple(x for x in rest if x != WHOLE)


def _resources(build: Build) -> Resources:
    plan = build.state.plan
    folders = [build.output.folder, plan.source.parent, *filter(None, [plan.base])]
    return Resources(
        run=build.run,
        retry=build.options.retry,
        gateway=build.gateway,
        kb=build.options.kb,
        hint_tokens=build.settings.ladder.hint_tokens,
        hints=Hints(build.db, plan),
        amendments=Amendments(build.db, plan),
        replan=build.replan,
        is_taken=lambda path: any(os.path.lexists(folder / path) for folder in folders),
        emit=build.emit,
    )


def _advice(guidance: Guidance) -> str:
    """The words that most lately went into the prompt, for memory to keep with a fix."""
    advice = [hint.text for hint in guidance.hints if hint.kind == "advice"]
    return guidance.users_words or "".join(advice[-1:])


class Telling:
    def __init__(self, build: Build, hints: Hints, amendments: Amendments) -> None:
        self._build = build
        self._state = build.state
        self._hints = hints
        self._amendments = amendments

    def feedback(self, reopen: Reopen) -> dict[HoleId, Feedback]:
        state, version = self._state, self._state.sources.versions[reopen.path]
        feedback = {}
        for hole in reopen.holes:
            item = state.rejected.get(hole)
            if hole in reopen.failures and not (item and item.code):
                item = Feedback.on(version.fills[hole], reopen.failures[hole].result.message)
            if item is not None:
                feedback[hole] = item
        return feedback

    def to_show(
        self, path: str, feedback: dict[HoleId, Feedback], approach: Approach, move: Move
    ) -> dict[HoleId, Feedback]:
        """Where the failure is all that says what is wanted, even a fresh sample is told of it."""
        task, is_first = self._state.plan.tasks[path], not self._state.rounds[path]
        is_reopened = task.is_test or (
            is_first
            and (
                path == self._build.options.retry
                or task.existing is not None
                or bool(feedback.keys() & self._build.fills.earlier.keys())
            )
        )
        if move.feedback or (is_reopened and not approach.framing):
            return feedback
        if approach.symptoms or task.existing is not None:
            return {hole: item.symptoms(path) for hole, item in feedback.items()}
        return {}

    async def with_facts(self, path: str, feedback: Mapping[HoleId, Feedback]) -> dict[HoleId, Feedback]:
        sources, told = self._state.sources, {}
        for hole, item in feedback.items():
            code = f"{sources.versions[path].rendered.text}\n{item.code}"
            facts = await self._build.workers.library_facts(sources.project({}), item.error, code)
            told[hole] = Feedback(item.code, f"{item.error}\n{facts}".strip())
        return told

    def guidance(self, path: str, approach: Approach, fix: str, failures: Sequence[str] = ()) -> Guidance:
        options = self._build.options
        hints = [
            Hint(x.text, "retrieved" if x.retrieved else "advice")
            for x in self._hints.of(path, None, failures)
        ]
        if design := self._amendments.latest(path):
            hints.append(Hint(design.approach))
        if fix and not approach.framing:  # a remembered fix shows code like that which failed
            self._build.emit(Step(path, "a fix for this error is remembered", fix, "hint"))
            hints.append(Hint(fix, "remembered"))
        return Guidance(tuple(hints), approach.framing, options.hint if path == options.retry else "")
