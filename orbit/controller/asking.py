"""The requests of one round: gather the context, ask, store the reply, and only then read it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from orbit.controller.answers import AnswerReader, Answers, Sample
from orbit.controller.build import Build
from orbit.controller.sources import old_text
from orbit.core.errors import OrbitError
from orbit.core.events import Step
from orbit.core.records import Move
from orbit.core.text import some
from orbit.executor.context import Focus, distinct_failures
from orbit.executor.packing import Question, prompts_for
from orbit.executor.prompts import Feedback, Guidance
from orbit.languages.base import ADDITIONS, HEADER, WHOLE, Fill, Hole, HoleId
from orbit.languages.structure import is_source
from orbit.languages.testfiles import is_for_tests
from orbit.models.base import PromptTooLong, Reply
from orbit.planner.plan import nearest_criteria
from orbit.repo.index import Definition, Index
from orbit.safety.keeping import defined
from orbit.verify.base import PytestCheck
from orbit.verify.evidence import Finding

_MOST_ALONE = 3
"""With more functions to correct, one request for all costs less than one for each."""
_RIVAL = 0.4
"""The least score of a function that is shown whole beside the likeliest, which has 1."""


class WindowTooSmall(OrbitError):
    """Not even the smallest prompt for one hole fits."""


@dataclass(frozen=True)
class Asking:
    """How one round asks."""

    owner: str
    level: str
    move: Move
    feedback: Mapping[HoleId, Feedback]
    guidance: Guidance
    failures: Sequence[Finding] = ()
    """Those to show, the plainest first."""
    names: tuple[str, ...] = ()
    """What the hole for additions stands for: definitions to add, or a class."""
    is_follow_up: bool = False
    """It goes on from a reply that said `NEED`."""
    aims: Mapping[HoleId, Finding] = field(default_factory=dict)
    """The test that speaks against each hole that has a body."""


class Asker:
    def __init__(self, build: Build) -> None:
        self._build = build
        self._state = build.state
        self._reader = AnswerReader(build)
        self._cut_off: set[str] = set()

    async def ask(self, asked: tuple[HoleId, ...], how: Asking) -> Answers:
        """Ask for all at once if the move says so, in as few batches as fit; or else for each alone."""
        answers = Answers()
        at_once = how.move.whole or (how.move.feedback and not await self._can_correct_each(asked))
        how = replace(how, move=replace(how.move, whole=at_once))
        batches: list[tuple[HoleId, ...]] = [asked] if at_once else [(hole,) for hole in asked]
        while batches:
            batch = tuple(hole for hole in batches.pop(0) if hole not in answers.fills)
            is_alone = len(batch) == 1 and len(asked) > 1
            single = replace(how, move=replace(how.move, whole=False)) if is_alone else how
            if not batch or await self._request(batch, single, answers):
                continue
            if len(batch) == 1:
                model = await self._build.gateway.model()
                raise WindowTooSmall(
                    f"The model's window of {model.window:,} tokens is too small for {batch[0].name} in "
                    f"{batch[0].path}, its conventions and a reply. {model.window_advice}"
                )
            batches[:0] = batch[: len(batch) // 2], batch[len(batch) // 2 :]
        return answers

    async def _can_correct_each(self, asked: Sequence[HoleId]) -> bool:
        """Whether these are a few functions, and each reply can be started at its own."""
        document, model = self._state.plan.tasks[asked[0].path].document, await self._build.gateway.model()
        can_start = model.can_prefill and self._build.settings.executor.prefill
        return can_start and len(asked) <= _MOST_ALONE and all(map(document.opening, asked))

    def read(self, owner: str, sample: Sample) -> Answers:
        answers = Answers()
        self._reader.read(owner, sample.stored, answers, sample.focus, sample.shown)
        return answers

    def read_leftovers(self) -> None:
        for stored in self._build.fills.unread():
            self._reader.read(stored.path, stored, Answers())

    def focus(self, asked: Sequence[HoleId], how: Asking, answers: Answers, *, widely: bool = False) -> Focus:
        """Return what a request is about. Code to change is shown as it was, as the task speaks of that."""
        state, path = self._state, asked[0].path
        task, proposed = state.plan.tasks[path], {**state.proposal(how.owner).fills, **answers.fills}
        old = task.document.originals
        fresh = {x: old[x] for x in asked if x in old and x.name != ADDITIONS and not how.is_follow_up}
        index = state.sources.index(state.sources.with_fills({**proposed, **fresh}.values()))
        holes = {hole.id: hole for hole in task.document.holes}
        checks = (*task.checks, *state.plan.checks) if self._build.settings.executor.show_tests else ()
        failures = how.failures
        if self._is_lean(asked, how):
            failures = [how.aims[asked[0]]] * (bool(how.feedback) or self._build.settings.executor.show_tests)
        reopened = self._reopened(path, how)
        purpose = nearest_criteria(task.purpose, [holes[x] for x in asked]) if reopened else task.purpose
        hints = [how.guidance.users_words, *(hint.text for hint in how.guidance.hints)]
        likely = self._likely(index, how)
        return Focus(
            index,
            path,
            names=tuple(dict.fromkeys(x for hole in asked for x in self._names(holes[hole], how))),
            is_edit=task.existing is not None,
            words=" ".join([purpose, *hints]),
            failures=distinct_failures(found.result for found in failures),
            suspects=tuple(dict.fromkeys(self._suspects(index, how, likely)))
            if task.existing is not None or widely
            else (),
            rivals=[each for each, score in likely.items() if score >= _RIVAL] * (task.existing is not None),
            lookups=tuple(state.lookups(how.owner)),
            dependencies=task.dependencies,
            selectors=[x.selector for x in checks if isinstance(x, PytestCheck) and not task.is_test],
            reopened=reopened,
            is_retry=how.level == "L1.0",
        )

    def _reopened(self, path: str, how: Asking) -> frozenset[str]:
        """A first try at a small change to a built file is shown little. Any later round is shown all."""
        build, version = self._build, self._state.sources.versions[path]
        is_small = bool(version.fills) or not is_source(path)
        is_first = len(self._state.rounds[path]) <= 1 and not (how.failures or build.options.retry)
        if not (is_small and is_first and build.before[path].state.done) or version.document.change:
            return frozenset()
        return frozenset(
            hole.name for hole in build.fills.unwritten if hole.path == path or hole.name != WHOLE
        )

    def _is_lean(self, asked: Sequence[HoleId], how: Asking) -> bool:
        """Whether one function of a new file is asked for again, for one failing test."""
        task = self._state.plan.tasks[asked[0].path]
        is_own = task.existing is None and not task.is_test and task.document.opening(asked[0])
        return bool(is_own) and not how.move.whole and asked[0] in how.aims and how.level == "L1.0"

    def _names(self, hole: Hole, how: Asking) -> Sequence[str]:
        path = hole.id.path
        task = self._state.plan.tasks[path]
        if hole.kind == "file" and is_source(path):
            return task.exports or sorted(defined(path, old_text(task.document)))
        if hole.kind != "additions":
            return task.exports if hole.kind in ("module", "file") else [hole.id.name]
        added = self._state.sources.versions[path].fills.get(hole.id, Fill(hole.id, "")).support
        known = (f"{x.owner}.{name}".lstrip(".") for x in added for name in sorted(defined(path, x.code)))
        names = (x.removeprefix(HEADER).rpartition(".")[0] if x.startswith(HEADER) else x for x in known)
        return how.names if how.is_follow_up or how.level == "locate" else list(names)

    def _likely(self, index: Index, how: Asking) -> dict[Definition, float]:
        """Return `BuildState.likely` in terms of the project as the model is to see it."""
        standing, scores = (
            self._state.sources.index({}),
            self._state.likely(how.owner) if how.failures else {},
        )
        pairs = (
            zip(standing.named(x.path, x.name), index.named(x.path, x.name), strict=False) for x in scores
        )
        shown = dict(chain(*pairs))
        return {shown[each]: score for each, score in scores.items() if each in shown}

    def _suspects(self, index: Index, how: Asking, likely: Iterable[Definition]) -> Iterator[Definition]:
        """Yield what the failing tests ran: in the plan's files by rank, and then in those that may join."""
        state = self._state
        ranked = [suspect.hole for suspect in state.suspects(how.owner, widely=True)] if how.failures else []
        yield from (x for hole in ranked for x in index.named(hole.path, hole.name)[hole.ordinal :][:1])
        yield from likely
        for result in (found.result for found in how.failures[:1]):
            for place in (*reversed(result.frames), *sorted(result.ran)):
                if state.plan.may_join(place.path) and (found := index.at(*place)):
                    yield found

    def _question(self, asked: Sequence[HoleId], how: Asking, answers: Answers) -> Question:
        state, path = self._state, asked[0].path
        task, plan = state.plan.tasks[path], state.plan
        holes = {hole.id: hole for hole in task.document.holes}
        others = (x for x in (*plan.modules, *plan.tasks) if x != path and not is_for_tests(x))
        focus = self.focus(asked, how, answers)
        if focus.reopened:
            task = replace(task, purpose=nearest_criteria(task.purpose, [holes[x] for x in asked]))
        return Question(
            spec=plan.spec,
            task=task,
            dependencies=state.sources.dependencies(path),
            fills={**answers.fills, **state.sources.versions[path].fills},
            asked=tuple(holes[hole] for hole in asked),
            feedback=tuple(dict.fromkeys(how.feedback[hole] for hole in asked if hole in how.feedback)),
            level=how.level,
            move=how.move,
            was_cut_off=path in self._cut_off,
            focus=focus,
            rounds=max(len(state.rounds[path]) - 1, 0),
            notes=state.proposal(how.owner).notes,
            is_lean=self._is_lean(asked, how),
            is_optional=not state.required[path].intersection(asked, task.document.originals),
            may_look_up=state.may_look_up(how.owner) and bool(plan.base or any(others)),
            guidance=how.guidance,
            may_prefill=self._build.settings.executor.prefill,
        )

    async def _request(self, asked: tuple[HoleId, ...], how: Asking, answers: Answers) -> bool:
        """Return False if no form of the question fits the window."""
        build, path, question = self._build, asked[0].path, self._question(asked, how, answers)
        for prompt in prompts_for(question, await build.gateway.model()):
            request = prompt.request
            what = some(request.functions) or ("where to work" if how.level == "locate" else "the whole file")
            text = (
                f"{how.level} asking for {what}{', with the error' * any(x.error for x in question.feedback)}"
            )
            build.emit(Step(path, text, f"{request.system}\n\n{request.user}\n\n{request.prefill}", "prompt"))
            if left_out := prompt.shown.left_out:
                build.emit(Step(path, "", f"left out for lack of room: {some(left_out, 12)}", "mend"))
            try:
                reply = await build.gateway.complete(request)
            except PromptTooLong as error:
                build.emit(Step(path, "the prompt was too long for the server", str(error)))
                continue
            distinct = {x.text: x for x in reply.others if x.text != reply.text}.values()
            stored, *others = (
                build.fills.keep_reply(build.run, how.level, asked, each)
                for each in (replace(reply, others=()), *distinct)
            )
            answers.unread += (Sample(each, question.focus, prompt.shown) for each in others)
            build.emit(Step(path, "", _described(reply), "reply"))
            if reply.finish == "length":
                self._cut_off.add(path)
            self._reader.read(how.owner, stored, answers, question.focus, prompt.shown)
            return True
        return False


def _described(reply: Reply) -> str:
    usage = reply.usage
    counted = f"{usage.prompt_tokens} + {usage.completion_tokens} tokens" + ", estimated" * usage.estimated
    reasoning = f"{reply.reasoning}\n(end of reasoning)\n" if reply.reasoning else ""
    others = "".join(f"\n(sample {n}; finish: {x.finish})\n{x.text}" for n, x in enumerate(reply.others, 2))
    return f"reply ({counted}; finish: {reply.finish})\n{reasoning}{reply.text}{others}"
