"""Turns a reply into a proposal: the fills that may be tested, and what the model still needs."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePosixPath

from orbit.controller.build import Build
from orbit.controller.sources import Version, generated, old_text
from orbit.controller.state import Proposal
from orbit.core.events import Step
from orbit.core.testid import TestId
from orbit.core.text import some
from orbit.executor.context import Focus
from orbit.executor.excerpts import Shown
from orbit.executor.packing import words_of
from orbit.executor.prompts import Feedback
from orbit.executor.reading.directives import Ambiguous, split_needs, written_out
from orbit.executor.reading.reader import read_reply
from orbit.languages.base import ADDITIONS, WHOLE, Fill, Fills, Harvest, HoleId, Problem, Support
from orbit.languages.symbols import reader_for
from orbit.repo.index import Index
from orbit.safety.keeping import Kept, defined
from orbit.store.fills import StoredReply

_UNCHANGED = "The code is unchanged. Make the change that the task asks for."
_HOW_TO_DELETE = " What you leave out stays: to remove or rename it, add the comment `DELETE name`."


@dataclass(frozen=True)
class Sample:
    """A further reply to a prompt. It is read in its turn, as a proposal of its own."""

    stored: StoredReply
    focus: Focus
    shown: Shown


@dataclass
class Answers:
    fills: dict[HoleId, Fill] = field(default_factory=dict)
    """The valid bodies of a round, also those that were not asked for."""
    novel: bool = False
    unread: list[Sample] = field(default_factory=list)


class AnswerReader:
    def __init__(self, build: Build) -> None:
        self._state = build.state
        self._sources = build.state.sources
        self._store = build.fills
        self._emit = build.emit
        self._mends = build.settings.executor.mends
        self._queried: set[tuple[str, str]] = set()
        """By path, the omissions of which a model was told once."""

    def read(
        self,
        owner: str,
        stored: StoredReply,
        answers: Answers,
        focus: Focus | None = None,
        shown: Shown | None = None,
    ) -> None:
        """Add a reply's fills to `answers`, and revise the owner's proposal.

        With no `focus`, the reply is one that an earlier run left unread.
        """
        path, proposal = stored.path, self._state.proposal(owner)
        index, whole = focus.index if focus else self._sources.index({}), shown.whole if shown else ()
        seen = {each.name: index.source(each) for each in whole if each.path == path}
        others = self._sources.with_fills(proposal.fills.values())
        current = others.get(path, self._sources.versions[path])
        text, needs = split_needs(stored.reply.text, old_text(current.document))
        harvest = self._harvest(stored, text, current, seen.values(), has_needs=bool(needs))
        offered, guessed = _sorted_out(harvest.fills, current, stored.asked, seen)
        lookups = [*needs, *(f"{path}::{hole.name}" for hole in guessed)]
        fresh = self._state.look_up(owner, lookups)
        opened, notes = opened_by(partial(self._may_open, owner, text), index, path, lookups)
        if guessed:
            names = some(f"`{hole.name}`" for hole in guessed)
            notes.append(f"Your version of {names} was not used, as you had not seen it whole.")
            self._emit(Step(path, f"dropped {names}, which the model had not seen whole", "", "mend"))
        if dropped := [mend for mend in harvest.mends if mend.startswith("dropped the ")]:
            notes.append(f"In your last reply, ORBIT {some(dropped)}.")
        if not (current.open_holes or offered):  # an open hole is told with its rejection
            notes += (f"Your last reply was refused. {x.message}" for x in harvest.problems if x.hole is None)
        if focus and focus.is_edit and not (focus.names or needs or harvest.fills or current.open_holes):
            notes.append("Your last reply named no definition.")
        if needs:
            self._emit(Step(path, f"the model needs {some(needs)}"))
        removed, users = self._removals(index, current, offered)
        waiting = [*(hole for hole in opened if not (hole.path == path and hole.name in seen)), *users]
        again = self._again(stored, focus, offered) if fresh and needs else []
        is_chosen = (
            {x.rpartition("::")[2] for x in focus.lookups} >= {x.name for x in again} if focus else False
        )
        is_elsewhere = any(x.path != path and (self._state.plan.base or x.name == WHOLE) for x in waiting)
        is_new = any(hole.path not in index for hole in waiting)
        if is_new or (is_elsewhere and not (current.open_holes or is_chosen)):
            again, waiting = [], [*waiting, *again]  # the fault may lie there, or the code here needs that
        unsettled = {hole.path for hole in (*waiting, *proposal.waiting)} - {path}
        names_of = {**{x: version.names for x, version in others.items()}, **dict.fromkeys(unsettled)}
        optional = (
            x for x in stored.asked if x.name == ADDITIONS or (offered and x not in current.open_holes)
        )
        excused = stored.asked if needs else list(optional)
        valid = self._validate(stored, harvest, current, offered, answers, names_of, excused)
        answers.novel |= bool(fresh)
        fills = {**proposal.fills, **(offered if users else valid)}
        for fill in removed:
            standing = {**self._sources.versions[fill.hole.path].fills, **fills}[fill.hole]
            fills[fill.hole] = _added_to(standing, fill, ())
        queue = (*again, *proposal.waiting, *waiting)
        self._state.propose(owner, Proposal(fills, tuple(dict.fromkeys(queue)), tuple(notes)))

    def _may_open(self, owner: str, code: str, path: str) -> bool:
        """A model may make a path up, so a new file needs code or a failure that names it."""
        errors = (failure.result.error for failure in self._state.failures(owner))
        is_named = PurePosixPath(path).stem in words_of(code, *errors)
        return self._state.may_open(path) or (is_named and self._state.plan.may_add(path))

    @staticmethod
    def _again(stored: StoredReply, focus: Focus | None, offered: Fills) -> list[HoleId]:
        """Return what was asked for and has no answer yet, also where it is still to be added."""
        holes = [x for x in stored.asked if x not in offered and x.name != ADDITIONS]
        written = {name for fill in offered.values() for name in _defined_by(fill)}
        new = (
            (x for x in focus.names if not focus.index.named(focus.path, x))
            if focus and focus.is_edit
            else ()
        )
        return [*holes, *(HoleId(stored.path, name) for name in new if name not in written)]

    def _harvest(
        self, stored: StoredReply, text: str, current: Version, seen: Iterable[str], *, has_needs: bool
    ) -> Harvest:
        if has_needs and not re.search(r"\w", re.sub(r"```\w*", "", text)):
            return Harvest()
        document = current.document
        asked = (fill.code for hole, fill in document.originals.items() if hole in stored.asked)
        try:
            reply = replace(stored.reply, text=written_out(text, [*seen, *filter(str.strip, asked)]))
        except Ambiguous as error:
            return Harvest(problems=(Problem(None, str(error)),))
        around = self._sources.surroundings(stored.path)
        return read_reply(reply, document, stored.asked, around, mends=self._mends)

    def _removals(self, index: Index, current: Version, offered: Fills) -> tuple[list[Fill], list[HoleId]]:
        """Return what a reply's deletions entail: the imports to drop, and the users still to be changed."""
        path, imports, users = current.document.path, list[Fill](), list[HoleId]()
        names = {name for fill in offered.values() for name in fill.deletes}
        gone = [each for name in sorted(names) for each in index.named(path, name)[:1]]
        for each in gone:
            for place, line in index.mentions(each.symbol.word):
                if not self._state.may_open(place):
                    continue
                bound = (x for x in index.symbols(place).imports if x.first <= line <= x.last)
                codes = [x.code for x in bound if each in index.resolve(place, x.name)]
                additions = HoleId(place, ADDITIONS)
                if codes and additions in self._sources.versions.get(place, current).fills:
                    imports.append(Fill(additions, "", (), tuple(codes)))
                if (user := index.at(place, line)) and (
                    user.name == "__all__" or user in index.callers(each)
                ):
                    users.append(HoleId(place, user.name))
        done = {(hole.path, hole.name) for hole in offered} | {(each.path, each.name) for each in gone}
        return imports, [
            x for x in users if done.isdisjoint([(x.path, x.name), (x.path, x.name.split(".")[0])])
        ]

    def _validate(
        self,
        stored: StoredReply,
        harvest: Harvest,
        current: Version,
        offered: dict[HoleId, Fill],
        answers: Answers,
        names_of: dict[str, frozenset[str] | None],
        excused: Sequence[HoleId],
    ) -> Fills:
        """Store and return the valid fills. Note why each asked hole has none, unless it is `excused`."""
        path, originals = stored.path, current.document.originals
        omissions = self._omissions(current, offered)
        readings = [] if omissions else _as_written(current, offered)
        is_same = _changes_nothing(current, {**answers.fills, **offered})
        if readings and is_same and len(current.open_holes) <= 1:
            # As an elision the reply would change nothing, so its comment explains a removal.
            offered, readings, is_same = readings[0], [], False
        if readings and self._is_rewrite(current, offered):
            offered, readings = readings[0], []
        attempts = offered
        unchanged = {hole for hole, fill in offered.items() if is_same or _is_original(fill, originals)}
        if omissions:
            offered, unchanged = {}, set()
        elif is_same:
            # Of several named functions some may rightly stay as they are, but not all.
            offered = {hole: fill for hole, fill in offered.items() if hole not in current.open_holes}
        version, refused = self._sources.valid_part(path, {**current.fills, **offered}, names_of)
        valid = {hole: fill for hole, fill in offered.items() if version.fills.get(hole) == fill}
        changed = [x for x in valid.keys() - unchanged if x in stored.asked or x in originals]
        answers.novel |= any(valid[hole] not in self._store.pool(hole) for hole in changed)
        answers.fills |= valid
        # The newest fill is tried first, so old code goes only if the tests fail with it.
        spare = (fill for each in readings for hole, fill in each.items() if hole in valid)
        self._store.keep_fills(stored, dict.fromkeys([*spare, *valid.values()]))
        if valid and version.kept and (restored := version.kept.restored):
            self._emit(Step(path, f"kept {some(restored)}, which the reply left out", "", "mend"))
        for mend in harvest.mends:
            self._emit(Step(path, "", f"mended: {mend}", "mend"))

        problems = [*harvest.problems, *refused, *omissions]
        general = [problem.message for problem in problems if problem.hole is None]
        for hole in dict.fromkeys([*stored.asked, *(x for x in attempts if x in originals)]):
            if hole in valid or (hole in excused and hole not in attempts and not _is_broken(hole, harvest)):
                continue
            own = [problem.message for problem in problems if problem.hole == hole]
            own += [_UNCHANGED] * (hole in unchanged)
            error = "\n".join(own or general) or f"The reply did not define `{hole.name}`."
            if hole in unchanged or (hole in originals and hole not in attempts and hole.name != WHOLE):
                error += _HOW_TO_DELETE
            self._state.reject(hole, Feedback.on(None if hole in unchanged else attempts.get(hole), error))
            answers.novel |= hole not in unchanged
            self._emit(Step(path, f"refused {hole.name}: {error.splitlines()[0][:200]}", error, "verdict"))
        return valid

    def _omissions(self, current: Version, offered: Fills) -> list[Problem]:
        """Return what a reply leaves out and may have meant to remove, unless the model was told before."""
        kept, path = _kept(current, offered), current.document.path
        doubts = {(path, subject): text for subject, text in kept.doubts.items()} if kept else {}
        untold = [text for key, text in doubts.items() if key not in self._queried]
        self._queried.update(doubts)
        return [Problem(None, text) for text in dict.fromkeys(untold)]

    def _is_rewrite(self, current: Version, offered: Fills) -> bool:
        """Whether each comment heads enough new code, and the old code is not even valid beside that."""
        version = generated(current.document, {**current.fills, **offered})
        explains = version.kept and all(gap.may_explain for gap in version.kept.gaps)
        return bool(explains and self._sources.problems(version))


def opened_by(
    may_open: Callable[[str], bool], index: Index, near: str, lookups: Iterable[str]
) -> tuple[list[HoleId], list[str]]:
    """Return the definitions that these names open for change, and what to say of those that name nothing.

    A name that a file lacks is to be added to it, if the file is named too.
    """
    opened, notes = [], []
    for name in lookups:
        written = TestId(name)
        is_data = bool(index.files_called(name)) and not reader_for(name)
        if found := index.lookup(name, near)[: 3 * (not is_data)]:
            opened += [HoleId(each.path, each.name) for each in found if may_open(each.path)]
        elif written.name and may_open(written.source):
            opened.append(HoleId(written.source, ".".join(written.parts)))
        elif paths := index.files_called(name) or [name] * may_open(name):
            opened += [HoleId(path, WHOLE) for path in paths[:1] if may_open(path)]
        else:
            notes.append(f"The project does not define `{name}`.")
    return opened, notes


def _sorted_out(
    fills: Sequence[Fill], current: Version, asked: Sequence[HoleId], seen: Iterable[str]
) -> tuple[dict[HoleId, Fill], list[HoleId]]:
    """Return the fills to try, and the holes for which the reply has only a guess, as it never saw them."""
    originals, names = current.document.originals, {*seen}
    offered, guessed, old = {}, [], defined(current.document.path, old_text(current.document))
    for fill in fills:
        hole = fill.hole
        # What an earlier answer for this hole deleted beside it is no longer in view, and stays deleted.
        gone = (
            x
            for x in current.fills.get(hole, fill).deletes
            if x != hole.name and x in old and x not in _defined_by(fill)
        )
        fill = replace(fill, deletes=tuple(dict.fromkeys([*fill.deletes, *gone])))
        if hole.name == ADDITIONS:
            offered[hole] = _added_to(current.fills[hole], fill, fills)
        elif hole in asked or hole not in originals:
            offered[hole] = fill
        elif _is_original(fill, originals) or _is_original(fill, current.fills):
            continue
        elif hole.name in names:
            offered[hole] = fill
        else:
            guessed.append(hole)
    return offered, guessed


def _defined_by(fill: Fill) -> set[str]:
    pieces = (Support(fill.code, fill.hole.name.rpartition(".")[0]), *fill.support)
    return {f"{x.owner}.{name}".lstrip(".") for x in pieces for name in defined(fill.hole.path, x.code)}


def _added_to(old: Fill, new: Fill, reply: Iterable[Fill]) -> Fill:
    """Return the old additions with the new, but for those that the reply defines again."""
    again = {name for fill in reply for name in _defined_by(fill)}
    kept = (x for x in old.support if again.isdisjoint(_defined_by(replace(old, support=(x,)))))
    support = dict.fromkeys([*kept, *new.support])
    return Fill(old.hole, "", tuple(support), tuple(dict.fromkeys([*old.deletes, *new.deletes])))


def _is_broken(hole: HoleId, harvest: Harvest) -> bool:
    return any(problem.hole == hole for problem in harvest.problems)


def _kept(current: Version, offered: Fills) -> Kept | None:
    is_edit = offered and current.document.change
    return generated(current.document, {**current.fills, **offered}).kept if is_edit else None


def _as_written(current: Version, offered: Fills) -> list[dict[HoleId, Fill]]:
    """Return the readings in which comments explain a removal: all of them, and then each alone."""
    kept = _kept(current, offered)
    notes = tuple(gap.comment.note for gap in kept.gaps if not gap.is_abridged) if kept else ()
    return [
        {
            hole: replace(fill, deletes=(*fill.deletes, *(note for note in group if note in fill.code)))
            for hole, fill in offered.items()
        }
        for group in dict.fromkeys([notes, *((note,) for note in notes)])
        if group
    ]


def _changes_nothing(current: Version, offered: Fills) -> bool:
    document, fills = current.document, {**current.fills, **offered}
    if all(_is_original(fill, document.originals) for fill in fills.values()):
        return True
    old = document.change and document.change.content
    return old is not None and generated(document, fills, placeholders=False).content == old


def _is_original(fill: Fill, originals: Fills) -> bool:
    old = originals.get(fill.hole)
    return old is not None and replace(fill, code=fill.code.strip()) == replace(old, code=old.code.strip())
